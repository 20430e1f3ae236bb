"""A frame's text, read as numbers or dates by the rules that a file's cells follow."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.reading import ReadOptions, dates
from distevo.reading.column import Column
from distevo.reading.features import later_values
from distevo.reading.kinds import find_kind
from distevo.reading.options import ColumnFormat
from distevo.reading.sheet import Sheet


class _FrameColumn(Column):
    def error(self, rows: NDArray[np.bool_], problem: str) -> InputError:
        """Without the advice, which names options that only files have."""
        return super().error(rows, problem.partition(". ")[0].removesuffix(".") + ".")


def _column(name: str, cells: Any, trained: ColumnFormat | None = None) -> Column:
    values = pa.chunked_array([pa.array(cells, from_pandas=True)])
    values = values if pa.types.is_floating(values.type) else values.cast(pa.string())
    sheet = Sheet("X", {name: values}, np.arange(1, 1 + len(values)), "row")
    return _FrameColumn(sheet, name, ReadOptions(), trained)


def training_numbers(name: str, text: pd.Series) -> tuple[Values, ColumnFormat] | None:
    """The values of dates, percentages or amounts, and how they are written. Other text is a
    column of categories and gives None, with a warning if it was probably not meant as one."""
    column = _column(name, text)
    try:
        if (kind := find_kind(column)) == "date":
            return dates.days(column), dates.date_format(column)
        if kind == "numeric" and column.n_numbers:
            return column.numbers(), column.number_format
    except InputError as error:
        warnings.warn(
            f"{error} So the whole column is taken for categories. Convert it to numbers or dates "
            "or, if they are categories, to the type `category`.",
            stacklevel=2,
        )
    return None


def later_numbers(name: str, cells: Any, trained: ColumnFormat) -> Values:
    """`cells` are text, or floats."""
    return later_values(_column(name, cells, trained), None, is_kept=False)
