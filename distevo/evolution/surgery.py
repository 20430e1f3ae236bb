"""Structural mutations that are guided by the loss: pruning by saliency and growth by gradient.

Each changes a batch of one network, with skip links, in place.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.evolution.lbfgs import free_parameters
from distevo.network.forward import forward
from distevo.network.gradient import Tape, loss_and_gradient, new_tape
from distevo.network.lanes import LANES
from distevo.network.networks import Floats, Networks, member
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF, UNITS, activation, backpropagate
from distevo.training.losses import Loss

MOST_FOR_SALIENCY = 500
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
    network: Networks, tiled: TiledSet, loss: Loss, random: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """For the units and for the outputs: how a row's loss curves in each node's sum, (nodes, rows),
    and the node's sources, (sources, rows). Their products make up the Gauss-Newton matrix."""
    chosen = random.permutation(len(tiled.tiles))[:_CURVATURE_TILES]
    tiles, weights = tiled.tiles[chosen], tiled.weights[chosen].ravel()
    inputs = tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)
    units, ones = _activations(network, tiles), np.ones((1, len(weights)), np.float32)
    outputs = forward(network, tiles, len(weights))
    root = loss.curvature_root(outputs, tiled.targets[chosen].ravel(), random)
    shares = weights * (len(tiled.tiles) / len(chosen) / tiled.total_weight)
    at_outputs = (root * np.sqrt(shares)).astype(np.float32)
    at_units = network.output[0, :, 1 : 1 + len(units)].T @ at_outputs
    for unit in np.flatnonzero(kinds := network.kinds[0]):
        at_units[unit] = backpropagate(kinds[unit], at_units[unit], units[unit])
    return [(at_units, np.vstack([ones, inputs])), (at_outputs, np.vstack([ones, units, inputs]))]


@kernel
def _optimal_brain_surgeon(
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


def _curvature(
    network: Networks, tiled: TiledSet, loss: Loss, cells: list[Any], random: np.random.Generator
) -> NDArray[np.float64]:
    """The damped Gauss-Newton matrix of the weights at each layer's `cells`."""
    with np.errstate(all="ignore"):
        layers = zip(_sensitivities(network, tiled, loss, random), cells, strict=True)
        rows = [at[node] * sources[source] for (at, sources), (node, source) in layers]
        jacobian = np.vstack(rows)
        curvature = np.nan_to_num((jacobian @ jacobian.T).astype(float), posinf=0, neginf=0)
    return curvature + np.diag(_DAMPING * (1 + curvature.diagonal()))


def prune(
    network: Networks,
    tiled: TiledSet,
    loss: Loss,
    count: int,
    random: np.random.Generator,
    noise: float = 0.0,
) -> None:
    """Remove `count` links. With `noise`, not always those that matter least."""
    hidden, output = network.hidden[0], network.output[0]
    cells = [np.nonzero(mask) for mask in free_parameters(network)]
    weights = np.concatenate([hidden[cells[0]], output[cells[1]]], dtype=float)
    is_bias = np.concatenate([source for _, source in cells]) == 0
    if len(weights) > MOST_FOR_SALIENCY:
        links = np.flatnonzero(~is_bias)
        weights[links[np.argsort(np.abs(weights[links]), kind="stable")[:count]]] = 0
    else:
        inverse = np.linalg.inv(_curvature(network, tiled, loss, cells, random)).astype(float)
        factors = np.where(is_bias, np.inf, np.exp(noise * random.standard_normal(len(weights))))
        _optimal_brain_surgeon(weights, inverse, factors, count)
    hidden[cells[0]], output[cells[1]] = np.split(weights, [len(cells[0][0])])
    remove_idle_units(network)


def remove_idle_units(network: Networks) -> None:
    """Switch off the units that feed no output, and fold those with no input into the biases."""
    hidden, output, kinds = network.hidden[0], network.output[0], network.kinds[0]
    outgoing = output[:, 1 : 1 + len(kinds)]
    idle = (kinds != OFF) & ~(hidden[:, 1:].any(axis=1) & outgoing.any(axis=0))
    constants = np.array([*map(activation, kinds[idle], hidden[idle, 0])])
    output[:, 0] += outgoing[:, idle] @ constants
    hidden[idle], outgoing[:, idle], kinds[idle] = 0, 0, OFF


def remove_unit(network: Networks, unit: int, tiled: TiledSet) -> None:
    """Leave the unit's mean in the outputs' biases."""
    mean = _activations(network, tiled.tiles[:1])[unit].mean()
    network.output[0, :, 0] += mean * network.output[0, :, 1 + unit]
    network.output[0, :, 1 + unit] = 0
    remove_idle_units(network)


@kernel
def _gradient(network: Networks, tiled: TiledSet, tape: Tape, into: Networks) -> None:
    one, n_tiles = member(network, 0), len(tiled.tiles)
    loss_and_gradient(one, tiled, 0, n_tiles, np.True_, tape, member(into, 0))


def gradient_of(network: Networks, tiled: TiledSet) -> Networks:
    """The gradient of the summed loss, in absent links too."""
    gradient = network.astype(np.float32)
    _gradient(network, tiled, new_tape(network), gradient)
    return gradient


def grow(
    network: Networks, tiled: TiledSet, loss: Loss, count: int, random: np.random.Generator
) -> None:
    """Add `count` links, drawn from those that would lower the loss most."""
    gradient = gradient_of(network, tiled)
    layers, gains = (network.hidden[0], network.output[0]), []
    with np.errstate(all="ignore"):
        for layer, derivatives, (at, sources) in zip(
            layers, gradient[:2], _sensitivities(network, tiled, loss, random), strict=False
        ):
            gain = np.square(derivatives[0]) / (np.square(at) @ np.square(sources).T + _DAMPING)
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
    spread = UNITS[kind].initial_spread / np.sqrt(inputs.sum())
    network.kinds[0, unit] = kind
    network.hidden[0, unit, 1:] = random.normal(0, spread, len(inputs)) * inputs
    network.hidden[0, unit, 0] = random.normal(0, 0.7) * UNITS[kind].has_bias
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
