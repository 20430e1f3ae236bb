"""Which column says when each row of a series was recorded, and the times that it holds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from distevo.data.spelling import fold_name
from distevo.errors import InputError
from distevo.forecasting.calendar import Times, fit_calendar
from distevo.reading.column import Column
from distevo.reading.dates import holds_dates, is_packed, is_serial, read_dates
from distevo.reading.names import TIME_NAMES


class Timestamps(NamedTuple):
    times: Times
    is_utc: bool = False
    day_first: bool | None = None
    """It is set only where dates are written like 01/02/2024."""


def time_columns(columns: Mapping[str, Column], reasons: Mapping[str, str | None]) -> list[str]:
    """The columns of dates or, with none, those that are named like time and seldom repeat."""
    return [name for name, reason in reasons.items() if reason in ("time", "date")] or [
        name
        for name, reason in reasons.items()
        if fold_name(name) in TIME_NAMES
        and reason in (None, "identifier")
        and 2 * len(columns[name].categories) > len(columns[name].sheet)
    ]


def is_regular(column: Column) -> bool:
    """Whether most steps of some calendar have a row, and nearly every row has its own step."""
    try:
        steps = fit_calendar(read_times(column).times, column.sheet.place)[1]
    except InputError:
        return False
    return len(np.unique(steps)) >= max(0.9 * len(steps), steps.max() / 2)


def read_times(column: Column, day_first: bool | None = None) -> Timestamps:
    """`day_first` applies only if the column leaves that open."""
    is_text = 2 * column.text_rows.sum() > len(column.sheet)
    has_pattern = column.trained and column.trained.pattern
    if not (
        is_text or has_pattern or is_packed(column) or is_serial(column) or holds_dates(column)
    ):
        return Timestamps(column.numbers())
    remedy = " or, to take the rows as consecutive steps, `drop` the column"
    local, utc, day_first = read_dates(column, day_first, remedy=remedy)
    # Days are counted by the local clock. Hours are not, as summer time would repeat one.
    dated = ~np.isnat(local)
    if utc is not None and len(np.unique(local[dated].astype("M8[D]"))) < len(
        np.unique(utc[dated])
    ):
        return Timestamps(utc.astype("M8[ms]"), True, day_first)
    return Timestamps(local.astype("M8[ms]"), False, day_first)
