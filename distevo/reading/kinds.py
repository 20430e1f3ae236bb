"""What a column holds, judged from its cells: numbers, categories, or nothing to learn from."""

import re
from itertools import islice

import numpy as np

from distevo.reading.column import Column
from distevo.reading.dates import holds_dates
from distevo.reading.sheet import Kind

MANY = 20
"""More distinct values than this are unusual for a set of categories."""

_ID_WORDS = {"id", "uid", "uuid", "identifier"}
_SERIAL_WORDS = {"no", "nr", "number", "code", "index", "key", "row"}
_DRESSED_NUMBER = re.compile(r"[-($€£<> ]*#\D{0,8}")
"""$12, 12%, 12 kg or an accountant's (12), with # for the number."""


def find_kind(column: Column) -> Kind:
    if kind := column.sheet.kinds.get(column.name):
        return kind
    if holds_dates(column):
        return "date"
    return "nominal" if column.text_rows.any() and not _meant_as_numbers(column) else "numeric"


def _meant_as_numbers(column: Column) -> bool:
    """Whether the words are faults among numbers, to be reported, and not like 2, 4, `more`."""
    text = column.tally(column.text_rows)
    if len(text) > 10:
        forms = {re.sub(r"-?\d([\d., ]*\d)?", "#", word, count=1) for word in islice(text, 200)}
        if len(forms) <= 3 and all(map(_DRESSED_NUMBER.fullmatch, forms)):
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


def _name_words(column: Column) -> list[str]:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", column.name).lower().split() or [""]


def _numbers_are_dates(column: Column) -> bool:
    """A spreadsheet's serial day numbers, or 20240131, under a name that says so."""
    named = "date" in _name_words(column) and column.n_numbers > 0
    return named and column.is_whole and bool(column.distinct_values[0] > 10_000)


def _named_as_identifier(column: Column, distinct: int, rows: int) -> bool:
    words = _name_words(column)
    unique = distinct >= max(2, 0.9 * rows)
    if _ID_WORDS & {words[0], words[-1]}:
        return unique or distinct > MANY
    return unique and (words[-1] in _SERIAL_WORDS or column.name == column.sheet.row_names)


def _numbers_identify(column: Column) -> bool:
    if not column.is_whole:
        return False
    values, rows = column.distinct_values, column.n_numbers
    if _named_as_identifier(column, len(values), rows):
        return True
    if rows < MANY:
        return False
    first = column.name == next(iter(column.sheet.cells))
    if len(values) == rows == values[-1] - values[0] + 1:
        return first or values[0] in (0, 1) or rows > 100  # a row counter
    # With no name to go by: a first column of long numbers that hardly ever repeat.
    unnamed = first and not column.sheet.has_header
    return unnamed and len(values) >= 0.9 * rows and bool(np.median(values) >= 100_000)


def is_continuous(column: Column) -> bool:
    """Whether a numeric target measures something, and does not number classes."""
    values = column.distinct_values
    mostly_unique = 2 * len(values) > column.n_numbers
    if not column.is_whole:
        return len(values) > 10 or mostly_unique
    numbered = len(values) > 0 and values[0] in (0, 1) and values[-1] <= 1.25 * len(values)
    return len(values) > (10 if mostly_unique else MANY) and (mostly_unique or not numbered)
