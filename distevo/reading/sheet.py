"""The form that every format is read into: named columns of cells that know their lines."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from distevo.data.spelling import Amount, amount, decimal_mark, fold_name, listing, tidy
from distevo.errors import InputError

Kind = Literal["numeric", "nominal", "date"]

_DECIMAL_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells as the file holds them: text, or numbers where the format has types."""

    source: str
    cells: Mapping[str, pa.ChunkedArray]
    lines: NDArray[np.int64]
    """Where each row is in the file, counted from 1 in `unit`."""
    unit: str = "line"
    has_header: bool = True
    row_names: str | None = None
    """A first column that the header leaves unnamed, as R and pandas do."""

    # The file itself declares the rest.
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    date_patterns: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)
    targets: Sequence[str] = ()
    unused: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def select(self, rows: NDArray[np.bool_]) -> Self:
        if rows.all():
            return self
        cells = {name: column.filter(rows) for name, column in self.cells.items()}
        return replace(self, cells=cells, lines=self.lines[rows])

    def find(self, name: str, option: str) -> str:
        """The column that a user's `option` means by `name`."""
        if found := match_names([name], self.cells):
            return found[name]
        close = get_close_matches(name, self.cells, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        if not self.has_header:
            hint = " No header was found; if the first row is one, set `header` to true."
        raise InputError(
            f"{self.source}: `{option}` names {name!r}, but the columns are "
            f"{listing(self.cells)}.{hint}"
        )

    def empty_rows(self) -> NDArray[np.bool_]:
        rows = np.arange(len(self))
        for column in self.cells.values():
            if len(rows):
                rows = rows[is_empty(column if len(rows) == len(self) else column.take(rows))]
        return np.bincount(rows, minlength=len(self)) > 0

    @cached_property
    def _first_amounts(self) -> list[Amount]:
        rows = max(5, _DECIMAL_SAMPLE // len(self.cells))
        texts = (column[:rows] for column in self.cells.values() if column.type == pa.string())
        words = {tidy(cell) for column in texts for cell in column.to_pylist() if cell}
        return list(filter(None, map(amount, words)))

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the plain numbers of the first rows show, if they show one."""
        return decimal_mark(each for each in self._first_amounts if each.is_plain)

    @cached_property
    def decimal_with_amounts(self) -> str | None:
        """The same, with percentages and currency amounts counted too."""
        return decimal_mark(self._first_amounts)


def is_empty(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    if column.type != pa.string():
        return column.is_null(nan_is_null=True).to_numpy()
    return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()


def text_columns(rows: Sequence[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [pa.chunked_array([column], pa.string()) for column in columns]


def name_columns(
    source: str, names: Sequence[str], columns: Iterable[pa.ChunkedArray]
) -> dict[str, pa.ChunkedArray]:
    """Columns by name. One with no name is called after its position: x1, x2 and so on."""
    names = [tidy(name) for name in names]
    taken = set(names)
    for position, name in enumerate(names, 1):
        if not name:
            names[position - 1] = f"x{position}" + "_" * (f"x{position}" in taken)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source}: more than one column is named {listing(repeated)}. Give each its own "
            "name or, if the first row is data, set `header` to false."
        )
    return dict(zip(names, columns, strict=True))


def match_names(wanted: Collection[str], present: Collection[str]) -> dict[str, str]:
    """Pair names that are equal or, failing that, alike and like no other."""
    pairs = {name: name for name in wanted if name in present}
    spare = [(fold_name(name), name) for name in present if name not in pairs]
    sought = [(fold_name(name), name) for name in wanted if name not in pairs]
    uses, by_key = Counter(key for key, _ in spare + sought), dict(spare)
    return pairs | {name: by_key[key] for key, name in sought if key in by_key and uses[key] == 2}
