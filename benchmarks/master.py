"""How many small results a second the master schedules and stores, and in how much memory.

    mpiexec -n 3 python -m benchmarks.master [--tasks 100000] [--compute]

Every task goes through the real scheduler, transport and store. Rank 0 only dispatches, as in a
large job. Workers answer with a copy of one real result, or with --compute evolve each tiny task.
"""

import argparse
import resource
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

import distevo
from distevo.runtime import pool
from distevo.runtime.launch import OpenPool, launch
from distevo.runtime.messages import Reply, Request, WholeRun
from distevo.store.files import parts_folder
from distevo.study.design import read_design
from distevo.study.job import parse_job
from distevo.study.master import run_study
from distevo.study.recorder import Progress
from tests.runtime.faults import around

TINY = {"name": "ea", "population": 10, "gen": 5, "neu": 2}


def repeat_first_reply() -> None:
    replies: list[Reply] = []

    @around("distevo.runtime.worker.answer")
    def _(answer: Any, request: Request, *rest: Any) -> Reply:
        if not isinstance(request.task, WholeRun):  # It is the warm-up, or one of the last runs.
            return answer(request, *rest)
        if not replies:
            replies.append(answer(request, *rest))
            replies[0].arrays["timings/wall_seconds"][:] = 0
        # The arrays are copied, or a batch's pickle would hold each only once.
        arrays = {n: a.copy() if type(a) is np.ndarray else a for n, a in replies[0].arrays.items()}
        return replies[0]._replace(arrays=arrays)


class Gauge:
    """Prints a line at each fifth of the study."""

    def __init__(self, output: Path) -> None:
        self._parts, self._n_lines = parts_folder(output), 0
        self._most_files = self._next_count = 0
        self._start: tuple[float, float] | None = None

    def __call__(self, progress: Progress) -> None:
        if self._start is None:
            print(f"{'results':>18} {'a second':>9} {'CPU us each':>12} {'peak MB':>8} most files")
            self._start = time.monotonic(), time.process_time()
        if progress.n_finished >= self._next_count:
            self._most_files = max(self._most_files, len(list(self._parts.iterdir())))
            self._next_count = progress.n_finished + 1000
        if 5 * progress.n_finished // progress.n_runs > self._n_lines:
            self._n_lines += 1
            self.report(f"{progress.n_finished:,}", progress.n_finished)

    def report(self, title: str, n_results: int) -> None:
        assert self._start is not None
        wall, cpu = time.monotonic() - self._start[0], time.process_time() - self._start[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # kB, on Linux
        rates = f"{n_results / wall:9,.0f} {1e6 * cpu / n_results:12.0f}"
        print(f"{title:>18} {rates} {peak:8.0f} {self._most_files:10}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--compute", action="store_true", help="evolve every task")
    options, stop = parser.parse_args(), threading.Event()
    pool.MOST_RANKS_WITH_COMPUTING_MASTER = 0
    if not options.compute:
        repeat_first_reply()

    def master(open_pool: OpenPool) -> None:
        job = {"repeats": options.tasks, "data": [{"path": "sklearn:iris"}], "method": [TINY]}
        with tempfile.TemporaryDirectory() as folder:
            gauge = Gauge(output := Path(folder, "out.h5"))
            run_study(read_design(parse_job(job, [])), output, open_pool, stop, gauge)
            gauge.report("with final merge", options.tasks)
            print(f"{len(distevo.load(output).runs):,} runs are stored.")

    launch(master, 1, stop)


if __name__ == "__main__":
    main()
