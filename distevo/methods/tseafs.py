"""TSEA on the features that a filter selects from the training rows (paper T, section 2.4)."""

from dataclasses import dataclass
from typing import ClassVar

from distevo.data import weighted
from distevo.data.filters import FilterName, select_columns
from distevo.errors import InputError
from distevo.methods.base import Run, Steps
from distevo.methods.tasks import NoState, ShouldPause, TypedTask, alone
from distevo.methods.tsea import Tsea
from distevo.records.tables import Record, Selected
from distevo.training.dataset import Dataset
from distevo.training.splits import Split


@dataclass(frozen=True)
class Select(TypedTask[NoState, Selected]):
    state_type = NoState
    result_type = Selected

    filter: FilterName
    split: Split
    stage: str = "filter"

    def compute(
        self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause
    ) -> Selected:
        rows, _ = self.split.rows(dataset)
        if dataset.weights is not None:
            # The filters count rows, so each is repeated as often as its weight deserves.
            weights = dataset.weights[rows]
            rows = rows[weighted.resample(weights, round(weighted.effective_size(weights)))]
        return Selected(select_columns(self.filter, dataset.features, dataset.labels, rows))


class Tseafs(Tsea):
    shown: ClassVar[tuple[str, ...]] = ("filter", *Tsea.shown)

    filter: FilterName = "cfs"

    @property
    def n_tasks(self) -> int:
        return 1 + super().n_tasks

    def check(self, dataset: Dataset, split: Split) -> None:
        if not dataset.classes:
            raise InputError(
                f"its target {dataset.target!r} is continuous, and the filters of `tseafs` need "
                'classes. Use `tsea`, or set `task` to "classification".'
            )
        super().check(dataset, split)

    def run_tasks(self, run: Run) -> Steps[Record]:
        selected = yield from alone(Select(self.filter, run.split))
        return (yield from self.run_tasks_on(run, selected.column))
