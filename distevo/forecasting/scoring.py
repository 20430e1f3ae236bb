"""Forecasts of each series of a panel, scored beside the seasonal naive ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distevo.data.table import Rows, Values
from distevo.forecasting.calendar import Steps
from distevo.forecasting.forecaster import Forecaster
from distevo.forecasting.panel import Origins, Panel, ranges
from distevo.forecasting.series import TARGET
from distevo.forecasting.windows import mean_of, ratio, zero_filled
from distevo.records.tables import Horizons, Record

_MOST_ORIGINS = 400
"""Of one series. Among many, each gets fewer, but never under `_FEWEST_ORIGINS`."""
_FEWEST_ORIGINS = 4
_CYCLES_SEARCHED = 4


class Scores(NamedTuple):
    by_series: Values
    """(3, series): MASE, that of seasonal naive, and the coverage."""
    by_step: Values
    """(5, horizon): a count; sums of the squared errors of the model, persistence and seasonal
    naive; and how many values were covered."""


def _naive(panel: Panel, origins: Origins, period: int, horizon: int) -> Values:
    """The last cycle over and over. A gap takes an earlier cycle's value, or else the last."""
    values = np.full((horizon, len(origins.step)), np.nan)
    for cycle in range(1, 1 + _CYCLES_SEARCHED):
        steps = origins.step + np.arange(horizon)[:, None] % period - cycle * period
        values = np.where(np.isnan(values), panel.read(TARGET, origins.member, steps), values)
    latest = panel.after_value(origins.member, panel.recorded_before(origins))
    return np.where(np.isnan(values), panel.read(TARGET, latest.member, latest.step - 1), values)


def _mean_by(owners: Rows, values: Values, count: int) -> Values:
    """`values` has a column for each of `owners`."""
    sums, sizes = (
        np.bincount(owners, a.sum(axis=0), count) for a in (zero_filled(values), ~np.isnan(values))
    )
    return ratio(sums, sizes, np.nan)


def _units(panel: Panel, members: Rows, ends: Steps) -> Values:
    """Each series' mean absolute change over a season, or over a step if it is no longer."""
    owners, steps = ranges(ends)
    now, *earlier = (
        panel.read(TARGET, members[owners], steps - n) for n in (0, panel.series.season or 1, 1)
    )
    seasonal, plain = (_mean_by(owners, np.abs(now - each)[None], len(ends)) for each in earlier)
    return np.where(np.isnan(seasonal), plain, seasonal)


def score(
    forecaster: Forecaster, panel: Panel, members: Rows, starts: Steps, ends: Steps
) -> Scores:
    """From origins that are evenly spread over these members' steps from their `starts` on. `ends`
    are those of all the series. One that has no value before its start is not scored."""
    horizon = panel.series.horizon
    lengths = (ends[members] - starts) * (starts > 0)
    strides = np.maximum(1, -(-lengths // max(_FEWEST_ORIGINS, _MOST_ORIGINS // len(panel))))
    strides = np.maximum(strides, horizon) if panel.series.by else strides
    owners, numbers = ranges(-(-lengths // strides))
    origins = Origins(members[owners], starts[owners] + numbers * strides[owners])
    actual, found = (
        panel.following(origins, horizon, ends),
        forecaster.from_origins(panel, origins, horizon),
    )
    rivals = (_naive(panel, origins, period, horizon) for period in (1, panel.series.season or 1))
    errors = np.abs([found.forecast, *rivals] - actual)
    covered = 0 * actual + ((found.lower <= actual) & (actual <= found.upper))
    own, naive, coverage = (_mean_by(owners, a, len(members)) for a in (*errors[::2], covered))
    scaled = ratio(np.array([own, naive]), _units(panel, members, starts), np.nan)
    with np.errstate(over="ignore"):
        sums = np.nansum([~np.isnan(actual), *np.square(errors), covered], axis=2)
    return Scores(np.vstack([scaled, coverage]), sums)


def with_scores(record: Record, parts: Sequence[Scores], panel: Panel, is_test: bool) -> Record:
    """`parts` cover the members in order. Only a test's scores go into the run's summary."""
    mase, naive, coverage = by_series = np.hstack([part.by_series for part in parts])
    if len(record.series.length):
        scores = {"mase": mase, "seasonal_naive_mase": naive, "coverage": coverage}
        record = record._replace(series=record.series._replace(**scores))
    if not is_test:
        return record
    overall = mean_of(by_series, axis=1).tolist()
    runs = record.runs._replace(test_mase=overall[0], seasonal_naive_mase=overall[1])
    if not panel.series.by:
        return record._replace(runs=runs)
    counts, *sums = np.sum([part.by_step for part in parts], axis=0)
    *squares, covered = ratio(np.array(sums), counts, np.nan)
    own, persistence, seasonal = np.sqrt(squares)
    seasonal, steps = seasonal * (1 if panel.series.season else np.nan), 1 + np.arange(len(own))
    runs = runs._replace(
        test_rmse=own[0].item(),
        persistence_rmse=persistence[0].item(),
        seasonal_naive_rmse=seasonal[0].item(),
        coverage=overall[2],
    )
    horizons = Horizons(steps, own, persistence, seasonal, np.nan * own, covered)
    return record._replace(runs=runs, horizons=horizons)
