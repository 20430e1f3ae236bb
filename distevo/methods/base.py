"""What a method is: settings with variants, and a plan of tasks for each run."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from itertools import product
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from distevo.arrays import Arrays, flatten
from distevo.records.tables import Record
from distevo.training.dataset import Dataset
from distevo.training.splits import Split


class Task(Protocol):
    """A pure function of its fields and a data set, computed in slices."""

    @property
    def stage(self) -> str:
        """Its name among the tasks of its run."""

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        """Go on from `state`. Returns (True, the result) or (False, a state to go on from)."""


class Milestone(NamedTuple):
    """All that a plan needs to go on, so that the results of its earlier tasks can be dropped.

    The plan is sent the arrays of the furthest milestone that its run has reached: these, or after
    a resume those of a later one. So it yields one before any task, and goes on from the answer.
    """

    arrays: Arrays


Outcome = TypeVar("Outcome")

Steps = Generator[Sequence[Task] | Milestone, list[Arrays], Outcome]
"""A part of a plan."""

Plan = Steps[Arrays]
"""It runs on the master. It yields tasks that can run side by side, is sent their results in the
same order, and in the end returns the run's record. It changes no array that it has yielded or been
sent, as a checkpoint may hold that too."""


class Run(NamedTuple):
    """One variant of one method on one split: all that a random stream may depend on."""

    split: Split
    method: str
    variant: int

    def key(self, stage: str) -> int:
        seed, repeat, fold = self.split.seed, self.split.repeat, self.split.fold
        identity = json.dumps([seed, repeat, fold, self.method, self.variant, stage])
        return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:8])


class Method(BaseModel):
    """A `[[method]]` table of a job file."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    shown: ClassVar[tuple[str, ...]] = ()
    """The settings that name a variant, besides those varied."""

    name: str
    label: str | None = Field(None, min_length=1)
    vary: dict[str, list[Any]] | None = None
    """Values to try: each combination is a variant."""

    def plan(self, run: Run) -> Plan:
        return flatten((yield from self.run_tasks(run)))

    @abstractmethod
    def run_tasks(self, run: Run) -> Steps[Record]: ...

    def revision(self, dataset: Dataset) -> int:
        """It rises when a release changes what the method does on such data, so that a resumed
        study never mixes the runs of two algorithms."""
        # The second revision changed what is made of missing cells, weights and numeric targets.
        is_complete = not np.isnan(dataset.features.values).any()
        return 1 if dataset.classes and dataset.weights is None and is_complete else 2

    @abstractmethod
    def check(self, dataset: Dataset, split: Split) -> None:
        """Raise `InputError` if the run on this split is bound to fail."""

    @abstractmethod
    def cost(self, dataset: Dataset) -> float:
        """Roughly, the multiply-adds in one run, if it does not stop early."""

    @abstractmethod
    def memory(self, dataset: Dataset) -> int:
        """Roughly, the bytes that one task's networks take."""

    @abstractmethod
    def minimal(self) -> Self:
        """A variant that calls the same kernels, and is done at once."""

    @property
    def n_tasks(self) -> int:
        """How many tasks one run has."""
        return 1

    @property
    def default_label(self) -> str:
        return self.name

    @property
    def grid(self) -> dict[str, list[Any]]:
        return self.vary or {}

    @property
    def settings(self) -> dict[str, Any]:
        """The settings, as JSON holds them."""
        return self.model_dump(mode="json", exclude={"label", "vary"}, fallback=str)

    def changed(self, **settings: Any) -> Self:
        return self.model_validate(dict(self) | settings)

    def variants(self) -> dict[str, Self]:
        """Each combination of the grid's values, by a name such as `neu=3 gen=120 alpha2=1.0`."""
        names = dict.fromkeys([*self.shown, *self.grid])
        variants = (
            self.changed(**dict(zip(self.grid, values, strict=True)), vary={})
            for values in product(*self.grid.values())
        )
        return {" ".join(f"{name}={getattr(v, name)}" for name in names): v for v in variants}
