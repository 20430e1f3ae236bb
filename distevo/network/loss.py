"""The losses and their gradients. Cross-entropy is under a softmax whose last class has the output
zero (paper T, equations 1 and 2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import branchy_step, inline, kernel, step
from distevo.network.forward import (
    BLOCK,
    Scratch,
    activate_unit,
    list_links,
    new_scratch,
    output_of,
    write_outputs,
)
from distevo.network.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    exp,
    load,
    log,
    log_floor,
    maximum,
    minimum,
    multiply_add,
    product,
    repeat,
    store,
    total,
    where_equal,
    where_less,
)
from distevo.network.networks import Floats, Networks, empty_networks, member
from distevo.network.tiled import (
    CALLBACK,
    CROSS_ENTROPY,
    DIRECTIONAL,
    HUBER,
    QUANTILE,
    SOFT_CROSS_ENTROPY,
    SQUARED,
    TWEEDIE,
    TiledSet,
    call_back,
    columns_in_tiles,
)
from distevo.network.units import EXPONENT_LIMIT

_MOST_KEPT = 2**16
"""The most tiles of activations that a `Scorer` keeps, which take 16 MB."""

_DEVIATIONS = 3.0
"""How far a sum of cross-entropies must be above its share of a bound, in standard deviations."""

WORST_LOSS = 1e30
"""No loss is greater, or NaN."""
_WORST_ERROR = math.sqrt(WORST_LOSS)

DIRECTIONAL_ERROR_WEIGHT = 0.1
"""Without some absolute error in the directional loss, a forecast's size would be arbitrary."""


class Scores(NamedTuple):
    """The two objectives of each network in a batch."""

    loss: NDArray[np.float64]
    complexity: NDArray[np.float64]


def new_scores(size: int) -> Scores:
    return Scores(np.zeros(size), np.zeros(size))


class Scorer(NamedTuple):
    """Working memory for scoring a batch, and what its user knows that spares work."""

    scratch: Scratch
    bounds: NDArray[np.float64]
    """For each network. Once its loss is clearly greater, the rest of the rows are skipped, and
    the loss is estimated from those so far. The rows must be in a random order."""
    activations: Floats
    """(tiles, units + 1, LANES): those of the network scored last, and a spare place for one
    unit's. One tile means that none is kept."""
    is_stale: NDArray[np.bool_]
    """Which units' kept activations no longer hold."""


def new_scorer(networks: Networks, n_kept_tiles: int = 1) -> Scorer:
    n_units = networks.kinds.shape[1]
    shape = n_kept_tiles if 0 < n_kept_tiles * n_units <= _MOST_KEPT else 1, n_units + 1, LANES
    activations, bounds = (
        aligned_zeros(shape, networks.hidden.dtype),
        np.full(networks.size, np.inf),
    )
    return Scorer(new_scratch(networks), bounds, activations, np.ones(n_units, bool))


@inline
def _decay(x: Lanes) -> Lanes:
    return exp(maximum(x, -EXPONENT_LIMIT))


@inline
def _true_probability(tiled: TiledSet, tile: int, node: int, n_outputs: int) -> Lanes:
    """The probability that the class of output `node` should have."""
    if tiled.loss == SOFT_CROSS_ENTROPY:
        return load(tiled.references, tile * n_outputs + node)
    return where_equal(load(tiled.targets, tile), node, 1.0, 0.0)


@inline
def _softmax(
    network: Networks, tiled: TiledSet, tile: int, scratch: Scratch, with_gradients: bool
) -> tuple[Lanes, Lanes]:
    """A row's loss is `margin + log(1 + others)`, with the largest output taken from all."""
    inputs, n_outputs = tiled.tiles[tile], len(network.output)
    if n_outputs == 1:  # The larger of the two terms is exp(0).
        output = output_of(network, 0, inputs, scratch)
        margin = maximum(output, 0.0) - output * _true_probability(tiled, tile, 0, 1)
        others = _decay(minimum(output, 0.0 - output))
        if with_gradients:
            store(scratch.outputs, 0, where_less(output, 0.0, others, 1.0))
    else:
        largest = of_true_class = repeat(0.0, inputs)
        for node in range(n_outputs):
            output = output_of(network, node, inputs, scratch)
            # The loss alone needs only all but the largest, whose term is 1, and in any order.
            store(scratch.outputs, node, output if with_gradients else minimum(largest, output))
            largest = maximum(largest, output)
            of_true_class = multiply_add(
                output, _true_probability(tiled, tile, node, n_outputs), of_true_class
            )
        margin = largest - of_true_class
        others = _decay(0.0 - largest) - 1.0 if with_gradients else repeat(0.0, inputs)
        for node in range(n_outputs):
            numerator = _decay(load(scratch.outputs, node) - largest)
            others = others + numerator
            if with_gradients:
                store(scratch.outputs, node, numerator)
    if with_gradients:
        share = 1.0 / (others + 1.0)
        for node in range(n_outputs):
            probability = load(scratch.outputs, node) * share
            store(
                scratch.outputs, node, probability - _true_probability(tiled, tile, node, n_outputs)
            )
    return margin, others


@step
def _tweedie(error: Lanes, is_positive: Lanes, power: float) -> tuple[Lanes, Lanes]:
    """The deviance over y^(2 - power), and its gradient, where `error` is ln(prediction / y).

    For y = 0, the weight and the error are those of some positive y in its place.
    """
    a, b = 2 - power, 1 - power
    # Both terms must level off at the same error, or their difference could be negative.
    reach = EXPONENT_LIMIT / max(abs(a), abs(b))
    error = minimum(maximum(error, -reach), reach)
    first, second = exp(error * a), exp(error * b) * is_positive
    half = (first - is_positive) * (1 / a) if a != 0 else error
    half = half - ((second - is_positive) * (1 / b) if b != 0 else error * is_positive)
    # The two terms cancel for a small error, where Taylor's series keeps the digits.
    cubic, quartic = (a + b) / 6, (a * a + a * b + b * b) / 24
    square = error * error
    series = square * multiply_add(multiply_add(error, quartic, cubic), error, 0.5)
    half = where_less(square, is_positive * 1e-4, series, half)
    return half + half, (first - second) * 2.0


@inline
def _regression(output: Lanes, tiled: TiledSet, tile: int) -> tuple[Lanes, Lanes]:
    """A row's loss, and its gradient in the output."""
    targets = load(tiled.targets, tile)
    error = minimum(maximum(output - targets, -_WORST_ERROR), _WORST_ERROR)
    if tiled.loss == SQUARED:
        return error * error, error + error
    if tiled.loss == TWEEDIE:
        loss, gradient = _tweedie(
            error * tiled.scale, load(tiled.references, tile), tiled.parameter
        )
        return loss, gradient * tiled.scale
    if tiled.loss == HUBER:
        gradient = minimum(maximum(error, -tiled.parameter), tiled.parameter)
        return gradient * (error - gradient * 0.5), gradient
    if tiled.loss == QUANTILE:
        gradient = where_less(error, 0.0, -tiled.parameter, 1 - tiled.parameter)
        return gradient * error, gradient
    sign = where_less(error, 0.0, -1.0, 1.0)
    if tiled.loss == DIRECTIONAL:
        reference = load(tiled.references, tile)
        missed = where_less((output - reference) * (targets - reference), 0.0, 1.0, 0.0)
        gradient = sign * DIRECTIONAL_ERROR_WEIGHT
        return missed + gradient * error, gradient
    return sign * error, sign


@inline
def add_tile(
    network: Networks,
    tiled: TiledSet,
    tile: int,
    scratch: Scratch,
    terms: Lanes,
    factors: Lanes,
    with_gradients: bool,
) -> tuple[Lanes, Lanes]:
    """Add a tile's loss to `terms + log(factors)`: multiplying spares a logarithm for each row.

    The units must have been activated. With gradients, the unweighted gradient of the loss in each
    output is left in `scratch.outputs`.
    """
    inputs, weights = tiled.tiles[tile], load(tiled.weights, tile)
    if tiled.loss == CROSS_ENTROPY or tiled.loss == SOFT_CROSS_ENTROPY:
        loss, others = _softmax(network, tiled, tile, scratch, with_gradients)
        if tiled.is_weighted:
            loss = loss + log(others + 1.0)
        else:
            factors = multiply_add(factors, others * weights, factors)
    else:
        loss, gradient = _regression(output_of(network, 0, inputs, scratch), tiled, tile)
        if with_gradients:
            store(scratch.outputs, 0, gradient)
    return multiply_add(weights, loss, terms), factors


@inline
def block_total(terms: Lanes, factors: Lanes) -> float:
    mantissa, exponent = product(factors)
    return total(terms) + (math.log(np.float64(mantissa)) + exponent * math.log(2))


@inline
def _most_allowed(tiled: TiledSet, n_tiles: int, bound: float) -> float:
    """A greater summed loss on the first tiles shows that the mean on all rows is above `bound`.

    No row's loss is negative, which gives a sure limit. A fair classifier's cross-entropy also has
    a variance near its mean, which gives a race. Any other loss, or a
    weight, could put most of the sum in one row.
    """
    sure, expected = bound * tiled.total_weight, bound * LANES * n_tiles
    can_race = tiled.loss == CROSS_ENTROPY and not tiled.is_weighted
    return min(sure, expected + _DEVIATIONS * math.sqrt(expected)) if can_race else sure


@inline
def _add_block(
    network: Networks, tiled: TiledSet, first: int, scorer: Scorer, so_far: float, bound: float
) -> float:
    """The mean loss with one more block's share or, once that is sure to pass `bound`, an estimate
    of the whole which is above it."""
    tiles, (sources, switched_off, starts, _, outputs) = tiled.tiles, scorer.scratch
    stop, keeps = min(first + BLOCK, len(tiles)), len(scorer.activations) > 1
    terms, factors = repeat(0.0, tiles), repeat(1.0, tiles)
    for tile in range(first, stop):
        scratch = Scratch(sources, switched_off, starts, scorer.activations[tile * keeps], outputs)
        for unit in range(len(network.kinds)):
            if scorer.is_stale[unit] or not keeps:
                activate_unit(network, unit, tiles[tile], scratch)
        terms, factors = add_tile(network, tiled, tile, scratch, terms, factors, False)
        if bound < np.inf and tile + 1 < len(tiles):
            least = so_far * tiled.total_weight + total(terms + log_floor(factors))
            if least > _most_allowed(tiled, tile + 1, bound):
                return least / (LANES * (tile + 1))
    return so_far + block_total(terms, factors) / tiled.total_weight


@inline
def score_inline(
    networks: Networks, which: NDArray[np.intp], tiled: TiledSet, scorer: Scorer, into: Scores
) -> None:
    """Write the mean loss of the networks `which`, with their connections as complexity."""
    for first in range(0, 1 if tiled.loss == CALLBACK else max(1, len(tiled.tiles)), BLOCK):
        for index in which:
            so_far, bound = into.loss[index] if first else 0.0, scorer.bounds[index]
            if first and so_far > bound:
                continue
            network = member(networks, index)
            into.complexity[index] = list_links(network, scorer.scratch)
            if tiled.loss == CALLBACK:
                write_outputs(network, tiled.tiles, scorer.scratch, tiled.outputs)
                loss = call_back(tiled.callback)
            else:
                loss = _add_block(network, tiled, first, scorer, so_far, bound)
            into.loss[index] = loss if abs(loss) <= WORST_LOSS else WORST_LOSS


score = branchy_step(score_inline.py_func)  # type: ignore[attr-defined]
"""For a batch. For one small network at a time, passing the arguments would be felt."""


@kernel
def _score(
    networks: Networks, which: NDArray[np.intp], tiled: TiledSet, scorer: Scorer, into: Scores
) -> None:
    score(networks, which, tiled, scorer, into)


def score_all(networks: Networks, tiled: TiledSet, bound: float = np.inf) -> Scores:
    """A loss above `bound` may be an estimate."""
    scores, scorer = new_scores(networks.size), new_scorer(networks)
    scorer.bounds[:] = bound
    _score(networks, np.arange(networks.size), tiled, scorer, scores)
    return scores


def score_outputs(outputs: Floats, tiled: TiledSet) -> NDArray[np.float64]:
    """The mean loss of each set of `outputs`, (sets, outputs, rows), on the rows of `tiled`."""
    # Each set is the input of a network that passes it on, so the losses have one implementation.
    n_sets, n_outputs, n_rows = outputs.shape
    n_inputs, dtype = n_sets * n_outputs, tiled.tiles.dtype
    identities = empty_networks(n_sets, n_inputs, 0, n_outputs, skips=True).astype(dtype)
    identities.output[:, :, 1:] = np.eye(n_inputs).reshape(n_sets, n_outputs, n_inputs)
    tiles = columns_in_tiles(outputs.reshape(n_inputs, n_rows), dtype)
    return score_all(identities, tiled._replace(tiles=tiles)).loss
