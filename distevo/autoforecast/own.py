"""A series' own network of lags: its trial against the shared formula, and its intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.autoforecast.nesting import derived, nested
from distevo.autoforecast.shared import shared_model
from distevo.autoforecast.tasks import Search, ShortTask, on_all_rows
from distevo.autoforecast.views import HELD_OUT, LONG, Forecastable, OwnRows, training_part
from distevo.data.table import Rows
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.forecasting.assessment import assess_forecasts
from distevo.forecasting.backtest import evidence
from distevo.forecasting.calibration import fit_bounds
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.extremes import natural_bounds
from distevo.forecasting.formulas import picked_model
from distevo.forecasting.lagging import FEWEST_WINDOWS
from distevo.forecasting.outlook import outlooks, span_of
from distevo.forecasting.prediction import learns_rates
from distevo.forecasting.recursion import forecast
from distevo.forecasting.series import TARGET, Series
from distevo.methods.base import Run, Steps
from distevo.methods.following import followed
from distevo.methods.tasks import alone
from distevo.network.model import Model
from distevo.records.tables import Record
from distevo.training.dataset import Trial
from distevo.training.metrics import with_test_results
from distevo.training.splits import Split

_SURE_ALONE, _SURE_AMONG_MANY, _LEAST_GAIN_AMONG_MANY = 0.5, 2.0, 0.05
"""Values of t that a series' own network must reach. Of many, some would win by luck."""
_DECISIVE_GAIN = 1.0
"""It leaves a third of the rival's loss."""


class Rival(NamedTuple):
    """The shared formula, as a series' own network must beat it."""

    trial: Record | None
    trust: float
    power: int


class Answer(NamedTuple):
    is_yes: bool


@dataclass(frozen=True, eq=False)
class CanTry(ShortTask[Answer]):
    """Whether a network can be learnt from a series without the values of its backtest."""

    result_type = Answer

    member: int
    search: Search
    inner: Split
    stage: str = "lags check"

    def result(self, dataset: Forecastable) -> Answer:
        rows = derived(dataset, OwnRows(self.split, self.member, is_trial=True))
        return Answer(len(rows.labels) >= FEWEST_WINDOWS and self.search.accepts(rows, self.inner))


def _own_series(dataset: Forecastable, split: Split, member: int) -> tuple[Series, Rows, Rows]:
    """A series as its network learns it, its training rows, and those that a trial leaves out."""
    rows = derived(dataset, OwnRows(split, member, is_trial=False))
    assert isinstance(rows, SeriesDataset)
    training, times = training_part(dataset, split), rows.series.times
    cut, end = times.searchsorted([part.ends[member] for part in training.split(HELD_OUT)])
    return rows.series, np.arange(end), np.arange(cut, end)


@dataclass(frozen=True, eq=False)
class Compare(ShortTask[Answer]):
    """Whether a series' own network beat the shared formula, on values that neither has seen."""

    result_type = Answer

    member: int
    own: Record
    rival: Rival
    stage: str = "lags backtest"

    def result(self, dataset: Forecastable) -> Answer:
        (series, seen, held), panel = _own_series(dataset, self.split, self.member), dataset.panel
        model, span = picked_model(self.own, series), span_of(series)
        if not len(held) or _cannot_go_on(model, panel.member(self.member), series, seen):
            return Answer(False)
        training = training_part(dataset, self.split)
        held_out, is_own = training.split(HELD_OUT)[1], panel.ends.member == self.member
        origins = held_out._replace(until=held_out.until * is_own).origins()
        assert model.target is not None
        bounds = fit_bounds(series, seen[: held[0]], model.target)
        trial, trust, power = self.rival
        shared = shared_model(trial, panel.series)
        theirs = [each.corrected(shared, trust) for _, each in outlooks(panel, origins, span)]
        ours = forecast(model, series, origins.step, span, bounds)
        actual = panel.following(origins, span, training.ends)
        gain, t = evidence(ours - actual, np.hstack(theirs) - actual, origins, power)
        if gain < _DECISIVE_GAIN and _backtests_poorly(model, series, len(seen)):
            return Answer(False)
        if panel.series.by:
            return Answer(t > _SURE_AMONG_MANY and gain > _LEAST_GAIN_AMONG_MANY)
        return Answer(t > (_SURE_ALONE if len(seen) < LONG else 0))


def _backtests_poorly(model: Model, series: Series, n_rows: int) -> bool:
    """The end of a short series that wanders is about one turn of its trend, which a network of its
    changes gets right as often as not. That is all it can gain, unless smoothing lacks its season
    or its outside inputs."""
    assert model.target is not None
    knows_season = series.season is not None or series.calendar.unit != "number"
    is_plain = knows_season and not series.input_lags
    return is_plain and n_rows < LONG and model.target.anchor != NO_ANCHOR


def _cannot_go_on(model: Model, raw: Series, cleaned: Series, seen: Rows) -> bool:
    """Whether its first forecast would read an outlier, or its growth rates meet a zero."""
    end = cleaned.times[seen[-1]] + 1
    values = cleaned.filled[TARGET, cleaned.start : end]
    has_outlier = (raw.filled[TARGET, end - raw.reach : end] != values[-raw.reach :]).any()
    return bool(has_outlier or (learns_rates(model) and values.min() <= 0))


@dataclass(frozen=True, eq=False)
class Calibrate(ShortTask[Record]):
    """A series' own network, with its bounds, and intervals from the errors of its trial."""

    result_type = Record

    member: int
    record: Record
    trial: Record | None
    stage: str = "lags intervals"

    def result(self, dataset: Forecastable) -> Record:
        (series, seen, held), record = _own_series(dataset, self.split, self.member), self.record
        assert record.target is not None
        values = series.variables.values[TARGET, : series.times[seen[-1]] + 1, None]
        low, high = (bound.item() for bound in natural_bounds(values))
        # Zero is the loss's own bound already.
        low, high = low or record.target.low, high or record.target.high
        record = record._replace(target=record.target._replace(low=low, high=high))
        trained = Trial(model := picked_model(record, series), seen)
        if len(test := record.test.row):
            predicted = model.predict(series.windows.select(model.columns), test)
            record = with_test_results(record, dataset, test, predicted, record.classes.label)
        held_out = trained
        if self.trial is not None and len(held):
            held_out = Trial(picked_model(self.trial, series), held)
        return assess_forecasts(record, series, trained, [held_out])


class Own(NamedTuple):
    record: Record | None
    evaluations: int


def own_network(
    search: Search, run: Run, member: int, rival: Rival | None, is_panel: bool
) -> Steps[Own]:
    """Learn from the earlier values, test on the later ones, and if that goes well, or if there is
    no rival, learn from all."""
    split, inner, trial, evaluations = run.split, on_all_rows(run), None, 0
    if (yield from alone(CanTry(split, member, search, inner.split))).is_yes:
        trial = yield from nested(
            search.run_tasks(inner), OwnRows(split, member, True), "lags trial"
        )
        evaluations = trial.runs.evaluations
    if rival and not (trial and (yield from alone(Compare(split, member, trial, rival))).is_yes):
        return Own(None, evaluations)
    plan = search.run_tasks(inner if is_panel else run)
    record = yield from nested(plan, OwnRows(split, member, False), "lags")
    record = yield from alone(Calibrate(split, member, record, trial))
    return Own(record, evaluations + record.runs.evaluations)


@dataclass(frozen=True, eq=False)
class FitOwn(ShortTask[Own]):
    """Among many series, all the search for one's own network is a single task."""

    result_type = Own

    search: Search
    run: Run
    member: int
    rival: Rival
    stage: str

    def result(self, dataset: Forecastable) -> Own:
        try:
            return followed(
                own_network(self.search, self.run, self.member, self.rival, True), dataset
            )
        except InputError:  # The shared formula serves a series that no network can learn.
            return Own(None, 0)
