"""A data set as one run sees it: split, and encoded without its test rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distevo.data.encoding import Encoding, Scaling, fit_encoding
from distevo.data.table import Rows
from distevo.data.target import Anchoring, TargetScale
from distevo.errors import InputError
from distevo.training.dataset import Dataset
from distevo.training.losses import CrossEntropy, Loss
from distevo.training.objective import Objective
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet
from distevo.training.user_loss import UserFunction, UserLoss


class Partition(NamedTuple):
    dataset: Dataset
    columns: Rows
    """The features that the run may use."""
    train: TrainingSet
    validation: TrainingSet
    test: TrainingSet
    loss: Loss
    split: Split

    @property
    def encoding(self) -> Encoding:
        return self.train.encoding

    @property
    def n_inputs(self) -> int:
        return len(self.encoding.column)

    @property
    def n_outputs(self) -> int:
        return self.loss.n_outputs

    def encoded_by(self, encoding: Encoding) -> "Partition":
        train, validation, test = (
            replace(rows, encoding=encoding) for rows in (self.train, self.validation, self.test)
        )
        return self._replace(train=train, validation=validation, test=test)

    def guarded(self, should_pause: Callable[[], bool]) -> Callable[[], bool]:
        """`should_pause`, which also raises what a user's loss has raised inside a kernel."""

        def ask() -> bool:
            self.loss.raise_any_error()
            return should_pause()

        return ask


def partition(
    dataset: Dataset,
    split: Split,
    objective: Objective,
    scaling: Scaling,
    validation: float = 0.0,
    columns: Rows | None = None,
) -> Partition:
    """`validation` is the method's share of the training rows, for an objective that names none."""
    objective.check_task(bool(dataset.classes))
    table, (seen, test) = dataset.features, split.rows(dataset)
    share = validation if objective.validation is None else objective.validation
    train, held_out = split.set_aside(dataset, seen, share)
    targets = dataset.labels[seen]
    if np.ptp(targets) == 0:
        raise InputError("its training rows all have the same target. Give rows of two or more.")
    anchoring = Anchoring()
    if not dataset.classes:
        has_offsets = dataset.is_ordered or dataset.exposure is not None
        anchoring = dataset.anchoring(seen, objective.link_for(targets, has_offsets))
    columns = dataset.input_columns if columns is None else columns
    encoding = fit_encoding(table, seen, dataset.weights_of(seen), columns, scaling, anchoring)
    if len(encoding.column) == 0:
        raise InputError("no feature varies among its training rows. Add one that does.")
    # A missing exposure is one unit of it, and a missing last value is the latest in training.
    fill = 1.0 if dataset.exposure else float(targets[-1])
    target = TargetScale(0.0, 1.0, anchoring.anchor, anchoring.ratio, fill)

    def rows_at(rows: Rows) -> TrainingSet:
        weights, offsets = dataset.weights_of(rows), target.offsets(table, rows)
        return TrainingSet(table, rows, encoding, dataset.labels[rows], weights, offsets)

    loss: Loss
    if dataset.classes:
        # A class that only test rows have must not shape the network.
        loss = CrossEntropy(np.unique(targets))
    else:
        loss = objective.regression_loss(target, anchoring, rows_at(seen))
    if isinstance(objective.loss, UserFunction):
        loss = UserLoss(objective.loss, loss, rows_at(train), dataset.weights is not None)
    return Partition(
        dataset, columns, rows_at(train), rows_at(held_out), rows_at(test), loss, split
    )
