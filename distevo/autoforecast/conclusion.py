"""From what the backtests chose to the run's record, with its scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.autoforecast.shared import renumbered, shared_model
from distevo.autoforecast.tasks import ShortTask, shares
from distevo.autoforecast.views import (
    Forecastable,
    rows_of,
    training_part,
)
from distevo.data.encoding import fit_encoding
from distevo.data.table import Table
from distevo.data.target import TargetScale
from distevo.forecasting.assessment import with_horizons
from distevo.forecasting.backtest import Stretch
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.forecaster import Forecaster
from distevo.forecasting.formulas import packed
from distevo.forecasting.outlook import INPUTS
from distevo.forecasting.panel import Origins
from distevo.forecasting.scoring import Scores, score, with_scores
from distevo.forecasting.series import Series
from distevo.methods.base import Run, Steps
from distevo.methods.tasks import alone, side_by_side
from distevo.records.tables import Front, Intervals, Links, Record, Summary, Units
from distevo.training.metrics import with_test_results


def _no_correction(series: Series, loss: str, train_loss: float) -> Record:
    """A network without links. A record must have an input, so it has the step."""
    two_steps = Table(("step",), (None,), np.array([[1.0, 2.0]]))
    inputs = fit_encoding(two_steps, np.arange(2), np.ones(2), np.arange(1), "standard")
    inputs = inputs._replace(column=np.array([len(series.lags) + INPUTS.index("step")]))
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
        return Forecaster(shared_model(self.shared, dataset.panel.series), self.intervals, own)


@dataclass(frozen=True, eq=False)
class Score(ShortTask[Scores]):
    """Some series on their test values or, without any, on their last training values."""

    result_type = Scores

    choice: Choice
    members: range
    stage: str

    def result(self, dataset: Forecastable) -> Scores:
        panel, members = dataset.panel, np.array(self.members)
        training, test = training_part(dataset, self.split), rows_of(dataset, self.split)[1]
        if len(test):
            ends = Stretch.before(panel, int(dataset.steps[test[-1]]) + 1).ends
        else:
            ends, n_last = training.ends, np.minimum(panel.series.horizon, training.until // 2)
            training = training._replace(until=training.until - n_last)
        return score(self.choice.forecaster(dataset), panel, members, training.ends[members], ends)


@dataclass(frozen=True, eq=False)
class Conclude(ShortTask[Record]):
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
            record = _no_correction(panel.series, self.loss, self.choice.error)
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


def concluded(
    run: Run, choice: Choice, n_series: int, loss: str, evaluations: int
) -> Steps[Record]:
    tasks = [Score(run.split, choice, s, f"score {s.start}") for s in shares(n_series)]
    record = yield from alone(Conclude(run.split, choice, (yield from side_by_side(tasks)), loss))
    return record.with_final_history(evaluations, max(0, record.runs.generations))
