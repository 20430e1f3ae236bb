"""The forecaster."""

from collections.abc import Callable, Sequence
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
from distevo.estimators.time_index import SeriesIndex, keys_in, refuse_split_time, times_in
from distevo.export import Format
from distevo.forecasting.dataset import dataset_of
from distevo.forecasting.frequency import fit_calendar
from distevo.forecasting.grouping import build_panel, later_panel
from distevo.forecasting.lagging import arrange, build_series, numbered
from distevo.forecasting.panel import Panel
from distevo.forecasting.recursion import DEFAULT_LEVEL
from distevo.forecasting.series import DEFAULT_HORIZON, TARGET, Series, Trend
from distevo.reading import ReadOptions
from distevo.study.forecasts import Forecasting
from distevo.study.validation import blaming

_ONE_COLUMN = (
    "Give one column of numbers, with any times as its index. `unstack()` turns a frame with a "
    "column for each series into one."
)


def _columns(X: Any) -> pd.DataFrame:
    return as_frame(pd.DataFrame(X) if np.ndim(X := as_pandas(X)) == 1 else X)


@dataclass(eq=False, repr=False, kw_only=True)
class EvoNetForecaster(EvoNet):
    """Forecasts of one series or of many: exponential smoothing, and a small evolved network
    where a backtest shows that it helps.

    Its other parameters and its attributes are those of `EvoNetRegressor`.

    Parameters
    ----------
    lags : int, list of int or None
        Steps back; a count n stands for 1 to n. Given for one series, they ask for a network of
        those lags, with no smoothing. None follows from the season and the length.
    input_lags : int or list of int
        Likewise, for the columns of `X`.
    known : list of str
        Columns of `X` that are known in advance, and so are read at the step being predicted.
    season : int or None
        Steps in one cycle. None follows from the dates.
    trend : {"auto", "none", "additive", "multiplicative"}
        Whether to learn levels, changes or growth rates.
    horizon : int
        How many steps ahead the backtest goes. At 12, the default, it goes two seasons.
    by : str, list of str or None
        The levels of the index that name each series. By default, all but the last.

    Examples
    --------
    >>> months = pd.date_range("2020-01-01", periods=48, freq="MS")
    >>> sales = pd.Series(100.0 + 20 * (months.month == 12), months)
    >>> forecast = EvoNetForecaster(random_state=0).fit(sales).predict(12)
    >>> forecast.round().tolist()[-2:]
    [100.0, 120.0]
    """

    lags: int | Sequence[int] | None = None
    input_lags: int | Sequence[int] = 1
    known: Sequence[str] = ()
    season: int | None = None
    trend: Trend = "auto"
    horizon: int = DEFAULT_HORIZON
    by: str | Sequence[str] | None = None

    def fit(self, series: Any, X: Any = None) -> Self:
        """Learn from `series`, whose index gives its times if it is a pandas Series. For many
        series, the index has their names before the time. `X` has the outside inputs, a row for
        each value. NaN is a gap."""
        with self._fitting():
            return self._fit_series(series, X)

    def _fit_series(self, series: Any, X: Any) -> Self:
        series = as_pandas(series)
        if np.ndim(series) == 2 and np.shape(series)[1] == 1:
            series = series.iloc[:, 0] if isinstance(series, pd.DataFrame) else np.ravel(series)
        if np.ndim(series) != 1 or len(series) == 0:
            raise InputError(f"the series has the shape {np.shape(series)}. {_ONE_COLUMN}")
        is_labelled, series = isinstance(series, pd.Series), pd.Series(series)
        settings = ("lags", "input_lags", "known", "season", "trend", "horizon")
        with blaming("the series"):
            options = ReadOptions(**{name: plain(getattr(self, name)) for name in settings})
        rows, index = self._variables(series, X), self._with_time_last(series.index)
        stamps, ignored = times_in(index, rows.values[TARGET]), {}
        if index.nlevels > 1:
            keys = keys_in(index)
            panel = build_panel(rows, keys, stamps and stamps.times, options)
            ignored = dict.fromkeys(keys.by, "by")
        else:
            panel = Panel.of(build_series(rows, stamps and stamps.times, options))
        if stamps:
            calendar = stamps.noted_in(panel.series.calendar)
            panel = replace(panel, series=replace(panel.series, calendar=calendar))
            if isinstance(name := index.names[-1], str) or ignored:
                default = "step" if calendar.unit == "number" else "date"
                ignored[name if isinstance(name, str) else default] = "time"
        self._index = SeriesIndex.of(index) if is_labelled else None
        return self._search(dataset_of(panel, ignored), options)

    def _with_time_last(self, index: pd.Index) -> pd.Index:
        if self.by is None:
            refuse_split_time(index)
            return index
        by = [self.by] if isinstance(self.by, str) else list(self.by)
        others = [name for name in index.names if name not in by]
        if len(others) != 1 or len(by) + 1 != index.nlevels:
            raise InputError(
                f"the series' index has the levels {list(index.names)}. It needs those of `by`, "
                f"{by}, and one for the time."
            )
        return index.reorder_levels([*by, *others]) if by else index

    @staticmethod
    def _variables(series: pd.Series, X: Any) -> Table:
        frame = pd.DataFrame(index=series.index) if X is None else _columns(X)
        inputs = training_table(_in_order_of(series.index, frame))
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
        fitted, horizon = self._forecasting(), _whole(horizon)
        panel = self._followed_by(fitted.stored, X)
        return self._labelled(lambda n_steps: fitted.table(n_steps, level, panel), horizon, panel)

    def inputs(self, horizon: int, X: Any = None) -> pd.DataFrame:
        """For each step ahead: the `smoothed` forecast, its `spread`, `floor` and `ceiling`, and
        every input that a formula of its correction may read."""
        fitted, horizon = self._forecasting(), _whole(horizon)
        panel = self._followed_by(fitted.stored, X)
        return self._labelled(lambda n_steps: fitted.inputs(n_steps, panel), horizon, panel)

    def export(self, format: Format = "text", **options: Any) -> str | bytes:
        """What `distevo export` writes. The `options` are `digits`, `prefix` and, for the formula
        of one of many, `series`."""
        return self._forecasting().export(format, **options)

    def series_scores(self) -> pd.DataFrame:
        """For each of many series, on its last values: its `mase`, that of seasonal naive, the 90%
        intervals' `coverage`, and whether it has its `own_formula`."""
        return self._forecasting().scores()

    def _forecasting(self) -> Forecasting:
        fit = self._fitted()
        return Forecasting(self.model_, fit.data, fit.tables)

    def _labelled(self, make: Callable[[int], pd.DataFrame], horizon: int, panel: Panel) -> Any:
        # A pickle of release 0.1 holds the empty index itself.
        index = SeriesIndex.of(self._index) if isinstance(self._index, pd.Index) else self._index
        return (index or SeriesIndex.of(pd.Index([]))).label(make, horizon, panel.series.calendar)

    def _followed_by(self, stored: Panel, X: Any) -> Panel:
        if X is None:
            return stored
        frame, series = _columns(X), stored.series
        rows, given = _future(series, frame)
        series = replace(series, foreseen=(*series.foreseen, *set(given).difference(series.known)))
        if not series.by:
            series = replace(stored, series=series).member(0)
            return Panel.of(series.followed_by(_by_date(rows, frame.index, series), series.end))
        if frame.index.nlevels != len(series.by) + 1:
            raise InputError("X needs an index like the series': their names, and then the time.")
        index = self._with_time_last(frame.index)
        stamps = times_in(index, like=series.calendar)
        keys, times = keys_in(index), stamps and stamps.times
        return later_panel(replace(stored, series=series), rows, keys, times, "X")[0]


def _in_order_of(index: pd.Index, frame: pd.DataFrame) -> pd.DataFrame:
    """Rows that have the series' labels in another order are matched by those, as pandas would."""
    if frame.index.equals(index) or len(frame) != len(index) or not frame.index.is_unique:
        return frame
    if index.nlevels != frame.index.nlevels or isinstance(frame.index, pd.RangeIndex):
        return frame
    places = frame.index.get_indexer(index)
    return frame.iloc[places] if (places >= 0).all() else frame


def _by_date(rows: Table, index: pd.Index, series: Series) -> Table:
    """A row for each step from the series' end on, placed by any dates that reach so far."""
    end = series.calendar.from_step(series.end)
    stamps = times_in(index, like=end) if len(index) and index.nlevels == 1 else None
    if end.unit == "number" or stamps is None or stamps.times.dtype.kind != "M":
        return rows
    calendar, steps = fit_calendar(stamps.times, numbered, end)
    steps += end.step_of(calendar)
    if steps.max() < 0:
        return rows
    ahead = replace(rows, values=rows.values[:, steps >= 0])
    return arrange(ahead, end, steps[steps >= 0], "X", numbered)


def _whole(horizon: Any) -> int:
    if not isinstance(horizon := plain(horizon), int):
        raise InputError(f"the horizon is {horizon!r}. Give a whole number of steps.")
    return horizon


def _future(series: Series, frame: pd.DataFrame) -> tuple[Table, list[int]]:
    """Rows with no target, and the variables that they give."""
    table, names = series.variables, names_of(frame)
    if strangers := set(names).difference(table.names[1:]):
        raise InputError(f"X has the column {min(strangers)!r}, which was no outside input.")
    variables = [*map(table.names.index, names)]
    levels = tuple(table.levels[variable] for variable in variables)
    values = np.full((len(table.names), len(frame)), np.nan)
    values[variables] = later_table(frame, range(len(names)), names, levels).values
    return replace(table, values=values), variables
