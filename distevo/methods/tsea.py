"""The two-stage evolutionary algorithm (paper T, section 2.3)."""

import math

import numpy as np
from numpy.typing import NDArray

from distevo.evolution.archive import join, pack, unpack
from distevo.evolution.search import Search
from distevo.methods.base import Plan, Run
from distevo.methods.ea import EA, Evolve
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, stacked
from distevo.training.dataset import Dataset


class FirstStage(Evolve):
    """Evolve one population briefly, and hand over its better half."""

    def result(self, problem: Problem, search: Search) -> Arrays:
        ranked = np.argsort(search.population.scores.loss, kind="stable")
        better_half = search.population.take(ranked[: math.ceil(len(ranked) / 2)])
        return pack("population", better_half) | pack("archive", search.archive.members)


class Tsea(EA):
    @property
    def n_tasks(self) -> int:
        return len(self._stages())

    def plan(self, run: Run) -> Plan:
        return self.plan_on(run, columns=None)

    def plan_on(self, run: Run, columns: NDArray[np.intp] | None) -> Plan:
        narrow, wide, final = self._stages()
        firsts = yield [
            FirstStage(run, narrow, "narrow", columns),
            FirstStage(run, wide, "wide", columns),
        ]
        population = join([unpack("population", first) for first in firsts])
        archive = join([unpack("archive", first) for first in firsts])
        start = pack("population", population.take(slice(self.population)))
        start |= pack("archive", archive.front())
        (record,) = yield [Evolve(run, final, "main", columns, start)]

        spent = sum(first["runs/evaluations"] for first in firsts)
        earlier = {
            "runs/generations": narrow.gen,
            "runs/evaluations": spent,
            "history/evaluations": spent,
        }
        record = record | {name: record[name] + amount for name, amount in earlier.items()}
        return record | stacked("history", [*firsts, record])

    def cost(self, dataset: Dataset) -> float:
        return sum(EA.cost(stage, dataset) for stage in self._stages())

    def _stages(self) -> list[EA]:
        brief = {"gen": math.ceil(self.gen / 10), "stall": 0}
        wider = {"neu": self.neu + 1}
        return [self.model_copy(update=update) for update in (brief, brief | wider, wider)]
