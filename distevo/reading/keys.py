"""Which columns name the series of a long file, such as one with a row for each store and month."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from distevo.data.spelling import fold_name
from distevo.data.table import Rows
from distevo.forecasting.calendar import count_units, find_unit, usual_gap
from distevo.reading import names
from distevo.reading.column import Column
from distevo.reading.sheet import Kind
from distevo.reading.timing import possible_times

_MOST_CANDIDATES, _MOST_KEYS = 8, 3
_FEWEST_STEPS = 4
"""In the median series."""
_DISTINCT, _FILLED = 0.98, 0.6
"""The least share of the rows that have a time to themselves in their series, and of the steps
within a series that have a row."""


def repeated_time(reasons: Mapping[str, str | None]) -> list[str]:
    """The columns that are named like time, however often their cells repeat."""
    return [
        name for name, why in reasons.items() if fold_name(name) in names.TIME_NAMES and not why
    ]


def find_keys(
    columns: Mapping[str, Column], kinds: Mapping[str, Kind], others: Sequence[str], time: str
) -> tuple[str, ...]:
    """The fewest of `others` that leave each series a row for most steps and for none twice. There
    are none if the rows are one series, or are no series."""
    if (steps := _steps(columns[time])) is None:
        return ()
    most = len(steps) // 2
    candidates = [
        name
        for name in sorted(others, key=lambda n: (not names.is_code(n), kinds[n] != "nominal"))
        if (kinds[name] == "nominal" or (kinds[name] == "numeric" and columns[name].is_whole))
        and 1 < len(columns[name].words) <= most
    ][:_MOST_CANDIDATES]
    least = np.quantile(np.bincount(steps), 0.9, method="lower")
    for size in range(1, _MOST_KEYS + 1):
        for keys in combinations(candidates, size):
            has_room = np.prod([float(len(columns[name].words)) for name in keys]) >= least
            if has_room and _tells_series([columns[name] for name in keys], steps):
                return tuple(name for name in columns if name in keys)
    return ()


def _steps(column: Column) -> Rows | None:
    """Each row's place among the distinct times, if those repeat and are mostly evenly spaced."""
    if len(column.words) > 0.75 * len(column.sheet):
        return None
    for ranks, times in (pd.factorize(each, sort=True) for each in possible_times(column)):
        if len(times) >= _FEWEST_STEPS:
            counts = count_units(times, find_unit(times))
            gaps = np.diff(counts) / usual_gap(counts)
            if np.mean(np.abs(gaps - 1) < 0.2) >= _FILLED:
                return np.maximum(ranks, 0)
    return None


def _tells_series(keys: Sequence[Column], steps: Rows) -> bool:
    member = np.zeros(len(steps), np.intp)
    for key in keys:
        member = pd.factorize(member * len(key.words) + key.codes)[0]
    sizes, n_steps = np.bincount(member), steps.max() + 1
    if np.median(sizes) < _FEWEST_STEPS or np.minimum(sizes, n_steps).sum() < _DISTINCT * len(
        steps
    ):
        return False
    cells = np.sort(member * n_steps + steps)
    ends = sizes.cumsum()
    n_spanned = (cells[ends - 1] - cells[ends - sizes] + 1).sum()
    n_distinct = 1 + np.count_nonzero(np.diff(cells))
    return bool(n_distinct >= max(_DISTINCT * len(steps), _FILLED * n_spanned))
