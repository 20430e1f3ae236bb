"""The multi-objective evolution strategy, on one island or several (paper F, Algorithm 2)."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from distevo.data.table import Rows
from distevo.evolution.archive import Scored, join, new_archive
from distevo.evolution.backprop import UNMEASURED
from distevo.evolution.search import WORK_BETWEEN_PAUSES
from distevo.evolution.settings import Gen
from distevo.evolution.strategy import HISTORY, Rates, evolve_front
from distevo.methods.backprop import Backprop, Epochs, Training, TrainingState
from distevo.methods.base import Run, Steps
from distevo.methods.conclusion import conclude
from distevo.methods.tasks import (
    NoState,
    Paused,
    ShouldPause,
    TypedTask,
    alone,
    milestone,
    side_by_side,
)
from distevo.network.complexity import MEASURES, Complexity, complexities
from distevo.network.loss import Scores, new_scorer, score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.partition import Partition
from distevo.training.training_set import TrainingSet

Chance = Annotated[float, Field(ge=0, le=1)]


class Rounds(NamedTuple):
    """What the islands have reached after some rounds."""

    n_done: int
    populations: list[Scored]
    """Each island's. Before the first round, each is only the seed network."""
    archive: Scored
    history: History


class Progress(NamedTuple):
    rounds: Rounds | None = None
    """None until the seed is trained."""


class IslandState(NamedTuple):
    population: Scored
    archive: Scored
    history: NDArray[Any]
    """The round's generations so far, as rows of `HISTORY`."""


class ParetoEs(Backprop):
    shown: ClassVar[tuple[str, ...]] = ("complexity", "neu", "gen")

    complexity: Complexity = "weights"
    gen: Gen = 5000
    population: int = Field(100, ge=2, le=1_000_000)
    """The networks on each island."""
    epochs: Epochs = 5000
    """The epochs of the network that the population starts around."""
    gamma: float = Field(0.1, gt=0, le=1000)
    """The width of the Laplace noise."""
    p_mut: Chance = 0.2
    """The chance that a weight is perturbed."""
    p_w: Chance = 0.02
    """The chance that a weight is removed."""
    p_u: Chance = 0.02
    """The chance that an input or a unit is switched."""
    islands: int = Field(1, ge=1, le=1024)
    rounds: int = Field(10, ge=1, le=10_000)
    """Several islands merge their archives this many times."""

    @property
    def n_rounds(self) -> int:
        return min(self.rounds, self.gen) if self.islands > 1 else 1

    @property
    def n_tasks(self) -> int:
        return 2 + self.islands * self.n_rounds

    def run_tasks(self, run: Run) -> Steps[Record]:
        (rounds,) = yield from milestone(Progress())
        if rounds is None:
            # As in the paper, only a front of squared weights takes in the seed's training.
            is_measured = self.complexity == "squared-weights"
            measure = MEASURES[self.complexity] if is_measured else UNMEASURED
            rounds = yield from alone(Seed(run, self, "seed", measure))
            yield from milestone(Progress(rounds))
        while rounds.n_done < self.n_rounds:
            ends = (1 + self.gen * (rounds.n_done + n) // self.n_rounds for n in (0, 1))
            generations = range(*ends)
            results = yield from side_by_side(
                [
                    ParetoIsland(run, self, number, generations, members, rounds.archive)
                    for number, members in enumerate(rounds.populations)
                ]
            )
            rounds = self._merged(rounds, results, np.array(generations))
            yield from milestone(Progress(rounds))
        record = yield from alone(Conclude(run, self, rounds.archive))
        return record.with_history(rounds.history, self.gen)

    def _merged(self, rounds: Rounds, results: list[IslandState], generations: Rows) -> Rounds:
        """The history gains the best island's row for each generation."""
        by_island = np.stack([result.history for result in results])
        best = by_island[by_island["best_loss"].argmin(axis=0), np.arange(len(generations))]
        evaluations = self.epochs + self.islands * self.population * (generations + 1)
        columns = {name: best[name] for name in HISTORY.names or ()}
        latest = History.of("main", generations, evaluations=evaluations, **columns)
        return Rounds(
            rounds.n_done + 1,
            [result.population for result in results],
            join([result.archive for result in results]).front(),
            History.joined([rounds.history, latest]),
        )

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
class Seed(Training[Rounds]):
    """Train the network that every island starts around (lines 1 and 2)."""

    result_type = Rounds

    method: ParetoEs

    def scored_on(self, part: Partition) -> TrainingSet:
        return part.train

    def result(self, part: Partition, state: TrainingState, history: History) -> Rounds:
        front = self.method.scored(state.archive.networks, part.loss.tiled(part.train)).front()
        return Rounds(0, [state.current] * self.method.islands, front, history)


@dataclass(frozen=True, eq=False)
class ParetoIsland(TypedTask[IslandState, IslandState]):
    """Evolve one island's population for one round."""

    state_type = result_type = IslandState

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

    def compute(
        self, dataset: Dataset, state: IslandState | None, should_pause: ShouldPause
    ) -> IslandState | Paused[IslandState]:
        method, key = self.method, self.run.key(f"island{self.number}")
        part = method.partition(dataset, self.run.split)
        rows = part.train.shuffled(np.random.default_rng(self.run.key("rows")))
        tiled, should_pause = part.loss.tiled(rows), part.guarded(should_pause)
        state = state or self._begin(tiled, key)
        population, children = state.population.copy(), state.population.copy()
        archive, done = new_archive(state.archive, 0), len(state.history)
        history = np.zeros(len(self.generations), HISTORY)
        history[:done] = state.history
        rates = Rates(method.gamma, method.p_mut, method.p_w, method.p_u)
        measure, scorer = MEASURES[method.complexity], new_scorer(children.networks)
        fixed = tiled, measure, rates, np.uint64(key), scorer
        stride = max(1, int(WORK_BETWEEN_PAUSES / (method.population * method.pass_cost(dataset))))
        while done < len(history):
            archive, ahead = archive.with_capacity(method.population), history[done : done + stride]
            done += evolve_front(
                population, children, archive, ahead, self.generations[done], *fixed
            )
            if should_pause() and done < len(history):
                return Paused(IslandState(population, archive.members, history[:done]))
        history["best_loss"] *= part.loss.unit
        return IslandState(population, archive.members, history)

    def _begin(self, tiled: TiledSet, key: int) -> IslandState:
        population, archive = self.start, self.archive
        if self.generations.start == 1:  # These are lines 3 and 4.
            random = np.random.default_rng(key)
            networks = self.start.networks.take(np.zeros(self.method.population, int))
            for weights in (networks.hidden, networks.output):
                weights += random.standard_normal(weights.shape, np.float32)
            population = self.method.scored(networks, tiled)
            archive = join([archive, population]).front()
        return IslandState(population, archive, np.zeros(0, HISTORY))


@dataclass(frozen=True, eq=False)
class Conclude(TypedTask[NoState, Record]):
    """Validate and test the merged front, which is too much work for the master."""

    state_type = NoState
    result_type = Record

    run: Run
    method: Backprop
    front: Scored
    stage: str = "pick"

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Record:
        part = self.method.partition(dataset, self.run.split)
        return conclude(part, self.front.networks, self.front.scores.complexity)
