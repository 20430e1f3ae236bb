"""The one description of a model that every export is written from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distevo.data.encoding import Encoding
from distevo.data.spelling import BLANKS, NA_WORDS, readings
from distevo.data.target import TargetScale
from distevo.network.model import Model
from distevo.network.units import OFF, UNITS, UnitKind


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

    @property
    def missing_words(self) -> list[str]:
        return sorted(BLANKS.union(NA_WORDS if self.missing is None else self.missing))

    @property
    def missing_numbers(self) -> list[float]:
        values = {value for mark in self.missing or () for value in readings(mark).values()}
        return sorted(filter(np.isfinite, values))


def describe(model: Model, target: str = "y", missing: Sequence[str] | None = None) -> Description:
    # `expressed` moves the units that have an effect to the front, and keeps their order.
    kinds, outgoing = model.network.kinds[0], model.network.output[0, :, 1:]
    live = (kinds != OFF) & outgoing[:, : len(kinds)].any(axis=0)
    model = replace(model, network=model.network.expressed()).pruned()
    hidden, output, kinds = (array[0] for array in model.network[:3])
    dead = np.flatnonzero(kinds == OFF)
    return Description(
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
