"""Whether a series should be learnt as levels, as changes or as growth rates."""

import math

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import Anchoring
from distevo.data.series import Trend
from distevo.data.table import Values
from distevo.errors import InputError

_DICKEY_FULLER = -3.43
"""The 1% critical value with a constant. Doubt counts as a trend, as changes are the safer form."""
_DRIFT = 0.5
"""A greater correlation with time is a trend, whatever the test says."""


def _dickey_fuller(lags: Values, targets: Values) -> tuple[float, float]:
    """Regress the change on the last level and the earlier lags' distances from it. Returns the
    level's t statistic, and the residuals' variance."""
    others = np.vstack([np.ones(len(targets)), lags[1:] - lags[0]]).T
    both = np.stack([lags[0] - lags[0].mean(), targets - lags[0]], axis=1)
    level, change = (both - others @ np.linalg.lstsq(others, both)[0]).T
    with np.errstate(all="ignore"):
        slope = np.nan_to_num(level @ change / (level @ level))
        variance = np.square(change - slope * level).sum() / max(1, len(targets) - len(lags) - 1)
        return slope * np.sqrt(level @ level / variance), variance


def choose_anchoring(
    trend: Trend, lags: Values, targets: Values, times: NDArray[np.intp]
) -> Anchoring:
    """From the training windows: the target's `lags`, (lags, rows), nearest first."""
    anchored = Anchoring(0, tuple(range(len(lags))), ratio=trend == "multiplicative")
    is_positive = min(lags.min(), targets.min()) > 0
    if anchored.ratio and not is_positive:
        raise InputError('a "multiplicative" `trend` needs positive values. Choose "additive".')
    if trend != "auto":
        return Anchoring() if trend == "none" else anchored
    lags = lags[: max(1, len(targets) // 5)]  # a short series cannot support them all
    statistic, variance = _dickey_fuller(lags, targets)
    with np.errstate(all="ignore"):
        if statistic < _DICKEY_FULLER and abs(np.corrcoef(times, targets)[0, 1]) < _DRIFT:
            return Anchoring()
    if not is_positive:
        return anchored
    # Compare the two regressions by likelihood, in which the logarithm's slope counts.
    _, log_variance = _dickey_fuller(np.log(lags), np.log(targets))
    return anchored._replace(
        ratio=bool(log_variance * math.exp(2 * np.log(targets).mean()) < variance)
    )
