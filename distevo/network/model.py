"""The fitted model: everything between a user's raw columns and a prediction."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.encoding import Encoding, encode
from distevo.data.table import Table
from distevo.network.forward import forward
from distevo.network.lanes import LANES, aligned_zeros
from distevo.network.networks import Floats, Networks

_CELLS_AT_ONCE = 2**18
"""Prediction encodes this many inputs at a time, which stay in cache."""


def tile_rows(encoding: Encoding, table: Table, rows: NDArray[np.intp], dtype: DTypeLike) -> Floats:
    """The inputs of `rows`, in tiles of shape (inputs, LANES)."""
    tiles = aligned_zeros((-(-len(rows) // LANES), len(encoding.column), LANES), dtype)
    encode(encoding, table.values, rows, tiles)
    return tiles


@dataclass(frozen=True, eq=False)
class Model:
    columns: tuple[str, ...]
    """The columns of the tables that it reads, in order."""
    levels: tuple[tuple[str, ...] | None, ...]
    encoding: Encoding
    network: Networks
    """A batch of one, in float64, whose units are all on."""
    classes: tuple[str, ...]

    def pruned(self) -> "Model":
        """The same function, of only the columns that it uses."""
        hidden, output, kinds = self.network
        used = np.flatnonzero(hidden[0, :, 1:].any(axis=0))
        encoding = Encoding._make(field[used] for field in self.encoding)
        kept, renumbered = np.unique(encoding.column, return_inverse=True)
        return replace(
            self,
            columns=tuple(self.columns[column] for column in kept),
            levels=tuple(self.levels[column] for column in kept),
            encoding=encoding._replace(column=renumbered),
            network=Networks(hidden[:, :, np.r_[0, 1 + used]].copy(), output, kinds),
        )

    def outputs(self, table: Table, rows: NDArray[np.intp] | None = None) -> Floats:
        """The output nodes, (outputs, rows), on a table that has `columns` and `levels`."""
        rows = np.arange(table.n_rows) if rows is None else rows
        outputs = np.empty((self.network.output.shape[1], len(rows)))
        stride = max(LANES, _CELLS_AT_ONCE // (1 + len(self.encoding.column)))
        for start in range(0, len(rows), stride):
            batch = rows[start : start + stride]
            tiles = tile_rows(self.encoding, table, batch, np.float64)
            outputs[:, start : start + stride] = forward(self.network, tiles, len(batch))
        return outputs

    def probabilities(self, table: Table, rows: NDArray[np.intp] | None = None) -> Floats:
        """The probability of each class, (rows, classes)."""
        outputs = self.outputs(table, rows)
        odds = np.vstack([outputs, np.zeros(outputs.shape[1])])
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds.T
