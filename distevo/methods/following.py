"""Following a plan without a scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from distevo.arrays import Arrays
from distevo.methods.base import Milestone, Outcome, Steps, Task
from distevo.methods.tasks import ShouldPause
from distevo.training.dataset import Dataset


@dataclass(frozen=True)
class Ended(Generic[Outcome]):
    outcome: Outcome


def advance(plan: Steps[Outcome], results: Any) -> Sequence[Task] | Milestone | Ended[Outcome]:
    """What a plan asks for once it has the `results` of its last step, which are None at first."""
    try:
        return plan.send(results)
    except StopIteration as end:
        return Ended(end.value)


def followed(
    plan: Steps[Outcome], dataset: Dataset, should_pause: ShouldPause = lambda: False
) -> Outcome:
    """The outcome of a plan, computed here. A task that pauses is taken up again at once."""

    def result_of(task: Task) -> Arrays:
        is_done, arrays = task.work(dataset, None, should_pause)
        while not is_done:
            is_done, arrays = task.work(dataset, arrays, should_pause)
        return arrays

    results = None
    while not isinstance(step := advance(plan, results), Ended):
        results = [step.arrays] if isinstance(step, Milestone) else [*map(result_of, step)]
    return step.outcome
