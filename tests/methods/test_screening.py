"""`auto` on tables with more inputs than it searches."""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from distevo import EvoNetClassifier, EvoNetRegressor


def test_chance_correlations_among_thousands_of_columns_earn_nothing():
    X = np.random.default_rng(0).normal(size=(600, 3000))
    y = X[:, 0] + X[:, 1] > 0
    model = EvoNetClassifier(effort=0.5, random_state=0).fit(X[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.4


def test_a_category_of_many_levels_does_not_crowd_out_numbers():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(6000, 4)), columns=list("abcd"))
    X["shop"] = random.integers(800, size=len(X)).astype(str)
    truth = X.a * X.b + X.c * X.d
    model = EvoNetRegressor(random_state=0).fit(X, truth + random.normal(size=len(X)))
    assert model.score(X, truth) > 0.95


def test_no_row_is_learnt_by_its_name():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=120), "name": [f"row {n}" for n in range(120)]})
    y = X.x + random.normal(size=len(X)) + 8 * (X.index == 5)
    assert "row " not in EvoNetRegressor(random_state=0).fit(X, y).formula()
