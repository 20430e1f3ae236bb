"""Monotone and additive models hold for every row and every member of the front."""

import numpy as np
import pandas as pd
import pytest

from distevo import EvoNetClassifier, EvoNetRegressor
from distevo.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*met a bound")

QUICK = {"effort": 0.1, "random_state": 0}


def wavy(seed, n_rows=400):
    """Rows, and a score that is monotone in none of their columns."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": random.lognormal(0, 1, n_rows),
            "b": random.normal(size=n_rows),
            "c": random.poisson(2, n_rows) * 1.0,
            "kind": random.choice(["p", "q", "r"], n_rows),
            "flag": random.random(n_rows) < 0.4,
        }
    )
    score = np.sin(2 * np.log(X.a)) + np.log(X.a) - X.b + X.b**2 * (X.kind == "p") / 2
    score += X.b * (X.c - 2) / 2 + X.flag * (0.5 - X.b) + random.normal(0, 0.3, n_rows)
    X.loc[random.random(n_rows) < 0.1, "c"] = np.nan
    return X, score.to_numpy()


def wild(X, random, n_rows=300):
    """Rows whose numbers have either sign and any size, or are zero."""
    rows = X.sample(n_rows, replace=True, random_state=random).reset_index(drop=True)
    for name in "abc":
        factors = random.choice([-1, 0, 1, 1], n_rows) * 10 ** random.uniform(-9, 9, n_rows)
        rows[name] *= np.where(random.random(n_rows) < 0.5, 1, factors)
    return rows


def response(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)


def worst_breach(model, X, constraints, random):
    worst, rows, others = 0.0, wild(X, random), wild(X, random)
    for name, sign in constraints.items():
        ends = (pick(rows[name], others[name]) for pick in (np.minimum, np.maximum))
        low, high = (response(model, rows.assign(**{name: end})) for end in ends)
        worst = max(worst, (sign * (low - high) / (1 + np.abs(low))).max())
    return worst


CASES = [
    lambda y: (EvoNetRegressor(**QUICK), y),
    lambda y: (EvoNetClassifier(**QUICK), np.where(y > 0.5, "9", "10")),
    lambda y: (EvoNetRegressor(**QUICK, link="log"), np.exp(y / 2)),
    lambda y: (EvoNetClassifier(**QUICK, ensemble=True), y > 0),
    lambda y: (EvoNetRegressor(**QUICK, loss="directional"), y),
    lambda y: (EvoNetRegressor(**QUICK, loss="mae", interactions=False), y),
]


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(s, marks=pytest.mark.slow) for s in range(6, 24))]
)
def test_no_member_breaches_a_constraint_on_any_row(seed):
    (X, score), random = wavy(seed), np.random.default_rng(seed)
    model, y = CASES[seed % len(CASES)](score)
    signs = [1, -1, 1, 1] if seed < len(CASES) else random.choice([-1, 1], 4).tolist()
    constraints = dict(zip(["a", "b", "c", "flag"], signs, strict=True))
    model.set_params(monotone_constraints=constraints).fit(X, y)
    for member in model.front_.index[::-2]:
        assert worst_breach(model.select(member), X, constraints, random) < 1e-9


def test_without_constraints_the_same_rows_show_breaches():
    X, score = wavy(0)
    model = EvoNetRegressor(**QUICK).fit(X, score)
    assert worst_breach(model, X, {"b": -1}, np.random.default_rng(0)) > 0.01


@pytest.mark.parametrize("labels", [("no", "yes"), ("10", "9")])
def test_a_constraint_is_about_the_last_class(labels):
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = np.array(labels)[(x[:, 0] > x[:, 1]) * 1]
    model = EvoNetClassifier(**QUICK, monotone_constraints={0: 1, 1: -1}).fit(x, y)
    assert model.score(x, y) > 0.95


@pytest.mark.parametrize("sign", [1, -1])
def test_a_law_is_kept_only_if_it_obeys(sign):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(1, 5, (300, 3)), columns=list("abc"))
    y = X.a * X.b * random.normal(1, 0.01, 300)
    model = EvoNetRegressor(**QUICK, monotone_constraints={"a": sign}).fit(X, y)
    assert worst_breach(model, X, {"a": sign}, random) < 1e-9
    assert (model.score(X, y) > 0.99) == (sign == 1)


@pytest.mark.parametrize("ensemble", [False, True])
def test_without_interactions_a_columns_effect_is_the_same_in_every_row(ensemble):
    X, score = wavy(1)
    model = EvoNetRegressor(**QUICK, interactions=False, ensemble=ensemble).fit(X, score)
    assert model.score(X, score) > 0.5
    for member in model.front_.index[::-3]:
        for name in X:
            one, other = (X.assign(**{name: X[name][row]}) for row in (0, 1))
            assert np.ptp(model.select(member).predict(one) - model.predict(other)) < 1e-9


@pytest.mark.parametrize(
    ("constraints", "n_classes", "message"),
    [
        ({"A": 1}, 2, "names 'A', which is not among its features: 'a'"),
        ({"kind": 1}, 2, "categories have no order"),
        ({"a": 2}, 2, "monotone_constraints"),
        ([1, 0, 0, 0, 0], 2, "monotone_constraints"),
        ({"a": 1}, 3, "two classes"),
    ],
)
def test_a_bad_constraint_is_refused(constraints, n_classes, message):
    X, _ = wavy(0)
    with pytest.raises(InputError, match=message):
        EvoNetClassifier(monotone_constraints=constraints).fit(X, np.arange(len(X)) % n_classes)
