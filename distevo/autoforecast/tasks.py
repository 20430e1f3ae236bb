"""The tasks of `auto` on series that are not the search for a network."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np

from distevo.autoforecast.nesting import derived
from distevo.autoforecast.views import (
    HELD_OUT,
    Forecastable,
    OwnRows,
    SharedRows,
    rows_of,
    training_part,
)
from distevo.data.encoding import fit_encoding
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.forecasting.assessment import assess_forecasts, calibrated, with_horizons
from distevo.forecasting.backtest import Stretch, Verdict, evidence, is_sparse, judge, lag_promise
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.extremes import natural_bounds
from distevo.forecasting.forecaster import Forecaster, packed, picked_model
from distevo.forecasting.lagging import FEWEST_WINDOWS
from distevo.forecasting.outlook import INPUTS, outlooks, span_of
from distevo.forecasting.panel import Origins
from distevo.forecasting.recursion import forecast
from distevo.forecasting.scoring import Scores, score, with_scores
from distevo.forecasting.series import TARGET, Series
from distevo.methods.tasks import NoState, Result, ShouldPause, TypedTask
from distevo.network.model import Model
from distevo.records.tables import Front, Intervals, Links, Record, Selected, Summary, Units
from distevo.training.dataset import Dataset, Trial
from distevo.training.metrics import with_test_results
from distevo.training.splits import Split

_FEWEST_SHARED_VALUES, _FEWEST_SHARED_ROWS = 1000, 300
"""With fewer values in all, or rows made of them, no correction is looked for."""
_FEWEST_ALONE, _FEWEST_AMONG_MANY, _LONG = 30, 60, 400
"""Counts of a series' values."""
_PROMISING, _CHI_SQUARED = 0.7, 25
"""Lags are tried where a regression on them leaves less than this share of smoothing's variance,
and its gain is significant. A lone series that is long, or has outside inputs, tries anyway."""
_SURE_ALONE, _SURE_AMONG_MANY, _LEAST_GAIN_AMONG_MANY = 0.5, 2.0, 0.05
"""Values of t that a series' own network must reach. Of many, some would win by luck."""
_DECISIVE_GAIN = 1.0
"""It leaves a third of the rival's loss."""


@dataclass(frozen=True, eq=False)
class Step(TypedTask[NoState, Result], Generic[Result]):
    """A task that is too short to pause."""

    state_type = NoState

    split: Split

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Result:
        assert isinstance(dataset, Forecastable)
        return self.result(dataset)

    @abstractmethod
    def result(self, dataset: Forecastable) -> Result: ...


class Outline(NamedTuple):
    n_series: int
    is_panel: bool
    n_inputs: int
    """The lags of the outside inputs."""
    is_sparse: bool
    can_share: bool
    """Whether there is enough to learn a correction from."""


@dataclass(frozen=True, eq=False)
class Survey(Step[Outline]):
    result_type = Outline

    trial_rows: SharedRows | None
    stage: str = "survey"

    def result(self, dataset: Forecastable) -> Outline:
        training, series = training_part(dataset, self.split), dataset.panel.series
        can_share = False
        if self.trial_rows and training.until.sum() >= _FEWEST_SHARED_VALUES:
            rows = derived(dataset, self.trial_rows)
            can_share = bool(len(rows.labels) >= _FEWEST_SHARED_ROWS and np.ptp(rows.labels) > 1e-6)
        n_inputs, sparse = len(series.lags) - series.n_target_lags, is_sparse(training)
        return Outline(len(dataset.panel), bool(series.by), n_inputs, sparse, can_share)


class Candidates(NamedTuple):
    member: Rows
    promise: Values
    """The less, the more that lags may gain."""


@dataclass(frozen=True, eq=False)
class Screen(Step[Candidates]):
    """Which of some series are worth the search for a network of their own."""

    result_type = Candidates

    members: range
    stage: str

    def result(self, dataset: Forecastable) -> Candidates:
        training, series = training_part(dataset, self.split), dataset.panel.series
        members, earlier = np.array(self.members), training.split(HELD_OUT)[0].until
        is_long = training.until >= (_FEWEST_AMONG_MANY if series.by else _FEWEST_ALONE)
        members = members[(is_long & (earlier >= series.reach + FEWEST_WINDOWS))[members]]
        promise, counts = lag_promise(training, members), training.until[members]
        significant = _CHI_SQUARED + 2 * np.log(len(dataset.panel))
        is_promising = promise < np.minimum(_PROMISING, np.exp(-significant / counts))
        if not series.by:
            is_promising |= (counts >= _LONG) | (len(series.lags) > series.n_target_lags)
        return Candidates(members[is_promising], promise[is_promising])


def renumbered(record: Record, series: Series) -> Record:
    """A record of corrections, with its columns numbered as the run's data set lists them."""
    assert record.inputs is not None
    first = series.n_target_lags
    inputs = record.inputs._replace(column=record.inputs.column + first)
    return record._replace(inputs=inputs, selected=Selected(record.selected.column + first))


def _shared_model(record: Record | None, series: Series) -> Model | None:
    return record and picked_model(renumbered(record, series), series)


@dataclass(frozen=True, eq=False)
class Judge(Step[Verdict]):
    result_type = Verdict

    trial: Record | None
    power: int
    is_demanded: bool
    stage: str = "backtest"

    def result(self, dataset: Forecastable) -> Verdict:
        # With no formula to train, more of the values can show the errors.
        held_out = training_part(dataset, self.split).split(HELD_OUT if self.trial else 0.5)[1]
        model = _shared_model(self.trial, dataset.panel.series)
        return judge(held_out, model, self.power, self.is_demanded)


class Answer(NamedTuple):
    is_yes: bool


@dataclass(frozen=True, eq=False)
class CanTry(Step[Answer]):
    """Whether a network can be learnt from a series without the values of its backtest."""

    result_type = Answer

    member: int
    method: Any
    inner: Split
    stage: str = "lags check"

    def result(self, dataset: Forecastable) -> Answer:
        rows = derived(dataset, OwnRows(self.split, self.member, is_trial=True))
        return Answer(len(rows.labels) >= FEWEST_WINDOWS and self.method.accepts(rows, self.inner))


def _own_series(dataset: Forecastable, split: Split, member: int) -> tuple[Series, Rows, Rows]:
    """A series as its network learns it, its training rows, and those that a trial leaves out."""
    rows = derived(dataset, OwnRows(split, member, is_trial=False))
    assert isinstance(rows, SeriesDataset)
    training, times = training_part(dataset, split), rows.series.times
    cut, end = times.searchsorted([part.ends[member] for part in training.split(HELD_OUT)])
    return rows.series, np.arange(end), np.arange(cut, end)


@dataclass(frozen=True, eq=False)
class Compare(Step[Answer]):
    """Whether a series' own network beat the shared formula, on values that neither has seen."""

    result_type = Answer

    member: int
    own: Record
    shared: Record | None
    trust: float
    power: int
    stage: str = "lags backtest"

    def result(self, dataset: Forecastable) -> Answer:
        (series, seen, held), panel = _own_series(dataset, self.split, self.member), dataset.panel
        model, span = picked_model(self.own, series), span_of(series)
        if not len(held) or _cannot_go_on(model, panel.member(self.member), series, seen):
            return Answer(False)
        training = training_part(dataset, self.split)
        held_out, is_own = training.split(HELD_OUT)[1], panel.ends.member == self.member
        origins = held_out._replace(until=held_out.until * is_own).origins()
        earlier = Trial(model, seen[: held[0]])
        bounds = calibrated(self.own, series, earlier, [earlier]).corridor
        assert bounds is not None
        shared = _shared_model(self.shared, panel.series)
        theirs = [each.corrected(shared, self.trust) for each in outlooks(panel, origins, span)]
        ours = forecast(model, series, origins.step, span, bounds)
        actual = panel.following(origins, span, training.ends)
        gain, t = evidence(ours - actual, np.hstack(theirs) - actual, origins, self.power)
        if gain < _DECISIVE_GAIN and _backtests_poorly(model, series, len(seen)):
            return Answer(False)
        if panel.series.by:
            return Answer(t > _SURE_AMONG_MANY and gain > _LEAST_GAIN_AMONG_MANY)
        return Answer(t > _SURE_ALONE * (len(seen) < _LONG))


def _backtests_poorly(model: Model, series: Series, n_rows: int) -> bool:
    """The end of a short series that wanders is about one turn of its trend, which a network of its
    changes gets right as often as not. That is all it can gain, unless smoothing lacks its season
    or its outside inputs."""
    assert model.target is not None
    knows_season = series.season is not None or series.calendar.unit != "number"
    is_plain = knows_season and len(series.lags) == series.n_target_lags
    return is_plain and n_rows < _LONG and model.target.anchor != NO_ANCHOR


def _cannot_go_on(model: Model, raw: Series, cleaned: Series, seen: Rows) -> bool:
    """Whether its first forecast would read an outlier, or its growth rates meet a zero."""
    assert model.target is not None
    end = cleaned.times[seen[-1]] + 1
    values = cleaned.filled[TARGET, cleaned.start : end]
    is_of_rates = model.target.ratio and model.target.anchor != NO_ANCHOR
    has_outlier = (raw.filled[TARGET, end - raw.reach : end] != values[-raw.reach :]).any()
    return bool(has_outlier or (is_of_rates and values.min() <= 0))


@dataclass(frozen=True, eq=False)
class Calibrate(Step[Record]):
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
        has_trial = self.trial is not None and len(held)
        held_out = Trial(picked_model(self.trial, series), held) if has_trial else trained  # type: ignore[arg-type]
        return assess_forecasts(record, series, trained, [held_out])


def _no_correction(loss: str, train_loss: float) -> Record:
    """A network without links. A record must have an input, so it has the step."""
    table, (column, rows) = Table(("",), (None,), np.array([[1.0, 2.0]])), map(np.arange, (1, 2))
    inputs = fit_encoding(table, rows, np.ones(2), column, "standard")
    front = Front._make(np.zeros(1, int) for _ in Front._fields)
    unknown = np.full(1, np.nan)
    front = front._replace(train_loss=np.array([train_loss]), validation_loss=unknown)
    front = front._replace(test_loss=unknown, complexity=np.zeros(1), tolerance=np.full(1, 0.01))
    summary = Summary(features=len(INPUTS), loss=loss)
    units, links = Units(np.zeros(0, np.int8), *np.zeros((2, 0))), Links()
    return Record(summary, front, units, links, inputs, target=TargetScale(0.0, 1.0)).picking(0)


class Choice(NamedTuple):
    """What the backtests chose."""

    shared: Record | None
    intervals: Intervals
    own: dict[int, Record]
    error: float = np.nan
    """The backtest's loss, in spreads."""

    def forecaster(self, dataset: Forecastable) -> Forecaster:
        own = {dataset.panel.members.name[member]: each for member, each in self.own.items()}
        return Forecaster(_shared_model(self.shared, dataset.panel.series), self.intervals, own)


@dataclass(frozen=True, eq=False)
class Score(Step[Scores]):
    """Some series on their test values or, without any, on their last training values."""

    result_type = Scores

    choice: Choice
    members: range
    stage: str

    def result(self, dataset: Forecastable) -> Scores:
        panel, members, test = (
            dataset.panel,
            np.array(self.members),
            rows_of(dataset, self.split)[1],
        )
        training = training_part(dataset, self.split)
        if len(test):
            ends = Stretch.before(panel, int(dataset.steps[test[-1]]) + 1).ends
        else:
            ends, n_last = training.ends, np.minimum(panel.series.horizon, training.until // 2)
            training = training._replace(until=training.until - n_last)
        return score(self.choice.forecaster(dataset), panel, members, training.ends[members], ends)


@dataclass(frozen=True, eq=False)
class Conclude(Step[Record]):
    result_type = Record

    choice: Choice
    scores: list[Scores]
    loss: str
    stage: str = "conclude"

    def result(self, dataset: Forecastable) -> Record:
        (shared, intervals, own, _), panel = self.choice, dataset.panel
        seen, test = rows_of(dataset, self.split)
        if own and not panel.series.by:
            return with_scores(own[0], self.scores, panel, len(test) > 0)
        if shared is None:
            record = _no_correction(self.loss, self.choice.error)
            assert record.inputs is not None
            step = len(panel.series.lags) + INPUTS.index("step")
            record = record._replace(inputs=record.inputs._replace(column=np.array([step])))
        else:
            record = renumbered(shared, panel.series)
        members, past = panel.tables(Series.from_tail(panel.series.tail()))
        tables = {"series": members, "past": past, "formulas": packed(own), "intervals": intervals}
        record = record._replace(**tables)  # type: ignore[arg-type]
        if len(test) and isinstance(dataset, SeriesDataset):
            origins = Origins(np.zeros_like(test), dataset.steps[test])
            found = self.choice.forecaster(dataset).from_origins(
                panel, origins, panel.series.horizon
            )
            record = with_test_results(
                record, dataset, test, found.forecast[0], record.classes.label
            )
            record = with_horizons(record, dataset.series, seen, *found)
        return with_scores(record, self.scores, panel, len(test) > 0)
