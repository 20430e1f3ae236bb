"""`distevo submit` and the scripts in slurm/ on a real SLURM of two nodes."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.launching import BIN, distevo, stored_bits

SCRIPTS = Path(__file__).parents[2] / "slurm"
AWKWARD = """a b 'c' "d" $HOME `e` %j #f \\g"""


def call(*words, **options):
    return subprocess.check_output([str(word) for word in words], text=True, timeout=60, **options)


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


@pytest.fixture(scope="module")
def endless(write_job, short):
    return write_job(repeats=2, gen=1_000_000)


@pytest.fixture(scope="module", autouse=True)
def two_minutes(endless):
    """It runs beside the other tests, as it must wait for SLURM's own clock."""
    output = endless.with_name("out.h5")
    return submit(endless, output, "--time=2", ranks=1), output


@pytest.fixture(autouse=True)
def _cancel_leftovers(two_minutes):
    yield
    for number in set(call("squeue", "-h", "-o", "%i").split()) - {two_minutes[0].id}:
        call("scancel", number)


def test_a_warned_job_requeues_and_gives_the_bits_of_a_local_run(long, tmp_path):
    output = tmp_path / AWKWARD / "out.h5"
    job = submit(long.job, output, f"--sbatch=--comment={AWKWARD}", ranks=3)
    job.until_computing()
    job.warn()
    assert (job["NodeList"], job["Comment"]) == ("h[1-2]", AWKWARD)
    job.restart()
    job.ends_as("COMPLETED", restarts=1)
    assert re.search(r"Workers: 3\..*Stopped.*Workers: 3\..*Done", job.log, re.DOTALL)
    assert stored_bits(output) == long.bits


def test_requeues_are_bounded(endless, tmp_path):
    job = submit(endless, tmp_path / "out.h5", "--max-requeues=1")
    job.until_computing()
    job.warn()
    job.restart()
    job.until_computing(start=2)
    job.warn()
    job.ends_as("FAILED", restarts=1)
    assert os.waitstatus_to_exitcode(int(job["exit_code"])) == 75
    assert "No requeues are left" in job.log


def test_a_cancelled_job_saves_and_stays_cancelled(endless, tmp_path):
    job = submit(endless, tmp_path / "out.h5")
    job.until_computing()
    call("scancel", job.id)
    job.ends_as("CANCELLED")
    assert "Stopped" in job.log


def test_a_job_cancelled_just_before_its_requeue_stays_cancelled(endless, tmp_path):
    overtake = 'scontrol() { scancel "$SLURM_JOB_ID"; command scontrol "$@"; echo asked; }'
    job = submit(endless, tmp_path / "out.h5", "--setup", "trap '' TERM", "--setup", overtake)
    job.until_computing()
    job.warn()
    job.ends_as("CANCELLED")
    assert "asked" in job.log


def test_a_dead_rank_ends_the_job(endless, tmp_path):
    job = submit(endless, tmp_path / "out.h5")
    job.until_computing()
    _, first, *_ = call("/run/on-host", "h2", "scontrol", "listpids", f"{job.id}.0").splitlines()
    os.kill(int(first.split()[0]), signal.SIGKILL)
    job.ends_as("FAILED")
    assert "h2: task 1: Killed" in job.log


def plain(script, job, output):
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    words = "sbatch", "--ntasks-per-node=1", SCRIPTS / script, job, "-o", output
    return Job(call(*words, env=env, cwd=output.parent))


@pytest.mark.parametrize("script", ["mpich.sbatch", "openmpi.sbatch"])
def test_the_plain_scripts_give_the_bits_of_a_local_run(script, short, tmp_path):
    job = plain(script, short.job, tmp_path / "out file.h5")
    job.ends_as("COMPLETED")
    assert "Workers: 2." in job.log
    assert stored_bits(tmp_path / "out file.h5") == short.bits


def test_a_bad_job_is_not_requeued(tmp_path):
    job = plain("mpich.sbatch", tmp_path / "missing.toml", tmp_path / "out.h5")
    job.ends_as("FAILED")
    assert os.waitstatus_to_exitcode(int(job["exit_code"])) == 2


def test_a_two_minute_limit_brings_a_checkpoint_and_a_requeue(two_minutes):
    job, output = two_minutes
    job.until(lambda: job["RestartCnt"] != "0")
    call("scancel", job.id)
    assert re.search(r"Workers: 1\..*limit is near.*Stopped.*Requeue 1 ", job.log, re.DOTALL)
    assert list(output.with_name("out.h5.parts").glob("run-*.h5"))
