from itertools import combinations, product
from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, softmax
from scipy.stats import spearmanr

from distevo import EvoNetClassifier, EvoNetRegressor, InputError
from distevo.data.encoding import fit_encoding
from distevo.data.table import Table
from distevo.data.target import TargetScale
from distevo.explanation.background import Background
from distevo.explanation.effects import effect_of
from distevo.explanation.shapley import Explainer
from distevo.explanation.terms import Terms
from distevo.network.model import Model
from distevo.network.networks import empty_networks
from distevo.network.units import SIGMOID
from tests.export.models import random_model, term_model
from tests.making import table_of

QUICK = {"effort": 0.05, "random_state": 0}


def brute_force(score, rows, background):
    """Shapley's formula over all subsets of the columns. The arrays are (columns, rows)."""
    count = len(rows)
    subsets = [s for size in range(count + 1) for s in combinations(range(count), size)]
    masks = np.array([np.isin(range(count), each) for each in subsets]).T[:, :, None, None]
    cells = np.where(masks, rows[:, None, :, None], background[:, None, None])
    worth = score(np.ascontiguousarray(cells.reshape(count, -1))).reshape(cells.shape[1:])
    worth, values = dict(zip(subsets, worth.mean(axis=2), strict=True)), np.zeros(rows.shape)
    for column, subset in product(range(count), subsets):
        if column not in subset:
            share = factorial(len(subset)) * factorial(count - len(subset) - 1) / factorial(count)
            values[column] += share * (worth[tuple(sorted([*subset, column]))] - worth[subset])
    return worth[()][0], values


def compare(model, table, n_background):
    def with_cells(cells):
        return Table(model.columns, model.levels, np.ascontiguousarray(cells))

    cells, label = table.select(model.columns).values, (*model.classes, None)[0]
    rows, background = cells[:, -5:], cells[:, :n_background]
    explainer = Explainer(model, Background.of_rows(model, with_cells(background)))
    terms = Terms(model)
    expected = brute_force(lambda c: terms.values(with_cells(c), label).sum(0), rows, background)
    return (explainer.base(label), explainer.values(with_cells(rows), [label])[0]), expected


@pytest.mark.parametrize("make", [random_model, term_model])
def test_any_small_model_gets_the_exact_values(make):
    for model, table in map(make, range(30)):
        if (model := model.pruned()).columns:
            (base, values), (true_base, true) = compare(model, table, 6)
            size = np.abs(true).max() + abs(true_base)
            np.testing.assert_allclose(values, true, atol=1e-9 * size)
            assert base == pytest.approx(true_base, abs=1e-9 * size)


def test_a_wide_unit_gets_close_values_that_still_sum_to_the_score():
    random = np.random.default_rng(0)
    table, rows = table_of(random.normal(size=(10, 80))), np.arange(80)
    encoding = fit_encoding(table, rows, np.ones(80), rows[:10], "standard")
    network = empty_networks(1, 10, 1, 1, skips=True).astype(np.float64)
    network.kinds[:], network.hidden[:], network.output[0, 0, 1] = (
        SIGMOID,
        random.normal(size=11),
        1,
    )
    free = np.full(1, np.inf)
    model = Model(table.names, table.levels, encoding, network, free, free, (), TargetScale(0, 1))
    (base, values), (true_base, true) = compare(model, table, 64)
    assert base == pytest.approx(true_base)
    np.testing.assert_allclose(values.sum(axis=0), true.sum(axis=0))
    assert np.abs(values - true).mean() < 0.05 * np.abs(true).mean()


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    area = random.lognormal(4.5, 0.3, 400)
    X = pd.DataFrame(
        {
            "area": area,
            "rooms": np.round(area / 25 + random.normal(0, 0.7, 400)),
            "base": random.choice(["$x^", "clay", "rock"], 400),
            "noise": random.normal(size=400),
        },
        index=range(1000, 1400),
    )
    return X, 2 * area + 9 * X["rooms"] + 30 * (X["base"] == "rock") + random.normal(0, 3, 400)


@pytest.fixture(scope="module")
def additive(houses):
    return EvoNetRegressor(link="identity", max_connections=4, **QUICK).fit(*houses)


def test_an_additive_model_is_compared_with_its_training_rows_exactly(houses, additive):
    reasons, terms = additive.explain(X := houses[0]), additive.terms(X)
    assert list(reasons) == ["base", "area", "rooms", "base_", "noise"]
    assert reasons.index.equals(X.index)
    direct = terms[["area", "rooms", "base"]]
    np.testing.assert_allclose(reasons.iloc[:, 1:4], direct - direct.mean(), atol=1e-9)
    np.testing.assert_allclose(reasons["base"], additive.predict(X).mean())
    assert not reasons["noise"].any()
    sizes = reasons.iloc[:, 1:].abs().mean()
    np.testing.assert_allclose(additive.feature_importances_, sizes / sizes.sum(), atol=0.01)


def test_a_background_of_the_users_replaces_that(houses, additive):
    rocks = houses[0].query("base == 'rock'")
    reasons = additive.explain(rocks, background=rocks)
    np.testing.assert_allclose(reasons["base_"], 0, atol=1e-9)
    np.testing.assert_allclose(reasons["base"], additive.predict(rocks).mean())


def test_the_background_has_the_correlations_of_the_rows_but_none_of_them(houses, additive):
    (area, rooms, _), X = additive._explained.explainer.background.rows.values, houses[0]
    assert spearmanr(area, rooms)[0] == pytest.approx(spearmanr(X["area"], X["rooms"])[0], abs=0.06)
    assert area.mean() == pytest.approx(X["area"].mean(), rel=0.01)
    assert not np.isin(area, X["area"]).any()


def test_the_plot_shows_the_reasons_of_an_additive_column(houses, additive):
    effect = effect_of(additive._explained.explainer, 0, None)
    rows = houses[0].iloc[[0] * len(effect.cells)].assign(area=effect.cells)
    for curve in effect[1:]:
        np.testing.assert_allclose(curve, additive.explain(rows)["area"], atol=1e-9)
    figure = additive.plot_effects()
    figure.draw_without_rendering()
    assert [axes.get_title() for axes in figure.axes] == ["area", "base", "rooms"]
    np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), effect.mean)
    with pytest.raises(InputError, match="does not read 'noise'"):
        additive.plot_effects(["noise"])


@pytest.mark.parametrize(
    "settings",
    [QUICK, {"method": "ea", "population": 30, "gen": 20}],
)
def test_every_members_reasons_give_its_probabilities(houses, settings):
    X, y = houses[0].mask(np.random.default_rng(0).random((400, 4)) < 0.05), houses[1]
    model = EvoNetClassifier(**{"random_state": 0} | settings).fit(X, pd.qcut(y, 3, labels=False))
    for member in model.front_.index[[0, -1]]:
        scores = [model.select(member).explain(X[:9], label).sum(axis=1) for label in range(3)]
        np.testing.assert_allclose(softmax(scores, axis=0).T, model.predict_proba(X[:9]), atol=1e-9)
        assert model.feature_importances_.sum() == pytest.approx(min(1, len(model.model_.columns)))
    model.fit(X, y > y.median())
    rows = X[np.abs(model.predict_proba(X)[:, 1] - 0.5) < 0.499]
    np.testing.assert_allclose(
        model.explain(rows).sum(axis=1), logit(model.predict_proba(rows)[:, 1])
    )
