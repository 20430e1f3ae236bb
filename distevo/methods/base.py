"""What a method is: settings with variants, and a plan of tasks for each run."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from itertools import product
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field

from distevo.methods.record import Arrays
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
    a resume those of a later one. So it yields one before any task, and goes on from the answer:

        (state,) = yield Milestone({"round": 0})
        while state["round"] < n_rounds:
            results = yield tasks_of(state)
            (state,) = yield Milestone(merged(state, results))
    """

    arrays: Arrays


Plan = Generator[Sequence[Task] | Milestone, list[Arrays], Arrays]
"""Runs on the master. It yields tasks that can run side by side, is sent their results in the same
order, and in the end returns the run's record. It changes no array that it has yielded or been
sent, as a checkpoint may hold that too."""


class Run(NamedTuple):
    """One variant of one method on one split: all that a random stream may depend on."""

    split: Split
    method: str
    variant: int

    def key(self, stage: str) -> int:
        _, seed, repeat, fold = self.split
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

    @abstractmethod
    def plan(self, run: Run) -> Plan: ...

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
        """In one run."""
        return 1

    @property
    def default_label(self) -> str:
        return self.name

    @property
    def grid(self) -> dict[str, list[Any]]:
        return self.vary or {}

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON holds them."""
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
