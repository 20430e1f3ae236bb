"""Which series are worth the search for a network of their own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.autoforecast.tasks import ShortTask
from distevo.autoforecast.views import (
    HELD_OUT,
    LONG,
    Forecastable,
    training_part,
)
from distevo.data.table import Rows, Values
from distevo.forecasting.adjustment import least_squares
from distevo.forecasting.backtest import Stretch
from distevo.forecasting.lagging import FEWEST_WINDOWS
from distevo.forecasting.outlook import SMOOTHED_STEPS, smoothed_windows
from distevo.forecasting.panel import Origins
from distevo.forecasting.windows import mean_of, ratio, shifted

_FEWEST_ALONE, _FEWEST_AMONG_MANY = 30, 60
"""Counts of a series' values."""
_PROMISING, _CHI_SQUARED = 0.7, 25
"""Lags are tried where a regression on them leaves less than this share of smoothing's variance,
and its gain is significant. A lone series that is long, or has outside inputs, tries anyway."""
_LINEAR_LAGS = 12


class Candidates(NamedTuple):
    member: Rows
    promise: Values
    """The less, the more that lags may gain."""


@dataclass(frozen=True, eq=False)
class Screen(ShortTask[Candidates]):
    """Which of some series are worth the search for a network of their own."""

    result_type = Candidates

    members: range
    stage: str

    def result(self, dataset: Forecastable) -> Candidates:
        training, series = training_part(dataset, self.split), dataset.panel.series
        members, earlier = np.array(self.members), training.split(HELD_OUT)[0].until
        is_long = training.until >= (_FEWEST_AMONG_MANY if series.by else _FEWEST_ALONE)
        members = members[(is_long & (earlier >= series.reach + FEWEST_WINDOWS))[members]]
        promise, counts = _lag_promise(training, members), training.until[members]
        significant = _CHI_SQUARED + 2 * np.log(len(dataset.panel))
        is_promising = promise < np.minimum(_PROMISING, np.exp(-significant / counts))
        if not series.by:
            is_promising |= (counts >= LONG) | bool(series.input_lags)
        return Candidates(members[is_promising], promise[is_promising])


def _lag_promise(training: Stretch, members: Rows) -> Values:
    """For each of these series: the variance that a regression on its last adjusted values leaves
    one step ahead, over what smoothing leaves. It is far cheaper to find than a network."""
    found, season = [np.zeros(0)], training.panel.series.season or np.inf
    # Indices that were fitted to these values leave those a season apart opposed to each other.
    steps = [n for n in range(1, _LINEAR_LAGS + 1) if n % season]
    origins = Origins(members, training.ends[members])
    for _, adjusted, smoothing in smoothed_windows(training.panel, origins, 1):
        values = adjusted.values[-SMOOTHED_STEPS:]
        values = values - mean_of(values)
        lags = [shifted(values, n) for n in steps]
        curved = [*lags[:3], lags[0] ** 2, lags[0] * lags[1]]
        variances = (
            least_squares(np.array([np.ones_like(values), *inputs]), values)[2]
            for inputs in (curved, lags)
        )
        noise = np.square(smoothing.error)
        found.append(ratio(np.minimum(*variances), noise * (noise > 1e-14), np.inf))
    return np.concatenate(found)
