"""The default method on the targets that real tables have."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from distevo import EvoNetClassifier, EvoNetRegressor, InputError


def fitted(X, y, sample_weight=None, exposure=None, **settings):
    model = EvoNetRegressor(**{"effort": 0.2, "random_state": 0} | settings)
    return model.fit(X, y, sample_weight, exposure)


def power_law(noise, n_rows=600):
    random = np.random.default_rng(0)
    X = 10 ** random.uniform(-1, 2, (n_rows, 2))
    mean = 3 * X[:, 0] ** 2 / X[:, 1] ** 1.5
    return X, mean, mean * np.exp(random.normal(-(noise**2) / 2, noise, n_rows))


@pytest.mark.parametrize("noise", [0.1, 0.8])
def test_a_target_over_decades_is_fitted_in_relative_terms_and_its_mean_is_predicted(noise):
    X, mean, y = power_law(noise, 2000)
    model = fitted(X, y)
    assert (model.link_, model.loss_) == ("log", "gamma")
    # The median would be 27% too low at the higher noise.
    assert np.abs(model.predict(X) / mean - 1).max() < noise / 5
    assert model.predict(1000 * X) == pytest.approx(1000**0.5 * mean, rel=noise)


def test_a_quantile_of_such_a_target_is_right_in_every_decade():
    X, mean, y = power_law(0.5, 1500)
    is_below = y < fitted(X, y, loss="quantile", quantile=0.8).predict(X)
    by_third = [is_below[rows].mean() for rows in np.array_split(mean.argsort(), 3)]
    assert by_third == pytest.approx([0.8] * 3, abs=0.05)


@pytest.mark.parametrize(
    ("shape", "link"),
    [
        (lambda x, random: 10 * x[0] + 3 * x[1] + random.random(len(x[0])), "identity"),
        (lambda x, random: x[0] * x[1] + 0.001 * random.random(len(x[0])), "identity"),
        (lambda x, random: np.round(30 * x[0] + random.random(len(x[0]))), "identity"),
        (lambda x, random: random.normal(size=len(x[0])) + np.exp(3 * x[0]), "identity"),
        (lambda x, random: random.poisson(np.exp(4 * x[0] - 1)), "log"),
        (lambda x, random: random.lognormal(5 * x[0], 1), "log"),
        (lambda x, random: random.gamma(random.poisson(x[0]), 900), "log"),
    ],
)
def test_the_link_follows_from_the_training_rows_in_any_units(shape, link):
    random = np.random.default_rng(0)
    y = shape(x := random.random((3, 500)), random)
    for factor in (1, 1e-7, 1e9):
        assert fitted(x.T / factor, y * factor, effort=0.01).link_ == link


@pytest.mark.parametrize("settings", [{}, {"loss": "mae"}, {"method": "tsea", "gen": 30}])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore:.*met a bound")
def test_a_target_of_one_sign_is_never_predicted_with_the_other(settings, sign):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 2))
    y = sign * np.maximum(0, 2 + X[:, 0] - X[:, 1] + random.normal(0, 0.2, 300))
    model = EvoNetRegressor(random_state=0, **settings or {"effort": 0.2}).fit(X, y)
    assert model.score(X, y) > 0.8
    assert (sign * model.predict(np.r_[X, 10 * X])).min() >= 0


def glm_rows(power, n_rows=4000):
    random = np.random.default_rng(int(10 * power))
    X = np.c_[random.normal(size=(n_rows, 3)), random.random(n_rows) < 0.4]
    exposure, weights = random.uniform(0.2, 3, n_rows), random.integers(1, 4, n_rows)
    mean = exposure * np.exp(0.2 + X @ [0.5, -0.3, 0, 0.6])
    # A row of weight w is the mean of w draws.
    if power == 1:
        y = random.poisson(weights * mean) / weights
    elif power == 2:
        y = random.gamma(2 * weights, mean / (2 * weights))
    else:
        y = random.gamma(random.poisson(2 * weights * mean**0.5), mean**0.5 / 2) / weights
    return X, y, weights, exposure


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_true_glm_agrees_with_scikit_learns_within_its_standard_errors(loss, power):
    X, y, weights, exposure = glm_rows(power)
    model = fitted(X, y, weights, exposure, loss=loss, effort=1.0)
    # An offset is the same as a rate whose weight has this power of the exposure.
    reference = TweedieRegressor(power=power, link="log", alpha=0, tol=1e-10, max_iter=1000)
    reference.fit(X, y / exposure, weights * exposure ** (2 - power))
    mean, design = exposure * reference.predict(X), np.c_[np.ones(len(y)), X]
    dispersion = np.mean(weights * (y - mean) ** 2 / mean**power)
    information = design.T @ (design * (weights * mean ** (2 - power))[:, None]) / dispersion
    errors = np.sqrt(np.linalg.inv(information).diagonal())

    scores = np.log(model.predict(X))
    found, residual = np.linalg.lstsq(design, scores)[:2]
    assert residual < 1e-9
    # The column of no effect is left out, where the reference fits its noise.
    gaps = np.abs(found - np.r_[reference.intercept_, reference.coef_]) / errors
    print(f"{loss}: {np.delete(gaps, 3).max():.3f} standard errors")
    assert found[3] == pytest.approx(0, abs=1e-12)
    assert np.delete(gaps, 3).max() < 1
    predictions = model.predict(X, exposure)
    assert predictions == pytest.approx(exposure * np.exp(scores))
    expected = mean_tweedie_deviance(y, predictions, sample_weight=weights, power=power)
    assert model.train_loss_ == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("method", ["tsea", "pareto-es", "backprop"])
def test_the_papers_methods_take_a_deviance_and_an_exposure(method):
    X, y, _, exposure = glm_rows(1, 600)
    settings = {"epochs": 200} if method == "backprop" else {"gen": 100}
    model = EvoNetRegressor(method, random_state=0, **settings).fit(X, y, exposure=exposure)
    constant = mean_tweedie_deviance(y, exposure * y.sum() / exposure.sum(), power=1)
    assert model.loss_ == "poisson"
    assert mean_tweedie_deviance(y, model.predict(X, exposure), power=1) < 0.6 * constant


def test_a_squared_error_under_a_log_link_is_that_of_the_predictions():
    random = np.random.default_rng(0)
    X = random.uniform(1, 3, (400, 1))
    model = fitted(X, y := np.exp(X[:, 0]) + random.normal(0, 0.3, 400), loss="mse", link="log")
    assert model.train_loss_ == pytest.approx(np.square(model.predict(X) - y).mean(), rel=1e-8)
    assert model.predict([[5.0]]) == pytest.approx(np.exp(5), rel=0.05)


@pytest.mark.parametrize(
    ("settings", "shift", "message"),
    [
        ({"loss": "gamma"}, 0, "value 0, which the loss 'gamma' is not defined for"),
        ({"loss": "poisson"}, -1, "value -1"),
        ({"link": "log"}, -1, "value -1"),
        ({"link": "log", "loss": "mae"}, 0, "value 0"),
        ({"loss": "poisson", "link": "identity"}, 0, "needs a log link"),
        ({"power": 1.2}, 0, "`power` is for the Tweedie"),
        ({"link": "logit"}, 0, "`link` is 'logit'"),
        ({"link": "identity", "exposure": np.ones(20)}, 0, "multiplies the prediction"),
        ({"exposure": np.arange(20)[::-1]}, 0, "no exposure, but its y is not 0"),
        ({"exposure": -np.ones(20)}, 0, "exposure needs a number, zero or more"),
        ({"loss": lambda y, prediction: np.nan}, 0, "NaN or infinite for every network"),
    ],
)
def test_what_cannot_be_fitted_is_named(settings, shift, message):
    with pytest.raises((InputError, RuntimeError), match=message):
        fitted(np.arange(20.0)[:, None], np.arange(20) + shift, effort=0.01, **settings)


def test_a_link_is_refused_for_classes_and_an_exposure_for_a_model_without_one():
    X, y = np.arange(20.0)[:, None], np.arange(20)
    with pytest.raises(InputError, match="`link` is for regression"):
        EvoNetClassifier(link="log").fit(X, y > 9)
    with pytest.raises(InputError, match="fitted without an exposure"):
        fitted(X, y, effort=0.01).predict(X, exposure=2)


def test_linear_and_logarithmic_terms_go_on_and_a_product_meets_a_printed_bound():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(1, 5, (400, 4)), columns=list("abcd"))

    def law(rows):
        return 2 * rows.a + 5 * np.log(rows.b) - rows.c**2 * rows.d / 8

    model = fitted(X, law(X) + random.normal(0, 0.01, 400), effort=1.0)
    assert "5.00 * ln(b)" in model.formula()
    far = X[:5].assign(a=[-50, 0, 20, 100, 1e6], b=[1e-3, 0.1, 50, 1e3, 1e9])
    assert model.predict(far) == pytest.approx(law(far).to_numpy(), rel=0.01)
    with pytest.warns(UserWarning, match="1 of 5 rows .* met a bound .* row 4"):
        assert np.isfinite(model.predict(X[:5].assign(b=[1, 2, 3, 0, 4]))).all()
    # With a category in it, the product is a unit and no law.
    X["big"] = random.choice(["yes", "no"], 400)
    y = 2 * X.a - X.c**1.7 * X.d * np.where(X.big == "yes", 0.2, 0.1) + random.normal(0, 0.01, 400)
    model = fitted(X, y, effort=1.0)
    with pytest.warns(UserWarning, match="2 of 5 rows"):
        capped = model.predict(X[:5].assign(c=[1, 2, 3, 1e4, 1e40]))
    assert np.abs(capped).max() < 100
    assert "= clip(" in model.formula()
