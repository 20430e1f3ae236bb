"""The end of a run: its front scored again in float64, one member picked, and that one tested."""

from collections.abc import Sequence

import numpy as np

from distevo.data.table import Rows, Values
from distevo.evolution.archive import Scored
from distevo.methods.forecasting import assess_forecasts
from distevo.methods.metrics import assess_predictions
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, describe_networks, named
from distevo.network.loss import Scores, score_all
from distevo.network.model import Model
from distevo.network.networks import Networks

_SUMMARISED = (
    "train_loss",
    "validation_loss",
    "complexity",
    "connections",
    "hidden",
    "inputs_used",
)


def conclude(problem: Problem, archive: Networks, complexity: Values | None = None) -> Arrays:
    """The record of a search. The pick has the least validation loss (paper F's point p), or
    without validation rows the least training loss. Complexity is connections unless given."""
    front = rescore(problem, archive, complexity)
    validation = losses(problem, front.networks, problem.validation)
    pick = int(np.argmin(validation if len(problem.validation) else front.scores.loss))
    held_out = [(problem.model(front.networks.take([pick])), problem.validation)]
    return describe(problem, front, validation, pick, held_out)


def rescore(problem: Problem, archive: Networks, complexity: Values | None = None) -> Scored:
    """What is left of an archive by its training loss in float64, in the user's units."""
    networks = archive.expressed().astype(np.float64)
    loss, connections = score_all(networks, problem.patterns(problem.train, np.float64))
    scores = Scores(loss * problem.loss_unit, connections if complexity is None else complexity)
    return Scored(networks, scores).front()


def losses(problem: Problem, networks: Networks, rows: Rows) -> Values:
    rows = rows[np.isfinite(problem.labels(rows))]
    if len(rows) == 0:
        return np.full(networks.size, np.nan)
    return score_all(networks, problem.patterns(rows, np.float64)).loss * problem.loss_unit


def describe(
    problem: Problem,
    front: Scored,
    validation_loss: Values,
    pick: int,
    held_out: Sequence[tuple[Model, Rows]],
) -> Arrays:
    """`held_out` pairs models like the pick with rows that did not train them."""
    record = {
        "archive/train_loss": front.scores.loss,
        "archive/validation_loss": validation_loss,
        "archive/test_loss": losses(problem, front.networks, problem.test),
        "archive/complexity": front.scores.complexity,
        "classes/label": problem.classes,
        "selected/column": problem.columns,
        "validation/row": problem.validation,
        **describe_networks(front.networks, problem.encoding),
        **named("inputs", problem.encoding._asdict()),
    }
    problem.check()
    summary = {name: record[f"archive/{name}"][pick].item() for name in _SUMMARISED}
    record |= named("runs", summary | {"model": pick, "features": len(problem.columns)})
    if problem.target is not None:
        record |= named("target", {k: np.array([v]) for k, v in problem.target._asdict().items()})
    dataset, model = problem.dataset, problem.model(front.networks.take([pick]))
    predictions = model.predict(dataset.features, problem.test)
    record |= assess_predictions(dataset, problem.test, predictions, problem.classes)
    if dataset.series is not None:
        record |= assess_forecasts(problem, model, held_out)
    return record
