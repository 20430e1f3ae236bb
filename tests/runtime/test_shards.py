"""Shards, and merging results files."""

import pytest
from typer.testing import CliRunner

import distevo
from distevo import InputError
from distevo.cli import app
from distevo.study.joining import merge_studies
from tests import launching
from tests.runtime.rig import JOB, N_RUNS


def run_as(rig, name, job=JOB, **options):
    rig.job.write_text(job)
    return distevo.run(rig.job, rig.folder / f"{name}.h5", workers=1, **options).path


def test_shards_share_the_runs_evenly_and_merge_to_the_bits_of_one_run(rig, straight):
    shards = [run_as(rig, number, shard=(number, 5)) for number in range(4)]
    shards.append(rig.folder / "4.h5")
    log = launching.distevo("run", rig.job, "-o", shards[4], "--shard", "4/5").stderr
    assert "Done: 2 of 2 runs" in log
    assert [len(distevo.load(shard).runs) for shard in shards] == [3, 3, 2, 2, 2]
    status = CliRunner().invoke(app, ["status", str(shards[0])]).stdout
    assert status.startswith("Finished: 3 of 3 runs of shard 0/5")

    assert merge_studies(shards[:2], rig.output) == (6, N_RUNS, 0)
    words = "merge", *reversed(shards), shards[0], "-o", rig.output
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    assert rig.bits() == straight
    assert [path.name for path in rig.folder.glob("out*")] == ["out.h5"]


def test_a_shard_with_no_runs_is_a_valid_file(rig):
    empty = run_as(rig, "empty", shard=(99, 100))
    assert merge_studies([empty], rig.output) == (0, N_RUNS, 0)


def test_studies_that_agree_where_they_overlap_are_joined(rig, straight):
    both = JOB.replace("[2, 3]", "[2]").replace("repeats = 3", "repeats = 2")
    first, second = JOB[: JOB.rindex("[[method]]")], JOB.replace("[2, 3]", "[3]")
    parts = [run_as(rig, number, job) for number, job in enumerate([first, both, second])]
    merge_studies(parts, rig.output)
    assert rig.bits() == straight


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("gen = 8", "gen = 7", "`gen` is 7, not 8"),
        ("population = 20", "population = 21", "`population` is 21, not 20"),
        ("repeats = 3", "seed = 1", "`seed` is 1, not 0"),
        ("population", 'drop = ["z"]\npopulation', "the data of 'rings'"),
    ],
)
def test_studies_that_disagree_are_refused(rig, old, new, reason):
    ours = run_as(rig, "ours", shard=(0, 12))
    theirs = run_as(rig, "theirs", JOB.replace(old, new), shard=(1, 12))
    with pytest.raises(InputError, match=f"theirs.h5 does not agree.*{reason}"):
        merge_studies([ours, theirs], rig.output)
    assert not list(rig.folder.glob("out*"))


def test_two_results_for_one_run_are_refused(rig, monkeypatch):
    ours = run_as(rig, "ours", shard=(0, 12))
    monkeypatch.setattr("distevo.methods.base.Run.key", lambda run, stage: 1)
    with pytest.raises(InputError, match="different results for rings, "):
        merge_studies([ours, run_as(rig, "theirs", shard=(0, 12))], rig.output)


def test_a_merge_never_loses_a_run_of_its_output(rig):
    ours, theirs = (run_as(rig, number, shard=(number, 12)) for number in range(2))
    before = ours.read_bytes()
    with pytest.raises(InputError, match="has runs that the inputs lack"):
        merge_studies([theirs], ours)
    assert ours.read_bytes() == before
    assert merge_studies([ours, theirs], ours).n_stored == 2


@pytest.mark.parametrize("shard", ["3/3", "1", "a/b", "0/0"])
def test_a_bad_shard_is_refused(rig, shard):
    words = ["run", str(rig.job), "-o", str(rig.output), "--shard", shard, "--dry-run"]
    with pytest.raises(InputError, match="shard"):
        CliRunner().invoke(app, words, catch_exceptions=False)
