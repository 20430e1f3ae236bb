"""What `auto` makes of one or many series: a shared formula, and some series' own networks."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from distevo.data.table import Rows, Values
from distevo.errors import InputError
from distevo.forecasting.formulas import picked_model
from distevo.forecasting.outlook import outlooks
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.prediction import check_horizon, check_usable, missing_future, time_column
from distevo.forecasting.recursion import (
    DEFAULT_LEVEL,
    bounds_of,
    forecast,
    interval_ends,
    widths_at,
)
from distevo.forecasting.series import Series
from distevo.network.model import Model
from distevo.records.tables import Intervals, Record

log = logging.getLogger(__name__)


class Forecasts(NamedTuple):
    """Each is (horizon, origins)."""

    forecast: Values
    lower: Values
    upper: Values


@dataclass(frozen=True, eq=False)
class Forecaster:
    shared: Model | None
    """It corrects the smoothed forecasts."""
    intervals: Intervals
    """In spreads."""
    own: Mapping[bytes, Record]
    """By name: the series that are forecast from their lags instead."""

    def from_origins(
        self, panel: Panel, origins: Origins, horizon: int, level: float = DEFAULT_LEVEL
    ) -> Forecasts:
        found, is_shared = (
            np.empty((3, horizon, len(origins.step))),
            np.ones(len(origins.step), bool),
        )
        for places, record, series in self._own_series(panel, origins):
            model, steps = picked_model(record, series), origins.step[places]
            values = forecast(model, series, steps, horizon, bounds_of(record))
            found[:, :, places] = (
                values,
                *interval_ends(values, widths_at(record.intervals, level), model),
            )
            is_shared[places] = np.isnan(values).any(axis=0)
        widths = widths_at(self.intervals, level)
        widths = widths[np.minimum(np.arange(horizon), len(widths) - 1), None]
        places = np.flatnonzero(is_shared)
        for some, outlook in outlooks(panel, origins.take(places), horizon):
            values, margin = outlook.corrected(self.shared), widths * outlook.spread
            lower, upper = np.clip([values - margin, values + margin], outlook.low, outlook.high)
            found[:, :, places[some]] = values, lower, upper
        return Forecasts(*found)

    def _own_series(self, panel: Panel, origins: Origins) -> Iterator[tuple[Rows, Record, Series]]:
        """Where a series is too short for its network, or unfit for it, the shared one serves."""
        for number in np.flatnonzero(np.isin(panel.members.name, list(self.own))).tolist():
            record, series = self.own[panel.members.name[number]], panel.member(number)
            places = np.flatnonzero(origins.member == number)
            places = places[origins.step[places] >= series.start + series.reach]
            with suppress(InputError):
                if panel.series.by and len(places):
                    before = series.part(slice(origins.step[places].min()))
                    check_usable(picked_model(record, series), before)
                yield places, record, series

    def table(self, panel: Panel, horizon: int, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The steps after each series' last value: the columns that name the series, `date` or
        `step`, `forecast`, `lower` and `upper`."""
        origins = _last_origins(panel, horizon)
        found = self.from_origins(panel, origins, horizon, level)
        return _labelled(panel, origins, found._asdict())

    def predict(self, panel: Panel, rows: Origins) -> Values:
        """Each row from the values before it, or NaN if those are too few. Rows after a series'
        last value are forecast from there."""
        predictions = np.full(len(rows.step), np.nan)
        ahead = rows.step - panel.ends.step[rows.member]
        is_predicted = (rows.member >= 0) & (panel.recorded_before(rows) > 0)
        if not panel.series.by:  # The same rows get a prediction as from a network of lags.
            is_predicted &= (rows.step >= panel.series.start + panel.series.reach) | (ahead >= 0)
        if len(past := np.flatnonzero(is_predicted & (ahead < 0))):
            predictions[past] = self.from_origins(panel, rows.take(past), 1).forecast[0]
        if len(future := np.flatnonzero(is_predicted & (ahead >= 0))):
            members, columns = np.unique(rows.member[future], return_inverse=True)
            check_horizon(horizon := int(ahead[future].max()) + 1, len(members))
            found = self.from_origins(panel, panel.ends.take(members), horizon)
            predictions[future] = found.forecast[ahead[future], columns]
        if early := np.isnan(predictions).sum():
            log.warning("%d rows have too few values before them for a prediction.", early)
        return predictions


def input_table(panel: Panel, horizon: int) -> pd.DataFrame:
    """For the steps after each series' last value: what the shared formula reads and corrects."""
    origins, pieces = _last_origins(panel, horizon), []
    for _, outlook in outlooks(panel, origins, horizon):
        inputs = outlook.inputs.values.reshape(-1, *outlook.spread.shape)
        bounds = np.broadcast_arrays(outlook.low, outlook.high, outlook.spread)[:2]
        pieces.append(np.concatenate([[outlook.smoothed, outlook.spread, *bounds], inputs]))
    names = ("smoothed", "spread", "floor", "ceiling", *outlook.inputs.names)
    columns = dict(zip(names, np.concatenate(pieces, axis=2), strict=True))
    table = _labelled(panel, origins, columns)
    for name, levels in zip(outlook.inputs.names, outlook.inputs.levels, strict=True):
        if levels is not None:
            table[name] = pd.Categorical.from_codes(table[name].fillna(-1).astype(int), levels)
    return table


def _last_origins(panel: Panel, horizon: int) -> Origins:
    """In the order of the file. The inputs that were declared known must be given ahead."""
    check_horizon(horizon, len(panel))
    series, ends = panel.series, panel.ends
    for variable in sorted(set(series.known).difference(series.marks, series.fixed)):
        cells = panel.read(variable, ends.member, ends.step + np.arange(horizon)[:, None])
        if (is_short := np.isnan(cells).any(axis=0)).any():
            first = int(is_short.argmax())
            fault = missing_future(panel.member(first), variable, horizon)
            fault = f"in the series {panel.name(first)!r}, " * bool(series.by) + str(fault)
            if is_short.all() and variable not in series.foreseen:
                raise InputError(fault)
            log.warning("%s Until then it is taken to be as usual.", fault[0].upper() + fault[1:])
    return ends.take(np.argsort(panel.members.place, kind="stable"))


def _labelled(panel: Panel, origins: Origins, columns: Mapping[str, Values]) -> pd.DataFrame:
    members, horizon = panel.members, len(next(iter(columns.values())))
    steps = (members.start[origins.member] + origins.step)[:, None] + np.arange(horizon)
    shifts = np.repeat(members.shift[origins.member], horizon)
    times = time_column(panel.series.calendar, steps.ravel(), shifts)
    table = pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, copy=False)
    table.insert(0, times.name, times, allow_duplicates=True)
    if panel.series.by:
        for place, (name, cells) in enumerate(panel.keys().iloc[origins.member].items()):
            table.insert(place, name, pd.Index(cells).repeat(horizon), allow_duplicates=True)
    return table
