"""A model's forecasts put to the test: their intervals, and their errors beside the baselines'."""

from collections.abc import Sequence

import numpy as np
import scipy  # It loads `special`, which is slow, only on first use.

from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, TargetScale, relative
from distevo.forecasting.recursion import DEFAULT_LEVEL, LEVELS, forecast, interval_ends, widths_at
from distevo.forecasting.series import TARGET, Series
from distevo.records.tables import ForecastBounds, Horizons, Intervals, Record
from distevo.training.dataset import Trial

_CALIBRATED_STEPS = 48
_MOST_ORIGINS = 2000
_FEWEST_ERRORS = 8
"""With fewer held-out errors at some step ahead, its intervals are extrapolated."""


def _fit_bounds(series: Series, seen: Rows, target: TargetScale) -> ForecastBounds:
    values = series.targets[seen]
    drift = 0.0 if target.anchor == NO_ANCHOR else target.origin / series.lags[0].steps
    # Under a log link, a zero counts as the least positive value.
    levels = np.log(np.maximum(values, values[values > 0].min())) if target.ratio else values
    swing = np.ptp(levels - drift * series.times[seen])
    return ForecastBounds(drift, swing, values.min(), values.max())


def _actual(series: Series, origins: Rows, horizon: int, among: Rows) -> Values:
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
        own = bounds if is_alike else _fit_bounds(series, seen, model.target)
        origins = series.times[rows[:: 1 + len(rows) * len(trials) // _MOST_ORIGINS]]
        actual = _actual(series, origins, _CALIBRATED_STEPS, seen)
        forecasts = forecast(model, series, origins, _CALIBRATED_STEPS, own)
        pieces.append(np.abs(relative(actual, forecasts, ratio)))
    by_step = [errors[np.isfinite(errors)] for errors in np.hstack(pieces)]
    # A late step has few errors, from neighbouring origins, so it needs half as many as the first.
    enough = max(min(_FEWEST_ERRORS, len(by_step[0])), len(by_step[0]) // 2, 1)
    n_steps = next((step for step, e in enumerate(by_step) if len(e) < enough), len(by_step))
    return np.array(
        [[conformal_width(errors, level) for errors in by_step[:n_steps]] for level in LEVELS]
    )


def _calibrate(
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


def _autoregression(series: Series, seen: Rows, origins: Rows) -> Values:
    n_lags = series.n_target_lags
    lags, targets = series.windows.values[:n_lags, seen], series.targets[seen]
    means = lags.mean(axis=1, keepdims=True)
    weights = np.linalg.lstsq((lags - means).T, targets - targets.mean())[0]

    def predict(windows: Table) -> Values:
        return targets.mean() + weights @ (windows.values[:n_lags] - means)

    return series.forecast(predict, origins, series.horizon)


def _repeated(series: Series, origins: Rows, period: int) -> Values:
    """The last `period` values before each origin, over and over."""
    times = origins + np.arange(series.horizon)[:, None] % period - period
    return np.where(times >= 0, series.filled[TARGET, np.maximum(times, 0)], np.nan)


def _mean_by_step(values: Values) -> Values:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1)


def calibrated(record: Record, series: Series, trained: Trial, held_out: Sequence[Trial]) -> Record:
    """With the bounds and the intervals, which come from training rows."""
    assert trained.model.target is not None
    seen = np.union1d(trained.rows, record.validation.row)
    bounds = _fit_bounds(series, seen, trained.model.target)
    intervals = _calibrate(series, seen, trained, held_out, bounds)
    return record._replace(corridor=bounds, intervals=intervals)


def assess_forecasts(
    record: Record, series: Series, trained: Trial, held_out: Sequence[Trial]
) -> Record:
    """Add the bounds and intervals, from training rows, and the errors by step, from test rows."""
    record, model = calibrated(record, series, trained, held_out), trained.model
    if len(test := record.test.row) == 0:
        return record
    assert record.corridor is not None
    forecasts = forecast(model, series, series.times[test], series.horizon, record.corridor)
    ends = interval_ends(forecasts, widths_at(record.intervals, DEFAULT_LEVEL), model)
    seen = np.union1d(trained.rows, record.validation.row)
    return with_horizons(record, series, seen, forecasts, *ends)


def with_horizons(
    record: Record, series: Series, seen: Rows, forecasts: Values, lower: Values, upper: Values
) -> Record:
    """With the errors by step of the forecasts from each test row, (horizon, rows)."""
    origins = series.times[test := record.test.row]
    actual = _actual(series, origins, series.horizon, test)
    covered = np.where(np.isnan(actual + lower), np.nan, (lower <= actual) & (actual <= upper))

    def rmse(predicted: Values) -> Values:
        return np.sqrt(_mean_by_step(np.square(predicted - actual)))

    seasonal = _repeated(series, origins, series.season) if series.season else np.nan * actual
    horizons = Horizons(
        step=np.arange(1, series.horizon + 1),
        rmse=rmse(forecasts),
        persistence_rmse=rmse(_repeated(series, origins, 1)),
        seasonal_naive_rmse=rmse(seasonal),
        autoregression_rmse=rmse(_autoregression(series, seen, origins)),
        coverage=_mean_by_step(covered),
    )
    first_step = {name: getattr(horizons, name)[0].item() for name in Horizons._fields[2:]}
    return record._replace(runs=record.runs._replace(**first_step), horizons=horizons)
