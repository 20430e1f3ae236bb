"""What the master notes while a study runs: results, progress, and the slices in flight."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from distevo.arrays import Arrays
from distevo.runtime.dispatch import Observer
from distevo.runtime.scheduler import Graph
from distevo.runtime.suspects import KILLED, SliceId, Suspects
from distevo.store.activity import ActivityLog, read_activity
from distevo.store.format import Header
from distevo.store.writer import Writer
from distevo.study.design import Design

_MOST_NAMED = 10

_log = logging.getLogger(__name__)


@dataclass
class Progress:
    n_runs: int
    n_finished: int
    """This counts the runs of earlier launches too."""
    cost: float
    """The cost of the runs that this launch set out to do."""
    cost_done: float = 0.0
    n_failed: int = 0

    @property
    def n_left(self) -> int:
        return self.n_runs - self.n_finished - self.n_failed


def find_suspects(design: Design, output: Path, stored: Header) -> Suspects:
    """The unfinished slices that earlier launches held when a process died. It names their runs."""
    activity = read_activity(output)
    suspects = Suspects(activity.suspects)
    suspects.add(SliceId(*each) for held in activity.workers.values() for each in held.slices)
    suspects.keep(set(design.to_do_among(piece.key for piece in suspects.deaths)))
    if names := sorted({piece.run for piece in suspects.deaths}):
        more = [f"and {len(names) - _MOST_NAMED:,} more"] if names[_MOST_NAMED:] else []
        _log.warning(
            "These suspects were being computed when a process of an earlier launch died:\n  %s\n"
            "They and their like go last, and every task runs apart, in a child process.",
            "\n  ".join(names[:_MOST_NAMED] + more),
        )
    failures = stored.get("failures", ())
    suspects.must_isolate |= any(each["traceback"].startswith(KILLED) for each in failures)
    return suspects


class Recorder(Observer):
    """The scheduler's result sink, and the observer of the master's loop."""

    def __init__(
        self,
        design: Design,
        writer: Writer,
        activity: ActivityLog,
        suspects: Suspects,
        progress: Progress,
        watch: Callable[[Progress], None],
    ) -> None:
        self._design, self._writer, self._activity = design, writer, activity
        self._suspects, self._progress, self._watch = suspects, progress, watch
        self._noted_deaths: dict[SliceId, int] = {}
        self.restore, self.save = writer.restore, writer.save

    def finish(self, record: Arrays, key: str) -> None:
        self._writer.finish(record, key)
        self._progress.n_finished += 1
        self._count_cost(record)

    def fail(self, graph: Graph, cause: str) -> None:
        _log.error("Failed: %s: %s", graph.name, cause.strip().rpartition("\n")[2])
        self._writer.fail(graph.name, cause)
        self._progress.n_failed += 1
        self._count_cost(graph.identity)

    def holds(self, worker: str, slices: Sequence[SliceId]) -> None:
        if self._suspects.deaths != self._noted_deaths:
            self._noted_deaths = self._suspects.deaths.copy()
            self._activity.note_suspects(self._suspects.stored())
        self._activity.note_worker(worker, slices)

    def tick(self, is_stopping: bool) -> None:
        self._writer.tick(is_stopping)
        self._activity.tick()
        self._watch(self._progress)

    def _count_cost(self, run: Arrays) -> None:
        cell = self._design.cells[run["runs/dataset"], run["runs/method"], run["runs/variant"]]
        self._progress.cost_done += cell.cost
