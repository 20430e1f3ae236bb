"""scikit-learn's learners at their defaults, as baselines. A run keeps no model of them."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from distevo.data import weighted
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.methods.base import Method, Run, Steps
from distevo.methods.tasks import (
    NoState,
    ShouldPause,
    TypedTask,
    alone,
)
from distevo.records.tables import ABSENT, Record, Selected, Summary
from distevo.training.dataset import Dataset
from distevo.training.metrics import score_classes, with_test_results
from distevo.training.objective import Objective
from distevo.training.partition import Partition, partition
from distevo.training.regression import SquaredError
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet


class _Learners(NamedTuple):
    module: str
    classifier: str
    regressor: str
    cost: float
    """Roughly, the multiply-adds for each cell of the table."""


BASELINES = {
    "logistic": _Learners("linear_model", "LogisticRegression", "Ridge", 1e3),
    "mlp": _Learners("neural_network", "MLPClassifier", "MLPRegressor", 3e5),
    "svc": _Learners("svm", "SVC", "SVR", 2e4),
    "forest": _Learners("ensemble", "RandomForestClassifier", "RandomForestRegressor", 2e5),
    "boosting": _Learners(
        "ensemble", "HistGradientBoostingClassifier", "HistGradientBoostingRegressor", 2e5
    ),
}


class Baseline(Method):
    def check(self, dataset: Dataset, split: Split) -> None:
        _partition(dataset, split)

    def run_tasks(self, run: Run) -> Steps[Record]:
        return alone(Learn(run, self.name))

    def cost(self, dataset: Dataset) -> float:
        return BASELINES[self.name].cost * dataset.features.n_rows * dataset.features.n_inputs

    def memory(self, dataset: Dataset) -> int:
        return 0

    def minimal(self) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Learn(TypedTask[NoState, Record]):
    """Fit a learner and test it. scikit-learn cannot pause, so this takes one slice."""

    state_type = NoState
    result_type = Record

    run: Run
    name: str
    stage: str = "main"

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Record:
        from sklearn.exceptions import ConvergenceWarning

        part, learner = _partition(dataset, self.run.split), self._learner(dataset)
        # More threads would change the bits, and hide their time from the task's clock.
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with threadpool_limits(1), quietly:
            _fit(learner, part)
            fitted, tested = (_predict(learner, part, rows) for rows in (part.train, part.test))
        summary = Summary(
            train_loss=_train_loss(part, fitted),
            connections=_n_parameters(learner),
            features=len(part.columns),
            inputs_used=len({*part.encoding.column, *part.encoding.anchor} - {NO_ANCHOR}),
            loss=part.loss.name,
        )
        record = Record(summary, selected=Selected(part.columns))
        record = with_test_results(record, dataset, part.test.rows, tested, part.loss.classes)
        if dataset.classes and not hasattr(learner, "predict_proba"):
            unknown = record.runs._replace(train_loss=np.nan, test_log_loss=np.nan, test_auc=np.nan)
            return record._replace(runs=unknown)
        return record

    def _learner(self, dataset: Dataset) -> Any:
        module, classifier, regressor, _ = BASELINES[self.name]
        kind = getattr(
            import_module(f"sklearn.{module}"), classifier if dataset.classes else regressor
        )
        learner = kind()
        if "random_state" in learner.get_params():
            learner.set_params(random_state=self.run.key(self.stage) % 2**32)
        return learner


def _partition(dataset: Dataset, split: Split) -> Partition:
    """The inputs are filled, one-hot and standardised as a network's are."""
    return partition(dataset, split, Objective(loss=None if dataset.classes else "mse"), "standard")


def _fit(learner: Any, part: Partition) -> None:
    rows, target, weights = part.train, part.loss.target, part.train.weights
    y: np.ndarray
    if target is None:
        y = part.loss.classes.searchsorted(rows.targets)
    elif part.dataset.exposure is None:
        y = target.to_outputs(rows.targets, rows.offsets)
    else:
        # As is usual with these learners, they fit the rate, weighted by the exposure.
        y, weights = rows.targets / rows.offsets / np.exp(target.origin) - 1, weights * rows.offsets
    options = {"sample_weight": weights / weights.mean()} if np.ptp(weights) else {}
    learner.fit(rows.inputs(np.float64), y, **options)


def _predict(learner: Any, part: Partition, rows: TrainingSet) -> Values:
    """As `Model.predict`. A classifier that gives no probabilities is certain of its choice."""
    if len(rows) == 0:
        return np.zeros(0)
    inputs, target = rows.inputs(np.float64), part.loss.target
    if target is None and hasattr(learner, "predict_proba"):
        return learner.predict_proba(inputs)
    outputs = learner.predict(inputs)
    if target is None:
        return np.eye(len(part.loss.classes))[outputs]
    if part.dataset.exposure is None:
        return target.to_targets(outputs, rows.offsets)
    return np.maximum(1 + outputs, 0) * np.exp(target.origin) * rows.offsets


def _train_loss(part: Partition, fitted: Values) -> float:
    """The cross-entropy, or the squared error that a network's `loss = "mse"` stands for."""
    rows, loss = part.train, part.loss
    if loss.target is None:
        labels = loss.classes.searchsorted(rows.targets)
        return score_classes(Summary(), labels, fitted, rows.weights).test_log_loss
    is_of_logarithms = loss.target.ratio and isinstance(loss, SquaredError)
    errors = np.log(fitted / rows.targets) if is_of_logarithms else fitted - rows.targets
    return weighted.mean(np.square(errors), rows.weights)


def _n_parameters(learner: Any) -> int:
    """Trees and kernel machines have no number that compares with connections."""
    if hasattr(learner, "coefs_"):
        return sum(map(np.count_nonzero, learner.coefs_ + learner.intercepts_))
    if hasattr(learner, "coef_"):
        return int(np.count_nonzero(learner.coef_) + np.count_nonzero(learner.intercept_))
    return ABSENT
