"""The forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distevo.data.table import Table
from distevo.errors import InputError
from distevo.estimators.base import EvoNet, plain
from distevo.estimators.tables import (
    as_frame,
    as_pandas,
    check_finite,
    later_table,
    names_of,
    numbers,
    training_table,
)
from distevo.forecasting.calendar import Times
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.lagging import build_series
from distevo.forecasting.prediction import forecast_table
from distevo.forecasting.recursion import DEFAULT_LEVEL
from distevo.forecasting.series import Lag, Series, Trend
from distevo.reading import ReadOptions
from distevo.study.validation import blaming


def _columns(X: Any) -> pd.DataFrame:
    return as_frame(pd.DataFrame(X) if np.ndim(X := as_pandas(X)) == 1 else X)


def _times(index: pd.Index) -> tuple[Times | None, bool]:
    """The times in an index, if it has any, and whether they are in UTC."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if not isinstance(index, pd.DatetimeIndex):
        return (index.to_numpy(np.float64) if index.dtype.kind in "fiu" else None), False
    # Local days stay whole across a change of the clocks; hours are even only in UTC.
    is_utc = index.tz is not None and not index.is_normalized
    return (index.tz_convert(None) if is_utc else index.tz_localize(None)).to_numpy(), is_utc


@dataclass(eq=False, repr=False, kw_only=True)
class EvoNetForecaster(EvoNet):
    """A small evolved network that predicts a series' next value from its earlier ones.

    Its other parameters and its attributes are those of `EvoNetRegressor`.

    Parameters
    ----------
    lags : int, list of int or None
        Steps back; a count n stands for 1 to n. None follows from the season and the length.
    input_lags : int or list of int
        Likewise, for the columns of `X`.
    known : list of str
        Columns of `X` that are known in advance, and so are read at the step being predicted.
    season : int or None
        Steps in one cycle. None follows from the dates.
    trend : {"auto", "none", "additive", "multiplicative"}
        Whether to learn levels, changes or growth rates.
    """

    lags: int | Sequence[int] | None = None
    input_lags: int | Sequence[int] = 1
    known: Sequence[str] = ()
    season: int | None = None
    trend: Trend = "auto"

    def fit(self, series: Any, X: Any = None) -> Self:
        """Learn from `series`, whose index gives its times if it is a pandas Series. `X` has the
        outside inputs, a row for each value. NaN is a gap."""
        with self._fitting():
            return self._fit_series(series, X)

    def _fit_series(self, series: Any, X: Any) -> Self:
        series = as_pandas(series)
        if np.ndim(series) == 2 and np.shape(series)[1] == 1:
            series = series.iloc[:, 0] if isinstance(series, pd.DataFrame) else np.ravel(series)
        if np.ndim(series) != 1 or len(series) == 0:
            raise InputError(f"the series has the shape {np.shape(series)}. Give one of numbers.")
        self._index = series.index[:0] if isinstance(series, pd.Series) else None
        series = pd.Series(series)
        settings = ("lags", "input_lags", "known", "season", "trend")
        with blaming("the series"):
            options = ReadOptions(**{name: plain(getattr(self, name)) for name in settings})
        times, is_utc = _times(series.index)
        built = build_series(self._variables(series, X), times, options)
        built = replace(built, calendar=built.calendar._replace(is_utc=is_utc))
        name = series.index.name
        ignored = {name: "time"} if times is not None and isinstance(name, str) else {}
        return self._search(SeriesDataset.of(built, ignored), options)

    @staticmethod
    def _variables(series: pd.Series, X: Any) -> Table:
        inputs = training_table(pd.DataFrame(index=series.index) if X is None else _columns(X))
        target = series.name if isinstance(series.name, str) and series.name else "y"
        if inputs.n_rows != len(series):
            raise InputError(f"X has {inputs.n_rows:,} rows, for {len(series):,} values.")
        if len({target, *inputs.names}) <= len(inputs.names):
            raise InputError("the series and the columns of X need different names.")
        try:
            values = np.vstack([numbers(series), inputs.values])
        except (TypeError, ValueError) as error:
            raise InputError(f"the series must be numbers. {error}.") from error
        check_finite(table := Table((target, *inputs.names), (None, *inputs.levels), values))
        return table

    def predict(self, horizon: int, X: Any = None) -> Any:
        """The next `horizon` values: a pandas Series if one was fitted, and else an array.

        `X` has a row for each step ahead. An outside input that it lacks stays at its last value,
        unless it is `known`.
        """
        forecasts = self.predict_interval(horizon, X)["forecast"]
        return forecasts.to_numpy() if self._index is None else forecasts

    def predict_interval(
        self, horizon: int, X: Any = None, level: float = DEFAULT_LEVEL
    ) -> pd.DataFrame:
        """For each step ahead: the `forecast`, and the `lower` and `upper` ends of an interval."""
        fit = self._fitted()
        if not isinstance(horizon := plain(horizon), int):
            raise InputError(f"the horizon is {horizon!r}. Give a whole number of steps.")
        series = Series.from_tail(fit.data["series"])
        if X is not None:
            series = _with_future(series, _columns(X))
        table = forecast_table(self.model_, series, fit.tables, horizon, level)
        table = table.set_index(table.columns[0])
        if isinstance(self._index, pd.PeriodIndex):
            return table.to_period(self._index.freq)
        if zone := getattr(self._index, "tz", None):
            return table.tz_convert(zone) if series.calendar.is_utc else table.tz_localize(zone)
        return table


def _with_future(series: Series, frame: pd.DataFrame) -> Series:
    table, names = series.variables, names_of(frame)
    if strangers := set(names).difference(table.names[1:]):
        raise InputError(f"X has the column {min(strangers)!r}, which was no outside input.")
    variables = [*map(table.names.index, names)]
    levels = tuple(table.levels[variable] for variable in variables)
    values = np.full((len(table.names), len(frame)), np.nan)
    values[variables] = later_table(frame, range(len(names)), names, levels).values
    # A lag of 0 marks a variable as known, so that its other lags read the given values.
    marks = tuple(Lag(variable, 0) for variable in variables if variable not in series.known)
    return replace(series.followed_by(replace(table, values=values)), lags=series.lags + marks)
