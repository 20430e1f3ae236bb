"""What holds for every method."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from distevo.evolution import search
from distevo.methods import backprop, pareto
from distevo.methods.catalogue import METHODS
from distevo.training.splits import Split, Splitting
from tests.making import assert_same_records, classification, model_from, perform, regression

SMALL = {
    "auto": {"effort": 0.1},
    "ea": {"population": 200, "gen": 60},
    "edd": {"population": 60, "gen": 150, "unit": "sigmoid", "vary": {}},
    "tsea": {"population": 61, "gen": 60},
    "tseafs": {"population": 20, "gen": 10, "refine": 20},
    "pareto-es": {"population": 10, "gen": 30, "epochs": 5000, "neu": 3, "islands": 2, "rounds": 3},
    "mpann": {"population": 8, "gen": 4, "epochs": 600, "neu": 3},
    "backprop": {"epochs": 1500, "neu": 3},
}
CASES = [(name, classification) for name in SMALL]
CASES += [(name, regression) for name in SMALL if name != "tseafs"]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1].__name__}")
def case(request):
    name, make = request.param
    dataset, table = make(), {"name": name, **SMALL[name]}
    return dataset, table, perform(dataset, **table)


def test_every_method_is_covered():
    assert {name for name, method in METHODS.items() if "loss" in method.model_fields} == set(SMALL)


def test_it_learns(case):
    dataset, _, record = case
    assert record["runs/test_accuracy" if dataset.classes else "runs/test_r2"] > 0.7


def test_pausing_as_often_as_possible_changes_no_bit(case, monkeypatch):
    dataset, table, record = case
    for module in (search, backprop, pareto):
        monkeypatch.setattr(module, "WORK_BETWEEN_PAUSES", 200_000)
    assert_same_records(perform(dataset, lambda: True, **table), record)


def test_the_front_is_non_dominated_and_its_losses_are_those_of_predict(case):
    dataset, _, record = case
    rows = {"validation": record["validation/row"], "test": record["test/row"]}
    rows["train"] = np.setdiff1d(np.arange(len(dataset.labels)), np.r_[*rows.values()])
    assert (np.diff(record["archive/train_loss"]) < 0).all()
    assert (np.diff(record["archive/complexity"]) > 0).all()
    for member in range(len(record["archive/hidden"])):
        predictions = model_from(record, dataset, member).predict(dataset.features)
        if dataset.classes:
            with np.errstate(divide="ignore"):
                each = -np.log(predictions[np.arange(len(predictions)), dataset.labels])
        else:
            each = np.square(predictions - dataset.labels)
        for part, chosen in rows.items():
            expected = each[chosen].mean() if len(chosen) else np.nan
            found = record[f"archive/{part}_loss"][member]
            assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_the_pick_has_the_least_validation_loss_or_else_training_loss(case):
    _, table, record = case
    if table["name"] != "auto":
        part = "validation" if len(record["validation/row"]) else "train"
        assert record["runs/model"] == record[f"archive/{part}_loss"].argmin()
    assert record["runs/train_loss"] == record["archive/train_loss"][record["runs/model"]]


def test_test_rows_decide_nothing(case):
    dataset, table, _ = case
    given = replace(dataset, n_given_test=40)
    values, labels = dataset.features.values.copy(), dataset.labels.copy()
    values[:3, -40:] *= -50
    labels[-40:] = len(dataset.classes) if dataset.classes else 1e6
    classes = (*dataset.classes, "z") if dataset.classes else ()
    altered = replace(
        given, features=replace(dataset.features, values=values), labels=labels, classes=classes
    )
    tests = ("test/", "probabilities/", "runs/test_", "archive/test_")
    assert_same_records(perform(altered, **table), perform(given, **table), but=tests)


def test_metrics_are_scikit_learns(case):
    dataset, _, record = case
    y, predicted = record["test/label"], record["test/predicted"]
    assert (y == dataset.labels[Split(Splitting(), 0).rows(dataset)[1]]).all()
    if dataset.classes:
        p = record["probabilities/value"].reshape(len(y), -1)
        expected = {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "log_loss": metrics.log_loss(y, p),
            "auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        }
    else:
        expected = {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    assert {name: record[f"runs/test_{name}"] for name in expected} == pytest.approx(expected)
