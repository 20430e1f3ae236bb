"""Which columns may say when each row of a series was recorded, and the times that they hold."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from distevo.data.spelling import fold_name
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Times, count_units
from distevo.forecasting.clocks import on_steady_clock
from distevo.forecasting.frequency import find_unit, usual_gap
from distevo.reading import dates, names
from distevo.reading.column import Column
from distevo.reading.time_parts import first_days, narrowed, unit_of

_UNIX_SECONDS = (5e8, 4e9)
"""From 1985 to 2096."""
_PACKED_NAMES = ("ds", "dt", "ym", "ymd", "yyyymm", "yyyymmdd", "yearmonth")


class Timestamps(NamedTuple):
    times: Times
    is_utc: bool = False
    day_first: bool | None = None
    """It is set only where dates are written like 01/02/2024."""
    offset: int | None = None

    def noted_in(self, calendar: Calendar) -> Calendar:
        return calendar._replace(is_utc=self.is_utc, day_first=self.day_first, offset=self.offset)


def is_named_time(column: Column) -> bool:
    """Whether its name, or a spelling such as 2024Q1, marks a column that has no plain dates."""
    if (name := fold_name(column.name)) in names.TIME_NAMES or dates.holds_weeks(column):
        return True
    if unit_of(column.name) == "year" and len(names.words(column.name)) == 1:
        return True
    if column.text_rows.any():
        return dates.holds_periods(column) or dates.holds_fiscal_years(column)
    is_suggestive = names.is_time(column.name) or name in _PACKED_NAMES or unit_of(column.name)
    return bool(is_suggestive and (dates.holds_periods(column) or _unix_unit(column)))


def time_columns(columns: Mapping[str, Column], reasons: Mapping[str, str | None]) -> list[str]:
    """The columns of dates or, with none, those that are named like time and seldom repeat."""
    return [name for name, reason in reasons.items() if reason in ("time", "date")] or [
        name
        for name, reason in reasons.items()
        if reason in (None, "identifier")
        and is_named_time(columns[name])
        and 2 * len(columns[name].categories) > len(columns[name].sheet)
    ]


def with_day_order(column: Column) -> Column:
    """Monthly dates such as 01/02/2024 leave open whether the day comes first. Over more than a
    year, only one order spaces them evenly, and the column is then set to be read in that."""
    if not dates.leaves_order_open(column):
        return column
    fitting = []
    for day_first in (True, False):
        options = column.options.model_copy(update={"day_first": day_first})
        with suppress(InputError):
            times = read_times([settled := replace(column, options=options)]).times
            counts = count_units(times := times[~np.isnat(times)], find_unit(times))
            if 2 * len(np.unique(counts)) > np.ptp(counts) / usual_gap(counts):
                fitting.append(settled)
    return fitting[0] if len(fitting) == 1 else column


def read_times(
    parts: Sequence[Column], like: Calendar | None = None, targets: Values | None = None
) -> Timestamps:
    """From one column, or from several, the coarsest first. A later file is read `like` the
    training one, where it leaves that open. In a training file, the `targets` show which clock its
    times of day follow. With neither, the columns are only being tried, and nothing is logged."""
    first, *finer = parts
    if not finer:
        return _read_column(first, like, targets)
    is_year = unit_of(finer[0].name) not in ("hour", "time of day")
    stamps = Timestamps(first_days(first)) if is_year else _read_column(first, like, targets)
    return stamps._replace(times=reduce(narrowed, finer, stamps.times).astype("M8[ms]"))


def _unix_unit(column: Column) -> float | None:
    """The numbers in a second, if it counts seconds or milliseconds since 1970."""
    if column.text_rows.any() or not column.n_numbers:
        return None
    least, most = column.distinct_values[[0, -1]]
    return next(
        (n for n in (1, 1e3) if n * _UNIX_SECONDS[0] < least <= most < n * _UNIX_SECONDS[1]), None
    )


def _read_column(column: Column, like: Calendar | None, targets: Values | None) -> Timestamps:
    is_numbered = like is not None and like.unit == "number"
    if (like is None or is_numbered) and dates.holds_fiscal_years(column):
        return Timestamps(dates.fiscal_years(column))
    is_text = 2 * column.text_rows.sum() > len(column.sheet)
    has_pattern = column.trained and column.trained.pattern
    is_coded = dates.is_packed(column) or dates.is_serial(column)
    is_period = not is_numbered and (dates.holds_weeks(column) or dates.holds_periods(column))
    if is_text or has_pattern or is_coded or is_period or dates.holds_dates(column):
        return _read_dates(column, like, targets)
    if not is_numbered and (unit := _unix_unit(column)):
        return Timestamps(np.round(column.numbers() * (1000 / unit)).astype("M8[ms]"), True)
    return Timestamps(column.numbers())


def _read_dates(column: Column, like: Calendar | None, targets: Values | None) -> Timestamps:
    remedy = " or, to take the rows as consecutive steps, `drop` the column"
    day_first, is_weekly = like.day_first if like else None, like is not None and like.unit == "day"
    local, utc, day_first = dates.read_dates(
        column,
        day_first,
        remedy=remedy,
        is_weekly=is_weekly,
        is_quiet=like is None and targets is None,
    )
    local, dated = local.astype("M8[ms]"), ~np.isnat(local)
    # Days are counted by the local clock.
    if utc is None or len(np.unique(local[dated].astype("M8[D]"))) == len(np.unique(utc[dated])):
        return Timestamps(local, False, day_first)
    utc = utc.astype("M8[ms]")
    if targets is not None:
        times, offset = on_steady_clock(local, utc, targets)
        return Timestamps(times, True, day_first, offset)
    if like is None or like.offset is None:
        return Timestamps(utc, True, day_first)
    last = np.flatnonzero(dated)[utc[dated].argmax()]
    return Timestamps(local, True, day_first, int((local - utc)[last] / np.timedelta64(1, "s")))
