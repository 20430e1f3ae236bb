import _thread
import pickle
import random
import signal
import threading
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from distevo import EvoNetClassifier, EvoNetRegressor, InputError, SubsetSelector
from distevo.estimators.base import MethodSettings
from distevo.methods.catalogue import METHODS, settings_of

TINY = {"effort": 0.05, "random_state": 0}
TINY_EA = {"method": "ea", "population": 60, "gen": 40, "random_state": 0}


def expected_failures(_):
    reason = "a weight is not a repeated row to a stochastic, cross-validated search"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [kind(effort=0.01, random_state=0) for kind in (EvoNetClassifier, EvoNetRegressor)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_parameters_are_the_methods_settings():
    settings = set().union({"vary"}, *map(settings_of, METHODS.values()))
    assert {field.name for field in fields(MethodSettings)} == settings
    assert EvoNetRegressor().get_params().keys() >= settings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 5}, "'ea' has no setting `epochs`.* backprop"),
        ({"ensemble": True}, "ensemble"),
        ({"method": "tsae"}, "Did you mean `tsea`"),
        ({"neu": 0}, "`neu` is 0"),
        ({"random_state": -1}, "`seed` is -1"),
        ({"loss": "mae"}, "is for regression"),
        ({"class_weight": {"9": -1}}, "zero or more"),
        ({"class_weight": {9: 2}}, "names 9, which is no class"),
    ],
)
def test_bad_settings_are_named(plants, settings, message):
    with pytest.raises(InputError, match=message):
        EvoNetClassifier(**TINY_EA | settings).fit(plants[0], plants[2])


def test_bad_cells_are_named(plants):
    X, height, _ = plants
    model = EvoNetRegressor(**TINY).fit(X, height)
    with pytest.raises(InputError, match=r"'leaf size': 'big' is not a plain number"):
        model.predict(X.assign(**{"leaf size": "big"}))
    with pytest.raises(ValueError, match="missing:\n- rain"):
        model.predict(X.drop(columns="rain"))
    with pytest.raises(InputError, match="'rain' holds infinity"):
        model.fit(X.assign(rain=np.inf), height)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    assert not [name for name in vars(model) if name.endswith("_")]


def test_words_gaps_and_far_values(plants):
    X, _, kind = plants
    model = EvoNetClassifier(**TINY).fit(X, kind)
    assert model.classes_.tolist() == ["10", "100", "9"]
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == kind).mean() > 0.75
    odd = pd.DataFrame(
        [[-1e6, 0, "peat"], [np.inf, None, None], ["?", 50, " Loam"]], columns=X.columns
    )
    usual = pd.DataFrame(
        [[-1e5, 0, "rock"], [X["leaf size"].max(), np.nan, "?"], [np.nan, 50, "loam"]],
        columns=X.columns,
    )
    with pytest.warns(UserWarning, match="'peat' did not occur|met a bound|'rock' did not"):
        found, expected = model.predict_proba(odd), model.predict_proba(usual)
    assert found.sum(axis=1) == pytest.approx(1)
    assert found == pytest.approx(expected, abs=0.02)


def test_every_container_gives_the_same_model(plants):
    X, height, _ = plants
    expected = EvoNetRegressor(**TINY).fit(X, height).predict(X)
    typed = X.astype({"soil": "category", "rain": "Float64"})
    for other in (
        X.to_numpy(object),
        X.to_numpy(object).tolist(),
        typed,
        X.astype(object).fillna("?"),
    ):
        assert np.array_equal(EvoNetRegressor(**TINY).fit(other, height).predict(other), expected)


def test_the_fast_path_equals_the_checked_one(plants):
    X, _, kind = plants
    X = X.drop(columns="soil")
    model, many = EvoNetClassifier(**TINY).fit(X, kind), pd.concat([X] * 100)
    assert np.array_equal(model.predict_proba(many), model.predict_proba(many.astype("Float64")))


def test_dates_mean_the_same_in_any_resolution(plants):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=120, unit="s")})
    model = EvoNetRegressor(**TINY).fit(X, np.arange(120))
    assert model.score(X.astype("M8[ns]"), np.arange(120)) > 0.9


def test_weights(plants):
    X, _, kind = plants

    def fitted(rows=slice(None), sample_weight=None, **settings):
        model = EvoNetClassifier(**TINY, **settings).fit(X[rows], kind[rows], sample_weight)
        return model.predict_proba(X)

    assert fitted(class_weight={"9": 30})[:, 2].mean() > fitted()[:, 2].mean() + 0.05
    evened = 1 / kind.map(kind.value_counts())
    assert np.array_equal(fitted(class_weight="balanced"), fitted(sample_weight=evened))
    without = fitted(sample_weight=kind != "100")
    assert not without[:, 1].any()
    assert np.array_equal(without[:, [0, 2]], fitted(kind != "100"))


def test_in_a_pipeline_and_a_grid_search(plants):
    X, _, kind = plants
    selector = SubsetSelector("cns").set_output(transform="pandas")
    pipeline = make_pipeline(selector, EvoNetClassifier(**TINY))
    search = GridSearchCV(pipeline, {"evonetclassifier__max_connections": np.array([4, 9])}, cv=2)
    assert cross_val_score(search, X, kind, cv=2, error_score="raise").mean() > 0.7


def test_any_member_of_the_front_can_be_the_model(plants):
    X, height, _ = plants
    model = EvoNetRegressor(**TINY).fit(X, height)
    assert len(model.front_) > 2
    for member, row in model.front_.iterrows():
        copy = pickle.loads(pickle.dumps(model.select(member)))
        assert (copy.member_, copy.n_connections_) == (member, row["connections"])
        assert np.square(copy.predict(X) - height).mean() == pytest.approx(copy.train_loss_)
    with pytest.raises(InputError, match="no model 99"):
        model.select(99)


def test_a_fit_can_be_repeated_and_leaves_global_state_alone(plants):
    X, height, _ = plants
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    settings = TINY_EA | {"method": "edd", "gen": 10}
    first = EvoNetRegressor(**settings | {"random_state": None}).fit(X, height)
    again = EvoNetRegressor(**settings | {"random_state": first.seed_}, n_jobs=2).fit(X, height)
    assert np.array_equal(first.predict(X), again.predict(X))
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


def test_ctrl_c_ends_a_fit_and_its_threads(plants, request):
    # A shell starts its background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    X, height, _ = plants
    calls, threads = [], set(threading.enumerate())

    def loss(y, prediction):
        calls.append(None)
        if len(calls) == 500:
            _thread.interrupt_main()
        return np.abs(y - prediction).mean()

    with pytest.raises(KeyboardInterrupt):
        EvoNetRegressor(**TINY_EA | {"gen": 10**6}, stall=0, loss=loss).fit(X, height)
    # On a busy machine, the search may take a moment to reach its next generation.
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
    assert set(threading.enumerate()) <= threads


def test_a_notebook_shows_the_formula_as_text(plants):
    X, height, _ = plants
    model = EvoNetRegressor(**TINY)
    assert "Rounded" not in model._repr_mimebundle_()["text/html"]
    model.fit(X.rename(columns={"leaf size": "<b>"}), height)
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        formula = page.rpartition("<pre>")[2]
        assert page.count("Rounded") == 1
        assert "height = " in formula
        assert "&lt;b&gt;" in formula
    assert repr(model.formula()) == model.export("text")
    assert "<b>" in map(str, model.sympy().free_symbols)
