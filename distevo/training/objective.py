"""The settings that say what a method minimises, and the loss that they stand for."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from distevo.data.target import NO_ANCHOR, Anchoring, TargetScale
from distevo.errors import InputError
from distevo.training.dataset import Link
from distevo.training.link import WIDE_RATIO, spread_ratio
from distevo.training.regression import (
    AbsoluteError,
    Directional,
    Huber,
    Pinball,
    Regression,
    SquaredError,
    Tweedie,
)
from distevo.training.training_set import TrainingSet
from distevo.training.user_loss import UserFunction

CLASSIFICATION_LOSS = "cross-entropy"
_ROBUST_LOSSES = ("mae", "huber", "quantile")
_DEVIANCES = ("poisson", "gamma", "tweedie")
LOSSES = (CLASSIFICATION_LOSS, "mse", *_ROBUST_LOSSES, "directional", *_DEVIANCES)

_GAMMA_RATIO = 300
"""With this ratio between the 99th and 1st percentiles, small amounts count as much as large."""
_USUAL_POWER = 1.5


class Objective(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    loss: Any = None
    """A name in `LOSSES`, or a `UserFunction`. By default, the one that suits the target."""
    link: Link = "auto"
    quantile: float = Field(0.5, gt=0, lt=1)
    huber: float = Field(1.0, gt=0, le=1e6)
    """Where Huber's loss turns linear, in standard deviations of the target."""
    power: float = Field(_USUAL_POWER, ge=1, le=3)
    """The Tweedie deviance is for a variance that grows as the mean to this power."""
    validation: float | None = Field(None, ge=0, le=0.9)
    """The share of training rows that pick the model from the front, and do not train it."""

    @field_validator("loss")
    @classmethod
    def _known_loss(cls, loss: Any) -> Any:
        if callable(loss):
            return UserFunction(loss)
        if isinstance(loss, UserFunction | None) or (isinstance(loss, str) and loss in LOSSES):
            return loss
        raise ValueError(f"choose from {', '.join(LOSSES)}, or name your own as module:function")

    @model_validator(mode="after")
    def _link_suits_loss(self) -> Self:
        if self.loss in _DEVIANCES and self.link == "identity":
            raise ValueError(f"the `loss` {self.loss!r} needs a log link. Leave `link` out")
        if self.power != _USUAL_POWER and self.loss != "tweedie":
            raise ValueError('`power` is for the Tweedie deviance. Set `loss` to "tweedie"')
        return self

    @property
    def has_gradient(self) -> bool:
        return not isinstance(self.loss, UserFunction) and self.loss != "directional"

    def check_task(self, has_classes: bool) -> None:
        if isinstance(self.loss, str) and (self.loss == CLASSIFICATION_LOSS) != has_classes:
            target = "has classes" if has_classes else "is continuous"
            task = "regression" if has_classes else "classification"
            raise InputError(
                f"its target {target}, and the `loss` {self.loss!r} is for {task}. "
                f'Choose another loss, or set `task` to "{task}".'
            )
        if has_classes and self.link != "auto":
            raise InputError(
                "its target has classes, and `link` is for regression. Leave it out, or set "
                '`task` to "regression".'
            )

    def link_for(self, targets: np.ndarray, has_offsets: bool) -> Link:
        """The link that the settings call for, or "auto" if the data set may choose."""
        if self.loss in _DEVIANCES:
            return "log"
        if self.link != "auto" or has_offsets:
            return self.link
        # These ask for errors in the target's own units, or would need the logarithm of zero.
        is_plain = self.loss in ("mse", "directional")
        return (
            "identity"
            if is_plain or (self.loss in _ROBUST_LOSSES and targets.min() <= 0)
            else "auto"
        )

    def regression_loss(
        self, target: TargetScale, anchoring: Anchoring, rows: TrainingSet
    ) -> Regression:
        """The built-in loss, fitted to the training rows. For a user's loss, the default one."""
        is_of_means = target.ratio and not anchoring.fits_logarithms
        loss: Regression
        match self.loss:
            case "mae":
                loss = AbsoluteError(target)
            case "huber":
                loss = Huber(target, self.huber)
            case "quantile":
                loss = Pinball(target, self.quantile)
            case "directional":
                if target.ratio and anchoring.reference == NO_ANCHOR:
                    raise InputError("a log link predicts one sign only. Choose another `loss`.")
                loss = Directional(target, reference=anchoring.reference)
            case "poisson" | "gamma" | "tweedie":
                loss = Tweedie(target, {"poisson": 1.0, "gamma": 2.0}.get(self.loss, self.power))
            case "mse" if is_of_means:
                loss = Tweedie(target, 0.0)
            case _:
                loss = (
                    Tweedie(target, _default_power(target, rows))
                    if is_of_means
                    else SquaredError(target)
                )
        return loss.fitted(rows)


def _default_power(target: TargetScale, rows: TrainingSet) -> float:
    """Gamma for positive amounts of very different sizes, between gamma and Poisson for wide
    amounts with zeros, and else Poisson."""
    if target.anchor == NO_ANCHOR and rows.targets.min() > 0:
        return 2.0 if spread_ratio(rows.targets, rows.weights) >= _GAMMA_RATIO else 1.0
    has_zeros_among_amounts = (
        rows.targets.min() == 0 and spread_ratio(rows.targets, rows.weights) >= WIDE_RATIO
    )
    return _USUAL_POWER if has_zeros_among_amounts else 1.0
