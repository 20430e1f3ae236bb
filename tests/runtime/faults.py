"""The command line with faults injected: `python faults.py FOLDER 'hurry hold=40' run ...`.

Each fault is a method of `Faults`, and leaves what it observes in FOLDER.
"""

import errno
import fcntl
import hashlib
import json
import os
import random
import resource
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch


def own_rank():
    return int(os.environ.get("PMI_RANK") or os.environ.get("PMIX_RANK", 0))


def around(name):
    """Replace what `name` names by the decorated function, which is given the original first."""

    def replace(wrapper):
        original = resolve_name(name)
        patch(name, lambda *given, **named: wrapper(original, *given, **named)).start()

    return replace


def around_slices(wrapper):
    """Wrap the slices of a study's tasks, and not those that only load the kernels."""

    @around("distevo.methods.tasks.TypedTask.work")
    def _(work, task, dataset, state, should_pause):
        def compute():
            return work(task, dataset, state, should_pause)

        is_warm_up = dataset.classes == ("a", "b", "c")
        return compute() if is_warm_up else wrapper(compute, task, state)


def hurry():
    """Make a tiny study behave as a long one: a slice a generation, and constant writing."""
    for name, value in {
        "evolution.search.WORK_BETWEEN_PAUSES": 1,
        "runtime.scheduler.SLICE_SECONDS": 0,
        "runtime.scheduler.BATCH_SECONDS": 0,
        "store.writer.COMMIT_SECONDS": 0.03,
        "store.writer.CHECKPOINT_SECONDS": 0,
        "store.writer.FAN_IN": 3,
        "cli.progress.LOG_SECONDS": 0,
    }.items():
        patch(f"distevo.{name}", value).start()


class Faults:
    def __init__(self, folder, stop):
        self._folder, self._stop = folder, stop

    hurry = staticmethod(hurry)

    def _note(self, name, line):
        with (self._folder / name).open("a") as notes:
            notes.write(f"{line}\n")

    def impatient(self):
        """Give up on a silent or stuck rank within seconds."""
        for name, value in {
            "ranks.HEARTBEAT_SECONDS": 0.1,
            "ranks.EXIT_SECONDS": 2,
            "pool.SILENCE_SECONDS": 3,
            "dispatch.PAUSE_SECONDS": 2,
        }.items():
            patch(f"distevo.runtime.{name}", value).start()

    def delay(self):
        @around_slices
        def _(compute, task, state):
            time.sleep(random.uniform(0, 0.005))
            return compute()

    def trace(self):
        """Note which task each slice is of, and the state that it starts from."""

        @around_slices
        def _(compute, task, state):
            names = sorted(name for name in state or {} if not name.startswith("timings/"))
            start = hashlib.sha256(b"".join(state[name].tobytes() for name in names)).hexdigest()
            self._note("slices", f"{task.run.key(task.stage)} {task.method.settings} {start}")
            return compute()

    def hold(self, n_slices):
        """After so many slices, wait inside the next for a signal or for the file `release`."""
        count = iter(range(int(n_slices)))

        @around_slices
        def _(compute, task, state):
            if next(count, None) is None:
                self._note("held", own_rank())
                while not (self._stop.is_set() or (self._folder / "release").exists()):
                    time.sleep(0.05)
            return compute()

    def stall_warm_up(self):
        """Never end the warm-up, as if the compiler were very slow."""

        @around("distevo.runtime.warmup._run_once")
        def _(*_):
            self._note("held", own_rank())
            time.sleep(1000)

    def raise_in_task(self):
        @around_slices
        def _(compute, task, state):
            if (task.run.method, task.method.neu, task.run.split.repeat) == ("edd", 3, 1):
                raise UnicodeDecodeError("injected", b"", 0, 1, "in a task")
            return compute()

    def raise_in_master(self):
        @around("distevo.store.writer.Writer.tick")
        def _(tick, writer, is_stopping):
            if (self._folder / "held").exists():
                raise ZeroDivisionError("in the master")
            tick(writer, is_stopping)

    def fill_disk(self):
        """No file can grow past 10 kB once three runs are committed."""
        committed = []

        @around("distevo.store.writer.write_records")
        def _(write, file, records):
            if len(committed) >= 3:
                resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
            write(file, records)
            committed.extend(records)

    def refuse_locks(self):
        for name in ("flock", "lockf"):
            patch.object(fcntl, name, side_effect=OSError(errno.ENOLCK, "No locks")).start()

    def signal_early(self):
        os.kill(os.getpid(), signal.SIGUSR1)

    def enlarge_results(self, n_values):
        import numpy as np

        patch("distevo.runtime.transport._MOST_PIECE_BYTES", 7_000_001).start()

        @around_slices
        def _(compute, task, state):
            done, result = compute()
            return done, result | {"probabilities/value": np.arange(float(n_values))}

    def count_threads(self):
        @around_slices
        def _(compute, task, state):
            import numba
            import threadpoolctl

            pools = {p["internal_api"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}
            self._note("threads", json.dumps(pools | {"numba": numba.config.NUMBA_NUM_THREADS}))
            return compute()


def main():
    from distevo import cli

    folder, faults = Path(sys.argv.pop(1)), sys.argv.pop(1).split()
    (folder / f"pid-{own_rank()}").write_text(str(os.getpid()))
    run = import_module("distevo.cli.run")  # `cli.run` is the command
    stop_on_signals = run.stop_on_signals

    # The faults come only now, as the command must set its threads up before NumPy loads.
    def inject():
        stop = stop_on_signals()
        for fault in faults:
            name, *arguments = fault.split("=")
            getattr(Faults(folder, stop), name)(*arguments)
        return stop

    run.stop_on_signals = inject
    cli.main()


if __name__ == "__main__":
    main()
