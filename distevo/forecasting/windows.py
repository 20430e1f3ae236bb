"""Arithmetic on windows: arrays of shape (steps, windows) that end at a forecast's origin.

NaN marks a gap, and pads a short history at the front. No window's result depends on another's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values

Marks = NDArray[np.bool_]


def ratio(numerator: Any, denominator: Any, otherwise: float = 0.0) -> Values:
    """Their quotient, or `otherwise` where the denominator is zero."""
    quotient = np.full(np.broadcast(numerator, denominator).shape, otherwise, np.float64)
    return np.divide(numerator, denominator, out=quotient, where=denominator != 0)


def zero_filled(values: Values) -> Values:
    return np.where(np.isnan(values), 0.0, values)


def mean_of(values: Values, axis: int = 0) -> Values:
    """The mean of what is recorded, or NaN if nothing is."""
    return ratio(zero_filled(values).sum(axis), (~np.isnan(values)).sum(axis), np.nan)


def central_range(values: Values, tail: float) -> tuple[Values, Values]:
    """The extremes that are left without this share, and at least one value, at either end."""
    ordered, last = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0) - 1
    left_out = np.clip(np.floor(tail * last), 1, last // 2).astype(np.intp)
    low, high = np.take_along_axis(ordered, np.stack([left_out, last - left_out]), axis=0)
    return low, high


def shifted(values: NDArray[Any], steps: int, padding: Any = np.nan) -> NDArray[Any]:
    """The value `steps` before each, or after it if that is negative."""
    moved = np.full_like(values, padding)
    if 0 < steps < len(values):
        moved[steps:] = values[:-steps]
    elif 0 < -steps < len(values):
        moved[:steps] = values[-steps:]
    return moved


def by_cycle(values: NDArray[Any], period: int) -> Values:
    """(cycles, period, windows), with zeros in front. The step after the last has the phase 0."""
    padding = np.zeros((-len(values) % period, values.shape[1]))
    return np.vstack([padding, values]).reshape(-1, period, values.shape[1])


def slope(values: Values, decay: float = 1.0) -> Values:
    """Of the least-squares line, in which each step counts `decay` times as much as the next."""
    ages = np.arange(len(values), dtype=np.float64)[::-1, None]
    weights = ~np.isnan(values) * decay**ages
    times = ratio((weights * ages).sum(axis=0), weights.sum(axis=0)) - ages
    centred = zero_filled(values - mean_of(values))
    variance = (weights * times**2).sum(axis=0)
    # One value leaves only a rounding error for the variance.
    return ratio((weights * times * centred).sum(axis=0), variance * (variance > 1e-9))
