"""A series as a data set, with a row for each window."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from distevo.data.table import Rows
from distevo.data.target import Anchoring
from distevo.forecasting.assessment import assess_forecasts
from distevo.forecasting.series import TARGET, Series
from distevo.forecasting.trend import choose_anchoring
from distevo.records.tables import Record
from distevo.training.dataset import Dataset, Link, Trial


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesDataset(Dataset):
    is_ordered = True
    calibration_share = 0.25

    series: Series

    @classmethod
    def of(cls, series: Series, ignored: Mapping[str, str] | None = None) -> Self:
        name, targets = series.variables.names[TARGET], series.targets
        return cls(series.windows, name, (), targets, ignored=ignored or {}, series=series)

    def anchoring(self, rows: Rows, link: Link) -> Anchoring:
        series = self.series
        lags = self.features.values[: series.n_target_lags, rows]
        return choose_anchoring(series.trend, link, lags, self.labels[rows], series.times[rows])

    def assess(self, record: Record, trained: Trial, held_out: Iterable[Trial]) -> Record:
        return assess_forecasts(record, self.series, trained, list(held_out))

    def description(self) -> dict[str, Any]:
        return super().description() | {"series": self.series.tail()}

    def _content(self) -> tuple[list[Any], list[NDArray[Any] | None]]:
        (header, arrays), series = super()._content(), self.series
        header += [series.season, series.horizon, series.trend]
        return header, [*arrays, *series.variables.values]
