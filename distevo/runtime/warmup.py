"""Getting workers ready to compute: their kernels compiled or loaded, and their speed known."""

import json
import logging
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from math import inf

import numpy as np

from distevo.arrays import Arrays
from distevo.compiled import target_cpu
from distevo.data.table import Table
from distevo.methods.base import Method, Run
from distevo.methods.ea import EA
from distevo.runtime.memory import run_in_memory
from distevo.runtime.messages import Request, Status
from distevo.runtime.pool import Answer, Worker, WorkerPool
from distevo.runtime.scheduler import Graph
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting

Environment = dict[str, str]

_log = logging.getLogger(__name__)


def environment() -> Environment:
    """What the bits of a result depend on, besides the job."""
    libraries = {name: version(name) for name in ("distevo", "numba", "numpy", "scikit-learn")}
    return {"cpu": target_cpu(), "python": platform.python_version()} | libraries


def _toy_dataset(n_rows: int = 64) -> Dataset:
    values = np.random.default_rng(0).random((12, n_rows))
    labels = (3 * values[0] * values[1] ** 0.25).astype(np.int32)
    table = Table(tuple(f"x{i}" for i in range(len(values))), (None,) * len(values), values)
    return Dataset(table, "class", ("a", "b", "c"), labels)


def _run_once(methods: Iterable[Method], dataset: Dataset) -> None:
    run = Run(Split(Splitting(), seed=0), "warm-up", 0)
    run_in_memory(Graph("", dataset, method.plan(run), {}) for method in methods)


def warm_up(minimal_methods: Iterable[Method]) -> None:
    """Compile or load the methods' kernels, so that no task's time includes that."""
    _run_once(minimal_methods, _toy_dataset())


@dataclass(frozen=True)
class _WarmUp:
    """Each worker's first task. Its result is the worker's environment and host."""

    methods: Sequence[Method]
    stage: str = "warm-up"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        _run_once(self.methods, dataset)
        return True, {"environment": json.dumps(environment()), "host": platform.node()}


def warm_up_pool(
    pool: WorkerPool, minimal_methods: Sequence[Method], is_isolated: bool
) -> list[Environment]:
    """Returns the workers' environments. After a stop signal, it returns without waiting."""
    dataset, environments = _toy_dataset(), []
    work = [(Request(_WarmUp(minimal_methods), None, inf, dataset.digest), dataset)]
    first, *threads = pool.local
    others = [w for w in pool.workers if w is not first and (is_isolated or w not in threads)]
    # The master goes first and alone, so that a cold cache is filled once.
    for group in ([first], others):
        waiting: set[Worker] = set() if pool.stop.is_set() else {w for w in group if not w.is_lost}
        for worker in filter(waiting.__contains__, group):
            pool.assign(worker, work, is_isolated)
        while waiting and not pool.stop.is_set():
            for event in pool.wait():
                waiting.discard(event.worker)
                if not isinstance(event, Answer):
                    _log.warning("%s", event)
                elif (reply := event.replies[0]).status is Status.DONE:
                    event.worker.host = reply.arrays["host"]
                    environments.append(json.loads(reply.arrays["environment"]))
                elif reply.status is Status.FAILED:
                    raise RuntimeError(f"{event.worker.name} cannot start:\n{reply.cause}")
    return environments


def seconds_per_cost() -> float:
    """How long this machine takes for one unit of `Method.cost`."""
    method, dataset = EA(name="ea", stall=0), _toy_dataset(1000)
    warm_up([method.minimal()])
    start = time.process_time()
    _run_once([method], dataset)
    return (time.process_time() - start) / method.cost(dataset)
