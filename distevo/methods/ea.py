"""The basic evolutionary algorithm: one population, one task (paper T, section 2.1)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from distevo.data.table import Rows
from distevo.evolution.archive import Scored
from distevo.evolution.search import CANDIDATES_PER_MEMBER, Search, SearchState, generation_cost
from distevo.evolution.settings import Settings
from distevo.methods.base import Method, Run, Steps
from distevo.methods.conclusion import conclude
from distevo.methods.tasks import Paused, Result, ShouldPause, TypedTask, alone
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.objective import Objective
from distevo.training.partition import Partition, partition
from distevo.training.splits import Split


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

    def partition(self, dataset: Dataset, split: Split, columns: Rows | None = None) -> Partition:
        return partition(dataset, split, self, self.unit, dataset.calibration_share, columns)

    def revision(self, dataset: Dataset) -> int:
        return 3

    def check(self, dataset: Dataset, split: Split) -> None:
        self.partition(dataset, split)

    def run_tasks(self, run: Run) -> Steps[Record]:
        return alone(Evolve(run, self))

    def cost(self, dataset: Dataset) -> float:
        table = dataset.features
        each = generation_cost(self, table.n_rows, table.n_inputs, dataset.n_outputs)
        return each * (self.gen * (1 + 3 * self.refine) + CANDIDATES_PER_MEMBER)

    def memory(self, dataset: Dataset) -> int:
        return (
            4 * self.population * (self.neu + 1) * (dataset.features.n_inputs + dataset.n_outputs)
        )

    def minimal(self) -> Self:
        return type(self)(
            name=self.name, population=4, gen=1, neu=1, refine=min(1, self.refine), vary={}
        )


class Start(NamedTuple):
    population: Scored
    archive: Scored


@dataclass(frozen=True, eq=False)
class Evolution(TypedTask[SearchState, Result]):
    """Evolve one population."""

    state_type = SearchState

    run: Run
    method: EA
    stage: str = "main"
    columns: Rows | None = None
    """The features to use, if not all."""
    start: Start | None = None
    """Networks to begin with, in place of random ones."""

    def compute(
        self, dataset: Dataset, state: SearchState | None, should_pause: ShouldPause
    ) -> Result | Paused[SearchState]:
        part, key = (
            self.method.partition(dataset, self.run.split, self.columns),
            self.run.key(self.stage),
        )
        # A poor network's loss is estimated from the first rows, so they must be a fair sample.
        tiled = part.loss.tiled(part.train.shuffled(np.random.default_rng(key)))
        search = Search(self.method, key, tiled, part.n_outputs)
        if state is not None:
            search.restore(state)
        elif self.start is not None:
            search.start_from(*self.start)
        if not search.advance(part.guarded(should_pause)):
            return Paused(search.save())
        part.loss.raise_any_error()
        rows = search.history
        kept = ("evaluations", "best_complexity", "mean_fitness", "alpha1", "alpha2")
        columns = {name: rows[name] for name in kept}
        best_loss = rows["best_loss"] * part.loss.unit
        history = History.of(self.stage, np.arange(len(rows)), best_loss=best_loss, **columns)
        return self.result(part, search, history)

    @abstractmethod
    def result(self, part: Partition, search: Search, history: History) -> Result: ...


class Evolve(Evolution[Record]):
    """Evolve one population, and conclude the run with its archive."""

    result_type = Record

    def result(self, part: Partition, search: Search, history: History) -> Record:
        record = conclude(part, search.archive.members.networks)
        return record.with_history(history, generations=len(history.generation) - 1)
