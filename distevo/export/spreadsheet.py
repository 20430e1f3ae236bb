"""CSV that is safe to open in a spreadsheet."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# A lone sign, a signed number or a signed word ("+", "-1.5", "-ve") is a label and runs nothing.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?![\w. ]*\Z|[+-]*\Z|[\d.]+[eE][+-]\d+\Z))")


def defused(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet shows and does not run."""
    return f"'{text}" if _FORMULA.match(text) else text


def defused_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    frame = frame.rename(columns=defused)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            frame.isetitem(position, frame.iloc[:, position].astype("category").map(defused))
    return frame
