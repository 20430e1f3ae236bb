"""A tiny study in a folder of its own, and the ways to launch, watch and check it."""

import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import distevo
from distevo.store.files import parts_folder
from distevo.store.format import ORDER
from distevo.store.reader import Reader
from tests import launching

N_RUNS = 12
JOB = """
repeats = 3

[[data]]
path = "rings.csv"
population = 20
gen = 8
stall = 0

[[method]]
name = "edd"
vary = { neu = [2, 3] }

[[method]]
name = "tsea"
unit = "sigmoid"
vary = { alpha2 = [1.0, 1.5] }
"""
PATIENCE_SECONDS = 120
"""Only a test that is failing waits this long."""


class Rig:
    def __init__(self, folder):
        self.folder, self.job, self.output = folder, folder / "job.toml", folder / "out.h5"
        self.data, self.parts = folder / "rings.csv", parts_folder(self.output)
        self.job.write_text(JOB)
        points = np.random.default_rng(0).random((60, 3)).round(4)
        rows = (f"{x},{y},{z},ring{int(2 * np.hypot(x, y))}\n" for x, y, z in points)
        self.data.write_text("x,y,z,class\n" + "".join(rows))

    def edit(self, old, new, path=None):
        text = (path := path or self.job).read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))

    def _program(self, faults):
        return Path(__file__).with_name("faults.py"), self.folder, faults

    def run(self, faults="", **launch):
        """Launch the study, and return its messages once it has ended with the expected code."""
        arguments = "run", self.job, "-o", self.output
        return launching.distevo(*arguments, program=self._program(faults), **launch).stderr

    def run_here(self, **options):
        return distevo.run(self.job, self.output, workers=1, **options)

    def interrupt(self, step):
        """Run the study up to this step of its writer."""
        interruption = patch(f"distevo.store.writer.Writer.{step}", side_effect=KeyboardInterrupt)
        with interruption, suppress(KeyboardInterrupt):
            self.run_here()
        assert self.parts.exists()

    @contextmanager
    def held(self, faults, ranks=None, n_held=None, **launch):
        """Launch the study, and yield its process once the fault `hold` has caught the ranks."""
        (self.folder / "held").unlink(missing_ok=True)
        arguments = "run", self.job, "-o", self.output, "--workers", 1
        words = launching.command(*arguments, ranks=ranks, program=self._program(faults), **launch)
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, process_group=0
        ) as process:
            try:
                n_held = n_held or ranks or 1
                wait_until(lambda: len(self.notes("held")) >= n_held or process.poll() is not None)
                assert process.poll() is None, process.stderr.read()
                yield process
            finally:
                process.terminate()  # Open MPI's launcher then kills its ranks.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                process.kill()  # MPICH's ranks end with their launcher.

    def notes(self, name):
        return path.read_text().splitlines() if (path := self.folder / name).exists() else []

    def pid(self, rank):
        return int(self.notes(f"pid-{rank}")[0])

    def bits(self):
        return launching.stored_bits(self.output)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*.h5*") if path.is_file()}


def start_times(output):
    """When each committed run's slices began, which tells one computation of it from another."""
    with closing(Reader(output)) as reader:
        return {
            run: tuple(reader.record(row, ["timings"])["timings/start_seconds"])
            for row, run in enumerate(zip(*map(reader.column, ORDER), strict=True))
        }


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ending(process):
    """The exit code and the messages."""
    _, messages = process.communicate(timeout=PATIENCE_SECONDS)
    return process.returncode, messages
