"""CSV, TSV and whitespace-separated text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from distevo.data.limits import check_size
from distevo.data.reading.layout import SAMPLE_ROWS, Known, Layout, Row, find_layout, usual_width
from distevo.data.reading.options import ReadOptions
from distevo.data.reading.sheet import Sheet, text_columns
from distevo.data.reading.spelling import readings
from distevo.errors import InputError

# Commas come last, since they also occur in the numbers and text of files that use the others.
_DELIMITERS = "\t;|,"


def read_delimited(source: str, text: str, options: ReadOptions, known: Known) -> Sheet:
    delimiter = options.delimiter
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to name the delimiter
        delimiter, text = delimiter or hint[1], text[hint.end() - 1 :]
    delimiter = delimiter or _find_delimiter(source, list(islice(_lines(text), SAMPLE_ROWS)))
    sample = list(islice(_rows(source, _lines(text), delimiter), SAMPLE_ROWS))
    layout = find_layout(source, sample, options.header, known)
    check_size(source, text.count("\n") - layout.first_line, layout.width)

    first = next((row.line for row in sample if layout.holds_data(row.line)), None)
    if first and delimiter != " " and (columns := _read_regular(text, delimiter, first, layout)):
        return layout.sheet(source, columns, first + np.arange(len(columns[0])), "line")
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
    widths, shares = {}, {}
    for delimiter in _DELIMITERS + " ":
        rows: list[Row] = []
        with suppress(InputError):  # a wrong delimiter, or the end of the sample, breaks quotes
            rows.extend(_rows(source, lines, delimiter))
        width = widths[delimiter] = usual_width(rows) if rows else 0
        shares[delimiter] = sum(len(row.cells) == width > 1 for row in rows) / max(len(rows), 1)

    best = max(_DELIMITERS, key=lambda delimiter: min(shares[delimiter], 0.9))
    tokens = (token for line in lines for token in line.split())
    spaced = (
        not shares[best]
        # Tabs that align columns come in uneven runs.
        or (best == "\t" and widths[" "] == widths[best] and shares[" "] > shares[best])
        or (best == "," and all("," in readings(token) for token in tokens if "," in token))
    )
    return " " if spaced and shares[" "] else best if shares[best] else ","


def _read_regular(text: str, delimiter: str, first: int, layout: Layout) -> list[pa.ChunkedArray]:
    """Arrow's much faster reading, for a file with one full row on each line; else nothing."""
    if '"' in text and f'{delimiter} "' in text:
        return []
    names = [str(i) for i in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=first - 1, block_size=2**24, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return []
    tail = text[-1000:]
    last = text.count("\n") + 1 - (len(tail) - len(tail.rstrip("\n")))
    return table.columns if table.num_rows == last - first + 1 else []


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
            f"{'the header' if layout.names else 'the other rows'}, but found {len(cells)}. "
            "Complete or delete the line, quote cells that hold the delimiter, or set `delimiter`."
        )
    return (cells + [""] * width)[:width]
