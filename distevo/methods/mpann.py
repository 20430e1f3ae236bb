"""The memetic Pareto neural network: differential evolution with backpropagation, trading loss
against hidden units (paper F, Algorithm 1)."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from distevo.data.table import Values
from distevo.evolution.archive import Scored, blank_like, join, non_dominated
from distevo.evolution.backprop import train_all
from distevo.evolution.settings import Gen
from distevo.methods.backprop import Backprop, Epochs
from distevo.methods.base import Run, Steps
from distevo.methods.conclusion import conclude
from distevo.methods.pareto import Chance
from distevo.methods.tasks import Paused, ShouldPause, TypedTask, alone
from distevo.network.loss import Scores, score_all
from distevo.network.networks import Floats, Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF, SIGMOID
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.partition import Partition

_PARENTS = 3
_MARKED = 0.2
"""The share of training rows that score a generation's children."""
_MOST_REFILLS = 3
"""The paper refills until the population is whole, which may be never."""


class Mpann(Backprop):
    shown: ClassVar[tuple[str, ...]] = ("neu", "gen")

    gen: Gen = 100
    population: int = Field(50, ge=_PARENTS + 1, le=100_000)
    epochs: Epochs = 20
    """The epochs that each child is trained for."""
    p_cross: Chance = 0.3
    """The chance that a gene is crossed."""
    p_mut: Chance = 0.02
    """The chance that a gene is mutated, which is also the SD of the noise."""

    def run_tasks(self, run: Run) -> Steps[Record]:
        return alone(Memetic(run, self))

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


class MemeticState(NamedTuple):
    population: Scored
    archive: Scored
    progress: Values
    """For each generation so far: the evaluations, and the best network's loss and units."""


@dataclass(frozen=True, eq=False)
class Memetic(TypedTask[MemeticState, Record]):
    state_type = MemeticState
    result_type = Record

    run: Run
    method: Mpann
    stage: str = "main"

    def compute(
        self, dataset: Dataset, state: MemeticState | None, should_pause: ShouldPause
    ) -> Record | Paused[MemeticState]:
        part = self.method.partition(dataset, self.run.split)
        training, should_pause = part.loss.tiled(part.train), part.guarded(should_pause)
        population, archive, progress = state or self._begin(part, training)
        rows = progress.tolist()
        while len(rows) <= self.method.gen:
            population, n_children = self._generation(part, population, len(rows))
            archive = join([archive, _scored(population.networks, training)]).front()
            rows.append([rows[-1][0] + n_children, *(each[-1] for each in archive.scores)])
            if should_pause():
                return Paused(MemeticState(population, archive, np.array(rows)))
        evaluations, loss, hidden = np.transpose(rows)
        columns = {"best_loss": loss * part.loss.unit, "best_complexity": hidden}
        history = History.of(self.stage, np.arange(len(rows)), evaluations=evaluations, **columns)
        record = conclude(part, archive.networks, archive.scores.complexity)
        return record.with_history(history, self.method.gen)

    def _begin(self, part: Partition, training: TiledSet) -> MemeticState:
        random = np.random.default_rng([self.run.key(self.stage), 0])
        networks = self.method.whole_networks(self.method.population, part)
        for weights in (networks.hidden, networks.output):
            weights[:] = random.standard_normal(weights.shape)
        _switch(networks, random.random(networks.kinds.shape) < 0.5, random)
        population = _scored(networks, training)
        archive = population.front()
        progress = np.array([[networks.size, *(each[-1] for each in archive.scores)]])
        return MemeticState(population, archive, progress)

    def _generation(
        self, part: Partition, population: Scored, generation: int
    ) -> tuple[Scored, int]:
        """Lines 4 to 17. Returns the population, and how many children were tried."""
        method, random = self.method, np.random.default_rng([self.run.key(self.stage), generation])
        front = non_dominated(population.scores)
        dominated = np.setdiff1d(np.arange(population.networks.size), front)
        spares = dominated[np.argsort(population.scores.loss[dominated], kind="stable")]
        survivors = np.r_[front, spares][: max(len(front), _PARENTS)]
        order = random.permutation(len(part.train))
        marked, others = map(
            part.train.take, np.split(order, [max(1, round(_MARKED * len(order)))])
        )
        scoring, descent = part.loss.tiled(marked), method.descent(part, others)
        population, n_children = _scored(population.networks.take(survivors), scoring), 0
        for _ in range(_MOST_REFILLS):
            if (count := method.population - population.networks.size) <= 0:
                break
            networks, parents = breed(method, population.networks, count, random)
            train_all(networks, blank_like(networks, count).networks, method.epochs, descent)
            children = _scored(networks, scoring)
            gains = np.subtract(population.take(parents).scores, children.scores)
            dominant = (gains.min(axis=0) >= 0) & (gains.max(axis=0) > 0)
            population, n_children = join([population, children.take(dominant)]), n_children + count
        return population, n_children
