"""How busy the master keeps many ranks, on a simulated clock.

    python -m benchmarks.simulation RESULTS.h5 [--repeats 30] [--ranks 256 ...]

RESULTS.h5 is a few repeats of a study. Each task takes the CPU time that it took there, and returns
the record stored there or a first-stage population of the real size. The master is the real
scheduler, plans and writer, with real pickling and real files: the clock advances by the CPU time
that each of their steps takes here, and by a cost for each message that is measured first under
mpiexec. The master does one thing at a time, so no rank is served during a commit. A disk's waits
count in the final merge only, as a thread takes them before that. The network is shared memory.
"""

import argparse
import heapq
import json
import pickle
import subprocess
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distevo.arrays import Arrays, columns_of, named
from distevo.data.table import Table
from distevo.methods.tsea import FirstStage
from distevo.reading import ReadOptions
from distevo.runtime import mpi
from distevo.runtime.dispatch import dispatch
from distevo.runtime.launch import OpenPool, launch
from distevo.runtime.scheduler import Graph, Scheduler, Ticket
from distevo.runtime.warmup import MemoryLedger
from distevo.runtime.worker import Report, Status
from distevo.store.format import RUNS, TABLES
from distevo.store.reader import Reader
from distevo.store.writer import Writer
from distevo.study.design import Design
from distevo.study.job import Job, Source, make_method
from distevo.study.master import Books, Progress, graphs_in_order
from distevo.training.dataset import Dataset
from distevo.training.splits import Splitting
from tests.launching import command
from tests.runtime.faults import around

PROBE_BYTES = (0, 10_000, 200_000, 2_000_000)
POLL_SECONDS = 0.001
"""The longest that a waiting rank sleeps between looks for an order. Every order is charged it."""


def stand_in(data: dict[str, Any], n_rows: int) -> Dataset:
    """Random data with a stored data set's columns and classes."""
    random, levels = np.random.default_rng(len(data["digest"]) + n_rows), data["levels"]
    values = [random.integers(len(each or range(99)), size=n_rows) for each in levels]
    table = Table(tuple(data["columns"]), tuple(levels), np.array(values, float))
    labels = np.arange(n_rows, dtype=np.int32) % len(data["classes"])
    return Dataset(table, data["digest"], tuple(data["classes"]), labels)


class Replay:
    """Stands in for the workers."""

    def __init__(self, path: Path, repeats: int) -> None:
        self._records: dict[tuple[Any, ...], list[Arrays]] = defaultdict(list)
        with closing(Reader(path)) as reader:
            self.job, columns = reader.header["job"], {c: reader.column(c).tolist() for c in RUNS}
            for row in range(len(reader)):
                record = named("runs", {name: values[row] for name, values in columns.items()})
                for name, values in reader.record(row, list(TABLES)).items():
                    record[name] = np.char.encode(values) if values.dtype.kind == "U" else values
                self._records[_cell_of(record)].append(record)
        sources, datasets = {}, {}
        for name, data in self.job["data"].items():
            methods = {
                label: {config: make_method(settings) for config, settings in variants.items()}
                for label, variants in data["methods"].items()
            }
            splitting = Splitting(**data["splitting"])
            sources[name] = Source(name, None, ReadOptions(), splitting, methods)
            datasets[name] = stand_in(data, data["rows"])
        self.design = Design(Job(self.job["seed"], repeats, sources), datasets)
        if missing := self.design.cells.keys() - self._records.keys():
            raise SystemExit(f"{path} has no run of {len(missing)} of its variants.")
        self._populations: dict[Any, Arrays] = {}

    def answer(self, ticket: Ticket) -> tuple[float, bytes]:
        """How long the task takes, and its report as it is sent."""
        task, identity = ticket.order.task, ticket.owner.graph.identity
        records = self._records[_cell_of(identity)]
        result = records[identity["runs/repeat"] % len(records)]
        timings = columns_of("timings", result)
        own = timings["stage"] == task.stage.encode()
        if isinstance(task, FirstStage):
            result = self._population(task, identity["runs/dataset"])
        result = result | named("timings", {name: column[own] for name, column in timings.items()})
        return timings["cpu_seconds"][own].sum(), pickle.dumps(Report(Status.DONE, result), 5)

    def _population(self, task: FirstStage, name: str) -> Arrays:
        settings, data = task.method.model_copy(update={"gen": 1}), self.job["data"][name]
        if (key := (name, settings.neu, settings.unit)) not in self._populations:
            brief, rows = replace(task, method=settings), stand_in(data, min(data["rows"], 150))
            self._populations[key] = brief.work(rows, None, lambda: False)[1]
        return self._populations[key]


def _cell_of(run: Arrays) -> tuple[Any, ...]:
    return run["runs/dataset"], run["runs/method"], run["runs/variant"]


class Echo(NamedTuple):
    payload: np.ndarray
    stage: str = "echo"

    def work(self, *_: Any) -> tuple[bool, Arrays]:
        return True, {"payload": self.payload}


class Transport(NamedTuple):
    """The master's CPU time for one message of each of `PROBE_BYTES`, and so for any."""

    seconds: list[float]

    def __call__(self, n_bytes: int) -> float:
        beyond = max(1, n_bytes / PROBE_BYTES[-1])
        return beyond * float(np.interp(n_bytes, PROBE_BYTES, self.seconds))


def probe_transport(open_pool: OpenPool) -> None:
    """Print half the master's CPU time for a round trip of each size."""
    dataset = stand_in({"digest": "", "columns": ["x"], "levels": [None], "classes": "ab"}, 2)

    def plan(n_bytes: int) -> Any:
        yield [Echo(np.ones(n_bytes, np.uint8))]
        return {}

    def each(n_bytes: int, n_trips: int) -> float:
        graphs = (Graph("", dataset, plan(n_bytes), {}) for _ in range(n_trips))
        start = time.process_time()
        dispatch(Scheduler(graphs, MemoryLedger()), crew.slots, threading.Event(), lambda: None)
        return (time.process_time() - start) / n_trips

    with open_pool([]) as crew:
        # The least of many batches, as a master that waits for a busy core spins meanwhile.
        rounds = [[each(n_bytes, 4) / 2 for n_bytes in PROBE_BYTES] for _ in range(100)]
    print(json.dumps(np.min(rounds, axis=0).tolist()))


class _AtOnce(Executor):
    def submit(self, function: Callable[..., Any], /, *given: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*given))
        return future


class Simulation:
    def __init__(self, replay: Replay, n_ranks: int, transport: Transport) -> None:
        self._replay, self._n_ranks, self._transport = replay, n_ranks, transport
        self._now = self._computing = 0.0
        self._spent: dict[str, float] = defaultdict(float)
        self._idle = deque(set() for _ in range(n_ranks - 1))  # each is the data sets that it has
        self._arrivals: list[tuple[float, int, set[str], Ticket, bytes]] = []
        self._serials = count()

    def _charge(self, purpose: str, seconds: float) -> None:
        self._now += seconds
        self._spent[purpose] += seconds

    @contextmanager
    def _doing(self, purpose: str) -> Iterator[None]:
        start = time.thread_time()
        yield
        self._charge(purpose, time.thread_time() - start)

    def _send(self, scheduler: Scheduler) -> bool:
        with self._doing("scheduling"):
            if (ticket := scheduler.next_ticket()) is None:
                return False
            n_bytes = len(pickle.dumps(ticket.order, 5))
        self._charge("messages", self._transport(n_bytes))
        rank, order = self._idle.popleft(), ticket.order
        if order.dataset is not None:
            rank.add(order.digest)
        if order.digest in rank:
            seconds, message = self._replay.answer(ticket)
        else:
            seconds, message = 0.0, pickle.dumps(Report(Status.LACKS_DATA, {}))
        self._computing += seconds
        arrival = self._now + POLL_SECONDS + seconds
        heapq.heappush(self._arrivals, (arrival, next(self._serials), rank, ticket, message))
        return True

    def _receive(self, scheduler: Scheduler) -> None:
        arrival, _, rank, ticket, message = heapq.heappop(self._arrivals)
        self._now = max(self._now, arrival)
        self._charge("messages", self._transport(len(message)))
        with self._doing("scheduling"):
            scheduler.receive(ticket, pickle.loads(message))
        self._idle.append(rank)

    def run(self, output: Path) -> str:
        design, progress = self._replay.design, Progress(0, 0, 0)
        writer = Writer(output, lambda: None, _AtOnce(), clock=lambda: self._now)
        writer.begin({"job": design.description, "environments": []})
        graphs = graphs_in_order(design, len(self._idle))
        scheduler = Scheduler(graphs, Books(design, writer, progress))
        while True:
            while self._idle and self._send(scheduler):
                pass
            if not self._arrivals:
                break
            with self._doing("commits"):
                writer.tick()
            self._receive(scheduler)
        with self._doing("commits"):
            writer.flush()
        assert progress.n_finished == design.description["runs"]
        stored, serving = self._now, dict(self._spent)
        sync_seconds().clear()
        with self._doing("merge"):
            writer.conclude()
            writer.remove_parts()
        merged, ideal = self._now + sum(sync_seconds()), self._computing / self._n_ranks
        costs = ", ".join(f"{purpose} {seconds:.1f} s" for purpose, seconds in serving.items())
        return (
            f"{self._n_ranks} ranks are {ideal / stored:.1%} busy to the last commit at "
            f"{stored:.1f} s, and {ideal / merged:.1%} to the end of the merge at {merged:.1f} s.\n"
            f"  {progress.n_finished:,} runs, {self._computing / 3600:.2f} core hours, "
            f"{output.stat().st_size / 1e6:,.0f} MB. The master: {costs}; "
            f"it saturates at {self._computing / sum(serving.values()):.0f} ranks."
        )


@cache
def sync_seconds() -> list[float]:
    """How long each wait for the disk has lasted."""
    waits: list[float] = []

    @around("os.fsync")
    def _(fsync: Any, descriptor: int) -> None:
        start = time.monotonic()
        fsync(descriptor)
        waits.append(time.monotonic() - start)

    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--ranks", type=int, nargs="+", default=[256])
    parser.add_argument("--probe", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.probe:
        mpi.MOST_RANKS_WITH_COMPUTING_MASTER = 0
        launch(probe_transport, 1, threading.Event())
        return
    probe = command(options.results, "--probe", ranks=2, program=("-m", __spec__.name))
    transport = Transport(json.loads(subprocess.check_output(probe)))
    for n_bytes in PROBE_BYTES:
        print(f"A message of {n_bytes:,} bytes costs the master {1e6 * transport(n_bytes):.0f} us.")
    replay = Replay(options.results, options.repeats)
    for n_ranks in options.ranks:
        with tempfile.TemporaryDirectory() as folder:
            print(Simulation(replay, n_ranks, transport).run(Path(folder, "out.h5")), flush=True)


if __name__ == "__main__":
    main()
