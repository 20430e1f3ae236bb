"""What every loss can do, and cross-entropy. A loss is fitted to one run's training rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.table import Values
from distevo.data.target import TargetScale
from distevo.network.lanes import LANES
from distevo.network.model import softmax
from distevo.network.networks import Floats
from distevo.network.tiled import (
    CROSS_ENTROPY,
    SOFT_CROSS_ENTROPY,
    TiledSet,
    by_row,
    columns_in_tiles,
    new_tiled_set,
)
from distevo.training.training_set import TrainingSet

_LEAST_PROBABILITY = 5e-5
FORMULA_ERROR = 0.01
"""The share by which a printed formula may miss a training row's prediction."""


class Loss(ABC):
    """It owns its link and domain, the target's scaling, its kernel and its curvature.

    Outputs are those of one network, (outputs, rows), in the units that it is trained in.
    """

    target: TargetScale | None = None
    """Only for a regression."""
    classes: NDArray[np.int32] = np.zeros(0, np.int32)
    """The positions of the data set's classes that training has."""
    is_robust = False
    """Whether its best fit is the same however far off an outlier lies."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Two runs' losses can be compared if they have the same name."""

    @property
    def n_outputs(self) -> int:
        return max(1, len(self.classes) - 1)

    @property
    def unit(self) -> float:
        """The kernels' losses are about 1 for a poor network. Times this, they are the user's."""
        return 1.0

    @property
    def smooth(self) -> "Loss":
        """The loss whose gradient is followed: this one, if it has a gradient."""
        return self

    @property
    def student(self) -> "Loss":
        """The loss under which a student learns a teacher's soft targets."""
        return self

    @abstractmethod
    def is_defined(self, rows: TrainingSet) -> NDArray[np.bool_]:
        """Which of the rows have a target in its domain."""

    def tiled(self, rows: TrainingSet, dtype: DTypeLike = np.float32) -> TiledSet:
        """The rows, laid out for this loss's kernel."""
        return self.lay_out(rows, rows.tiles(dtype))

    @abstractmethod
    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        """`tiled`, for rows whose inputs are already in these tiles."""

    @abstractmethod
    def predictions(self, outputs: Floats, rows: TrainingSet) -> Values:
        """As `Model.predict` gives them."""

    def as_predicted(self, outputs: Floats, rows: TrainingSet) -> Floats:
        """The outputs, held where a model holds its predictions."""
        return outputs

    @abstractmethod
    def tamed(self, outputs: Floats, rows: TrainingSet) -> Floats:
        """The outputs without values so extreme that one row would outweigh all the others."""

    @abstractmethod
    def tolerances(self, outputs: Floats, rows: TrainingSet) -> Values:
        """For outputs of shape (networks, outputs, rows): each network's `Model.tolerance`."""

    @abstractmethod
    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        """A teacher's predictions, each moved a share `trust` of the way to its row's target."""

    def derivatives(self, outputs: Floats, tiled: TiledSet) -> tuple[Floats, Floats]:
        """Each row's weighted loss's gradient and expected curvature in each output. Only the
        losses that students learn under have them."""
        raise NotImplementedError

    def curvature_root(
        self, outputs: Floats, targets: Floats, random: np.random.Generator
    ) -> Floats:
        """For each row, a vector whose outer product is, on average, the Hessian of the kernel's
        loss in the outputs. Only the losses that students learn under have one."""
        raise NotImplementedError

    def raise_any_error(self) -> None:  # noqa: B027, only a user's loss can fail
        """Raise what the loss raised inside a kernel, if anything."""


class CrossEntropy(Loss):
    """Under a softmax whose last class has the output zero (paper T, equations 1 and 2)."""

    def __init__(self, classes: NDArray[np.int32]) -> None:
        self.classes = classes

    @property
    def name(self) -> str:
        return "cross-entropy"

    def is_defined(self, rows: TrainingSet) -> NDArray[np.bool_]:
        return np.isin(rows.targets, self.classes)

    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        if rows.targets.ndim == 1:
            positions = self.classes.searchsorted(rows.targets)
            return new_tiled_set(tiles, positions, rows.weights, CROSS_ENTROPY)
        tiled = new_tiled_set(tiles, np.zeros(0), rows.weights, SOFT_CROSS_ENTROPY)
        references = columns_in_tiles(rows.targets.T[:-1], tiles.dtype)
        return tiled._replace(references=references.reshape(-1, LANES))

    def predictions(self, outputs: Floats, rows: TrainingSet) -> Values:
        return softmax(outputs)

    def tamed(self, outputs: Floats, rows: TrainingSet) -> Floats:
        logs = np.log(np.maximum(softmax(outputs), _LEAST_PROBABILITY)).T
        return (logs[:-1] - logs[-1]).astype(outputs.dtype)

    def tolerances(self, outputs: Floats, rows: TrainingSet) -> Values:
        # With several scores, a probability's numerator and denominator can err in opposite ways.
        return np.full(len(outputs), np.log1p(FORMULA_ERROR) / min(2, self.n_outputs))

    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        probabilities = softmax(outputs) * (1 - trust[:, None])
        probabilities[np.arange(len(rows)), self.classes.searchsorted(rows.targets)] += trust
        return probabilities

    def curvature_root(
        self, outputs: Floats, targets: Floats, random: np.random.Generator
    ) -> Floats:
        probabilities = softmax(outputs).T
        signed = np.sqrt(probabilities) * random.choice([-1, 1], probabilities.shape)
        return (signed - probabilities * signed.sum(axis=0))[:-1]

    def derivatives(self, outputs: Floats, tiled: TiledSet) -> tuple[Floats, Floats]:
        targets, weights = by_row(tiled, outputs.shape[1])
        probabilities = softmax(outputs).T[:-1]
        errors = probabilities - (targets == np.arange(len(outputs))[:, None])
        return weights * errors, weights * probabilities * (1 - probabilities)
