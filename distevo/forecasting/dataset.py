"""A series as a data set."""

from collections.abc import Mapping
from typing import Self

from distevo.forecasting.series import TARGET, Series
from distevo.training.dataset import Dataset


class SeriesDataset(Dataset):
    @classmethod
    def of(cls, series: Series, ignored: Mapping[str, str] | None = None) -> Self:
        name, values = series.variables.names[TARGET], series.variables.values[TARGET]
        return cls(
            series.windows(), name, (), values[series.times], ignored=ignored or {}, series=series
        )
