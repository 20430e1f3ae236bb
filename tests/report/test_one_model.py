import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, precision_score, recall_score, root_mean_squared_error

import distevo
from tests.estimators.conftest import command  # noqa: F401, it is a fixture
from tests.report.conftest import EA, ODD, study_of


def write_rows(path, target):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(800, 3)), columns=["a", ODD, "noise"])
    y = target(2 * X["a"] - X[ODD], random)
    X.assign(y=y).to_csv(path, index=False)
    return X, pd.Series(y)


def rare(score, random):
    return np.where(score + random.logistic(size=len(score)) > 4, ODD, "No")


def test_a_fit_opens_with_the_exported_model_and_no_praise_for_accuracy(command):  # noqa: F811
    X, y = write_rows("rows.csv", rare)
    command("fit rows.csv -o out.h5 --effort 0.05")
    study, report = distevo.load("out.h5"), distevo.Report("out.h5")
    page, test = BeautifulSoup(report.html(), "html.parser"), study.predictions(0)
    assert page.find("pre").text == command("export out.h5") != study.export(run=0)
    assert not page.find("script")
    assert f"always answering 'No' gives {(test['label'] == 'No').mean():.1%}" in page.header.text
    assert {"model-effects", "model-importances", "model-roc", "model-calibration"} < {
        *report.figures
    }

    scores, train = report.tables["model-scores"].frame["log loss"], X.index.difference(test.index)
    linear = LogisticRegression(C=0.5).fit(X.loc[train], y[train]).predict_proba(X.loc[test.index])
    assert scores["linear"] == pytest.approx(log_loss(test["label"], linear), rel=0.01)
    shares = np.full(len(test), (y[train] == "No").mean())
    assert scores["constant"] == pytest.approx(log_loss(test["label"] == "No", shares), rel=1e-3)

    row = report.tables["model-thresholds"].frame.loc[ODD, "0.2"]
    pair = test["label"] == ODD, test[f"p({ODD})"] >= 0.2
    assert row["precision (%)"] == pytest.approx(100 * precision_score(*pair))
    assert row["recall (%)"] == pytest.approx(100 * recall_score(*pair))
    rises = report.tables["model-stability"].frame["rise in loss (%)"]
    assert rises["a"] > rises[ODD] > 5


def test_a_regression_in_folds_has_its_coverage_and_stability(command):  # noqa: F811
    X, y = write_rows("rows.csv", lambda s, random: np.exp(s / 3 + random.normal(0, 0.2, len(s))))
    command("fit rows.csv -o out.h5 --effort 0.05 --folds 2 --set link=log")
    study, tables, found = distevo.load("out.h5"), distevo.Report("out.h5").tables, []
    for run in range(2):
        rows = study.predictions(run).index
        ends = study.predict_interval("rows.csv", run).loc[rows]
        linear = LinearRegression().fit(X.drop(rows), y.drop(rows)).predict(X.loc[rows])
        error = root_mean_squared_error(y[rows], np.maximum(linear, 0))
        found.append((y[rows].between(ends["lower"], ends["upper"]).mean(), error))
    coverage, error = np.mean(found, axis=0)
    assert tables["model-coverage"].frame["all rows"]["90%"] == pytest.approx(100 * coverage)
    assert tables["model-scores"].frame["RMSE"]["linear"] == pytest.approx(error, rel=0.01)
    assert tables["model-stability"].frame["chosen again, of 2"][["a", ODD]].tolist() == [2, 2]


def test_the_verdict_on_a_study_says_when_a_class_is_rare(tmp_path):
    data = [{"path": str(tmp_path / f"{name}.csv")} for name in "ab"]
    for each in data:
        write_rows(each["path"], rare)
    results = study_of(tmp_path, data, [EA, {"name": "logistic"}])
    runs = distevo.load(results).runs.groupby("method")["test_balanced_accuracy"].mean()
    verdict = str(distevo.Report(results).verdicts[0])
    assert "hides a rare class in 'a'" in verdict
    assert f"The best balanced accuracy is that of {runs.idxmax()}, {runs.max():.1%}." in verdict
