"""Structural mutations that are guided by the loss: pruning by saliency and growth by gradient.

Each changes a batch of one network, with skip links, in place.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from distevo.data.table import Values
from distevo.evolution.lbfgs import free_parameters
from distevo.evolution.saliency import gradient_of, optimal_brain_surgeon
from distevo.network.networks import Floats, Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF, UNITS, activation, backpropagate
from distevo.training.losses import Loss

MOST_FOR_SALIENCY = 400
"""Saliency needs a matrix with the square of this many entries. Larger networks are first cut
down by the size of their weights."""
_CURVATURE_TILES = 24
_DAMPING = 1e-5
NEW_WEIGHT = 1e-3


class Surgeon:
    """It estimates the Hessian by the Gauss-Newton matrix on the first rows of `tiled`, which must
    be in random order. Its networks have `n_units` places for units."""

    def __init__(self, tiled: TiledSet, loss: Loss, n_units: int) -> None:
        self._tiled, self._loss, self._first_input = tiled, loss, 1 + n_units
        tiles = tiled.tiles[:_CURVATURE_TILES]
        self._targets = tiled.targets[:_CURVATURE_TILES].ravel()
        shares = tiled.weights[:_CURVATURE_TILES] * (
            len(tiled.tiles) / len(tiles) / tiled.total_weight
        )
        self._root_weights = np.sqrt(shares, dtype=np.float32).ravel()
        self._sources = np.ones((1 + n_units + tiles.shape[1], len(self._targets)), np.float32)
        """What an output reads, for each row: 1, the units and the inputs."""
        self._sources[self._first_input :] = tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)

    def _sensitivities(self, network: Networks, random: np.random.Generator) -> Floats:
        """(units + outputs, rows): a square root of the loss's curvature in each node's sum. This
        also leaves the network's activations among the sources."""
        hidden, output, kinds = network.hidden[0], network.output[0], network.kinds[0]
        sources, on = self._sources, np.flatnonzero(kinds)
        read = np.flatnonzero(hidden[on, 1:].any(axis=0))
        sums = hidden[on][:, 1 + read] @ sources[self._first_input + read] + hidden[on, :1]
        for unit, weighted in zip(on, sums, strict=True):
            sources[1 + unit] = activation(kinds[unit], weighted)
        read = np.flatnonzero(output.any(axis=0))
        root = self._loss.curvature_root(output[:, read] @ sources[read], self._targets, random)
        found = np.zeros((len(kinds) + len(output), sources.shape[1]), np.float32)
        found[len(kinds) :] = root * self._root_weights
        for unit in on:
            upstream = output[:, 1 + unit] @ found[len(kinds) :]
            found[unit] = backpropagate(kinds[unit], upstream, sources[1 + unit])
        return found

    def inverse_hessian(self, network: Networks, random: np.random.Generator) -> Values | None:
        """In its `free_parameters`, unless they are too many."""
        (unit, read), (node, source) = map(np.nonzero, free_parameters(network))
        if len(unit) + len(node) > MOST_FOR_SALIENCY:
            return None
        n_units = self._first_input - 1
        with np.errstate(all="ignore"):
            jacobian = self._sensitivities(network, random)[np.concatenate([unit, n_units + node])]
            jacobian *= self._sources[np.concatenate([read + n_units * (read > 0), source])]
            hessian = (jacobian @ jacobian.T).astype(np.float64)
        hessian.flat[:: len(hessian) + 1] += _DAMPING * (1 + hessian.diagonal())
        factor, failed = lapack.dpotrf(hessian)
        if failed or not np.isfinite(factor.diagonal()).all():
            return None
        upper = lapack.dpotri(factor)[0]
        return np.ascontiguousarray(upper + np.triu(upper, 1).T)

    def prune(
        self,
        network: Networks,
        count: int,
        random: np.random.Generator,
        costs: Values,
        noise: float = 0.0,
    ) -> Values | None:
        """Remove `count` links. With `noise`, not always those that matter least. `costs` has the
        parameters that a link from each input takes. Returns the inverse Hessian of the rest."""
        hidden, output = network.hidden[0], network.output[0]
        free = free_parameters(network)
        weights = np.concatenate([hidden[free[0]], output[free[1]]], dtype=float)
        sources = [mask.nonzero()[1] for mask in free]
        is_bias = np.concatenate(sources) == 0
        if (inverse := self.inverse_hessian(network, random)) is None:
            links = np.flatnonzero(~is_bias)
            weights[links[np.argsort(np.abs(weights[links]), kind="stable")[:count]]] = 0
        else:
            factors = np.exp(noise * random.standard_normal(len(weights)))
            factors[len(sources[0]) :] /= np.concatenate([np.ones(self._first_input), costs])[
                sources[1]
            ]
            optimal_brain_surgeon(weights, inverse, np.where(is_bias, np.inf, factors), count)
        hidden[free[0]], output[free[1]] = weights[: len(sources[0])], weights[len(sources[0]) :]
        remove_idle_units(network)
        left = np.concatenate(
            [now[before] for now, before in zip(free_parameters(network), free, strict=True)]
        )
        return None if inverse is None else inverse[left][:, left]

    def remove_unit(self, network: Networks, unit: int, random: np.random.Generator) -> None:
        """Leave the unit's mean in the outputs' biases."""
        with np.errstate(all="ignore"):
            self._sensitivities(network, random)
        network.output[0, :, 0] += self._sources[1 + unit].mean() * network.output[0, :, 1 + unit]
        network.output[0, :, 1 + unit] = 0
        remove_idle_units(network)

    def grow(
        self,
        network: Networks,
        count: int,
        random: np.random.Generator,
        for_units: NDArray[np.bool_],
        allowed: Callable[[Networks, Networks], tuple[Floats, Floats]],
    ) -> None:
        """Add `count` links, drawn from those that would lower the loss most. Units may read only
        the inputs `for_units`. From the network and its gradient, `allowed` gives two layers that
        are zero where no link may grow."""
        hidden, output, n_units = network.hidden[0], network.output[0], self._first_input - 1
        gradient = gradient_of(network, self._tiled)
        with np.errstate(all="ignore"):
            sensitivities = np.square(self._sensitivities(network, random))
            curvatures = sensitivities @ np.square(self._sources).T + _DAMPING
            into_units = np.square(gradient.hidden[0]) / curvatures[:n_units, n_units:]
            into_outputs = np.square(gradient.output[0]) / curvatures[n_units:]
        into_units[:, 1:] *= for_units
        into_units[:, 0] = into_outputs[:, 0] = 0
        layers = zip((into_units, into_outputs), network, allowed(network, gradient), strict=False)
        gains = np.concatenate(
            [(gain * (now == 0) * (may != 0)).ravel() for gain, now, may in layers]
        )
        wanted = np.nan_to_num(gains) * np.exp(random.standard_normal(len(gains)))
        best = np.argsort(-wanted, kind="stable")[:count]
        best = best[wanted[best] > 0]
        np.put(hidden, best[best < hidden.size], NEW_WEIGHT)
        np.put(output, best[best >= hidden.size] - hidden.size, NEW_WEIGHT)


def remove_idle_units(network: Networks) -> None:
    """Switch off the units that feed no output, and fold those with no input into the biases."""
    hidden, output, kinds = network.hidden[0], network.output[0], network.kinds[0]
    outgoing = output[:, 1 : 1 + len(kinds)]
    idle = (kinds != OFF) & ~(hidden[:, 1:].any(axis=1) & outgoing.any(axis=0))
    if not idle.any():
        return
    constants = np.array([*map(activation, kinds[idle], hidden[idle, 0])])
    output[:, 0] += outgoing[:, idle] @ constants
    hidden[idle], outgoing[:, idle], kinds[idle] = 0, 0, OFF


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
