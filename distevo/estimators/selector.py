"""The feature filters as a scikit-learn selector."""

import contextlib
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from distevo.data.filters import FilterName, select_columns
from distevo.errors import InputError
from distevo.estimators.tables import as_frame, as_pandas, training_table


class SubsetSelector(SelectorMixin, BaseEstimator):
    """Select the columns that together say most about the class. It takes no number to keep.

    Columns may be numeric or nominal, and may have missing values.

    Parameters
    ----------
    filter : {"cfs", "cns", "cfs-birs", "cns-birs", "fcbf"}, default="cfs"
        Correlation ("cfs") or consistency ("cns") with best-first search, the same scores with one
        pass down a ranking ("-birs"), or the fast correlation-based filter ("fcbf").

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features_in_,)
        Which columns were selected. At least one is.
    n_features_in_ : int
    feature_names_in_ : ndarray of str, if the columns of `X` had names
    """

    def __init__(self, filter: FilterName = "cfs") -> None:
        self.filter = filter

    def fit(self, X: Any, y: Any) -> Self:
        """Select among the columns of `X`, of shape (rows, columns), for the classes `y`."""
        validate_data(self, X := as_pandas(X), y, skip_check_array=True)
        table = training_table(as_frame(X))
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise InputError("y has NaN or missing classes. Leave those rows out.")
        check_classification_targets(y)
        check_consistent_length(table.values.T, y)
        labels, classes = pd.factorize(y, sort=True)
        if len(classes) < 2:
            raise InputError("y has one class only. A filter needs at least two.")
        selected = select_columns(self.filter, table, labels.astype(np.int32), np.arange(len(y)))
        self.support_ = np.isin(np.arange(self.n_features_in_), selected)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns of `X`."""
        if isinstance(X := as_pandas(X), pd.DataFrame):
            # scikit-learn casts some mixes of types to float, which fails for words and dates.
            with contextlib.suppress(TypeError, ValueError):
                return super().transform(X)
            X = X.astype(object)
        return super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
