"""A model's forecasts put to the test: their errors at each step, beside the baselines'."""

from collections.abc import Sequence

import numpy as np

from distevo.data.table import Rows, Table, Values
from distevo.forecasting.calibration import actual_values, calibrate, fit_bounds
from distevo.forecasting.recursion import DEFAULT_LEVEL, forecast, interval_ends, widths_at
from distevo.forecasting.series import TARGET, Series
from distevo.forecasting.windows import mean_of
from distevo.records.tables import Horizons, Record
from distevo.training.dataset import Trial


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


def assess_forecasts(
    record: Record, series: Series, trained: Trial, held_out: Sequence[Trial]
) -> Record:
    """Add the bounds and intervals, from training rows, and the errors by step, from test rows."""
    model, seen = trained.model, np.union1d(trained.rows, record.validation.row)
    assert model.target is not None
    bounds = fit_bounds(series, seen, model.target)
    intervals = calibrate(series, seen, trained, held_out, bounds)
    record = record._replace(corridor=bounds, intervals=intervals)
    if len(test := record.test.row) == 0:
        return record
    forecasts = forecast(model, series, series.times[test], series.horizon, bounds)
    ends = interval_ends(forecasts, widths_at(intervals, DEFAULT_LEVEL), model)
    return with_horizons(record, series, seen, forecasts, *ends)


def with_horizons(
    record: Record, series: Series, seen: Rows, forecasts: Values, lower: Values, upper: Values
) -> Record:
    """With the errors by step of the forecasts from each test row, (horizon, rows)."""
    origins = series.times[test := record.test.row]
    actual = actual_values(series, origins, series.horizon, test)
    covered = np.where(np.isnan(actual + lower), np.nan, (lower <= actual) & (actual <= upper))

    def rmse(predicted: Values) -> Values:
        return np.sqrt(mean_of(np.square(predicted - actual), axis=1))

    seasonal = _repeated(series, origins, series.season) if series.season else np.nan * actual
    horizons = Horizons(
        step=np.arange(1, series.horizon + 1),
        rmse=rmse(forecasts),
        persistence_rmse=rmse(_repeated(series, origins, 1)),
        seasonal_naive_rmse=rmse(seasonal),
        autoregression_rmse=rmse(_autoregression(series, seen, origins)),
        coverage=mean_of(covered, axis=1),
    )
    first_step = {name: getattr(horizons, name)[0].item() for name in Horizons._fields[2:]}
    return record._replace(runs=record.runs._replace(**first_step), horizons=horizons)
