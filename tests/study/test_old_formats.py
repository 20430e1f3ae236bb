"""A results file of each format version, which every later release must open whole."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distevo
from distevo.store.format import VERSION
from tests.launching import distevo as launch


@pytest.fixture(params=range(1, VERSION + 1))
def moved(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"version-{request.param}"), tmp_path / "moved")


def test_its_tables_and_forecasts_are_as_they_were(moved):
    study, expected = (
        distevo.load(moved / "results.h5"),
        json.loads((moved / "expected.json").read_text()),
    )
    runs = json.loads(study.runs.to_json(double_precision=15))
    assert {name: runs[name] for name in expected["runs"]} == expected["runs"]
    forecast = study.forecast(3, run=4)
    np.testing.assert_allclose(forecast.iloc[:, 1:], pd.DataFrame(expected["forecast"]), rtol=1e-12)
    for run in study.runs.index:
        assert study.history(run)["evaluations"].iloc[-1] == study.runs["evaluations"][run]
        assert (
            study.front(run)["train_loss"][study.runs["model"][run]]
            == study.runs["train_loss"][run]
        )


def test_its_models_predict_what_they_did(moved):
    study = distevo.load(moved / "results.h5")
    for run, name in study.runs["dataset"].items():
        stored, found = study.predictions(run), study.predict(moved / "synthetic.csv", run)
        found = found.dropna().iloc[stored.index]  # a series' first rows have too little history
        if name == "classes":
            np.testing.assert_allclose(found.iloc[:, 1:], stored.iloc[:, 2:], rtol=1e-9)
        else:
            np.testing.assert_allclose(found["prediction"], stored["predicted"], rtol=1e-9)


def test_a_fresh_process_reads_it(moved):
    printed = launch("predict", moved / "results.h5", moved / "synthetic.csv", "--run", 0).stdout
    stored = distevo.load(moved / "results.h5").predictions(0)
    assert list(np.array(printed.split()[1:])[stored.index]) == list(stored["predicted"])


def test_rows_that_are_clipped_and_filled_get_what_they_got(moved):
    study, expected = distevo.load(moved / "results.h5"), pd.read_csv(moved / "odd-predictions.csv")
    for run, predictions in expected.items():
        found = study.predict(moved / "odd.csv", int(run)).iloc[:, -1]
        np.testing.assert_allclose(found, predictions, rtol=1e-12)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("data.encoding", "Encoding"),
        ("data.encoding", "TargetScale"),
        ("data.series", "Lag"),
        ("estimators.forecaster", "EvoNetForecaster"),
        ("network.model", "Model"),
        ("network.networks", "Networks"),
        ("study.single", "Fit"),
    ],
)
def test_the_classes_in_the_first_releases_pickles_are_found(module, name):
    assert pickle.loads(f"cdistevo.{module}\n{name}\n.".encode()).__name__ == name


@pytest.fixture
def first(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "moved")


def test_a_method_whose_algorithm_has_changed_is_not_resumed(first):
    job, stored = first / "job.toml", (first / "results.h5").read_bytes()
    job.write_text("repeats = 2\n" + job.read_text())
    with pytest.raises(
        distevo.InputError, match="'auto' on 'classes', whose algorithm has changed"
    ):
        distevo.run(job, first / "results.h5")
    assert (first / "results.h5").read_bytes() == stored
