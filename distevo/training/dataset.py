"""A data set: what every reader produces and every task consumes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Table, Values

if TYPE_CHECKING:
    from distevo.forecasting.series import Series


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features, and what is to be predicted for each row."""

    features: Table
    target: str
    classes: tuple[str, ...]
    """Empty for a regression."""
    labels: NDArray[Any]
    """Positions in `classes` as int32, or a regression's targets as float64."""
    groups: NDArray[np.int32] | None = None
    """Rows with the same number stay on one side of every split."""
    n_given_test: int = 0
    """This many rows at the end came from a separate test file."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Why each column that is not a feature was left out."""
    weights: Values | None = None
    """How much each row counts in training. All are positive."""
    exposure: str | None = None
    """The column of `features` that multiplies each row's prediction. It is positive, and is no
    input."""
    series: "Series | None" = None
    """The series whose windows the rows are, in order of time."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Reading options that the file itself settled, to be stored for later files."""

    @property
    def n_outputs(self) -> int:
        return max(1, len(self.classes) - 1)

    @cached_property
    def digest(self) -> str:
        """A hash of the parsed content: the same however the file was named or saved."""
        table = self.features
        header: list[Any] = [
            table.names,
            table.levels,
            self.target,
            self.classes,
            self.n_given_test,
        ]
        arrays = [*table.values, self.labels, self.groups, self.weights]
        if series := self.series:
            header += [series.season, series.horizon, series.trend]
            arrays += list(series.variables.values)
        digest = hashlib.sha256(json.dumps(header).encode())
        for column in (array for array in arrays if array is not None):
            # NaN and zero each have several bit patterns.
            digest.update(np.where(np.isnan(column), np.nan, column + 0.0).data)
        return digest.hexdigest()
