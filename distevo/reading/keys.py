"""Whether rows make up series, and which columns name each, as a store does among monthly rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from distevo.data.table import Rows
from distevo.errors import InputError
from distevo.forecasting.calendar import Times, count_units
from distevo.forecasting.frequency import find_unit, fit_calendar, usual_gap
from distevo.reading import names
from distevo.reading.column import Column
from distevo.reading.sheet import Kind

MOSTLY_DISTINCT = 0.75
"""With more times for each row than this, the rows are not those of several series."""

_MOST_CANDIDATES, _MOST_KEYS = 8, 3
_FEWEST_STEPS = 4
"""In the median series."""
_DISTINCT = 0.98
"""The least share of the rows that have a time to themselves in their series."""
_DENSE, _SPARSE = 0.6, 0.2
"""Shares of the steps within a series that have a row."""


class Arrangement(NamedTuple):
    by: tuple[str, ...]
    """It is empty for one series."""
    is_clear: bool
    """With many gaps or repeats, the rows may as well be independent records."""


def find_arrangement(
    times: Times, others: Sequence[Column], kinds: Mapping[str, Kind]
) -> Arrangement | None:
    """One series, or several that some of `others` name, if rows with these times are either."""
    ranks, distinct = pd.factorize(times, sort=True)
    if len(distinct) > MOSTLY_DISTINCT * len(times):
        return _one_series(distinct, len(times))
    if len(distinct) < _FEWEST_STEPS or _evenness(distinct) < _DENSE:
        return None
    steps, sparse = np.maximum(ranks, 0), None
    for keys in _key_sets(others, kinds, steps):
        by = tuple(column.name for column in others if column in keys)
        if (fill := _fill(keys, steps)) >= _DENSE:
            return Arrangement(by, True)
        if fill >= _SPARSE and sparse is None:
            sparse = Arrangement(by, False)
    return sparse


def _evenness(distinct: Times) -> float:
    """The share of the gaps that are one step."""
    counts = count_units(distinct, find_unit(distinct))
    return float(np.mean(np.abs(np.diff(counts) / usual_gap(counts) - 1) < 0.2))


def _one_series(distinct: Times, n_rows: int) -> Arrangement | None:
    with suppress(InputError):
        steps = fit_calendar(distinct, str)[1]
        return Arrangement((), len(np.unique(steps)) >= max(0.9 * n_rows, steps.max() / 2))
    # A mistyped time fits no calendar, and leaves the others evenly spaced.
    return Arrangement((), False) if _evenness(distinct) >= _DENSE else None


def _key_sets(
    others: Sequence[Column], kinds: Mapping[str, Kind], steps: Rows
) -> Iterator[tuple[Column, ...]]:
    """The sets of columns that could name the series, the smallest and likeliest first."""
    candidates = [
        column
        for column in sorted(
            others, key=lambda each: (not names.is_code(each.name), kinds[each.name] != "nominal")
        )
        if (
            kinds[column.name] == "nominal" or (kinds[column.name] == "numeric" and column.is_whole)
        )
        and 1 < len(column.words) <= len(steps) // 2
    ][:_MOST_CANDIDATES]
    n_series = np.quantile(np.bincount(steps), 0.9, method="lower")
    for size in range(1, _MOST_KEYS + 1):
        for keys in combinations(candidates, size):
            if np.prod([float(len(key.words)) for key in keys]) >= n_series:
                yield keys


def groups_of(columns: Sequence[Column]) -> Rows:
    """A number for each row, which is the same where rows agree in these columns."""
    groups = np.zeros(len(columns[0].sheet), np.intp)
    for column in columns:
        groups = pd.factorize(groups * len(column.words) + column.codes)[0]
    return groups


def _fill(keys: Sequence[Column], steps: Rows) -> float:
    """The share of the steps within the series that have a row, or 0 if these are no series."""
    member = groups_of(keys)
    sizes, n_steps, fewest = np.bincount(member), steps.max() + 1, _DISTINCT * len(steps)
    if np.median(sizes) < _FEWEST_STEPS or np.minimum(sizes, n_steps).sum() < fewest:
        return 0.0
    cells, ends = np.sort(member * n_steps + steps), sizes.cumsum()
    n_spanned = (cells[ends - 1] - cells[ends - sizes] + 1).sum()
    n_distinct = 1 + np.count_nonzero(np.diff(cells))
    return n_distinct / n_spanned if n_distinct >= fewest else 0.0
