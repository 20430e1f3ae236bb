"""The multi-objective evolution strategy, on one island or several (paper F, Algorithm 2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from distevo.data.table import Rows
from distevo.evolution.archive import Scored, join, new_archive, pack, unpack
from distevo.evolution.backprop import UNMEASURED
from distevo.evolution.search import WORK_BETWEEN_PAUSES
from distevo.evolution.settings import Gen
from distevo.evolution.strategy import HISTORY, Rates, evolve_front
from distevo.methods.backprop import Backprop, Epochs, Train
from distevo.methods.base import Milestone, Plan, Run
from distevo.methods.conclusion import conclude
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, history_table, named, stacked
from distevo.network.complexity import MEASURES, Complexity, complexities
from distevo.network.forward import new_scratch
from distevo.network.loss import Scores, score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.training.dataset import Dataset

Chance = Annotated[float, Field(ge=0, le=1)]


class ParetoEs(Backprop):
    shown: ClassVar[tuple[str, ...]] = ("complexity", "neu", "gen")

    complexity: Complexity = "weights"
    gen: Gen = 5000
    population: int = Field(100, ge=2, le=1_000_000)
    """On each island."""
    epochs: Epochs = 5000
    """Of the network that the population starts around."""
    gamma: float = Field(0.1, gt=0, le=1000)
    """The width of the Laplace noise."""
    p_mut: Chance = 0.2
    """That a weight is perturbed."""
    p_w: Chance = 0.02
    """That a weight is removed."""
    p_u: Chance = 0.02
    """That an input or a unit is switched."""
    islands: int = Field(1, ge=1, le=1024)
    rounds: int = Field(10, ge=1, le=10_000)
    """Several islands merge their archives this many times."""

    @property
    def n_rounds(self) -> int:
        return min(self.rounds, self.gen) if self.islands > 1 else 1

    @property
    def n_tasks(self) -> int:
        return 2 + self.islands * self.n_rounds

    def plan(self, run: Run) -> Plan:
        (state,) = yield Milestone({"round": -1})
        if state["round"] < 0:
            # As in the paper, only a front of squared weights takes in the seed's training.
            measure = (
                MEASURES[self.complexity] if self.complexity == "squared-weights" else UNMEASURED
            )
            (seeded,) = yield [Seed(run, self, "seed", measure)]
            (state,) = yield Milestone(seeded | {"round": 0})
        while (number := int(state["round"])) < self.n_rounds:
            results = yield [self._island(run, state, island) for island in range(self.islands)]
            merged = pack(
                "archive", join([unpack("archive", result) for result in results]).front()
            )
            for island, result in enumerate(results):
                merged |= pack(f"population{island}", unpack("population", result))
            merged |= self._course(state, results)
            (state,) = yield Milestone(merged | {"round": number + 1})
        (record,) = yield [Conclude(run, self, unpack("archive", state))]
        totals = {"generations": self.gen, "evaluations": int(state["history/evaluations"][-1])}
        return record | stacked("history", [state]) | named("runs", totals)

    def _island(self, run: Run, state: Arrays, island: int) -> "Island":
        number = int(state["round"])
        first, last = (1 + self.gen * n // self.n_rounds for n in (number, number + 1))
        start = unpack(f"population{island}" if number else "seed", state)
        return Island(run, self, island, range(first, last), start, unpack("archive", state))

    def _course(self, state: Arrays, results: list[Arrays]) -> Arrays:
        """The history so far, and then the best island's in each generation of this round."""
        generations = results[0]["generations"]
        by_island = np.stack([result["course"] for result in results])
        best = by_island[by_island["best_loss"].argmin(axis=0), np.arange(len(generations))]
        evaluations = self.epochs + self.islands * self.population * (generations + 1)
        columns = {name: best[name] for name in HISTORY.names or ()}
        latest = history_table("main", generations, evaluations=evaluations, **columns)
        return stacked("history", [state, latest])

    def scored(self, networks: Networks, tiled: TiledSet) -> Scored:
        loss = score_all(networks, tiled).loss
        return Scored(networks, Scores(loss, complexities(networks, MEASURES[self.complexity])))

    def cost(self, dataset: Dataset) -> float:
        return super().cost(dataset) + self.islands * self.gen * self.population * self.pass_cost(
            dataset
        )

    def memory(self, dataset: Dataset) -> int:
        return 3 * self.population * self.islands * super().memory(dataset)

    def minimal(self) -> Self:
        return type(self)(name=self.name, neu=1, epochs=1, gen=1, population=2)


@dataclass(frozen=True, eq=False)
class Seed(Train):
    """Train the network that every island starts around (lines 1 and 2)."""

    method: ParetoEs

    def judged_on(self, problem: Problem) -> Rows:
        return problem.train

    def result(self, problem: Problem, trainee: Scored, archive: Scored) -> Arrays:
        front = self.method.scored(archive.networks, problem.patterns(problem.train)).front()
        return pack("seed", trainee) | pack("archive", front)


@dataclass(frozen=True, eq=False)
class Island:
    """Evolve one island's population for one round."""

    run: Run
    method: ParetoEs
    number: int
    generations: range
    start: Scored
    """The seed in the first round, and then the population."""
    archive: Scored

    @property
    def stage(self) -> str:
        return f"island{self.number}-from{self.generations.start}"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        method, key = self.method, self.run.key(f"island{self.number}")
        problem = method.problem(dataset, self.run.split)
        tiled, should_pause = problem.patterns(problem.train), problem.guarded(should_pause)
        state = state or self._begin(tiled, key)
        population = unpack("population", state).copy()
        children, archive = population.copy(), new_archive(unpack("archive", state), 0)
        course, done = np.zeros(len(self.generations), HISTORY), len(state["course"])
        course[:done] = state["course"]
        rates = Rates(method.gamma, method.p_mut, method.p_w, method.p_u)
        fixed = (
            tiled,
            MEASURES[method.complexity],
            rates,
            np.uint64(key),
            new_scratch(children.networks),
        )
        stride = max(1, int(WORK_BETWEEN_PAUSES / (method.population * method.pass_cost(dataset))))
        while done < len(course):
            archive, rows = archive.with_room(method.population), course[done : done + stride]
            done += evolve_front(
                population, children, archive, rows, self.generations[done], *fixed
            )
            if should_pause():
                break
        arrays = pack("population", population) | pack("archive", archive.members)
        if done < len(course):
            return False, arrays | {"course": course[:done]}
        course["best_loss"] *= problem.loss_unit
        return True, arrays | {"course": course, "generations": np.array(self.generations)}

    def _begin(self, tiled: TiledSet, key: int) -> Arrays:
        population, archive = self.start, self.archive
        if self.generations.start == 1:  # lines 3 and 4
            random = np.random.default_rng(key)
            networks = self.start.networks.take(np.zeros(self.method.population, int))
            for weights in (networks.hidden, networks.output):
                weights += random.standard_normal(weights.shape, np.float32)
            population = self.method.scored(networks, tiled)
            archive = join([archive, population]).front()
        return (
            pack("population", population)
            | pack("archive", archive)
            | {"course": np.zeros(0, HISTORY)}
        )


@dataclass(frozen=True, eq=False)
class Conclude:
    """Validate and test the merged front: too much work for the master."""

    run: Run
    method: Backprop
    front: Scored
    stage: str = "pick"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = self.method.problem(dataset, self.run.split)
        return True, conclude(problem, self.front.networks, self.front.scores.complexity)
