"""The rules of `distevo.data.categories` as tables and patterns, for C and ONNX."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from distevo.data.categories import BOOLEANS, NO_LETTER, fold_letters
from distevo.data.spelling import tidy


@cache
def _characters() -> list[str]:
    """Those of Unicode's basic plane, which holds the scripts in everyday use."""
    return [each for each in map(chr, range(1, 0x10000)) if unicodedata.category(each) != "Cs"]


@cache
def blanks() -> dict[str, str]:
    """The characters that count as a space, or as nothing."""
    candidates = (each for each in _characters() if each == " " or not each.isprintable())
    return {each: " " * each.isspace() for each in candidates if not tidy(each)}


@cache
def _sources() -> dict[str, list[str]]:
    """For each folded text, the characters that fold to it."""
    sources = defaultdict(list)
    for character in _characters():
        if character not in blanks():
            sources[fold_letters(character)].append(character)
    return dict(sources)


def foldings(keys: Iterable[str]) -> dict[str, str]:
    """The characters beyond ASCII that fold to something else which one of the keys could hold."""
    alphabet = set("".join([*keys, *BOOLEANS, ".,0"]))
    return {
        character: folded
        for folded, characters in _sources().items()
        if alphabet.issuperset(folded)
        for character in characters
        if character != folded and not character.isascii()
    }


def _any_of(characters: Iterable[str]) -> str:
    return "[" + "".join(rf"\x{{{ord(each):x}}}" for each in characters) + "]"


def _folding_to(text: str) -> str:
    """A pattern for what folds to `text`, where one character may stand for several."""
    pattern = ""
    while text:
        size = next((n for n in (4, 3, 2) if n <= len(text) and text[:n] in _sources()), 1)
        head, text = text[:size], text[size:]
        singly = "".join(_any_of(_sources().get(each, each)) for each in head)
        pattern += singly if size == 1 else f"(?:{_any_of(_sources()[head])}|{singly})"
    return pattern


def _padded(phrases: Iterable[Iterable[str]]) -> str:
    """A pattern for any of the phrases, from one for each of their words."""
    blank = _any_of(blanks())
    return f"{blank}*(?:{'|'.join(f'{blank}+'.join(words) for words in phrases)}){blank}*"


def exact_pattern(*cells: str) -> str:
    """In RE2's syntax: the cells that are one of these once they are tidied."""
    return _padded(("".join(map(_any_of, word)) for word in cell.split(" ")) for cell in cells)


def loose_pattern(key: str) -> str:
    """In RE2's syntax: the cells that have this `loose_key`."""
    phrases = []
    for text in [key, *(word for word, digit in BOOLEANS.items() if digit == key)]:
        words, zero, stop = [*map(_folding_to, text.split(" "))], _folding_to("0"), _folding_to(".")
        if re.fullmatch("[0-9]+", text):
            words[0] = f"{zero}*{words[0]}"
        if re.search("[0-9]$", text):
            words[-1] += f"(?:(?:{stop}|{_folding_to(',')}){zero}+|{stop})?"
        elif re.search(f"[^{NO_LETTER}]$", text):
            words[-1] += f"{stop}?"
        phrases.append(words)
    return _padded(phrases)
