"""From a pandas index to the times and names of series, and from a table of forecasts back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from distevo.data.spelling import listing, tidy
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar
from distevo.forecasting.clocks import on_steady_clock
from distevo.forecasting.placing import Keys
from distevo.reading import ReadOptions
from distevo.reading.column import Column
from distevo.reading.dates import holds_dates, holds_periods
from distevo.reading.sheet import Sheet
from distevo.reading.time_parts import unit_of
from distevo.reading.timing import Timestamps, read_times, with_day_order

_HOUR = 3600


def times_in(
    index: pd.Index, targets: Values | None = None, like: Calendar | None = None
) -> Timestamps | None:
    """The times in an index's last level, if it has any."""
    times = index.get_level_values(-1)
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    elif times.inferred_type in ("date", "datetime"):
        times = pd.DatetimeIndex(times)
    elif times.inferred_type in ("string", "categorical"):
        if not (stamps := _spelt_times(times, targets, like)) and index.nlevels > 1:
            raise InputError(
                f"the last level of the index must be the time, and has {times[0]!r}. Give dates "
                "or numbers there, or name the other levels with `by`."
            )
        return stamps
    if not isinstance(times, pd.DatetimeIndex):
        is_time = times.dtype.kind in "fiu" and not _numbers_rows(index)
        return Timestamps(times.to_numpy(np.float64)) if is_time else None
    local = times.tz_localize(None).to_numpy()
    # Local days stay whole across a change of the clocks.
    if times.tz is None or times.is_normalized:
        return Timestamps(local)
    utc = times.tz_convert(None).to_numpy()
    if like is not None:
        return Timestamps(utc if like.offset is None else local, True, None, like.offset)
    assert targets is not None
    steady, offset = on_steady_clock(local, utc, targets)
    return Timestamps(steady, True, None, offset)


def _numbers_rows(index: pd.Index) -> bool:
    """Whether it holds the row numbers that a frame keeps when it is sorted by something else."""
    is_plain = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    return is_plain and not index.is_monotonic_increasing and index.min() < len(index)


def _spelt_times(
    cells: pd.Index, targets: Values | None, like: Calendar | None
) -> Timestamps | None:
    """Dates that were left as text, read as a file's are."""
    texts = pa.chunked_array([pa.array(cells.astype("string"), pa.string())])
    sheet = Sheet("the index", {"time": texts}, 1 + np.arange(len(cells)), "row")
    column = Column(sheet, "time", ReadOptions())
    if not (holds_dates(column) or holds_periods(column)):
        return None
    try:
        return read_times([with_day_order(column)], like, targets)
    except InputError as error:
        fault = str(error).partition(". ")[0]
        raise InputError(f"{fault}. Convert the index with `pandas.to_datetime`.") from error


def refuse_split_time(index: pd.Index) -> None:
    """Levels such as year and month would pass for the names of series, and their time."""
    units = [unit_of(name) if isinstance(name, str) else None for name in index.names[-2:]]
    if index.nlevels > 1 and all(units):
        raise InputError(
            f"the levels {listing(index.names[-2:])} of the index seem to be parts of one time. "
            "Join them into dates or, if each of the first is a series, give it as `by`."
        )


def _words(level: pd.Index) -> list[str]:
    return [tidy(str(cell)) for cell in level]


def keys_in(index: pd.MultiIndex) -> Keys:
    """The series that all its levels but the last name."""
    columns = []
    for codes, level in zip(index.codes[:-1], index.levels[:-1], strict=True):
        if len(set(words := _words(level))) < len(words) or (codes < 0).any():
            raise InputError(
                "each series needs a name in the index, and one that prints unlike the others."
            )
        columns.append((codes, words))
    defaults = ["series"] if len(columns) == 1 else [f"series{n + 1}" for n in range(len(columns))]
    pairs = zip(index.names[:-1], defaults, strict=True)
    return Keys.of([name if isinstance(name, str) else usual for name, usual in pairs], columns)


class SeriesIndex(NamedTuple):
    """What it takes to answer with an index like the one that was fitted."""

    levels: list[pd.Index]
    """The distinct cells of each level that names the series."""
    names: list[Any]
    times: pd.Index
    """It is empty, and keeps the frequency or the time zone."""

    @classmethod
    def of(cls, index: pd.Index) -> "SeriesIndex":
        levels = list(index.levels[:-1]) if isinstance(index, pd.MultiIndex) else []
        return cls(levels, list(index.names), index[:0].get_level_values(-1))

    def label(
        self, make: Callable[[int], pd.DataFrame], horizon: int, calendar: Calendar
    ) -> pd.DataFrame:
        """The table that `make` gives for a horizon, with its first columns as the index."""
        table, n_keys = make(horizon), len(self.levels)
        zone, times = getattr(self.times, "tz", None), pd.Index(table.iloc[:, n_keys])
        if zone and calendar.offset is not None:
            table, times = _on_local_clock(make, table, horizon, calendar, zone, n_keys)
        elif zone:
            times = times.tz_convert(zone) if calendar.is_utc else times.tz_localize(zone)
        elif isinstance(self.times, pd.PeriodIndex):
            times = times.to_period(self.times.freq)
        keys = [
            level.take(pd.Index(_words(level)).get_indexer(table.iloc[:, place]))
            for place, level in enumerate(self.levels)
        ]
        index = pd.MultiIndex.from_arrays([*keys, times], names=self.names) if keys else times
        return table.iloc[:, n_keys + 1 :].set_axis(index)


def _on_local_clock(
    make: Callable[[int], pd.DataFrame],
    table: pd.DataFrame,
    horizon: int,
    calendar: Calendar,
    zone: Any,
    n_keys: int,
) -> tuple[pd.DataFrame, pd.Index]:
    """An hour that the clocks skip is left out, and one that they repeat is forecast twice."""
    is_dense = calendar.stride <= _HOUR

    def localised(table: pd.DataFrame, is_summer: bool) -> pd.DatetimeIndex:
        utc = pd.DatetimeIndex(table.iloc[:, n_keys]).tz_localize(None)
        local = utc + pd.Timedelta(seconds=calendar.offset or 0)
        skipped = "NaT" if is_dense else "shift_forward"
        return local.tz_localize(zone, np.full(len(local), is_summer), skipped)

    n_steps = horizon
    if n_skipped := localised(table, True).isna().reshape(-1, horizon).sum(axis=1).max():
        table = make(n_steps := horizon + int(n_skipped) + int(_HOUR // calendar.stride))
    first, second = localised(table, True), localised(table, False)
    once = np.flatnonzero(first.notna())
    again = np.flatnonzero(first.notna() & (first != second) & is_dense)
    rows, times = np.r_[once, again], first[once].append(second[again])
    order = np.lexsort((times.asi8, rows // n_steps))
    order = order[pd.Series(order).groupby(rows[order] // n_steps).cumcount() < horizon]
    return table.iloc[rows[order]], times[order]
