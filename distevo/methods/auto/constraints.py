"""Monotone and additive models, by the links that a network may have and by their signs.

Every activation rises with its weighted sum, and no factor of a product is negative. So a score
rises with a column, for any row, if it does so along every path from that column to the output.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.categories import fold
from distevo.data.encoding import BELOW, CENTRED, MISSING, NUMERIC, POWER, Encoding
from distevo.data.spelling import listing
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.surgery import remove_idle_units
from distevo.network.networks import Floats, Networks
from distevo.network.tiled import TiledSet
from distevo.training.dataset import Dataset

_STEPS_AFTER_A_CUT = 40
_BOOLEANS = [fold("False"), fold("True")]


def directions_of(dataset: Dataset, constraints: Mapping[str, int]) -> Values:
    """For each column: 1 if the network's output must rise with it, -1 if fall, and else 0.
    A nominal column rises with the position of its level."""
    table, directions = dataset.features, np.zeros(len(dataset.features.names))
    names = [table.names[column] for column in dataset.input_columns]
    if constraints and (dataset.is_ordered or len(dataset.classes) > 2):
        raise InputError(
            "`monotone_constraints` are for a table with a numeric target or two classes."
        )
    for name, direction in constraints.items():
        if name not in names:
            raise InputError(
                f"`monotone_constraints` names {name!r}, which is not among its features: "
                f"{listing(names)}."
            )
        column = table.names.index(name)
        if direction and (levels := table.levels[column]) is not None:
            if sorted(map(fold, levels)) != _BOOLEANS:
                raise InputError(
                    f"`monotone_constraints` names {name!r}, whose categories have no order. "
                    "Give that column as numbers."
                )
            direction *= 1 if fold(levels[1]) == _BOOLEANS[1] else -1
        directions[column] = direction
    # The output is the log-odds of the first class, and a constraint is about the last.
    return -directions if dataset.classes else directions


def levelled(encoding: Encoding, directions: Values) -> Encoding:
    """A value too low for a logarithm or a power counts as the least in training. That is a jump
    back up, unless all lower values count so. A constrained column's are therefore clipped."""
    # A constrained product also needs its other factors to stay positive.
    is_power = (encoding.shape == POWER) & directions[encoding.column].any()
    is_constrained_log = encoding.log & (directions[encoding.column] != 0)
    return encoding._replace(clip=encoding.clip | is_power | is_constrained_log)


def _signs(encoding: Encoding, directions: Values) -> Values:
    slopes = np.select(
        [
            encoding.level == MISSING,
            encoding.level != NUMERIC,
            encoding.shape == POWER,
            encoding.shape == BELOW,
        ],
        [0, 2 * encoding.level - 1, np.sign(encoding.knot), -1],
        1,
    )
    own, signs = slopes * directions[encoding.column], []
    may_be_negative = ((encoding.shape == POWER) & (encoding.low <= 0)) | (
        encoding.shape == CENTRED
    )
    for factors in encoding.with_factors(np.eye(len(own), dtype=bool)):
        wanted = set(own[factors]) - {0}
        is_unsure = len(wanted) > 1 or (wanted and may_be_negative[factors].any())
        signs.append(np.nan if is_unsure else sum(wanted))
    return np.array(signs, float)


class Constraints(NamedTuple):
    signs: Values
    """For each input: the sign that its effect must have, 0 for either, and NaN if neither does."""
    columns: NDArray[np.int64] | None
    """For an additive model: each input's column."""

    @classmethod
    def on(cls, encoding: Encoding, directions: Values, is_additive: bool) -> "Constraints":
        signs = _signs(encoding, directions) if directions.any() else np.zeros(len(encoding.column))
        if is_additive:
            signs[[len(columns) > 1 for columns in encoding.column_sets]] = np.nan
        return cls(signs, encoding.column if is_additive else None)

    def breaches(self, networks: Networks) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which links from inputs are not allowed: those into units, and the skip links."""
        n_units = networks.kinds.shape[1]
        links, skips = networks.hidden[:, :, 1:], networks.output[:, :, 1 + n_units :]
        outgoing = np.sign(networks.output[:, 0, 1 : 1 + n_units, None])
        into_units = (links != 0) & ~(links * outgoing * self.signs >= 0)
        if self.columns is not None and n_units:
            strongest = self.columns[np.abs(links).argmax(axis=2)]
            into_units |= (links != 0) & (self.columns != strongest[:, :, None])
        return into_units, (skips != 0) & ~(skips * self.signs >= 0)

    def remove_breaches(self, networks: Networks) -> bool:
        """In place. Returns whether there were any."""
        if self.columns is None and not self.signs.any():
            return False
        into_units, skips = self.breaches(networks)
        networks.hidden[:, :, 1:][into_units] = 0
        networks.output[:, :, -len(self.signs) :][skips] = 0
        return bool(into_units.any() or skips.any())

    def turn_signs(self, network: Networks, unit: int) -> None:
        """Give the random weights into a new unit the signs that they must have."""
        links = network.hidden[0, unit, 1:]
        links[links * network.output[0, 0, 1 + unit] * self.signs < 0] *= -1

    def refine(
        self,
        network: Networks,
        tiled: TiledSet,
        penalty: Penalty,
        n_steps: int,
        tolerance: float = 0.0,
        inverse_hessian: Floats | None = None,
    ) -> int:
        """An active-set method: train, remove the links that have gone to the wrong side of zero,
        and train the rest again. Returns the evaluations spent."""
        _, spent = refine(network, tiled, penalty, n_steps, tolerance, inverse_hessian)
        while self.remove_breaches(network):
            remove_idle_units(network)
            spent += refine(network, tiled, penalty, min(n_steps, _STEPS_AFTER_A_CUT), tolerance)[1]
        return spent

    def allowed(self, network: Networks, gradient: Networks) -> tuple[Floats, Floats]:
        """The layers with every absent link grown a little downhill, if it may be."""
        hidden, output = (
            np.where(weights == 0, -1e-20 * np.sign(slopes), weights)
            for weights, slopes in zip(network[:2], gradient[:2], strict=True)
        )
        self.remove_breaches(network._replace(hidden=hidden, output=output))
        return hidden, output
