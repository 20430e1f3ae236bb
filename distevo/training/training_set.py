"""Rows to train or to score on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.encoding import Encoding
from distevo.data.table import Rows, Table, Values
from distevo.network.model import tile_rows
from distevo.network.networks import Floats


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Some rows of a table, each with its target, weight and offset. Its inputs are encoded only
    when they are asked for, so a subset costs little."""

    table: Table
    rows: Rows
    encoding: Encoding
    targets: NDArray[Any]
    """Positions among the data set's classes, or numbers in the user's units. As soft targets,
    classes are probabilities of shape (rows, classes)."""
    weights: Values
    offsets: Values
    """As `TargetScale.offsets` gives them, and zero for classes."""
    gains: Values | None = None
    """A factor for each input, which conditions the training but is no part of the model."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Any) -> Self:
        return replace(
            self,
            rows=self.rows[which],
            targets=self.targets[which],
            weights=self.weights[which],
            offsets=self.offsets[which],
        )

    def shuffled(self, random: np.random.Generator) -> Self:
        return self.take(random.permutation(len(self)))

    def tiles(self, dtype: DTypeLike = np.float32) -> Floats:
        """The inputs, (tiles, inputs, LANES)."""
        tiles = tile_rows(self.encoding, self.table, self.rows, dtype)
        if self.gains is not None:
            tiles *= self.gains.astype(dtype)[:, None]
        return tiles

    def inputs(self, dtype: DTypeLike = np.float32) -> Floats:
        """(rows, inputs)"""
        by_row = self.tiles(dtype).transpose(0, 2, 1)
        return by_row.reshape(-1, len(self.encoding.column))[: len(self)]
