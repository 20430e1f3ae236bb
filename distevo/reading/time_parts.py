"""A time that is spread over columns, such as a year and a month, or a date and a time of day."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.forecasting.calendar import Times
from distevo.reading import names
from distevo.reading.column import Column

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_WORDS = {
    "year": "year yr yy yyyy jahr année annee año ano anno",
    "quarter": "quarter qtr q quartal trimestre",
    "month": "month mon mo mnth mm monat mois mes mese",
    "week": "week wk kw woche semaine semana",
    "day": "day dd dom tag jour dia día giorno",
    "day of the year": "doy yday dayofyear",
    "hour": "hour hr hh stunde heure hora",
    "minute": "minute min",
    "time of day": "time zeit uhrzeit",
}
_UNITS = {word: unit for unit, words in _WORDS.items() for word in words.split()}
_RANGES = {
    "year": (1600, 2199),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (1, 53),
    "day": (1, 31),
    "day of the year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "time of day": (0, 24),
}
_WITHIN_YEAR = (("month", "day"), ("day of the year",), ("week",), ("month",), ("quarter",))
_WITHIN_DAY = (("time of day",), ("hour", "minute"), ("hour",))
_CLOCK = re.compile(r"(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?")
_NUMBER = re.compile(r"(?:[qmw]|fy|kw|wk|week)? ?(\d{1,4})(?:\.0+)?")
_LEAST_READABLE = 0.9


def unit_of(name: str) -> str | None:
    """The part of a time that a name such as `Year`, `order_month` or `week of year` stands for."""
    units = [_UNITS[word] for word in names.words(name) if word in _UNITS]
    if units == ["day", "year"]:
        return "day of the year"
    if units in (["day", "month"], ["hour", "day"]) or units[1:] == ["year"]:
        return units[0]
    return units[0] if len(units) == 1 else None


def _number(word: str, unit: str) -> float:
    """A time of day is in hours."""
    if unit == "month" and word[:3] in MONTHS:
        return 1 + MONTHS.index(word[:3])
    if unit in ("hour", "time of day") and (clock := _CLOCK.fullmatch(word)):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        return hour + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    found = unit != "time of day" and _NUMBER.fullmatch(word)
    return int(found[1]) if found else np.nan


def _numbers(column: Column, unit: str) -> Values:
    """NaN where a cell is no such part."""
    least, most = _RANGES[unit]
    numbers = np.array([_number(word.lower(), unit) for word in column.words], np.float64)
    return np.where((least <= numbers) & (numbers <= most), numbers, np.nan)[column.codes]


def _is_filled(column: Column) -> np.ndarray:
    return ~column.rows_with(column.missing_words)


def split_times(columns: Sequence[Column], date: Column | None) -> Iterator[tuple[Column, ...]]:
    """The sets of columns that may make up a time, the finest first. Each starts with the `date`
    or, if there is none, with a year."""
    parts: dict[str, Column] = {}
    for column in columns:
        if column is not date and (unit := unit_of(column.name)) and unit not in parts:
            n_read = np.count_nonzero(~np.isnan(_numbers(column, unit)))
            if n_read > _LEAST_READABLE * _is_filled(column).sum():
                parts[unit] = column
    chains: Sequence[tuple[str, ...]] = _WITHIN_DAY
    if date is None and "year" in parts:
        hourly = [(*days, *hours) for days in _WITHIN_YEAR[:2] for hours in _WITHIN_DAY]
        chains = [*hourly, *_WITHIN_YEAR]
        # A fiscal year does not say which calendar year a month is in.
        if {"fiscal", "fy"}.intersection(names.words(parts["year"].name)):
            chains = [("week",), ("quarter",)]
    if first := date or parts.get("year"):
        for chain in filter(set(parts).issuperset, chains):
            yield first, *(parts[unit] for unit in chain)


def first_days(year: Column) -> Times:
    """Of each row's year. Spreadsheets often give a year only in the first of its rows."""
    years = _checked(year, "year")
    return (pd.Series(years).ffill().to_numpy() - 1970).astype("M8[Y]")


def _checked(column: Column, unit: str) -> Values:
    numbers = _numbers(column, unit)
    if (is_faulty := np.isnan(numbers) & _is_filled(column)).any():
        raise column.error(is_faulty, f"is no {unit}. Correct it.")
    return numbers


def narrowed(starts: Times, part: Column) -> Times:
    """The times that a finer part picks within the years, months, days or hours at `starts`."""
    unit = unit_of(part.name)
    assert unit is not None
    numbers = _checked(part, unit)
    if unit in ("hour", "time of day", "minute"):
        return starts + np.round(numbers * (60_000 if unit == "minute" else 3_600_000)).astype(
            "m8[ms]"
        )
    if unit in ("month", "quarter"):
        return starts + ((numbers - 1) * (3 if unit == "quarter" else 1)).astype("m8[M]")
    if unit == "week":  # An ISO week belongs to the year of its Thursday.
        thursdays = np.busday_offset(starts.astype("M8[D]"), 0, "following", "Thu")
        days, lead = thursdays + (7 * (numbers - 1)).astype("m8[D]"), np.timedelta64(3, "D")
    else:
        days, lead = starts + (numbers - 1).astype("m8[D]"), np.timedelta64(0, "D")
    if (is_beyond := days.astype(starts.dtype) > starts).any():
        period = "month" if unit == "day" else "year"
        raise part.error(is_beyond, f"is beyond the end of its {period}. Correct it.")
    return days - lead
