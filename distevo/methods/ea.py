"""The baseline evolutionary algorithm: one population, one task (paper T, section 2.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Dataset
from distevo.evolution.search import CANDIDATES_PER_FOUNDER, Search, generation_cost, unpack
from distevo.evolution.settings import Settings
from distevo.methods.base import Method, Plan, Run
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, named


@dataclass(frozen=True, eq=False)
class Evolve:
    """Evolve one population, and conclude the run with its archive."""

    run: Run
    settings: Settings
    stage: str = "main"
    columns: NDArray[np.intp] | None = None
    """The features to use, if not all."""
    start: Arrays | None = None
    """A population and an archive to begin with, in place of random networks."""

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = Problem(dataset, self.run.split, self.settings.unit, self.columns)
        key = self.run.key(self.stage)
        search = Search(self.settings, key, problem.patterns(np.float32), problem.n_classes)
        if state is not None:
            search.restore(state)
        elif self.start is not None:
            search.start_from(unpack("population", self.start), unpack("archive", self.start))
        if not search.advance(should_pause):
            return False, search.save()
        return True, self.result(problem, search) | self._history(search.history)

    def result(self, problem: Problem, search: Search) -> Arrays:
        return problem.conclude(search.archive.members.networks)

    def _history(self, history: NDArray[Any]) -> Arrays:
        kept = ("evaluations", "best_loss", "best_connections", "mean_fitness", "alpha1", "alpha2")
        columns = {name: history[name].copy() for name in kept}
        columns["generation"] = np.arange(len(history))
        columns["stage"] = np.full(len(history), self.stage.encode())
        totals = {"generations": len(history) - 1, "evaluations": int(history["evaluations"][-1])}
        return named("history", columns) | named("runs", totals)


class Baseline(Method, Settings):
    shown: ClassVar[tuple[str, ...]] = ("neu", "gen", "alpha2")

    @property
    def default_label(self) -> str:
        return self.name + ("sig" if self.unit == "sigmoid" else "")

    def plan(self, run: Run) -> Plan:
        (record,) = yield [Evolve(run, self)]
        return record

    def cost(self, dataset: Dataset) -> float:
        table = dataset.features
        each = generation_cost(self, table.n_rows, table.n_inputs, len(dataset.classes))
        return each * (self.gen + CANDIDATES_PER_FOUNDER)

    def memory(self, dataset: Dataset) -> int:
        return (
            4
            * self.population
            * (self.neu + 1)
            * (dataset.features.n_inputs + len(dataset.classes))
        )

    def miniature(self) -> Self:
        return self.changed(population=4, gen=1, neu=1, alpha1=1, alpha2=1, vary={})
