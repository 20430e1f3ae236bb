"""What a method minimises: a built-in loss or the user's own."""

import hashlib
import importlib
import inspect
import types
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from distevo.errors import InputError
from distevo.network import tiled

CLASSIFICATION_LOSS, REGRESSION_LOSS = "cross-entropy", "mse"

LOSSES = {
    CLASSIFICATION_LOSS: (tiled.CROSS_ENTROPY, 0),
    REGRESSION_LOSS: (tiled.SQUARED, 2),
    "mae": (tiled.ABSOLUTE, 1),
    "huber": (tiled.HUBER, 2),
    "quantile": (tiled.QUANTILE, 1),
    "directional": (tiled.DIRECTIONAL, 0),
}
"""Each loss's kind, and the power of the target's unit that it is measured in."""
ROBUST_LOSSES = ("mae", "huber", "quantile")
"""Those whose best fit is the same however far off an outlier lies."""

LossFunction = Callable[..., float]


@cache
def _load(module: str, function: str, source: str | None) -> LossFunction:
    if source is None:
        return getattr(importlib.import_module(module), function)
    loaded = types.ModuleType(module)
    exec(compile(source, f"{module}.py", "exec"), loaded.__dict__)
    return getattr(loaded, function)


def _source_of(thing: Any) -> str:
    try:
        return inspect.getsource(thing)
    except (OSError, TypeError):  # compiled, or typed at a prompt
        return ""


class UserLoss:
    """A function of `(y, prediction)`: a callable, or `module:function`.

    A module beside the job file travels as its source, so that workers need no shared disk.
    """

    def __init__(self, loss: str | LossFunction, folders: Sequence[Path] = ()) -> None:
        self._loss = loss
        self._source: str | None = None
        if callable(loss):
            self._name, source = (
                getattr(loss, "__qualname__", type(loss).__name__),
                _source_of(loss),
            )
        else:
            self._name, source = loss, self._find(loss, folders)
        self._digest = hashlib.sha256(source.encode()).hexdigest()[:12]

    def _find(self, name: str, folders: Sequence[Path]) -> str:
        module, _, function = name.partition(":")
        files = (folder / f"{module}.py" for folder in folders)
        try:
            if file := next((file for file in files if file.is_file()), None):
                self._source = file.read_text(encoding="utf-8-sig")
            if not callable(self.function):
                raise TypeError(f"{function} is not a function")
        except Exception as error:
            raise InputError(
                f"the `loss` {name!r} cannot be loaded: {error}. Put {module}.py beside the job "
                "file, or install it."
            ) from error
        return self._source or _source_of(importlib.import_module(module))

    @property
    def function(self) -> LossFunction:
        if callable(self._loss):
            return self._loss
        module, _, function = self._loss.partition(":")
        return _load(module, function, self._source)

    def __str__(self) -> str:
        return f"{self._name} (source {self._digest})"


class Objective(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    loss: Any = None
    """A name in `LOSSES`, or a `UserLoss`. By default, cross-entropy or MSE, as the target asks."""
    quantile: float = Field(0.5, gt=0, lt=1)
    huber: float = Field(1.0, gt=0, le=1e6)
    """Where Huber's loss turns linear, in standard deviations of the target."""
    validation: float | None = Field(None, ge=0, le=0.9)
    """The share of training rows that pick the model from the front, and do not train it."""

    @field_validator("loss")
    @classmethod
    def _known_loss(cls, loss: Any) -> Any:
        if callable(loss):
            return UserLoss(loss)
        if loss is None or isinstance(loss, UserLoss) or (isinstance(loss, str) and loss in LOSSES):
            return loss
        raise ValueError(f"choose from {', '.join(LOSSES)}, or name your own as module:function")

    @property
    def has_gradient(self) -> bool:
        return not isinstance(self.loss, UserLoss) and self.loss != "directional"

    def loss_for(self, is_classification: bool) -> str | UserLoss:
        loss = self.loss or (CLASSIFICATION_LOSS if is_classification else REGRESSION_LOSS)
        if isinstance(loss, str) and (loss == CLASSIFICATION_LOSS) != is_classification:
            target, task = (
                ("has classes", "regression")
                if is_classification
                else ("is continuous", "classification")
            )
            raise InputError(
                f"its target {target}, and the `loss` {loss!r} is for {task}. "
                f'Choose another loss, or set `task` to "{task}".'
            )
        return loss
