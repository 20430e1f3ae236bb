"""The memetic Pareto neural network: differential evolution with backpropagation, trading loss
against hidden units (paper F, Algorithm 1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from distevo.evolution.archive import Scored, blank_like, join, non_dominated, pack, unpack
from distevo.evolution.backprop import train_all
from distevo.evolution.settings import Gen
from distevo.methods.backprop import Backprop, Epochs
from distevo.methods.base import Plan, Run
from distevo.methods.conclusion import conclude
from distevo.methods.pareto import Chance
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, history_table, named
from distevo.network.loss import Scores, score_all
from distevo.network.networks import OFF, SIGMOID, Floats, Networks
from distevo.network.tiled import TiledSet
from distevo.training.dataset import Dataset

_PARENTS = 3
_MARKED = 0.2
"""The share of training rows that judge a generation's children."""
_MOST_REFILLS = 3
"""The paper refills until the population is whole, which may be never."""


class Mpann(Backprop):
    shown: ClassVar[tuple[str, ...]] = ("neu", "gen")

    gen: Gen = 100
    population: int = Field(50, ge=_PARENTS + 1, le=100_000)
    epochs: Epochs = 20
    """For each child."""
    p_cross: Chance = 0.3
    """That a gene is crossed."""
    p_mut: Chance = 0.02
    """That a gene is mutated; also the noise's SD."""

    def plan(self, run: Run) -> Plan:
        (record,) = yield [Memetic(run, self)]
        return record

    def cost(self, dataset: Dataset) -> float:
        return _MOST_REFILLS * self.gen * self.population * super().cost(dataset)

    def memory(self, dataset: Dataset) -> int:
        return 8 * self.population * super().memory(dataset)

    def minimal(self) -> Self:
        return type(self)(name=self.name, neu=1, epochs=1, gen=1, population=4)


def _scored(networks: Networks, tiled: TiledSet) -> Scored:
    hidden = (networks.kinds != OFF).sum(axis=1).astype(np.float64)
    return Scored(networks, Scores(score_all(networks, tiled).loss, hidden))


def _switch(networks: Networks, is_on: NDArray[Any], random: np.random.Generator) -> None:
    """Set the units' bits, with at least one on in each network."""
    empty = np.flatnonzero(~is_on.any(axis=1))
    networks.kinds[:] = np.where(is_on, SIGMOID, OFF)
    networks.kinds[empty, random.integers(is_on.shape[1], size=len(empty))] = SIGMOID


def breed(
    method: Mpann, parents: Networks, count: int, random: np.random.Generator
) -> tuple[Networks, NDArray[np.intp]]:
    """Children by crossover and mutation (lines 10 to 12), and each one's main parent."""
    trios = random.random((count, parents.size)).argsort(axis=1)[:, :_PARENTS].T
    x, y, z = (parents.take(chosen) for chosen in trios)

    def crossed(main: Floats, first: Floats, second: Floats) -> Floats:
        step = random.standard_normal(main.shape) * (first - second)
        return main + step * (random.random(main.shape) < method.p_cross)

    for weights, *others in zip(x[:2], y[:2], z[:2], strict=True):
        noise = random.normal(0, method.p_mut, weights.shape)
        weights[:] = crossed(weights, *others) + noise * (
            random.random(weights.shape) < method.p_mut
        )
    is_on = crossed(*(1.0 * (each.kinds != OFF) for each in (x, y, z))) >= 0.5
    _switch(x, is_on ^ (random.random(is_on.shape) < method.p_mut), random)
    return x, trios[0]


@dataclass(frozen=True, eq=False)
class Memetic:
    run: Run
    method: Mpann
    stage: str = "main"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = self.method.problem(dataset, self.run.split)
        training = problem.patterns(problem.train)
        state = state or self._begin(problem, training)
        population, archive = unpack("population", state), unpack("archive", state)
        course = list(state["course"])
        while len(course) <= self.method.gen:
            population, n_children = self._generation(problem, population, len(course))
            archive = join([archive, _scored(population.networks, training)]).front()
            problem.check()
            course.append([course[-1][0] + n_children, *(each[-1] for each in archive.scores)])
            if should_pause():
                saved = pack("population", population) | pack("archive", archive)
                return False, saved | {"course": np.array(course)}
        evaluations, loss, hidden = np.transpose(course)
        columns = {"best_loss": loss * problem.loss_unit, "best_complexity": hidden}
        history = history_table(
            self.stage, np.arange(len(course)), evaluations=evaluations, **columns
        )
        totals = named(
            "runs", {"generations": self.method.gen, "evaluations": int(evaluations[-1])}
        )
        return True, conclude(
            problem, archive.networks, archive.scores.complexity
        ) | history | totals

    def _begin(self, problem: Problem, training: TiledSet) -> Arrays:
        random = np.random.default_rng([self.run.key(self.stage), 0])
        networks = self.method.whole_networks(self.method.population, problem)
        for weights in (networks.hidden, networks.output):
            weights[:] = random.standard_normal(weights.shape)
        _switch(networks, random.random(networks.kinds.shape) < 0.5, random)
        population = _scored(networks, training)
        archive = population.front()
        course = [[networks.size, *(each[-1] for each in archive.scores)]]
        return pack("population", population) | pack("archive", archive) | {"course": course}

    def _generation(
        self, problem: Problem, population: Scored, generation: int
    ) -> tuple[Scored, int]:
        """Lines 4 to 17. Returns the population, and how many children were tried."""
        method, random = self.method, np.random.default_rng([self.run.key(self.stage), generation])
        front = non_dominated(population.scores)
        dominated = np.setdiff1d(np.arange(population.networks.size), front)
        spares = dominated[np.argsort(population.scores.loss[dominated], kind="stable")]
        survivors = np.r_[front, spares][: max(len(front), _PARENTS)]
        rows = random.permutation(problem.train)
        n_marked = max(1, round(_MARKED * len(rows)))
        judge, descent = problem.patterns(rows[:n_marked]), method.descent(problem, rows[n_marked:])
        population, n_children = _scored(population.networks.take(survivors), judge), 0
        for _ in range(_MOST_REFILLS):
            if (count := method.population - population.networks.size) <= 0:
                break
            networks, parents = breed(method, population.networks, count, random)
            train_all(networks, blank_like(networks, count).networks, method.epochs, descent)
            children = _scored(networks, judge)
            gains = np.subtract(population.take(parents).scores, children.scores)
            dominant = (gains.min(axis=0) >= 0) & (gains.max(axis=0) > 0)
            population, n_children = join([population, children.take(dominant)]), n_children + count
        return population, n_children
