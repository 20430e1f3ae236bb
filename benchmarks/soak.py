"""Kill or freeze the ranks of a study again and again, and check what is left.

    python -m benchmarks.soak kill   [--count 500] [--seed 0] [--job JOB.toml]
    python -m benchmarks.soak ulfm   [--count 100]
    python -m benchmarks.soak freeze [--count 20] [--silence SECONDS]

`kill` sends SIGKILL to the master or a worker under MPICH, and resumes on another number of ranks.
`ulfm` kills workers under Open MPI with ULFM, and `freeze` sends them SIGSTOP under MPICH. With
these two, each study must end in its first launch. The kinds of moment take turns. Every study is
compared with an uninterrupted one. Where the faults land depends on the seed and on timing. The
exit code is 1 if anything was damaged.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import distevo
from benchmarks.forks import serving_forks
from distevo import cli
from distevo.runtime.messages import SILENCE_SECONDS, Replies
from distevo.store.files import committed_files
from distevo.store.format import ORDER
from tests.launching import ULFM, command, stored_bits
from tests.runtime.faults import around, hurry, own_rank
from tests.runtime.rig import Rig, start_times

EVERY_METHOD = """
data = [{ path = "rings.csv" }]
method = [
    { name = "auto", effort = 0.01 },
    { name = "ea", population = 20, gen = 6 },
    { name = "edd", population = 20, gen = 4, vary = { neu = [2, 3] } },
    { name = "tsea", population = 20, gen = 6, unit = "sigmoid" },
    { name = "tseafs", population = 20, gen = 6 },
    { name = "pareto-es", gen = 12, population = 10, islands = 2, rounds = 2 },
    { name = "mpann", population = 6, gen = 4 },
    { name = "backprop", epochs = 40 },
    { name = "logistic" },
]
"""

RANKS = (None, 1, 2, 3, 4)
MOST_DELAY_SECONDS = 90

WORKER_MOMENTS = {
    "worker at a random time": 1,
    "worker before a slice": 20,
    "worker after a slice": 20,
    "worker while it sends": 20,
}
MOMENTS = WORKER_MOMENTS | {
    "master at a random time": 1,
    "master in mid-write": 400,
    "master before a rename": 8,
    "master after a rename": 8,
    "master between deletions": 4,
    "master between a run's stages": 4,
    "master in the final merge": 1,
}
"""For each, the latest occasion that a fault may be set for."""


class Fault(NamedTuple):
    moment: str
    occasion: int
    seconds: float

    def arm(self, mode: str, folder: Path) -> None:
        """This runs in the victim, before the command starts."""
        occasions = count(1)

        def occur() -> None:
            if next(occasions) == self.occasion:
                (folder / f"fault-{own_rank()}").write_text(self.moment)
                os.kill(os.getpid(), signal.SIGSTOP if mode == "freeze" else signal.SIGKILL)

        def before(original: Any, *given: Any, **named: Any) -> Any:
            occur()
            return original(*given, **named)

        def after(original: Any, *given: Any, **named: Any) -> Any:
            return before(lambda result: result, original(*given, **named))

        def between_stages(original: Any, scheduler: Any, owner: Any, tasks: Any) -> None:
            if owner.stages:
                occur()
            original(scheduler, owner, tasks)

        def while_sending(original: Any, transport: Any, rank: int, message: Any) -> None:
            original(transport, rank, message)
            if isinstance(message, Replies):
                occur()

        def timed(original: Any, *given: Any) -> Any:
            threading.Timer(self.seconds, occur).start()
            return original(*given)

        # A launch that must survive is spared until MPI has started, which takes every rank.
        start = "distevo.cli._run_command" if mode == "kill" else "distevo.runtime.launch._serve"
        name, wrapper = {
            "at a random time": (start, timed),
            "before a slice": ("distevo.runtime.worker.WorkerThread._compute", before),
            "after a slice": ("distevo.runtime.worker.WorkerThread._compute", after),
            "while it sends": ("distevo.runtime.transport.Transport.send", while_sending),
            "in mid-write": ("distevo.store.files._Stream.write", before),
            "before a rename": ("pathlib.Path.replace", before),
            "after a rename": ("distevo.store.files._sync_folder", before),
            "between deletions": ("pathlib.Path.unlink", after),
            "between a run's stages": (
                "distevo.runtime.scheduler.Scheduler._queue",
                between_stages,
            ),
            "in the final merge": ("distevo.store.writer.merge_archives", before),
        }[self.moment.partition(" ")[2]]
        around(name)(wrapper)


def log_commits(log: Path) -> None:
    """Have the master note each run once it is committed, to hold the files against later."""

    @around("distevo.store.writer.Writer._write_batch")
    def _(write: Any, writer: Any, header: Any, records: Any, *rest: Any) -> None:
        write(writer, header, records, *rest)
        with log.open("a") as lines:
            lines.writelines(f"{json.dumps([r[f'runs/{c}'] for c in ORDER])}\n" for r in records)


def run_rank(arguments: list[str]) -> None:
    (mode, folder, faults), sys.argv[1:] = json.loads(arguments[0]), arguments[1:]
    log_commits(Path(folder, "commits"))
    if fault := faults.get(str(own_rank())):
        Fault(*fault).arm(mode, Path(folder))
    cli.main()


def is_readable(path: Path) -> bool:
    try:
        stored_bits(path)
    except (OSError, KeyError, RuntimeError):
        return False
    return True


class Soak:
    def __init__(self, mode: str, folder: Path, job: Path, program: list[Any], seed: int) -> None:
        self._mode, self._folder, self._job, self._program = mode, folder, job, program
        self._random, self._straight = random.Random(seed), stored_bits(folder / "straight.h5")
        self._ranks: int | None = None
        self.faults: Counter[str] = Counter()
        self.damage = dict.fromkeys(("unreadable files", "lost results", "differing studies"), 0)
        self.delays: list[float] = []
        """How much longer than usual each study with a frozen worker took."""

    def resume_after_kills(self, n_faults: int) -> None:
        """Bring one study to its end, with kills until there have been `n_faults` in all."""
        output, committed = self._new_output(), {}
        while self._is_killed(output, is_armed=self.faults.total() < n_faults):
            files = output.parent.rglob("*.h5")
            self.damage["unreadable files"] += sum(not is_readable(path) for path in files)
            earlier, committed = committed, start_times(output) if committed_files(output) else {}
            lines = output.with_name("commits").read_text().split("\n")[:-1]
            noted = {tuple(json.loads(line)) for line in lines}
            self.damage["lost results"] += len(noted - committed.keys())
            self.damage["lost results"] += len(earlier.items() - committed.items())
        self.damage["lost results"] += len(committed.items() - start_times(output).items())
        self.damage["differing studies"] += stored_bits(output) != self._straight
        self.damage["unreadable files"] += len(list(output.parent.glob("*.damaged/*")))

    def outlive_workers(self, n_faults: int) -> None:
        """Run one study in one launch, in which some or all of the workers are lost."""
        draw, is_freezing = self._random, self._mode == "freeze"
        n_workers = draw.randint(1, 3 if is_freezing else 5)
        n_victims = min(draw.randint(1, n_workers + 1), n_workers, n_faults - self.faults.total())
        faults = {
            rank: self._fault(draw.choice(list(WORKER_MOMENTS)))
            for rank in draw.sample(range(1, 1 + n_workers), n_victims)
        }
        usual = self._launch(self._new_output(), 1 + n_workers, {})[1] if is_freezing else 0
        has_faults, seconds = self._launch(output := self._new_output(), 1 + n_workers, faults)
        self.delays += [seconds - usual] if has_faults and is_freezing else []
        self.damage["differing studies"] += stored_bits(output) != self._straight

    def _new_output(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        (folder / "commits").touch()
        return folder / "out.h5"

    def _fault(self, moment: str) -> Fault:
        return Fault(moment, self._random.randint(1, MOMENTS[moment]), self._random.uniform(0, 1))

    def _is_killed(self, output: Path, is_armed: bool) -> bool:
        draw = self._random
        moment = min(draw.sample(list(MOMENTS), len(MOMENTS)), key=self.faults.__getitem__)
        counts = RANKS[2:] if moment in WORKER_MOMENTS else RANKS
        self._ranks = ranks = draw.choice([count for count in counts if count != self._ranks])
        rank = draw.randrange(1, ranks or 1) if moment in WORKER_MOMENTS else 0
        return self._launch(output, ranks, {rank: self._fault(moment)} if is_armed else {})[0]

    def _launch(self, output: Path, ranks: int | None, faults: Any) -> tuple[bool, float]:
        """Returns whether any fault occurred, and how long the launch took."""
        program = *self._program, json.dumps([self._mode, str(output.parent), faults])
        launcher = {"mpiexec": ULFM} if self._mode == "ulfm" else {}
        words = command("run", self._job, "-o", output, ranks=ranks, program=program, **launcher)
        start = time.monotonic()
        done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
        seconds, marks = time.monotonic() - start, list(output.parent.glob("fault-*"))
        for mark in marks:
            self.faults[mark.read_text()] += 1
            mark.unlink()
        if done.returncode and not (marks and self._mode == "kill"):
            log = done.stderr[-4000:] + done.stdout
            sys.exit(f"A launch on {ranks} ranks with {faults} gave {done.returncode}:\n{log}")
        return bool(marks), seconds


def main() -> None:
    counts = {"kill": 500, "ulfm": 100, "freeze": 20}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=counts)
    parser.add_argument("--count", type=int, help="faults in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--job", type=Path, help="a job of a second or so [default: every method]")
    parser.add_argument("--silence", type=float, default=SILENCE_SECONDS, help="before giving up")
    options = parser.parse_args()
    n_faults, n_studies = options.count or counts[options.mode], 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Rig(folder).job.write_text(EVERY_METHOD)
        job = options.job or folder / "job.toml"
        distevo.run(job, folder / "straight.h5", workers=1)
        hurry()
        patch("distevo.cli.progress.LOG_SECONDS", 30).start()
        patch("distevo.runtime.pool.SILENCE_SECONDS", options.silence).start()
        patch("distevo.runtime.warmup._run_once").start()  # The forks inherit the loaded kernels.
        with serving_forks(folder / "forks", run_rank) as program:
            soak = Soak(options.mode, folder, job, program, options.seed)
            study = soak.resume_after_kills if options.mode == "kill" else soak.outlive_workers
            while soak.faults.total() < n_faults:
                study(n_faults)
                n_studies += 1
                print(f"{soak.faults.total()} faults so far: {soak.damage}", file=sys.stderr)
    totals = {"faults": soak.faults.total(), "studies": n_studies}
    if soak.delays:
        totals["seconds of delay at most"] = round(max(soak.delays))
        soak.damage["late studies"] = sum(delay > MOST_DELAY_SECONDS for delay in soak.delays)
    for name, number in (dict(sorted(soak.faults.items())) | totals | soak.damage).items():
        print(f"{number:5} {name}")
    sys.exit(any(soak.damage.values()))


if __name__ == "__main__":
    main()
