"""Arrays and data frames as tables."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from distevo.data.spelling import BLANKS, NA_WORDS
from distevo.data.table import Table, Values
from distevo.errors import InputError

Levels = tuple[str, ...] | None

_DAY = pd.Timedelta(days=1)


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    # NumPy would turn the numbers of a mixed list into text, and NaN into a word.
    dtype = object if isinstance(X, list | tuple) else None
    return pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False), copy=False)


def names_of(frame: pd.DataFrame) -> tuple[str, ...]:
    """As in a file with no header, unless every column has a name in text."""
    if all(isinstance(name, str) and name for name in frame.columns):
        return tuple(map(str, frame.columns))
    return tuple(f"x{number}" for number in range(1, frame.shape[1] + 1))


def training_table(frame: pd.DataFrame) -> Table:
    values = np.empty(frame.shape[::-1])
    levels = []
    for position, (_, column) in enumerate(frame.items()):
        values[position], column_levels = _cells_and_levels(column)
        levels.append(column_levels)
    return Table(names_of(frame), tuple(levels), values)


def later_table(
    frame: pd.DataFrame, places: Sequence[int], names: tuple[str, ...], levels: tuple[Levels, ...]
) -> Table:
    """The columns at `places`, coded as the training columns with these names and levels were."""
    values = np.empty((len(names), len(frame)))
    for cells, place, name, known in zip(values, places, names, levels, strict=True):
        column = frame.iloc[:, place]
        try:
            cells[:] = numbers(column) if known is None else _codes(column, known)
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name!r} held numbers in training. {error}.") from error
    return Table(names, levels, values)


def check_finite(table: Table) -> None:
    if len(faulty := np.flatnonzero(np.isinf(table.values).any(axis=1))):
        raise InputError(f"{table.names[faulty[0]]!r} holds infinity. Correct it, or make it NaN.")


def numbers(column: pd.Series) -> Values:
    """Dates are days since 1970 began, as they are when read from a file."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / _DAY
    if column.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if column.dtype.kind not in "fiub":
        column = column.astype(object)
        column = pd.to_numeric(column.mask(column.isna() | column.isin(BLANKS | NA_WORDS)))
    return column.to_numpy(np.float64, na_value=np.nan)


def _cells_and_levels(column: pd.Series) -> tuple[Values, Levels]:
    """A column is numeric if it reads as numbers or times, unless it is categorical or Boolean."""
    if column.dtype.kind in "fiucmM":
        return numbers(column), None
    if pd.api.types.infer_dtype(column) not in ("categorical", "boolean"):
        with contextlib.suppress(TypeError, ValueError):
            return numbers(column), None
    words = column.astype("string")
    codes, levels = pd.factorize(words.mask(words.isin(BLANKS)), sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(levels)


def _codes(column: pd.Series, levels: tuple[str, ...]) -> Values:
    rows, words = pd.factorize(column.astype("string"))
    codes = pd.Index(levels).get_indexer(words).astype(np.float64)
    if (strange := codes < 0).any():
        codes[strange] = _codes_as_in_a_file(list(words[strange]), levels)
    return np.append(codes, np.nan)[rows]


def _codes_as_in_a_file(words: list[str], levels: tuple[str, ...]) -> Values:
    """A word may be missing, unseen, or a level in another spelling, such as 1.0 for 1."""
    import pyarrow as pa

    from distevo.reading import ReadOptions
    from distevo.reading.categories import code
    from distevo.reading.column import Column
    from distevo.reading.sheet import Sheet

    sheet = Sheet("X", {"": pa.chunked_array([words], pa.string())}, np.arange(len(words)))
    return code(Column(sheet, "", ReadOptions()), levels)
