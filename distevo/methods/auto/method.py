"""The plan of `auto`: tune the families, seat the committee, evolve its pupils, and pick one."""

from typing import ClassVar, Self

import numpy as np

from distevo.errors import InputError
from distevo.evolution.archive import Scored, join, unpack
from distevo.methods.auto.committee import FAMILIES, Blend, Tune
from distevo.methods.auto.inputs import RichProblem
from distevo.methods.auto.island import FOUNDERS, Island
from distevo.methods.auto.pick import Pick
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.base import Method, Plan, Run
from distevo.methods.record import Arrays, history_table, named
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
            len(self._families) + 2 + (0 if self.ensemble else len(FOUNDERS) + _ISLANDS * _ROUNDS)
        )

    @property
    def _families(self) -> list[int]:
        """The numbers of all the families or, for a small effort, of some of each sort."""
        count = max(_FEWEST_FAMILIES, self.scaled(len(FAMILIES), most=len(FAMILIES)))
        return np.linspace(0, len(FAMILIES) - 1, count).round().astype(int).tolist()

    def check(self, dataset: Dataset, split: Split) -> None:
        problem = RichProblem(dataset, split, self)
        if dataset.groups is not None and len(np.unique(dataset.groups[problem.sample])) < 2:
            raise InputError(
                "`auto` cross-validates by group, so it needs two or more to train on."
            )
        if (self.max_connections or np.inf) < problem.n_outputs:
            raise InputError(
                f"its {len(problem.classes)} classes take {problem.n_outputs} biases, which count "
                "as connections. Raise `max_connections`."
            )

    def plan(self, run: Run) -> Plan:
        results = yield [Tune(run, self, number) for number in self._families]
        evaluations = _evaluations(results)
        (blend,) = yield [Blend(run, self, [family for family in results if family["repeats"]])]
        archive: Scored | None = None
        for number in range(0 if self.ensemble else 1 + _ROUNDS):
            count = _ISLANDS if number else len(FOUNDERS)
            results = yield [
                Island(run, self, number, island, blend, archive) for island in range(count)
            ]
            archive = join([unpack("archive", result) for result in results]).front()
            evaluations += _evaluations(results)
        (record,) = yield [Pick(run, self, blend, archive)]
        totals = {"generations": 0 if self.ensemble else _ROUNDS, "evaluations": evaluations}
        # The stages before minimise other losses, so only the end goes into the history.
        history = history_table(
            "main",
            np.array([totals["generations"]]),
            evaluations=np.array([evaluations]),
            best_loss=record["archive/train_loss"][-1:],
            best_complexity=record["archive/complexity"][-1:],
        )
        return record | history | named("runs", totals)

    def cost(self, dataset: Dataset) -> float:
        n_inputs, n_outputs = dataset.features.n_inputs, dataset.n_outputs
        rows = min(dataset.features.n_rows, self.most_rows(n_inputs, n_outputs))
        return _PASSES * (0.7 + 0.3 * self.effort) * (rows + 256) * (n_inputs + 4 * n_outputs + 16)

    def memory(self, dataset: Dataset) -> int:
        return 10_000 * (dataset.features.n_inputs + dataset.n_outputs)

    def minimal(self) -> Self:
        return type(self)(name=self.name, effort=0.01)


def _evaluations(results: list[Arrays]) -> int:
    return sum(int(result["runs/evaluations"]) for result in results)
