"""Multi-step forecasts put to the test: their errors beside the baselines', and their intervals."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from distevo.data.encoding import NO_ANCHOR, absolute, relative
from distevo.data.table import Rows, Table, Values
from distevo.errors import InputError
from distevo.forecasting.series import TARGET, Series
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, named
from distevo.network.model import Model

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
"""The coverages that intervals are calibrated for."""
DEFAULT_LEVEL = 0.9
CALIBRATION_TABLES = ("intervals", "corridor")

_CALIBRATED_STEPS = 48
_MOST_ORIGINS = 2000
_FEWEST_ERRORS = 8
"""With fewer held-out errors at some step ahead, its intervals are extrapolated."""


class Corridor(NamedTuple):
    """Where forecasts may go. A network that is fed its own output can otherwise run away."""

    drift: float
    """The mean change in a step, or 0 if levels are learnt. For ratios, this is a logarithm."""
    swing: float
    """The range of the training values around that trend, likewise."""
    low: float
    high: float
    """The extremes of the training values."""

    def edges(self, last: Values, step: int, ratio: bool) -> tuple[Values, Values]:
        """Within a swing of the wedge between `last` and the trend, and with no new extreme
        against the trend, unless `last` is one already."""
        trend = step * self.drift
        changes = np.array([[min(trend, 0) - self.swing], [max(trend, 0) + self.swing]])
        lower, upper = np.sort(absolute(changes, last, ratio), axis=0)
        floor = np.where((self.drift >= 0) & (last >= self.low), self.low, -np.inf)
        ceiling = np.where((self.drift <= 0) & (last <= self.high), self.high, np.inf)
        return np.maximum(lower, floor), np.minimum(upper, ceiling)


class Calibration(NamedTuple):
    """What a run's training rows say of its forecasts."""

    widths: Values
    """Half the width of an interval, (levels, steps). For ratios, in logarithms."""
    corridor: Corridor

    @classmethod
    def of(cls, record: Arrays) -> "Calibration":
        """From a run's `CALIBRATION_TABLES`."""
        widths = np.reshape(record["intervals/width"], (len(LEVELS), -1))
        return cls(
            widths, Corridor._make(record[f"corridor/{name}"][0] for name in Corridor._fields)
        )

    def widths_at(self, level: float) -> Values:
        """By step. Between the calibrated levels, widths go as a normal's quantiles."""
        if not LEVELS[0] <= level <= LEVELS[-1]:
            raise InputError(f"the level is {level:g}. Give one from {LEVELS[0]} to {LEVELS[-1]}.")
        wanted, *calibrated = ndtri((1 + np.array([level, *LEVELS])) / 2)
        return np.array([np.interp(wanted, calibrated, by_level) for by_level in self.widths.T])


def forecast(
    model: Model, series: Series, origins: Rows, horizon: int, corridor: Corridor
) -> Values:
    """(horizon, origins). The first step is the model's own prediction, whatever the corridor."""
    assert model.target is not None
    last, ratio, steps = series.filled[TARGET, origins - 1], model.target.ratio, count(1)

    def predict(windows: Table) -> Values:
        values, step = model.predict(windows.select(model.columns)), next(steps)
        return values if step == 1 else np.clip(values, *corridor.edges(last, step, ratio))

    return series.forecast(predict, origins, horizon)


def _corridor(problem: Problem, series: Series) -> Corridor:
    target, values = problem.target, problem.dataset.labels[problem.seen]
    assert target is not None
    drift = 0.0 if target.anchor == NO_ANCHOR else target.origin / series.lags[0].steps
    levels = np.log(values) if target.ratio else values
    swing = np.ptp(levels - drift * series.times[problem.seen])
    return Corridor(drift, swing, values.min(), values.max())


def bounds(forecasts: Values, widths: Values, model: Model) -> tuple[Values, Values]:
    """The intervals around `forecasts`, (horizon, origins), from one level's `widths` by step."""
    if len(widths) == 0:
        return np.nan * forecasts, np.nan * forecasts
    steps = np.arange(1, len(forecasts) + 1)
    known = np.minimum(steps, len(widths))
    assert model.target is not None
    # Errors in the changes of a trending series add up; those of one that reverts level off.
    growth = 1 if model.target.anchor == NO_ANCHOR else np.sqrt(steps / known)
    width = (widths[known - 1] * growth)[:, None]
    ends = (absolute(sign * width, forecasts, model.target.ratio) for sign in (-1, 1))
    lower, upper = np.sort(list(ends), axis=0)
    return lower, upper


def _actual(series: Series, origins: Rows, horizon: int, among: Rows) -> Values:
    """The values that followed each origin, or NaN outside the rows `among`."""
    values = np.full(series.variables.n_rows + horizon, np.nan)
    values[series.times[among]] = series.variables.values[TARGET, series.times[among]]
    return values[origins + np.arange(horizon)[:, None]]


def _width(errors: Values, level: float) -> float:
    """Split conformal prediction; Student's t where the errors are too few for that."""
    rank = int(np.ceil((len(errors) + 1) * level))
    if rank <= len(errors):
        return float(np.sort(errors)[rank - 1])
    return np.sqrt(np.square(errors).mean()) * stdtrit(len(errors), (1 + level) / 2)


def _calibrate(
    problem: Problem, series: Series, model: Model, held_out: Sequence[tuple[Model, Rows]]
) -> Calibration:
    corridor = _corridor(problem, series)
    widths = _widths(problem, series, held_out, corridor)
    # Held-out rows are few and picked the model, so errors below the training rows' are luck.
    floor = _widths(problem, series, [(model, problem.train)], corridor)[:, : widths.shape[1]]
    widths[:, : floor.shape[1]] = np.maximum(widths[:, : floor.shape[1]], floor)
    rising = np.maximum.accumulate(np.maximum.accumulate(widths, axis=0), axis=1)
    return Calibration(rising, corridor)


def _widths(
    problem: Problem, series: Series, tried: Sequence[tuple[Model, Rows]], corridor: Corridor
) -> Values:
    """(levels, steps), from the errors of each model's forecasts from its rows."""
    pieces = []
    for model, rows in tried:
        origins = series.times[rows[:: 1 + len(rows) * len(tried) // _MOST_ORIGINS]]
        actual = _actual(series, origins, _CALIBRATED_STEPS, problem.seen)
        forecasts = forecast(model, series, origins, _CALIBRATED_STEPS, corridor)
        pieces.append(np.abs(relative(actual, forecasts, problem.anchoring.ratio)))
    by_step = [errors[np.isfinite(errors)] for errors in np.hstack(pieces)]
    # A late step has few errors, from neighbouring origins, so it takes half of the first's.
    enough = max(min(_FEWEST_ERRORS, len(by_step[0])), len(by_step[0]) // 2, 1)
    n_steps = next((step for step, e in enumerate(by_step) if len(e) < enough), len(by_step))
    return np.array([[_width(errors, level) for errors in by_step[:n_steps]] for level in LEVELS])


def _baselines(problem: Problem, series: Series, origins: Rows) -> dict[str, Values]:
    past, ahead = series.filled[TARGET], np.arange(series.horizon)[:, None]
    n_lags, dataset = series.n_target_lags, problem.dataset
    lags, targets = dataset.features.values[:n_lags, problem.seen], dataset.labels[problem.seen]
    means = lags.mean(axis=1, keepdims=True)
    weights = np.linalg.lstsq((lags - means).T, targets - targets.mean())[0]

    def autoregression(windows: Table) -> Values:
        return targets.mean() + weights @ (windows.values[:n_lags] - means)

    def repeated(period: int) -> Values:
        times = origins + ahead % period - period
        return np.where(times >= 0, past[np.maximum(times, 0)], np.nan)

    return {
        "persistence": repeated(1),
        "seasonal_naive": repeated(series.season) if series.season else np.nan * repeated(1),
        "autoregression": series.forecast(autoregression, origins, series.horizon),
    }


def _mean_by_step(values: Values) -> Values:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1)


def assess_forecasts(
    problem: Problem, model: Model, held_out: Sequence[tuple[Model, Rows]]
) -> Arrays:
    """The calibration, from training rows; and the table `horizons`, from the test rows."""
    series = problem.dataset.series
    assert series is not None
    widths, corridor = calibration = _calibrate(problem, series, model, held_out)
    level, step = np.meshgrid(LEVELS, np.arange(1, widths.shape[1] + 1), indexing="ij")
    record = named(
        "intervals", {"level": level.ravel(), "step": step.ravel(), "width": widths.ravel()}
    )
    record |= named("corridor", {name: np.array([v]) for name, v in corridor._asdict().items()})
    if len(problem.test) == 0:
        return record
    origins = series.times[problem.test]
    actual = _actual(series, origins, series.horizon, problem.test)
    forecasts = forecast(model, series, origins, series.horizon, corridor)
    lower, upper = bounds(forecasts, calibration.widths_at(DEFAULT_LEVEL), model)
    covered = np.where(np.isnan(actual + lower), np.nan, (lower <= actual) & (actual <= upper))
    baselines = {f"{name}_rmse": f for name, f in _baselines(problem, series, origins).items()}
    rmse = {
        name: np.sqrt(_mean_by_step(np.square(predicted - actual)))
        for name, predicted in ({"rmse": forecasts} | baselines).items()
    }
    by_step = rmse | {"coverage": _mean_by_step(covered)}
    record |= named("horizons", by_step | {"step": np.arange(1, series.horizon + 1)})
    return record | named(
        "runs", {name: float(by_step[name][0]) for name in [*baselines, "coverage"]}
    )
