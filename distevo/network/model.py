"""The fitted model: everything between a user's raw columns and a prediction."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from distevo.data.encoding import NO_ANCHOR, Encoding, TargetScale, encode
from distevo.data.table import Rows, Table, Values
from distevo.network.forward import forward
from distevo.network.lanes import LANES, aligned_zeros
from distevo.network.networks import Floats, Networks

_CELLS_AT_ONCE = 2**16
"""Prediction encodes this many inputs at a time, which stay in cache."""


def tile_rows(encoding: Encoding, table: Table, rows: Rows, dtype: DTypeLike) -> Floats:
    """The inputs of `rows`, in tiles of shape (inputs, LANES)."""
    tiles = aligned_zeros((-(-len(rows) // LANES), len(encoding.column), LANES), dtype)
    encode(encoding, table.values, rows, tiles)
    return tiles


def softmax(outputs: Floats) -> Values:
    """Class probabilities, (rows, classes), from outputs, (classes - 1, rows)."""
    odds = np.vstack([outputs, np.zeros(outputs.shape[1])])
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


@dataclass(frozen=True, eq=False)
class Model:
    """Its methods take a table that has its `columns` and `levels`, and some rows or all."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    encoding: Encoding
    network: Networks
    """A batch of one, in float64, with skip links and no switches. Its units are all on."""
    classes: tuple[str, ...]
    """Empty for a regression."""
    target: TargetScale | None = None
    """Only for a regression."""

    @property
    def n_connections(self) -> int:
        return int(np.count_nonzero(self.network.hidden) + np.count_nonzero(self.network.output))

    def pruned(self) -> "Model":
        """The same function, of only the columns that it uses."""
        hidden, output = self.network.hidden, self.network.output
        first_skip = 1 + hidden.shape[1]
        used = np.flatnonzero(hidden[0, :, 1:].any(axis=0) | output[0, :, first_skip:].any(axis=0))
        encoding, target = self.encoding.take(used), self.target
        anchors = [*encoding.anchor, NO_ANCHOR if target is None else target.anchor]
        kept = np.setdiff1d([*encoding.column, *anchors], [NO_ANCHOR])
        renumbered = np.full(len(self.columns) + 1, NO_ANCHOR)  # whose place is the last
        renumbered[kept] = np.arange(len(kept))
        return replace(
            self,
            columns=tuple(self.columns[column] for column in kept),
            levels=tuple(self.levels[column] for column in kept),
            encoding=encoding._replace(
                column=renumbered[encoding.column], anchor=renumbered[encoding.anchor]
            ),
            network=self.network._replace(
                hidden=hidden[:, :, np.r_[0, 1 + used]].copy(),
                output=output[:, :, np.r_[:first_skip, first_skip + used]].copy(),
            ),
            target=target and target._replace(anchor=int(renumbered[target.anchor])),
        )

    def outputs(self, table: Table, rows: Rows | None = None) -> Values:
        """The output nodes, (outputs, rows)."""
        rows = np.arange(table.n_rows) if rows is None else rows
        outputs = np.empty((self.network.output.shape[1], len(rows)))
        stride = LANES * max(1, _CELLS_AT_ONCE // LANES // (1 + len(self.encoding.column)))
        # Logarithms are most of the work, and NumPy takes several at once.
        is_log = self.encoding.log[:, None]
        scaling = self.encoding._replace(log=np.zeros_like(self.encoding.log))
        for start in range(0, len(rows), stride):
            batch = rows[start : start + stride]
            tiles = tile_rows(scaling, table, batch, np.float64)
            tiles[-1, :, 1 + (len(batch) - 1) % LANES :] = 1  # the lanes that hold no row
            np.log(tiles, out=tiles, where=is_log)
            outputs[:, start : start + stride] = forward(self.network, tiles, len(batch))
        return outputs

    def predict(self, table: Table, rows: Rows | None = None) -> Values:
        """Each class's probability, (rows, classes), or a regression's values, (rows,)."""
        rows = np.arange(table.n_rows) if rows is None else rows
        outputs = self.outputs(table, rows)
        if self.target is None:
            return softmax(outputs)
        return self.target.to_targets(outputs[0], self.target.anchors(table, rows))
