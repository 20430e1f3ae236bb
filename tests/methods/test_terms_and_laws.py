"""`auto` finds thresholds and exact laws where the data have them, and only there."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from distevo import EvoNetClassifier, EvoNetRegressor
from distevo.data.encoding import POWER, STEP
from distevo.methods.auto.terms import shortest_decimal
from tests.export.reading import by_hand


def columns(n_rows=500, low=0.5, high=3.0, seed=7):
    values = np.random.default_rng(seed).uniform(low, high, (n_rows, 6))
    return pd.DataFrame(values, columns=list("abcdef"))


def fitted(table, truth, noise=0.01, is_relative=False):
    errors = noise * np.random.default_rng(1).normal(size=len(table))
    targets = truth + errors * (truth if is_relative else truth.std())
    return EvoNetRegressor(random_state=0).fit(table, targets)


def model_of(estimator):
    return estimator.model_.pruned()


def exponents_of(estimator):
    model = model_of(estimator)
    is_power = model.encoding.shape == POWER
    pairs = zip(model.encoding.column[is_power], model.encoding.knot[is_power], strict=True)
    return {model.columns[column]: float(exponent) for column, exponent in pairs}


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_power_law_is_exact_and_holds_far_outside_the_data(is_relative):
    def law(x):
        return x.a**2 * x.c / np.sqrt(x.e)

    estimator = fitted(columns(), law(columns()), 0.05, is_relative)
    assert exponents_of(estimator) == {"a": 2, "c": 1, "e": -0.5}
    assert estimator.n_connections_ == 1
    far = columns(50, 100, 1000)
    np.testing.assert_allclose(estimator.predict(far), law(far), rtol=0.02)


def test_whole_exponents_take_inputs_of_either_sign():
    table = columns().assign(b=columns(low=-3, seed=8).b)
    estimator = fitted(table, table.a * table.b**2 / 2)
    assert exponents_of(estimator) == {"a": 1, "b": 2}
    assert estimator.predict(table[:1].assign(a=10.0, b=-20.0)) == pytest.approx(2000, rel=0.01)


@pytest.mark.parametrize("exponent", [0.8, 1.37])
def test_an_exponent_that_the_data_pin_down_stays(exponent):
    estimator = fitted(columns(), 3 * columns().a ** exponent * columns().b)
    assert exponents_of(estimator) == {"a": pytest.approx(exponent, abs=0.01), "b": 1}
    assert estimator.n_connections_ == 2


def test_a_curve_that_is_no_law_is_not_snapped():
    assert not exponents_of(fitted(columns(), np.sin(2 * columns().a) + np.tanh(columns().b - 2)))


def test_a_threshold_and_its_product_with_a_category_are_found():
    def truth(x):
        return x.a + 4 * (x.b > 2) * (x.kind == "y")

    def table(seed):
        kinds = np.random.default_rng(seed).choice(list("xyz"), 2000)
        return columns(2000, seed=seed).assign(kind=kinds)

    estimator = fitted(table(0), truth(table(0)), 0.1)
    encoding = model_of(estimator).encoding
    assert np.abs(encoding.knot[encoding.shape == STEP] - 2).min() < 0.1
    assert encoding.times.any()
    assert np.median(np.abs(estimator.predict(table(1)) - truth(table(1)))) < 0.1


@pytest.mark.parametrize("second", ["b", "kind"])
def test_a_slope_that_changes_its_sign_is_found_in_much_noise(second):
    table = columns(3000).assign(kind=lambda x: np.where(x.pop("c") > 1.75, "x", "y"))
    other = table.b - 1.75 if second == "b" else np.where(table.kind == "x", 1, -1)
    truth = (table.a - 1.75) * other
    estimator = fitted(table[:1000], truth[:1000], noise=1)
    assert estimator.score(table[1000:], truth[1000:]) > 0.95
    assert estimator.n_connections_ <= 12


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_truth_gets_no_terms(seed):
    table, random = columns(1000, low=-3, seed=seed), np.random.default_rng(100 + seed)
    score = table.a - 2 * table.b
    regression = EvoNetRegressor(random_state=0).fit(table, score + random.normal(size=1000))
    classes = EvoNetClassifier(random_state=0).fit(table, score > random.logistic(size=1000))
    for estimator in (regression, classes):
        assert model_of(estimator).encoding.knots.size == 0
        assert not model_of(estimator).encoding.times.any()
        assert {"a", "b"} <= set(model_of(estimator).columns)


@pytest.mark.filterwarnings("error")
def test_a_hinge_that_levels_off_within_the_training_range_warns_of_nothing():
    table = columns(2000).assign(a=np.random.default_rng(0).lognormal(0, 1, 2000))
    estimator = fitted(table, np.minimum(table.a, 12) * (table.b > 2) - table.c, 0.1)
    encoding = model_of(estimator).encoding
    assert (encoding.high[encoding.clip] < table.a.max()).any()
    estimator.predict(table)


def test_a_shortest_decimal_is_in_its_range():
    assert [shortest_decimal(*ends) for ends in ((17.3, 22.1), (-0.4, 0.2), (2, 3))] == [20, 0, 2]
    random = np.random.default_rng(0)
    for low, width in random.normal(size=(300, 2)) * 10.0 ** random.integers(-8, 8, (300, 1)):
        assert low <= shortest_decimal(low, low + abs(width)) < low + abs(width)


def cancelling(model, X):
    terms = model.terms(X)
    return terms.var().sum() / terms.sum(axis=1).var()


def twins(difference):
    """Two columns that are much alike, and a target in which their difference counts so much."""
    random = np.random.default_rng(0)
    a = random.normal(size=3000)
    X = pd.DataFrame({"a": a, "b": a + random.normal(0, 0.1, 3000)})
    return X, a + difference * (X.a - X.b) + random.normal(0, 1, 3000)


def test_terms_cancel_only_where_that_is_worth_much():
    slight, strong = (EvoNetRegressor(effort=0.1, random_state=0).fit(*twins(d)) for d in (2, 30))
    assert cancelling(slight, twins(2)[0]) < 3
    assert strong.score(*twins(30)) > 0.89


def test_like_levels_share_a_weight():
    random = np.random.default_rng(0)
    level = random.integers(9, size=3000)
    X = pd.DataFrame({"shop": [f"s{n}" for n in level]})
    y = level // 3 + random.normal(0, 0.3, 3000)
    predictions = EvoNetRegressor(effort=0.1, random_state=0).fit(X, y).predict(X)
    assert len(np.unique(predictions.round(6))) <= 4
    assert predictions == pytest.approx(level // 3, abs=0.05)


@pytest.mark.slow
def test_noisy_counts_get_a_small_model_that_does_not_explode(shared):
    table = pd.read_csv(shared / "data/tables/doctor-visits.csv")
    for seed in (100, 102):
        train, test = train_test_split(table, random_state=seed)
        model = EvoNetRegressor(random_state=seed).fit(train.iloc[:, :-1], train["target"])
        assert model.n_connections_ < 40
        assert model.predict(test.iloc[:, :-1]).max() < train["target"].max()


@pytest.mark.parametrize("seed", [122, 146])
def test_a_sum_of_monomials_that_only_fits_noise_is_no_law(shared, seed):
    X = pd.read_csv(shared / "data/tables/cpus.csv")
    X, new_X, y, new_y = train_test_split(X, X.pop("target"), random_state=seed)
    assert EvoNetRegressor(random_state=seed).fit(X, y).score(new_X, new_y) > 0.7


def test_a_row_that_is_extreme_in_many_columns_meets_a_printed_ceiling():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 7)), columns=list("abcdefg"))
    y = np.exp(X.sum(axis=1) / 4 + (X.a > 0) * X.b / 2) * random.gamma(50, 0.02, 1500)
    model, extreme = EvoNetRegressor(effort=0.3, random_state=0).fit(X, y), X.max().to_frame().T
    with pytest.warns(UserWarning, match="1 of 1 rows"):
        (prediction,) = model.predict(extreme)
    assert y.max() < prediction < 1.15 * y.max()
    assert by_hand(model.formula(), extreme.iloc[0].to_dict())["y"] == prediction
