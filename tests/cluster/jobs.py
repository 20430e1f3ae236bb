"""Submitting jobs to the test cluster, and following them."""

import re
import subprocess
import time
from pathlib import Path

from tests.launching import distevo


def call(*words, **options):
    return subprocess.check_output([str(word) for word in words], text=True, timeout=120, **options)


class Job:
    def __init__(self, sbatch_output):
        self.id = re.search(r"Submitted batch job (\d+)", sbatch_output)[1]

    def __getitem__(self, field):
        return call("squeue", "-h", "--states=all", "-j", self.id, "-O", f"{field}:").strip()

    @property
    def log(self):
        path = Path(self["WorkDir"], f"slurm-{self.id}.out")
        return path.read_text() if path.exists() else ""

    def until(self, condition):
        deadline = time.monotonic() + 150
        while not condition():
            assert time.monotonic() < deadline, f"{self['State']}, {self['Reason']}\n{self.log}"
            time.sleep(0.2)

    def until_computing(self, start=1):
        self.until(lambda: self.log.count("Workers:") == start)

    def warn(self):
        """Send now what SLURM sends near the time limit."""
        call("scancel", "--batch", "--signal=USR1", self.id)

    def restart(self):
        """Skip the two minutes for which SLURM holds a requeued job."""
        self.until(lambda: self["State"] == "PENDING")
        # The old step's daemons outlast it, and would remove the sockets of the new one. A node
        # also refuses a job in the second in which it ended it.
        self.until(lambda: f"slurmstepd: [{self.id}." not in call("ps", "-eo", "args"))
        call("scontrol", "update", f"JobId={self.id}", "StartTime=now+2")

    def ends_as(self, state, restarts=0):
        self.until(lambda: self["State"] not in ("PENDING", "RUNNING", "COMPLETING"))
        assert (self["State"], int(self["RestartCnt"])) == (state, restarts), self.log


def submit(job, output, *options, ranks=2):
    folder = f"--sbatch=--chdir={job.parent}"
    size = ("--nodes", min(ranks, 2), "--tasks", ranks)
    return Job(distevo("submit", job, "-o", output, folder, *size, *options).stdout)
