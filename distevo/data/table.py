"""Parsed columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Rows = NDArray[np.intp]
Levels = tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns in one C-contiguous matrix of shape (columns, rows).

    A numeric column has `None` for its levels. A nominal one holds positions in its levels, which
    are sorted. A missing cell is NaN in both.
    """

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    values: Values

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    def select(self, names: tuple[str, ...]) -> "Table":
        if names == self.names:
            return self
        columns = [self.names.index(name) for name in names]
        return Table(names, tuple(self.levels[c] for c in columns), self.values[columns])

    @cached_property
    def n_inputs(self) -> int:
        """The most inputs that a network can have: a nominal column gives one for each level."""
        return sum(1 if levels is None else len(levels) for levels in self.levels)
