"""The baseline evolutionary algorithm: one population, one task (paper T, section 2.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from distevo.data.table import Rows
from distevo.evolution.archive import unpack
from distevo.evolution.search import CANDIDATES_PER_FOUNDER, Search, generation_cost
from distevo.evolution.settings import Settings
from distevo.methods.base import Method, Plan, Run
from distevo.methods.conclusion import conclude
from distevo.methods.objective import Objective
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, history_table, named
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

_SERIES_VALIDATION = 0.25
"""A forecast's intervals need held-out errors."""


class EA(Method, Settings, Objective):
    shown: ClassVar[tuple[str, ...]] = ("neu", "gen", "alpha2")

    @model_validator(mode="after")
    def _can_refine(self) -> Self:
        if self.refine and not self.has_gradient:
            raise ValueError("`refine` follows a gradient, which this `loss` lacks. Set it to 0")
        return self

    @property
    def default_label(self) -> str:
        return self.name + ("sig" if self.unit == "sigmoid" else "")

    def problem(self, dataset: Dataset, split: Split, columns: Rows | None = None) -> Problem:
        validation = 0.0 if dataset.series is None else _SERIES_VALIDATION
        return Problem(dataset, split, self, self.unit, validation, columns)

    def check(self, dataset: Dataset, split: Split) -> None:
        self.problem(dataset, split)

    def plan(self, run: Run) -> Plan:
        (record,) = yield [Evolve(run, self)]
        return record

    def cost(self, dataset: Dataset) -> float:
        table = dataset.features
        each = generation_cost(self, table.n_rows, table.n_inputs, dataset.n_outputs)
        return each * (self.gen * (1 + 3 * self.refine) + CANDIDATES_PER_FOUNDER)

    def memory(self, dataset: Dataset) -> int:
        return (
            4 * self.population * (self.neu + 1) * (dataset.features.n_inputs + dataset.n_outputs)
        )

    def minimal(self) -> Self:
        return type(self)(
            name=self.name, population=4, gen=1, neu=1, refine=min(1, self.refine), vary={}
        )


@dataclass(frozen=True, eq=False)
class Evolve:
    """Evolve one population, and conclude the run with its archive."""

    run: Run
    method: EA
    stage: str = "main"
    columns: Rows | None = None
    """The features to use, if not all."""
    start: Arrays | None = None
    """A population and an archive to begin with, in place of random networks."""

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = self.method.problem(dataset, self.run.split, self.columns)
        key = self.run.key(self.stage)
        search = Search(self.method, key, problem.patterns(problem.train), problem.n_outputs)
        if state is not None:
            search.restore(state)
        elif self.start is not None:
            search.start_from(unpack("population", self.start), unpack("archive", self.start))
        if not search.advance(problem.guarded(should_pause)):
            return False, search.save()
        problem.check()
        history = search.history
        kept = ("evaluations", "best_complexity", "mean_fitness", "alpha1", "alpha2")
        columns = {"best_loss": history["best_loss"] * problem.loss_unit} | {
            c: history[c] for c in kept
        }
        totals = {"generations": len(history) - 1, "evaluations": int(history["evaluations"][-1])}
        course = history_table(self.stage, np.arange(len(history)), **columns)
        return True, self.result(problem, search) | course | named("runs", totals)

    def result(self, problem: Problem, search: Search) -> Arrays:
        return conclude(problem, search.archive.members.networks)
