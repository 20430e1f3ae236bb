"""How SQL and workbooks read a user's cells, by the rules of `distevo.data.categories`.

They have no patterns and no Unicode tables, so a cell is normalised by a few replacements and then
compared with the spellings of each category that the model tests for.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import digits

from distevo.data.categories import BOOLEANS, fold_letters, loose_key, loose_keys
from distevo.data.encoding import MISSING, NUMERIC
from distevo.data.spelling import NO_NUMBER, TYPOGRAPHY, tidy
from distevo.export.description import Description
from distevo.export.dialect import Dialect
from distevo.export.spellings import blanks, foldings

_USUAL_BLANKS = "\t\n\r\u00a0\u200b\ufeff"
_FIRST_HANGUL = "\uac00"
"""From here on are syllables, which would each need a replacement and are rarely decomposed."""


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _folded(write: Dialect, text: str, levels: Sequence[str]) -> str:
    """`text` as `fold_letters` has it, but composed, if it could be one of the levels. SQLite's
    LOWER knows only ASCII, so each other letter is replaced by itself."""
    own = {each for level in levels for each in _composed(level) if not each.isascii()}
    keys, letters = [*map(loose_key, levels)], {*map(fold_letters, own)}
    cases = {}
    for character, folded in foldings(keys).items():
        is_variant = unicodedata.decomposition(character).startswith("<")
        is_usual = ord(character) in TYPOGRAPHY or character == "ß"
        is_wanted = character in own or (folded in letters and not is_variant) or is_usual
        if is_wanted and character != _composed(folded) and any(folded in key for key in keys):
            cases[character] = _composed(folded)
    accents = {
        letter: _composed(letter)
        for letter in sorted(letters)
        if letter != _composed(letter) < _FIRST_HANGUL
    }
    lower = f"LOWER({write.replaced(text, cases)})"
    return write.store(write.replaced(write.store(lower), accents))


def _spellings(write: Dialect, folded: str, key: str) -> Iterator[tuple[str, str]]:
    """Texts made from a folded cell, and the word that one of them is if the cell has this key."""
    is_code = not key.strip(digits)
    names = [word for word, digit in BOOLEANS.items() if digit == key]
    for word in (each + stop for each in (key, *names) for stop in ("", ".")):
        if loose_key(word) == key and not (is_code and word.startswith(key)):
            yield folded, _composed(word)
    if is_code:
        folded = folded if key == "0" else write.store(write.without_zeros(folded, "left"))
        yield folded, key
    if key[-1] in digits:
        # What is left of 420.00, or of any number of zeros.
        short = write.store(write.without_zeros(folded, "right"))
        yield from ((short, f"{_composed(key)}{mark}") for mark in ".,")
        yield from [(short, "")] * (key == "0")


def _category_cell(write: Dialect, model: Description, place: int, name: str) -> str:
    """The position of a level that the model tests for, `MISSING`, or else -1."""
    column, names = list(model.columns.items())[place]
    entries = [entry for entry in model.inputs if entry.column == place]
    levels = [*map(tidy, names or ())]
    all_keys = loose_keys(levels)
    keys = {entry.level: all_keys[entry.level] for entry in entries if entry.level != MISSING}
    tested = [levels[level] for level in keys]

    text = write.replaced(write.text_cell(column), {each: blanks()[each] for each in _USUAL_BLANKS})
    text = write.store(write.trimmed(text, has_spaces=any(" " in level for level in tested)))
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    folded = _folded(write, text, tested) if any(keys.values()) else text
    for level, key in sorted(keys.items()):
        for source, word in _spellings(write, folded, key) if key else [(text, levels[level])]:
            spellings[source][word] = level
    position = write.position(spellings) if spellings else "-1"

    # Unless a missing cell sets an input, it only matters that it is taken for no level.
    is_told_apart = any(entry.fill for entry in entries)
    missing = [
        word
        for word in model.missing_words
        if word not in levels and (is_told_apart or not word or loose_key(word) in keys.values())
    ]
    return write.store(
        write.choose([(write.is_among(text, missing), str(MISSING))], position), name
    )


def read_cells(write: Dialect, model: Description, names: Sequence[str]) -> list[str]:
    """A reference to each column's number, or to its category's position."""
    words = sorted(NO_NUMBER.union(word.lower() for word in model.missing_words))
    numeric = [entry for entry in model.inputs if entry.level == NUMERIC]
    flags = {entry.column for entry in numeric if (entry.low, entry.high) == (0, 1)}
    # A column that is only tested for gaps could be of any type.
    flags |= {*range(len(names))} - {entry.column for entry in numeric}
    return [
        write.number_cell(column, name, words, model.missing_numbers, place in flags)
        if levels is None
        else _category_cell(write, model, place, name)
        for place, (name, (column, levels)) in enumerate(
            zip(names, model.columns.items(), strict=True)
        )
    ]
