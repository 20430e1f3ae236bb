"""`distevo explain` and `predict --level`, and their agreement with the estimators."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import distevo
from distevo import EvoNetClassifier, EvoNetRegressor, InputError

QUICK = {"effort": 0.05, "random_state": 0}
FIRST_FORMAT = Path(__file__).parents[1] / "study" / "version-1"


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"prediction": str})


def test_a_saved_regression_gives_the_same_reasons_and_intervals(command, plants):
    X, y = plants[0].rename(columns={"leaf size": "=leaf"}), plants[1]
    model = EvoNetRegressor(**QUICK).fit(X, y)
    model.save("saved.h5")
    X.to_csv("new.csv", index=False)
    reasons = model.explain(X)
    pd.testing.assert_frame_equal(
        table(command("explain saved.h5 new.csv --verbatim")) * 1.0, reasons
    )
    intervals = table(command("predict saved.h5 new.csv --level 0.8")).astype(float)
    pd.testing.assert_frame_equal(intervals, model.predict_interval(X, 0.8))
    top, sizes = table(command("explain saved.h5 new.csv --top 2")), reasons.iloc[:, 1:].abs()
    assert list(top) == ["reason_1", "effect_1", "reason_2", "effect_2"]
    assert top["reason_1"].tolist() == sizes.idxmax(axis=1).replace("=leaf", "'=leaf").tolist()
    np.testing.assert_allclose(top["effect_2"].abs(), np.sort(sizes)[:, -2])
    smallest = table(command("explain saved.h5 new.csv --top 9 --model 0"))
    assert smallest.shape == (len(X), 2 * X.shape[1])
    assert smallest["reason_3"].isna().all()
    X[:20].to_csv("some.csv", index=False)
    compared = table(command("explain saved.h5 new.csv --background some.csv"))
    np.testing.assert_allclose(compared, model.explain(X, background=X[:20]))


def test_of_many_classes_each_row_has_its_own_explained(command, plants):
    model = EvoNetClassifier(**QUICK).fit(X := plants[0], plants[2])
    model.save("saved.h5")
    X.to_csv("new.csv", index=False)
    found = table(command("explain saved.h5 new.csv"))
    assert found["prediction"].tolist() == model.predict(X).tolist()
    for label, rows in found.groupby("prediction"):
        np.testing.assert_allclose(rows.iloc[:, 1:], model.explain(X.loc[rows.index], label))
    np.testing.assert_allclose(
        table(command("explain saved.h5 new.csv --label 9")), model.explain(X, "9")
    )
    with pytest.raises(InputError, match="no prediction intervals"):
        command("predict saved.h5 new.csv --level 0.9")


def test_a_file_of_the_first_format_compares_with_a_typical_row(caplog):
    study, data = distevo.load(FIRST_FORMAT / "results.h5"), FIRST_FORMAT / "synthetic.csv"
    runs = study.runs.reset_index().groupby("dataset")["run"].last()
    probabilities = study.predict(data, runs["classes"]).iloc[:, 1:]
    scores = [study.explain(data, runs["classes"], label=c).sum(axis=1) for c in probabilities]
    halving = 2 if len(scores) == 2 else 1
    np.testing.assert_allclose(softmax(np.transpose(scores) / halving, axis=1), probabilities)
    assert "one typical row" in caplog.text
    with pytest.raises(InputError, match="without intervals"):
        study.predict_interval(data, runs["regression"])
    with pytest.raises(InputError, match="a model of a series"):
        study.explain(data, runs["series"])
