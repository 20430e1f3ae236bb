"""What each link of a network is worth, if it has it, or would be."""

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.network.gradient import Tape, loss_and_gradient, new_tape
from distevo.network.networks import Networks, member
from distevo.network.tiled import TiledSet


@kernel
def optimal_brain_surgeon(
    weights: NDArray[np.float64],
    inverse: NDArray[np.float64],
    factors: NDArray[np.float64],
    count: int,
) -> None:
    """Optimal brain surgeon (Hassibi and Stork): zero the `count` weights that matter least,
    one by one, moving the others to make up for each. `factors` multiply the saliencies."""
    column = np.empty(len(weights))
    for _ in range(count):
        cut, least = -1, np.inf
        for index in range(len(weights)):
            saliency = factors[index] * weights[index] ** 2 / abs(inverse[index, index])
            if saliency < least:
                cut, least = index, saliency
        if cut < 0:
            return
        for index in range(len(weights)):
            column[index] = inverse[cut, index]
        shift = weights[cut] / column[cut]
        for index in range(len(weights)):
            if factors[index] == factors[index]:  # It is not yet cut.
                weights[index] -= shift * column[index]
                row, factor = inverse[index], column[index] / column[cut]
                for other in range(len(weights)):
                    row[other] -= factor * column[other]
        weights[cut], factors[cut] = 0, np.nan


@kernel
def _gradient(network: Networks, tiled: TiledSet, tape: Tape, into: Networks) -> None:
    one, n_tiles = member(network, 0), len(tiled.tiles)
    loss_and_gradient(one, tiled, 0, n_tiles, np.True_, tape, member(into, 0))


def gradient_of(network: Networks, tiled: TiledSet) -> Networks:
    """The gradient of the summed loss, in absent links too."""
    gradient = network.astype(np.float32)
    _gradient(network, tiled, new_tape(network), gradient)
    return gradient
