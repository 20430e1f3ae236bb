"""What a column holds, judged from its cells: numbers, categories, or nothing to learn from."""

import re
from itertools import islice

import numpy as np

from distevo.reading import names
from distevo.reading.column import Column
from distevo.reading.counts import holds_counts
from distevo.reading.dates import holds_dates, holds_periods, is_packed, is_serial
from distevo.reading.sheet import Kind

MANY = 20
"""More distinct values than this are unusual for a set of categories."""

_NUMBER_WITH_UNIT = re.compile(r"[-($€£<> ]*#\D{0,8}")
"""12 kg, $12k or <12, with # for the number."""


def find_kind(column: Column, is_kept: bool = False) -> Kind:
    """A column that the user keeps is a date in any spelling that a time column may have."""
    declared = column.sheet.kinds.get(column.name)
    if is_kept and declared != "nominal" and _is_unusual_date(column):
        return "date"
    if declared:
        return declared
    if holds_dates(column):
        return "date"
    if holds_codes(column):
        return "nominal"
    return "nominal" if column.text_rows.any() and not _meant_as_numbers(column) else "numeric"


def _is_unusual_date(column: Column) -> bool:
    if column.text_rows.any():
        return holds_periods(column)
    return names.is_time(column.name) and (is_packed(column) or is_serial(column))


def holds_codes(column: Column) -> bool:
    """Whether leading zeros show numbers to be labels, and do not just pad a quantity."""
    if column.name in column.sheet.kinds or not column.n_numbers or not column.has_leading_zeros:
        return False
    if names.is_code(column.name):
        return not _counts_rows(column)
    numbers = column.tally(~np.isnan(column.values))
    if not all(map(str.isdigit, numbers)) or names.is_quantity(column.name) or _counts_rows(column):
        return False
    padded = {word: count for word, count in numbers.items() if word != "0" and word[0] == "0"}
    width = min(map(len, padded), default=0)
    # Among many numbers that nobody padded, a rare 07 is a slip.
    unpadded = sum(count for word, count in numbers.items() if len(word) < width)
    is_slip = len(numbers) > MANY and unpadded > 5 * sum(padded.values())
    return bool(padded) and not is_slip


def is_padded_measurement(column: Column) -> bool:
    """Whether codes that rarely repeat may be a target, as nothing else says that they identify."""
    return holds_codes(column) and not _numbers_identify(column) and not names.is_code(column.name)


def _meant_as_numbers(column: Column) -> bool:
    """Whether the words are faults among numbers, to be reported, and not like 2, 4, `more`."""
    text = column.tally(column.text_rows)
    if len(text) > 10:
        forms = {re.sub(r"-?\d([\d., ]*\d)?", "#", word, count=1) for word in islice(text, 200)}
        if len(forms) <= 3 and all(map(_NUMBER_WITH_UNIT.fullmatch, forms)):
            return True
    words, numbers = sum(text.values()), column.n_numbers
    if numbers >= 9 * words or (words == 1 and numbers > 1):
        return True
    distinct = len(column.distinct_values)
    return len(text) <= 5 and distinct > len(text) and (distinct > 10 or not column.is_whole)


def reason_to_ignore(column: Column, kind: Kind) -> str | None:
    if column.name in column.sheet.unused:
        return "not an input"
    if kind == "date" or (kind == "numeric" and _numbers_are_dates(column)):
        return "date"
    if kind == "numeric":
        return "identifier" if _numbers_identify(column) else None
    distinct, rows = len(column.categories), sum(column.categories.values())
    spaces = np.mean([word.count(" ") for word in list(column.categories)[:200]] or [0])
    nearly_unique = 2 * distinct > rows and (distinct > MANY or distinct == rows >= 8)
    if spaces >= 2 and (nearly_unique or (spaces >= 5 and distinct > MANY)):
        return "free text"
    return "identifier" if nearly_unique or _named_as_identifier(column, distinct, rows) else None


def _numbers_are_dates(column: Column) -> bool:
    """A spreadsheet's serial day numbers, or 20240131, under a name that says so."""
    named = "date" in names.words(column.name) and column.n_numbers > 0
    return named and column.is_whole and bool(column.distinct_values[0] > 10_000)


def _named_as_identifier(column: Column, distinct: int, rows: int) -> bool:
    words = names.words(column.name)
    unique = distinct >= max(2, 0.9 * rows)
    if names.ID_WORDS & {words[0], words[-1]}:
        return unique or distinct > MANY
    return unique and (words[-1] in names.SERIAL_WORDS or column.name == column.sheet.row_names)


def _counts_rows(column: Column) -> bool:
    """Whether many rows have consecutive numbers, in any order."""
    values = column.distinct_values
    return bool(MANY <= column.n_numbers == len(values) == values[-1] - values[0] + 1)


def _numbers_identify(column: Column) -> bool:
    if not column.is_whole or column.number_format.unit:
        return False
    values, rows = column.distinct_values, column.n_numbers
    if _named_as_identifier(column, len(values), rows):
        return True
    if rows < MANY:
        return False
    first = column.name == next(iter(column.sheet.cells))
    if _counts_rows(column):
        return first or values[0] in (0, 1) or rows > 100
    # With no name to go by, a first column identifies if its numbers are long and rarely repeat.
    unnamed = first and not column.sheet.has_header
    return unnamed and len(values) >= 0.9 * rows and bool(np.median(values) >= 100_000)


def is_continuous(column: Column) -> bool:
    """Whether a numeric target has too many different values for them to number classes."""
    values = column.distinct_values
    mostly_unique = 2 * len(values) > column.n_numbers
    if not column.is_whole:
        return len(values) > 10 or mostly_unique
    numbered = len(values) > 0 and values[0] in (0, 1) and values[-1] <= 1.25 * len(values)
    return len(values) > (10 if mostly_unique else MANY) and (mostly_unique or not numbered)


def is_quantity(target: Column) -> bool:
    return is_continuous(target) or holds_counts(target)
