"""Computing one slice of a task, and timing it."""

import time
import traceback
from collections.abc import Callable

import numpy as np

from distevo.arrays import Arrays
from distevo.runtime.messages import Reply, Request, Status, WholeRun
from distevo.training.dataset import Dataset

_TIMINGS = tuple(
    f"timings/{name}"
    for name in ("stage", "worker", "start_seconds", "wall_seconds", "cpu_seconds")
)


def joined_timings(*tables: Arrays) -> Arrays:
    """The rows of `timings` from all of these that have any."""
    first, *others = (table for table in tables if _TIMINGS[0] in table)
    if not others:
        return {name: first[name] for name in _TIMINGS}
    return {name: np.concatenate([table[name] for table in (first, *others)]) for name in _TIMINGS}


def count_slices(state: Arrays | None) -> int:
    return 0 if state is None else len(state[_TIMINGS[0]])


def compute_slice(
    request: Request, dataset: Dataset, worker: str, is_stopping: Callable[[], bool]
) -> Reply:
    assert not isinstance(request.task, WholeRun)
    start, wall, cpu = time.time(), time.monotonic(), time.thread_time()

    def should_pause() -> bool:
        return is_stopping() or time.monotonic() - wall >= request.seconds

    try:
        done, arrays = request.task.work(dataset, request.state, should_pause)
    except (Exception, SystemExit):
        return Reply(Status.FAILED, {}, traceback.format_exc())
    names = request.task.stage.encode(), worker.encode()
    row = *names, start, time.monotonic() - wall, time.thread_time() - cpu
    timing = {name: np.array([value]) for name, value in zip(_TIMINGS, row, strict=True)}
    arrays |= joined_timings(request.state or {}, timing)
    return Reply(Status.DONE if done else Status.PAUSED, arrays)
