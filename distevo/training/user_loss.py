"""A loss that the user wrote in Python."""

import hashlib
import importlib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.network.networks import Floats
from distevo.network.tiled import Callback, TiledSet
from distevo.training.losses import Loss
from distevo.training.training_set import TrainingSet
from distevo.training.user_modules import Source, find_sources, import_from_sources

LossFunction = Callable[..., float]


def _source_of(thing: Any) -> str:
    try:
        return inspect.getsource(thing)
    except (OSError, TypeError):  # compiled, or typed at a prompt
        return ""


class UserFunction:
    """A function of `(y, prediction)`: a callable, or `module:function`.

    Modules beside the job file travel as their source, so that workers need no shared disk.
    """

    def __init__(self, loss: str | LossFunction, folders: Sequence[Path] = ()) -> None:
        self._loss = loss
        self._sources: dict[str, Source] = {}
        if callable(loss):
            self._name, source = (
                getattr(loss, "__qualname__", type(loss).__name__),
                _source_of(loss),
            )
        else:
            self._name, source = loss, self._find(loss, folders)
        self._digest = hashlib.sha256(source.encode()).hexdigest()[:12]

    def _find(self, name: str, folders: Sequence[Path]) -> str:
        """Returns the text that the digest is taken of."""
        module, _, function = name.partition(":")
        try:
            self._sources = find_sources(module, folders)
            if not callable(self.function):
                raise TypeError(f"{function} is not a function")
        except Exception as error:
            raise InputError(
                f"the `loss` {name!r} cannot be loaded: {error}. Put {module}.py beside the job "
                "file, with the modules that it imports, or install it."
            ) from error
        if not self._sources:
            return _source_of(importlib.import_module(module))
        imported = (
            f"\0{each}\0{source.text}" for each, source in self._sources.items() if each != module
        )
        return self._sources[module].text + "".join(imported)

    @property
    def function(self) -> LossFunction:
        if callable(self._loss):
            return self._loss
        module, _, function = self._loss.partition(":")
        if self._sources:
            return getattr(import_from_sources(module, self._sources), function)
        return getattr(importlib.import_module(module), function)

    def __str__(self) -> str:
        return f"{self._name} (source {self._digest})"


class UserLoss(Loss):
    """The kernels call the function back. All else is as under `default`, which is the loss that
    the run would have had, and whose gradient is followed."""

    def __init__(
        self, user: UserFunction, default: Loss, training: TrainingSet, is_weighted: bool
    ) -> None:
        self._user, self._default, self._is_weighted = user, default, is_weighted
        self.target, self.classes = default.target, default.classes
        self._callbacks: list[Callback] = []
        size = abs(self._of_outputs(training)(np.zeros((self.n_outputs, len(training)))))
        self._unit = size if 0 < size < np.inf else 1.0

    @property
    def name(self) -> str:
        return str(self._user)

    @property
    def unit(self) -> float:
        return self._unit

    @property
    def smooth(self) -> Loss:
        return self._default

    @property
    def student(self) -> Loss:
        return self._default.student

    def is_defined(self, rows: TrainingSet) -> NDArray[np.bool_]:
        return self._default.is_defined(rows)

    def lay_out(self, rows: TrainingSet, tiles: Floats) -> TiledSet:
        function, unit = self._of_outputs(rows), self._unit
        tiled = self._default.lay_out(rows, tiles)
        callback = Callback(lambda each: function(each) / unit, tiled, self.n_outputs, len(rows))
        self._callbacks.append(callback)
        return callback.tiled

    def predictions(self, outputs: Floats, rows: TrainingSet) -> Values:
        return self._default.predictions(outputs, rows)

    def tamed(self, outputs: Floats, rows: TrainingSet) -> Floats:
        return self._default.tamed(outputs, rows)

    def tolerances(self, outputs: Floats, rows: TrainingSet) -> Values:
        return self._default.tolerances(outputs, rows)

    def soft_targets(self, outputs: Floats, rows: TrainingSet, trust: Values) -> NDArray[Any]:
        return self._default.soft_targets(outputs, rows, trust)

    def raise_any_error(self) -> None:
        for callback in self._callbacks:
            callback.check()

    def _of_outputs(self, rows: TrainingSet) -> Callable[[Floats], float]:
        function, predict = self._user.function, self._default.predictions
        extras = {"sample_weight": rows.weights} if self._is_weighted else {}
        y = rows.targets.copy() if self.target else self.classes.searchsorted(rows.targets)
        y.flags.writeable = False
        return lambda outputs: float(function(y, predict(outputs, rows), **extras))
