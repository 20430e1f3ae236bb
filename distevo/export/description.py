"""The one description of a model that every export is written from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distevo.data.encoding import NUMERIC, Encoding
from distevo.data.spelling import BLANKS, NA_WORDS, readings
from distevo.data.target import TargetScale
from distevo.network.model import Model
from distevo.network.units import OFF, UNITS, UnitKind

_STEEPEST_SATURATION = 4.5
"""With a greater exponent, S^n / (S^n + c) is a soft step, which reads better as a sigmoid."""


def entries_of(encoding: Encoding) -> list[Any]:
    """For each input, an `Encoding` of plain numbers."""
    return list(map(Encoding._make, zip(*(field.tolist() for field in encoding), strict=True)))


@dataclass(frozen=True, eq=False)
class Description:
    """A model without its dead units and unused columns."""

    columns: dict[str, tuple[str, ...] | None]
    """Each one's levels, if it is nominal."""
    encoding: Encoding
    kinds: list[UnitKind]
    limits: np.ndarray
    peaks: np.ndarray
    hidden: np.ndarray
    """(units, 1 + inputs)"""
    output: np.ndarray
    """(outputs, 1 + units + inputs)"""
    classes: tuple[str, ...]
    scale: TargetScale | None
    tolerance: float
    target: str
    missing: Sequence[str] | None
    """The user's own marks of a missing cell."""

    @cached_property
    def inputs(self) -> list[Any]:
        return entries_of(self.encoding)

    @cached_property
    def is_linked(self) -> np.ndarray:
        """Which inputs a node reads. The others are only factors of products."""
        weights = np.vstack([self.hidden[:, 1:], self.output[:, 1 + len(self.hidden) :]])
        return np.count_nonzero(weights, axis=0) > 0

    def factors(self, index: int) -> range:
        """The inputs that this one is the product of, with itself last."""
        first = index
        while self.inputs[first].times:
            first -= 1
        return range(first, index + 1)

    @cached_property
    def is_logarithm(self) -> np.ndarray:
        """Which inputs are the logarithm of a number, and not of a term or an indicator."""
        return self.encoding.log & (self.encoding.level == NUMERIC) & ~self.encoding.is_term

    def is_saturation(self, weights: np.ndarray) -> bool:
        """Whether the sigmoid of these weights of the inputs reads as S / (S + c)."""
        used = np.flatnonzero(weights)
        is_gentle = np.abs(weights[used]) < _STEEPEST_SATURATION
        return 1 <= len(used) <= 2 and bool((self.is_logarithm[used] & is_gentle).all())

    @property
    def missing_words(self) -> list[str]:
        return sorted(BLANKS.union(NA_WORDS if self.missing is None else self.missing))

    @property
    def missing_numbers(self) -> list[float]:
        values = {value for mark in self.missing or () for value in readings(mark).values()}
        return sorted(filter(np.isfinite, values))


def _with_saturations_from_zero(model: Description) -> Description:
    """As sigmoid(a) = 1 - sigmoid(-a), a search may find 10 - 10 * c / (c + S) for
    10 * S / (S + c). Of the two, this takes the one with the smaller constant."""
    if model.scale is None or model.scale.ratio:
        return model
    hidden, output, peaks = model.hidden.copy(), model.output.copy(), model.peaks.copy()
    for unit, kind in enumerate(model.kinds):
        constant, weight = (
            output[0, 0] + model.scale.origin / model.scale.scale,
            output[0, 1 + unit],
        )
        is_smaller = abs(constant + weight) < abs(constant)
        if kind.function == "sigmoid" and is_smaller and model.is_saturation(hidden[unit, 1:]):
            output[0, 0] += weight
            hidden[unit], output[0, 1 + unit], peaks[unit] = -hidden[unit], -weight, 1
    return replace(model, hidden=hidden, output=output, peaks=peaks)


def describe(model: Model, target: str = "y", missing: Sequence[str] | None = None) -> Description:
    # `expressed` moves the units that have an effect to the front, and keeps their order.
    kinds, outgoing = model.network.kinds[0], model.network.output[0, :, 1:]
    live = (kinds != OFF) & outgoing[:, : len(kinds)].any(axis=0)
    model = replace(model, network=model.network.expressed()).pruned()
    hidden, output, kinds = (array[0] for array in model.network[:3])
    dead = np.flatnonzero(kinds == OFF)
    description = Description(
        dict(zip(model.columns, model.levels, strict=True)),
        model.encoding,
        [UNITS[kind] for kind in np.delete(kinds, dead)],
        model.limits[live],
        model.peaks[live],
        np.delete(hidden, dead, axis=0),
        np.delete(output, 1 + dead, axis=1),
        model.classes,
        model.target,
        model.tolerance,
        target,
        missing,
    )
    return _with_saturations_from_zero(description)
