"""Whether a series should be learnt as levels, as changes or as growth rates."""

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.data.target import Anchoring, relative, rounding_of
from distevo.errors import InputError
from distevo.forecasting.series import TARGET, Trend
from distevo.training.dataset import Link

_DICKEY_FULLER = -3.43
"""The 1% critical value with a constant. Doubt counts as a trend, as changes are the safer form."""
_DRIFT = 0.5
"""A greater correlation with time is a trend, whatever the test says."""
_LOG_SPREAD = 1.25
"""Logarithms that spread the changes more than this are thrown by values near zero."""


def _reverts(lags: Values, targets: Values, times: NDArray[np.intp]) -> bool:
    """The augmented Dickey-Fuller test: whether a high level foretells a fall, once the earlier
    lags' distances from it are allowed for."""
    lags = lags[: max(1, len(targets) // 5)]  # A short series cannot support them all.
    others = np.vstack([np.ones(len(targets)), lags[1:] - lags[0]]).T
    both = np.stack([lags[0] - lags[0].mean(), targets - lags[0]], axis=1)
    level, change = (both - others @ np.linalg.lstsq(others, both)[0]).T
    with np.errstate(all="ignore"):
        slope = np.nan_to_num(level @ change / (level @ level))
        variance = np.square(change - slope * level).sum() / max(1, len(targets) - len(lags) - 1)
        statistic = slope * np.sqrt(level @ level / variance)
        return bool(statistic < _DICKEY_FULLER and abs(np.corrcoef(times, targets)[0, 1]) < _DRIFT)


def _grows_by_ratio(last: Values, targets: Values) -> bool:
    """Whether changes grow with the level, faster than its square root, and logarithms suit."""
    changes, rates = targets - last, np.log(targets / last)
    # Halves in time, not by level, each hold every part of a seasonal cycle.
    halves = sorted(np.array_split(np.arange(len(last)), 2), key=lambda half: last[half].mean())
    low, high = (np.square(changes[half]).mean() / last[half].mean() for half in halves)
    # The geometric mean is the logarithm's Jacobian, which puts both in the same units.
    spread = rates.std() * np.exp(np.log(targets).mean())
    return bool(high > low and spread < _LOG_SPREAD * changes.std())


def choose_anchoring(
    trend: Trend, link: Link, lags: Values, targets: Values, times: NDArray[np.intp]
) -> Anchoring:
    """From the training windows: the target's `lags`, (lags, rows), nearest first."""
    is_positive = min(lags.min(), targets.min()) > 0
    if trend == "multiplicative" and not is_positive:
        raise InputError('a "multiplicative" `trend` needs positive values. Choose "additive".')
    if (trend, link) in (("multiplicative", "identity"), ("additive", "log")):
        raise InputError(f'a "{trend}" `trend` cannot have the link "{link}". Leave one out.')
    has_no_rates = link == "log" and not is_positive
    if trend == "none" or (trend == "auto" and (has_no_rates or _reverts(lags, targets, times))):
        return Anchoring(ratio=link == "log", reference=TARGET)
    ratio = trend == "multiplicative" or link == "log"
    if trend == link == "auto":
        ratio = bool(is_positive and _grows_by_ratio(lags[0], targets))
    # A single lag, or a straight line, has no distances to learn from, and so keeps its levels.
    varies = np.ptp(relative(lags, lags[0], ratio), axis=1).max() > rounding_of(lags, ratio)
    columns = tuple(range(len(lags))) if varies else ()
    return Anchoring(TARGET, columns, ratio, fits_logarithms=True, reference=TARGET)
