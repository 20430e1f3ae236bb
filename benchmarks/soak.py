"""Kill a study's master or a worker with SIGKILL again and again, and check what is left.

    python -m benchmarks.soak [--kills 200] [--seed 0] [--job JOB.toml]

The kinds of moment take turns. Each launch resumes the last on another number of ranks, under a
real mpiexec. When a study ends it is compared with an uninterrupted one, and a new one begins.
Where the kills land depends on the seed and on timing. The exit code is 1 if anything was damaged.
"""

import argparse
import ctypes
import faulthandler
import fcntl
import json
import os
import random
import select
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import distevo
from distevo import cli
from distevo.store.files import committed_files
from distevo.store.format import ORDER
from tests.launching import command, stored_bits
from tests.runtime.faults import around, around_slices, hurry
from tests.runtime.rig import Rig, start_times

RANKS = (None, 1, 2, 3, 4)

# Importing takes most of a launch's time. So the launcher starts only this, which hands its
# environment and its channels to a fork of the soak, and ends as that fork does.
STAND_IN = """
import json, os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
channels = [1, 2] + [int(os.environ[name]) for name in ["PMI_FD"] if name in os.environ]
socket.send_fds(link, [b"!"], channels)
link.sendall(json.dumps([dict(os.environ), sys.argv[2:]]).encode() + b"\\n")
os._exit(code[0]) if (code := link.recv(1)) else os.kill(os.getpid(), 9)
"""

MOMENTS = {
    "master at a random time": 1,
    "worker at a random time": 1,
    "worker after a slice": 30,
    "master in mid-write": 400,
    "master before a rename": 8,
    "master after a rename": 8,
    "master between deletions": 4,
    "master between TSEA's stages": 2,
    "master in the final merge": 1,
}
"""For each, the latest occasion that a kill may be set for."""


class Kill(NamedTuple):
    moment: str
    rank: int
    occasion: int
    seconds: float
    folder: str

    def arm(self) -> None:
        """In the victim, before the command starts."""
        occasions = count(1)

        def occur() -> None:
            if next(occasions) == self.occasion:
                Path(self.folder, "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        def before(original: Any, *given: Any, **named: Any) -> Any:
            occur()
            return original(*given, **named)

        def after(original: Any, *given: Any, **named: Any) -> Any:
            return before(lambda result: result, original(*given, **named))

        def between_stages(original: Any, scheduler: Any, owner: Any, tasks: Any) -> None:
            if tasks[0].stage == "main" and owner.stages:
                occur()
            original(scheduler, owner, tasks)

        if "random time" in self.moment:
            threading.Timer(self.seconds, occur).start()
        elif "slice" in self.moment:
            around_slices(lambda compute, *_: after(compute))
        else:
            name, wrapper = {
                "in mid-write": ("distevo.store.files._Stream.write", before),
                "before a rename": ("pathlib.Path.replace", before),
                "after a rename": ("distevo.store.files._sync_folder", before),
                "between deletions": ("pathlib.Path.unlink", after),
                "between TSEA's stages": (
                    "distevo.runtime.scheduler.Scheduler._queue",
                    between_stages,
                ),
                "in the final merge": ("distevo.store.writer.merge_archives", before),
            }[self.moment.removeprefix("master ")]
            around(name)(wrapper)


def journal_commits(journal: Path) -> None:
    """Have the master note each run once it is committed, to hold the files against later."""

    @around("distevo.store.writer.Writer._write_batch")
    def _(write: Any, writer: Any, header: Any, records: Any, *rest: Any) -> None:
        write(writer, header, records, *rest)
        with journal.open("a") as lines:
            lines.writelines(f"{json.dumps([r[f'runs/{c}'] for c in ORDER])}\n" for r in records)


class Rank(socketserver.StreamRequestHandler):
    """Runs in a fork, as the process that a stand-in was started for."""

    def handle(self) -> None:
        _, channels, _, _ = socket.recv_fds(self.request, 1, 3)
        environment, (order, *arguments) = json.loads(self.rfile.readline())
        os.dup2(channels[0], 1)
        os.dup2(channels[1], 2)
        os.environ.update(environment | {"PMI_FD": str(channels[-1])})
        self._die_with_stand_in()
        faulthandler.enable()
        kill = Kill(*json.loads(order))
        hurry()
        journal_commits(Path(kill.folder, "journal"))
        if kill.rank == int(os.environ.get("PMI_RANK", 0)):
            kill.arm()
        sys.argv[1:], code = arguments, 1
        try:
            cli.main()
        except SystemExit as end:
            code = int(end.code or 0)
        except BaseException:
            traceback.print_exc()
        if mpi := sys.modules.get("mpi4py.MPI"):
            mpi.Finalize()
            # MPICH takes leave of its launcher in an exit handler, which a fork would skip.
            ctypes.CDLL(None)["__cxa_finalize"](None)
        self.wfile.write(bytes([code]))

    def _die_with_stand_in(self) -> None:
        """Through SIGIO, which is fatal on Linux: no thread can run while MPI is starting."""
        fcntl.fcntl(self.request, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self.request, fcntl.F_SETFL, os.O_ASYNC)
        if select.select([self.request], [], [], 0)[0]:
            os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def serving_forks(address: Path) -> Iterator[None]:
    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        request_queue_size = 16

    with Server(str(address), Rank) as server:
        if not (pid := os.fork()):
            server.serve_forever(poll_interval=0.02)  # which also reaps the dead
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def is_readable(path: Path) -> bool:
    try:
        stored_bits(path)
    except (OSError, KeyError, RuntimeError):
        return False
    return True


class Soak:
    def __init__(self, folder: Path, job: Path, seed: int) -> None:
        self._folder, self._job, self._random = folder, job, random.Random(seed)
        self._ranks: int | None = None
        self.kills: Counter[str] = Counter()
        self.damage = dict.fromkeys(("unreadable files", "lost results", "differing studies"), 0)
        distevo.run(job, folder / "straight.h5", workers=1)  # which also loads the kernels
        self._straight = stored_bits(folder / "straight.h5")

    def study(self, n_kills: int) -> None:
        """Bring one study to its end, with kills until there have been `n_kills` in all."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        output, journal, committed = folder / "out.h5", folder / "journal", {}
        journal.touch()
        while self._is_killed(output, armed=self.kills.total() < n_kills):
            self.damage["unreadable files"] += sum(not is_readable(p) for p in folder.rglob("*.h5"))
            earlier, committed = committed, start_times(output) if committed_files(output) else {}
            noted = {tuple(json.loads(line)) for line in journal.read_text().split("\n")[:-1]}
            self.damage["lost results"] += len(noted - committed.keys())
            self.damage["lost results"] += len(earlier.items() - committed.items())
        self.damage["lost results"] += len(committed.items() - start_times(output).items())
        self.damage["differing studies"] += stored_bits(output) != self._straight

    def _is_killed(self, output: Path, armed: bool) -> bool:
        draw = self._random
        moment = min(draw.sample(list(MOMENTS), len(MOMENTS)), key=self.kills.__getitem__)
        counts = RANKS[2:] if moment.startswith("worker") else RANKS
        self._ranks = ranks = draw.choice([count for count in counts if count != self._ranks])
        rank = draw.randrange(1, ranks or 1) if moment.startswith("worker") else 0
        occasion = draw.randint(1, MOMENTS[moment]) if armed else 0
        kill = Kill(moment, rank, occasion, draw.uniform(0, 1), str(output.parent))
        program = "-IS", "-c", STAND_IN, self._folder / "forks", json.dumps(kill)
        words = command("run", self._job, "-o", output, ranks=ranks, program=program)
        done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
        if (mark := output.with_name("killed")).exists():
            mark.unlink()
            self.kills[moment] += 1
            return True
        if done.returncode:
            log = done.stderr[-4000:] + done.stdout
            sys.exit(f"A launch on {ranks} ranks failed before its kill ({moment}):\n{log}")
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--job", type=Path, help="a job of a second or so [default: EDD and TSEA]")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, n_studies = Path(name), 0
        soak = Soak(folder, options.job or Rig(folder).job, options.seed)
        with serving_forks(folder / "forks"):
            while soak.kills.total() < options.kills:
                soak.study(options.kills)
                n_studies += 1
    totals = {"kills": soak.kills.total(), "studies": n_studies}
    for name, number in (dict(sorted(soak.kills.items())) | totals | soak.damage).items():
        print(f"{number:5} {name}")
    sys.exit(any(soak.damage.values()))


if __name__ == "__main__":
    main()
