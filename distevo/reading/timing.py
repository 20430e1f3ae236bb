"""Which column says when each row of a series was recorded, and the times that it holds."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from distevo.data.spelling import fold_name
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Times, fit_calendar, on_steady_clock
from distevo.reading.column import Column
from distevo.reading.dates import holds_dates, holds_weeks, is_packed, is_serial, read_dates
from distevo.reading.names import TIME_NAMES


class Timestamps(NamedTuple):
    times: Times
    is_utc: bool = False
    day_first: bool | None = None
    """It is set only where dates are written like 01/02/2024."""
    offset: int | None = None

    def noted_in(self, calendar: Calendar) -> Calendar:
        return calendar._replace(is_utc=self.is_utc, day_first=self.day_first, offset=self.offset)


def time_columns(columns: Mapping[str, Column], reasons: Mapping[str, str | None]) -> list[str]:
    """The columns of dates or, with none, those that are named like time and seldom repeat."""
    return [name for name, reason in reasons.items() if reason in ("time", "date")] or [
        name
        for name, reason in reasons.items()
        if (fold_name(name) in TIME_NAMES or (reason is None and holds_weeks(columns[name])))
        and reason in (None, "identifier")
        and 2 * len(columns[name].categories) > len(columns[name].sheet)
    ]


def is_regular(column: Column) -> bool:
    """Whether most steps of some calendar have a row, and nearly every row has its own step."""
    for times in possible_times(column):
        with suppress(InputError):
            steps = fit_calendar(times, column.sheet.place)[1]
            if len(np.unique(steps)) >= max(0.9 * len(steps), steps.max() / 2):
                return True
    return False


def possible_times(column: Column) -> Iterator[Times]:
    """Its times, in both orders of day and month if it leaves that open. So monthly dates such as
    01/02/2024 are recognised as a series, and reading that asks for `day_first`."""
    try:
        yield read_times(column).times
    except InputError:
        for day_first in (True, False):
            with suppress(InputError):
                yield read_times(column, Calendar(day_first=day_first)).times


def read_times(
    column: Column, like: Calendar | None = None, targets: Values | None = None
) -> Timestamps:
    """A later file is read `like` the training one, where it leaves that open. In a training file,
    the `targets` show which clock its times of day follow."""
    is_text = 2 * column.text_rows.sum() > len(column.sheet)
    has_pattern = column.trained and column.trained.pattern
    is_numbered = like is not None and like.unit == "number"
    is_coded = is_packed(column) or is_serial(column) or (holds_weeks(column) and not is_numbered)
    if not (is_text or has_pattern or is_coded or holds_dates(column)):
        return Timestamps(column.numbers())
    remedy = " or, to take the rows as consecutive steps, `drop` the column"
    day_first, is_weekly = like.day_first if like else None, like is not None and like.unit == "day"
    local, utc, day_first = read_dates(column, day_first, remedy=remedy, is_weekly=is_weekly)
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
