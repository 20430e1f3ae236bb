import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import distevo
from distevo.methods.baselines import BASELINES
from distevo.training.dataset import Dataset
from tests.making import assert_same_records, classification, perform, regression, table_of


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_both_tasks_and_repeats_itself(name):
    assert perform(classification(n_classes=2), name=name)["runs/test_accuracy"] > 0.8
    record = perform(regression(120), name=name)
    assert record["runs/test_r2"] > 0.7
    assert_same_records(perform(regression(120), name=name), record)


@pytest.mark.parametrize(("name", "learner"), [("logistic", LogisticRegression), ("svc", SVC)])
def test_a_baseline_is_the_usual_pipeline_on_the_same_split(name, learner):
    x, y = load_wine(return_X_y=True)
    train, test = map(np.sort, train_test_split(np.arange(len(y)), stratify=y, random_state=3))
    pipeline = make_pipeline(StandardScaler(), learner()).fit(x[train], y[train])
    dataset = Dataset(table_of(x.T), "y", ("a", "b", "c"), y.astype(np.int32))
    record = perform(dataset, seed=3, name=name)
    np.testing.assert_array_equal(record["test/row"], test)
    np.testing.assert_array_equal(record["test/predicted"], pipeline.predict(x[test]))
    if name == "logistic":
        expected = pipeline.predict_proba(x[test]).ravel()
        np.testing.assert_allclose(record["probabilities/value"], expected, atol=1e-8)
        assert record["runs/connections"] == 3 * 14


def run_on_iris(folder, methods):
    (folder / "job.toml").write_text(f'data = [{{path = "sklearn:iris"}}]\nmethod = [{methods}]')
    distevo.run(folder / "job.toml", folder / "out.h5")
    return distevo.load(folder / "out.h5")


def test_a_baseline_is_stored_without_a_model_and_is_never_the_default(tmp_path):
    methods = '{name = "svc"}, {name = "logistic"}, {name = "ea", population = 4, gen = 1}'
    study = run_on_iris(tmp_path, methods)
    runs = study.runs
    assert list(runs["method"]) == ["ea", "logistic", "svc"]
    assert runs["chosen"].all()
    assert runs["train_loss"].idxmin() == 1
    assert study.pick() == 0
    assert list(runs["connections"].isna()) == [False, False, True]
    assert list(study.summary()["evaluations"].isna()) == [True, True, False]
    assert len(study.predictions(2)) == 38
    with pytest.raises(distevo.InputError, match="'svc', which keeps its scores"):
        study.export(run=2)


def test_a_study_of_baselines_alone_has_scores_but_no_default_model(tmp_path):
    study = run_on_iris(tmp_path, '{name = "svc"}')
    assert study.summary()["test_accuracy"].item() > 0.9
    with pytest.raises(distevo.InputError, match="runs, which keep no model"):
        study.model()


def test_an_estimator_refuses_a_baseline():
    with pytest.raises(distevo.InputError, match="leaves no model"):
        distevo.EvoNetClassifier("forest").fit(*load_wine(return_X_y=True))
