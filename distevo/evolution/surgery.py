"""Structural mutations that are guided by the loss: pruning by saliency and growth by gradient.

Each changes a batch of one network, with skip links, in place.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.evolution.lbfgs import free_cells
from distevo.network.forward import forward
from distevo.network.gradient import Tape, loss_and_gradient, new_tape
from distevo.network.lanes import LANES
from distevo.network.model import softmax
from distevo.network.networks import OFF, PRODUCT, SIGMOID, Floats, Networks, member
from distevo.network.tiled import SQUARED, TiledSet

MOST_FOR_SURGERY = 500
"""Saliency needs a matrix with the square of this many entries. Larger networks are first cut
down by the size of their weights."""
_CURVATURE_TILES = 16
_DAMPING = 1e-5
_NEW_WEIGHT = 1e-3


def _activations(network: Networks, tiles: Floats) -> Floats:
    """(units, rows), through a network whose outputs are its units."""
    n_units = network.kinds.shape[1]
    probe = network._replace(output=np.eye(n_units, 1 + n_units, 1, dtype=tiles.dtype)[None])
    return forward(probe, tiles, len(tiles) * LANES)


def _sensitivities(
    network: Networks, tiled: TiledSet, random: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """For the units and for the outputs: how a row's loss curves in each node's sum, (nodes, rows),
    and the node's sources, (sources, rows). Their products make up the Gauss-Newton matrix."""
    chosen = random.permutation(len(tiled.tiles))[:_CURVATURE_TILES]
    tiles, weights = tiled.tiles[chosen], tiled.weights[chosen].ravel()
    inputs = tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)
    units, ones = _activations(network, tiles), np.ones((1, len(weights)), np.float32)
    scale = np.sqrt(weights / weights.sum())
    if tiled.loss == SQUARED:
        at_outputs = np.sqrt(np.float32(2)) * scale[None]
    else:  # a random direction whose covariance is the softmax's curvature
        p = softmax(forward(network, tiles, len(weights))).T
        signed = np.sqrt(p) * random.choice([-1, 1], p.shape)
        at_outputs = ((signed - p * signed.sum(axis=0))[:-1] * scale).astype(np.float32)
    slopes = np.where(network.kinds[0, :, None] == PRODUCT, units, units * (1 - units))
    at_units = network.output[0, :, 1 : 1 + len(units)].T @ at_outputs * slopes
    return [(at_units, np.vstack([ones, inputs])), (at_outputs, np.vstack([ones, units, inputs]))]


@kernel
def _operate(
    weights: NDArray[np.float64],
    inverse: NDArray[np.float64],
    prices: NDArray[np.float64],
    count: int,
) -> None:
    """Optimal brain surgeon (Hassibi and Stork): zero the `count` weights whose loss costs least,
    one by one, moving the others to make up for each. `prices` multiply the saliencies."""
    column = np.empty(len(weights))
    for _ in range(count):
        cut, least = -1, np.inf
        for index in range(len(weights)):
            saliency = prices[index] * weights[index] ** 2 / abs(inverse[index, index])
            if saliency < least:
                cut, least = index, saliency
        if cut < 0:
            return
        for index in range(len(weights)):
            column[index] = inverse[cut, index]
        shift = weights[cut] / column[cut]
        for index in range(len(weights)):
            if prices[index] == prices[index]:  # not yet cut
                weights[index] -= shift * column[index]
                row, factor = inverse[index], column[index] / column[cut]
                for other in range(len(weights)):
                    row[other] -= factor * column[other]
        weights[cut], prices[cut] = 0, np.nan


def _curvature(
    network: Networks, tiled: TiledSet, cells: list[Any], random: np.random.Generator
) -> NDArray[np.float64]:
    """The damped Gauss-Newton matrix of the weights at each layer's `cells`."""
    with np.errstate(all="ignore"):
        layers = zip(_sensitivities(network, tiled, random), cells, strict=True)
        rows = [at[node] * sources[source] for (at, sources), (node, source) in layers]
        jacobian = np.vstack(rows)
        curvature = np.nan_to_num((jacobian @ jacobian.T).astype(float), posinf=0, neginf=0)
    return curvature + np.diag(_DAMPING * (1 + curvature.diagonal()))


def prune(
    network: Networks,
    tiled: TiledSet,
    count: int,
    random: np.random.Generator,
    noise: float = 0.0,
) -> None:
    """Remove `count` links. With `noise`, not always those that matter least."""
    hidden, output = network.hidden[0], network.output[0]
    cells = [np.nonzero(mask) for mask in free_cells(network)]
    weights = np.concatenate([hidden[cells[0]], output[cells[1]]], dtype=float)
    is_bias = np.concatenate([source for _, source in cells]) == 0
    if len(weights) > MOST_FOR_SURGERY:
        links = np.flatnonzero(~is_bias)
        weights[links[np.argsort(np.abs(weights[links]), kind="stable")[:count]]] = 0
    else:
        inverse = np.linalg.inv(_curvature(network, tiled, cells, random)).astype(float)
        prices = np.where(is_bias, np.inf, np.exp(noise * random.standard_normal(len(weights))))
        _operate(weights, inverse, prices, count)
    hidden[cells[0]], output[cells[1]] = np.split(weights, [len(cells[0][0])])
    tidy(network)


def tidy(network: Networks) -> None:
    """Switch off the units that feed no output, and fold those with no input into the biases."""
    hidden, output, kinds = network.hidden[0], network.output[0], network.kinds[0]
    outgoing = output[:, 1 : 1 + len(kinds)]
    idle = (kinds != OFF) & ~(hidden[:, 1:].any(axis=1) & outgoing.any(axis=0))
    constants = np.where(kinds[idle] == SIGMOID, 0.5 + 0.5 * np.tanh(hidden[idle, 0] / 2), 1)
    output[:, 0] += outgoing[:, idle] @ constants
    hidden[idle], outgoing[:, idle], kinds[idle] = 0, 0, OFF


def remove_unit(network: Networks, unit: int, tiled: TiledSet) -> None:
    """Leave the unit's mean in the outputs' biases."""
    mean = _activations(network, tiled.tiles[:1])[unit].mean()
    network.output[0, :, 0] += mean * network.output[0, :, 1 + unit]
    network.output[0, :, 1 + unit] = 0
    tidy(network)


@kernel
def _gradient(network: Networks, tiled: TiledSet, tape: Tape, into: Networks) -> None:
    one, n_tiles = member(network, 0), len(tiled.tiles)
    loss_and_gradient(one, tiled, 0, n_tiles, np.True_, tape, member(into, 0))


def gradient_of(network: Networks, tiled: TiledSet) -> Networks:
    """Of the summed loss, in absent links too."""
    gradient = network.astype(np.float32)
    _gradient(network, tiled, new_tape(network), gradient)
    return gradient


def grow(network: Networks, tiled: TiledSet, count: int, random: np.random.Generator) -> None:
    """Add `count` links, drawn from those that the loss most wants."""
    gradient = gradient_of(network, tiled)
    layers, gains = (network.hidden[0], network.output[0]), []
    with np.errstate(all="ignore"):
        for layer, slopes, (at, sources) in zip(
            layers, gradient[:2], _sensitivities(network, tiled, random), strict=False
        ):
            gain = np.square(slopes[0]) / (np.square(at) @ np.square(sources).T + _DAMPING)
            gain[:, 0] = 0
            gains.append(np.nan_to_num(gain * (layer == 0)).ravel())
    wanted = np.concatenate(gains) * np.exp(random.standard_normal(sum(map(len, gains))))
    best = np.argsort(-wanted, kind="stable")[:count]
    best, first_output = best[wanted[best] > 0], layers[0].size
    np.put(layers[0], best[best < first_output], _NEW_WEIGHT)
    np.put(layers[1], best[best >= first_output] - first_output, _NEW_WEIGHT)


def add_unit(
    network: Networks,
    unit: int,
    kind: int,
    inputs: NDArray[np.bool_],
    random: np.random.Generator,
    size: float,
) -> None:
    """Switch a unit on, with random weights from `inputs`, and of about `size` to the outputs."""
    spread = (1.5 if kind == SIGMOID else 0.3) / np.sqrt(inputs.sum())
    network.kinds[0, unit] = kind
    network.hidden[0, unit, 1:] = random.normal(0, spread, len(inputs)) * inputs
    network.hidden[0, unit, 0] = random.normal(0, 0.7) * (kind == SIGMOID)
    network.output[0, :, 1 + unit] = random.normal(0, size, network.output.shape[1])


def random_network(
    blank: Networks,
    kinds: list[int],
    inputs: NDArray[np.bool_],
    skips: bool,
    random: np.random.Generator,
) -> Networks:
    """Fill a blank network: a unit for each of `kinds` and, with `skips`, links that pass them."""
    for unit, kind in enumerate(kinds):
        add_unit(blank, unit, kind, inputs, random, 0.5 / np.sqrt(len(kinds)))
    blank.output[0, :, -len(inputs) :] = _NEW_WEIGHT * inputs * skips
    return blank
