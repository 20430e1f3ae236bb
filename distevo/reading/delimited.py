"""CSV, TSV and whitespace-separated text."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from distevo.data.limits import check_size
from distevo.data.spelling import BLANKS, NA_WORDS, NO_NUMBER, amount, fold_name, tidy
from distevo.errors import InputError
from distevo.reading.layout import (
    TARGET_NAMES,
    Known,
    Layout,
    Row,
    find_layout,
    sample_size,
    usual_width,
)
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Sheet, text_columns

# Commas come last, since they also occur in the numbers and text of files that use the others.
_DELIMITERS = "\t;|,"
_SCAN_BYTES = 2**17
_NULLS = sorted(BLANKS | NA_WORDS)
_COUNT = re.compile(r"0|-?[1-9][0-9]{0,8}")
_MEASUREMENT = re.compile(rf"({_COUNT.pattern}|-0)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_delimited(
    source: str, text: str, utf8: bytes, options: ReadOptions, known: Known
) -> Sheet:
    """`text` has Unix line ends. `utf8` holds the same lines, for Arrow."""
    delimiter = options.delimiter
    if hint := re.match(r'"?sep=([;,|:\t ])"?\n', text):  # Excel's own way to name the delimiter
        delimiter, text = delimiter or hint[1], text[hint.end() - 1 :]
    size = sample_size(max(map(len, islice(_lines(text), 10)), default=0) // 5)
    delimiter = delimiter or _find_delimiter(source, list(islice(_lines(text), size)))
    sample = list(islice(_rows(source, _lines(text), delimiter), size))
    layout = find_layout(source, sample, options.header, known)
    tail = text[-1000:]
    last_line = text.count("\n") + 1 - (len(tail) - len(tail.rstrip("\n")))
    check_size(source, last_line - layout.first_line, layout.width)

    body = [row for row in sample if layout.holds_data(row.line)]
    # Arrow knows neither runs of spaces nor a space before an opening quote.
    if body and delimiter != " " and not _spaced_quotes(text, delimiter):
        lines = np.arange(body[0].line, last_line + 1)
        first_rows = [_fit(source, row, layout) for row in body]
        numeric = _plainly_numeric(first_rows, layout, options)
        # Whole numbers are codes if a cell anywhere below has a leading zero, which a float loses.
        whole = [
            plain and "." not in "".join(cells)
            for plain, *cells in zip(numeric, *first_rows, strict=True)
        ]
        if any(whole) and _has_leading_zero(utf8, delimiter):
            numeric = [
                plain and not is_whole for plain, is_whole in zip(numeric, whole, strict=True)
            ]
        for attempt in (numeric, [False] * layout.width):
            if columns := _read_regular(utf8, delimiter, lines, attempt):
                return layout.sheet(source, columns, lines, "line")
    rows = [row for row in _rows(source, _lines(text), delimiter) if layout.holds_data(row.line)]
    columns = text_columns([_fit(source, row, layout) for row in rows], layout.width)
    return layout.sheet(source, columns, [row.line for row in rows], "line")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _rows(source: str, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that are not blank lines, each with the line where it starts."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    padded_quote = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
    lines = (padded_quote.sub('"', line) if line.strip(" \n") else "" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a quoted cell does not end where it should ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        ) from None


def _find_delimiter(source: str, lines: list[str]) -> str:
    """The delimiter that cuts most lines into the same number of cells."""
    if _is_one_column(lines):
        return ";"  # No line has one, so each stays whole.
    widths, regular = {}, {}
    for delimiter in _DELIMITERS + " ":
        rows: list[Row] = []
        with suppress(InputError):  # A wrong delimiter or the sample's end can break quotes.
            rows.extend(_rows(source, lines, delimiter))
        width = widths[delimiter] = usual_width(rows) if rows else 0
        regular[delimiter] = sum(len(row.cells) == width > 1 for row in rows)

    best = max(_DELIMITERS, key=regular.__getitem__)
    tokens = (token for line in lines for token in line.split())
    spaced = (
        not regular[best]
        # Tabs that align columns come in uneven runs.
        or (best == "\t" and widths[" "] == widths[best] and regular[" "] > regular[best])
        or (best == "," and all(_has_decimal_comma(token) for token in tokens if "," in token))
    )
    return " " if spaced and regular[" "] else best if regular[best] else ","


def _has_decimal_comma(token: str) -> bool:
    return bool((found := amount(token)) and "," in found.values)


def _is_one_column(lines: list[str]) -> bool:
    """Whether each line below a name is one number such as 2,5 or 12 %, which needs no quotes."""
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    cells = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    if not cells or set(name) & set(_DELIMITERS) or any("\t" in cell for cell in cells):
        return False
    numbers = (amount(tidy(cell)) for cell in cells)
    return all(
        each and (each.unit or " " not in cell) for each, cell in zip(numbers, cells, strict=True)
    )


def _spaced_quotes(text: str, delimiter: str) -> bool:
    # A pattern that starts with a literal is fast to find.
    spaced = re.compile(rf' (?<=[{re.escape(delimiter)}\n] ) *"')
    return '"' in text and " " in text and bool(spaced.search(text))


def _plainly_numeric(sample: list[list[str]], layout: Layout, options: ReadOptions) -> list[bool]:
    """The columns that can go straight to floats, as the spelling of their cells will not matter.

    The last never does: it is the likely target, and it tells a row of `?` from an empty row.
    """
    commas = ("," in cell and amount(tidy(cell)) for cells in sample for cell in cells)
    marks = {options.decimal, *(each.decimal for each in options.formats.values())}
    if options.missing is not None or "," in marks or any(commas):
        return [False] * layout.width
    spelt = {fold_name(name) for name in (*options.column_names, *TARGET_NAMES)}
    numeric = []
    for position, column in enumerate(zip(*sample, strict=True)):
        name = (layout.names and layout.names[position]) or f"x{position + 1}"
        cells = {cell.strip() for cell in column}.difference(_NULLS)
        pattern = _MEASUREMENT if len(cells) > 20 else _COUNT
        numeric.append(fold_name(name) not in spelt and all(map(pattern.fullmatch, cells)))
    return [*numeric[:-1], False]


def _has_leading_zero(utf8: bytes, delimiter: str) -> bool:
    """Whether any cell may start like 01234. A regular expression would be many times slower."""
    content = np.frombuffer(utf8, np.uint8)
    for start in range(0, len(content), _SCAN_BYTES):
        block = content[start : start + _SCAN_BYTES + 2]
        before, first, second = block[:-2], block[1:-1], block[2:]
        # Line ends, tabs and spaces all come before the quote in ASCII.
        starts_cell = (before == ord(delimiter)) | (before <= ord('"'))
        if (starts_cell & (first == ord("0")) & (second - ord("0") < 10)).any():
            return True
    return False


def _read_regular(
    utf8: bytes, delimiter: str, lines: NDArray[np.int64], numeric: list[bool]
) -> list[pa.ChunkedArray]:
    """Arrow's much faster reading, if each of these lines is one full row; else nothing."""
    types = {str(i): pa.float64() if plain else pa.string() for i, plain in enumerate(numeric)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(utf8),
            pyarrow.csv.ReadOptions(
                column_names=list(types),
                skip_rows=lines[0] - 1,
                block_size=max(2**20, 2**12 * len(types)),
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in utf8),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return []
    return table.columns if table.num_rows == len(lines) else []


def _fit(source: str, row: Row, layout: Layout) -> list[str]:
    """The row's cells, one for each column. Only empty cells at its end may differ in number."""
    cells, width = row.cells, layout.width
    if len(cells) == width:
        return cells
    unnamed_rest = layout.names is not None and not any(layout.names[len(cells) :])
    if len(cells) > width:
        fits = not "".join(cells[width:]).strip()
    else:
        fits = unnamed_rest or not "".join(cells).strip()
    if not fits:
        raise InputError(
            f"{source}, line {row.line}: expected {width} cells, as in "
            f"{'the header' if layout.names else 'the other rows'}, but found {len(cells)}, "
            f"starting with {cells[0][:30]!r}. "
            "Complete or delete the line, quote cells that hold the delimiter, or set `delimiter`."
        )
    return (cells + [""] * width)[:width]
