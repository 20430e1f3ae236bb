import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from distevo import EvoNetRegressor, InputError

QUICK = {"effort": 0.05, "random_state": 0}


def rows(count, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.uniform(0, 1, (count, 3)), columns=["a", "b", "c"]), random


def covered(intervals, y):
    return (intervals["lower"] <= y) & (y <= intervals["upper"])


def fanning(count, seed):
    """The noise grows with a column that says nothing of the mean."""
    X, random = rows(count, seed)
    return X, 10 * X["a"] - 5 + (0.1 + X["b"]) * random.normal(size=count)


@pytest.fixture(scope="module")
def model():
    return EvoNetRegressor(max_connections=2, **QUICK).fit(*fanning(2000, 0))


@pytest.mark.parametrize("level", [0.5, 0.7, 0.9, 0.99])
def test_intervals_hold_their_level_where_the_noise_is_small_and_large(model, level):
    X, y = fanning(9000, 1)
    assert model.model_.columns == ("a",)
    intervals = model.predict_interval(X, level)
    np.testing.assert_array_equal(intervals["prediction"], model.predict(X))
    thirds = covered(intervals, y).groupby(pd.qcut(X["b"], 3), observed=True).mean()
    np.testing.assert_allclose(thirds, level, atol=0.12 * np.sqrt(level * (1 - level)))


def test_another_member_keeps_the_coverage(model):
    X, y = fanning(2000, 1)
    intervals = pickle.loads(pickle.dumps(model)).select(0).predict_interval(X)
    assert intervals["prediction"].nunique() == 1
    assert covered(intervals, y).mean() > 0.88
    assert covered(intervals, intervals["prediction"]).all()


@pytest.mark.parametrize("level", [0.3, 1, 90, np.nan])
def test_a_level_out_of_range_is_refused(model, level):
    with pytest.raises(InputError, match="Give one from"):
        model.predict_interval(fanning(3, 0)[0], level)


def test_intervals_of_counts_reach_zero_and_follow_the_exposure():
    def claims(seed):
        X, random = rows(3000, seed)
        years = random.uniform(0.2, 8, len(X))
        return X, random.poisson(years * np.exp(3 * X["a"] - 2)), years

    X, y, years = claims(0)
    model = EvoNetRegressor(**QUICK).fit(X, y, exposure=years)
    X, y, years = claims(1)
    intervals = model.predict_interval(X, exposure=years)
    assert intervals["lower"].min() == 0
    fifths = covered(intervals, y).groupby(pd.qcut(intervals["prediction"], 5), observed=True)
    assert fifths.mean().between(0.85, 0.98).all()


def test_a_model_that_overfits_gets_the_width_of_its_held_out_errors():
    X, random = rows(4060, 0)
    X = X.join(pd.DataFrame(random.normal(size=(len(X), 12))).add_prefix("x"))
    y = 3 * X["a"] + np.sin(6 * X["b"]) + random.normal(0, 0.3, len(X))
    model = EvoNetRegressor(ensemble=True, **QUICK).fit(X[:60], y[:60])
    intervals = model.predict_interval(X)
    errors = (y - intervals["prediction"]).abs()
    assert (errors[60:] < errors[:60].quantile(0.9)).mean() < 0.8
    assert 0.8 < covered(intervals, y)[60:].mean() < 0.98


@pytest.mark.parametrize("count", [3, 12, 200])
def test_few_or_exact_rows_give_finite_intervals(count):
    X, _ = rows(count, 0)
    intervals = EvoNetRegressor(**QUICK).fit(X, 2 * X["a"] - 1).predict_interval(X * 3, 0.99)
    assert np.isfinite(intervals).all(axis=None)
    assert covered(intervals, intervals["prediction"]).all()


def test_where_most_targets_are_zero_the_upper_ends_still_follow_the_others():
    worst = []
    for seed in range(4):
        X, random = rows(600, seed)
        size = 200 + 1800 * X["a"]
        y = np.where(random.random(600) < 0.8, 0, random.gamma(2, size))
        upper = EvoNetRegressor(**QUICK).fit(X, y).predict_interval(X)["upper"]
        # The 95% quantile of all targets is the 75% quantile of the positive ones.
        worst.append(np.max(upper / gamma.ppf(0.75, 2, scale=size)))
    assert np.mean(worst) < 3.2
