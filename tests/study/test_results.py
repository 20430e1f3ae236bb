"""A small study, from the command line, from Python and in plain h5py."""

import io
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from typer.testing import CliRunner

import distevo
from distevo.cli import app
from distevo.errors import InputError
from distevo.export.spreadsheet import defused
from tests.launching import distevo as launch

JOB = """
repeats = 2
[[data]]
path = "wine.csv"
[[method]]
name = "edd"
population = 30
gen = 10
[[method]]
name = "tsea"
population = 30
gen = 10
"""
CLASSES = np.array(["-ve", "=1+1", "ok, «fine»"])


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def csv_of(*arguments):
    return pd.read_csv(io.StringIO(command(*arguments)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, wine = tmp_path_factory.mktemp("study"), load_wine(as_frame=True)
    wine.data.assign(kind=CLASSES[wine.target]).to_csv(folder / "wine.csv", index=False)
    (folder / "job.toml").write_text(JOB)
    distevo.run(folder / "job.toml", folder / "out.h5")
    return folder


def test_show_gives_every_run_at_full_precision_and_sums_up_the_chosen(folder):
    runs, study = csv_of("show", folder / "out.h5", "--csv"), distevo.load(folder / "out.h5")
    assert runs.value_counts("method").to_dict() == {"edd": 16, "tsea": 2}
    assert repr(float(study.runs["train_loss"][0])) in command("show", folder / "out.h5", "--csv")
    best = runs[runs["method"] == "edd"].sort_values("train_loss").groupby("repeat").head(1)
    line = next(line for line in command("show", folder / "out.h5").splitlines() if "edd" in line)
    assert line.split()[2:4] == ["2", f"{100 * best['test_accuracy'].mean():.1f}"]


def test_predict_repeats_the_stored_test_predictions(folder):
    study, output = distevo.load(folder / "out.h5"), folder / "out.h5"
    stored = study.predictions(3)
    found = csv_of("predict", output, folder / "wine.csv", "--proba", "--run", 3, "--verbatim")
    assert list(found.columns) == ["prediction", *CLASSES]
    assert list(found["prediction"][stored.index]) == list(stored["predicted"])
    np.testing.assert_allclose(found.iloc[stored.index, 1:], stored.iloc[:, 2:], rtol=1e-12)
    default = csv_of("predict", output, folder / "wine.csv")
    best = csv_of(
        "predict", output, folder / "wine.csv", "--run", study.runs["train_loss"].idxmin()
    )
    assert default.equals(best)
    assert set(default["prediction"]) == {"-ve", "'=1+1", "ok, «fine»"}


@pytest.mark.parametrize(
    "text", ["=A1", "@SUM(A1)", "+1+1", "-2*A1", " =1", "\t=1", "-cmd|' /C x'!A0"]
)
def test_a_formula_is_defused(text):
    assert defused(text) == f"'{text}"


@pytest.mark.parametrize("text", ["+", "-", "++", "-1", "+1.5", "-1e-5", "-ve", ">=3", "a=b"])
def test_a_label_that_runs_nothing_keeps_its_spelling(text):
    assert defused(text) == text


def test_predict_takes_the_options_that_its_messages_name(folder, tmp_path):
    pd.read_csv(folder / "wine.csv").to_csv(tmp_path / "new.txt", sep="~", index=False)
    found = command("predict", folder / "out.h5", tmp_path / "new.txt", "--delimiter", "~")
    assert found == command("predict", folder / "out.h5", folder / "wine.csv")


def test_a_run_or_model_that_is_not_there_is_named(folder):
    study = distevo.load(folder / "out.h5")
    with pytest.raises(InputError, match="Its runs are 0 to 17"):
        study.model(run=18)
    with pytest.raises(InputError, match="has no model -1"):
        study.model(member=-1)


def test_a_model_can_be_computed_from_the_documented_tables_in_plain_h5py(folder):
    with h5py.File(folder / "out.h5") as file:

        def table(name, run=5):
            start, end = file[name]["offsets"][run : run + 2]
            return pd.DataFrame({c: file[name][c][start:end] for c in file[name] if c != "offsets"})

        archive, links, inputs, test = map(table, ("archive", "links", "inputs", "test"))
        member, stored = file["runs/model"][5], table("probabilities")["value"]
    links = links[archive["connections"][:member].sum() :][: archive["connections"][member]]
    raw = load_wine().data[test["row"]][:, inputs["column"]].clip(inputs["low"], inputs["high"])
    scaled = (raw - inputs["origin"].values) * inputs["scale"].values + inputs["offset"].values
    nodes = [np.ones(len(test)), *np.log(scaled).T]
    for number, (_, incoming) in enumerate(links.groupby("target")):
        total = incoming["weight"].values @ np.array(nodes)[incoming["source"]]
        nodes.append(np.exp(total) if number < archive["hidden"][member] else total)
    probabilities = softmax(np.c_[*nodes[-2:], np.zeros(len(test))], axis=1)
    np.testing.assert_allclose(probabilities.ravel(), stored, rtol=1e-9)


def test_the_merged_fronts_are_the_brute_force_filter_of_each_splits_archives(folder):
    study = distevo.load(folder / "out.h5")
    with h5py.File(folder / "out.h5") as file:
        fronts = pd.DataFrame({name: file["fronts"][name][:] for name in ("run", "member")})
        offsets = file["fronts/offsets"][:]
    splits = study.runs.groupby(["method", "repeat"]).groups.values()
    for runs, start, end in zip(splits, offsets[:-1], offsets[1:], strict=True):
        pool = pd.concat({run: study.front(run) for run in runs})[["train_loss", "complexity"]]
        points = pool.to_numpy()
        beaten = [((points <= p).all(axis=1) & (points < p).any(axis=1)).any() for p in points]
        expected = pool[~np.array(beaten)].sort_values("complexity").index
        assert list(fronts[start:end].itertuples(index=False, name=None)) == list(expected)


def test_a_newer_format_is_refused_by_name(folder, tmp_path):
    shutil.copy(folder / "out.h5", tmp_path)
    with h5py.File(tmp_path / "out.h5", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match=r"format version 99.*Upgrade distevo"):
        distevo.load(tmp_path / "out.h5")


def test_a_bad_job_gets_one_message_from_all_ranks_and_nothing_is_written(tmp_path):
    (tmp_path / "job.toml").write_text(JOB + "nue = 3")
    done = launch("run", tmp_path / "job.toml", "-o", tmp_path / "out.h5", ranks=3, code=2)
    assert done.stderr.count("unknown key `nue`") == 1
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]


def test_a_dry_run_lists_the_tasks_and_writes_nothing(folder):
    listing = command("run", folder / "job.toml", "-o", folder / "dry.h5", "--dry-run")
    assert "18 runs in 22 tasks" in listing
    assert not list(folder.glob("dry*"))


@pytest.mark.parametrize("name", ["edd-vs-tsea", "tseafs", "laser"])
def test_the_papers_jobs_are_sound(shared, name):
    from distevo.study.design import read_design
    from distevo.study.job import read_job

    data = shared / "data" / ("series" if name == "laser" else "classification")
    job = read_job(Path(__file__).parents[2] / "jobs" / f"{name}.toml", data)
    runs = {"edd-vs-tsea": 27 * 20 * 30, "tseafs": 27 * 5 * 30, "laser": 11 * 3 * 9}
    assert read_design(job).description["runs"] == runs[name]


def test_all_27_public_sets_run_as_they_are(shared, tmp_path):
    method = "[[method]]\nname = 'tsea'\npopulation = 10\ngen = 2\n"
    (tmp_path / "job.toml").write_text("[[data]]\npath = '*.csv'\n" + method)
    data = shared / "data" / "classification"
    runs = distevo.run(tmp_path / "job.toml", tmp_path / "out.h5", data_dir=data).runs
    assert len(runs) == 27
    assert np.isfinite(runs[["train_loss", "test_accuracy", "test_log_loss", "test_auc"]]).all(
        axis=None
    )
