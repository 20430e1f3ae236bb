"""scikit-learn's learners at their defaults, as yardsticks. Their scores are kept, not they."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from distevo.data.encoding import NO_ANCHOR
from distevo.data.table import Rows, Values
from distevo.methods.base import Method, Plan, Run
from distevo.methods.metrics import assess_predictions, classification_metrics
from distevo.methods.objective import Objective
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, named
from distevo.network.model import tile_rows
from distevo.network.networks import Floats
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

ABSENT = -1
"""In a whole-number column of `runs`: it does not apply to this run."""


class _Learners(NamedTuple):
    module: str
    classifier: str
    regressor: str
    cost: float
    """Roughly, for each cell of the table."""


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
        _problem(dataset, split)

    def plan(self, run: Run) -> Plan:
        (record,) = yield [Learn(run, self.name)]
        return record

    def cost(self, dataset: Dataset) -> float:
        return BASELINES[self.name].cost * dataset.features.n_rows * dataset.features.n_inputs

    def memory(self, dataset: Dataset) -> int:
        return 0

    def minimal(self) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Learn:
    """Fit a rival and test it. scikit-learn cannot pause, so this takes one slice, however long."""

    run: Run
    rival: str
    stage: str = "main"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        from sklearn.exceptions import ConvergenceWarning

        problem, learner = _problem(dataset, self.run.split), self._learner(dataset)
        # More threads would change the bits, and hide their time from the task's clock.
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with threadpool_limits(1), quietly:
            learner.fit(_inputs(problem, problem.train), problem.labels(problem.train))
            fitted, tested = (_predict(learner, problem, r) for r in (problem.train, problem.test))
        read = {*problem.encoding.column, *problem.encoding.anchor} - {NO_ANCHOR}
        summary = dict.fromkeys(("model", "hidden", "generations", "evaluations"), ABSENT) | {
            "train_loss": _loss(problem, fitted),
            "connections": _n_parameters(learner),
            "features": len(problem.columns),
            "inputs_used": len(read),
        }
        record = named("runs", summary) | {"selected/column": problem.columns}
        record |= assess_predictions(dataset, problem.test, tested, problem.classes)
        if dataset.classes and not hasattr(learner, "predict_proba"):
            record |= named(
                "runs", dict.fromkeys(("train_loss", "test_log_loss", "test_auc"), np.nan)
            )
        return True, record

    def _learner(self, dataset: Dataset) -> Any:
        module, classifier, regressor, _ = BASELINES[self.rival]
        kind = getattr(
            import_module(f"sklearn.{module}"), classifier if dataset.classes else regressor
        )
        learner = kind()
        if "random_state" in learner.get_params():
            learner.set_params(random_state=self.run.key(self.stage) % 2**32)
        return learner


def _problem(dataset: Dataset, split: Split) -> Problem:
    return Problem(dataset, split, Objective(), "standard")


def _inputs(problem: Problem, rows: Rows) -> Floats:
    """(rows, inputs): filled, one-hot and standardised as a network's are, but not clipped."""
    unbounded = np.full(problem.n_inputs, np.inf)
    encoding = problem.encoding._replace(low=-unbounded, high=unbounded)
    tiles = tile_rows(encoding, problem.dataset.features, rows, np.float64)
    return tiles.transpose(0, 2, 1).reshape(-1, problem.n_inputs)[: len(rows)]


def _predict(learner: Any, problem: Problem, rows: Rows) -> Values:
    """As `Model.predict`. A classifier that gives no probabilities is certain of its choice."""
    if len(rows) == 0:
        return np.zeros(0)
    inputs = _inputs(problem, rows)
    if (target := problem.target) is not None:
        anchors = target.anchors(problem.dataset.features, rows)
        return target.to_targets(learner.predict(inputs), anchors)
    if hasattr(learner, "predict_proba"):
        return learner.predict_proba(inputs)
    return np.eye(len(problem.classes))[learner.predict(inputs).astype(int)]


def _loss(problem: Problem, fitted: Values) -> float:
    """The networks' default loss on the training rows."""
    labels, target = problem.labels(problem.train), problem.target
    if target is None:
        return float(classification_metrics(labels.astype(int), fitted)["log_loss"])
    outputs = target.to_outputs(fitted, target.anchors(problem.dataset.features, problem.train))
    return float(np.square(outputs - labels).mean() * problem.loss_unit)


def _n_parameters(learner: Any) -> int:
    """Trees and kernel machines have no number that compares with connections."""
    if hasattr(learner, "coefs_"):
        return sum(map(np.count_nonzero, learner.coefs_ + learner.intercepts_))
    if hasattr(learner, "coef_"):
        return int(np.count_nonzero(learner.coef_) + np.count_nonzero(learner.intercept_))
    return ABSENT
