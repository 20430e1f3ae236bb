"""The classifier and the regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from distevo.data.limits import check_classes, check_size
from distevo.data.table import Table, Values
from distevo.errors import InputError
from distevo.estimators.base import EvoNet
from distevo.estimators.tables import as_frame, check_finite, later_table, training_table
from distevo.reading import ReadOptions
from distevo.reading.target import sort_classes
from distevo.study.single import Fit
from distevo.training.dataset import Dataset

_ROWS_AT_ONCE = 2**13
"""Rows are turned into columns this many at a time, which stay in cache."""


def _row_weights(sample_weight: Any, n_rows: int) -> Values:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,) or (weights < 0).any():
        raise InputError(f"sample_weight needs a number, zero or more, for each of {n_rows} rows.")
    if not weights.any():
        raise InputError("every sample_weight is zero. Give some rows a positive one.")
    return weights


class _Tabular(EvoNet):
    def _fit_rows(
        self, X: Any, y: Any, classes: tuple[str, ...], labels: NDArray[Any], weights: Values
    ) -> Self:
        frame, kept = as_frame(X), weights > 0
        check_consistent_length(frame, labels)
        if len(np.unique(labels[kept])) < 2:
            raise InputError(
                f"y has only one {'class' if classes else 'value'} in {kept.sum()} sample(s) with "
                "weight. Give rows of two or more."
            )
        table, weights = training_table(frame if kept.all() else frame[kept]), weights[kept]
        if len(set(table.names)) < len(table.names):
            raise InputError("two columns of X have the same name. Rename one.")
        check_finite(table)
        check_size("X", table.n_rows, table.n_inputs)
        name = getattr(y, "name", None)
        target = name if isinstance(name, str) and name else "y"
        while target in table.names:
            target += "_"
        uneven = weights if np.ptp(weights) else None
        dates = (n for n, t in zip(table.names, frame.dtypes, strict=True) if t.kind == "M")
        dataset = Dataset(table, target, classes, labels[kept], weights=uneven)
        return self._search(dataset, ReadOptions(keep=tuple(dates)))

    def _target(self, X: Any, y: Any) -> NDArray[Any]:
        self.__dict__.pop("model_", None)  # a fit that fails must not leave the last one's model
        validate_data(self, X, y, skip_check_array=True)
        if pd.isna(y := column_or_1d(y, warn=True)).any():
            raise InputError("y has NaN or missing values. Leave those rows out.")
        return y

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        self._places = [*map(fit.data["columns"].index, self.model_.columns)]
        return self

    def _predictions(self, X: Any) -> Values:
        self._fitted()
        model = self.model_
        if (cells := self._plain_numbers(X)) is None:
            frame = as_frame(X)
            validate_data(
                self, X if frame is X else frame.to_numpy(), reset=False, skip_check_array=True
            )
            return model.predict(later_table(frame, self._places, model.columns, model.levels))
        results = np.empty((len(cells), len(model.classes)) if model.classes else len(cells))
        for start in range(0, len(cells), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values = np.ascontiguousarray(cells[rows].T[self._places], np.float64)
            results[rows] = model.predict(Table(model.columns, model.levels, values))
        return results

    def _plain_numbers(self, X: Any) -> NDArray[Any] | None:
        """`X` as an array, if it is plainly numbers in the training layout and needs no checks."""
        names = getattr(self, "feature_names_in_", None)
        if any(self.model_.levels):
            return None
        if names is not None:
            if not isinstance(X, pd.DataFrame) or X.columns.tolist() != names.tolist():
                return None
            # One row shows the common type, which may be too costly to convert everything to.
            X = X.to_numpy() if len(X) == 1 or X[:1].to_numpy().dtype.kind != "O" else None
        is_numbers = type(X) is np.ndarray and X.dtype.kind in "fiu"
        return X if is_numbers and X.shape[1:] == (self.n_features_in_,) else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class EvoNetClassifier(ClassifierMixin, _Tabular):
    """A small evolved network that gives each class's probability.

    Columns may be numeric or nominal, and may have missing values.

    Parameters
    ----------
    method : str
        A method's name, as in a job file. Its settings, such as `neu`, `gen` and `population`, are
        parameters by the same names. None leaves one at the method's default.
    class_weight : dict, "balanced" or None
        Multiplies `sample_weight`.
    n_jobs : int or None
        Threads for a method's independent tasks. None is one, and -1 all. The model is the same.
    random_state : int, RandomState or None
        An int is the command line's `--seed`. NumPy's global state is never used.

    Attributes
    ----------
    front_ : DataFrame
        The networks that no other beats in both loss and size. `select` makes one the model.
    member_, n_connections_, train_loss_
        The model's row in `front_`, its non-zero weights and biases, and its training loss.
    seed_ : int
        The `random_state` that repeats the fit.
    model_ : distevo.network.model.Model
    classes_, n_features_in_, feature_names_in_
    """

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes `y` from `X`, of shape (rows, columns)."""
        check_classification_targets(labels := self._target(X, y))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        check_classes("y", "y", len(self.classes_))
        weights = _row_weights(sample_weight, len(labels))
        weights = weights * self._class_weights(codes, weights)[codes]
        # The network has its classes in the order that the command line would give them.
        classes = sort_classes(names := [*map(str, self.classes_)])
        places = np.array([*map(classes.index, names)], np.int32)
        return self._fit_rows(X, y, classes, places[codes], weights)

    def _class_weights(self, codes: NDArray[np.intp], weights: Values) -> Values:
        if self.class_weight == "balanced":
            totals = np.bincount(codes, weights)
            return np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        # scikit-learn's own function fails on a label such as "9".
        chosen, classes = {} if self.class_weight is None else self.class_weight, self.classes_
        if not isinstance(chosen, dict):
            raise InputError(f'class_weight is {chosen!r}. Give a dict, "balanced" or None.')
        # A fold may lack a class, so a stray key is an error only beside a class with none.
        if (stray := chosen.keys() - set(classes)) and set(classes) - chosen.keys():
            raise InputError(f"class_weight names {stray.pop()!r}, which is no class of y.")
        given = np.array([chosen.get(label, 1) for label in classes], np.float64)
        if not (np.isfinite(given) & (given >= 0)).all():
            raise InputError("class_weight needs finite numbers, zero or more.")
        return given

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        self._class_places = [*map([*map(str, self.classes_)].index, self.model_.classes)]
        return self

    def predict_proba(self, X: Any) -> Values:
        """(rows, classes), in the order of `classes_`."""
        learnt = self._predictions(X)
        if self._class_places == list(range(len(self.classes_))):
            return learnt
        probabilities = np.zeros((len(learnt), len(self.classes_)))
        probabilities[:, self._class_places] = learnt
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self._predictions(X).argmax(axis=1)
        return self.classes_[self._class_places][best]


class EvoNetRegressor(RegressorMixin, _Tabular):
    """A small evolved network that predicts a number.

    Its parameters and attributes are those of `EvoNetClassifier`, but for the classes. `loss` is
    "mse", "mae", "huber", "quantile", or a function of `(y, prediction)`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the numbers `y` from `X`, of shape (rows, columns)."""
        targets = check_array(self._target(X, y), ensure_2d=False, dtype=np.float64, input_name="y")
        return self._fit_rows(X, y, (), targets, _row_weights(sample_weight, len(targets)))

    def predict(self, X: Any) -> Values:
        """A number for each row."""
        return self._predictions(X)
