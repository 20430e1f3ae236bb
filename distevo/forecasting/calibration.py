"""The bounds and the intervals of a network of lags, which come from training rows."""

from collections.abc import Sequence

import numpy as np
import scipy  # It loads `special`, which is slow, only on first use.

from distevo.data.table import Rows, Values
from distevo.data.target import NO_ANCHOR, TargetScale, relative
from distevo.forecasting.recursion import LEVELS, forecast
from distevo.forecasting.series import Series
from distevo.records.tables import ForecastBounds, Intervals
from distevo.training.dataset import Trial

_CALIBRATED_STEPS = 48
_MOST_ORIGINS = 2000
_FEWEST_ERRORS = 8
"""With fewer held-out errors at some step ahead, its intervals are extrapolated."""


def fit_bounds(series: Series, seen: Rows, target: TargetScale) -> ForecastBounds:
    values = series.targets[seen]
    drift = 0.0 if target.anchor == NO_ANCHOR else target.origin / series.lags[0].steps
    # Under a log link, a zero counts as the least positive value.
    levels = np.log(np.maximum(values, values[values > 0].min())) if target.ratio else values
    swing = np.ptp(levels - drift * series.times[seen])
    return ForecastBounds(drift, swing, values.min(), values.max())


def actual_values(series: Series, origins: Rows, horizon: int, among: Rows) -> Values:
    """The values that followed each origin, or NaN outside the rows `among`."""
    values = np.full(series.variables.n_rows + horizon, np.nan)
    values[series.times[among]] = series.targets[among]
    return values[origins + np.arange(horizon)[:, None]]


def conformal_width(errors: Values, level: float) -> float:
    """Split conformal prediction; Student's t where the errors are too few for that."""
    rank = int(np.ceil((len(errors) + 1) * level))
    if rank <= len(errors):
        return float(np.sort(errors)[rank - 1])
    return np.sqrt(np.square(errors).mean()) * scipy.special.stdtrit(len(errors), (1 + level) / 2)


def _widths(
    series: Series, seen: Rows, trials: Sequence[Trial], bounds: ForecastBounds, ratio: bool
) -> Values:
    """(levels, steps), from the errors of each model's forecasts from its rows. `ratio` is the link
    of the model that the widths are for, which those of the trials need not share."""
    pieces = []
    for model, rows in trials:
        assert model.target is not None
        is_alike = model.target.ratio == ratio
        own = bounds if is_alike else fit_bounds(series, seen, model.target)
        origins = series.times[rows[:: 1 + len(rows) * len(trials) // _MOST_ORIGINS]]
        actual = actual_values(series, origins, _CALIBRATED_STEPS, seen)
        forecasts = forecast(model, series, origins, _CALIBRATED_STEPS, own)
        pieces.append(np.abs(relative(actual, forecasts, ratio)))
    by_step = [errors[np.isfinite(errors)] for errors in np.hstack(pieces)]
    # A late step has few errors, from neighbouring origins, so it needs half as many as the first.
    enough = max(min(_FEWEST_ERRORS, len(by_step[0])), len(by_step[0]) // 2, 1)
    n_steps = next((step for step, e in enumerate(by_step) if len(e) < enough), len(by_step))
    return np.array(
        [[conformal_width(errors, level) for errors in by_step[:n_steps]] for level in LEVELS]
    )


def calibrate(
    series: Series, seen: Rows, trained: Trial, held_out: Sequence[Trial], bounds: ForecastBounds
) -> Intervals:
    assert trained.model.target is not None
    ratio = trained.model.target.ratio
    widths = _widths(series, seen, held_out, bounds, ratio)
    # Held-out rows are few and picked the model, so errors below the training rows' are luck.
    floor = _widths(series, seen, [trained], bounds, ratio)[:, : widths.shape[1]]
    widths[:, : floor.shape[1]] = np.maximum(widths[:, : floor.shape[1]], floor)
    return interval_table(np.maximum.accumulate(widths, axis=1))


def interval_table(widths: Values) -> Intervals:
    """From (levels, steps)."""
    rising = np.maximum.accumulate(widths, axis=0)
    level, step = np.meshgrid(LEVELS, np.arange(1, widths.shape[1] + 1), indexing="ij")
    return Intervals(level.ravel(), rising.ravel(), step.ravel())
