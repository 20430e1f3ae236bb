"""The multi-objective evolution strategy's generation (paper F, Algorithm 2, lines 7 to 23)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.evolution.archive import Archive, Scored, copy_scored, count_up_to, n_free_slots, offer
from distevo.evolution.draws import Stream, below, bits, subkey, uniform
from distevo.network.complexity import complexity_of
from distevo.network.forward import Scratch
from distevo.network.loss import Scores, score
from distevo.network.networks import Floats, Networks, copy_network, member
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF, SIGMOID

# One draw decides a weight's fate: 24 bits for each of two chances, and 12 for a Laplace quantile.
_CHANCES, _STEPS = 2**24, 2**12
_TAILS = -np.log((np.arange(_STEPS // 2) + 0.5) / (_STEPS // 2))
_LAPLACE_QUANTILES = np.r_[-_TAILS, _TAILS].astype(np.float32)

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
def _mutate_weights(weights: Floats, rates: Rates, stream: Stream) -> None:
    cells, gamma = weights.flat, np.float32(rates.gamma)
    moves, removes = int(rates.p_mut * _CHANCES), int(rates.p_w * _CHANCES)
    for cell in range(weights.size):
        draw = np.int64(bits(stream, 60))
        noise = gamma * _LAPLACE_QUANTILES[draw & _STEPS - 1]
        moved = cells[cell] + noise * np.float32(draw >> 12 & _CHANCES - 1 < moves)
        cells[cell] = moved * np.float32(draw >> 36 >= removes)


@step
def mutate(network: Networks, rates: Rates, stream: Stream) -> None:
    """Perturb some weights, remove some, and flip some inputs and units (lines 9 to 11)."""
    _mutate_weights(network.hidden, rates, stream)
    _mutate_weights(network.output, rates, stream)
    for source in range(len(network.switches)):
        if uniform(stream) < rates.p_u:
            network.switches[source] ^= 1
    for unit in range(len(network.kinds)):
        if uniform(stream) < rates.p_u:
            network.kinds[unit] = SIGMOID if network.kinds[unit] == OFF else OFF


@inline
def _dominates(a: Scores, b: Scores, index: int) -> bool:
    loss, complexity = b.loss[index] - a.loss[index], b.complexity[index] - a.complexity[index]
    return min(loss, complexity) >= 0 and max(loss, complexity) > 0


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


@step
def _select(
    population: Scored, children: Scored, archive: Archive, generation: int, stream: Stream
) -> None:
    size = len(population.scores.loss)
    for index in range(size):
        # Line 17 as printed would let a dominated child win; the text says that it cannot.
        undecided = not _dominates(population.scores, children.scores, index)
        if _dominates(children.scores, population.scores, index) or (
            undecided and below(stream, 2)
        ):
            copy_scored(children, index, population, index)
    n_picks, pick = max(1, size // 5), 0
    for index in range(size):  # Selection sampling picks a random fifth.
        if below(stream, size - index) < n_picks - pick:
            slot = pick_by_pqrs(archive, generation % 2 == 0, pick, n_picks, stream)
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
    scratch: Scratch,
) -> int:
    """Run a generation for each row of `history`, while the archive has room. Returns how many."""
    everyone, stream = np.arange(len(population.scores.loss)), np.zeros(1, np.uint64)
    sums = np.zeros(population.networks.switches.shape[1])
    for done in range(len(history)):
        if n_free_slots(archive) < len(everyone):
            return done
        generation_key = subkey(key, generation + done)
        for index in range(len(everyone)):
            copy_network(population.networks, index, children.networks, index)
            stream[0] = subkey(generation_key, index)
            mutate(member(children.networks, index), rates, stream)
        score(children.networks, everyone, tiled, scratch, children.scores)
        history[done].mean_connections = children.scores.complexity.mean()
        for index in range(len(everyone)):
            child = member(children.networks, index)
            children.scores.complexity[index] = complexity_of(child, measure, sums)
        offer(archive, children)
        stream[0] = subkey(generation_key, len(everyone))
        _select(population, children, archive, generation + done, stream)
        best = archive.order[archive.size[0] - 1]
        history[done].best_loss = archive.slots.scores.loss[best]
        history[done].best_complexity = archive.slots.scores.complexity[best]
    return len(history)
