"""Arrays, sparse matrices and data frames as tables."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from distevo.data.categories import BOOLEANS, UNSEEN, match_words
from distevo.data.limits import check_size
from distevo.data.spelling import BLANKS, NA_WORDS, listing, tidy
from distevo.data.table import Table, Values
from distevo.errors import InputError

Levels = tuple[str, ...] | None

_DAY = pd.Timedelta(days=1)


def as_pandas(X: Any) -> Any:
    """Another library's data frame as pandas', with its names and types. All else is unchanged."""
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return (
        frame.to_arrow().to_pandas(date_as_object=False) if isinstance(frame, nw.DataFrame) else X
    )


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X := as_pandas(X), pd.DataFrame):
        return X
    if sparse.issparse(X) and X.ndim == 2:
        check_size("X", *X.shape)
        X = X.toarray()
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
            cells[:] = numbers(column) if known is None else _codes(column, name, known)
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name!r} held numbers in training. {error}.") from error
    return Table(names, levels, values)


def check_finite(table: Table) -> None:
    if len(faulty := np.flatnonzero(np.isinf(table.values).any(axis=1))):
        raise InputError(f"{table.names[faulty[0]]!r} holds infinity. Correct it, or make it NaN.")


def numbers(column: pd.Series, booleans: bool = True) -> Values:
    """Dates are days since 1970 began, as they are when read from a file."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / _DAY
    if column.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if column.dtype.kind not in "fiub":
        column = column.astype(object)
        column = column.mask(column.isna() | column.isin(BLANKS | NA_WORDS))
        if booleans:
            column = column.map(lambda c: BOOLEANS.get(c.lower(), c) if isinstance(c, str) else c)
        column = pd.to_numeric(column)
    return column.to_numpy(np.float64, na_value=np.nan)


def _words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The distinct cells, tidied, and each row's position among them, which is -1 for NaN."""
    rows, words = pd.factorize(column.astype("string"))
    return rows, [*map(tidy, words)]


def _cells_and_levels(column: pd.Series) -> tuple[Values, Levels]:
    """A column is numeric if it reads as numbers or times, unless it is categorical or Boolean, or
    is text with leading zeros."""
    if column.dtype.kind in "fiucmM":
        return numbers(column), None
    if pd.api.types.infer_dtype(column) not in ("categorical", "boolean"):
        with contextlib.suppress(TypeError, ValueError):
            values = numbers(column, booleans=False)
            if not column.astype("string").str.fullmatch(r"\s*0\d+\s*").any():
                return values, None
    rows, words = _words(column)
    levels = tuple(sorted(set(words) - BLANKS))
    positions = {level: place for place, level in enumerate(levels)}
    return np.array([*(positions.get(word, np.nan) for word in words), np.nan])[rows], levels


def _codes(column: pd.Series, name: str, levels: tuple[str, ...]) -> Values:
    """A word may be a level in any spelling, missing, or unseen."""
    rows, words = _words(column)
    codes = match_words(words, levels, BLANKS | NA_WORDS)
    if unseen := [word for word, code in zip(words, codes, strict=True) if code == UNSEEN]:
        warnings.warn(
            f"The column {name!r}: {listing(unseen)} did not occur in training.", stacklevel=2
        )
    return np.array([*codes, np.nan])[rows]
