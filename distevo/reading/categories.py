"""The levels of a nominal column, and its cells as positions in them."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from distevo.data.categories import UNSEEN, fold, match_words
from distevo.data.spelling import NA_WORDS, listing, readings
from distevo.reading.column import Column

log = logging.getLogger(__name__)


def _alike(words: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for word in words:
        groups[fold(word)].append(word)
    return groups


def respellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Words that are another way to write a more common one: `1.0` for `1`, a rare `Male`.

    Spellings that are both common (vowel's `hid` and `hId`) or short (genotypes `AA` and `aa`)
    are taken to differ on purpose.
    """
    usual_for = {}
    for key, words in _alike(counts).items():
        usual, *others = sorted(words, key=lambda word: (-counts[word], word))
        rare = len(key) > 2 and all(5 * counts[word] <= counts[usual] for word in others)
        if rare or readings(key):
            usual_for.update(dict.fromkeys(others, usual))
    return usual_for


def find_levels(column: Column, as_spelt: bool) -> tuple[str, ...]:
    """The sorted categories of a feature."""
    if column.options.missing is None and (
        lost := NA_WORDS & column.missing_words & {*column.words}
    ):
        log.info(
            "%s: %s is read as missing. If it is a category, set `missing` to [].",
            column.place,
            listing(sorted(lost)),
        )
    if declared := column.sheet.levels.get(column.name):
        return tuple(sorted(declared_words(column, declared)))
    merged = {} if as_spelt else respellings(column.categories)
    for word, usual in merged.items():
        log.warning("%s: %r is read as %r; `nominal` keeps them apart.", column.place, word, usual)
    return tuple(sorted(column.categories.keys() - merged.keys()))


def declared_words(column: Column, declared: Collection[str]) -> set[str]:
    """The declared levels that occur, in a column that may hold no others."""
    levels = list(declared)
    codes = code(column, levels)
    if (codes == UNSEEN).any():
        raise column.error(
            codes == UNSEEN,
            f"is not among the declared values, {listing(levels)}. Correct it, or declare it.",
        )
    return {levels[int(position)] for position in np.unique(codes[~np.isnan(codes)])}


def code(column: Column, levels: Sequence[str]) -> NDArray[np.float64]:
    """Positions in `levels`: NaN for a missing cell, and `UNSEEN` for any other word."""
    codes = match_words(column.words, levels, column.missing_words)
    return np.array(codes, np.float64)[column.codes]


def unseen_words(column: Column, levels: Sequence[str]) -> list[str]:
    return sorted(column.tally(code(column, levels) == UNSEEN))
