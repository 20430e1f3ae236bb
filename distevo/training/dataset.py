"""A data set: what every reader produces and every task consumes."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Rows, Table, Values
from distevo.data.target import Anchoring
from distevo.errors import InputError
from distevo.network.model import Model
from distevo.records.tables import Record
from distevo.training.link import prefers_log_link

Link = Literal["auto", "identity", "log"]


class Trial(NamedTuple):
    """A model, and some rows of its data set to try it on."""

    model: Model
    rows: Rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features, and what is to be predicted for each row. The rows are independent; a subclass
    whose rows are not overrides the parts that depend on it."""

    is_ordered: ClassVar[bool] = False
    """Whether the rows follow each other in time, so that neighbours are much alike."""
    has_lags: ClassVar[bool] = False
    """Whether its columns are mostly the same quantity at earlier times."""
    calibration_share: ClassVar[float] = 0.0
    """The share of the training rows that `assess` needs a method to hold out."""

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
    """How much each row counts. All are positive."""
    exposure: str | None = None
    """The column of `features` that multiplies each row's prediction. It is positive, and is no
    input."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Reading options that the file itself settled, to be stored for later files."""

    @property
    def n_outputs(self) -> int:
        return max(1, len(self.classes) - 1)

    @property
    def input_columns(self) -> Rows:
        return np.flatnonzero([name != self.exposure for name in self.features.names])

    def weights_of(self, rows: Rows) -> Values:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def anchoring(self, rows: Rows, link: Link) -> Anchoring:
        """What a regression on these training rows measures its target against, and by which
        link."""
        if self.exposure is not None:
            if link == "identity":
                raise InputError('an `exposure` multiplies the prediction. Set `link` to "log".')
            return Anchoring(self.features.names.index(self.exposure), ratio=True)
        if link == "auto":
            targets, weights = self.labels[rows], self.weights_of(rows)
            return Anchoring(ratio=prefers_log_link(self.features, rows, targets, weights))
        return Anchoring(ratio=link == "log")

    def assess(self, record: Record, trained: Trial, held_out: Iterable[Trial]) -> Record:
        """Add to a run's record what only this kind of data set can measure. `held_out` has models
        like the run's own, each with training rows that it did not learn from."""
        return record

    def description(self) -> dict[str, Any]:
        """What a results file says of it."""
        return {
            "digest": self.digest,
            "rows": self.features.n_rows,
            "target": self.target,
            "classes": self.classes,
            "columns": self.features.names,
            "levels": self.features.levels,
            "ignored": dict(self.ignored),
            "series": None,
        }

    @cached_property
    def digest(self) -> str:
        """A hash of the parsed content: the same however the file was named or saved."""
        header, arrays = self._content()
        digest = hashlib.sha256(json.dumps(header).encode())
        for column in (array for array in arrays if array is not None):
            # NaN and zero each have several bit patterns.
            digest.update(np.where(np.isnan(column), np.nan, column + 0.0).data)
        return digest.hexdigest()

    def _content(self) -> tuple[list[Any], list[NDArray[Any] | None]]:
        table = self.features
        header = [table.names, table.levels, self.target, self.classes, self.n_given_test]
        header += [self.exposure] if self.exposure else []
        return header, [*table.values, self.labels, self.groups, self.weights]
