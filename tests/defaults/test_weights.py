"""A row's weight holds in every stage of every method."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from distevo import EvoNetClassifier, EvoNetRegressor
from distevo.data import weighted
from distevo.methods.baselines import BASELINES
from distevo.training.dataset import Dataset
from tests.making import classification, perform, regression, table_of
from tests.methods.test_every_method import SMALL


@pytest.mark.parametrize("effort", [0.02, 0.3])
def test_balanced_weights_give_the_probabilities_of_logistic_regression(effort):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = random.random(3000) < 1 / (1 + np.exp(3.6 - 1.2 * X[:, 0]))
    ours = EvoNetClassifier(class_weight="balanced", effort=effort, random_state=0).fit(X, y)
    theirs = LogisticRegression(class_weight="balanced").fit(X, y)
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.04


@pytest.mark.parametrize("name", [*SMALL, *BASELINES])
def test_a_majority_of_negligible_weight_changes_no_class(name):
    random = np.random.default_rng(0)
    values, is_junk = random.normal(size=(2, 600)), np.arange(600) % 4 > 0
    # The junk follows the other column, which would also mislead a filter.
    labels = (np.where(is_junk, values[1], values[0]) > 0).astype(np.int32)
    weights = np.where(is_junk, 1e-9, 1)
    dataset = Dataset(table_of(values), "y", ("a", "b"), labels, weights=weights)
    assert perform(dataset, name=name, **SMALL.get(name, {}))["runs/test_accuracy"] > 0.88


@pytest.mark.parametrize("loss", [None, "mae"])
def test_a_sample_of_many_rows_is_of_those_that_count(loss):
    random = np.random.default_rng(0)
    X, counts = random.uniform(1, 3, (20_000, 2)), random.random(20_000) < 0.01
    y = np.where(counts, 4 * X[:, 0], 90 * X[:, 1]) + random.normal(0, 0.1, 20_000)
    model = EvoNetRegressor(effort=0.02, loss=loss, random_state=0)
    model.fit(X, y, np.where(counts, 1, 1e-12))
    assert np.abs(model.predict(X) - 4 * X[:, 0]).max() < 0.1


@pytest.mark.parametrize("link", ["identity", "log"])
def test_the_last_refit_uses_all_rows(link):
    random = np.random.default_rng(1)
    X = random.uniform(0.5, 3, (30_000, 2))
    truth = X[:, 0] ** 2 * X[:, 1]
    y = truth * (1 + 0.2 * random.normal(size=30_000)).clip(0.05)
    model = EvoNetRegressor(effort=0.01, link=link, random_state=0).fit(X, y)
    assert metrics.root_mean_squared_error(truth, model.predict(X)) < 0.05


def test_only_the_ratios_of_weights_matter():
    dataset, weights = regression(), np.random.default_rng(0).integers(1, 9, 200)
    X, y, model = (
        dataset.features.values.T,
        dataset.labels,
        EvoNetRegressor(effort=0.05, random_state=0),
    )
    first, second = (model.fit(X, y, weights * factor).predict(X) for factor in (1, 2.0**-70))
    assert np.array_equal(first, second)
    assert np.array_equal(model.fit(X, y, 2.5).predict(X), model.fit(X, y).predict(X))


@pytest.mark.parametrize("make", [classification, regression])
def test_test_scores_are_weighted_as_scikit_learn_weights_them(make):
    dataset = make()
    dataset = replace(
        dataset, weights=np.random.default_rng(0).uniform(0.1, 5, len(dataset.labels))
    )
    record = perform(dataset, name="ea", population=30, gen=5)
    y, predicted = record["test/label"], record["test/predicted"]
    options = {"sample_weight": dataset.weights[record["test/row"]]}
    if dataset.classes:
        p = record["probabilities/value"].reshape(len(y), -1)
        expected = {
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, **options),
            "log_loss": metrics.log_loss(y, p, **options),
            "auc": metrics.roc_auc_score(y, p, multi_class="ovr", **options),
        }
    else:
        expected = {
            "mae": metrics.mean_absolute_error(y, predicted, **options),
            "r2": metrics.r2_score(y, predicted, **options),
        }
    assert {name: record[f"runs/test_{name}"] for name in expected} == pytest.approx(expected)


@given(st.integers(0, 2**32 - 1), st.integers(1, 300), st.floats(0, 10))
def test_a_subsample_has_distinct_rows_and_the_weight_of_all(seed, size, spread):
    weights = np.random.default_rng(seed).lognormal(0, spread, 200)
    chosen, stand_ins = weighted.subsample(weights, size)
    assert min(size, 200) - 1 <= len(set(chosen)) == len(chosen) <= size
    assert stand_ins.sum() == pytest.approx(weights.sum(), rel=1e-6)
