"""Arrays, sparse matrices and data frames as tables."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from distevo.data.categories import BOOLEANS, UNSEEN, match_words
from distevo.data.limits import check_size
from distevo.data.spelling import BLANKS, NA_WORDS, listing, tidy
from distevo.data.table import Levels, Table, Values
from distevo.errors import InputError
from distevo.reading.options import ColumnFormat

_DAY = pd.Timedelta(days=1)
_PLAIN = ColumnFormat()


def as_pandas(X: Any) -> Any:
    """Another library's data frame as pandas', with its names and types. All else is unchanged."""
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X
    frame = nw.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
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


def per_row(given: Any, n_rows: int, name: str) -> Values:
    """A number, zero or more, for each row. One number stands for all, and None for 1."""
    if given is None or isinstance(given, Real):
        given = np.full(n_rows, 1 if given is None else given)
    if not isinstance(given, str):
        values = check_array(
            given, ensure_2d=False, ensure_min_samples=0, dtype=np.float64, input_name=name
        )
        if values.shape == (n_rows,) and (values >= 0).all():
            return values
    raise InputError(f"{name} needs a number, zero or more, for each of {n_rows} rows.")


def with_column(table: Table, name: str, values: Values) -> Table:
    return Table((*table.names, name), (*table.levels, None), np.vstack([table.values, values]))


def read_frame(frame: pd.DataFrame) -> tuple[Table, dict[str, ColumnFormat]]:
    """Its table, and the formats of the columns whose numbers are dates or were spelt out."""
    names, values = names_of(frame), np.empty(frame.shape[::-1])
    levels, formats = [], {}
    for name, cells, (_, column) in zip(names, values, frame.items(), strict=True):
        if found := _training_numbers(name, _with_times(column)):
            (cells[:], formats[name]), column_levels = found, None
        else:
            cells[:], column_levels = _cells_and_levels(column)
        levels.append(column_levels)
    noted = {name: each for name, each in formats.items() if each != _PLAIN}
    return Table(names, tuple(levels), values), noted


def training_table(frame: pd.DataFrame) -> Table:
    return read_frame(frame)[0]


def later_table(
    frame: pd.DataFrame,
    places: Sequence[int],
    names: tuple[str, ...],
    levels: tuple[Levels, ...],
    formats: Mapping[str, ColumnFormat] | None = None,
) -> Table:
    """The columns at `places`, coded as the training columns with these names and levels were."""
    values = np.empty((len(names), len(frame)))
    for cells, place, name, known in zip(values, places, names, levels, strict=True):
        column = frame.iloc[:, place]
        if known is None:
            cells[:] = _later_numbers(name, _with_times(column), (formats or {}).get(name, _PLAIN))
        else:
            cells[:] = _codes(column, name, known)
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


def _with_times(column: pd.Series) -> pd.Series:
    """Periods and Python's dates and durations, in the types that pandas has for them."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    with contextlib.suppress(ValueError):  # pandas 2 has no year 9999.
        if kind in ("date", "datetime"):
            return pd.to_datetime(column, utc=True)
    return pd.to_timedelta(column) if kind == "timedelta" else column


def _training_numbers(name: str, column: pd.Series) -> tuple[Values, ColumnFormat] | None:
    """A column is numeric if it reads as numbers or times, unless it is categorical or Boolean, or
    is text with leading zeros."""
    if column.dtype.kind in "fiucmM":
        return numbers(column), ColumnFormat(is_date=True) if column.dtype.kind == "M" else _PLAIN
    if pd.api.types.infer_dtype(column) in ("categorical", "boolean"):
        return None
    text = column.astype("string")
    try:
        values = numbers(column, booleans=False)
    except (TypeError, ValueError):
        from distevo.estimators.text import training_numbers  # Arrow is slow to load.

        return training_numbers(name, text)
    return None if text.str.fullmatch(r"\s*0\d+\s*").any() else (values, _PLAIN)


def _later_numbers(name: str, column: pd.Series, trained: ColumnFormat) -> Values:
    is_text = column.dtype.kind not in "fiubcmM"
    if not (trained.unit or (is_text and trained.decimal)):
        with contextlib.suppress(*(TypeError, ValueError) if is_text else ()):
            return numbers(column)
    from distevo.estimators.text import later_numbers  # Arrow is slow to load.

    return later_numbers(name, column.astype("string") if is_text else numbers(column), trained)


def _words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The distinct cells, tidied, and each row's position among them, which is -1 for NaN."""
    if len(column) == 1 and isinstance(word := column.array[0], str):  # pandas takes far longer.
        return np.zeros(1, np.intp), [tidy(word)]
    try:
        rows, words = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and the like have no hash.
        rows, words = pd.factorize(column.astype("string"))
    return rows, [*map(tidy, words.astype("string").tolist())]


def _cells_and_levels(column: pd.Series) -> tuple[Values, Levels]:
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
