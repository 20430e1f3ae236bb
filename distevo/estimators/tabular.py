"""The classifier and the regressor."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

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
from distevo.estimators.later import ColumnReader
from distevo.estimators.tables import (
    as_frame,
    as_pandas,
    check_finite,
    numbers,
    per_row,
    read_frame,
    with_column,
)
from distevo.explanation.explained import ExplainedModel
from distevo.explanation.terms import Terms, distinct
from distevo.network.model import bound_notice
from distevo.reading import ReadOptions
from distevo.reading.target import sort_classes
from distevo.study.single import Fit
from distevo.training.dataset import Dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _row_weights(sample_weight: Any, n_rows: int) -> Values:
    if not (weights := per_row(sample_weight, n_rows, "sample_weight")).any():
        raise InputError("every sample_weight is zero. Give some rows a positive one.")
    return weights


def _as_numbers(y: NDArray[Any]) -> Values:
    if y.dtype.kind in "mM":
        return numbers(pd.Series(y))
    try:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        if y.dtype.kind not in "OSU":
            raise
        raise InputError(
            f"y is not all numbers ({error}). Correct it, or use EvoNetClassifier for classes."
        ) from error


def _unused_name(column: Any, usual: str, taken: Collection[str]) -> str:
    name = column.columns[0] if isinstance(column, pd.DataFrame) else getattr(column, "name", None)
    return distinct([*taken, name if isinstance(name, str) and name else usual])[-1]


def _indexed_as(X: Any, table: pd.DataFrame) -> pd.DataFrame:
    table.index = X.index if isinstance(X, pd.DataFrame) else table.index
    return table


class _Tabular(EvoNet):
    _labels: list[Any] | None = None
    """The labels of the training frame's columns, which need not be text."""

    def _dataset(
        self, X: Any, y: Any, classes: tuple[str, ...], labels: NDArray[Any], weights: Values
    ) -> tuple[Dataset, ReadOptions]:
        """Of the rows that have weight. The options read a file as `X` was read."""
        frame, kept = as_frame(X), weights > 0
        check_consistent_length(frame, labels)
        if len(np.unique(labels[kept])) < 2:
            raise InputError(
                f"y has only one {'class' if classes else 'value'} in {kept.sum()} sample(s) with "
                "weight. Give rows of two or more."
            )
        (table, formats), weights = read_frame(frame if kept.all() else frame[kept]), weights[kept]
        if len(set(table.names)) < len(table.names):
            raise InputError("two columns of X have the same name. Rename one.")
        check_finite(table)
        check_size("X", table.n_rows, table.n_inputs)
        self._labels = frame.columns.tolist() if frame is X else None
        target, uneven = _unused_name(y, "y", table.names), weights if np.ptp(weights) else None
        dates = tuple(name for name, each in formats.items() if each.is_date)
        dataset = Dataset(table, target, classes, labels[kept], weights=uneven)
        return dataset, ReadOptions(keep=dates, formats=formats)

    def _settings(self, dataset: Dataset) -> dict[str, Any]:
        """A constraint may name a column by its label or, in an array, by its position."""
        settings = super()._settings(dataset)
        if isinstance(given := settings["monotone_constraints"], dict):
            labels = self._labels or range(self.n_features_in_)
            names = dict(zip(labels, dataset.features.names, strict=False))
            # The network may have its classes in another order than `classes_`.
            is_reversed = bool(dataset.classes) and dataset.classes[-1] != str(self.classes_[-1])
            settings["monotone_constraints"] = {
                names.get(key, str(key)): -sign if is_reversed and sign in (1, -1) else sign
                for key, sign in given.items()
            }
        return settings

    def _target(self, X: Any, y: Any) -> NDArray[Any]:
        validate_data(self, X, y, skip_check_array=True)
        if pd.isna(y := column_or_1d(y, warn=True)).any():
            raise InputError("y has NaN or missing values. Leave those rows out.")
        return y

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        self._explained = ExplainedModel(fit.tables, self.member_, fit.data)
        self._columns = self._reader_of(self.model_.columns)
        return self

    def _reader_of(self, names: Sequence[str]) -> ColumnReader:
        return ColumnReader(self, self._labels, self._fit.data, names)

    def terms(self, X: Any, label: Any = None) -> pd.DataFrame:
        """The value of each term of the formula: `constant`, each column's direct effect, each
        product of columns and each unit. A row sums to its score.

        The score is the prediction before any bound or exposure, or under a log link its logarithm.
        With two classes it is the log-odds of the last of `classes_`, or of `label`. More classes
        need a `label`, and the softmax of their scores gives their probabilities.
        """
        self._fitted()
        terms = Terms(self.model_)
        values = terms.values(self._columns.table(X), self._class_name(label))
        return _indexed_as(X, pd.DataFrame(values.T, columns=terms.names, copy=False))

    def explain(self, X: Any, label: Any = None, *, background: Any = None) -> pd.DataFrame:
        """`base`, the mean score, and what each column adds to it: its Shapley value. A row sums to
        its score, as in `terms`. Rows are compared with those of training, or with `background`."""
        self._fitted()
        others = None if background is None else self._columns.table(background)
        table = self._explained.reasons(self._columns.table(X), self._class_name(label), others)
        if self._labels is not None and "base" not in self._labels:
            table.columns = ["base", *self._labels]
        return _indexed_as(X, table)

    @property
    def feature_importances_(self) -> Values:
        """Each column's mean absolute Shapley value in training, as a share of them all."""
        self._fitted()
        if not self._explained.has_background:
            raise AttributeError("this model was fitted before distevo 0.2. Refit it.")
        return self._explained.importances.copy()

    def plot_effects(self, columns: Sequence[str] | None = None, label: Any = None) -> "Figure":
        """How the score changes with each of `columns`, by default the 12 most important. A band
        shows how that differs between rows, where a column interacts with others."""
        from distevo.report.figures.effects import effects  # Matplotlib is slow to load.

        target = self._fitted().data["target"]
        names = [columns] if isinstance(columns, str) else None if columns is None else [*columns]
        return effects(self._explained, target, names, self._class_name(label))

    def _class_name(self, label: Any) -> str | None:
        """What the model calls the class whose score is wanted."""
        return None if label is None else str(label)

    def _predictions(self, X: Any, exposure: Any = None) -> Values:
        self._fitted()
        return self._evaluate(self._columns.pieces(X, exposure))

    def _evaluate(self, tables: Iterable[Table]) -> Values:
        pieces = [*map(self.model_.evaluate, tables)]
        values, met_bound = (
            pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
        )
        if met_bound.any():
            warnings.warn(bound_notice(met_bound), stacklevel=4)
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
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
    effort : float or None
        For the default method, "auto", as are the next four. It scales the work, from 0.01 to 100.
    max_connections : int or None
        The most parameters that the formula may have.
    monotone_constraints : dict or None
        `{column: 1}` makes the prediction, or the probability of the last of two classes, rise with
        a column. -1 makes it fall.
    interactions : bool or None
        False gives an additive model.
    ensemble : bool
        Return the teacher itself, which is more accurate and far too large to read.
    class_weight : dict, "balanced" or None
        Multiplies `sample_weight`.
    n_jobs : int or None
        Threads for a method's independent tasks. None is one, and -1 all. The model is the same.
    random_state : int, Generator, RandomState or None
        An int is the command line's `--seed`. NumPy's global state is never used.

    Attributes
    ----------
    front_ : DataFrame
        The networks that no other beats in both loss and size. `select` makes one the model.
    member_, n_connections_, loss_, train_loss_
        The model's row in `front_`, its number of parameters, and the name and the value of
        its training loss.
    seed_ : int
        The `random_state` that repeats the fit.
    model_ : distevo.network.model.Model
    classes_, n_features_in_, feature_names_in_, feature_importances_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = EvoNetClassifier(max_connections=10, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (178, 3)
    >>> "proline" in model.formula()
    True
    """

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes `y` from `X`, of shape (rows, columns)."""
        with self._fitting():
            return self._search(*self._classified_rows(as_pandas(X), y, sample_weight))

    def _classified_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, ReadOptions]:
        check_classification_targets(labels := self._target(X, y))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        check_classes("y", "y", len(self.classes_))
        weights = _row_weights(sample_weight, len(labels))
        weights = weights * self._class_weights(codes, weights)[codes]
        # The network has its classes in the order that the command line would give them.
        classes = sort_classes(names := [*map(str, self.classes_)])
        places = np.array([*map(classes.index, names)], np.int32)
        return self._dataset(X, y, classes, places[codes], weights)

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

    def _class_name(self, label: Any) -> str | None:
        if label is None and len(self._class_places) == 2:
            label = self.classes_[max(self._class_places)]
        # The label 1 names the class 1.0 too.
        return super()._class_name(next((c for c in self.classes_ if c == label), label))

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

    Its other parameters and attributes are those of `EvoNetClassifier`, but for the classes.

    Parameters
    ----------
    loss : str, callable or None
        "mse", "mae", "huber", "quantile", "poisson", "gamma", "tweedie" (with `power`), or a
        function of `(y, prediction)`. None suits the link: the squared error, or a deviance.
    link : {"auto", "identity", "log"} or None
        Whether the network gives the prediction or its logarithm. By default the data decide.

    Attributes
    ----------
    link_ : {"identity", "log"}

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 2)), columns=["m", "v"])
    >>> energy = (X.m * X.v**2 / 2).rename("energy")
    >>> EvoNetRegressor(random_state=0).fit(X, energy).formula().splitlines()[0]
    'energy = 0.500 * m * v^2'
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Learn the numbers `y` from `X`, of shape (rows, columns). With an `exposure`, such as
        the years that each row's claims were counted over, `y` is a rate times that."""
        with self._fitting():
            labels = self._target(X := as_pandas(X), y)
            targets = _as_numbers(labels)
            weights = _row_weights(sample_weight, len(targets))
            if exposure is None:
                return self._search(*self._dataset(X, y, (), targets, weights))
            amounts = per_row(exposure, len(targets), "exposure")
            if ((amounts == 0) & (targets != 0) & (weights > 0)).any():
                raise InputError("a row has no exposure, but its y is not 0. Correct one of them.")
            weights = weights * (amounts > 0)
            dataset, options = self._dataset(X, y, (), targets, weights)
            name = _unused_name(exposure, "exposure", [*dataset.features.names, dataset.target])
            table = with_column(dataset.features, name, amounts[weights > 0])
            dataset = replace(dataset, features=table, exposure=name)
            return self._search(dataset, options.model_copy(update={"exposure": name}))

    def predict(self, X: Any, exposure: Any = None) -> Values:
        """A number for each row. Without its `exposure`, a model that has one predicts the rate."""
        return self._predictions(X, exposure)

    def predict_interval(self, X: Any, level: float = 0.9, exposure: Any = None) -> pd.DataFrame:
        """Each row's `prediction`, and the `lower` and `upper` ends of an interval that holds its
        target with the chance `level`, from 0.5 to 0.99."""
        self._fitted()
        table = self._reader_of(self._explained.interval_columns).table(X, exposure)
        predictions = self._evaluate([table.select(self.model_.columns)])
        return _indexed_as(X, self._explained.intervals(table, predictions, level))
