"""One column of a sheet, read as numbers or as words."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from distevo.data.categories import BOOLEANS
from distevo.data.spelling import (
    BLANKS,
    NA_WORDS,
    NO_NUMBER,
    PERCENT,
    Amount,
    amount,
    decimal_mark,
    hours,
    plain,
    readings,
    tidy,
)
from distevo.errors import InputError
from distevo.reading.amounts import is_currency, is_two_way, likely_decimal, mark_for_thousands
from distevo.reading.options import ColumnFormat, ReadOptions
from distevo.reading.sheet import Sheet, match_names

log = logging.getLogger(__name__)

_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_ZERO = Amount(readings("0"), is_plain=False)


@dataclass(frozen=True, eq=False)
class Column:
    sheet: Sheet
    name: str
    options: ReadOptions
    trained: ColumnFormat | None = None
    """What training recorded, if this is a later file. It is `None` in the training file."""

    @property
    def place(self) -> str:
        return f"{self.sheet.source}, column {self.name!r}"

    def error(self, rows: NDArray[np.bool_], problem: str) -> InputError:
        """An error about the first of these rows. `problem` follows the quoted cell."""
        row = int(rows.argmax())
        cell = self.words[self.codes[row]]
        others = f" The column has {rows.sum():,} such cells." if rows.sum() > 1 else ""
        where = f"{self.sheet.place(row)}, column {self.name!r}"
        return InputError(f"{where}: {cell[:60]!r} {problem}{others}")

    @cached_property
    def _dictionary(self) -> tuple[list[str], NDArray[np.int32]]:
        cells = self.sheet.cells[self.name].combine_chunks()
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        encoded = cells.dictionary_encode(null_encoding="encode")
        positions: dict[str, int] = {}
        tidied = (tidy(cell or "") for cell in encoded.dictionary.cast(pa.string()).to_pylist())
        codes = np.array([positions.setdefault(word, len(positions)) for word in tidied], np.int32)
        return list(positions), codes[encoded.indices.to_numpy()]

    @property
    def words(self) -> list[str]:
        """The distinct cells, tidied."""
        return self._dictionary[0]

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each row's position in `words`."""
        return self._dictionary[1]

    def rows_with(self, words: Collection[str]) -> NDArray[np.bool_]:
        return np.array([word in words for word in self.words], bool)[self.codes]

    def tally(self, rows: NDArray[np.bool_]) -> dict[str, int]:
        """How often each word occurs in these rows."""
        counts = np.bincount(self.codes[rows], minlength=len(self.words)).tolist()
        return {word: count for word, count in zip(self.words, counts, strict=True) if count}

    @cached_property
    def missing_words(self) -> frozenset[str]:
        """The words that mean a missing cell if the column is read as categories."""
        declared = self.sheet.levels.get(self.name, ())
        if self.options.missing is not None:
            return BLANKS.difference(declared).union(self.options.missing, [""])
        return (BLANKS | NA_WORDS).difference(declared) | {""}

    @cached_property
    def categories(self) -> dict[str, int]:
        counts = zip(self.words, np.bincount(self.codes).tolist(), strict=True)
        return {word: count for word, count in counts if word not in self.missing_words}

    @property
    def _is_text(self) -> bool:
        return self.sheet.cells[self.name].type == pa.string()

    @cached_property
    def has_leading_zeros(self) -> bool:
        """Whether a cell starts like 01234."""
        if not self._is_text:
            return False
        cells = self.sheet.cells[self.name]
        return bool(pc.any(pc.match_substring_regex(cells, r"^[\s\pZ]*0\d")).as_py())

    @cached_property
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The numbers in a column of text, and which of its cells are other words."""
        if self._plain_numbers is not None:
            return self._plain_numbers, np.zeros(len(self.sheet), bool)
        numbers = [self._number(word) for word in self.words]
        other = np.array([number is None for number in numbers])
        return np.array(numbers, np.float64)[self.codes], other[self.codes]

    @property
    def values(self) -> NDArray[np.float64]:
        """The numbers, with NaN for missing cells and for text."""
        # Typed cells are not cached: that would hold a second copy of the whole table.
        cells = self.sheet.cells[self.name]
        values = self._parsed[0] if self._is_text else cells.cast("f8", safe=False).to_numpy()
        marks = [value for mark in self.options.missing or () for value in readings(mark).values()]
        return np.where(np.isin(values, marks), np.nan, values) if marks else values

    @property
    def text_rows(self) -> NDArray[np.bool_]:
        """The cells that are neither numbers nor missing."""
        return self._parsed[1] if self._is_text else np.zeros(len(self.sheet), bool)

    @cached_property
    def distinct_values(self) -> NDArray[np.float64]:
        return np.unique(self.values[~np.isnan(self.values)])

    @cached_property
    def n_numbers(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    @cached_property
    def is_whole(self) -> bool:
        # The first rows nearly always settle it.
        values = self.values
        return not any((part > np.floor(part)).any() for part in (values[:100], values))

    def numbers(self) -> NDArray[np.float64]:
        """The values of a column that must be numeric."""
        if self.text_rows.any():
            raise self.error(
                self.text_rows,
                "is not a plain number. Correct it, list it under `missing`, or list the column "
                "under `nominal` or `drop`.",
            )
        values = self.values
        if (infinite := np.isinf(values)).any():
            raise self.error(infinite, "is not finite. Correct it, or list it under `missing`.")
        self._check_units()
        self._check_decimal()
        return values

    @property
    def number_format(self) -> ColumnFormat:
        """What a later file needs to know of a numeric column."""
        unit = next(iter(self._units), None)
        largest = float(np.nanmax(np.abs(self.values))) if unit else None
        # A point is assumed anyway, and a later 1,234 among plain numbers should stay in doubt.
        decimal = self._decimal if unit or (self._is_text and self._decimal == ",") else None
        return ColumnFormat(
            decimal=decimal,
            unit=unit,
            largest=largest,
            is_accounting=self._is_accounting(self._amounts.values()),
        )

    @cached_property
    def _amounts(self) -> dict[str, Amount]:
        """The words that are numbers. It is empty where Arrow has read them all."""
        if not self._is_text or self._plain_numbers is not None:
            return {}
        words = [word for word in self.words if not self._is_no_number(word)]
        found = {word: parsed for word in words if (parsed := amount(word))}
        is_all_signed = not any(each.is_plain or each.unit for each in found.values())
        if is_all_signed and self.trained is None:
            return {}  # With no other numbers beside them, (1) and (2) may be labels.
        dashes = [word for word in words if plain(word) == "-"]
        if dashes and self._is_accounting(found.values()):
            log.info("%s: a dash is read as 0, unless it is listed under `missing`.", self.place)
            found |= dict.fromkeys(dashes, _ZERO)
        return found

    def _is_accounting(self, amounts: Collection[Amount]) -> bool:
        """Whether it has a currency or an accountant's signs, so that a dash is a zero."""
        is_shown = any(not each.is_plain and each.unit != PERCENT for each in amounts)
        return is_shown or bool(self.trained and self.trained.is_accounting)

    @cached_property
    def _units(self) -> list[str]:
        """The percent sign and currencies of its cells, in order of appearance."""
        return list(dict.fromkeys(each.unit for each in self._amounts.values() if each.unit))

    def _refuse(self, is_faulty: Callable[[Amount], object], problem: str) -> None:
        if words := {word for word, each in self._amounts.items() if is_faulty(each)}:
            raise self.error(self.rows_with(words), problem)

    def _check_units(self) -> None:
        trained = self.trained or ColumnFormat()
        if not (unit := trained.unit or next(iter(self._units), None)):
            return
        others = "the training column was" if trained.unit else "the cells above are"
        self._refuse(
            lambda each: each.unit not in ("", unit),
            f"is not in {unit}, as {others}. Convert the column to one currency or unit.",
        )
        if unit != PERCENT:
            return
        problem = "has no percent sign, so it may be a percentage or a fraction. Add the sign."
        if self._units:
            self._refuse(lambda each: not each.unit and each.value(), problem)
            if self.trained and not trained.unit:
                log.warning("%s: 50%% is read as 0.5, but training had no %% signs.", self.place)
        # A workbook stores fractions. Numbers far above those of training have lost their signs.
        elif (large := np.abs(self.values) > max(1, 5 * (trained.largest or 0))).any():
            raise self.error(large, f"is in a column of percentages but {problem}")

    def _check_decimal(self) -> None:
        if self._decimal is None:
            self._refuse(
                # A plain 1.234 has a decimal point unless the file shows otherwise.
                lambda each: (
                    is_two_way(each) and (is_currency(each.unit) or mark_for_thousands(each) == ".")
                ),
                'may have a decimal mark or a thousands separator. Set `decimal` to "," or ".".',
            )

    @cached_property
    def _file_decimal(self) -> str | None:
        """The decimal mark of plain numbers."""
        sheet, given = self.sheet, self.options.decimal
        if sheet.kinds.get(self.name) == "numeric":
            return "."
        if self.trained is None:
            return given or sheet.decimal or sheet.decimal_with_amounts
        # The options were written for the training file, and this one may have another mark.
        point = "." if sheet.decimal_with_amounts == "." else None
        return sheet.decimal or given or point or self.trained.decimal

    @cached_property
    def _decimal(self) -> str | None:
        if not self._units:
            return self._file_decimal
        amounts = self._amounts.values()
        if mark := decimal_mark(amounts) or self.options.decimal:
            return mark
        in_file = self.sheet.decimal or self.sheet.decimal_with_amounts
        return likely_decimal(amounts, self._units[0], in_file, self.trained)

    def _is_no_number(self, word: str) -> bool:
        return word.lower() in NO_NUMBER or word in (self.options.missing or ())

    def _number(self, word: str) -> float | None:
        if parsed := self._amounts.get(word):
            return parsed.value(self._decimal)
        if self._is_no_number(word):
            return np.nan
        if self.trained and word.lower() in BOOLEANS:
            return float(BOOLEANS[word.lower()])
        if _INFINITY.fullmatch(word):
            return float(word)
        return hours(word) if self._is_asked_for else None

    @cached_property
    def _is_asked_for(self) -> bool:
        """Otherwise 9:30 may as well be a category, or a series' time."""
        names = (*self.options.keep, *self.options.numeric)
        return bool(match_names([self.name], names))

    @cached_property
    def _plain_numbers(self) -> NDArray[np.float64] | None:
        """What `_number` gives, at Arrow's speed, if every cell is a plain number or missing."""
        cells = self.sheet.cells[self.name]
        first = (tidy(cell or "") for cell in cells[:3].to_pylist())
        if not all(readings(word) or self._is_no_number(word) for word in first):
            return None
        if self._file_decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        cells = pc.ascii_trim_whitespace(cells)
        marks = [*NO_NUMBER, *BLANKS, *NA_WORDS, *(self.options.missing or ())]
        try:
            return pc.if_else(pc.is_in(cells, pa.array(marks)), None, cells).cast("f8").to_numpy()
        except pa.ArrowInvalid:
            return None
