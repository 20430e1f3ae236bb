"""One plan inside another, on a data set that is derived from the run's own."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from distevo.arrays import Arrays
from distevo.methods.base import Milestone, Outcome, Steps, Task
from distevo.training.dataset import Dataset

_MOST_DERIVED = 4


class View(Hashable, Protocol):
    def of(self, dataset: Any) -> Dataset: ...


_derived: dict[Hashable, Dataset] = {}
"""The latest that this process made. All the tasks of an inner plan share one."""


def derived(dataset: Dataset, view: View) -> Dataset:
    if (found := _derived.get(key := (dataset.digest, view))) is None:
        found = _derived[key] = view.of(dataset)
        for old in list(_derived)[:-_MOST_DERIVED]:
            _derived.pop(old, None)
    return found


@dataclass(frozen=True, eq=False)
class _Inner:
    task: Task
    view: View
    stage: str

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        return self.task.work(derived(dataset, self.view), state, should_pause)


def nested(plan: Steps[Outcome], view: View, name: str) -> Steps[Outcome]:
    """For `yield from`: a plan without milestones, whose stages get `name` in front."""
    results: Any = None
    while True:
        try:
            tasks = plan.send(results)
        except StopIteration as end:
            return end.value
        assert not isinstance(tasks, Milestone)
        results = yield [_Inner(task, view, f"{name} {task.stage}") for task in tasks]


def followed(plan: Steps[Outcome], dataset: Dataset) -> Outcome:
    """The outcome of a short plan without milestones, computed here and without a pause."""
    results: Any = None
    while True:
        try:
            tasks = plan.send(results)
        except StopIteration as end:
            return end.value
        assert not isinstance(tasks, Milestone)
        results = [task.work(dataset, None, lambda: False)[1] for task in tasks]
