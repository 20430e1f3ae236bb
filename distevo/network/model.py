"""The fitted model: everything between a user's raw columns and a prediction."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.encoding import Encoding, encode
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.network.forward import bounded_forward
from distevo.network.lanes import LANES, aligned_zeros
from distevo.network.networks import Floats, Networks

_CELLS_AT_ONCE = 2**16
"""Prediction encodes this many inputs at a time, which stay in cache."""


def _empty_tiles(encoding: Encoding, rows: Rows, dtype: DTypeLike) -> Floats:
    return aligned_zeros((-(-len(rows) // LANES), len(encoding.column), LANES), dtype)


def tile_rows(encoding: Encoding, table: Table, rows: Rows, dtype: DTypeLike) -> Floats:
    """The inputs of `rows`, in tiles of shape (inputs, LANES)."""
    tiles = _empty_tiles(encoding, rows, dtype)
    encode(encoding, table.values, rows, True, tiles, np.zeros(len(rows), bool))
    return tiles


def softmax(outputs: Floats) -> Values:
    """Class probabilities, (rows, classes), from outputs, (classes - 1, rows)."""
    odds = np.vstack([outputs, np.zeros(outputs.shape[1])])
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


def count_parameters(networks: Networks, encoding: Encoding) -> NDArray[np.intp]:
    """Each network's connections: its weights, its biases, and its inputs' knots and exponents."""
    return networks.n_links + (networks.reads @ encoding.knots).sum(axis=1)


class Prediction(NamedTuple):
    values: Values
    """Each class's probability, (rows, classes), or a regression's values, (rows,)."""
    met_bound: NDArray[np.bool_]
    """The rows in which an input, a unit or the score was clipped."""


def bound_notice(met_bound: NDArray[np.bool_]) -> str:
    """What to tell a user whose rows met a bound."""
    return (
        f"{met_bound.sum():,} of {len(met_bound):,} rows lie so far outside the training data that "
        f"they met a bound of the formula. The first is row {met_bound.argmax() + 1:,}."
    )


@dataclass(frozen=True, eq=False)
class Model:
    """Its methods take a table that has its `columns` and `levels`, and some rows or all."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    encoding: Encoding
    network: Networks
    """A batch of one, in float64, with skip links and no switches."""
    limits: Values
    """The greatest activation that each unit is allowed, which may be infinite."""
    peaks: Values
    """Each unit's greatest activation on the training rows, or NaN if that is not known."""
    classes: tuple[str, ...] = ()
    """Empty for a regression."""
    target: TargetScale | None = None
    """Only for a regression."""
    tolerance: float = np.nan
    """The error in a score that changes no training row's prediction by more than 1%."""

    @property
    def n_connections(self) -> int:
        return int(count_parameters(self.network, self.encoding)[0])

    def pruned(self) -> "Model":
        """The same function, of only the columns that it uses."""
        hidden, output = self.network.hidden, self.network.output
        first_skip = 1 + hidden.shape[1]
        used = np.flatnonzero(self.encoding.with_factors(self.network.reads[0]))
        encoding, target = self.encoding.take(used), self.target
        anchors = [*encoding.anchor, NO_ANCHOR if target is None else target.anchor]
        kept = np.setdiff1d([*encoding.column, *anchors], [NO_ANCHOR])
        # The extra, last entry maps `NO_ANCHOR` to itself.
        renumbered = np.full(len(self.columns) + 1, NO_ANCHOR)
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

    def evaluate(self, table: Table, rows: Rows | None = None) -> Prediction:
        rows = np.arange(table.n_rows) if rows is None else rows
        outputs = np.empty((self.network.output.shape[1] + (self.target is None), len(rows)))
        met_bound, is_log = np.zeros(len(rows), bool), self.encoding.log[:, None]
        stride = LANES * max(1, _CELLS_AT_ONCE // LANES // (1 + len(is_log)))
        for start in range(0, len(rows), stride):
            part = slice(start, start + stride)
            tiles = _empty_tiles(self.encoding, rows[part], np.float64)
            # Logarithms are most of the work, and NumPy takes several at once.
            encode(self.encoding, table.values, rows[part], False, tiles, met_bound[part])
            np.log(tiles, out=tiles, where=is_log)
            found = bounded_forward(self.network, self.limits[None], tiles, met_bound[part])
            outputs[:, part] = found.outputs[0] if self.target else softmax(found.outputs[0]).T
        if self.target is None:
            return Prediction(outputs.T, met_bound)
        if self.target.ratio:
            met_bound |= self.target.scores(outputs[0]) > self.target.greatest_score
        predictions = self.target.to_targets(outputs[0], self.target.offsets(table, rows))
        # Zero is a bound of the target's own, which ordinary rows may meet.
        return Prediction(predictions, met_bound | (predictions >= (self.target.high or np.inf)))

    def predict(self, table: Table, rows: Rows | None = None) -> Values:
        """Each class's probability, (rows, classes), or a regression's values, (rows,)."""
        return self.evaluate(table, rows).values
