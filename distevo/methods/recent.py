"""What the tasks of a run would each build again, kept by the process that computes them."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Built = TypeVar("Built")

_MOST_KEPT = 4


class Recent(Generic[Built]):
    """The last few things that were built. Threads need no lock, as at worst two build the same."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Built] = {}

    def get(self, key: Hashable, build: Callable[[], Built]) -> Built:
        if (found := self._kept.get(key)) is None:
            found = self._kept[key] = build()
            for old in list(self._kept)[:-_MOST_KEPT]:
                self.forget(old)
        return found

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)
