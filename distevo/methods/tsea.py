"""The two-stage evolutionary algorithm (paper T, section 2.3)."""

import math
from typing import NamedTuple

import numpy as np

from distevo.data.table import Rows
from distevo.evolution.archive import Scored, join
from distevo.evolution.search import Search
from distevo.methods.base import Run, Steps
from distevo.methods.ea import EA, Evolution, Evolve, Start
from distevo.methods.tasks import alone, side_by_side
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.partition import Partition


class Survivors(NamedTuple):
    population: Scored
    archive: Scored
    history: History


class FirstStage(Evolution[Survivors]):
    """Evolve one population briefly, and hand over its better half."""

    result_type = Survivors

    def result(self, part: Partition, search: Search, history: History) -> Survivors:
        ranked = np.argsort(search.population.scores.loss, kind="stable")
        better_half = search.population.take(ranked[: math.ceil(len(ranked) / 2)])
        return Survivors(better_half, search.archive.members, history)


class Tsea(EA):
    @property
    def n_tasks(self) -> int:
        return len(self._stages())

    def run_tasks(self, run: Run) -> Steps[Record]:
        return self.run_tasks_on(run, columns=None)

    def run_tasks_on(self, run: Run, columns: Rows | None) -> Steps[Record]:
        narrow, wide, final = self._stages()
        firsts = yield from side_by_side(
            [FirstStage(run, narrow, "narrow", columns), FirstStage(run, wide, "wide", columns)]
        )
        population = join([first.population for first in firsts]).take(slice(self.population))
        start = Start(population, join([first.archive for first in firsts]).front())
        record = yield from alone(Evolve(run, final, "main", columns, start))

        assert record.history is not None
        spent = sum(first.history.evaluations[-1] for first in firsts)
        last = record.history._replace(evaluations=record.history.evaluations + spent)
        history = History.joined([*(first.history for first in firsts), last])
        return record.with_history(history, narrow.gen + record.runs.generations)

    def cost(self, dataset: Dataset) -> float:
        return sum(EA.cost(stage, dataset) for stage in self._stages())

    def _stages(self) -> list[EA]:
        brief = {"gen": math.ceil(self.gen / 10), "stall": 0}
        wider = {"neu": self.neu + 1}
        return [self.model_copy(update=update) for update in (brief, brief | wider, wider)]
