"""The plan of `auto`: tune a teacher, distil and prune students, and select one."""

from typing import ClassVar, Self

import numpy as np

from distevo.errors import InputError
from distevo.evolution.archive import Scored, join
from distevo.methods.auto.pruning import INITIAL_KINDS, StudentIsland
from distevo.methods.auto.selection import SelectStudent
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import search_space
from distevo.methods.auto.teacher import FAMILIES, SelectEnsemble, Tune
from distevo.methods.base import Method, Run, Steps
from distevo.methods.tasks import alone, side_by_side
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

_FEWEST_FAMILIES = 4
_ISLANDS, _ROUNDS = 2, 2
_PASSES = 100_000
"""Roughly, how often a run goes over its rows."""


class Auto(Method, AutoSettings):
    shown: ClassVar[tuple[str, ...]] = ("effort",)

    @property
    def default_label(self) -> str:
        return self.name + ("-ensemble" if self.ensemble else "")

    @property
    def n_tasks(self) -> int:
        return (
            len(self._families)
            + 2
            + (0 if self.ensemble else len(INITIAL_KINDS) + _ISLANDS * _ROUNDS)
        )

    @property
    def _families(self) -> list[int]:
        """The numbers of all the families or, for a small effort, of some of each sort."""
        count = max(_FEWEST_FAMILIES, self.scaled(len(FAMILIES), most=len(FAMILIES)))
        return np.linspace(0, len(FAMILIES) - 1, count).round().astype(int).tolist()

    def check(self, dataset: Dataset, split: Split) -> None:
        space = search_space(dataset, split, self)
        part = space.part
        if dataset.groups is not None and len(np.unique(dataset.groups[space.sample.rows])) < 2:
            raise InputError(
                "`auto` cross-validates by group, so it needs two or more to train on."
            )
        if (self.max_connections or np.inf) < part.n_outputs:
            raise InputError(
                f"its {len(part.loss.classes)} classes take {part.n_outputs} biases, which count "
                "as connections. Raise `max_connections`."
            )

    def revision(self, dataset: Dataset) -> int:
        return 2

    def run_tasks(self, run: Run) -> Steps[Record]:
        tuned = yield from side_by_side([Tune(run, self, number) for number in self._families])
        evaluations = sum(family.evaluations for family in tuned)
        families = [family.members for family in tuned if family.members]
        teacher = yield from alone(SelectEnsemble(run, self, families))
        students: Scored | None = None
        for number in range(0 if self.ensemble else 1 + _ROUNDS):
            islands = range(_ISLANDS if number else len(INITIAL_KINDS))
            fronts = yield from side_by_side(
                [StudentIsland(run, self, number, island, teacher, students) for island in islands]
            )
            students = join([front.archive for front in fronts]).front()
            evaluations += sum(front.evaluations for front in fronts)
        record = yield from alone(SelectStudent(run, self, teacher, students))
        # The stages before minimise other losses, so only the end goes into the history.
        generations = 0 if self.ensemble else _ROUNDS
        history = History.of(
            "main",
            np.array([generations]),
            evaluations=np.array([evaluations]),
            best_loss=record.archive.train_loss[-1:],
            best_complexity=record.archive.complexity[-1:],
        )
        return record.with_history(history, generations)

    def cost(self, dataset: Dataset) -> float:
        n_inputs, n_outputs = dataset.features.n_inputs, dataset.n_outputs
        rows = min(dataset.features.n_rows, self.most_rows(n_inputs, n_outputs))
        return _PASSES * (0.7 + 0.3 * self.effort) * (rows + 256) * (n_inputs + 4 * n_outputs + 16)

    def memory(self, dataset: Dataset) -> int:
        return 10_000 * (dataset.features.n_inputs + dataset.n_outputs)

    def minimal(self) -> Self:
        return type(self)(name=self.name, effort=0.01)
