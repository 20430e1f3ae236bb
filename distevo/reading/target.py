"""The target column: which rows have one, and its classes."""

import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from distevo.data.limits import check_classes
from distevo.data.spelling import NA_WORDS, amount, listing, readings
from distevo.errors import InputError
from distevo.reading.categories import declared_words, respellings
from distevo.reading.column import Column
from distevo.reading.kinds import MANY, holds_codes

log = logging.getLogger(__name__)


def class_counts(column: Column, as_spelt: bool) -> dict[str, int]:
    """How often each label occurs. Words for "missing" are not labels, with one exception."""
    counts = dict(column.categories)
    if column.options.missing is None and not all(map(amount, counts)):
        # Among words, NA may be North America. Unlabelled rows are rarely so many.
        for word, count in column.tally(column.rows_with(NA_WORDS & column.missing_words)).items():
            if as_spelt or count >= max(3, len(column.sheet) / 10):
                counts[word] = count
                log.warning(
                    "%s: %r is read as a class (%d rows). If it means no class, list it under "
                    "`missing`.",
                    column.sheet.source,
                    word,
                    count,
                )
    return counts


def find_classes(column: Column, as_spelt: bool) -> tuple[str, ...]:
    source, counts = column.sheet.source, class_counts(column, as_spelt)
    check_classes(source, column.name, len(counts))
    if declared := column.sheet.levels.get(column.name):
        return sort_classes(declared_words(column, declared))
    if as_spelt:
        return sort_classes(counts)
    if len(counts) > max(MANY, sum(counts.values()) / 2):
        raise InputError(
            f"{source}: the target {column.name!r} has {len(counts):,} different values in "
            f"{sum(counts.values()):,} rows, too many for classes. Name the class column with "
            "`target`, or list this one under `nominal`."
        )
    # As codes, 01 and 1 are two classes.
    merged = {} if holds_codes(column) else respellings(counts)
    for word, usual in merged.items():
        if not readings(word):
            raise column.error(
                column.rows_with({word}),
                f"looks like a slip for {usual!r}. Correct it or, if it is a class of its own, "
                "list the column under `nominal`.",
            )
    return sort_classes(counts.keys() - merged.keys())


def sort_classes(classes: Iterable[str]) -> tuple[str, ...]:
    ordered = sorted(classes)
    if all(map(readings, ordered)):
        ordered.sort(key=lambda label: next(iter(readings(label).values())))
    return tuple(ordered)


def labelled_rows(column: Column, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The rows that have a target. The others are reported."""
    absent, sheet = np.isnan(values), column.sheet
    if absent.all():
        raise InputError(
            f"{sheet.source}: the target {column.name!r} is empty. Name another with `target`."
        )
    if absent.any():
        words = sorted(NA_WORDS.intersection(column.tally(absent)))
        log.warning(
            "%s: left out %d of %d rows with no target %r, the first at %s %d.%s",
            sheet.source,
            absent.sum(),
            len(sheet),
            column.name,
            sheet.unit,
            sheet.lines[absent.argmax()],
            f" If {listing(words)} is a class, list the column under `nominal`." if words else "",
        )
    return ~absent
