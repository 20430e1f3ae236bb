"""Tables on standard output, for programs and for people."""

import re
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# A lone sign, a signed number or a signed word ("+", "-1.5", "-ve") is a label and runs nothing.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?![\w. ]*\Z|[+-]*\Z|[\d.]+[eE][+-]\d+\Z))")


def defused(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet shows and does not run."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(frame: "pd.DataFrame", verbatim: bool) -> None:
    if not verbatim:
        frame = frame.rename(columns=defused)
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind == "O":
                frame.isetitem(position, frame.iloc[:, position].astype("category").map(defused))
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")


def write_table(frame: "pd.DataFrame", formats: Mapping[str, Callable[[Any], str]]) -> None:
    """Print the columns in `formats`. Those formatted by `str` are aligned left."""
    columns = []
    for name, form in formats.items():
        cells = [name, *("-" if value != value else form(value) for value in frame[name])]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) if form is str else cell.rjust(width) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
