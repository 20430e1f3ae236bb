"""What may change between launches, and what may not."""

import shutil
from unittest.mock import patch

import h5py
import pytest

from distevo import InputError
from distevo.runtime.warmup import environment
from tests.runtime.rig import JOB, N_RUNS, start_times

SECOND_METHOD = JOB[JOB.rindex("[[method]]") :]


def test_an_extended_job_computes_only_what_is_new(rig, straight):
    rig.job.write_text(JOB.replace(SECOND_METHOD, "").replace("repeats = 3", "repeats = 2"))
    rig.run_here()
    first = start_times(rig.output)
    rig.job.write_text(JOB)
    rig.run_here()
    assert rig.bits() == straight
    second = start_times(rig.output)
    assert first.items() < second.items()

    rig.job.write_text(JOB + '[[data]]\npath = "sklearn:iris"\npopulation = 10\ngen = 2\n')
    rig.run_here()
    assert second.items() < start_times(rig.output).items()
    extended = rig.bits()
    rig.output.unlink()
    rig.run_here()
    assert rig.bits() == extended


def test_a_finished_study_is_not_written_again(rig):
    rig.run_here()
    inode, files = rig.output.stat().st_ino, rig.files()
    assert len(rig.run_here().runs) == N_RUNS
    assert (rig.output.stat().st_ino, rig.files()) == (inode, files)


@pytest.mark.parametrize("step", ["conclude", "remove_parts"])
def test_an_interrupted_final_merge_is_completed_without_computing(rig, straight, step):
    rig.interrupt(step)
    computed = start_times(rig.output)
    rig.run_here()
    assert (rig.bits(), start_times(rig.output)) == (straight, computed)
    assert not rig.parts.exists()


@pytest.mark.parametrize("only_parts", [False, True])
@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("data", "ring1", "ring0", "the data of 'rings' have changed"),
        ("job", "gen = 8", "gen = 9", "`gen` is 8, not 9"),
        ("job", "[2, 3]", "[2]", "the variant neu=3 .*, which this job lacks"),
        ("job", "repeats = 3", "repeats = 2", "3 `repeats`, not 2"),
        ("job", "repeats = 3", "repeats = 3\nseed = 1", "`seed` is 0, not 1"),
        ("job", "repeats = 3", "repeats = 3\ntest_size = 0.5", "`test_size` is 0.25, not 0.5"),
        ("job", SECOND_METHOD, "", "which this job lacks"),
    ],
    ids=["data", "setting", "variants", "repeats", "seed", "split", "method"],
)
def test_another_job_is_refused_with_the_output_untouched(rig, file, old, new, reason, only_parts):
    if only_parts:
        rig.interrupt("conclude")
        rig.output.unlink()
    else:
        rig.run_here()
    files = rig.files()
    rig.edit(old, new, getattr(rig, file))
    with pytest.raises(InputError, match=reason) as refusal:
        rig.run_here()
    assert str(refusal.value).startswith(f"{rig.parts if only_parts else rig.output} belongs")
    assert "--discard-changed" in str(refusal.value)
    assert rig.files() == files


def foreign_hdf5(path):
    with h5py.File(path, "w") as file:
        file["precious"] = [1, 2, 3]


@pytest.mark.parametrize(
    "make", [foreign_hdf5, lambda p: p.write_text("notes"), lambda p: p.mkdir()]
)
def test_a_foreign_output_is_refused_and_untouched(rig, make):
    make(rig.output)
    files = rig.files()
    with pytest.raises(InputError, match="distevo results"):
        rig.run_here()
    assert rig.files() == files
    assert list(rig.folder.glob("out*")) == [rig.output]


def test_a_study_resumes_after_it_is_moved(rig, straight):
    rig.interrupt("conclude")
    computed = start_times(rig.output)
    shutil.move(rig.parts, rig.folder / "moved.h5.parts")
    rig.output = rig.output.rename(rig.folder / "moved.h5")
    rig.run_here()
    assert (rig.bits(), start_times(rig.output)) == (straight, computed)


def test_another_environment_is_recorded_and_reported(rig, caplog):
    rig.run_here()
    rig.edit("repeats = 3", "repeats = 4")
    with patch("distevo.runtime.warmup.target_cpu", lambda: "abacus"):
        study = rig.run_here()
    assert [each["cpu"] for each in study.environments] == [environment()["cpu"], "abacus"]
    assert "cpu abacus" in caplog.text
