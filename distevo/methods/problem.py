"""A data set as one run sees it: split, encoded without its test rows, and ready to be scored."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.encoding import (
    NO_ANCHOR,
    Anchoring,
    Scaling,
    TargetScale,
    fit_encoding,
    fit_target,
    relative,
)
from distevo.data.table import Rows, Values
from distevo.errors import InputError
from distevo.forecasting.series import TARGET
from distevo.forecasting.trend import choose_anchoring, rounding_of
from distevo.methods.objective import LOSSES, ROBUST_LOSSES, Objective, UserLoss
from distevo.network.model import Model, softmax, tile_rows
from distevo.network.networks import Floats, Networks
from distevo.network.tiled import (
    CALLBACK,
    DIRECTIONAL,
    QUANTILE,
    Callback,
    TiledSet,
    in_tiles,
    new_tiled_set,
)
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

_OUTLYING = 10
_FURTHEST = 100
"""Under a robust loss, the search sees no target further out than this many SDs."""


def without_outliers(values: Values) -> Values:
    """Clipped to some 35 standard deviations, as judged by the middle nine tenths."""
    low, high = (
        np.quantile(values, 0.05, method="higher"),
        np.quantile(values, 0.95, method="lower"),
    )
    reach = _OUTLYING * (high - low) or np.inf
    return np.clip(values, low - reach, high + reach)


class Problem:
    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        objective: Objective,
        scaling: Scaling,
        validation: float = 0.0,
        columns: Rows | None = None,
    ) -> None:
        """`validation` is the method's share, for an objective that names none."""
        self.dataset, self._objective = dataset, objective
        self.loss = objective.loss_for(bool(dataset.classes))
        self.seen, self.test = split.rows(dataset)
        """All that the run may learn from, and the rest."""
        share = validation if objective.validation is None else objective.validation
        self.train, self.validation = split.set_aside(dataset, self.seen, share)
        table, labels = dataset.features, dataset.labels[self.seen]
        if len(np.unique(labels)) < 2:
            raise InputError(
                "its training rows all have the same target. Give rows of two or more."
            )
        self.columns = np.arange(len(table.names)) if columns is None else columns
        self.anchoring = self._choose_anchoring()
        self.encoding = fit_encoding(table, self.seen, self.columns, scaling, self.anchoring)
        if len(self.encoding.column) == 0:
            raise InputError("no feature varies among its training rows. Add one that does.")
        # A class that only test rows have must not shape the network.
        self.classes = np.unique(labels) if dataset.classes else np.zeros(0, np.int32)
        self.target = None if dataset.classes else self._fit_target(labels)
        self._callbacks: list[Callback] = []

    def _fit_target(self, labels: Values) -> TargetScale:
        table = self.dataset.features
        target = fit_target(table, self.seen, labels, self.anchoring)
        values = relative(labels, target.anchors(table, self.seen), target.ratio)
        if self.loss in ROBUST_LOSSES and ((tamed := without_outliers(values)) != values).any():
            # In units of an SD that one outlier has made, all the other rows would look alike.
            return target._replace(origin=float(tamed.mean()), scale=float(tamed.std()))
        if target.anchor != NO_ANCHOR and target.scale < rounding_of(labels, target.ratio):
            # Equal changes: in units this much larger, their rounding errors are not learnt.
            return target._replace(scale=1e6 * target.scale)
        return target

    def _choose_anchoring(self) -> Anchoring:
        if (series := self.dataset.series) is None:
            return Anchoring()
        lags = self.dataset.features.values[: series.n_target_lags, self.seen]
        targets, times = self.dataset.labels[self.seen], series.times[self.seen]
        return choose_anchoring(series.trend, lags, targets, times)

    @property
    def n_inputs(self) -> int:
        return len(self.encoding.column)

    @property
    def n_outputs(self) -> int:
        return max(1, len(self.classes) - 1)

    @cached_property
    def loss_unit(self) -> float:
        """What the kernels' losses, which are about 1 for a poor network, are multiplied by."""
        if isinstance(self.loss, UserLoss):
            size = abs(self._user_loss(self.train)(np.zeros((self.n_outputs, len(self.train)))))
            return size if 0 < size < np.inf else 1.0
        return self.target.scale ** LOSSES[self.loss][1] if self.target else 1.0

    def model(self, network: Networks) -> Model:
        """A batch of one network, made to read the data set's table."""
        table, names = self.dataset.features, tuple(self.dataset.classes[c] for c in self.classes)
        plain = network.expressed().astype(np.float64)
        return Model(table.names, table.levels, self.encoding, plain, names, self.target)

    def labels(self, rows: Rows) -> Values:
        """What the network should output, or the class's place; NaN where it cannot."""
        labels = self.dataset.labels[rows]
        if self.target is None:
            return np.where(
                np.isin(labels, self.classes), self.classes.searchsorted(labels), np.nan
            )
        return self.target.to_outputs(labels, self.target.anchors(self.dataset.features, rows))

    def patterns(self, rows: Rows, dtype: DTypeLike = np.float32, smooth: bool = False) -> TiledSet:
        """`rows` under the run's loss. With `smooth`, one that has no gradient gives way to the
        default loss."""
        loss = self.loss
        if smooth and not self._objective.has_gradient:
            loss = Objective().loss_for(self.target is None)
        kind = LOSSES[loss][0] if isinstance(loss, str) else CALLBACK
        parameter = self._objective.quantile if kind == QUANTILE else self._objective.huber
        weights = None if self.dataset.weights is None else self.dataset.weights[rows]
        tiles = tile_rows(self.encoding, self.dataset.features, rows, dtype)
        shares = None if weights is None else weights / weights.mean()
        labels = self.labels(rows)
        if loss in ROBUST_LOSSES and dtype == np.float32:  # else one error hides the search's gains
            labels = np.clip(labels, -_FURTHEST, _FURTHEST)
        tiled = new_tiled_set(tiles, labels, kind, parameter, shares)
        if isinstance(loss, UserLoss):
            function, unit = self._user_loss(rows), self.loss_unit
            callback = Callback(lambda f: function(f) / unit, tiled, self.n_outputs, len(rows))
            self._callbacks.append(callback)
            return callback.tiled
        if kind == DIRECTIONAL:
            return tiled._replace(references=in_tiles(self._no_change(rows), tiles))
        return tiled

    def guarded(self, should_pause: Callable[[], bool]) -> Callable[[], bool]:
        """`should_pause`, which also raises what a user's loss has raised inside a kernel."""

        def ask() -> bool:
            self.check()
            return should_pause()

        return ask

    def check(self) -> None:
        for callback in self._callbacks:
            callback.check()

    def _no_change(self, rows: Rows) -> Values:
        """The output that predicts a series' last value, or else zero."""
        assert self.target is not None
        table = self.dataset.features
        last = np.zeros(len(rows)) if self.dataset.series is None else table.values[TARGET, rows]
        return self.target.to_outputs(last, self.target.anchors(table, rows))

    def _user_loss(self, rows: Rows) -> Callable[[Floats], float]:
        assert isinstance(self.loss, UserLoss)
        function, target, weights = self.loss.function, self.target, self.dataset.weights
        extras = {} if weights is None else {"sample_weight": weights[rows]}
        y: NDArray[Any] = self.dataset.labels[rows] if target else self.labels(rows).astype(int)
        y.flags.writeable = False
        if target is None:
            return lambda outputs: float(function(y, softmax(outputs), **extras))
        anchors = target.anchors(self.dataset.features, rows)
        return lambda outputs: float(function(y, target.to_targets(outputs[0], anchors), **extras))
