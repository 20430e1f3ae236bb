"""One column of a sheet, read as numbers or as words."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from distevo.data.spelling import (
    BLANKS,
    NA_WORDS,
    NO_NUMBER,
    TWO_WAY_NUMBER,
    readings,
    tidy,
)
from distevo.errors import InputError
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Sheet

_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    sheet: Sheet
    name: str
    options: ReadOptions

    def error(self, rows: NDArray[np.bool_], problem: str) -> InputError:
        """An error about the first of these rows. The problem continues "The cell ..."."""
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
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Of a column of text."""
        values = self._cast(NO_NUMBER.union(self.options.missing or ()))
        if values is not None:
            return values, np.zeros(len(values), bool)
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
        if self._decimal is None and self._has_commas():
            doubtful = {w for w in self.words if "," in w and TWO_WAY_NUMBER.fullmatch(w)}
            if doubtful:
                raise self.error(
                    self.rows_with(doubtful),
                    'may have a decimal or a thousands comma. Set `decimal` to "," or ".".',
                )
        return values

    @property
    def _decimal(self) -> str | None:
        if self.sheet.kinds.get(self.name) == "numeric":
            return "."
        return self.options.decimal or self.sheet.decimal

    def _has_commas(self) -> bool:
        cells = self.sheet.cells[self.name]
        return self._is_text and bool(pc.any(pc.match_substring(cells, ",")).as_py())

    def _number(self, word: str) -> float | None:
        if word.lower() in NO_NUMBER or word in (self.options.missing or ()):
            return np.nan
        if ways := readings(word):
            return ways.get(self._decimal or ".", next(iter(ways.values())))
        return float(word) if _INFINITY.fullmatch(word) else None

    def _cast(self, missing: Collection[str]) -> NDArray[np.float64] | None:
        """What `_number` gives, at Arrow's speed, if every cell is a plain number or missing."""
        cells = self.sheet.cells[self.name]
        if any(self._number(tidy(cell or "")) is None for cell in cells[:3].to_pylist()):
            return None
        if self._decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        cells = pc.ascii_trim_whitespace(cells)
        absent = pc.is_in(cells, pa.array([*missing, *NA_WORDS]))
        try:
            return pc.if_else(absent, None, cells).cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
