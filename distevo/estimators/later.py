"""The rows that a fitted estimator is asked about, as tables of its training columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from distevo.data.table import Table
from distevo.errors import InputError
from distevo.estimators.tables import as_frame, as_pandas, later_table, per_row, with_column
from distevo.reading import ReadOptions

_ROWS_AT_ONCE = 2**13
"""Rows are turned into columns this many at a time, which stay in cache."""


class ColumnReader:
    """Takes the columns `names` from any `X` that has the layout of training.

    `labels` are those of the training frame's columns, and `data` is what the job says of them.
    """

    def __init__(
        self,
        estimator: Any,
        labels: list[Any] | None,
        data: Mapping[str, Any],
        names: Sequence[str],
    ) -> None:
        self._estimator, self._labels, self._names = estimator, labels, tuple(names)
        places = [*map({name: at for at, name in enumerate(data["columns"])}.__getitem__, names)]
        self._levels = tuple(
            None if (each := data["levels"][at]) is None else tuple(each) for at in places
        )
        # An exposure is the last column of the model, and no column of X.
        self._places = [at for at in places if at < estimator.n_features_in_]
        self._formats = ReadOptions(formats=data["reading"].get("formats", {})).formats
        has_units = any(each.unit for each in self._formats.values())
        self._takes_plain_numbers = not (has_units or any(self._levels))

    def table(self, X: Any, exposure: Any = None) -> Table:
        pieces = [table.values for table in self.pieces(X, exposure)]
        return Table(self._names, self._levels, np.hstack(pieces))

    def pieces(self, X: Any, exposure: Any = None) -> Iterator[Table]:
        has_exposure, start = len(self._places) < len(self._names), 0
        if exposure is not None and not has_exposure:
            raise InputError("the model was fitted without an exposure. Leave it out, or refit.")
        n_rows, tables = self._features(self._in_training_order(as_pandas(X)))
        exposure = per_row(exposure, n_rows, "exposure") if has_exposure else None
        for table in tables:
            if exposure is not None:
                table = with_column(table, self._names[-1], exposure[start:][: table.n_rows])
            yield table
            start += table.n_rows

    def _in_training_order(self, X: Any) -> Any:
        if self._labels is None or not isinstance(X, pd.DataFrame):
            return X
        labels = X.columns.tolist()
        is_permutation = labels != self._labels and Counter(labels) == Counter(self._labels)
        return X[self._labels] if is_permutation else X

    def _features(self, X: Any) -> tuple[int, Iterable[Table]]:
        """The number of rows, and their columns but for an exposure, in pieces."""
        count = len(places := self._places)
        names, levels = self._names[:count], self._levels[:count]
        if self._takes_plain_numbers and (cells := self._plain_numbers(X)) is not None:
            starts = range(0, max(1, len(cells)), _ROWS_AT_ONCE)
            pieces = (cells[start : start + _ROWS_AT_ONCE].T[places] for start in starts)
            return len(cells), (
                Table(names, levels, np.ascontiguousarray(p, np.float64)) for p in pieces
            )
        if sparse.issparse(X):
            # Only the columns that the model reads are made dense.
            X = self._validated(X, accept_sparse="csc", ensure_all_finite=False)
            frame, places = pd.DataFrame(X[:, places].toarray()), list(range(count))
        elif (frame := as_frame(X)) is not X:
            self._validated(frame.to_numpy(), skip_check_array=True)
        elif X.columns.tolist() != self._labels:
            self._validated(X, skip_check_array=True)
        return len(frame), [later_table(frame, places, names, levels, self._formats)]

    def _validated(self, X: Any, **options: Any) -> Any:
        return validate_data(self._estimator, X, reset=False, **options)

    def _plain_numbers(self, X: Any) -> NDArray[Any] | None:
        """`X` as an array, if it is plainly numbers in the training layout and needs no checks."""
        names = getattr(self._estimator, "feature_names_in_", None)
        if names is not None:
            if not isinstance(X, pd.DataFrame) or X.columns.tolist() != names.tolist():
                return None
            # One row shows the common type, which may be too costly to convert everything to.
            X = X.to_numpy() if len(X) == 1 or X[:1].to_numpy().dtype.kind != "O" else None
        is_numbers = type(X) is np.ndarray and X.dtype.kind in "fiu"
        return X if is_numbers and X.shape[1:] == (self._estimator.n_features_in_,) else None
