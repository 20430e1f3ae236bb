"""The tables that `auto` learns from, as they follow from a run's series and split."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from distevo.data.table import Rows
from distevo.data.target import NO_ANCHOR, Anchoring
from distevo.forecasting.backtest import Stretch, examples
from distevo.forecasting.dataset import PanelDataset, SeriesDataset
from distevo.forecasting.extremes import gross_outliers
from distevo.forecasting.outlook import CORRECTION
from distevo.forecasting.series import TARGET
from distevo.forecasting.trend import choose_anchoring
from distevo.records.tables import Record
from distevo.training.dataset import Dataset, Link, Trial
from distevo.training.splits import Split

Forecastable = SeriesDataset | PanelDataset

HELD_OUT = 0.25
"""The share of the training values that a backtest forecasts."""
LONG = 400
"""A series with so many values supports a network of lags as well as it does smoothing."""
_NEAREST_LAGS = 3


def rows_of(dataset: Forecastable, split: Split) -> tuple[Rows, Rows]:
    """The training rows and the test rows. A series of a value or two cannot spare any."""
    rows = np.arange(len(dataset.steps))
    return split.rows(dataset) if len(rows) > 1 else (rows, rows[:0])


def training_part(dataset: Forecastable, split: Split) -> Stretch:
    test = rows_of(dataset, split)[1]
    return Stretch.before(dataset.panel, int(dataset.steps[test[0]]) if len(test) else None)


class _Unassessed:
    """The outer plan makes the intervals, from a backtest."""

    def assess(self, record: Record, trained: Trial, held_out: Iterable[Trial]) -> Record:
        return record


class _Corrections(_Unassessed, Dataset):
    is_ordered = True

    @property
    def input_columns(self) -> Rows:
        return np.flatnonzero([name not in self.ignored for name in self.features.names])


class _Lags(_Unassessed, SeriesDataset):
    def anchoring(self, rows: Rows, link: Link) -> Anchoring:
        """With many lags, a short series seldom passes the test that it reverts. Smoothing is there
        for those that wander, so one without a season may pass it on its nearest lags."""
        series = self.series
        if series.season is None and series.n_target_lags > _NEAREST_LAGS:
            nearest = self.features.values[:_NEAREST_LAGS, rows]
            found = choose_anchoring(
                series.trend, link, nearest, self.labels[rows], series.times[rows]
            )
            if found.anchor == NO_ANCHOR and nearest.shape[1] < LONG:
                return found
        return super().anchoring(rows, link)


@dataclass(frozen=True)
class SharedRows:
    """The corrections to the smoothed forecasts of all the series."""

    split: Split
    n_rows: int
    trust: float | None = None
    """The share of each correction to learn. None is for a trial, which learns them whole but
    leaves out the values of the backtest."""

    def of(self, dataset: Forecastable) -> Dataset:
        training = training_part(dataset, self.split)
        learnt = training if self.trust else training.split(HELD_OUT)[0]
        inputs, corrections = examples(learnt, self.n_rows)
        # A stale input would serve as a clock, and its effect is among the inputs already.
        series = dataset.panel.series
        stale = {
            n: "stale" for n, lag in zip(series.column_names, series.lags, strict=True) if lag.steps
        }
        return _Corrections(inputs, CORRECTION, (), (self.trust or 1) * corrections, ignored=stale)


@dataclass(frozen=True)
class OwnRows:
    """The lags of one series, with any gross outlier among its training values smoothed over."""

    split: Split
    member: int
    is_trial: bool

    def of(self, dataset: Forecastable) -> SeriesDataset:
        training, series = training_part(dataset, self.split), dataset.panel.member(self.member)
        values, end = series.variables.values.copy(), training.ends[self.member]
        targets = values[TARGET, :end]
        is_outlier = gross_outliers(targets[:, None], series.seasons)[:, 0]
        if is_outlier.any() and not series.known:  # A rare input may be what explains it.
            sound = np.flatnonzero(~is_outlier & ~np.isnan(targets))
            targets[is_outlier] = np.interp(np.flatnonzero(is_outlier), sound, targets[sound])
        if self.is_trial:
            values = values[:, : training.split(HELD_OUT)[0].ends[self.member]]
        elif dataset.panel.series.by:
            values = values[:, :end]
        return _Lags.of(replace(series, variables=replace(series.variables, values=values)))
