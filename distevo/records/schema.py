"""The columns of a results file and their types, which follow from the record's tables."""

from typing import Any, get_args, get_type_hints

import numpy as np

from distevo.records.tables import Identity, Record, Summary

_DTYPES = {str: "S", int: "int64", float: "float64", bool: "bool"}


def _columns(table: type) -> dict[str, str]:
    hints = get_type_hints(table, include_extras=True)
    return {name: _DTYPES.get(hint) or hint.__metadata__[0] for name, hint in hints.items()}


# "S" is UTF-8 text, as wide as its longest value.
RUNS = _columns(Identity) | _columns(Summary)
"""It has a row for each run."""

TABLES = {
    name: _columns(next(iter(get_args(hint)), hint))
    for name, hint in get_type_hints(Record).items()
    if name != "runs"
}
"""They have any number of rows for each run."""

COLUMNS = frozenset(
    f"{table}/{name}" for table, columns in ({"runs": RUNS} | TABLES).items() for name in columns
)

ADDED_IN_FORMAT_2: dict[str, Any] = {
    "runs/loss": b"",
    "runs/test_mase": np.nan,
    "runs/seasonal_naive_mase": np.nan,
    "archive/links": "archive/connections",
    "archive/tolerance": np.nan,
    "units/limit": np.inf,
    "units/peak": np.nan,
    "inputs/clip": True,
    "inputs/shape": np.int8(0),
    "inputs/knot": 0.0,
    "inputs/times": False,
    "target/low": -np.inf,
    "target/high": np.inf,
}
"""With these values in every row, a model of format 1 predicts what it always did. Text
names another column, which is repeated."""

TABLES_ADDED_IN_FORMAT_2 = frozenset(
    ["background", "means", "noise", "errors", "baselines", "coverage", "reliance"]
) | {"series", "past", "formulas"}
"""In format 1 they have no rows."""


def first_column(name: str) -> str:
    """The first column of the table that has the column `name`. Every format has that one."""
    table = name.partition("/")[0]
    return f"{table}/{next(iter(TABLES.get(table, RUNS)))}"
