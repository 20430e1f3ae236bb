"""One plan inside another, on a data set that is derived from the run's own."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from distevo.arrays import Arrays
from distevo.methods.base import Milestone, Outcome, Steps, Task
from distevo.methods.following import Ended, advance
from distevo.methods.recent import Recent
from distevo.training.dataset import Dataset

_derived = Recent[Dataset]()


class View(Hashable, Protocol):
    def of(self, dataset: Any) -> Dataset: ...


def derived(dataset: Dataset, view: View) -> Dataset:
    return _derived.get((dataset.digest, view), lambda: view.of(dataset))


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
    results = None
    while not isinstance(step := advance(plan, results), Ended):
        assert not isinstance(step, Milestone)
        results = yield [_Inner(task, view, f"{name} {task.stage}") for task in step]
    return step.outcome
