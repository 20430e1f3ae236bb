"""Exponential smoothing: many simple models of a level and a trend, averaged by their errors."""

from typing import NamedTuple

import numpy as np

from distevo.data.table import Values
from distevo.forecasting.windows import mean_of, ratio, shifted, slope, zero_filled

RATES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
"""Each is tried with no trend, with the least-squares drift, with the least-squares growth rate,
and with a damped local trend."""
TREND_RATE, DAMPING = 0.2, 0.9

_RATE = np.tile(RATES, 4)[:, None]
_DRIFTING, _GROWING, _DAMPED = (slice(n * len(RATES), (n + 1) * len(RATES)) for n in (1, 2, 3))
_LOG_PRIOR = np.repeat([0, 0.2, -0.5, -1], len(RATES))[:, None] + 0.4 * np.log(_RATE)
_TEMPERING = 1.5
"""A model's log weight falls by this times the root of the count times its log squared error. The
likelihood would have half the count, which trusts one model too soon."""
_EXACT, _MOST_LOG_GROWTH = 0.03, 7
"""Growth compounds if the errors are under this share of it."""
_FEWEST_FOR_TREND = 4
_ERROR_DECAY = 0.93
_DRIFT_DOUBT, _TREND_DOUBT = 4, 0.5
"""For the spread: the drift may change, and this share of the trend may not come about."""


class Smoothing(NamedTuple):
    level: Values
    trend: Values
    """(horizon, windows): the change from the level up to each step."""
    spread: Values
    """(horizon, windows): roughly, the standard deviation of the error."""
    error: Values
    """The root mean square of the errors one step ahead."""
    levels: Values
    """(rates, windows), with no trend."""
    drift: Values
    rate: Values
    """The weighted mean of the rates."""


def _filter(values: Values, drift: Values, growth: Values) -> Values:
    """Each model's last level and local trend, the sum of its squared errors, and a decaying sum
    of their sizes: (4, models, windows)."""
    is_recorded, filled = ~np.isnan(values), zero_filled(values)
    counts = is_recorded.cumsum(axis=0)
    # A level starts as a running mean, so no initial value has to be fitted.
    least_rates, is_scored = ratio(is_recorded, counts), is_recorded & (counts > 1)
    first_trends = (is_recorded & (counts == 1)) * drift
    state = np.zeros((4, len(_RATE), values.shape[1]))
    level, trend, squares, sizes = state
    for step in range(len(values)):
        trend[_DAMPED] *= DAMPING
        level[_DAMPED] += trend[_DAMPED]
        level[_DRIFTING] += drift
        level[_GROWING] *= 1 + growth
        errors = (filled[step] - level) * is_recorded[step]
        level += np.maximum(_RATE, least_rates[step]) * errors
        errors *= is_scored[step]
        trend[_DAMPED] += TREND_RATE * _RATE[_DAMPED] * errors[_DAMPED] + first_trends[step]
        squares += errors * errors
        sizes *= _ERROR_DECAY
        sizes += np.abs(errors)
    return state


def smooth(values: Values, horizon: int) -> Smoothing:
    """The values must have no seasons, and be of the order of 1."""
    drift, is_recorded = slope(values), ~np.isnan(values)
    is_positive = np.fmin.reduce(values) > 0
    growth = np.expm1(np.clip(slope(np.log(np.where(is_positive, values, 1))), -2, 2))
    level, trend, squares, sizes = _filter(values, drift, growth)
    counts = np.maximum(is_recorded.sum(axis=0), 1)
    # A line through two or three values fits them well, which proves little.
    doubt = 2 * zero_filled(mean_of(np.square(values - shifted(values, 1)))) / counts**2
    scores = _LOG_PRIOR - _TEMPERING * np.sqrt(counts - 1) * np.log(squares + doubt + 1e-30)
    scores[len(RATES) :] -= (_FEWEST_FOR_TREND / counts) ** 2
    scores[_GROWING, ~is_positive] = -np.inf
    weights = np.exp(scores - scores.max(axis=0))
    weights /= weights.sum(axis=0)

    drifts = np.zeros_like(level)
    drifts[_DRIFTING], drifts[_GROWING] = drift, growth * level[_GROWING]
    states, steps = np.stack([level, drifts, trend]), np.arange(1.0, horizon + 1)
    reach = np.stack([np.ones(horizon), steps, np.cumsum(DAMPING**steps)], axis=1)
    means = (weights * states).sum(axis=1)
    apart = states - means[:, None]
    covariances = np.einsum("imw,jmw->ijw", weights * apart, apart)
    disagreement = np.einsum("hij,ijw->hw", reach[:, :, None] * reach[:, None], covariances)
    change = steps[:, None] * means[1] + reach[:, 2:] * means[2]
    # Growth goes on in a straight line, as it seldom compounds for long, unless it is beyond doubt.
    compounded = np.expm1(np.minimum(steps[:, None] * np.log1p(growth), _MOST_LOG_GROWTH))
    error = np.sqrt((weights * squares).sum(axis=0) / np.maximum(counts - 1, 1))
    sure = np.clip(1 - ratio(error, _EXACT * np.abs(growth * means[0]), 1), 0, 1) * means[0]
    sure *= weights[_GROWING].sum(axis=0) * (counts > _FEWEST_FOR_TREND)
    change += sure * (compounded - steps[:, None] * growth)

    # The variance of a state space model's forecast: Hyndman et al. (2008), class 1.
    carried = np.tile(_RATE, horizon)
    carried[_DAMPED] *= 1 + TREND_RATE * reach[:, 2]
    widening = np.einsum("mh,mw->hw", 1 + np.cumsum(carried**2, axis=1) - carried**2, weights)
    recency = _ERROR_DECAY ** np.arange(len(values))[::-1, None]
    n_recent = (recency * (is_recorded & (is_recorded.cumsum(axis=0) > 1))).sum(axis=0)
    size = ratio((weights * sizes).sum(axis=0), n_recent)
    # One value says nothing of the noise, so a quarter of it stands in.
    noise = np.pi / 2 * size**2 + doubt + (counts == 1) * np.square(means[0] / 4)
    variance = noise * widening * (1 + _DRIFT_DOUBT * steps[:, None] / counts)
    variance += np.maximum(disagreement, 0)
    variance += np.minimum(np.square(_TREND_DOUBT * change), 4 * variance)
    rate = (weights * _RATE).sum(axis=0)
    return Smoothing(means[0], change, np.sqrt(variance), error, level[: len(RATES)], drift, rate)
