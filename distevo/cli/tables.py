"""Tables on standard output, for programs and for people."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from distevo.export.spreadsheet import defused, defused_frame

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 2**13


def write_csv(frame: "pd.DataFrame", verbatim: bool) -> None:
    frame = frame if verbatim else defused_frame(frame)
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")


def write_long_csv(frame: "pd.DataFrame", verbatim: bool) -> None:
    """As `write_csv`, and several times faster, for a table of floats and categories."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if frame.isna().any(axis=None):
        return write_csv(frame, verbatim)
    write_csv(frame.iloc[:0], verbatim)
    columns = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            columns.append(pa.array(column.to_numpy()))
        else:
            words = [_quoted(word if verbatim else defused(word)) for word in column.cat.categories]
            columns.append(pa.DictionaryArray.from_arrays(column.cat.codes.to_numpy(), words))
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        cells = (column[start : start + _ROWS_AT_ONCE].cast(pa.string()) for column in columns)
        print("\n".join(pc.binary_join_element_wise(*cells, ",").to_pylist()))
    return None


def _quoted(cell: str) -> str:
    """Arrow's own writer would quote every text."""
    return '"' + cell.replace('"', '""') + '"' if set(cell) & set(',"\r\n') else cell


def write_table(frame: "pd.DataFrame", formats: Mapping[str, Callable[[Any], str]]) -> None:
    """Print the columns in `formats`. Those formatted by `str` are aligned left."""
    columns = []
    for name, form in formats.items():
        cells = [name, *("-" if value != value else form(value) for value in frame[name])]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) if form is str else cell.rjust(width) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
