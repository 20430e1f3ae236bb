"""Ranks that die or freeze, and tasks that kill them: the study always comes to its end."""

import os
import re
import signal

import pytest

import distevo
from tests import launching
from tests.launching import ULFM
from tests.runtime.rig import N_RUNS, ending, start_times, wait_until

KILLING_LOSS = """
import os, signal, sys

def loss(y, prediction):
    if prediction.std(axis=0).max() > 1e-9:  # The master tries it on constants first.
        if {kills_rank} and sys.argv[0].endswith("isolation.py"):
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    return 1.0
"""
BAD_DATA = """
[[data]]
path = "rings.csv"
name = "bad"
loss = "killing:loss"
population = 100
"""


def add_killing_data(rig, kills_rank=False):
    (rig.folder / "killing.py").write_text(KILLING_LOSS.format(kills_rank=kills_rank))
    rig.job.write_text(rig.job.read_text() + BAD_DATA)
    rig.edit("repeats = 3", "repeats = 1")
    rig.edit("vary = { neu = [2, 3] }", "vary = { neu = [2] }")
    rig.edit("vary = { alpha2 = [1.0, 1.5] }", "")


def assert_only_the_bad_runs_failed(rig):
    study = distevo.load(rig.output)
    assert list(study.runs["dataset"]) == ["rings"] * 2
    assert sum(len(failure["runs"]) for failure in study.failures) == 2
    for failure in study.failures:
        assert re.match("Killed: .* twice.* signal 9", failure["traceback"])
        assert all(run.startswith("bad, ") for run in failure["runs"])


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("launch", [{}, pytest.param({"mpiexec": ULFM}, marks=pytest.mark.slow)])
def test_a_frozen_worker_has_its_task_done_elsewhere(rig, straight, launch):
    with rig.held("impatient hold=1", ranks=3, n_held=2, **launch) as process:
        os.kill(frozen := rig.pid(max(map(int, rig.notes("held")))), signal.SIGSTOP)
        (rig.folder / "release").touch()
        code, log = ending(process)
    assert code == 0, log
    assert re.search(r"rank \d on \S+ has been silent for 3 s. Another worker will compute", log)
    assert rig.bits() == straight
    wait_until(lambda: not is_alive(frozen))


@pytest.mark.slow
def test_a_long_task_sends_heartbeats_and_shows_in_the_status(rig, straight):
    with rig.held("impatient hold=0", ranks=2) as process:
        row = r"^ *rank 1 on \S+ +rings, \w+, .* repeat \d, fold 0 +\w+ +1 +0:00:(0[5-9]|[1-9]\d)$"
        wait_until(lambda: re.search(row, launching.distevo("status", rig.output).stdout, re.M))
        (rig.folder / "release").touch()
        code, log = ending(process)
    assert (code, "silent" in log) == (0, False)
    assert rig.bits() == straight


@pytest.mark.slow
def test_a_stop_signal_is_obeyed_while_a_worker_is_frozen(rig):
    with rig.held("impatient hold=0", ranks=2) as process:
        os.kill(rig.pid(1), signal.SIGSTOP)
        process.send_signal(signal.SIGUSR1)
        code, log = ending(process)
    assert (code, "Stopped: " in log) == (75, True), log


@pytest.mark.parametrize("ranks", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_a_stop_signal_does_not_wait_for_the_compiler(rig, ranks):
    with rig.held("stall_warm_up", ranks, n_held=1) as process:
        process.terminate()
        code, log = ending(process)
    assert (code, f"Stopped: 0 of {N_RUNS} runs" in log) == (75, True), log


@pytest.mark.slow
def test_under_ulfm_the_master_outlives_every_worker(rig, straight):
    with rig.held("hold=1", ranks=3, n_held=2, mpiexec=ULFM) as process:
        for rank in (1, 2):
            os.kill(rig.pid(rank), signal.SIGKILL)
        code, log = ending(process)
    assert (code, log.count("has died. Another worker")) == (0, 2), log
    assert rig.bits() == straight


@pytest.mark.slow
def test_under_ulfm_the_workers_end_with_their_master(rig):
    with rig.held("hold=1", ranks=3, n_held=2, mpiexec=ULFM) as process:
        os.kill(rig.pid(0), signal.SIGKILL)
        code, log = ending(process)
    assert (code != 0, "the master has died" in log) == (True, True), log


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [None, 3])
def test_tasks_that_kill_their_rank_cost_one_launch(rig, ranks):
    add_killing_data(rig)
    rig.run(ranks=ranks, code=9 if ranks else -9)
    assert re.search("In flight when.*bad, ", launching.distevo("status", rig.output).stdout, re.S)
    assert re.search(r"These suspects .*:\n  bad, ", rig.run(ranks=ranks, code=1))
    assert_only_the_bad_runs_failed(rig)
    finished = start_times(rig.output)
    rig.run(ranks=ranks, code=1)  # It tries them again, and no longer dies of it.
    assert start_times(rig.output) == finished


@pytest.mark.slow
def test_under_ulfm_tasks_that_kill_their_rank_cost_no_launch(rig):
    add_killing_data(rig)
    rig.run(ranks=3, mpiexec=ULFM, code=1)
    assert_only_the_bad_runs_failed(rig)


@pytest.mark.slow
def test_if_a_child_takes_its_rank_with_it_the_others_are_done_by_the_third_launch(rig):
    add_killing_data(rig, kills_rank=True)
    for _ in range(3):
        rig.run(ranks=3, code=9)
    assert list(distevo.load(rig.output).runs["dataset"]) == ["rings"] * 2
