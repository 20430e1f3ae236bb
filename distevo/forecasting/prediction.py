"""Forecasts from a fitted model, as users see them."""

import logging

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Steps
from distevo.forecasting.recursion import (
    DEFAULT_LEVEL,
    bounds_of,
    forecast,
    interval_ends,
    widths_at,
)
from distevo.forecasting.series import MAX_HORIZON, TARGET, Series
from distevo.network.model import Model
from distevo.records.tables import ForecastBounds, Record

log = logging.getLogger(__name__)

_MOST_FORECASTS = 50_000_000


def forecast_table(
    model: Model,
    series: Series,
    record: Record,
    horizon: int,
    level: float = DEFAULT_LEVEL,
) -> pd.DataFrame:
    """The `horizon` steps after the series' last value: `date` or `step`, `forecast`, `lower` and
    `upper`."""
    width = widths_at(record.intervals, level)
    forecasts = _ahead(model, series, horizon, bounds_of(record))[:, None]
    lower, upper = interval_ends(forecasts, width, model)
    if len(width) == 0:
        log.warning("There are no intervals, as the run held no rows out. Set `validation`.")
    times = time_column(series.calendar, series.end + np.arange(horizon))
    columns = {"forecast": forecasts[:, 0], "lower": lower[:, 0], "upper": upper[:, 0]}
    return pd.DataFrame({times.name: times} | columns)


def time_column(calendar: Calendar, steps: Steps, shifts: Values | float = 0.0) -> pd.Index:
    name = "step" if calendar.unit == "number" else "date"
    times = pd.Index(calendar.times(steps, shifts), name=name)
    if calendar.is_utc:
        return (times - pd.Timedelta(seconds=calendar.offset or 0)).tz_localize("UTC")
    return times


def predict_steps(model: Model, series: Series, steps: Steps, record: Record) -> Values:
    """Each step from the values before it, or NaN where those are too few. Steps after the last
    value are forecast from there."""
    predictions = np.full(series.variables.n_rows, np.nan)
    check_usable(model, series)
    origins = np.arange(series.start + series.reach, series.end)
    predictions[origins] = forecast(model, series, origins, 1, bounds_of(record))[0]
    if beyond := len(predictions) - series.end:
        predictions[series.end :] = _ahead(model, series, beyond, bounds_of(record))
    if early := np.isnan(predictions[steps]).sum():
        log.warning("The earliest %d rows have too few values before them for a prediction.", early)
    return predictions[steps]


def variables_used(model: Model, series: Series) -> set[str]:
    lags = zip(series.lags, series.column_names, strict=True)
    return {series.variables.names[lag.variable] for lag, name in lags if name in model.columns}


def learns_rates(model: Model) -> bool:
    return bool(model.target and model.target.ratio and model.target.anchor != NO_ANCHOR)


def check_usable(model: Model, series: Series) -> None:
    if (length := series.end - series.start) < series.reach:
        raise InputError(
            f"the model looks {series.reach:,} steps back, and the data have only {length:,} of "
            f"{series.variables.names[TARGET]!r}. Give more of the series."
        )
    first = series.end - series.reach
    if learns_rates(model) and (latest := series.filled[TARGET, first:]).min() <= 0:
        raise InputError(
            f"the model learnt growth rates, so it cannot go on from {latest.min():g}, at "
            f"{series.calendar.name(first + int(latest.argmin()))}. Correct the value, or train "
            'again with `trend` set to "additive".'
        )


def check_horizon(horizon: int, n_series: int = 1) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon is {horizon:,}. Give from 1 to {MAX_HORIZON:,} steps.")
    if horizon * n_series > _MOST_FORECASTS:
        raise InputError(
            f"{horizon:,} steps of {n_series:,} series are over the limit of {_MOST_FORECASTS:,} "
            "forecasts. Shorten the horizon, or give a file with some of the series."
        )


def missing_future(series: Series, variable: int, horizon: int) -> str | None:
    """What to tell a user, if a known input is not given so far ahead."""
    names, ahead = series.variables.names, series.variables.values[variable, series.end :]
    given = int(np.append(np.isnan(ahead), True).argmax())
    if given >= horizon or variable in series.marks:
        return None
    return (
        f"{names[variable]!r} is known in advance, but given for only {given:,} of the "
        f"{horizon:,} steps ahead. Shorten the horizon, or give it in rows with no "
        f"{names[TARGET]!r}, from {series.calendar.name(series.end + given)} on."
    )


def _ahead(model: Model, series: Series, horizon: int, bounds: ForecastBounds) -> Values:
    check_horizon(horizon)
    check_usable(model, series)
    used = variables_used(model, series)
    for variable in (each for each in series.known if series.variables.names[each] in used):
        if fault := missing_future(series, variable, horizon):
            if variable not in series.foreseen:
                raise InputError(fault)
            log.warning("%s Until then it stays at its last value.", fault)
    return forecast(model, series, np.array([series.end]), horizon, bounds)[:, 0]
