"""The plan of `auto`: tune a teacher, distil and prune students, and select one."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from distevo.errors import InputError
from distevo.evolution.archive import Scored, join
from distevo.methods.auto.budget import Budget, budget_for
from distevo.methods.auto.constraints import directions_of
from distevo.methods.auto.distillation import LEAST_ROWS
from distevo.methods.auto.pruning import StudentIsland
from distevo.methods.auto.selection import SelectStudent
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import search_space
from distevo.methods.auto.teacher import SelectEnsemble, Tune
from distevo.methods.base import Method, Run, Steps
from distevo.methods.tasks import NoState, ShouldPause, TypedTask, alone, side_by_side
from distevo.records.tables import Record
from distevo.training.dataset import Dataset
from distevo.training.partition import partition
from distevo.training.splits import Split

_ISLANDS, _ROUNDS = 2, 2
_TEACHER_COST, _STUDENT_COST, _REFIT_COST = 650, 22_000, 1000
"""For each row and unit of width, as measured on 49 tables."""


@dataclass(frozen=True, eq=False)
class Prepare(TypedTask[NoState, Budget]):
    """Encode the rows and find the terms, which the other tasks on this worker then share."""

    state_type = NoState
    result_type = Budget

    run: Run
    settings: AutoSettings
    stage: str = "prepare"

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Budget:
        return search_space(dataset, self.run.split, self.settings).budget


class Auto(Method, AutoSettings):
    shown: ClassVar[tuple[str, ...]] = ("effort",)

    @property
    def default_label(self) -> str:
        return self.name + ("-ensemble" if self.ensemble else "")

    @property
    def n_tasks(self) -> int:
        """For a small set of classes, which takes the most."""
        budget = budget_for(self, 0, has_classes=True)
        return (
            3 + budget.n_families + (0 if self.ensemble else budget.n_initial + _ISLANDS * _ROUNDS)
        )

    def check(self, dataset: Dataset, split: Split) -> None:
        part = partition(dataset, split, self, "standard")
        directions_of(dataset, self.monotone_constraints or {})
        if dataset.groups is not None and len(np.unique(dataset.groups[part.train.rows])) < 2:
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
        budget = yield from alone(Prepare(run, self))
        tuned = yield from side_by_side([Tune(run, self, n) for n in range(budget.n_families)])
        evaluations = sum(family.evaluations for family in tuned)
        teacher = yield from alone(SelectEnsemble(run, self, [family.members for family in tuned]))
        students: Scored | None = None
        for number in range(0 if self.ensemble else 1 + _ROUNDS):
            islands = range(_ISLANDS if number else budget.n_initial)
            fronts = yield from side_by_side(
                [
                    StudentIsland(run, self, budget.n_children, number, island, teacher, students)
                    for island in islands
                ]
            )
            students = join([front.archive for front in fronts]).front()
            evaluations += sum(front.evaluations for front in fronts)
        record = yield from alone(SelectStudent(run, self, teacher, students))
        # The stages before minimise other losses, so only the end goes into the history.
        return record.with_final_history(evaluations, 0 if self.ensemble else _ROUNDS)

    def cost(self, dataset: Dataset) -> float:
        n_rows, n_outputs = dataset.features.n_rows, dataset.n_outputs
        n_inputs = min(dataset.features.n_inputs, self.most_inputs)
        rows = min(n_rows, self.most_rows(n_inputs, n_outputs))
        budget = budget_for(self, rows, bool(dataset.classes))
        n_fits = budget.n_families * budget.n_repeats * (budget.n_folds - 1)
        teacher = _TEACHER_COST * n_fits * (rows + 256)
        students = _STUDENT_COST * (0.7 + 0.3 * self.effort) * max(rows, LEAST_ROWS)
        width = n_inputs + 23 * n_outputs + 37
        return width * (teacher + students * (not self.ensemble) + _REFIT_COST * n_rows)

    def memory(self, dataset: Dataset) -> int:
        return 10_000 * (dataset.features.n_inputs + dataset.n_outputs)

    def minimal(self) -> Self:
        return type(self)(name=self.name, effort=0.01)
