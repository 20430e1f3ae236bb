"""Backpropagation: the gradient of a loss in one network's weights."""

from typing import NamedTuple

import numpy as np

from distevo.compiled import inline, step
from distevo.network.forward import BLOCK, Scratch, activate_units, list_links, new_scratch
from distevo.network.lanes import LANES, aligned_zeros, load, multiply_add, repeat, store, total
from distevo.network.loss import add_tile, block_total
from distevo.network.networks import Floats, Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import HAS_BIAS, OFF, backpropagate_lanes


class Tape(NamedTuple):
    """What the forward pass over a block of tiles leaves for the backward one."""

    scratch: Scratch
    activations: Floats
    """(BLOCK, units, LANES)"""
    deltas: Floats
    """(nodes, BLOCK, LANES): the weighted loss's gradient in each node's sum, units first."""


def new_tape(networks: Networks) -> Tape:
    n_units, dtype = networks.kinds.shape[1], networks.hidden.dtype
    activations = aligned_zeros((BLOCK, n_units, LANES), dtype)
    deltas = aligned_zeros((n_units + networks.output.shape[1], BLOCK, LANES), dtype)
    return Tape(new_scratch(networks), activations, deltas)


@inline
def _backpropagate(network: Networks, weights: Floats, tile: int, place: int, tape: Tape) -> None:
    """Carry the outputs' gradients, which the loss left in the scratch, back to the units."""
    n_units, n_outputs = len(network.kinds), len(network.output)
    for node in range(n_outputs):
        delta = load(tape.scratch.outputs, node) * load(weights, tile)
        store(tape.deltas[n_units + node], place, delta)
    for unit in range(n_units):
        if network.kinds[unit] != OFF:
            activation = load(tape.scratch.activations, unit)
            store(tape.activations[place], unit, activation)
            delta = repeat(0.0, weights)
            for node in range(n_outputs):
                downstream = load(tape.deltas[n_units + node], place)
                delta = multiply_add(downstream, network.output[node, 1 + unit], delta)
            delta = backpropagate_lanes(network.kinds[unit], delta, activation)
            store(tape.deltas[unit], place, delta)


@inline
def _bias_gradient(deltas: Floats, n_tiles: int) -> float:
    running = repeat(0.0, deltas)
    for tile in range(n_tiles):
        running = running + load(deltas, tile)
    return total(running)


@inline
def _link_gradient(deltas: Floats, signals: Floats, source: int) -> float:
    running = repeat(0.0, deltas)
    for tile in range(len(signals)):
        running = multiply_add(load(signals[tile], source), load(deltas, tile), running)
    return total(running)


@inline
def _accumulate(
    network: Networks, tiles: Floats, tape: Tape, absent_too: np.bool_, into: Networks
) -> None:
    n_units, n_tiles = len(network.kinds), len(tiles)
    for node in range(n_units + len(network.output)):
        deltas = tape.deltas[node]
        if node >= n_units:
            weights, gradient = network.output[node - n_units], into.output[node - n_units]
            first_input = 1 + n_units
            for unit in range(n_units):
                if network.kinds[unit] != OFF and (absent_too or weights[1 + unit] != 0):
                    gradient[1 + unit] += _link_gradient(deltas, tape.activations[:n_tiles], unit)
        elif network.kinds[node] != OFF:
            weights, gradient, first_input = network.hidden[node], into.hidden[node], 1
        else:
            continue
        if node >= n_units or HAS_BIAS[network.kinds[node]]:
            gradient[0] += _bias_gradient(deltas, n_tiles)
        for source in range(len(weights) - first_input):
            if absent_too or weights[first_input + source] != 0:
                gradient[first_input + source] += _link_gradient(deltas, tiles, source)


@step
def loss_and_gradient(
    network: Networks,
    tiled: TiledSet,
    start: int,
    stop: int,
    absent_too: np.bool_,
    tape: Tape,
    into: Networks,
) -> float:
    """The weighted loss summed over the tiles from `start` to `stop`; its gradient goes `into` the
    weights of a network of the same shape. Every input must be on.

    That is for the links that are present, unless `absent_too`, and for all biases that a unit of
    its kind can have.
    """
    tiles = tiled.tiles
    into.hidden[:] = 0
    into.output[:] = 0
    list_links(network, tape.scratch)
    loss = 0.0
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        terms, factors = repeat(0.0, tiles), repeat(1.0, tiles)
        for tile in range(first, last):
            activate_units(network, tiles[tile], tape.scratch)
            terms, factors = add_tile(network, tiled, tile, tape.scratch, terms, factors, True)
            _backpropagate(network, tiled.weights, tile, tile - first, tape)
        loss += block_total(terms, factors)
        _accumulate(network, tiles[first:last], tape, absent_too, into)
    return loss
