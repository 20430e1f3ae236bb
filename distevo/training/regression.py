"""The losses of a regression."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR, TargetScale, relative, rounding_of
from distevo.errors import InputError
from distevo.network import tiled as kernels
from distevo.network.loss import score_outputs
from distevo.network.networks import Floats
from distevo.network.tiled import TiledSet, by_row, columns_in_tiles, in_tiles, new_tiled_set
from distevo.training.losses import FORMULA_ERROR, Loss
from distevo.training.training_set import TrainingSet

_OUTLYING = 10
_FURTHEST = 100
"""Under a robust loss, the search sees no target further out than this many SDs."""
_NEGLIGIBLE = 1e-20
"""A target whose share of a deviance is smaller counts as zero, as float32 could not hold it."""


def without_outliers(values: Values, weights: Values) -> Values:
    """Clipped to some 35 standard deviations, as judged by the middle nine tenths."""
    # At least one row is left out at either end, however few there are.
    tail = min(0.5, 0.05 + 1 / len(values))
    low, high = weighted.quantiles(values, weights, tail, 1 - tail)
    reach = _OUTLYING * (high - low) or np.inf
    return np.clip(values, low - reach, high + reach)


@dataclass(eq=False)
class Regression(Loss):
    target: TargetScale = field()
    parameter: float = 0.0

    def fitted(self, rows: TrainingSet) -> Self:
        """With the target's origin, scale and bounds set from these training rows."""
        if not (is_defined := self.is_defined(rows)).all():
            raise InputError(
                f"its target has the value {rows.targets[~is_defined][0]:g}, which the loss "
                f"{self.name!r} is not defined for. Choose another `loss` or `link`."
            )
        # A target that keeps to one side of zero is never predicted on the other.
        low = 0.0 if rows.targets.min() >= 0 and not self.target.ratio else -np.inf
        high = 0.0 if rows.targets.max() <= 0 else np.inf
        return replace(self, target=self.target._replace(low=low, high=high))._scaled(rows)

    def _scaled(self, rows: TrainingSet) -> Self:
        values = relative(rows.targets, rows.offsets, self.target.ratio)
        if self.is_robust:
            # In units of an SD that one outlier has made, all the other rows would look alike.
            values = without_outliers(values, rows.weights)
        origin, scale = weighted.mean(values, rows.weights), weighted.std(values, rows.weights)
        if self.target.anchor != NO_ANCHOR and scale < rounding_of(rows.targets, self.target.ratio):
            # The changes are all equal. In much larger units, their rounding errors are not learnt.
            scale *= 1e6
        return replace(self, target=self.target._replace(origin=origin, scale=scale or 1.0))

    def ideal_outputs(self, rows: TrainingSet) -> Values:
        """The outputs that would predict the rows' targets."""
        return self.target.to_outputs(rows.targets, rows.offsets)

    def is_defined(self, rows: TrainingSet) -> NDArray[np.bool_]:
        return np.isfinite(self.ideal_outputs(rows))

    def predictions(self, outputs: Floats, rows: TrainingSet) -> Values:
        return self.target.to_targets(outputs[0], rows.offsets)

    def as_predicted(self, outputs: Floats, rows: TrainingSet) -> Floats:
        target = self.target
        low, high = (target.to_outputs(bound, rows.offsets) for bound in (target.low, target.high))
        # Under a log link, a bound that is not positive is NaN here, and holds nothing.
        held = np.fmax(outputs, low, dtype=outputs.dtype)
        return np.fmin(held, high, out=held)

    def tamed(self, outputs: Floats, rows: TrainingSet) -> Floats:
        """No further from the targets' range than that is wide."""
        ideal = np.append(self.ideal_outputs(rows), 0)
        width = np.ptp(ideal[np.isfinite(ideal)])
        return np.clip(outputs, ideal.min() - width, ideal.max() + width, dtype=outputs.dtype)

    def tolerances(self, outputs: Floats, rows: TrainingSet) -> Values:
        if self.target.ratio:
            return np.full(len(outputs), np.log1p(FORMULA_ERROR))
        predictions = self.target.to_targets(outputs[:, 0], rows.offsets)
        # Where predictions reach or cross zero, no error is small beside all of them.
        nearest = np.maximum(predictions.min(axis=1), -predictions.max(axis=1))
        spread = min(self.target.scale, weighted.std(rows.targets, rows.weights) or np.inf)
        return FORMULA_ERROR * np.where(nearest > 0, np.minimum(nearest, spread), spread)

    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        # Between rows a product unit may explode, and one such target would outweigh all others.
        return self.predictions(self.tamed(outputs, rows), rows)


@dataclass(eq=False)
class _OfResidual(Regression):
    """A function of the difference between the score and the target on the link's scale."""

    title: ClassVar[str]
    kernel: ClassVar[int]
    degree: ClassVar[int]
    """The power of the target's unit that it is measured in."""

    @property
    def name(self) -> str:
        parameter = f" {self.parameter:g}" if self.parameter else ""
        return self.title + parameter + (" of logarithms" if self.target.ratio else "")

    @property
    def unit(self) -> float:
        return self.target.scale**self.degree

    @property
    def student(self) -> Loss:
        return SquaredError(self.target)

    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        ideal = self.ideal_outputs(rows)
        if self.is_robust and tiles.dtype == np.float32:
            # Otherwise one huge error would hide the search's gains in its rounding.
            ideal = np.clip(ideal, -_FURTHEST, _FURTHEST)
        return new_tiled_set(tiles, ideal, rows.weights, self.kernel, self.parameter)


class SquaredError(_OfResidual):
    title, kernel, degree = "mse", kernels.SQUARED, 2

    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        taught = self.tamed(outputs, rows)
        return self.predictions(taught + trust * (self.ideal_outputs(rows) - taught), rows)

    def curvature_root(
        self, outputs: Floats, targets: Floats, random: np.random.Generator
    ) -> Floats:
        return np.full_like(outputs, np.sqrt(2))

    def derivatives(self, outputs: Floats, tiled: TiledSet) -> tuple[Floats, Floats]:
        targets, weights = by_row(tiled, outputs.shape[1])
        return 2 * weights * (outputs - targets), 2 * weights[None]


class AbsoluteError(_OfResidual):
    title, kernel, degree, is_robust = "mae", kernels.ABSOLUTE, 1, True


class Huber(_OfResidual):
    """Its parameter is where it turns linear, in standard deviations of the target."""

    title, kernel, degree, is_robust = "huber", kernels.HUBER, 2, True


class Pinball(_OfResidual):
    """Its parameter is the quantile."""

    title, kernel, degree, is_robust = "quantile", kernels.QUANTILE, 1, True


@dataclass(eq=False)
class Directional(_OfResidual):
    """The share of rows that are predicted on the wrong side of their reference value."""

    reference: int = NO_ANCHOR
    """The column that holds it, if it is not zero."""
    title, kernel, degree = "directional", kernels.DIRECTIONAL, 0

    @property
    def smooth(self) -> Loss:
        return SquaredError(self.target)

    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        values = (
            0.0 if self.reference == NO_ANCHOR else rows.table.values[self.reference, rows.rows]
        )
        references = in_tiles(self.target.to_outputs(values, rows.offsets), tiles)
        return super().lay_out(rows, tiles)._replace(references=references)


@dataclass(eq=False)
class Tweedie(Regression):
    """The deviance of a mean under a log link, where the variance grows as the mean to the power
    `parameter`: 0 is the squared error, 1 Poisson's deviance and 2 the gamma deviance."""

    null_deviance: float = 1.0
    """That of the best constant."""

    @property
    def name(self) -> str:
        usual = {0.0: "mse", 1.0: "poisson", 2.0: "gamma"}
        return usual.get(self.parameter, f"tweedie {self.parameter:g}")

    @property
    def unit(self) -> float:
        return self.null_deviance

    def is_defined(self, rows: TrainingSet) -> NDArray[np.bool_]:
        in_domain = rows.targets > 0 if self.parameter >= 2 else rows.targets >= 0
        return in_domain & (rows.offsets > 0)

    def _scaled(self, rows: TrainingSet) -> Self:
        """The output 0 is the best constant, and the loss curves there as a squared error does."""
        exponent, rates = 2 - self.parameter, rows.targets / rows.offsets
        rate = weighted.mean(rates, rows.weights * rows.offsets**exponent)
        information = weighted.mean((rate * rows.offsets) ** exponent, rows.weights)
        target = self.target._replace(origin=float(np.log(rate)), scale=1.0)
        centred = replace(self, target=target, null_deviance=information)
        constant = np.zeros((1, 1, len(rows)))
        tiled = centred.lay_out(rows, columns_in_tiles(constant[0], np.float64))
        # Targets that the offsets alone predict leave no deviance to scale by.
        variance = max(float(score_outputs(constant, tiled)[0]), 1e-12)
        target = target._replace(scale=float(np.sqrt(variance)))
        return replace(self, target=target, null_deviance=variance * information)

    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        """The kernel gives a deviance over y^(2 - power), so that factor joins the weights."""
        exponent, usual = 2 - self.parameter, self.target.to_targets(np.zeros(1), rows.offsets)
        is_positive = (rows.targets / usual) ** max(exponent, 0) > _NEGLIGIBLE
        targets = np.where(is_positive, rows.targets, usual)
        ideal = self.target.to_outputs(targets, rows.offsets)
        tiled = new_tiled_set(tiles, ideal, rows.weights, kernels.TWEEDIE, self.parameter)
        weights = rows.weights / rows.weights.mean() * targets**exponent / self.null_deviance
        return tiled._replace(
            weights=in_tiles(weights, tiles),
            references=in_tiles(is_positive, tiles),
            scale=self.target.scale,
        )

    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        means = super().soft_targets(outputs, rows, trust)
        return means + trust * (rows.targets - means)

    def curvature_root(
        self, outputs: Floats, targets: Floats, random: np.random.Generator
    ) -> Floats:
        errors = np.clip(self.target.scale * (outputs - targets), -30, 30)
        return np.sqrt(2) * self.target.scale * np.exp((1 - self.parameter / 2) * errors)

    def derivatives(self, outputs: Floats, tiled: TiledSet) -> tuple[Floats, Floats]:
        (targets, weights), scale = by_row(tiled, outputs.shape[1]), self.target.scale
        errors = np.clip(scale * (outputs - targets), -30, 30)
        is_positive = tiled.references.ravel()[: len(targets)]
        curvatures = 2 * scale**2 * weights * np.exp((2 - self.parameter) * errors)
        return curvatures / scale * (1 - is_positive * np.exp(-errors)), curvatures
