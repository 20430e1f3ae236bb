"""Jobs that change between launches, and stored files that are damaged between them."""

import copy
import errno
import shutil
from pathlib import Path
from unittest.mock import patch

import h5py
import pytest
from typer.testing import CliRunner

import distevo
from distevo import InputError
from distevo.cli import app
from distevo.store import reader
from distevo.store.writer import Writer
from distevo.study.changes import match_cells
from distevo.study.design import read_design
from distevo.study.job import read_job
from tests.launching import stored_bits
from tests.runtime.rig import JOB, N_RUNS, start_times

CUSTOM = '[[method]]\nname = "ea"\nloss = "mine:loss"\n'
LOSS = """
import helper
from tools import clipping

def loss(y, prediction):
    if prediction.std(axis=0).max() < 1e-9:  # The master tries it on constants first.
        return 1.0
    return helper.error(clipping.clip(prediction[range(len(y)), y]))
"""
HELPER = "import numpy as np\ndef error(p): return -np.log(p).mean()\n"
FORMAT_1 = Path(__file__).parents[1] / "study/version-1"


def add_custom_loss(rig, helper=HELPER):
    rig.job.write_text(JOB + CUSTOM)
    (rig.folder / "tools").mkdir()
    (rig.folder / "mine.py").write_text(LOSS)
    (rig.folder / "helper.py").write_text(helper)
    (rig.folder / "tools/floor.py").write_text("FLOOR = 1e-9\n")
    (rig.folder / "tools/clipping.py").write_text(
        "def clip(p):\n    from .floor import FLOOR\n    return p.clip(FLOOR)\n"
    )


def fresh_bits(rig):
    distevo.run(rig.job, rig.folder / "fresh.h5", workers=1)
    return stored_bits(rig.folder / "fresh.h5")


def times(rig):
    return set(start_times(rig.output).values())


def status(rig):
    return CliRunner().invoke(app, ["status", str(rig.output)], catch_exceptions=False).stdout


def test_a_typo_in_a_custom_loss_is_mended_without_losing_a_run(rig):
    add_custom_loss(rig, HELPER.replace("mean", "maen"))
    with pytest.raises(RuntimeError, match=r"(?s)helper\.py.*np\.log\(p\)\.maen"):
        rig.run_here()
    assert status(rig).startswith(f"Failed: {N_RUNS} of")
    good = times(rig)
    (rig.folder / "helper.py").write_text(HELPER)
    assert rig.run_here().is_complete
    assert good < times(rig)
    assert rig.bits() == fresh_bits(rig)


def test_a_failed_method_can_be_taken_out_of_the_job(rig, straight):
    add_custom_loss(rig, "")
    with pytest.raises(RuntimeError):
        rig.run_here()
    rig.job.write_text(JOB)
    rig.run_here()
    assert rig.bits() == straight


@pytest.mark.slow
def test_a_module_that_a_loss_imports_travels_and_an_edit_to_it_is_a_change(rig):
    add_custom_loss(rig)
    rig.job.write_text(JOB[: JOB.index("[[method]]")] + CUSTOM)
    rig.run(ranks=2)
    assert "rank 1" in set(distevo.load(rig.output).timings(0)["worker"])
    assert rig.bits() == fresh_bits(rig)
    rig.edit("1e-9", "1e-3", rig.folder / "tools/floor.py")
    with pytest.raises(InputError, match=r"`loss` is 'mine:loss .*--discard-changed"):
        rig.run_here()


def test_new_values_anywhere_in_vary_cost_only_their_own_runs(rig):
    rig.edit("neu = [2, 3]", "neu = [3], alpha2 = [1.0, 2.0]")
    rig.run_here()
    first = times(rig)
    rig.edit("neu = [3], alpha2 = [1.0, 2.0]", "neu = [2, 3], alpha2 = [1.0, 1.5, 2.0]")
    rig.run_here()
    assert first < times(rig)
    assert rig.bits() == fresh_bits(rig)


@pytest.mark.parametrize(
    ("old", "new", "n_kept", "is_merged"),
    [
        ('unit = "sigmoid"', 'unit = "sigmoid"\nalpha1 = 0.7', 6, True),
        ("[2, 3]", "[3]", 9, False),
        ("repeats = 3", "repeats = 2", 8, True),
        (JOB[JOB.rindex("[[method]]") :], "", 6, False),
    ],
    ids=["setting", "variant", "repeats", "method"],
)
def test_discarding_drops_only_the_runs_that_a_change_touches(rig, old, new, n_kept, is_merged):
    rig.run_here() if is_merged else rig.interrupt("conclude")
    first = times(rig)
    rig.edit(old, new)
    rig.run_here(discard_changed=True)
    assert len(first & times(rig)) == n_kept
    assert rig.bits() == fresh_bits(rig)
    assert not rig.parts.exists()


def test_parts_of_another_job_are_never_mixed_in(rig):
    rig.interrupt("conclude")
    rig.edit("gen = 8", "gen = 7")
    distevo.run(rig.job, other := rig.folder / "other.h5", workers=1)
    other.replace(rig.output)
    with pytest.raises(InputError, match="holds runs of another job"):
        rig.run_here(discard_changed=True)


def test_a_study_of_format_1_is_extended_and_keeps_its_unchanged_runs(tmp_path, monkeypatch):
    # The method has changed since, which would discard all of its runs.
    monkeypatch.setattr("distevo.methods.ea.EA.revision", lambda method, dataset: 1)
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    job, output = folder / "job.toml", folder / "results.h5"
    text = job.read_text()
    classes = text[: text.index("[[data]]", text.index('name = "classes"'))]
    job.write_text("repeats = 2\n" + classes + text[text.rindex("[[method]]") :])
    with pytest.raises(InputError, match="--discard-changed"):
        distevo.run(job, output)
    assert len(distevo.run(job, output, discard_changed=True).runs) == 2
    kept = distevo.load(FORMAT_1 / "results.h5").runs.query("dataset == 'classes'")
    assert kept["cpu_seconds"].iloc[-1] == distevo.load(output).runs["cpu_seconds"][0]


def test_a_study_of_format_1_keeps_the_random_streams_of_its_variants(rig):
    design = read_design(read_job(rig.job))
    stored = copy.deepcopy(design.description)
    del stored["data"]["rings"]["streams"]
    rig.edit("[2, 3]", "[1, 2, 3]")
    for _ in range(2):  # The second launch reads what the first one stored.
        design = read_design(read_job(rig.job))
        design.keep_old_streams(stored)
        assert [cell.stream for cell in design.cells.values()] == [0, 0, 1, 0, 1]
        assert not any(isinstance(m, str) for m in match_cells(stored, design.description).values())
        stored = design.description


def zero_weights(path):
    with h5py.File(path, "a") as file:
        file["links/weight"][:] = 0


@pytest.mark.parametrize("damage", [zero_weights, lambda path: path.write_bytes(b"\0" * 5000)])
def test_a_damaged_part_is_named_set_aside_and_recomputed(rig, straight, caplog, damage):
    rig.interrupt("conclude")
    assert status(rig).startswith(f"Stopped: {N_RUNS} of {N_RUNS} runs are saved")
    damage(part := max(rig.parts.glob("part-*.h5")))
    strays = [rig.parts / name for name in ("part-1.h5", f"{part.stem} (copy).h5", "run-notes.h5")]
    for stray in strays:
        stray.write_text("notes")
    with pytest.raises(InputError, match=f"{part.name}.*`distevo run` sets it aside"):
        distevo.load(rig.output)
    rig.run_here()
    assert f"{part} is damaged" in caplog.text
    assert rig.bits() == straight
    assert len(list((rig.folder / "out.h5.damaged").iterdir())) == 1
    assert set(rig.parts.iterdir()) == set(strays)
    assert status(rig).startswith("Finished")


def test_a_part_that_is_damaged_during_the_launch_is_recomputed_by_it(rig, straight):
    conclude = Writer.conclude

    def damage_first(writer):
        if not (rig.folder / "out.h5.damaged").exists():
            zero_weights(max(rig.parts.glob("part-*.h5")))
        conclude(writer)

    with patch.object(Writer, "conclude", damage_first):
        rig.run_here()
    assert (rig.folder / "out.h5.damaged").exists()
    assert rig.bits() == straight


@pytest.mark.slow
def test_a_damaged_checkpoint_is_named_set_aside_and_recomputed(rig, straight, caplog):
    with rig.held("hurry hold=13") as process:
        process.terminate()
        process.communicate()
    with h5py.File(path := next(rig.parts.glob("run-*.h5")), "a") as file:
        arrays = next(iter(file.values())).values()
        max(arrays, key=lambda array: array.size * (array.dtype.kind == "f"))[...] = 7
    rig.run_here()
    assert f"{path} is damaged: it fails its checksum" in caplog.text
    assert rig.bits() == straight


def test_a_part_that_another_nfs_client_has_merged_away_is_no_error(rig):
    rig.interrupt("conclude")
    faults, open_results = [OSError(errno.ESTALE, "Stale file handle")], reader.open_results

    def stale_once(path):
        if faults:
            raise faults.pop()
        return open_results(path)

    with patch.object(reader, "open_results", stale_once):
        assert len(distevo.load(rig.output).runs) == N_RUNS
