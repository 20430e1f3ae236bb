"""Seasonal indices by classical decomposition, shrunk as far as cross-validation asks."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from distevo.data.table import Values
from distevo.forecasting.windows import by_cycle, mean_of, ratio, zero_filled

_DECAYS = (1.0, 0.7)
"""How much a cycle may count beside the one after it."""
_LONG = 30
"""A longer cycle may have its indices averaged over neighbouring steps."""
_MOST_EVIDENCE, _TEMPERING, _MULTIPLICATIVE_PRIOR = 60, 0.1, 0.5
_LEAST_FACTOR = 0.1
"""A value that would be divided by less says little of the level, and counts as a gap."""


class Season(NamedTuple):
    """A value is its adjusted value times `factor`, plus `offset`."""

    adjusted: Values
    factor: Values
    offset: Values
    surprise: Values
    """What the indices missed in the last cycle. These three are (period, windows), from the step
    after the last."""
    inflation: Values
    """How much larger new errors will be than those that the indices were fitted to."""


class _Indices(NamedTuple):
    indices: Values
    """(cycles, period, windows), already shrunk."""
    shrinkage: Values
    log_error: Values


def _trend(values: Values, period: int) -> tuple[Values, Values]:
    """The centred moving average of a cycle, carried to the ends along its slope, and flat."""
    is_recorded, steps = ~np.isnan(values), np.arange(len(values))[:, None]
    sums, counts = (
        np.vstack([np.zeros(values.shape[1]), a.cumsum(axis=0)])
        for a in (zero_filled(values), is_recorded)
    )
    means = ratio(sums[period:] - sums[:-period], counts[period:] - counts[:-period], np.nan)
    first = is_recorded.argmax(axis=0)

    def average(start: Values) -> tuple[Values, Values]:
        start = np.minimum(np.maximum(start, first), len(means) - 1)
        return np.take_along_axis(means, start, axis=0), start + (period - 1) / 2

    (left, at_left), (right, at_right), (early, at_early), (late, at_late) = (
        average(steps - period // 2 + shift)  # type: ignore[arg-type]
        for shift in (0, 1 - period % 2, -2 * period, 2 * period)
    )
    flat, gradient = (left + right) / 2, zero_filled(ratio(late - early, at_late - at_early))
    return flat + (steps - (at_left + at_right) / 2) * gradient, flat


def _indices(deviations: Values, bases: Values, decay: float, width: int) -> _Indices:
    """Each deviation from the trend is taken for an index times its base. The shrinkage is the
    slope of the deviations on what the other cycles predict for them."""
    from scipy.ndimage import uniform_filter1d  # It is slow to load.

    shape, cycles = deviations.shape, np.arange(len(deviations))
    weights = decay ** np.abs(cycles[:, None] - cycles)
    own, own_bases = (
        uniform_filter1d(a.reshape(-1, shape[2]), width, axis=0, mode="constant").reshape(shape)
        if width > 1
        else a
        for a in (deviations, bases)
    )
    others, other_bases = (
        ((weights - np.eye(len(cycles))) @ a.reshape(len(cycles), -1)).reshape(shape)
        for a in (own, own_bases)
    )
    is_checked = (other_bases > 1e-9) & (bases > 0)
    predicted = ratio(others * bases, other_bases * is_checked).reshape(-1, shape[2])
    actual, is_checked = deviations.reshape(-1, shape[2]), is_checked.reshape(-1, shape[2])

    def dot(a: Values, b: Values) -> Values:
        return np.einsum("tw,tw->w", a, b)

    signal, total = dot(predicted, predicted), dot(actual, actual)
    shrinkage = np.clip(ratio(dot(predicted, actual), signal), 0, 1)
    errors = (actual - shrinkage * predicted) * is_checked
    squares, n_checked = dot(errors, errors), is_checked.sum(axis=0)
    noise = ratio(squares + ratio(total, (bases > 0).sum(axis=(0, 1))), n_checked)
    if shape[1] > _LONG:
        # Errors that persist from step to step are that much less evidence for a long cycle.
        persistence = np.clip(ratio(dot(errors[1:], errors[:-1]), squares), 0, 0.99)
        noise *= 3 * (1 + persistence) / (1 - persistence)
    shrinkage *= np.clip(1 - ratio(noise, shrinkage**2 * signal, 1), 0, 1)
    totals = other_bases + own_bases
    index = shrinkage * ratio(others + own, totals * (totals > 1e-9))
    return _Indices(
        index, shrinkage, np.log(squares + 1e-30) * np.minimum(n_checked, _MOST_EVIDENCE)
    )


def decompose(values: Values, period: int) -> Season:
    """Multiplicative and additive indices of several kinds, averaged by how well each does. The
    windows must be longer than the period."""
    trend, flat = _trend(values, period)
    is_used = ~np.isnan(values - trend)
    deviations, ones, levels = (
        by_cycle(np.where(is_used, a, 0), period)
        for a in (values - trend, 1.0, np.maximum(trend, flat / 2))
    )
    widths = (1, period // 24 | 1, period // 8 | 1) if period > _LONG else (1,)
    kinds = list(product(_DECAYS[: 1 if period > 2 * _LONG else None], dict.fromkeys(widths)))
    found = [_indices(deviations, bases, *kind) for bases in (levels, ones) for kind in kinds]
    scores = _TEMPERING * np.array([each.log_error for each in found])
    scores[: len(kinds)] += np.where(np.fmin.reduce(values) >= 0, -_MULTIPLICATIVE_PRIOR, np.inf)
    shares = np.exp(scores.min(axis=0) - scores)
    shares /= shares.sum(axis=0)
    weighted = [share * each.indices for share, each in zip(shares, found, strict=True)]
    factor, offset = 1 + np.sum(weighted[: len(kinds)], 0), np.sum(weighted[len(kinds) :], 0)
    shrinkage = (shares * [each.shrinkage for each in found]).sum(axis=0)
    factors, offsets = (a.reshape(-1, values.shape[1])[-len(values) :] for a in (factor, offset))
    return Season(
        ratio(values - offsets, factors * (factors > _LEAST_FACTOR), np.nan),
        np.maximum(factor[-1], 0),
        offset[-1],
        deviations[-1] - (factor[-1] - 1) * levels[-1] - offset[-1] * ones[-1],
        1 + shrinkage * np.minimum(ratio(period, is_used.sum(axis=0)), 1),
    )


def cyclic_change(values: Values, seasons: Sequence[int], horizon: int) -> Values:
    """(horizon, windows): how far the cycles take the values from their last. It is a quick
    estimate, from the mean of each part of a cycle, shrunk by the F statistic of those means."""
    rest, change = values - mean_of(values), np.zeros((horizon, values.shape[1]))
    for period in (period for period in seasons if period < len(values)):
        sums, counts = (
            by_cycle(a, period).sum(axis=0) for a in (zero_filled(rest), ~np.isnan(rest))
        )
        means, phases = ratio(sums, counts), np.arange(-len(values), 0) % period
        within = np.nansum(np.square(rest - means[phases]), axis=0)
        freedom, between = counts.sum(axis=0) - period, (sums * means).sum(axis=0) / (period - 1)
        means *= np.clip(1 - ratio(within, between * freedom * (freedom >= period), 1), 0, 1)
        rest = rest - means[phases]
        change += means[np.arange(horizon) % period] - means[-1]
    return change
