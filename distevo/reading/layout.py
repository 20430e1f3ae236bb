"""Where the table starts in a grid of cells, and whether its first row is a header."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from distevo.data.spelling import NO_NUMBER, SPREADSHEET_ERRORS, amount, fold_name, readings, tidy
from distevo.errors import InputError
from distevo.reading.sheet import Sheet, is_empty, name_columns

log = logging.getLogger(__name__)

TARGET_NAMES = ("class", "target", "label")


def sample_size(cells_in_row: int) -> int:
    """How many rows decide the layout: fewer if they are very long."""
    return min(200, max(30, 100_000 // max(cells_in_row, 1)))


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Known:
    """Words that mark a row as a header or as data: from the options, or from training."""

    names: Collection[str] = ()
    categories: Collection[str] = ()


@dataclass(frozen=True)
class Layout:
    names: list[str] | None
    width: int
    first_line: int
    """The line of the header or, without one, the first line of the data."""

    def holds_data(self, line: int) -> bool:
        return line >= self.first_line + (self.names is not None)

    def sheet(
        self, source: str, columns: Sequence[pa.ChunkedArray], lines: ArrayLike, unit: str
    ) -> Sheet:
        names = self.names or [""] * self.width
        cells = name_columns(source, names, columns)
        unnamed = [name for name, given in zip(cells, names, strict=True) if not given]
        row_names = None
        if self.names:
            cells = {n: c for n, c in cells.items() if n not in unnamed or not is_empty(c).all()}
            first = next(iter(cells), None)
            row_names = first if first in (*unnamed, "Unnamed: 0") else None
        return Sheet(source, cells, np.asarray(lines, np.int64), unit, bool(self.names), row_names)


def usual_width(rows: Sequence[Row]) -> int:
    """The most common number of cells in a row. Ties go to later rows, as titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def find_layout(source: str, sample: Sequence[Row], header: bool | None, known: Known) -> Layout:
    """The layout of a table, from the first rows of its file."""
    tidied = (Row(line, [tidy(cell) for cell in cells]) for line, cells in sample)
    rows = [row for row in tidied if any(row.cells)]
    if not rows:
        raise InputError(f"{source}: the file is empty. Save or export it again.")

    # A header names nearly every column. A title, or a row of group names, does not.
    used = len({i for row in rows[len(rows) // 2 :] for i, cell in enumerate(row.cells) if cell})
    width = usual_width(rows)
    full = (
        i
        for i, (_, cells) in enumerate(rows)
        if 1 + sum(map(bool, cells[1:])) >= 0.75 * used and _extent(cells) <= width
    )
    start = next(full, 0)
    named = header is not False and _is_header(source, rows[start:], header, known)
    if not named:
        # Rows above may be data with gaps, so only a lone phrase or a comment counts as a title.
        first = next((i for i in range(start) if not _is_title(rows[i].cells)), start)
        if header is None and first < start:
            named = _is_header(source, rows[first:], header, known)
        start = first
    if start:
        log.info("%s: skipped the text above line %d.", source, rows[start].line)

    if not named:
        return Layout(None, usual_width(rows[start:]), rows[start].line)
    names = _complete(rows[start].cells, rows[start + 1 :])
    return Layout(names, len(names), rows[start].line)


def _extent(cells: Sequence[str]) -> int:
    return max(i for i, cell in enumerate(cells, 1) if cell)


def _is_title(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if amount(filled[0]) or filled[0] in SPREADSHEET_ERRORS:
        return False
    return filled[0].startswith(("#", "%")) or len(filled) == 1


def _complete(names: list[str], body: Sequence[Row]) -> list[str]:
    """R's write.table has no header cell at all above the row names."""
    firsts = {row.cells[0] for row in body}
    if (
        len(names) > 1
        and all(len(row.cells) == len(names) + 1 for row in body)
        and any(row.cells[-1] for row in body)
        and len(firsts) == len(body)
        and all(first.isdigit() or not amount(first) for first in firsts)
    ):
        return ["", *names]
    return names


def _is_header(source: str, rows: Sequence[Row], header: bool | None, known: Known) -> bool:
    """Whether the first row is unlike those below it."""
    if header is not None:
        return header
    (line, cells), body = rows[0], [row.cells for row in rows[1:]]
    names = {fold_name(name) for name in (*known.names, *TARGET_NAMES)}
    if 2 * len(set(cells).intersection(known.names)) > len(cells):
        return True
    if _ends_with_years(cells) and not (body and _ends_with_years(body[0])):
        return True
    offset = int(bool(body) and len(_complete(cells, rows[1:])) > len(cells))
    votes: Counter[str] = Counter()
    for i, cell in enumerate(cells, offset):
        below = [row[i] for row in body if i < len(row) and row[i].lower() not in NO_NUMBER]
        if cell in known.categories and cell not in known.names:
            votes["recurs"] += 1
        elif fold_name(cell) in names and cell not in below and not readings(cell):
            return True
        else:
            votes[_compare(cell, below)] += 1

    as_names, as_data = votes["word"] + votes["novel"], votes["number"] + votes["recurs"]
    counts_up = [cell for cell in cells if cell][:4] == ["0", "1", "2", "3"]
    if not as_data or (as_names >= as_data and (votes["word"] or not votes["number"])):
        return True
    if counts_up and votes["word"]:
        return True
    if not (votes["word"] or counts_up) and (votes["recurs"] or not votes["novel"]):
        return False
    raise InputError(
        f"{source}, line {line}: this row could be column names or data. "
        "Set `header` to true or false."
    )


def _ends_with_years(cells: Sequence[str]) -> bool:
    """Whether its last cells are successive years, as in the header of a wide file of series."""
    years = [int(cell) for cell in cells[-8:] if len(cell) == 4 and cell.isdecimal()]
    return len(years) >= 7 and 1600 < years[0] < 2100 and set(np.diff(years)) in ({1}, {-1})


def _compare(cell: str, below: Sequence[str]) -> str:
    """How a cell of the first row stands to the cells below it."""
    if cell.lower() in NO_NUMBER:
        return "silent"
    numbers = list(filter(None, map(amount, below[:20])))
    # Above plain numbers, 5% is the name of a column.
    if (own := amount(cell)) and not (own.unit and numbers and not any(n.unit for n in numbers)):
        return "number"
    if cell in below:
        return "recurs"
    if 2 * len(numbers) > len(below[:20]):
        return "word"
    # Where most categories recur, one that never does is suspect. Among identifiers it is not.
    return "novel" if below and 5 * len(set(below)) <= len(below) else "silent"
