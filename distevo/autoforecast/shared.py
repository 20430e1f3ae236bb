"""The correction that all series share: whether to look for one, and whether to keep it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.autoforecast.nesting import derived
from distevo.autoforecast.tasks import ShortTask
from distevo.autoforecast.views import (
    HELD_OUT,
    Forecastable,
    SharedRows,
    training_part,
)
from distevo.forecasting.backtest import Verdict, is_sparse, judge
from distevo.forecasting.formulas import picked_model
from distevo.forecasting.series import Series
from distevo.network.model import Model
from distevo.records.tables import Record, Selected

_FEWEST_SHARED_VALUES, _FEWEST_SHARED_ROWS = 1000, 300
"""With fewer values in all, or rows made of them, no correction is looked for."""


class Outline(NamedTuple):
    n_series: int
    is_panel: bool
    n_inputs: int
    """The lags of the outside inputs."""
    is_sparse: bool
    can_share: bool
    """Whether there is enough to learn a correction from."""


@dataclass(frozen=True, eq=False)
class Survey(ShortTask[Outline]):
    result_type = Outline

    trial_rows: SharedRows
    stage: str = "survey"

    def result(self, dataset: Forecastable) -> Outline:
        training, series = training_part(dataset, self.split), dataset.panel.series
        can_share = False
        if training.until.sum() >= _FEWEST_SHARED_VALUES:
            rows = derived(dataset, self.trial_rows)
            can_share = bool(len(rows.labels) >= _FEWEST_SHARED_ROWS and np.ptp(rows.labels) > 1e-6)
        n_inputs, sparse = len(series.input_lags), is_sparse(training)
        return Outline(len(dataset.panel), bool(series.by), n_inputs, sparse, can_share)


def renumbered(record: Record, series: Series) -> Record:
    """A record of corrections, with its columns numbered as the run's data set lists them."""
    assert record.inputs is not None
    first = series.n_target_lags
    inputs = record.inputs._replace(column=record.inputs.column + first)
    return record._replace(inputs=inputs, selected=Selected(record.selected.column + first))


def shared_model(record: Record | None, series: Series) -> Model | None:
    return record and picked_model(renumbered(record, series), series)


@dataclass(frozen=True, eq=False)
class Judge(ShortTask[Verdict]):
    result_type = Verdict

    trial: Record | None
    power: int
    is_demanded: bool
    stage: str = "backtest"

    def result(self, dataset: Forecastable) -> Verdict:
        # With no formula to train, more of the values can show the errors.
        held_out = training_part(dataset, self.split).split(HELD_OUT if self.trial else 0.5)[1]
        model = shared_model(self.trial, dataset.panel.series)
        return judge(held_out, model, self.power, self.is_demanded)
