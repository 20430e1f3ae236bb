"""Signals, kills, exceptions, a full disk and a second run: none changes a result."""

import fcntl
import os
import re
import signal
import time

import pytest

import distevo
from tests import launching
from tests.runtime.rig import N_RUNS, ending, start_times, wait_until


def test_clean_stops_change_no_bits_and_repeat_no_generation(rig, straight):
    checkpoints = []
    for number, ranks in [(signal.SIGUSR1, 2), (signal.SIGTERM, None), (signal.SIGINT, 2)]:
        with rig.held("hurry trace hold=33", ranks) as process:
            os.killpg(process.pid, number)  # A terminal or a batch system does the same.
            code, log = ending(process)
        assert code == 75, log
        assert f"Stopped: {len(start_times(rig.output))} of {N_RUNS} runs" in log
        checkpoints += rig.parts.glob("run-*.h5")
    assert checkpoints
    rig.run("hurry trace")
    assert rig.bits() == straight
    slices = rig.notes("slices")
    assert len(slices) == len(set(slices)) == sum(map(len, start_times(rig.output).values()))


def test_a_signal_to_one_worker_stops_the_study_with_its_checkpoints_written(rig, straight):
    with rig.held("hold=0", ranks=2) as process:  # No first slice can end a run.
        os.kill(rig.pid(1), signal.SIGTERM)
        assert ending(process)[0] == 75
    stopped = time.time()
    before = start_times(rig.output)
    rig.run_here()
    assert rig.bits() == straight
    after = start_times(rig.output)
    assert any(min(after[run]) < stopped for run in after.keys() - before.keys())


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_signal_during_start_up_stops_before_any_work(rig, ranks):
    assert f"Stopped: 0 of {N_RUNS} runs" in rig.run("signal_early", ranks=ranks, code=75)
    assert not list(rig.folder.glob("out*"))


@pytest.mark.parametrize(("ranks", "victim"), [(None, 0), (2, 1)], ids=["master", "worker"])
def test_a_kill_ends_the_job_and_loses_nothing_committed(rig, straight, ranks, victim):
    with rig.held("hurry hold=75", ranks) as process:
        wait_until(lambda: start_times(rig.output))
        if ranks is None:  # With two ranks, where they are held is up to chance.
            wait_until(lambda: list(rig.parts.glob("run-*.h5")))
        committed = start_times(rig.output)
        os.kill(rig.pid(victim), signal.SIGKILL)
        assert ending(process)[0] not in (0, 2, 75)
    assert len(committed) < N_RUNS
    assert (rig.folder / "out.h5.lock").exists()
    rig.run_here()
    assert rig.bits() == straight
    assert committed.items() <= start_times(rig.output).items()


def test_a_raising_task_is_recorded_and_tried_again_next_time(rig, straight):
    assert "1 failed" in rig.run("raise_in_task", ranks=2, code=1)
    (failure,) = distevo.load(rig.output).failures
    assert failure["runs"] == ["rings, edd, neu=3 gen=8 alpha2=1.0, repeat 1, fold 0"]
    assert "faults.py" in failure["traceback"]
    assert "UnicodeDecodeError" in failure["traceback"]
    others = start_times(rig.output)
    assert len(others) == N_RUNS - 1
    rig.run_here()
    assert rig.bits() == straight
    assert others.items() <= start_times(rig.output).items()


def test_a_master_exception_ends_ranks_that_are_deep_in_a_task(rig, straight):
    assert "ZeroDivisionError: in the master" in rig.run("hold=1 raise_in_master", ranks=2, code=1)
    assert not (rig.folder / "out.h5.lock").exists()
    rig.run_here()
    assert rig.bits() == straight


def test_a_full_disk_is_explained_and_damages_nothing(rig, straight):
    log = rig.run("hurry delay fill_disk", ranks=2, code=1)
    assert "File too large. What was saved before is intact" in log
    assert "Traceback" not in log
    assert not list(rig.parts.glob("*.tmp"))
    committed = start_times(rig.output)
    assert len(committed) >= 3
    rig.run_here()
    assert rig.bits() == straight
    assert committed.items() <= start_times(rig.output).items()


@pytest.mark.slow
def test_a_running_study_can_be_read_but_not_written_with_no_file_locks(rig, straight):
    with rig.held("hurry refuse_locks hold=75") as process, rig.output.open() as output:
        fcntl.flock(output, fcntl.LOCK_EX)  # Any lock of HDF5's own now fails too.
        wait_until(lambda: start_times(rig.output))
        assert "Another run is writing" in rig.run("refuse_locks", code=2)
        assert re.match("Running: [1-9] of 12", launching.distevo("status", rig.output).stdout)
        shown = launching.distevo("show", rig.output, "--csv")
        assert 1 < len(shown.stdout.splitlines()) < 1 + N_RUNS
        (rig.folder / "release").touch()
        assert ending(process)[0] == 0
    assert rig.bits() == straight
