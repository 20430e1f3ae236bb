"""What the master notes while a study runs: results, progress, and the slices in flight."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from distevo.arrays import Arrays, Checkpoint
from distevo.runtime.dispatch import Observer
from distevo.runtime.scheduler import Graph, count_finished_tasks
from distevo.runtime.suspects import KILLED, SliceId, Suspects
from distevo.store.activity import ActivityLog, read_activity
from distevo.store.format import Header
from distevo.store.writer import Writer
from distevo.study.design import Cell, Design

COUNT_SECONDS = 0.25
"""The tasks in new checkpoints are counted only this often, as a run may have thousands."""
_MOST_NAMED = 10

_log = logging.getLogger(__name__)


@dataclass
class Progress:
    n_runs: int
    n_finished: int
    """This counts the runs of earlier launches too."""
    cost: float
    """The cost of this launch's work. What an earlier launch did of a run, or a failure leaves
    undone, is taken off when that comes to light, so that it does not pass for speed."""
    cost_done: float = 0.0
    """It includes an equal share of a run's cost for each of its finished tasks."""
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
        self._writer, self._activity = writer, activity
        self._suspects, self._progress, self._watch = suspects, progress, watch
        self._noted_deaths: dict[SliceId, int] = {}
        self._cells = {cell.digest: cell for cell in design.cells.values()}
        self._shares: dict[str, float] = {}
        """How much of each open run is accounted for."""
        self._uncounted: dict[str, Checkpoint] = {}
        self._next_count = 0.0

    def restore(self, key: str) -> Checkpoint | None:
        if checkpoint := self._writer.restore(key):
            self._progress.cost -= self._advance(key, checkpoint)
        return checkpoint

    def save(self, key: str, checkpoint: Checkpoint) -> None:
        self._writer.save(key, checkpoint)
        self._uncounted[key] = checkpoint

    def finish(self, record: Arrays, key: str) -> None:
        self._writer.finish(record, key)
        self._progress.n_finished += 1
        self._progress.cost_done += self._close(key)

    def fail(self, graph: Graph, cause: str) -> None:
        _log.error("Failed: %s: %s", graph.name, cause.strip().rpartition("\n")[2])
        self._writer.fail(graph.name, cause)
        self._progress.n_failed += 1
        self._progress.cost -= self._close(graph.key)

    def holds(self, worker: str, slices: Sequence[SliceId]) -> None:
        if self._suspects.deaths != self._noted_deaths:
            self._noted_deaths = self._suspects.deaths.copy()
            self._activity.note_suspects(self._suspects.stored())
        self._activity.note_worker(worker, slices)

    def tick(self, is_stopping: bool) -> None:
        self._writer.tick(is_stopping)
        self._activity.tick()
        if (now := time.monotonic()) >= self._next_count:
            self._next_count = now + COUNT_SECONDS
            while self._uncounted:
                self._progress.cost_done += self._advance(*self._uncounted.popitem())
        self._watch(self._progress)

    def _cell(self, key: str) -> Cell:
        return self._cells[key.partition("-")[0]]

    def _advance(self, key: str, checkpoint: Checkpoint) -> float:
        """Account for a run up to this checkpoint, and return the cost that this adds."""
        cell, before = self._cell(key), self._shares.get(key, 0.0)
        share = count_finished_tasks(checkpoint) / cell.method.n_tasks
        self._shares[key] = min(max(share, before), 1.0)
        return cell.cost * (self._shares[key] - before)

    def _close(self, key: str) -> float:
        """Forget a run, and return the part of its cost that was not yet accounted for."""
        self._uncounted.pop(key, None)
        return self._cell(key).cost * (1 - self._shares.pop(key, 0.0))
