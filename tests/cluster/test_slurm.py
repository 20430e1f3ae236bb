"""`distevo submit` and the scripts in slurm/ on a real SLURM of two nodes."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.jobs import Job, call, submit
from tests.launching import BIN, command, distevo, stored_bits

SCRIPTS = Path(__file__).parents[2] / "slurm"
AWKWARD = """a b 'c' "d" $HOME `e` %j #f \\g"""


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


def rank_on(host, job):
    _, first, *_ = call("/run/on-host", host, "scontrol", "listpids", f"{job.id}.0").splitlines()
    return int(first.split()[0])


def test_a_job_whose_rank_is_killed_completes(long, tmp_path):
    job = submit(long.job, tmp_path / "out.h5")
    job.until_computing()
    os.kill(rank_on("h2", job), signal.SIGKILL)
    job.ends_as("COMPLETED")
    assert re.search("h2: task 1: Killed.*Restart 1 .*suspects.*Done", job.log, re.DOTALL)
    assert stored_bits(tmp_path / "out.h5") == long.bits


def test_an_array_of_shards_merges_to_the_bits_of_one_run(short, tmp_path):
    words = "submit", short.job, "-o", tmp_path / "out.h5", f"--sbatch=--chdir={tmp_path}"
    _, merge = distevo(*words, "--shards=3", "--tasks=2").stdout.splitlines()
    Job(merge).ends_as("COMPLETED")
    assert stored_bits(tmp_path / "out.h5") == short.bits


def test_a_sites_variables_override_no_option_and_export_none_drops_no_setup(short, tmp_path):
    site = {"SBATCH_TIMELIMIT": "7", "SBATCH_PARTITION": "absent", "SBATCH_EXPORT": "NONE"}
    words = "submit", short.job, "-o", tmp_path / "out.h5", f"--sbatch=--chdir={tmp_path}"
    words += "--tasks=1", "--time=9", "--partition=debug", "--setup=export LOADED=yes"
    words += (
        f"--setup=export SLURM_CONF={os.environ['SLURM_CONF']}",
        "--program=sh -c 'echo $LOADED'",
    )
    job = Job(distevo(*words, env=site).stdout)
    job.ends_as("COMPLETED")
    assert (job["TimeLimit"], job.log) == ("9:00", "yes\n")


def test_in_an_interactive_shell_it_runs_alone_or_under_a_launcher(short, tmp_path):
    run = shlex.join(command("run", short.job))
    lines = "[ -t 0 ] || exit 0; "  # Only the first task gets the terminal.
    lines += f"{run} -o alone.h5 --workers 3 && srun --overlap --mpi=pmi2 {run} -o ranks.h5; exit"
    shell = shlex.join(["srun", "--ntasks=2", "--pty", "bash", "-c", lines])
    log = call("script", "--quiet", "--return", "--command", shell, os.devnull, cwd=tmp_path)
    assert re.findall(r"Workers: (\d)", log) == ["3", "2"]
    assert stored_bits(tmp_path / "alone.h5") == stored_bits(tmp_path / "ranks.h5") == short.bits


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


@pytest.mark.parametrize("victims", ["slurmd", "every process", "and then the master"])
def test_a_job_whose_node_fails_completes_on_the_other(victims, long, tmp_path):
    """It comes last, as the node must be free of other jobs."""
    # The ranks wait in the first step, so that it is SLURM that ends it.
    wait = "sh -c '[ $SLURM_STEP_ID != 0 ] || { echo Waiting; sleep 600; }; exec \"$@\"' sh"
    options = [f"--program={wait} {BIN}/distevo"] if victims == "slurmd" else []
    job = submit(long.job, tmp_path / "out.h5", *options)
    job.until(lambda: "Waiting" in job.log or "Workers:" in job.log)
    slurmd = Path("/run/slurm/h2.pid").read_text()
    pids = (slurmd if victims == "slurmd" else call("ip", "netns", "pids", "h2")).split()
    # MPI aborts a master that was reading from the dead rank, and SLURM never closes that step.
    pids += [rank_on("h1", job)] if victims == "and then the master" else []
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    try:
        job.ends_as("COMPLETED")
    finally:
        subprocess.run(["/run/on-host", "h2", "slurmd", "-c"], check=True)
        job.until(lambda: call("sinfo", "-h", "-n", "h2", "-o", "%t").strip() == "idle")
    assert re.search(r"nodes left are h1\..*Done", job.log, re.DOTALL)
    assert stored_bits(tmp_path / "out.h5") == long.bits
