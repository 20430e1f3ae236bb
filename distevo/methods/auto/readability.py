"""What a reader pays for besides size: repeated columns, interactions, and terms that cancel.

A term is a column's direct effect, all the products of one set of columns, or a unit.
"""

import numpy as np

from distevo.data.encoding import Encoding
from distevo.network.networks import Floats, Networks
from distevo.network.units import activation

MOST_CANCELLING = 2.4
"""The terms' variances may add up to this many times that of their sum."""
_HARMLESS = 1.5
_PER_PLACE, _PER_INTERACTION, _PER_CANCELLING = 0.3, 0.5, 0.1
"""In connections. The last is for each connection, and for each unit of cancelling."""


def severity(cancelling: float) -> float:
    """0 up to `MOST_CANCELLING`, 1 at 3, and 1 more for each doubling, up to a limit."""
    return float(
        np.interp(np.log2(max(cancelling, 1)), np.log2([MOST_CANCELLING, 3, 48]), [0, 1, 5])
    )


class Readability:
    """Of networks that read these `inputs`, (inputs, rows)."""

    def __init__(self, encoding: Encoding, inputs: Floats) -> None:
        self._inputs, column_sets = inputs, encoding.column_sets
        numbers = {columns: number for number, columns in enumerate(dict.fromkeys(column_sets))}
        self._term = np.array([numbers[columns] for columns in column_sets])
        columns = np.unique(encoding.column)
        self._reads = np.array([np.isin(columns, each) for each in numbers])
        """(terms, columns)"""
        covariances = np.atleast_2d(np.cov(inputs, bias=True, dtype=np.float32))
        self._within_terms = covariances * (self._term[:, None] == self._term)

    def cancelling(self, network: Networks) -> float:
        """The sum of the terms' variances over the variance of their sum, which is 1 for terms that
        are independent. With classes, the most of any class's score."""
        hidden, output, kinds = network.hidden[0], network.output[0], network.kinds[0]
        if len(output) > 1:
            output = np.vstack([output, 0 * output[:1]]) - output.sum(axis=0) / (1 + len(output))
        on, read = np.flatnonzero(kinds), np.flatnonzero(network.reads[0])
        inputs, skips = self._inputs[read], output[:, 1 + len(kinds) + read]
        units = hidden[on][:, 1 + read] @ inputs + hidden[on, :1]
        for unit, weighted in zip(on, units, strict=True):
            weighted[:] = activation(kinds[unit], weighted)
        with np.errstate(all="ignore"):
            parts = ((skips @ self._within_terms[read][:, read]) * skips).sum(axis=1)
            parts += np.square(output[:, 1 + on]) @ units.var(axis=1)
            whole = (skips @ inputs + output[:, 1 + on] @ units).var(axis=1)
            return float(np.nan_to_num(parts / (whole + 1e-12), nan=np.inf).max())

    def surcharge(self, network: Networks, per_connection: float, for_cancelling: float) -> float:
        """What is added to the network's loss."""
        hidden, skips = network.hidden[0, :, 1:], network.output[0, :, -len(self._term) :]
        direct = self._reads[np.unique(self._term[skips.any(axis=0)])]
        terms = np.vstack([direct, (hidden != 0) @ self._reads[self._term]])
        repeats = terms.sum() - terms.any(axis=0).sum()
        cancelling = self.cancelling(network)
        excess = min(cancelling, 2 * MOST_CANCELLING) - _HARMLESS
        connections = (
            _PER_PLACE * repeats
            + _PER_INTERACTION * (terms.sum(axis=1) > 1).sum()
            + _PER_CANCELLING * network.n_links[0] * max(excess, 0)
        )
        return float(per_connection * connections + for_cancelling * severity(cancelling))
