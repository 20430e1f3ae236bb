"""The master's view of its workers: which are idle, which data each holds, and which are lost."""

import platform
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from distevo.runtime.messages import (
    SILENCE_SECONDS,
    Batch,
    Control,
    Heartbeat,
    Replies,
    Reply,
    Request,
)
from distevo.runtime.process import before_exit, exit_now
from distevo.runtime.transport import Transport
from distevo.runtime.worker import WorkerThread
from distevo.training.dataset import Dataset

MOST_CACHED_BYTES = 2**30
"""A worker that holds more data than this drops it before it takes another data set."""

MOST_RANKS_WITH_COMPUTING_MASTER = 32
"""With more ranks, the master's core is worth more for dispatching than for one more task."""

_CLOSING_SECONDS = 1.0
"""After an interrupt, a task has this long to pause before its thread is left behind."""
_DELIVERY_SECONDS = 600.0
"""A rank that a batch has not reached in this time is cut off, even if its heartbeats arrive."""
_TICK_SECONDS = 0.1


@dataclass(eq=False)
class Worker:
    name: str
    send: Callable[[Batch], None]
    host: str = ""
    must_isolate: bool = False
    datasets: dict[str, int] = field(default_factory=dict)
    """The size in bytes of each data set that it holds."""
    n_batches: int = 0
    is_busy: bool = False
    is_lost: bool = False
    sent_at: float = 0.0
    heard_at: float | None = None
    """None for a thread of the master, and for a rank that has not been sent anything yet."""

    @property
    def place(self) -> str:
        return f"{self.name} on {self.host}" if self.host else self.name


class Answer(NamedTuple):
    worker: Worker
    replies: list[Reply]


class WorkerLost(NamedTuple):
    worker: Worker
    cause: str

    def __str__(self) -> str:
        return f"The worker {self.worker.place} {self.cause}."


class WorkerPool:
    """Threads of this process, and the other ranks if there is a transport."""

    def __init__(
        self, stop: threading.Event, n_threads: int, transport: Transport | None = None
    ) -> None:
        self.stop, self._transport = stop, transport
        self._inbox: queue.SimpleQueue[tuple[Worker, Any]] = queue.SimpleQueue()
        self._threads: list[WorkerThread] = []
        self._ranks: dict[int, Worker] = {}
        if transport is None:
            self.local = [self._add_thread(f"thread {number}") for number in range(n_threads)]
        else:
            self.local = [self._add_thread("rank 0")]
            # A task must not kill the one rank without which the launch cannot go on.
            self.local[0].must_isolate = transport.survives_deaths
            for rank in range(1, transport.size):
                self._ranks[rank] = Worker(f"rank {rank}", partial(transport.send, rank))
        has_many = len(self._ranks) >= MOST_RANKS_WITH_COMPUTING_MASTER
        self._reserve = self.local.copy() if has_many else []
        """These compute only once every other worker is lost."""
        self.workers = [*self._ranks.values(), *([] if has_many else self.local)]
        self.idle = deque(self.workers)
        self._has_sent_stop = False
        self._awake_seconds, self._checked_at = 0.0, time.monotonic()

    def assign(
        self, worker: Worker, work: Sequence[tuple[Request, Dataset]], is_isolated: bool
    ) -> None:
        """Send a batch to an idle worker, with the data sets that it lacks."""
        needed = {request.digest: dataset for request, dataset in work}
        changes: dict[str, Dataset | None] = {
            digest: dataset for digest, dataset in needed.items() if digest not in worker.datasets
        }
        if changes and sum(worker.datasets.values()) > MOST_CACHED_BYTES:
            changes |= dict.fromkeys(worker.datasets.keys() - needed.keys())
        for digest, dataset in changes.items():
            if dataset is None:
                del worker.datasets[digest]
            else:
                worker.datasets[digest] = dataset.features.values.nbytes
        with suppress(ValueError):  # The reserve warms up too.
            self.idle.remove(worker)
        if worker.heard_at is None and worker not in self.local:
            worker.heard_at = self._awake_seconds
        worker.is_busy, worker.sent_at = True, self._awake_seconds
        worker.n_batches += 1
        requests = [request for request, _ in work]
        worker.send(Batch(requests, changes, is_isolated or worker.must_isolate))

    def wait(self) -> list[Answer | WorkerLost]:
        """What has happened, after a wait of at most a tick."""
        events: list[Answer | WorkerLost] = []
        while not events and time.monotonic() < self._checked_at + _TICK_SECONDS:
            for worker, message in self._receive():
                events += self._take(worker, message)
        if time.monotonic() >= self._checked_at + _TICK_SECONDS:
            events += self._check_ranks()
        return events

    def close(self) -> None:
        patience = [
            _CLOSING_SECONDS if worker.is_busy else SILENCE_SECONDS for worker in self.local
        ]
        if not all(list(map(WorkerThread.close, self._threads, patience))):
            before_exit.append(exit_now)

    def _add_thread(self, name: str) -> Worker:
        thread = WorkerThread(
            name, self.stop.is_set, lambda answer: self._inbox.put((worker, answer))
        )
        self._threads.append(thread)
        worker = Worker(name, thread.send, platform.node())
        return worker

    def _receive(self) -> list[tuple[Worker, Any]]:
        if self._transport is None:
            with suppress(queue.Empty):
                return [self._inbox.get(timeout=_TICK_SECONDS)]
            return []
        messages = [(self._ranks[rank], message) for rank, message in self._transport.receive()]
        if (not messages or not self._inbox.empty()) and (own := self._transport.wait(self._inbox)):
            messages.append(own)
        return messages

    def _take(self, worker: Worker, message: Any) -> list[Answer]:
        if isinstance(message, BaseException):
            raise message
        if message is Control.STOP:
            self.stop.set()
            return []
        is_cut_off = (
            isinstance(message, Heartbeat)
            and message.n_batches < worker.n_batches
            and self._awake_seconds > worker.sent_at + _DELIVERY_SECONDS
        )
        if worker.heard_at is not None and not is_cut_off:
            worker.heard_at = self._awake_seconds
        was_lost = worker.is_lost
        if isinstance(message, Replies):
            worker.is_busy = False
        if not worker.is_busy and (was_lost or isinstance(message, Replies)):
            worker.is_lost = False
            if worker not in self.local:
                self.idle.appendleft(worker)  # The master computes only when no rank is idle.
            elif worker not in self._reserve:
                self.idle.append(worker)
        # The tasks of a rank that has come back from silence were given to others.
        is_answer = isinstance(message, Replies) and not was_lost
        return [Answer(worker, message.replies)] if is_answer else []

    def _check_ranks(self) -> list[WorkerLost]:
        # Time in which the master itself was suspended or busy is not held against the ranks.
        now = time.monotonic()
        self._awake_seconds += min(now - self._checked_at, 10 * _TICK_SECONDS)
        self._checked_at = now
        if self._transport is None:
            return []
        if self.stop.is_set() and not self._has_sent_stop:
            self._has_sent_stop = True
            for rank in self._ranks:
                self._transport.send(rank, Control.STOP)
        causes = {self._ranks[rank]: "has died" for rank in self._transport.dead_ranks()}
        limit = self._awake_seconds - SILENCE_SECONDS
        for worker in self._ranks.values():
            if worker.heard_at is not None and worker.heard_at < limit:
                causes.setdefault(worker, f"has been silent for {SILENCE_SECONDS:.0f} s")
        losses = [
            WorkerLost(worker, cause) for worker, cause in causes.items() if not worker.is_lost
        ]
        for worker, _ in losses:
            worker.is_lost = True
            if not worker.is_busy:
                self.idle.remove(worker)
        if losses and all(worker.is_lost for worker in self.workers):
            self.workers += self._reserve
            self.idle += self._reserve
            self._reserve = []
        return losses


@lru_cache(1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def worker_pool(
    stop: threading.Event, n_threads: int, transport: Transport | None = None
) -> Iterator[WorkerPool]:
    # With more threads of its own, BLAS would round differently.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        pool = WorkerPool(stop, n_threads, transport)
        try:
            yield pool
        except BaseException:
            stop.set()
            raise
        finally:
            pool.close()
