"""Computing runs on threads, with the records kept in memory and nothing saved."""

import logging
import threading
from collections.abc import Iterable
from typing import Any

from numba.core import event

from distevo.arrays import Arrays, Checkpoint
from distevo.runtime.dispatch import Observer, dispatch
from distevo.runtime.pool import worker_pool
from distevo.runtime.scheduler import Graph, Scheduler

_log = logging.getLogger(__name__)


class MemorySink:
    def __init__(self) -> None:
        self.records: list[Arrays] = []

    def restore(self, key: str) -> None:
        return None

    def save(self, key: str, checkpoint: Checkpoint) -> None:
        pass

    def finish(self, record: Arrays, key: str) -> None:
        self.records.append(record)

    def fail(self, graph: Graph, cause: str) -> None:
        raise RuntimeError(f"A task failed:\n{cause}")


class _CompileNotice(event.Listener):
    is_given = False

    def on_start(self, _: Any) -> None:
        if not self.is_given:
            _log.warning("Compiling for this machine. Later runs skip this.")
        self.is_given = True

    def on_end(self, _: Any) -> None:
        pass


def run_in_memory(graphs: Iterable[Graph], n_threads: int = 1) -> list[Arrays]:
    """The graphs' records, in the order in which they finish."""
    sink, notice = MemorySink(), event.install_listener("numba:compile", _CompileNotice())
    with notice, worker_pool(threading.Event(), n_threads) as pool:
        dispatch(Scheduler(graphs, sink), pool, Observer())
    return sink.records
