"""Which column says when each row of a series was recorded, and the times that it holds."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np
from dateutil import parser

from distevo.data.spelling import fold_name
from distevo.errors import InputError
from distevo.forecasting.calendar import Times, fit_calendar
from distevo.reading.column import Column
from distevo.reading.dates import DAY_AND_MONTH, YEAR, holds_dates, is_day_first

log = logging.getLogger(__name__)

_NAMES = {"date", "datetime", "timestamp", "time", "t", "step", "period"}
_NAMES |= {"year", "quarter", "month", "week", "day"}
_MONTH = "(0[1-9]|1[0-2])"
_PACKED = re.compile(rf"(?P<year>{YEAR})M?(?P<month>{_MONTH})(?P<day>0[1-9]|[12]\d|3[01])?")
_QUARTER = re.compile(rf"(?=.*(?P<year>{YEAR}))(\d{{4}}\W?)?Q(?P<quarter>[1-4])(\W?\d{{4}})?")
_SHORT_YEAR = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.]|(\d\d?[- ])?[A-Za-z]{3,}\.?[- ](\d\d?,? )?)"
    r"(?P<year>\d\d)(?=$|,?[ T]\d\d?:)"
)
_LAST_SHORT_YEAR = 2039
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30")


class Stamps(NamedTuple):
    times: Times
    is_utc: bool = False
    day_first: bool | None = None
    """Where dates are written like 01/02/2024."""


def time_columns(columns: Mapping[str, Column], reasons: Mapping[str, str | None]) -> list[str]:
    """The columns of dates or, with none, those that are named like time and seldom repeat."""
    return [name for name, reason in reasons.items() if reason in ("time", "date")] or [
        name
        for name, reason in reasons.items()
        if fold_name(name) in _NAMES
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


def read_times(column: Column, day_first: bool | None = None) -> Stamps:
    """`day_first` applies only if the column leaves that open."""
    is_packed = all(map(_PACKED.fullmatch, column.categories))
    if is_packed or holds_dates(column) or 2 * column.text_rows.sum() > len(column.sheet):
        return _dates(column, _day_first(column, day_first))
    numbers = column.numbers()
    if "date" in fold_name(column.name) and ((numbers > 10_000) & (numbers < 100_000)).all():
        return Stamps(_SPREADSHEET_EPOCH + np.round(86_400 * numbers).astype("m8[s]"))
    return Stamps(numbers)


def _day_first(column: Column, usual: bool | None) -> bool | None:
    try:
        return is_day_first(column) if any(map(DAY_AND_MONTH.match, column.categories)) else None
    except InputError:
        if usual is None:
            raise
        return usual


def _dates(column: Column, day_first: bool | None) -> Stamps:
    import pandas as pd

    words = list(column.categories)
    in_full = [_in_full(word) for word in words]
    try:
        moments = pd.to_datetime(in_full, format="ISO8601")
        wall = moments.tz_localize(None).to_numpy("M8[ms]")
        utc = None if moments.tz is None else moments.tz_convert(None).to_numpy("M8[ms]")
    except (ValueError, AttributeError):  # other spellings, or several offsets from UTC
        parsed = [_parse(column, *pair, day_first) for pair in zip(words, in_full, strict=True)]
        wall = np.array([moment.replace(tzinfo=None) for moment in parsed], "M8[ms]")
        offsets = np.array([moment.utcoffset() or 0 for moment in parsed], "m8[ms]")
        utc = wall - offsets if any(moment.tzinfo for moment in parsed) else None
    if short := [word for word in words if _SHORT_YEAR.match(word)]:
        _check_century(column, short, wall)
    # Days are as long as local clocks say. Hours are not: summer time would repeat one.
    is_utc = utc is not None and len(np.unique(wall.astype("M8[D]"))) < len(wall)
    positions = {word: position for position, word in enumerate(words)}
    times = np.append(utc if utc is not None and is_utc else wall, np.datetime64("NaT", "ms"))
    by_word = times[[positions.get(word, -1) for word in column.words]]
    return Stamps(by_word[column.codes], is_utc, day_first)


def _in_full(word: str) -> str:
    """202401, 2024Q1 and Jan-24, spelt so that no parser can mistake them."""
    if date := _PACKED.fullmatch(word):
        return f"{date['year']}-{date['month']}-{date['day'] or '01'}"
    if date := _QUARTER.fullmatch(word):
        return f"{date['year']}-{3 * int(date['quarter']) - 2:02}-01"
    if date := _SHORT_YEAR.match(word):
        year = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - int(date["year"])) % 100
        return f"{date[1]}{year}{word[date.end() :]}"
    return word


def _parse(column: Column, word: str, in_full: str, day_first: bool | None) -> datetime:
    numbered = DAY_AND_MONTH.match(word)
    with suppress(ValueError, OverflowError):
        moment = parser.parse(in_full, default=datetime.min, dayfirst=bool(numbered and day_first))
        # The parser would rather swap day and month, or make up a year, than fail.
        in_order = not numbered or moment.day == int(numbered[1 if day_first else 2])
        if in_order and f"{moment.year:04}" in in_full:
            return moment
    raise column.error(
        column.rows_with({word}),
        "is not a date. Write it like 2024-01-31 or, to take the rows as consecutive steps, "
        "`drop` the column.",
    )


def _check_century(column: Column, short: list[str], times: Times) -> None:
    first, last = np.array([times.min(), times.max()], "M8[Y]")
    if last - first > np.timedelta64(90, "Y"):
        raise column.error(column.rows_with(short), "leaves its century open. Write years in full.")
    log.warning("%s: two-digit years are read as %s to %s.", column.sheet.source, first, last)
