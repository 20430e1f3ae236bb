"""Cross-entropy under a softmax whose last class has the output zero (paper T, eqs. 1 and 2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.network.forward import (
    EXPONENT_LIMIT,
    Scratch,
    activate_units,
    list_links,
    new_scratch,
    output_of,
)
from distevo.network.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    exp,
    load,
    maximum,
    minimum,
    product,
    repeat,
    store,
    total,
    where_equal,
)
from distevo.network.networks import Floats, Networks, member

_PADDING = -1.0
"""The label of the lanes that fill the last tile."""

_BLOCK = 12
"""Tiles that stay in cache while every network is scored on them. A product of this many softmax
denominators, each at most the number of classes, fits in float32 for up to 1,600 classes."""


class Patterns(NamedTuple):
    """Training rows, laid out for the kernels."""

    tiles: Floats
    """(tiles, inputs, LANES)"""
    labels: Floats
    """(tiles, LANES)"""
    n_rows: int


class Scores(NamedTuple):
    loss: NDArray[np.float64]
    connections: NDArray[np.int64]


def new_patterns(tiles: Floats, labels: NDArray[np.integer]) -> Patterns:
    padded = aligned_zeros((len(tiles), LANES), tiles.dtype)
    padded.flat[: len(labels)] = labels
    padded.flat[len(labels) :] = _PADDING
    return Patterns(tiles, padded, len(labels))


def new_scores(size: int) -> Scores:
    return Scores(np.zeros(size), np.zeros(size, np.int64))


@inline
def _decay(x: Lanes) -> Lanes:
    return exp(maximum(x, -EXPONENT_LIMIT))


@inline
def _softmax_terms(
    network: Networks, tile: Floats, labels: Lanes, scratch: Scratch
) -> tuple[Lanes, Lanes]:
    """A row's loss is `shortfall + log(denominator)`, with outputs taken from the largest."""
    n_outputs = len(network.output)
    if n_outputs == 1:  # the larger of the two terms is exp(0)
        output = output_of(network, 0, tile, scratch)
        shortfall = maximum(where_equal(labels, 0.0, 0.0 - output, output), 0.0)
        return shortfall, _decay(minimum(output, 0.0 - output)) + 1.0
    largest = of_true_class = repeat(0.0, tile)
    for node in range(n_outputs):
        output = output_of(network, node, tile, scratch)
        store(scratch.outputs, node, output)
        largest = maximum(largest, output)
        of_true_class = where_equal(labels, node, output, of_true_class)
    denominator = _decay(0.0 - largest)
    for node in range(n_outputs):
        denominator = denominator + _decay(load(scratch.outputs, node) - largest)
    return largest - of_true_class, denominator


@inline
def _block_loss(network: Networks, patterns: Patterns, first: int, scratch: Scratch) -> float:
    """The summed loss of a block. It multiplies the denominators, and so takes one logarithm."""
    tiles = patterns.tiles
    shortfalls, denominators = repeat(0.0, tiles), repeat(1.0, tiles)
    for tile in range(first, min(first + _BLOCK, len(tiles))):
        activate_units(network, tiles[tile], scratch)
        labels = load(patterns.labels, tile)
        shortfall, denominator = _softmax_terms(network, tiles[tile], labels, scratch)
        shortfalls = where_equal(labels, _PADDING, shortfalls, shortfalls + shortfall)
        denominators = where_equal(labels, _PADDING, denominators, denominators * denominator)
    mantissa, exponent = product(denominators)
    return total(shortfalls) + (math.log(np.float64(mantissa)) + exponent * math.log(2))


@step
def score(
    networks: Networks, which: NDArray[np.intp], patterns: Patterns, scratch: Scratch, into: Scores
) -> None:
    """Write the mean loss and the connections of the networks `which`."""
    for index in which:
        into.loss[index] = 0
    for first in range(0, len(patterns.tiles), _BLOCK):
        for index in which:
            network = member(networks, index)
            into.connections[index] = list_links(network, scratch)
            into.loss[index] += _block_loss(network, patterns, first, scratch) / patterns.n_rows


@kernel
def _score(
    networks: Networks, which: NDArray[np.intp], patterns: Patterns, scratch: Scratch, into: Scores
) -> None:
    score(networks, which, patterns, scratch, into)


def score_all(networks: Networks, patterns: Patterns) -> Scores:
    scores = new_scores(networks.size)
    _score(networks, np.arange(networks.size), patterns, new_scratch(networks), scores)
    return scores
