"""TSEA on the features that a filter selects from the training rows (paper T, section 2.4)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from distevo.data.filters import FilterName, select_columns
from distevo.errors import InputError
from distevo.methods.base import Plan, Run
from distevo.methods.record import Arrays
from distevo.methods.tsea import Tsea
from distevo.training.dataset import Dataset
from distevo.training.splits import Split


@dataclass(frozen=True)
class Select:
    filter: FilterName
    split: Split
    stage: str = "filter"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        train, _ = self.split.rows(dataset)
        return True, {
            "columns": select_columns(self.filter, dataset.features, dataset.labels, train)
        }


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

    def plan(self, run: Run) -> Plan:
        (selected,) = yield [Select(self.filter, run.split)]
        return (yield from self.plan_on(run, selected["columns"]))
