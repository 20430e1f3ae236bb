"""Which slices were being computed when a process died, and what follows for their runs."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

KILLED = "Killed: "
"""The cause of a run that was failed for killing its process begins with this."""

_DEATHS_TO_RUN_ALONE = 2
_DEATHS_TO_FAIL = _DEATHS_TO_RUN_ALONE + 2


class SliceId(NamedTuple):
    """A task that kills its process does so in the same slice each time. A run that is hit by two
    unrelated deaths has mostly moved on between them, so deaths are counted by the slice."""

    key: str
    dataset: str
    method: str
    run: str
    stage: str
    number: int


class Suspects:
    """A rank or a launch can die of many causes, so its slices are only suspects. From then on all
    slices are computed in child processes, where a death has one task to blame and ends no rank."""

    def __init__(self, stored: Iterable[Sequence[Any]] = ()) -> None:
        self.deaths = {SliceId(*fields): count for *fields, count in stored}
        self.must_isolate = bool(self.deaths)

    def stored(self) -> list[Sequence[Any]]:
        return [(*piece, count) for piece, count in self.deaths.items()]

    def add(self, slices: Iterable[SliceId]) -> None:
        for piece in slices:
            self.deaths[piece] = self.deaths.get(piece, 0) + 1
            self.must_isolate = True

    def keep(self, keys: set[str]) -> None:
        """Keep only the runs with these keys, as the others have been finished or changed."""
        self.deaths = {piece: n for piece, n in self.deaths.items() if piece.key in keys}
        self.must_isolate = bool(self.deaths)

    def must_run_alone(self, piece: SliceId) -> bool:
        """Some deaths take the child's rank with them, as when a whole cgroup runs out of memory.
        The slice to blame then shows only when it is the sole one in flight."""
        return self.deaths.get(piece, 0) >= _DEATHS_TO_RUN_ALONE

    def cause_after_kill(self, piece: SliceId, ending: str) -> str | None:
        """Count the death of a child process. Returns why the run fails, if this was the second."""
        self.add([piece])
        if self.deaths[piece] < 2:
            return None
        return _cause(f"its process twice, and the last one {ending}")

    def cause_before_start(self, piece: SliceId) -> str | None:
        """Why the run fails without another try, if it does."""
        if self.deaths.get(piece, 0) < _DEATHS_TO_FAIL:
            return None
        return _cause("its rank twice, while nothing else was being computed")


def _cause(victim: str) -> str:
    return (
        f"{KILLED}the run has killed {victim}. The usual reasons are too little "
        "memory, and a crash in a custom loss."
    )
