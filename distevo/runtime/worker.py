"""The worker's side: one order in, one slice of a task computed, one report out."""

import enum
import threading
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distevo.arrays import Arrays, columns_of, named
from distevo.methods.base import Task
from distevo.training.dataset import Dataset

MOST_CACHED_BYTES = 2**30


class Order(NamedTuple):
    task: Task
    state: Arrays | None
    seconds: float
    """The length of the slice."""
    digest: str
    dataset: Dataset | None = None
    """Sent only when a worker has reported that it lacks the data set with that digest."""


class Status(enum.Enum):
    DONE = enum.auto()
    PAUSED = enum.auto()
    FAILED = enum.auto()
    LACKS_DATA = enum.auto()


class Report(NamedTuple):
    status: Status
    arrays: Arrays
    """The result or the state, with the table `timings`: a row for each slice so far."""
    traceback: str = ""
    """Text, because not every exception survives pickling."""
    stopping: bool = False
    """Whether the worker has been told to stop."""


def joined_timings(*tables: Arrays) -> Arrays:
    present = [timings for table in tables if (timings := columns_of("timings", table))]
    return named("timings", {c: np.concatenate([t[c] for t in present]) for c in present[0]})


class Worker:
    """Serves one process, whose threads share its data sets."""

    def __init__(self, stop: threading.Event, name: Callable[[], str]) -> None:
        self._stop, self._name = stop, name
        self._datasets: dict[str, Dataset] = {}

    def execute(self, order: Order) -> Report:
        if order.dataset is not None and order.digest not in self._datasets:
            self._remember(order.digest, order.dataset)
        if (dataset := order.dataset or self._datasets.get(order.digest)) is None:
            return Report(Status.LACKS_DATA, {})
        start, wall, cpu = time.time(), time.monotonic(), time.thread_time()

        def should_pause() -> bool:
            return self._stop.is_set() or time.monotonic() - wall >= order.seconds

        try:
            done, arrays = order.task.work(dataset, order.state, should_pause)
        except (Exception, SystemExit):
            return Report(Status.FAILED, {}, traceback.format_exc())
        timing = {
            "stage": order.task.stage.encode(),
            "worker": self._name().encode(),
            "start_seconds": start,
            "wall_seconds": time.monotonic() - wall,
            "cpu_seconds": time.thread_time() - cpu,
        }
        slice_timings = named("timings", {name: np.array([v]) for name, v in timing.items()})
        arrays |= joined_timings(order.state, slice_timings) if order.state else slice_timings
        return Report(Status.DONE if done else Status.PAUSED, arrays, stopping=self._stop.is_set())

    def _remember(self, digest: str, dataset: Dataset) -> None:
        held = self._datasets
        is_crowded = sum(d.features.values.nbytes for d in held.values()) > MOST_CACHED_BYTES
        self._datasets = ({} if is_crowded else held) | {digest: dataset}
