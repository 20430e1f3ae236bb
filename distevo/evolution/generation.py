"""The compiled loop of the baseline algorithm (paper T, section 2.1)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import branchy_step, inline, kernel, step
from distevo.evolution.archive import (
    Archive,
    Scored,
    copy_scored,
    loss_to_beat,
    n_free_slots,
    offer,
)
from distevo.evolution.draws import Stream, subkey
from distevo.evolution.parametric import (
    ADAPTATION_PERIOD,
    accepts,
    fitness,
    one_fifth_factor,
    perturb_node,
    temperature,
)
from distevo.evolution.ranking import Ranking, rank
from distevo.evolution.structural import count_connections, mutate_structure, randomise, units_on
from distevo.network.lanes import load, store
from distevo.network.loss import Scorer, score, score_inline
from distevo.network.networks import Floats, Networks, copy_network, member
from distevo.network.tiled import TiledSet

LEAST_GAIN = 1e-7
"""A smaller gain in fitness counts as a stall."""

HISTORY = np.dtype(
    [
        ("evaluations", np.int64),  # This is a running total.
        ("best_loss", np.float64),
        ("best_complexity", np.float64),
        ("elite_fitness", np.float64),  # This is the mean of the best tenth.
        ("mean_fitness", np.float64),
        ("alpha1", np.float64),
        ("alpha2", np.float64),
        ("trials", np.int64),  # These are the generation's parametric steps.
        ("successes", np.int64),  # These are the steps that gained.
        ("stalled", np.int64),  # This counts the generations since the last gain.
    ]
)
"""A row for each generation. With the population and the archive, it is a search's whole state."""


class Rules(NamedTuple):
    key: np.uint64
    kind: int
    stall: int
    node_by_node: bool
    keel_acceptance: bool


class Workspace(NamedTuple):
    """Memory that carries nothing from one generation to the next."""

    trial: Scored
    """A copy of one network, to try parametric steps on."""
    only: NDArray[np.intp]
    """Its position."""
    trial_scorer: Scorer
    scorer: Scorer
    ranking: Ranking
    stream: Stream
    bounds: NDArray[np.float64]
    """By its connections, the loss above which a structural child is of no use."""


@inline
def _n_elite(size: int) -> int:
    return max(1, size // 10)


@inline
def _n_parametric(size: int) -> int:
    """How many networks get parametric mutation: a tenth of all but the elite."""
    return max(1, 9 * size // 100)


@kernel
def draw_networks(
    networks: Networks, numbers: NDArray[np.intp], rules: Rules, stream: Stream
) -> None:
    """Fill `networks` with the search's random networks that have these numbers."""
    key = subkey(rules.key, 0)
    for index in range(len(numbers)):
        stream[0] = subkey(key, numbers[index])
        randomise(member(networks, index), rules.kind, stream)


@inline
def _copy_activations(kept: Floats, source: int, target: int) -> None:
    for tile in range(len(kept)):
        store(kept[tile], target, load(kept[tile], source))


@inline
def _take_steps(
    population: Scored, parent: int, tiled: TiledSet, rules: Rules, row: Any, work: Workspace
) -> None:
    """Parametric mutation of one network. Only a unit that changed is computed again."""
    trial, is_stale = work.trial, work.trial_scorer.is_stale
    child, n_nodes = member(trial.networks, 0), 1 + units_on(member(population.networks, parent))
    kept, spare = work.trial_scorer.activations, len(is_stale)
    is_stale[:] = True  # The first step moves only the outputs' biases.
    for turn in range(n_nodes if rules.node_by_node else 1):
        copy_network(population.networks, parent, trial.networks, 0)
        loss = population.scores.loss[parent]
        heat = temperature(loss)
        if turn > 0:
            _copy_activations(kept, turn - 1, spare)
        for node in range(turn, turn + 1 if rules.node_by_node else n_nodes):
            perturb_node(child, node, row.alpha1 * heat, row.alpha2 * heat, work.stream)
        score_inline(trial.networks, work.only, tiled, work.trial_scorer, trial.scores)
        gain = fitness(trial.scores.loss[0]) - fitness(loss)
        row.trials += 1
        row.successes += gain > 0
        heat = 1.0 if rules.keel_acceptance else heat
        if accepts(gain, heat, rules.keel_acceptance, work.stream):
            copy_scored(trial, 0, population, parent)
        elif turn > 0:
            _copy_activations(kept, spare, turn - 1)
        for unit in range(len(is_stale)):
            is_stale[unit] = unit == turn


@branchy_step
def _breed(
    population: Scored,
    archive: Archive,
    tiled: TiledSet,
    key: np.uint64,
    rules: Rules,
    row: Any,
    work: Workspace,
) -> None:
    """Replace a ranked population by its children, and count the work in the history's `row`."""
    networks, scores = population
    order, size = work.ranking.order, len(scores.loss)
    for position in range(_n_elite(size)):
        copy_scored(population, order[position], population, order[size - 1 - position])

    # The elite's copies pass on, so a child that is worse than them all cannot be in the next.
    worst_elite = scores.loss[order[_n_elite(size) - 1]]
    restructured = order[_n_parametric(size) : size - _n_elite(size)]
    work.scorer.bounds[:] = np.inf
    work.bounds[:] = np.nan
    for index in restructured:
        work.stream[0] = subkey(key, index)
        child = member(networks, index)
        mutate_structure(child, rules.kind, temperature(scores.loss[index]), work.stream)
        connections = count_connections(child)
        if np.isnan(work.bounds[connections]):
            work.bounds[connections] = max(worst_elite, loss_to_beat(archive, connections))
        work.scorer.bounds[index] = work.bounds[connections]
    score(networks, restructured, tiled, work.scorer, scores)

    for index in order[: _n_parametric(size)]:
        work.stream[0] = subkey(key, index)
        _take_steps(population, index, tiled, rules, row, work)
    row.evaluations += len(restructured) + row.trials


@step
def _start_generation(history: NDArray[Any], generation: int) -> None:
    row, previous = history[generation], history[generation - 1]
    factor = 1.0
    if generation > 1 and (generation - 1) % ADAPTATION_PERIOD == 0:
        successes = trials = 0
        for earlier in range(generation - ADAPTATION_PERIOD, generation):
            successes += history[earlier].successes
            trials += history[earlier].trials
        factor = one_fifth_factor(successes, trials)
    row.alpha1, row.alpha2 = factor * previous.alpha1, factor * previous.alpha2
    row.evaluations = previous.evaluations


@step
def _record_generation(
    history: NDArray[Any], generation: int, population: Scored, order: NDArray[np.intp]
) -> None:
    row, (loss, complexity) = history[generation], population.scores
    row.best_loss, row.best_complexity = loss[order[0]], complexity[order[0]]
    running = 0.0
    for position in range(len(order)):
        running += fitness(loss[order[position]])
        if position + 1 == _n_elite(len(order)):
            row.elite_fitness = running / (position + 1)
    row.mean_fitness = running / len(order)
    if generation > 0:
        previous = history[generation - 1]
        best_gain = fitness(row.best_loss) - fitness(previous.best_loss)
        elite_gain = row.elite_fitness - previous.elite_fitness
        row.stalled = 0 if max(best_gain, elite_gain) > LEAST_GAIN else previous.stalled + 1


@kernel
def evolve(
    population: Scored,
    archive: Archive,
    history: NDArray[Any],
    generation: int,
    tiled: TiledSet,
    rules: Rules,
    work: Workspace,
) -> int:
    """Go on from `generation` until the history or the archive is full, or the search stalls.

    Returns the generation reached. Stopping and calling again changes nothing.
    """
    while True:
        rank(population.scores.loss, work.ranking)
        _record_generation(history, generation, population, work.ranking.order)
        offer(archive, population, work.scorer.bounds)
        has_room = n_free_slots(archive) >= len(work.ranking.order)
        stalled = 0 < rules.stall <= history[generation].stalled
        if stalled or not has_room or generation + 1 == len(history):
            return generation
        generation += 1
        _start_generation(history, generation)
        key = subkey(rules.key, generation)
        _breed(population, archive, tiled, key, rules, history[generation], work)
