"""Parsed data: what every reader produces and every task consumes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns in one C-contiguous matrix of shape (columns, rows).

    A numeric column has `None` for its levels. A nominal one holds positions in its levels, which
    are sorted. A missing cell is NaN in both.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    values: NDArray[np.float64]

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    @cached_property
    def n_inputs(self) -> int:
        """The most inputs that a network can have: a nominal column gives one for each level."""
        return sum(1 if levels is None else len(levels) for levels in self.levels)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The features of a classification problem, and the class of each row."""

    features: Table
    target: str
    classes: tuple[str, ...]
    labels: NDArray[np.int32]
    """Positions in `classes`."""
    groups: NDArray[np.int32] | None = None
    """Rows with the same number stay on one side of every split."""
    n_given_test: int = 0
    """This many rows at the end came from a separate test file."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Why each column that is not a feature was left out."""

    @cached_property
    def digest(self) -> str:
        """A hash of the parsed content: the same however the file was named or saved."""
        table = self.features
        header = [table.names, table.levels, self.target, self.classes, self.n_given_test]
        digest = hashlib.sha256(json.dumps(header).encode())
        for column in table.values:
            # NaN and zero each have several bit patterns.
            digest.update(np.where(np.isnan(column), np.nan, column + 0.0).data)
        digest.update(self.labels.data)
        if self.groups is not None:
            digest.update(self.groups.data)
        return digest.hexdigest()
