"""Tables on standard output, for programs and for people."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from distevo.export.spreadsheet import defused_frame

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 2**13


def write_csv(frame: "pd.DataFrame", verbatim: bool) -> None:
    frame = frame if verbatim else defused_frame(frame)
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")


def write_numbers(frame: "pd.DataFrame", verbatim: bool) -> None:
    """As `write_csv`, and several times faster, for a table of finite numbers."""
    import pyarrow
    import pyarrow.csv

    write_csv(frame.iloc[:0], verbatim)
    for batch in pyarrow.Table.from_pandas(frame, preserve_index=False).to_batches(_ROWS_AT_ONCE):
        text = pyarrow.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
        sys.stdout.write(text.getvalue().to_pybytes().decode())


def write_table(frame: "pd.DataFrame", formats: Mapping[str, Callable[[Any], str]]) -> None:
    """Print the columns in `formats`. Those formatted by `str` are aligned left."""
    columns = []
    for name, form in formats.items():
        cells = [name, *("-" if value != value else form(value) for value in frame[name])]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) if form is str else cell.rjust(width) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
