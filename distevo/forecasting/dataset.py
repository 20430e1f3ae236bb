"""A series as a data set, with a row for each window, and a panel, with one for each step."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Rows, Table
from distevo.data.target import Anchoring
from distevo.forecasting.assessment import assess_forecasts
from distevo.forecasting.calendar import Steps
from distevo.forecasting.outlook import all_columns
from distevo.forecasting.panel import Panel, ranges
from distevo.forecasting.series import TARGET, Series
from distevo.forecasting.trend import choose_anchoring
from distevo.records.tables import Record
from distevo.training.dataset import Dataset, Link, Trial


def _described(series: Series) -> dict[str, Any]:
    columns, levels = all_columns(series)
    return {"columns": columns, "levels": levels, "series": series.tail()}


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesDataset(Dataset):
    is_ordered = has_lags = True
    calibration_share = 0.25

    series: Series

    @classmethod
    def of(cls, series: Series, ignored: Mapping[str, str] | None = None) -> Self:
        name, targets = series.variables.names[TARGET], series.targets
        return cls(series.windows, name, (), targets, ignored=ignored or {}, series=series)

    @cached_property
    def panel(self) -> Panel:
        return Panel.of(self.series)

    @property
    def steps(self) -> Steps:
        """Each row's step on the calendar."""
        return self.series.times

    def anchoring(self, rows: Rows, link: Link) -> Anchoring:
        series = self.series
        lags = self.features.values[: series.n_target_lags, rows]
        return choose_anchoring(series.trend, link, lags, self.labels[rows], series.times[rows])

    def assess(self, record: Record, trained: Trial, held_out: Iterable[Trial]) -> Record:
        return assess_forecasts(record, self.series, trained, list(held_out))

    def description(self) -> dict[str, Any]:
        return super().description() | _described(self.series)

    def _content(self) -> tuple[list[Any], list[NDArray[Any] | None]]:
        (header, arrays), series = super()._content(), self.series
        header += [series.season, series.horizon, series.trend]
        return header, [*arrays, *series.variables.values]


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelDataset(Dataset):
    """A split of its rows cuts every series at the same time, so that none sees another's future.
    The rows have no features or labels of their own."""

    is_ordered = True

    panel: Panel
    steps: Steps
    """The steps of the calendar at which some series has a value."""

    @classmethod
    def of(cls, panel: Panel, ignored: Mapping[str, str]) -> Self:
        variables, rows = panel.series.variables, ranges(panel.members.length)
        steps = (panel.members.start[rows.member] + rows.step)[~np.isnan(variables.values[TARGET])]
        steps = np.unique(steps)
        empty, name = Table((), (), np.zeros((0, len(steps)))), variables.names[TARGET]
        return cls(empty, name, (), np.zeros(len(steps)), ignored=ignored, panel=panel, steps=steps)

    def description(self) -> dict[str, Any]:
        sizes = {"rows": int(self.panel.counts.sum()), "members": len(self.panel)}
        return super().description() | _described(self.panel.series) | sizes

    def _content(self) -> tuple[list[Any], list[NDArray[Any] | None]]:
        series, (length, name, place, start, shift, *_) = self.panel.series, self.panel.members
        names = name.view(np.uint8)
        return [series.tail()], [*series.variables.values, length, names, place, start, shift]


def dataset_of(panel: Panel, ignored: Mapping[str, str]) -> SeriesDataset | PanelDataset:
    if panel.series.by:
        return PanelDataset.of(panel, ignored)
    return SeriesDataset.of(panel.series, ignored)
