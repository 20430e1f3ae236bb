"""The multi-objective evolution strategy's generation (paper F, Algorithm 2, lines 7 to 23)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.evolution.archive import (
    Archive,
    Scored,
    copy_scored,
    count_up_to,
    loss_to_beat,
    n_free_slots,
    offer,
)
from distevo.evolution.draws import Stream, below, bits, subkey, uniform
from distevo.network.complexity import complexity_of
from distevo.network.loss import Scorer, Scores, score
from distevo.network.networks import Floats, Networks, copy_network, member
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF, SIGMOID

# An exponential and a Laplace draw are each one of so many equally likely quantiles.
_QUANTILE_BITS = 12
_EXPONENTIAL = -np.log((np.arange(2**_QUANTILE_BITS) + 0.5) / 2**_QUANTILE_BITS).astype(np.float32)

HISTORY = np.dtype(
    [(name, np.float64) for name in ("best_loss", "best_complexity", "mean_connections")]
)


class Rates(NamedTuple):
    """In the paper's symbols."""

    gamma: float
    p_mut: float
    p_w: float
    p_u: float


@inline
def _mean_gap(chance: float) -> float:
    """An exponential draw times this, rounded down, is how many genes to pass over when each is
    picked with `chance`. That takes a draw for each gene picked, and not for each gene."""
    return -1 / math.log1p(-chance) if chance > 1e-12 else 1e15


@inline
def _next_gene(gene: int, mean_gap: float, stream: Stream) -> int:
    return gene + 1 + int(mean_gap * _EXPONENTIAL[bits(stream, _QUANTILE_BITS)])


@inline
def _mutate_weights(weights: Floats, rates: Rates, stream: Stream) -> None:
    cells, gap = weights.flat, _mean_gap(rates.p_mut)
    cell = _next_gene(-1, gap, stream)
    while cell < weights.size:
        draw = np.int64(bits(stream, 1 + _QUANTILE_BITS))
        cells[cell] += rates.gamma * (1 - 2 * (draw & 1)) * _EXPONENTIAL[draw >> 1]
        cell = _next_gene(cell, gap, stream)
    gap = _mean_gap(rates.p_w)
    cell = _next_gene(-1, gap, stream)
    while cell < weights.size:
        cells[cell] = 0
        cell = _next_gene(cell, gap, stream)


@step
def mutate(network: Networks, rates: Rates, stream: Stream) -> None:
    """Perturb some weights, remove some, and flip some inputs and units (lines 9 to 11)."""
    _mutate_weights(network.hidden, rates, stream)
    _mutate_weights(network.output, rates, stream)
    gap, n_inputs = _mean_gap(rates.p_u), len(network.switches)
    gene = _next_gene(-1, gap, stream)
    while gene < n_inputs + len(network.kinds):
        if gene < n_inputs:
            network.switches[gene] ^= 1
        else:
            unit = gene - n_inputs
            network.kinds[unit] = SIGMOID if network.kinds[unit] == OFF else OFF
        gene = _next_gene(gene, gap, stream)


@inline
def _loss_to_succeed(complexity: float, parents: Scores, index: int, wins_toss: bool) -> float:
    """A child with less takes its parent's place: if it dominates, or if neither does and it wins
    the toss. Line 17 as printed would let a dominated child win; the text says that it cannot."""
    if complexity < parents.complexity[index] and wins_toss:
        return np.inf
    if complexity > parents.complexity[index] and not wins_toss:
        return -np.inf
    loss = parents.loss[index]
    succeeds_if_equal = wins_toss if complexity == parents.complexity[index] else not wins_toss
    return np.nextafter(loss, np.inf) if succeeds_if_equal else loss


@step
def pick_by_pqrs(archive: Archive, by_loss: bool, pick: int, n_picks: int, stream: Stream) -> int:
    """The slot of one of `n_picks` members, by partitioned quasi-random selection: the first is
    the best in an objective, and each other is nearest to a draw from its share of the range."""
    order, last, scores = archive.order, archive.size[0] - 1, archive.slots.scores
    objective, sign = (scores.loss, -1) if by_loss else (scores.complexity, 1)
    if pick == 0:
        return order[last if by_loss else 0]
    start, end = objective[order[0]], objective[order[last]]
    wanted = start + (end - start) * (pick - 1 + uniform(stream)) / (n_picks - 1)
    count = count_up_to(archive, objective, sign, wanted)
    before, after = order[max(count - 1, 0)], order[min(count, last)]
    return before if abs(objective[before] - wanted) <= abs(objective[after] - wanted) else after


@inline
def _choose_a_fifth(is_chosen: NDArray[np.bool_], stream: Stream) -> None:
    wanted = max(1, len(is_chosen) // 5)
    for index in range(len(is_chosen)):  # This is selection sampling.
        is_chosen[index] = below(stream, len(is_chosen) - index) < wanted
        wanted -= is_chosen[index]


@inline
def _refresh(
    population: Scored,
    is_chosen: NDArray[np.bool_],
    archive: Archive,
    by_loss: bool,
    stream: Stream,
) -> None:
    n_picks, pick = max(1, len(is_chosen) // 5), 0
    for index in range(len(is_chosen)):
        if is_chosen[index]:
            slot = pick_by_pqrs(archive, by_loss, pick, n_picks, stream)
            copy_scored(archive.slots, slot, population, index)
            pick += 1


@kernel
def evolve_front(
    population: Scored,
    children: Scored,
    archive: Archive,
    history: NDArray[Any],
    generation: int,
    tiled: TiledSet,
    measure: int,
    rates: Rates,
    key: np.uint64,
    scorer: Scorer,
) -> int:
    """Run a generation for each row of `history`, while the archive has room. Returns how many.

    Chance is drawn first, so that a child is scored only until it is sure to be dropped.
    """
    size, stream = len(population.scores.loss), np.zeros(1, np.uint64)
    everyone, sums = np.arange(size), np.zeros(population.networks.switches.shape[1])
    is_refreshed, to_succeed, connections = np.zeros(size, np.bool_), np.zeros(size), np.zeros(size)
    loss, complexity = children.scores
    for done in range(len(history)):
        if n_free_slots(archive) < size:
            return done
        stream[0] = subkey(key, generation + done)
        _choose_a_fifth(is_refreshed, stream)
        for index in range(size):
            copy_network(population.networks, index, children.networks, index)
            child = member(children.networks, index)
            mutate(child, rates, stream)
            own = complexity_of(child, measure, sums)
            complexity[index] = own
            needed = _loss_to_succeed(own, population.scores, index, below(stream, 2) == 1)
            to_succeed[index] = -np.inf if is_refreshed[index] else needed
            scorer.bounds[index] = max(to_succeed[index], loss_to_beat(archive, own))
        score(children.networks, everyone, tiled, scorer, Scores(loss, connections))
        history[done].mean_connections = connections.mean()
        offer(archive, children, scorer.bounds)
        for index in range(size):
            if loss[index] < to_succeed[index]:
                copy_scored(children, index, population, index)
        _refresh(population, is_refreshed, archive, (generation + done) % 2 == 0, stream)
        best = archive.order[archive.size[0] - 1]
        history[done].best_loss = archive.slots.scores.loss[best]
        history[done].best_complexity = archive.slots.scores.complexity[best]
    return len(history)
