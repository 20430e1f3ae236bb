"""What the parts of the plan have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic

from distevo.autoforecast.views import Forecastable
from distevo.errors import InputError
from distevo.methods.auto.method import Auto
from distevo.methods.base import Run
from distevo.methods.tasks import NoState, Result, ShouldPause, TypedTask
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting

_SERIES_IN_A_TASK = 5000


@dataclass(frozen=True, eq=False)
class ShortTask(TypedTask[NoState, Result], Generic[Result]):
    """A task that is too short to pause."""

    state_type = NoState

    split: Split

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Result:
        assert isinstance(dataset, Forecastable)
        return self.result(dataset)

    @abstractmethod
    def result(self, dataset: Forecastable) -> Result: ...


class Search(Auto):
    """`auto` itself, on one of the tables that are made from the series."""

    def accepts(self, dataset: Dataset, split: Split) -> bool:
        try:
            self.check(dataset, split)
        except InputError:
            return False
        return True


def on_all_rows(run: Run) -> Run:
    splitting = Splitting(test_size=0, validation_rows=run.split.splitting.validation_rows)
    return run._replace(split=run.split._replace(splitting=splitting))


def shares(n_series: int) -> list[range]:
    """The series of each task."""
    firsts = range(0, n_series, _SERIES_IN_A_TASK)
    return [range(first, min(first + _SERIES_IN_A_TASK, n_series)) for first in firsts]
