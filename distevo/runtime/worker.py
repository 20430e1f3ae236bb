"""A worker's computing thread. The master has some of these, and every other rank has one."""

import queue
import threading
import time
from collections.abc import Callable

from distevo.runtime.isolation import Child
from distevo.runtime.messages import Batch, Replies, Reply, Request, Status
from distevo.runtime.scheduler import BATCH_SECONDS, MOST_BATCH_GROWTH
from distevo.runtime.whole_runs import answer
from distevo.training.dataset import Dataset

_MOST_BATCH_SECONDS = 2 * BATCH_SECONDS * MOST_BATCH_GROWTH
"""A batch that takes this long was misjudged, so the rest of it goes back for idle workers."""


class WorkerThread:
    """Answers batches in turn. Threads run side by side, because the kernels release the GIL."""

    def __init__(
        self,
        name: str,
        is_stopping: Callable[[], bool],
        deliver: Callable[[Replies | BaseException], None],
    ) -> None:
        self._name, self._is_stopping, self._deliver = name, is_stopping, deliver
        self._inbox: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
        self._datasets: dict[str, Dataset] = {}
        self._child: Child | None = None
        # It is a daemon, so that a task that never pauses cannot keep the process from ending.
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def send(self, batch: Batch) -> None:
        self._inbox.put(batch)

    def close(self, seconds: float) -> bool:
        """Let the thread end after its batch. Returns whether it has ended within `seconds`."""
        self._inbox.put(None)
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _serve(self) -> None:
        try:
            while (batch := self._inbox.get()) is not None:
                self._deliver(self._answer(batch))
        except BaseException as error:
            self._deliver(error)
        finally:
            if self._child is not None:
                self._child.close()

    def _answer(self, batch: Batch) -> Replies:
        held = self._datasets | batch.datasets
        self._datasets = {digest: each for digest, each in held.items() if each is not None}
        replies, deadline = [], time.monotonic() + _MOST_BATCH_SECONDS
        for request in batch.requests:
            replies.append(self._compute(request, batch.is_isolated))
            if self._is_stopping() or time.monotonic() >= deadline:
                break
        return Replies(replies)

    def _compute(self, request: Request, is_isolated: bool) -> Reply:
        dataset = self._datasets[request.digest]
        if not is_isolated:
            return answer(request, dataset, self._name, self._is_stopping)
        self._child = self._child or Child(self._name, self._is_stopping)
        reply = self._child.compute(request, dataset)
        if reply.status is Status.KILLED:
            self._child = None
        return reply
