"""What is known of the steps after an origin: a smoothed forecast, and the inputs of a formula that
corrects it. Each step is forecast directly, and all series are in units of their own errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distevo.data.table import Table, Values
from distevo.forecasting.adjustment import Adjustment, adjust
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.seasons import cyclic_change
from distevo.forecasting.series import DEFAULT_HORIZON, TARGET, Lag, Series
from distevo.forecasting.smoothing import RATES, Smoothing, smooth
from distevo.forecasting.windows import ratio, slope, zero_filled
from distevo.network.model import Model

CORRECTION = "correction"
"""What the formula predicts."""
FARTHEST = 10.0
"""No input, and no correction, is more spreads than this."""
SMOOTHED_STEPS = 240
FADING = 0.6
LEVEL_RATES = {"fast_level": 0.5, "medium_level": 0.2, "slow_level": 0.03}
LAST_VALUES = ("last_value", "second_last_value", "third_last_value")
DISTANCES = (
    *(*LAST_VALUES, "fading_last_value", *LEVEL_RATES, "trend", "drift", "recent_drift"),
    *("seasonal_effect", "seasonal_surprise", "input_effect"),
)
"""The inputs that are measured in spreads."""
INPUTS = (*DISTANCES, "step", "smoothing_rate")

_CELLS_AT_ONCE = 2**17
_MOST_DRIVERS, _MOST_LEVELS = 24, 13
_FEWEST_STEPS, _MOST_STEPS = 6, 48


class Outlook(NamedTuple):
    smoothed: Values
    spread: Values
    """These two are (horizon, origins)."""
    low: Values
    high: Values
    inputs: Table
    """A row for each step and origin, step by step."""

    def corrected(self, model: Model | None, trust: float = 1.0) -> Values:
        correction = 0.0 if model is None else self.corrections(model)
        return np.clip(self.smoothed + trust * self.spread * correction, self.low, self.high)

    def corrections(self, model: Model) -> Values:
        values = model.predict(self.inputs.select(model.columns))
        return np.clip(values, -FARTHEST, FARTHEST).reshape(self.spread.shape)


def span_of(series: Series) -> int:
    """How many steps ahead a formula learns, and is chosen on: by default two seasons."""
    if series.horizon != DEFAULT_HORIZON:
        return series.horizon
    if series.season:
        return int(np.clip(2 * series.season, _FEWEST_STEPS, _MOST_STEPS))
    return _FEWEST_STEPS if series.calendar.unit == "month" else DEFAULT_HORIZON


def all_columns(series: Series) -> tuple[tuple[str, ...], tuple[tuple[str, ...] | None, ...]]:
    """The names and levels of what a run's networks may read: the lags, and then `INPUTS`."""
    levels = (series.variables.levels[lag.variable] for lag in series.lags)
    return series.column_names + INPUTS, (*levels, *(None for _ in INPUTS))


def _outside(panel: Panel, lag: Lag, origins: Origins, ahead: np.ndarray) -> Values:
    """An outside input's lag, so many steps after each origin. Only a known one is read there."""
    steps = origins.step + ahead[:, None] - lag.steps
    if lag.variable in panel.series.fixed:
        steps = np.zeros_like(steps)
    elif lag.variable not in panel.series.known:
        steps = np.minimum(steps, origins.step - 1)
    return panel.read(lag.variable, origins.member, steps)


def _drivers(panel: Panel, origins: Origins, n_steps: int, horizon: int) -> Values:
    """The outside inputs that change, as numbers: (inputs, steps + horizon, origins). Known ones go
    first. The others go on with their cycles, as their effects may hold the series' seasons."""
    series, drivers = panel.series, list[Values]()
    for lag in sorted(series.input_lags, key=lambda lag: lag.steps):
        levels, is_mark = series.variables.levels[lag.variable], lag.variable in series.marks
        if lag.variable in series.fixed or len(levels or ()) > _MOST_LEVELS:
            continue
        cells = _outside(panel, lag, origins, np.arange(-n_steps, horizon))
        if levels is None:
            numbers = [1.0 * ~np.isnan(cells) if is_mark else cells]
        else:
            blank = 0.0 if is_mark else 0 * cells
            numbers = [blank + (cells == level) for level in range(not is_mark, len(levels))]
        if lag.variable not in series.known and (n_unknown := horizon - lag.steps) > 0:
            for each in numbers:
                each[-n_unknown:] += cyclic_change(each[:-n_unknown], series.seasons, n_unknown)
        if len(drivers := drivers + numbers) >= _MOST_DRIVERS:
            break
    return np.array(drivers).reshape(len(drivers), n_steps + horizon, len(origins.step))


def smoothed_windows(
    panel: Panel, origins: Origins, horizon: int
) -> Iterator[tuple[slice, Adjustment, Smoothing]]:
    """A few of the origins at a time, in order, each time with their places."""
    n_steps = int(np.clip(origins.step.max(initial=0), len(LAST_VALUES), panel.memory))
    stride = max(16, _CELLS_AT_ONCE // (n_steps + horizon))
    for first in range(0, len(origins.step), stride):
        some = origins.take(places := slice(first, first + stride))
        values = panel.read(TARGET, some.member, some.step + np.arange(-n_steps, 0)[:, None])
        drivers = _drivers(panel, some, n_steps, horizon)
        adjusted = adjust(values, drivers, panel.series.seasons, horizon)
        yield places, adjusted, smooth(adjusted.values[-SMOOTHED_STEPS:], horizon)


def outlooks(panel: Panel, origins: Origins, horizon: int) -> Iterator[tuple[slice, Outlook]]:
    """In the pieces of `smoothed_windows`. Nothing from an origin on is read, but the
    inputs that are known in advance."""
    series = panel.series
    lags, n_lags = series.input_lags, series.n_target_lags
    names, levels = all_columns(series)
    names, levels = names[n_lags:], levels[n_lags:]
    for places, adjusted, smoothing in smoothed_windows(panel, origins, horizon):
        plain = smoothing.level + smoothing.trend
        seasonal = plain * adjusted.factor + adjusted.offset
        spread = smoothing.spread * adjusted.factor * adjusted.inflation
        values = np.empty((len(names), *spread.shape))
        for row, lag in zip(values, lags, strict=False):
            row[:] = _outside(panel, lag, origins.take(places), np.arange(horizon))
        changes = (adjusted.factor * each for each in _changes(series, adjusted, smoothing))
        distances = (*changes, seasonal - plain, adjusted.surprise, adjusted.effect)
        for row, distance in zip(values[len(lags) : -2], distances, strict=True):
            # A spread of rounding errors would make the inputs arbitrary.
            np.clip(ratio(distance, spread * (spread > 1e-9)), -FARTHEST, FARTHEST, out=row)
        values[-2] = np.minimum(np.arange(1, horizon + 1), span_of(series))[:, None]
        values[-1] = smoothing.rate
        outlook = Outlook(
            adjusted.size * (seasonal + adjusted.effect),
            adjusted.size * spread,
            adjusted.low,
            adjusted.high,
            Table(names, levels, values.reshape(len(names), -1)),
        )
        yield places, outlook


def half_life(series: Series) -> int:
    """Of the weights of `recent_drift`, in steps."""
    return int(np.clip(series.season or 0, 2, 12))


def _changes(series: Series, adjusted: Adjustment, smoothing: Smoothing) -> Iterator[Values]:
    """The `DISTANCES` that are from the level, before the season is put back."""
    steps = np.arange(1, len(smoothing.trend) + 1)[:, None]
    latest = zero_filled(adjusted.values[: -len(LAST_VALUES) - 1 : -1] - smoothing.level)
    yield from latest
    yield latest[0] * FADING**steps
    for rate in LEVEL_RATES.values():
        yield smoothing.levels[RATES.index(rate)] - smoothing.level
    yield smoothing.trend
    yield smoothing.drift * steps
    yield slope(adjusted.values[-SMOOTHED_STEPS:], 0.5 ** (1 / half_life(series))) * steps
