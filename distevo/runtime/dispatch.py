"""The master's loop, which keeps every worker supplied, and the workers on its own cores."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from distevo.runtime.scheduler import Scheduler, Ticket
from distevo.runtime.worker import Order, Report, Worker

Slot = Callable[[Order], Future[Report]]
"""Room for one order at a time on some executor."""

_TICK_SECONDS = 0.2


@contextmanager
def local_slots(count: int, stop: threading.Event, prefix: str = "thread ") -> Iterator[list[Slot]]:
    """Threads of this process. They run side by side because the kernels release the GIL."""
    worker = Worker(stop, lambda: prefix + threading.current_thread().name.rpartition("_")[2])
    # With more threads of its own, BLAS would round differently.
    with threadpool_limits(1), ThreadPoolExecutor(count) as threads:
        try:
            yield [lambda order: threads.submit(worker.execute, order)] * count
        except BaseException:
            stop.set()
            raise


def dispatch(
    scheduler: Scheduler, slots: Sequence[Slot], stop: threading.Event, tick: Callable[[], None]
) -> None:
    """Run the scheduler's tasks to the end or, once `stop` is set, to the end of their slices."""
    reports: queue.SimpleQueue[tuple[Slot, Ticket, Future[Report]]] = queue.SimpleQueue()
    idle = list(slots)

    def arrive(slot: Slot, ticket: Ticket, future: Future[Report]) -> None:
        reports.put((slot, ticket, future))

    while True:
        while idle and not stop.is_set() and (ticket := scheduler.next_ticket()):
            slot = idle.pop()
            slot(ticket.order).add_done_callback(partial(arrive, slot, ticket))
        if len(idle) == len(slots):
            return
        tick()
        try:
            slot, ticket, future = reports.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            continue
        idle.append(slot)
        report = future.result()
        if report.stopping:
            stop.set()
        scheduler.receive(ticket, report)
