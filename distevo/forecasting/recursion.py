"""Forecasts of several steps, each fed into the next, and the intervals around them."""

from itertools import count

import numpy as np
import scipy  # It loads `special`, which is slow, only on first use.

from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.errors import InputError
from distevo.forecasting.series import TARGET, Series
from distevo.network.model import Model
from distevo.records.tables import ForecastBounds, Intervals, Record

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
"""The coverages that intervals are calibrated for."""
DEFAULT_LEVEL = 0.9


def bounds_of(record: Record) -> ForecastBounds:
    """Those of a network of lags."""
    assert record.corridor is not None
    return record.corridor


def _edges(
    bounds: ForecastBounds, last: Values, step: int, target: TargetScale
) -> tuple[Values, Values]:
    """Within a swing of the wedge between `last` and the trend, and with no new extreme against
    the trend, unless `last` is one already."""
    trend = step * bounds.drift
    changes = np.array([[min(trend, 0) - bounds.swing], [max(trend, 0) + bounds.swing]])
    lower, upper = np.sort(target.moved(last, changes), axis=0)
    floor = np.where((bounds.drift >= 0) & (last >= bounds.low), bounds.low, -np.inf)
    ceiling = np.where((bounds.drift <= 0) & (last <= bounds.high), bounds.high, np.inf)
    return target.bounded(np.maximum(lower, floor)), target.bounded(np.minimum(upper, ceiling))


def forecast(
    model: Model, series: Series, origins: Rows, horizon: int, bounds: ForecastBounds
) -> Values:
    """(horizon, origins). The first step is the model's own prediction, whatever the bounds."""
    target = model.target
    assert target is not None
    last, steps = series.filled[TARGET, origins - 1], count(1)

    def predict(windows: Table) -> Values:
        values, step = model.predict(windows.select(model.columns)), next(steps)
        return values if step == 1 else np.clip(values, *_edges(bounds, last, step, target))

    return series.forecast(predict, origins, horizon)


def widths_at(intervals: Intervals, level: float) -> Values:
    """Half the width of the interval at each step, in logarithms under a log link. Between the
    calibrated levels, widths go as a normal distribution's quantiles."""
    if not LEVELS[0] <= level <= LEVELS[-1]:
        raise InputError(f"the level is {level:g}. Give one from {LEVELS[0]} to {LEVELS[-1]}.")
    wanted, *calibrated = scipy.special.ndtri((1 + np.array([level, *LEVELS])) / 2)
    by_step = intervals.width.reshape(len(LEVELS), -1).T
    return np.array([np.interp(wanted, calibrated, widths) for widths in by_step])


def interval_ends(forecasts: Values, widths: Values, model: Model) -> tuple[Values, Values]:
    """The intervals around `forecasts`, (horizon, origins), from one level's `widths` by step."""
    if len(widths) == 0:
        return np.nan * forecasts, np.nan * forecasts
    steps = np.arange(1, len(forecasts) + 1)
    known = np.minimum(steps, len(widths))
    target = model.target
    assert target is not None
    # Errors in the changes of a trending series add up; those of one that reverts level off.
    growth = 1 if target.anchor == NO_ANCHOR else np.sqrt(steps / known)
    width = (widths[known - 1] * growth)[:, None]
    lower, upper = np.sort([target.moved(forecasts, sign * width) for sign in (-1, 1)], axis=0)
    return target.bounded(lower), target.bounded(upper)
