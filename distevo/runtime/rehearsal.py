"""Getting a process ready to compute: its kernels compiled or loaded, and its speed known."""

import logging
import platform
import threading
import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import llvmlite.binding
import numpy as np
from numba.core import event

from distevo.arrays import Arrays
from distevo.data.table import Table
from distevo.methods.base import Method, Run
from distevo.methods.ea import EA
from distevo.runtime.dispatch import dispatch, local_slots
from distevo.runtime.scheduler import Checkpoint, Graph, Scheduler
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting

_log = logging.getLogger(__name__)

Environment = dict[str, str]


def environment() -> Environment:
    """What the bits of a result depend on, besides the job."""
    libraries = {name: version(name) for name in ("distevo", "numba", "numpy", "scikit-learn")}
    return {
        "cpu": llvmlite.binding.get_host_cpu_name(),
        "python": platform.python_version(),
    } | libraries


class MemoryLedger:
    """Keeps records in a list and saves nothing."""

    def __init__(self) -> None:
        self.records: list[Arrays] = []

    def restore(self, key: str) -> None:
        return None

    def save(self, key: str, checkpoint: Checkpoint) -> None:
        pass

    def finish(self, record: Arrays, key: str) -> None:
        self.records.append(record)

    def fail(self, identity: Arrays, traceback: str) -> None:
        raise RuntimeError(f"A task failed:\n{traceback}")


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
    ledger, stop = MemoryLedger(), threading.Event()
    notice = event.install_listener("numba:compile", _CompileNotice())
    with notice, local_slots(n_threads, stop) as slots:
        dispatch(Scheduler(graphs, ledger), slots, stop, tick=lambda: None)
    return ledger.records


def _toy_dataset(n_rows: int) -> Dataset:
    values = np.random.default_rng(0).random((12, n_rows))
    labels = (3 * values[0] * values[1] ** 0.25).astype(np.int32)
    table = Table(tuple(f"x{i}" for i in range(len(values))), (None,) * len(values), values)
    return Dataset(table, "class", ("a", "b", "c"), labels)


def _perform(methods: Iterable[Method], dataset: Dataset) -> None:
    run = Run(Split(Splitting(), seed=0), "rehearsal", 0)
    run_in_memory(Graph("", dataset, method.plan(run), {}) for method in methods)


def rehearse(miniatures: Iterable[Method]) -> None:
    """Compile or load the methods' kernels, so that no task's time includes that."""
    _perform(miniatures, _toy_dataset(64))


def seconds_per_cost() -> float:
    """How long this machine takes for one unit of `Method.cost`."""
    method, dataset = EA(name="ea", stall=0), _toy_dataset(1000)
    rehearse([method.minimal()])
    start = time.process_time()
    _perform([method], dataset)
    return (time.process_time() - start) / method.cost(dataset)
