"""Dates: recognised in their usual spellings, and counted in days when they are wanted."""

import re
from datetime import UTC, datetime

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from distevo.reading.column import Column

YEAR = r"(1[6-9]|2[01])\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY_AND_MONTH = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.]({YEAR}|\d\d)\b")
_DATE = re.compile(
    rf"({YEAR}[-/.]\d\d?[-/.]\d\d?|{YEAR}[-/](0[1-9]|1[0-2])|{DAY_AND_MONTH.pattern}"
    rf"|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?({YEAR}|\d\d))"
    r"(,?[ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def holds_dates(column: Column) -> bool:
    if kind := column.sheet.kinds.get(column.name):
        return kind == "date"
    if not column.text_rows.any():
        return False
    sample = list(column.categories)[:200]
    return sum(bool(_DATE.fullmatch(word)) for word in sample) > 0.8 * len(sample)


def days(column: Column) -> NDArray[np.float64]:
    """Days since 1970 began in UTC, which is the zone of a time that names none."""
    day_first = is_day_first(column)
    values = dict.fromkeys(column.words, np.nan)
    for word in column.categories:
        try:
            swap = day_first and bool(DAY_AND_MONTH.match(word))
            moment = parser.parse(word, default=_EPOCH, dayfirst=swap)
        except (ValueError, OverflowError):
            problem = "is not a date. Write it like 2024-01-31."
            raise column.error(column.rows_with({word}), problem) from None
        values[word] = (moment - _EPOCH).total_seconds() / 86_400
    return np.array(list(values.values()))[column.codes]


def is_day_first(column: Column) -> bool:
    if column.options.day_first is not None:
        return column.options.day_first
    dates = [date for word in column.categories if (date := DAY_AND_MONTH.match(word))]
    first, second = (any(int(date[i]) > 12 for date in dates) for i in (1, 2))
    if dates and first == second:
        raise column.error(
            column.rows_with({date.string for date in dates}),
            "may have the day or the month first. Set `day_first` to true or false.",
        )
    return first
