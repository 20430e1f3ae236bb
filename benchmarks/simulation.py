"""How busy the master keeps many ranks: on a simulated clock, and with real ranks that sleep.

    python -m benchmarks.simulation RESULTS.h5 [--repeats 30] [--ranks 256 ...] [--real]

RESULTS.h5 is a few repeats of a study. Each task takes the CPU time that it took there, and returns
the record stored there. Only the transport is simulated. The master is the real loop, pool,
scheduler, plans and writer, with real pickling and real files. The clock advances by the CPU time
that all this takes here, and by a cost for each message that is measured first under mpiexec. The
master does one thing at a time, so no rank is served during a commit. A disk's waits count only in
the final merge, as a thread takes them before that.

With --real, the same study is also run under mpiexec, by ranks that sleep for each task's time.
"""

import argparse
import heapq
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.forks import serving_forks
from benchmarks.replay import Replay
from distevo.runtime import pool
from distevo.runtime.launch import OpenPool, launch
from distevo.runtime.launchers import find_launcher
from distevo.runtime.messages import (
    HEARTBEAT_SECONDS,
    Batch,
    Heartbeat,
    Replies,
    decode,
    encode,
)
from distevo.runtime.mpi import join_world
from distevo.runtime.process import exit_process
from distevo.runtime.transport import MASTER_SLEEP_SECONDS
from distevo.runtime.whole_runs import answer
from distevo.store.writer import Writer
from distevo.study.master import run_study
from tests.launching import command
from tests.runtime.faults import around

PROBE_BYTES = (0, 10_000, 200_000, 2_000_000)
WORK = "distevo.methods.tasks.TypedTask.work"


def probe_transport() -> None:
    """Print rank 0's CPU time for a message of each size: half that of a round trip."""
    transport, rest = join_world(find_launcher()).transport, SimpleQueue()

    def round_trip(n_bytes: int) -> float:
        message, start = bytes(n_bytes), time.thread_time()
        if transport.rank == 0:
            transport.send(1, message)
        while not transport.receive():
            transport.wait(rest)
        if transport.rank == 1:
            transport.send(0, message)
        return time.thread_time() - start

    medians = [np.median([round_trip(n_bytes) / 2 for _ in range(300)]) for n_bytes in PROBE_BYTES]
    while transport.is_sending:
        transport.receive()
    if transport.rank == 0:
        print(json.dumps(medians))


class Clock:
    """The master's CPU time, and the time for which it had nothing to do."""

    def __init__(self) -> None:
        self.spent: Counter[str] = Counter()
        self._purpose, self._since = "ignored", time.thread_time()

    def now(self) -> float:
        latest, self._since = self._since, time.thread_time()
        self.spent[self._purpose] += self._since - latest
        return self.spent.total() - self.spent["ignored"]

    def switch(self, purpose: str) -> str:
        self.now()
        purpose, self._purpose = self._purpose, purpose
        return purpose

    @contextmanager
    def doing(self, purpose: str) -> Iterator[None]:
        earlier = self.switch(purpose)
        yield
        self.switch(earlier)


class SimulatedTransport:
    rank, survives_deaths, dead_ranks = 0, False, list

    def __init__(self, size: int, replay: Replay, clock: Clock, costs: list[float]) -> None:
        self.size, self._replay, self._clock, self._costs = size, replay, clock, costs
        self._arrivals: list[tuple[float, int, int, list[memoryview]]] = []
        self._serials, self._seconds = count(), 0.0
        self._datasets = {c.dataset.digest: c.dataset for c in replay.design.cells.values()}
        for rank in range(1, size):
            self._post(HEARTBEAT_SECONDS * rank / size, rank, Heartbeat(0))

    def send(self, rank: int, batch: Batch) -> None:
        with self._clock.doing("messages"):
            frames = encode(batch)
        with self._clock.doing("ignored"):
            self._charge(frames)
            self._seconds = 0.0
            with patch(WORK, lambda task, *_: self._work(task)):
                replies = [self._answer(request) for request in batch.requests]
            # Each message is charged the master's longest sleep before it is seen.
            delay = 2 * MASTER_SLEEP_SECONDS + self._seconds
            self._post(delay, rank, Replies(replies))

    def receive(self) -> list[tuple[int, Any]]:
        messages, now = [], self._clock.now()
        while self._arrivals[0][0] <= now:
            _, _, rank, frames = heapq.heappop(self._arrivals)
            with self._clock.doing("messages"):
                messages.append((rank, decode(frames)))
            with self._clock.doing("ignored"):
                self._charge(frames)
                if isinstance(messages[-1][1], Heartbeat):
                    self._post(HEARTBEAT_SECONDS, rank, Heartbeat(0))
        return messages

    def wait(self, inbox: Any) -> None:
        self._clock.spent["idle"] += max(0, self._arrivals[0][0] - self._clock.now())

    def _work(self, task: Any) -> tuple[bool, Any]:
        seconds, result = self._replay.answer(task)
        self._seconds += seconds
        return True, result

    def _answer(self, request: Any) -> Any:
        """The worker's own work, such as a plan's merges, counts towards the task's time."""
        before, start = self._seconds, time.thread_time()
        reply = answer(request, self._datasets[request.digest], "rank", bool)
        self._seconds += time.thread_time() - start
        walls = reply.arrays["timings/wall_seconds"]
        walls[:] = (self._seconds - before) / len(walls)
        return reply

    def _post(self, delay: float, rank: int, message: Any) -> None:
        frames = [memoryview(bytearray(frame)) for frame in encode(message)]
        arrival = self._clock.now() + delay
        heapq.heappush(self._arrivals, (arrival, next(self._serials), rank, frames))

    def _charge(self, frames: list[memoryview]) -> None:
        sizes = np.array([len(frame) for frame in frames])
        costs = np.interp(sizes, PROBE_BYTES, self._costs) * np.maximum(1, sizes / PROBE_BYTES[-1])
        self._clock.spent["messages"] += costs.sum()


class InlineExecutor(Executor):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def submit(self, function: Callable[..., Any], /, *given: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._clock.doing("commits"):
            future.set_result(function(*given))
        return future


def describe(replay: Replay, n_ranks: int, committed: float, merged: float) -> str:
    ideal = replay.core_seconds / n_ranks
    return (
        f"{n_ranks} ranks are {ideal / committed:.1%} busy to the last commit at {committed:.1f} s,"
        f" and {ideal / merged:.1%} to the end of the merge at {merged:.1f} s."
    )


def simulate(replay: Replay, n_ranks: int, costs: list[float], output: Path) -> str:
    clock, stop, fsync = Clock(), threading.Event(), os.fsync
    writer = Writer(output, lambda: None, InlineExecutor(clock), clock.now)
    transport, conclude = SimulatedTransport(n_ranks, replay, clock, costs), writer.conclude
    serving: Counter[str] = Counter()

    def start_merge() -> None:
        clock.switch("merge")
        serving.update(clock.spent)
        conclude()

    def timed_fsync(descriptor: int) -> None:
        start = time.monotonic()
        fsync(descriptor)
        clock.spent["merge"] += (time.monotonic() - start) * bool(serving)

    def start_clock(*_: Any) -> list[Any]:
        clock.switch("scheduling")
        return []

    with (
        patch("distevo.study.master.writing", lambda _: nullcontext(writer)),
        patch("distevo.study.master.warm_up_pool", start_clock),
        patch("distevo.runtime.pool.time", SimpleNamespace(monotonic=clock.now)),
        patch("distevo.runtime.pool._DELIVERY_SECONDS", np.inf),
        patch("os.fsync", timed_fsync),
        patch.object(writer, "conclude", start_merge),
    ):
        done = run_study(replay.design, output, partial(pool.worker_pool, stop, 1, transport), stop)
    assert done.n_finished == done.n_runs
    committed = serving.total() - serving["ignored"]
    busy = {purpose: serving[purpose] for purpose in ("messages", "scheduling", "commits")}
    costs_text = ", ".join(f"{purpose} {seconds:.1f} s" for purpose, seconds in busy.items())
    return (
        f"Simulated: {describe(replay, n_ranks, committed, clock.now())}\n  The master: "
        f"{costs_text}; it saturates at {replay.core_seconds / sum(busy.values()):.0f} ranks."
    )


def run_sleeping_rank(replay: Replay, arguments: list[str]) -> None:
    (output, n_ranks), stop, times = arguments, threading.Event(), []

    def sleep(task: Any, *_: Any) -> tuple[bool, Any]:
        start = time.monotonic()
        seconds, result = replay.answer(task)
        time.sleep(max(0, start + seconds - time.monotonic()))
        return True, result

    for step in ("begin", "conclude"):

        @around(f"distevo.store.writer.Writer.{step}")
        def _(original: Any, *given: Any) -> None:
            times.append(time.monotonic())
            original(*given)

    def master(open_pool: OpenPool) -> None:
        done = run_study(replay.design, Path(output), open_pool, stop)
        assert done.n_finished == done.n_runs
        start, committed = times
        print("Real:", describe(replay, int(n_ranks), committed - start, time.monotonic() - start))

    with patch(WORK, sleep), patch("distevo.runtime.warmup._run_once"):
        launch(master, 1, stop)
    exit_process(0)


def main() -> None:
    if sys.argv[1:] == ["--probe"]:
        return probe_transport()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--ranks", type=int, nargs="+", default=[256])
    parser.add_argument("--core-hours", type=float, help="scale the tasks' times to this total")
    parser.add_argument("--real", action="store_true", help="also run real ranks that sleep")
    options = parser.parse_args()
    pool.MOST_RANKS_WITH_COMPUTING_MASTER = 0
    probe = command("--probe", ranks=2, program=("-m", __spec__.name))
    costs = json.loads(subprocess.check_output(probe))
    for n_bytes, seconds in zip(PROBE_BYTES, costs, strict=True):
        print(f"A message of {n_bytes:,} bytes costs the master {1e6 * seconds:.0f} us.")
    replay = Replay(options.results, options.repeats, options.core_hours)
    print(f"{replay.design.n_wanted:,} runs take {replay.core_seconds / 3600:.2f} core hours.")
    for n_ranks in options.ranks:
        with tempfile.TemporaryDirectory() as folder:
            print(simulate(replay, n_ranks, costs, Path(folder, "simulated.h5")), flush=True)
            if options.real:
                rank = partial(run_sleeping_rank, replay)
                with serving_forks(Path(folder, "forks"), rank) as program:
                    words = command(f"{folder}/real.h5", n_ranks, ranks=n_ranks, program=program)
                    subprocess.run(words, check=True)
    return None


if __name__ == "__main__":
    main()
