"""The forward pass, over tiles of rows, in the precision of the tiles."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.network.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    load,
    minimum,
    multiply_add,
    span,
    store,
    weighted_sum,
    where_less,
)
from distevo.network.links import GROUP, append_links
from distevo.network.networks import Floats, Networks, member
from distevo.network.units import EXPONENT_LIMIT, OFF, activate

BLOCK = 12
"""Tiles that stay in cache while every network is run on them. A product of this many softmax
denominators, each at most the number of classes, fits in float32 for up to 1,600 classes."""


class Scratch(NamedTuple):
    """Working memory for one network at a time. Its nodes are the units, then the outputs."""

    sources: NDArray[np.uint32]
    """The input that each present link reads, node after node."""
    switched_off: NDArray[np.uint8]
    """A bit for each input."""
    starts: NDArray[np.uint32]
    """Where each node's links start."""
    activations: Floats
    """(units, LANES)"""
    outputs: Floats
    """(outputs, LANES)"""


def new_scratch(networks: Networks) -> Scratch:
    n_units, n_outputs = networks.hidden.shape[1], networks.output.shape[1]
    n_links = n_units * networks.hidden.shape[2] + n_outputs * networks.output.shape[2]
    dtype = networks.hidden.dtype
    return Scratch(
        np.zeros(n_links + GROUP, np.uint32),
        np.zeros(networks.hidden.shape[2] // GROUP + 1, np.uint8),
        np.zeros(n_units + n_outputs + 1, np.uint32),
        aligned_zeros((n_units, LANES), dtype),
        aligned_zeros((n_outputs, LANES), dtype),
    )


@inline
def list_links(network: Networks, scratch: Scratch) -> int:
    """Prepare `scratch` for one network, and count its connections, biases included."""
    hidden, output, kinds, switches = network
    n_units = len(kinds)
    end = unlisted = flags = 0
    for source in range(len(switches)):
        flags = (flags if source % GROUP else 0) | (switches[source] == 0) << source % GROUP
        scratch.switched_off[source // GROUP] = flags
    for unit in range(n_units):
        if kinds[unit] != OFF:
            end = append_links(hidden[unit, 1:], scratch.switched_off, scratch.sources, end)
            unlisted += hidden[unit, 0] != 0
            for node in range(len(output)):
                unlisted += output[node, 1 + unit] != 0
        scratch.starts[1 + unit] = end
    for node in range(len(output)):
        end = append_links(output[node, 1 + n_units :], scratch.switched_off, scratch.sources, end)
        unlisted += output[node, 0] != 0
        scratch.starts[1 + n_units + node] = end
    return end + unlisted


@inline
def _sum_of_inputs(
    bias: float, weights: Floats, node: int, tile: Floats, scratch: Scratch
) -> Lanes:
    start, stop = scratch.starts[node], scratch.starts[node + 1]
    return weighted_sum(bias, tile, scratch.sources, weights, start, stop)


@inline
def activate_unit(network: Networks, unit: int, tile: Floats, scratch: Scratch) -> None:
    """Compute a unit on a tile of shape (inputs, LANES), after `list_links`."""
    kind = network.kinds[unit]
    if kind != OFF:
        weights = network.hidden[unit]
        weighted = _sum_of_inputs(weights[0], weights[1:], unit, tile, scratch)
        store(scratch.activations, unit, activate(kind, weighted))


@inline
def activate_units(network: Networks, tile: Floats, scratch: Scratch) -> None:
    for unit in range(len(network.kinds)):
        activate_unit(network, unit, tile, scratch)


@inline
def output_of(network: Networks, node: int, tile: Floats, scratch: Scratch) -> Lanes:
    """One output on a tile, after `activate_units`."""
    weights, n_units = network.output[node], len(network.kinds)
    weighted = _sum_of_inputs(weights[0], weights[1 + n_units :], n_units + node, tile, scratch)
    for unit in range(n_units):
        if network.kinds[unit] != OFF:
            weighted = multiply_add(load(scratch.activations, unit), weights[1 + unit], weighted)
    return weighted


@step
def write_outputs(network: Networks, tiles: Floats, scratch: Scratch, outputs: Floats) -> None:
    """Fill `outputs`, of shape (outputs, tiles, LANES)."""
    list_links(network, scratch)
    for tile in range(len(tiles)):
        activate_units(network, tiles[tile], scratch)
        for node in range(len(outputs)):
            store(outputs[node], tile, output_of(network, node, tiles[tile], scratch))


@kernel
def _forward(networks: Networks, tiles: Floats, scratch: Scratch, outputs: Floats) -> None:
    write_outputs(member(networks, 0), tiles, scratch, outputs)


def forward(networks: Networks, tiles: Floats, n_rows: int) -> Floats:
    """The first network's outputs, (outputs, rows), on tiles of shape (tiles, inputs, LANES)."""
    n_outputs = networks.output.shape[1]
    outputs = np.empty((n_outputs, len(tiles), LANES), tiles.dtype)
    _forward(networks, tiles, new_scratch(networks), outputs)
    return outputs.reshape(n_outputs, len(tiles) * LANES)[:, :n_rows]


class Bounded(NamedTuple):
    outputs: Floats
    """(networks, outputs, rows)"""
    extremes: Floats
    """(networks, units, 2): the least and the greatest activations."""


_CLAMPED = 0.999 * math.exp(EXPONENT_LIMIT)


@inline
def _cap_units(limits: Floats, scratch: Scratch, extremes: Floats, met: Floats, tile: int) -> None:
    """Sets `met` in the lanes where a unit met its limit, or the clamp on its weighted sum."""
    for unit in range(len(limits)):
        activated, limit = load(scratch.activations, unit), limits[unit]
        least, greatest = span(activated)
        if greatest > min(limit, _CLAMPED):
            store(met, tile, where_less(min(limit, _CLAMPED), activated, 1.0, load(met, tile)))
            store(scratch.activations, unit, minimum(activated, limit))
        extremes[unit, 0] = min(extremes[unit, 0], least, limit)
        extremes[unit, 1] = max(extremes[unit, 1], min(greatest, limit))


@kernel
def _bounded_forward(
    networks: Networks, limits: Floats, tiles: Floats, met_bound: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    n_networks, n_outputs, width = networks.output.shape
    n_units, n_links = limits.shape[1], networks.hidden[0].size + n_outputs * width
    # These are allocated here, as Python would take longer over them than over one row.
    scratch = Scratch(
        np.empty(n_links + GROUP, np.uint32),
        np.zeros(networks.hidden.shape[2] // GROUP + 1, np.uint8),
        np.zeros(n_units + n_outputs + 1, np.uint32),
        np.zeros((n_units, LANES)),
        np.zeros((1, LANES)),
    )
    outputs = np.empty((n_networks, n_outputs, len(tiles), LANES))
    extremes = np.zeros((n_networks, n_units, 2))
    extremes[:, :, 0] = np.inf
    met = np.zeros((len(tiles), LANES))
    for first in range(0, len(tiles), BLOCK):
        for index in range(n_networks):
            network = member(networks, index)
            list_links(network, scratch)
            scratch.activations[:] = 0
            for tile in range(first, min(first + BLOCK, len(tiles))):
                activate_units(network, tiles[tile], scratch)
                _cap_units(limits[index], scratch, extremes[index], met, tile)
                for node in range(n_outputs):
                    output = output_of(network, node, tiles[tile], scratch)
                    store(outputs[index, node], tile, output)
    for row in range(len(met_bound)):
        met_bound[row] |= met[row // LANES, row % LANES] > 0
    return outputs, extremes


def bounded_forward(
    networks: Networks, limits: Floats, tiles: Floats, met_bound: NDArray[np.bool_]
) -> Bounded:
    """Every network's outputs in float64, with its units capped at `limits`, (networks, units).

    `met_bound` has an entry for each row, which is set where a unit was capped.
    """
    outputs, extremes = _bounded_forward(networks, limits, tiles, met_bound)
    by_row = outputs.reshape(*outputs.shape[:2], len(tiles) * LANES)
    return Bounded(by_row[:, :, : len(met_bound)], extremes)
