"""A window without its outliers, its seasons and the effects of its outside inputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distevo.data.table import Values
from distevo.forecasting.extremes import closed_steps, gross_outliers, natural_bounds, worst_spike
from distevo.forecasting.seasons import decompose
from distevo.forecasting.windows import central_range, mean_of, ratio, shifted, zero_filled

_RECENT_WEIGHTS = (8, 4, 2, 1, 1)
_SIGNIFICANT = 6.0
"""An input has no effect unless the square of its t statistic is greater."""


class Adjustment(NamedTuple):
    """A value ahead is `size * (adjusted value * factor + offset + effect)`."""

    values: Values
    factor: Values
    offset: Values
    effect: Values
    surprise: Values
    """What the seasonal indices missed a cycle before. These four are (horizon, windows)."""
    inflation: Values
    size: Values
    low: Values
    high: Values
    """The bounds, in the series' own units."""


def least_squares(inputs: Values, targets: Values) -> tuple[Values, Values, Values]:
    """For each window: the coefficients of `inputs`, (inputs, steps, windows), their variances,
    and the residual variance, which is infinite where the complete steps are too few."""
    is_used = ~np.isnan(targets + inputs.sum(axis=0))
    design = np.ascontiguousarray(np.where(is_used, inputs, 0).transpose(2, 0, 1))
    wanted = np.where(is_used, targets, 0).T[:, :, None]
    gram = design @ design.transpose(0, 2, 1)
    sizes = np.sqrt(np.einsum("wii->wi", gram))
    scales = ratio(1, sizes[:, :, None] * sizes[:, None])
    inverse = np.linalg.inv(gram * scales + 1e-9 * np.eye(len(inputs))) * scales
    weights = inverse @ (design @ wanted)
    residuals = np.square(wanted - design.transpose(0, 2, 1) @ weights).sum(axis=(1, 2))
    freedom = is_used.sum(axis=0) - (sizes > 0).sum(axis=1)
    variance = ratio(residuals, freedom * (freedom > 2), np.inf)
    with np.errstate(invalid="ignore"):
        return weights[:, :, 0].T, np.einsum("wii->iw", inverse) * variance, variance


def _changes(values: Values) -> Values:
    """From a mean of the last few values, which is less noisy than the last alone."""
    earlier = [shifted(values, n) for n in range(1, len(_RECENT_WEIGHTS) + 1)]
    pairs = list(zip(_RECENT_WEIGHTS, earlier, strict=True))
    total, weight = (
        sum(w * zero_filled(a) for w, a in pairs),
        sum(w * ~np.isnan(a) for w, a in pairs),
    )
    return values - ratio(total, weight, np.nan)


def _effects(values: Values, drivers: Values) -> Values:
    """(steps + horizon, windows). Changes are regressed on changes, as levels that both trend
    would seem related."""
    past = drivers[:, : len(values)]
    weights, variances, _ = least_squares(np.array([*map(_changes, past)]), _changes(values))
    weights *= zero_filled(np.clip(1 - _SIGNIFICANT * ratio(variances, weights**2), 0, 1))
    centred = zero_filled(drivers - mean_of(past, axis=1)[:, None])
    return np.einsum("itw,iw->tw", centred, weights)


def _without_seasons(values: Values, seasons: Sequence[int], horizon: int) -> list[Values]:
    """The adjusted values, and the `factor`, `offset`, `surprise` and `inflation` of them all."""
    offset, surprise = np.zeros((2, horizon, values.shape[1]))
    factor, inflation = np.ones_like(offset), np.ones(values.shape[1])
    for period in (period for period in seasons if period < len(values)):
        season, phases = decompose(values, period), np.arange(horizon) % period
        offset += factor * season.offset[phases]
        surprise = factor * season.surprise[phases]
        values, factor = season.adjusted, factor * season.factor[phases]
        inflation *= season.inflation
    return [values, factor, offset, surprise, inflation]


def _without_patterns(
    values: Values, drivers: Values, seasons: Sequence[int], horizon: int
) -> list[Values]:
    """The first six fields of an `Adjustment`."""
    n_steps, effects = len(values), np.zeros((len(values) + horizon, values.shape[1]))
    if len(drivers):
        # The seasons and the effects each hide the other, so the effects are found twice.
        rough = _effects(values, drivers)[:n_steps]
        effects = _effects(_without_seasons(values - rough, seasons, 1)[0] + rough, drivers)
    adjusted, factor, offset, *rest = _without_seasons(values - effects[:n_steps], seasons, horizon)
    return [adjusted, factor, offset, effects[n_steps:], *rest]


def adjust(values: Values, drivers: Values, seasons: Sequence[int], horizon: int) -> Adjustment:
    """`drivers` are the outside inputs as numbers, (inputs, steps + horizon, windows)."""
    is_explained = np.zeros(values.shape, bool)
    for driver in drivers[:, : len(values)]:
        low, high = central_range(driver, 0.05)
        is_explained |= (driver < low - (high - low)) | (driver > high + (high - low))
    values = np.where(gross_outliers(values, seasons) & ~is_explained, np.nan, values)
    (low, high), size = natural_bounds(values), zero_filled(np.fmax.reduce(np.abs(values)))
    is_closed = closed_steps(values, seasons, horizon)
    values = np.where(is_closed[: len(values)], np.nan, ratio(values, size))
    parts = _without_patterns(values, drivers, seasons, horizon)
    # Where most values are zero, every other one would look like a spike.
    is_dense = (values == 0).sum(axis=0) < (~np.isnan(values)).sum(axis=0) / 2
    if (is_spike := worst_spike(parts[0]) & is_dense & ~is_explained).any():
        parts = _without_patterns(np.where(is_spike, np.nan, values), drivers, seasons, horizon)
    adjusted, *ahead, inflation = parts
    factor, offset, effect, surprise = (part * ~is_closed[len(values) :] for part in ahead)
    return Adjustment(adjusted, factor, offset, effect, surprise, inflation, size, low, high)
