"""Tasks whose states and results have types. The runtime sees only their flat arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from distevo.arrays import Arrays, Tree, flatten, unflatten
from distevo.methods.base import Milestone, Steps
from distevo.training.dataset import Dataset

State = TypeVar("State", bound=tuple[Any, ...])
Result = TypeVar("Result", bound=tuple[Any, ...])

ShouldPause = Callable[[], bool]


class NoState(NamedTuple):
    """The state of a task that cannot pause."""


@dataclass(frozen=True)
class Paused(Generic[State]):
    state: State


class TypedTask(ABC, Generic[State, Result]):
    state_type: type[State]
    result_type: type[Result]

    @abstractmethod
    def compute(
        self, dataset: Dataset, state: State | None, should_pause: ShouldPause
    ) -> Result | Paused[State]:
        """Go on from `state`, until the end or until asked to pause."""

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: ShouldPause
    ) -> tuple[bool, Arrays]:
        restored = None if state is None else unflatten(self.state_type, state)
        outcome = self.compute(dataset, restored, should_pause)
        if isinstance(outcome, Paused):
            return False, flatten(outcome.state)
        return True, flatten(outcome)


def side_by_side(tasks: Sequence[TypedTask[Any, Result]]) -> Steps[list[Result]]:
    """For `yield from` in a plan: run the tasks, and return their results in order."""
    # Each subclass has the `stage` of a `Task`, as a field or as a property.
    results = yield tasks  # type: ignore[misc]
    return [unflatten(task.result_type, each) for task, each in zip(tasks, results, strict=True)]


def alone(task: TypedTask[Any, Result]) -> Steps[Result]:
    (result,) = yield from side_by_side([task])
    return result


def milestone(state: Tree) -> Steps[Tree]:
    """For `yield from` in a plan: this state, or after a resume the furthest that was reached."""
    (arrays,) = yield Milestone(flatten(state))
    return unflatten(type(state), arrays)
