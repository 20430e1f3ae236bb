"""Feature filters: choose columns from the data alone, before any network is trained."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Table
from distevo.errors import InputError

__all__ = ["FilterName", "select_columns"]

FilterName = Literal["cfs", "cns", "cfs-birs", "cns-birs", "fcbf"]


def select_columns(
    name: FilterName, table: Table, labels: NDArray[np.int32], rows: NDArray[np.integer]
) -> NDArray[np.intp]:
    """The sorted positions of the columns that a filter selects: at least one.

    `labels` has the class of every row of the table. Only the given `rows` are looked at.
    """
    # Imported here so that a job's filter names can be checked without loading Numba.
    from distevo.data.filters.selection import select

    if name not in (names := get_args(FilterName)):
        raise InputError(f"There is no filter {name!r}. Choose one of: {', '.join(names)}.")
    if not (len(rows) and table.names):
        raise InputError("A filter needs at least one row and one column.")
    return select(name, table, labels, rows)
