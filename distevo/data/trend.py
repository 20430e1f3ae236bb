"""Whether a series should be learnt as levels, as changes or as growth rates."""

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import Anchoring, relative
from distevo.data.series import Trend
from distevo.data.table import Values
from distevo.errors import InputError

_DICKEY_FULLER = -3.43
"""The 1% critical value with a constant. Doubt counts as a trend, as changes are the safer form."""
_DRIFT = 0.5
"""A greater correlation with time is a trend, whatever the test says."""


def _unexplained(lags: Values, values: Values) -> Values:
    """The residuals of `values` regressed on the earlier lags' distances from the last level."""
    distances = np.vstack([np.ones(len(values)), lags[1:] - lags[0]]).T
    return values - distances @ np.linalg.lstsq(distances, values)[0]


def _reverts(lags: Values, targets: Values, times: NDArray[np.intp]) -> bool:
    """The augmented Dickey-Fuller test: whether a high level foretells a fall."""
    level, change = _unexplained(lags, lags[0]), _unexplained(lags, targets - lags[0])
    with np.errstate(all="ignore"):
        slope = np.nan_to_num(level @ change / (level @ level))
        variance = np.square(change - slope * level).sum() / max(1, len(targets) - len(lags) - 1)
        statistic = slope * np.sqrt(level @ level / variance)
        return bool(statistic < _DICKEY_FULLER and abs(np.corrcoef(times, targets)[0, 1]) < _DRIFT)


def _grows_by_ratio(lags: Values, targets: Values) -> bool:
    """Whether a linear model of growth rates is likelier than one of changes."""
    changes = _unexplained(lags, targets - lags[0])
    rates = _unexplained(np.log(lags), np.log(targets / lags[0]))
    # The geometric mean is the logarithm's Jacobian, which puts both in the same units.
    return bool(rates.std() * np.exp(np.log(targets).mean()) < changes.std())


def choose_anchoring(
    trend: Trend, lags: Values, targets: Values, times: NDArray[np.intp]
) -> Anchoring:
    """From the training windows: the target's `lags`, (lags, rows), nearest first."""
    is_positive = min(lags.min(), targets.min()) > 0
    ratio = trend == "multiplicative"
    if ratio and not is_positive:
        raise InputError('a "multiplicative" `trend` needs positive values. Choose "additive".')
    few = lags[: max(1, len(targets) // 5)]  # a short series cannot support them all
    if trend == "none" or (trend == "auto" and _reverts(few, targets, times)):
        return Anchoring()
    if trend == "auto":
        ratio = is_positive and _grows_by_ratio(few, targets)
    # A single lag, or a straight line, has no distances to learn from, and so keeps its levels.
    varies = np.ptp(relative(lags, lags[0], ratio), axis=1).any()
    return Anchoring(0, tuple(range(len(lags))) if varies else (), bool(ratio))
