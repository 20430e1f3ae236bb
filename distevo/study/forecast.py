"""Forecasts from a fitted model, as users see them."""

import logging

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Steps
from distevo.forecasting.series import MAX_HORIZON, TARGET, Series
from distevo.methods.forecasting import DEFAULT_LEVEL, Calibration, Corridor, bounds, forecast
from distevo.network.model import Model

log = logging.getLogger(__name__)


def forecast_table(
    model: Model,
    series: Series,
    calibration: Calibration,
    horizon: int,
    level: float = DEFAULT_LEVEL,
) -> pd.DataFrame:
    """The `horizon` steps after the series' last value: `date` or `step`, `forecast`, `lower` and
    `upper`."""
    width = calibration.widths_at(level)
    forecasts = _ahead(model, series, horizon, calibration.corridor)[:, None]
    lower, upper = bounds(forecasts, width, model)
    if len(width) == 0:
        log.warning("There are no intervals, as the run held no rows out. Set `validation`.")
    calendar = series.calendar
    times = pd.Index(calendar.times(series.end + np.arange(horizon)))
    times = times.tz_localize("UTC") if calendar.is_utc else times
    columns = {"forecast": forecasts[:, 0], "lower": lower[:, 0], "upper": upper[:, 0]}
    return pd.DataFrame({"step" if calendar.unit == "number" else "date": times} | columns)


def predict_steps(model: Model, series: Series, steps: Steps, corridor: Corridor) -> Values:
    """Each step from the values before it, or NaN where those are too few. Steps after the last
    value are forecast from there."""
    predictions = np.full(series.variables.n_rows, np.nan)
    _check_usable(model, series)
    origins = np.arange(series.start + series.reach, series.end)
    predictions[origins] = forecast(model, series, origins, 1, corridor)[0]
    if beyond := len(predictions) - series.end:
        predictions[series.end :] = _ahead(model, series, beyond, corridor)
    if early := np.isnan(predictions[steps]).sum():
        log.warning("The earliest %d rows have too few values before them for a prediction.", early)
    return predictions[steps]


def variables_used(model: Model, series: Series) -> set[str]:
    lags = zip(series.lags, series.column_names, strict=True)
    return {series.variables.names[lag.variable] for lag, name in lags if name in model.columns}


def _check_usable(model: Model, series: Series) -> None:
    if (length := series.end - series.start) < series.reach:
        raise InputError(
            f"the model looks {series.reach:,} steps back, and the data have only {length:,} of "
            f"{series.variables.names[TARGET]!r}. Give more of the series."
        )
    first = series.end - series.reach
    if model.target and model.target.ratio and (latest := series.filled[TARGET, first:]).min() <= 0:
        raise InputError(
            f"the model learnt growth rates, so it cannot go on from {latest.min():g}, at "
            f"{series.calendar.name(first + int(latest.argmin()))}. Correct the value, or train "
            'again with `trend` set to "additive".'
        )


def _ahead(model: Model, series: Series, horizon: int, corridor: Corridor) -> Values:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon is {horizon:,}. Give from 1 to {MAX_HORIZON:,} steps.")
    _check_usable(model, series)
    table, used = series.variables, variables_used(model, series)
    for variable in series.known:
        future = np.append(table.values[variable, series.end :], np.nan)
        if table.names[variable] in used and (given := int(np.isnan(future).argmax())) < horizon:
            raise InputError(
                f"{table.names[variable]!r} is known in advance, but given for only {given:,} of "
                f"the {horizon:,} steps ahead. Shorten the horizon, or give it in rows with no "
                f"{table.names[TARGET]!r}, from {series.calendar.name(series.end + given)} on."
            )
    return forecast(model, series, np.array([series.end]), horizon, corridor)[:, 0]
