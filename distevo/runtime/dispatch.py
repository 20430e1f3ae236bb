"""The master's loop, which keeps every worker supplied and moves the tasks of lost ones."""

import logging
import time
from collections.abc import Sequence
from math import inf

from distevo.runtime.pool import Answer, Worker, WorkerPool
from distevo.runtime.scheduler import Assignment, Scheduler
from distevo.runtime.suspects import SliceId

PAUSE_SECONDS = 20.0
"""After a stop signal, a task that has not paused within this time is abandoned."""

_log = logging.getLogger(__name__)


class Observer:
    """Is told what the loop does. This one ignores it."""

    def holds(self, worker: str, slices: Sequence[SliceId]) -> None:
        """A worker is about to be sent these slices. With none, it is idle or lost."""

    def tick(self, is_stopping: bool) -> None:
        """Is called several times a second."""


def dispatch(scheduler: Scheduler, pool: WorkerPool, observer: Observer) -> None:
    """Run the scheduler's tasks to the end or, after a stop, to the end of their slices."""
    held: dict[Worker, list[Assignment]] = {}
    relieved: list[Worker] = []
    deadline = inf
    while True:
        while pool.idle and not pool.stop.is_set():
            if not (batch := scheduler.next_batch((worker := pool.idle[0]).datasets)):
                break
            held[worker] = batch
            # It is noted first, as the task may end the whole launch at once.
            observer.holds(worker.place, [assignment.id for assignment in batch])
            work = [(assignment.request, assignment.owner.graph.dataset) for assignment in batch]
            pool.assign(worker, work, scheduler.suspects.must_isolate)
        while relieved:  # Most have just been given more, and need no second note.
            if (worker := relieved.pop()) not in held:
                observer.holds(worker.place, [])
        if not held:
            return
        if pool.stop.is_set():
            deadline = min(deadline, time.monotonic() + PAUSE_SECONDS)
            if time.monotonic() >= deadline:
                names = ", ".join(worker.place for worker in held)
                _log.warning("These did not pause within %d s: %s.", PAUSE_SECONDS, names)
                return
        observer.tick(pool.stop.is_set())
        for event in pool.wait():
            batch = held.pop(event.worker, [])
            if isinstance(event, Answer):
                scheduler.receive(batch, event.replies)
            else:
                moved = f" Another worker will compute {batch[0].id.run}." if batch else ""
                _log.warning("%s%s", event, moved)
                if batch:
                    scheduler.suspects.add(assignment.id for assignment in batch)
                    scheduler.receive(batch, [])
            relieved.append(event.worker)
