"""The life of a rank other than the master's, and how the master dismisses it."""

import queue
import threading
import time
from typing import Any

from threadpoolctl import threadpool_limits

from distevo.runtime.messages import HEARTBEAT_SECONDS, Batch, Control, Heartbeat
from distevo.runtime.transport import Transport
from distevo.runtime.worker import WorkerThread

EXIT_SECONDS = 5.0
"""The master waits this long for its ranks to leave."""

_MASTER = 0


class MasterDied(Exception):
    """Only under a fault-tolerant MPI does a worker live to see this."""


def serve_master(transport: Transport, stop: threading.Event) -> None:
    """Compute in a thread, while this one carries the messages and sends heartbeats."""
    outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    is_paused = False
    thread = WorkerThread(f"rank {transport.rank}", lambda: is_paused or stop.is_set(), outbox.put)
    n_batches = n_answers = 0
    next_heartbeat, is_dismissed = 0.0, False
    with threadpool_limits(1):
        while not is_dismissed or n_answers < n_batches:
            for _, message in transport.receive():
                if isinstance(message, Batch):
                    thread.send(message)
                    n_batches += 1
                else:
                    is_paused = True
                    is_dismissed |= message is Control.EXIT
            if time.monotonic() >= next_heartbeat:
                next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
                if _MASTER in transport.dead_ranks():
                    raise MasterDied
                if n_batches:  # Before the first, the master is not listening yet.
                    transport.send(_MASTER, Heartbeat(n_batches))
            answer = transport.wait(outbox, n_answers == n_batches)
            if stop.is_set() and not is_paused:
                is_paused = True
                transport.send(_MASTER, Control.STOP)
            if answer is not None:
                if isinstance(answer, BaseException):
                    raise answer
                transport.send(_MASTER, answer)
                n_answers += 1
    thread.close(EXIT_SECONDS)
    transport.send(_MASTER, Control.EXIT)
    deadline = time.monotonic() + EXIT_SECONDS
    while transport.is_sending and time.monotonic() < deadline:
        transport.receive()
        transport.wait(outbox)


def dismiss_ranks(transport: Transport) -> bool:
    """Tell every rank to leave. Returns whether all have done so, or are known to be dead."""
    staying = set(range(1, transport.size)).difference(transport.dead_ranks())
    for rank in staying:
        transport.send(rank, Control.EXIT)
    deadline = time.monotonic() + EXIT_SECONDS
    while staying and time.monotonic() < deadline:
        staying -= {rank for rank, message in transport.receive() if message is Control.EXIT}
        staying.difference_update(transport.dead_ranks())
        transport.wait(queue.SimpleQueue())
    return not staying
