"""Following a run's plan on a worker, so that its tasks' results need not pass the master."""

import time
from collections.abc import Callable

from distevo.arrays import Arrays, Checkpoint
from distevo.runtime.messages import Reply, Request, Status, WholeRun
from distevo.runtime.scheduler import Graph, Scheduler
from distevo.runtime.slices import compute_slice
from distevo.training.dataset import Dataset


class _Outcome:
    """The result sink of one run. It keeps the reply that says how far the run has come."""

    def __init__(self) -> None:
        self.reply = Reply(Status.PAUSED, {})

    def restore(self, key: str) -> None:
        return None

    def save(self, key: str, checkpoint: Checkpoint) -> None:
        self.reply = Reply(Status.PAUSED, checkpoint)

    def finish(self, record: Arrays, key: str) -> None:
        self.reply = Reply(Status.DONE, record)

    def fail(self, graph: Graph, cause: str) -> None:
        self.reply = Reply(Status.FAILED, {}, cause)


def answer(
    request: Request, dataset: Dataset, worker: str, is_stopping: Callable[[], bool]
) -> Reply:
    """Compute a slice of a task, or of a whole run. A paused run replies with its checkpoint."""
    if not isinstance(whole := request.task, WholeRun):
        return compute_slice(request, dataset, worker, is_stopping)
    outcome, deadline = _Outcome(), time.monotonic() + request.seconds
    scheduler = Scheduler([Graph("", dataset, whole.method.plan(whole.run), {})], outcome)
    while batch := scheduler.next_batch():
        part = batch[0].request._replace(seconds=deadline - time.monotonic())
        scheduler.receive(batch, [compute_slice(part, dataset, worker, is_stopping)])
        if is_stopping() or time.monotonic() >= deadline:
            break
    return outcome.reply
