"""A time series on a regular grid, and the table of lagged windows that is learnt from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Dataset, Table, Values

TARGET = 0
"""The target's place among a series' variables."""

Trend = Literal["auto", "none", "additive", "multiplicative"]


class Lag(NamedTuple):
    variable: int
    steps: int
    """0 is for a variable that is known in advance."""


@dataclass(frozen=True, eq=False)
class Series:
    variables: Table
    """A row for each time step, NaN where nothing was recorded. After the target's last value,
    rows may go on for the variables that are known in advance."""
    lags: tuple[Lag, ...]
    """The columns of a window. The target's come first, nearest first."""
    season: int | None = None
    """Steps in one cycle."""
    horizon: int = 12
    """Forecasts are tested up to this many steps ahead."""
    trend: Trend = "auto"

    @property
    def reach(self) -> int:
        return max(lag.steps for lag in self.lags)

    @property
    def n_target_lags(self) -> int:
        return sum(lag.variable == TARGET for lag in self.lags)

    @property
    def column_names(self) -> tuple[str, ...]:
        names = self.variables.names
        return tuple(
            f"{names[v]}[t-{steps}]" if steps else f"{names[v]}[t]" for v, steps in self.lags
        )

    @cached_property
    def times(self) -> NDArray[np.intp]:
        """The steps with a recorded target and a whole window: the rows of `dataset`."""
        recorded = np.flatnonzero(~np.isnan(self.variables.values[TARGET]))
        return recorded[recorded >= recorded[0] + self.reach]

    @cached_property
    def filled(self) -> Values:
        """The variables, with the last recorded value carried over each gap. No value moves back."""
        values = self.variables.values
        latest = np.where(np.isnan(values), 0, np.arange(values.shape[1]))
        return np.take_along_axis(values, np.maximum.accumulate(latest, axis=1), axis=1)

    def dataset(self) -> Dataset:
        windows = self._windows(self.times, np.zeros((0, len(self.times))))
        targets = self.variables.values[TARGET, self.times]
        return Dataset(windows, self.variables.names[TARGET], (), targets, series=self)

    def forecast(
        self, predict: Callable[[Table], Values], origins: NDArray[np.intp], horizon: int
    ) -> Values:
        """(horizon, origins): forecasts from the step `origin` on, each fed into the next window.

        From the origin on, nothing recorded is read but the variables known in advance. The other
        outside inputs stay at their last value.
        """
        forecasts = np.empty((horizon, len(origins)))
        for ahead in range(horizon):
            forecasts[ahead] = predict(self._windows(origins, forecasts[:ahead]))
        return forecasts

    def _windows(self, origins: NDArray[np.intp], forecasts: Values) -> Table:
        """The windows of the steps that follow `forecasts`."""
        filled, ahead = self.filled, len(forecasts)
        known = {lag.variable for lag in self.lags if lag.steps == 0}
        values = np.empty((len(self.lags), len(origins)))
        for column, (variable, steps) in zip(values, self.lags, strict=True):
            if steps > ahead or variable in known:
                times = np.minimum(origins + ahead - steps, filled.shape[1] - 1)
                column[:] = filled[variable, times]
            else:
                column[:] = (
                    forecasts[ahead - steps]
                    if variable == TARGET
                    else filled[variable, origins - 1]
                )
        levels = tuple(self.variables.levels[lag.variable] for lag in self.lags)
        return Table(self.column_names, levels, values)
