"""The one parser of dates, for kept columns and for the time column of a series."""

import logging
import re
from contextlib import suppress
from datetime import date, datetime
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from distevo.data.spelling import fold_name
from distevo.errors import InputError
from distevo.reading import date_patterns, names
from distevo.reading.column import Column
from distevo.reading.options import ColumnFormat

log = logging.getLogger(__name__)

Moments = NDArray[np.datetime64]

_YEAR = r"(1[6-9]|2[01])\d\d"
_MONTH = "(0[1-9]|1[0-2])"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.]({_YEAR}|\d\d)\b")
_DATE = re.compile(
    rf"({_YEAR}[-/.]\d\d?[-/.]\d\d?|{_YEAR}[-/]{_MONTH}|{_DAY_AND_MONTH.pattern}"
    rf"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d\d?[- ])?{_MONTH_NAME}[- ](\d\d?,? )?({_YEAR}|\d\d))"
    r"(,?[ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_PACKED = re.compile(rf"(?P<year>{_YEAR})M?(?P<month>{_MONTH})(?P<day>0[1-9]|[12]\d|3[01])?")
_QUARTER = re.compile(rf"(?=.*(?P<year>{_YEAR}))(\d{{4}}\W?)?Q(?P<quarter>[1-4])(\W?\d{{4}})?")
_WEEK = re.compile(rf"(?P<year>{_YEAR})(?P<mark>[-/ ]?[Ww]|-|)(?P<week>0?[1-9]|[1-4]\d|5[0-3])")
_MONTH_AND_YEAR = re.compile(rf"(?P<month>0?[1-9]|1[0-2])[-/](?P<year>{_YEAR})")
_DOTTED_MONTH = re.compile(rf"(?P<month>{_MONTH})\.(?P<year>{_YEAR})")
_YEAR_AND_MONTH = re.compile(rf"{_YEAR}[- ]{_MONTH_NAME}", re.IGNORECASE)
_SHORT_QUARTER = re.compile(r"(?=Q?(?P<quarter>[1-4]))(Q\d\W+|\dQ\W?)(?P<year>\d\d)")
_PERIODS = (_QUARTER, _SHORT_QUARTER, _PACKED, _MONTH_AND_YEAR, _DOTTED_MONTH, _YEAR_AND_MONTH)
_FISCAL_YEAR = re.compile(rf"(?P<mark>FY ?)?(?P<year>{_YEAR})([-/](\d\d)?(?P<next>\d\d))?")
_SHORT_YEAR = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.]|([A-Za-z]{3,},? )?(\d\d?[- ])?[A-Za-z]{3,}\.?[- ](\d\d?,? )?)"
    r"(?P<year>\d\d)(?=$|,?[ T]\d\d?:)"
)
_LAST_SHORT_YEAR = 2039
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


class Dates(NamedTuple):
    """A column's dates, with NaT for its missing cells."""

    local: Moments
    utc: Moments | None = None
    """It is set only if a cell names its offset from UTC."""
    day_first: bool | None = None


def holds_dates(column: Column) -> bool:
    """Whether it is declared as dates, or has them in a spelling that can mean nothing else."""
    if kind := column.sheet.kinds.get(column.name):
        return kind == "date"
    if not column.text_rows.any():
        return False
    if holds_weeks(column):
        return True
    sample = list(column.categories)[:200]
    return sum(bool(_DATE.fullmatch(word)) for word in sample) > 0.8 * len(sample)


def holds_periods(column: Column) -> bool:
    """Whether every cell is like 2024Q1, 2024M01, 2024 Jan or 01/2024."""
    words = column.categories
    return bool(words) and any(all(map(spelling.fullmatch, words)) for spelling in _PERIODS)


def is_time_text(word: str) -> bool:
    """Whether it is a date, a week, a month or a quarter, whatever its column."""
    is_week = "w" in word.lower() and _WEEK.fullmatch(word)
    return bool(is_week or any(spelling.fullmatch(word) for spelling in (_DATE, *_PERIODS)))


def _fiscal_year(word: str) -> float:
    if not (found := _FISCAL_YEAR.fullmatch(word)):
        return np.nan
    year = int(found["year"])
    is_fiscal = int(found["next"]) == (year + 1) % 100 if found["next"] else found["mark"]
    return year if is_fiscal else np.nan


def holds_fiscal_years(column: Column) -> bool:
    """Whether every cell is like FY2024 or 2024/25."""
    words = column.categories
    return bool(words) and not any(np.isnan(_fiscal_year(word)) for word in words)


def fiscal_years(column: Column) -> NDArray[np.float64]:
    """The first year that each cell names."""
    return np.array([*map(_fiscal_year, column.words)], np.float64)[column.codes]


def holds_weeks(column: Column, is_expected: bool = False) -> bool:
    """Whether every cell is an ISO week, like 2024-W05. Without the W, the column's name or a week
    after the 12th must show that they are no months."""
    name = column.name.lower()
    is_named = is_expected or any(
        word in name for word in ("week", "wk", "woche", "semaine", "semana")
    )
    if not (column.text_rows.any() or is_named or names.is_time(name)):
        return False
    found = list(takewhile(bool, map(_WEEK.fullmatch, column.categories)))
    if not found or len(found) < len(column.categories):
        return False
    weeks = [(each["mark"].lower(), each["week"]) for each in found if each]
    if all("w" in mark for mark, _ in weeks):
        return True
    # A season such as 2019-20 is the only one of its year.
    is_weekly = 2 * len({each["year"] for each in found if each}) <= len(found) or is_named
    is_late = any(int(week) > 12 for _, week in weeks)
    return all(len(week) == 2 for _, week in weeks) and is_weekly and (is_named or is_late)


def _monday(word: str) -> str:
    """The first day of an ISO week, or nothing if its year has no such week."""
    with suppress(ValueError):
        if found := _WEEK.fullmatch(word):
            return date.fromisocalendar(int(found["year"]), int(found["week"]), 1).isoformat()
    return ""


def is_packed(column: Column) -> bool:
    """Whether every cell is like 202401 or 20240131."""
    return bool(column.categories) and all(map(_PACKED.fullmatch, column.categories))


def is_serial(column: Column) -> bool:
    """Whether it has a spreadsheet's day numbers, where dates are expected."""
    is_expected = "date" in fold_name(column.name) or (column.trained and column.trained.is_date)
    if not is_expected or column.text_rows.any() or not column.n_numbers:
        return False
    return bool(column.distinct_values[0] > 10_000 and column.distinct_values[-1] < 100_000)


def date_format(column: Column) -> ColumnFormat:
    """What a later file needs to know of a column of dates."""
    if pattern := _pattern(column):
        return ColumnFormat(is_date=True, pattern=pattern)
    return ColumnFormat(is_date=True, day_first=_day_first(column, None))


def days(column: Column) -> NDArray[np.float64]:
    """Days since 1970 began in UTC, which is the zone of a time that names none."""
    # Release 0.1 recorded no formats, and its models read a kept year as within 50 of today's.
    is_unrecorded = column.trained is not None and not column.trained.is_date
    last_year = date.today().year + 49 if is_unrecorded else _LAST_SHORT_YEAR
    local, utc, _ = read_dates(column, last_year=last_year)
    return (
        ((local if utc is None else utc) - np.datetime64(0, "s")) / np.timedelta64(1, "s") / 86_400
    )


def read_dates(
    column: Column,
    day_first: bool | None = None,
    last_year: int = _LAST_SHORT_YEAR,
    remedy: str = "",
    is_weekly: bool = False,
    is_quiet: bool = False,
) -> Dates:
    """`day_first` applies only if the column leaves that open. A two-digit year is in the century
    that ends with `last_year`. `remedy` is added to the advice about a cell that is no date. If
    the dates are known to be weekly, 202401 is a week."""
    words, pattern = list(column.categories), _pattern(column)
    is_declared = pattern and words and date_patterns.parse(words[0], pattern)
    if not is_declared and is_serial(column):
        return Dates(_SPREADSHEET_EPOCH + np.round(86_400 * column.numbers()).astype("m8[s]"))
    day_first = None if pattern else _day_first(column, day_first)
    # Release 0.1 read no weeks, so to its models such cells are months.
    if not pattern and last_year == _LAST_SHORT_YEAR and holds_weeks(column, is_weekly):
        in_full = {word: (_monday(word), False) for word in words}
    else:
        in_full = {word: _in_full(word, pattern, last_year) for word in words}
    texts = [text for text, _ in in_full.values()]
    if not (found := _iso_dates(texts)):
        moments = [_parse(text, day_first) for text in texts]
        if faulty := {word for word, moment in zip(words, moments, strict=True) if not moment}:
            form = f"as its pattern {pattern!r} says" if pattern else "like 2024-01-31"
            raise column.error(column.rows_with(faulty), f"is not a date. Write it {form}{remedy}.")
        found = _from_moments(list(filter(None, moments)))
    short = {word for word, (_, is_short) in in_full.items() if is_short}
    if short and last_year == _LAST_SHORT_YEAR:
        _check_century(column, short, found.local, is_quiet)
    positions = {word: position for position, word in enumerate(words)}
    rows = np.array([positions.get(word, -1) for word in column.words])[column.codes]
    absent = np.datetime64("NaT", "us")
    utc = None if found.utc is None else np.append(found.utc, absent)[rows]
    return Dates(np.append(found.local, absent)[rows], utc, day_first)


def _pattern(column: Column) -> str | None:
    trained = column.trained.pattern if column.trained else None
    return column.sheet.date_patterns.get(column.name, trained)


def leaves_order_open(column: Column) -> bool:
    """Whether nothing says if the day or the month comes first in dates like 01/02/2024."""
    try:
        if column.text_rows.any() and not _pattern(column):
            _day_first(column, None)
    except InputError:
        return True
    return False


def _day_first(column: Column, usual: bool | None) -> bool | None:
    """The option decides, then a day above 12, and then what the training file showed."""
    dates = [found for word in column.categories if (found := _DAY_AND_MONTH.match(word))]
    if not dates or column.options.day_first is not None:
        return column.options.day_first if dates else None
    first, second = (any(int(found[i]) > 12 for found in dates) for i in (1, 2))
    if first != second:
        return first
    if usual is None and (usual := column.trained.day_first if column.trained else None) is None:
        raise column.error(
            column.rows_with({found.string for found in dates}),
            "may have the day or the month first. Set `day_first` to true or false.",
        )
    return usual


def _in_full(word: str, pattern: str | None, last_year: int) -> tuple[str, bool]:
    """The date spelt so that no parser can mistake it, and whether its year had two digits. The
    text is empty if the word breaks its pattern and could be misread without it."""

    def full_year(year: int) -> int:
        return last_year - (last_year - year) % 100

    if pattern and (declared := date_patterns.parse(word, pattern)):
        moment, is_short = declared
        year = full_year(moment.year) if is_short else moment.year
        return moment.replace(year=year).isoformat(), is_short
    if pattern and (_DAY_AND_MONTH.match(word) or not _DATE.fullmatch(word)):
        return "", False
    if found := _PACKED.fullmatch(word):
        return f"{found['year']}-{found['month']}-{found['day'] or '01'}", False
    if found := _QUARTER.fullmatch(word):
        return f"{found['year']}-{3 * int(found['quarter']) - 2:02}-01", False
    if found := _SHORT_QUARTER.fullmatch(word):
        return f"{full_year(int(found['year']))}-{3 * int(found['quarter']) - 2:02}-01", True
    if found := _DOTTED_MONTH.fullmatch(word):
        return f"{found['year']}-{found['month']}-01", False
    if found := _SHORT_YEAR.match(word):
        return f"{found[1]}{full_year(int(found['year']))}{word[found.end() :]}", True
    return word, False


def _iso_dates(texts: list[str]) -> Dates | None:
    """The dates at pandas' speed, if all are in ISO 8601 with one offset from UTC."""
    import pandas as pd

    if not all(text[:4].isdigit() for text in texts):  # Otherwise pandas would accept "today".
        return None
    try:
        moments = pd.to_datetime(texts, format="ISO8601")
        utc = None if moments.tz is None else moments.tz_convert(None).to_numpy("M8[us]")
        return Dates(moments.tz_localize(None).to_numpy("M8[us]"), utc)
    except (ValueError, AttributeError):
        return None


def _parse(in_full: str, day_first: bool | None) -> datetime | None:
    numbered = _DAY_AND_MONTH.match(in_full)
    with suppress(ValueError, OverflowError):
        moment = parser.parse(in_full, default=datetime.min, dayfirst=bool(numbered and day_first))
        # The parser would rather swap day and month, or make up a year, than fail.
        in_order = not numbered or moment.day == int(numbered[1 if day_first else 2])
        if in_order and f"{moment.year:04}" in in_full:
            return moment
    return None


def _from_moments(moments: list[datetime]) -> Dates:
    local = np.array([moment.replace(tzinfo=None) for moment in moments], "M8[us]")
    offsets = np.array([moment.utcoffset() or 0 for moment in moments], "m8[us]")
    return Dates(local, local - offsets if any(moment.tzinfo for moment in moments) else None)


def _check_century(column: Column, short: set[str], times: Moments, is_quiet: bool) -> None:
    first, last = np.array([times.min(), times.max()], "M8[Y]")
    if last - first > np.timedelta64(90, "Y"):
        raise column.error(column.rows_with(short), "leaves its century open. Write years in full.")
    if not is_quiet:
        log.warning("%s: two-digit years are read as %s to %s.", column.sheet.source, first, last)
