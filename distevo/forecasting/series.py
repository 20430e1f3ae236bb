"""A time series on a regular grid, and the table of lagged windows that is learnt from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from distevo.data.series import Lag
from distevo.data.table import Table, Values
from distevo.forecasting.calendar import Calendar

TARGET = 0
"""The target's place among a series' variables."""

Trend = Literal["auto", "none", "additive", "multiplicative"]

MAX_HORIZON = 10_000
MAX_LAG = 100_000
DEFAULT_HORIZON = 12

_ROLES = ("marks", "foreseen", "fixed", "periodic", "by")


def _as_lags(lags: Any) -> Any:
    listed = np.ravel(np.array(lags, object)).tolist()
    whole = all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in listed)
    if not (listed and whole and 1 <= min(listed) <= max(listed) <= MAX_LAG):
        raise ValueError(f"give a count, or a list of steps back, from 1 to {MAX_LAG:,}")
    return tuple(map(int, sorted(set(listed)) if np.ndim(lags) else range(1, lags + 1)))


Lags = Annotated[tuple[int, ...], BeforeValidator(_as_lags)]
Words = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str | int | float) else value),
]


class SeriesOptions(BaseModel):
    """What a user can say about a series. A count of lags, n, stands for 1 to n."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    by: Words = ()
    """The columns that name each of several series."""
    lags: Lags | None = None
    """Of the target. By default they follow from the season and the length."""
    inputs: Words | None = None
    """The outside inputs. By default, every other variable."""
    input_lags: Lags = (1,)
    known: Words = ()
    """Outside inputs that are known in advance, and so are read at the step being predicted."""
    season: int | None = Field(None, ge=1, le=MAX_LAG)
    """By default it follows from the calendar. 1 is no season."""
    horizon: int = Field(DEFAULT_HORIZON, ge=1, le=1000)
    trend: Trend = "auto"
    noise: float = Field(0.0, ge=0, allow_inf_nan=False)
    """The SD of Gaussian noise to add to every value of the target."""


@dataclass(frozen=True, eq=False)
class Series:
    variables: Table
    """A row for each time step, NaN where nothing was recorded. After the target's last value,
    rows may go on for the variables that are known in advance."""
    lags: tuple[Lag, ...]
    """The columns of a window. The target's come first, nearest first."""
    season: int | None = None
    """Steps in one cycle."""
    horizon: int = DEFAULT_HORIZON
    """Forecasts are tested up to this many steps ahead."""
    trend: Trend = "auto"
    calendar: Calendar = field(default_factory=Calendar)
    marks: tuple[int, ...] = ()
    """The variables in which a blank is a value, such as "no holiday", and not a gap."""
    foreseen: tuple[int, ...] = ()
    """The variables that nobody declared known, but whose future values were given. Where those
    run out, the last one stays."""
    fixed: tuple[int, ...] = ()
    """Among several series: the variables that never change within one."""
    periodic: tuple[int, ...] = ()
    """The variables that repeat exactly with the season, such as the day of the week."""
    by: tuple[str, ...] = ()
    """The columns that name each of several series."""

    @cached_property
    def _recorded(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.variables.values[TARGET]))

    @property
    def start(self) -> int:
        """The step of the target's first value."""
        return int(self._recorded[0])

    @property
    def end(self) -> int:
        """The step after its last value."""
        return int(self._recorded[-1]) + 1

    @cached_property
    def known(self) -> tuple[int, ...]:
        """The variables that are known in advance."""
        declared = (lag.variable for lag in self.lags if lag.steps == 0)
        return tuple(sorted({*declared, *self.foreseen}))

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in each of its cycles, shortest first."""
        if self.season is None:
            return ()
        return self.calendar.seasons if self.season == self.calendar.season else (self.season,)

    @cached_property
    def reach(self) -> int:
        return max(lag.steps for lag in self.lags)

    @property
    def n_target_lags(self) -> int:
        return sum(lag.variable == TARGET for lag in self.lags)

    @property
    def input_lags(self) -> tuple[Lag, ...]:
        """Those of the outside inputs."""
        return self.lags[self.n_target_lags :]

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        names = self.variables.names
        return tuple(
            f"{names[v]}[t-{steps}]" if steps else f"{names[v]}[t]" for v, steps in self.lags
        )

    @cached_property
    def times(self) -> NDArray[np.intp]:
        """The steps with a recorded target and a whole window: the rows of its data set."""
        return self._recorded[self._recorded >= self.start + self.reach]

    @cached_property
    def filled(self) -> Values:
        """The variables, with the last recorded value carried over each gap, never back."""
        values = self.variables.values
        latest = np.where(np.isnan(values), 0, np.arange(values.shape[1]))
        latest[list(self.marks)] = np.arange(values.shape[1])
        return np.take_along_axis(values, np.maximum.accumulate(latest, axis=1), axis=1)

    @property
    def targets(self) -> Values:
        """The target at each of `times`."""
        return self.variables.values[TARGET, self.times]

    @cached_property
    def windows(self) -> Table:
        """The lags at each of `times`."""
        return self._windows(self.times, np.zeros((0, len(self.times))))

    def part(self, steps: slice) -> "Series":
        """Its calendar starts with the first of these steps."""
        variables = replace(self.variables, values=self.variables.values[:, steps])
        return replace(
            self, variables=variables, calendar=self.calendar.from_step(steps.start or 0)
        )

    def followed_by(self, later: Table, first: int) -> "Series":
        """With `later`, a table of the same variables, from the step `first` on."""
        kept = self.variables.values[:, :first]
        gap = np.full((len(kept), first - kept.shape[1]), np.nan)
        values = np.hstack([kept, gap, later.values])
        return replace(self, variables=replace(self.variables, values=values))

    def tail(self) -> dict[str, Any]:
        """All that a forecast from the end needs, as JSON holds it. Several series keep their
        values in a run's record instead."""
        table, first, values = self.variables, 0, self.variables.values[:, :0]
        if not self.by:
            first = max(0, self.end - max(self.reach, *map(self._period, range(len(table.names)))))
            future = table.values[:, self.end : self.end + MAX_HORIZON]
            values = np.hstack([self.filled[:, first : self.end], future])
        return {
            "names": table.names,
            "levels": table.levels,
            "values": np.where(np.isnan(values), None, values).tolist(),  # type: ignore[call-overload]
            "lags": self.lags,
            "season": self.season,
            "horizon": self.horizon,
            "trend": self.trend,
            "calendar": self.calendar.from_step(first)._asdict(),
        } | {name: getattr(self, name) for name in _ROLES}

    @classmethod
    def from_tail(cls, tail: Mapping[str, Any]) -> "Series":
        levels = tuple(None if names is None else tuple(names) for names in tail["levels"])
        table = Table(tuple(tail["names"]), levels, np.array(tail["values"], np.float64))
        lags, calendar = tuple(map(Lag._make, tail["lags"])), Calendar(**tail["calendar"])
        calendar = calendar._replace(gaps=tuple(calendar.gaps))
        roles = {name: tuple(tail.get(name, ())) for name in _ROLES}
        return cls(table, lags, tail["season"], tail["horizon"], tail["trend"], calendar, **roles)

    def forecast(
        self, predict: Callable[[Table], Values], origins: NDArray[np.intp], horizon: int
    ) -> Values:
        """(horizon, origins): forecasts from the step `origin` on, each fed into the next window.

        From the origin on, nothing recorded is read but the variables known in advance. Periodic
        ones repeat, and the other outside inputs stay at their last value.
        """
        forecasts = np.empty((horizon, len(origins)))
        for ahead in range(horizon):
            forecasts[ahead] = predict(self._windows(origins, forecasts[:ahead]))
        return forecasts

    def _period(self, variable: int) -> int:
        return self.season if self.season and variable in self.periodic else 1

    def _windows(self, origins: NDArray[np.intp], forecasts: Values) -> Table:
        """The windows of the steps that follow `forecasts`."""
        filled, ahead = self.filled, len(forecasts)
        values = np.empty((len(self.lags), len(origins)))
        for column, (variable, steps) in zip(values, self.lags, strict=True):
            if steps > ahead or variable in self.known:
                times = np.minimum(origins + ahead - steps, filled.shape[1] - 1)
                column[:] = filled[variable, times]
            elif variable == TARGET:
                column[:] = forecasts[ahead - steps]
            else:
                period = self._period(variable)
                times = origins + (ahead - steps) % period - period
                column[:] = filled[variable, np.where(times < 0, origins - 1, times)]
        levels = tuple(self.variables.levels[lag.variable] for lag in self.lags)
        return Table(self.column_names, levels, values)
