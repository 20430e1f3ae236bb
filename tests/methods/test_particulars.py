"""What sets each method and loss apart."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss, roc_auc_score

from distevo.errors import InputError
from distevo.methods.base import Run
from distevo.records.tables import Summary
from distevo.study.job import make_method
from distevo.training.dataset import Dataset
from distevo.training.metrics import score_classes
from distevo.training.splits import Split, Splitting
from tests.making import classification, model_from, perform, regression, table_of

ALL_ROWS = Splitting(test_size=0)


def test_edd_has_eight_variants_by_default_and_any_grid_on_request():
    variants = make_method({"name": "edd", "neu": 3, "gen": 101}).variants().values()
    expected = {(neu, gen, alpha2) for neu in (3, 4) for gen in (101, 152) for alpha2 in (1, 1.5)}
    assert {(v.neu, v.gen, v.alpha2) for v in variants} == expected
    varied = make_method({"name": "edd", "gen": 9, "vary": {"neu": [2, 5], "stall": [0]}})
    assert list(varied.variants()) == [f"neu={n} gen=9 alpha2=1.0 stall=0" for n in (2, 5)]


def test_tsea_joins_the_better_halves_of_two_brief_populations():
    method, dataset = (
        make_method({"name": "tsea", "neu": 2, "gen": 25, "population": 40}),
        classification(),
    )
    plan = method.plan(Run(Split(Splitting(), 0), "tsea", 0))
    firsts = next(plan)
    assert [(task.method.neu, task.method.gen) for task in firsts] == [(2, 3), (3, 3)]
    results = [task.work(dataset, None, lambda: False)[1] for task in firsts]
    (second,) = plan.send(results)
    joined = second.start.population
    assert (second.method.neu, second.method.gen, joined.networks.size) == (3, 25, 40)
    for half, result in zip(np.split(joined.scores.loss, 2), results, strict=True):
        assert (np.diff(half) >= 0).all()
        assert half[0] == result["history/best_loss"][-1]


def test_tsea_takes_the_evaluations_that_the_paper_counts():
    settings = {"population": 100, "gen": 100, "stall": 0, "steps": "network"}
    record = perform(classification(), name="tsea", **settings)
    assert record["runs/evaluations"] == 20 * 100 + 1.08 * 100 * 100
    assert record["runs/generations"] == 110
    assert list(record["history/stage"]) == [b"narrow"] * 11 + [b"wide"] * 11 + [b"main"] * 101


def test_tseafs_uses_only_what_its_filter_selects():
    record = perform(classification(400), name="tseafs", filter="fcbf", population=20, gen=5)
    assert list(record["selected/column"]) == list(record["inputs/column"]) == [0, 1]


@pytest.mark.parametrize("complexity", ["squared-weights", "weights", "hidden", "inputs"])
def test_a_pareto_front_is_measured_by_the_chosen_complexity(complexity):
    dataset = regression()
    record = perform(dataset, name="pareto-es", complexity=complexity, gen=60, epochs=200, neu=4)
    assert len(record["validation/row"]) == 150 // 3
    assert len(record["archive/complexity"]) > 2
    for member, stored in enumerate(record["archive/complexity"]):
        hidden, output, kinds, _ = model_from(record, dataset, member).network
        weights = np.r_[hidden[..., 1:].ravel(), output[..., 1:].ravel()]
        expected = {
            "squared-weights": weights @ weights,
            "weights": np.count_nonzero(weights),
            "hidden": kinds.size,
            "inputs": hidden[0, :, 1:].any(axis=0).sum(),
        }
        assert stored == pytest.approx(expected[complexity])


def test_binary_auc_with_ties_is_scikit_learns():
    random = np.random.default_rng(0)
    labels, second = random.integers(2, size=200), random.integers(1, 9, 200) / 10
    found = score_classes(Summary(), labels, np.c_[1 - second, second], np.ones(200)).test_auc
    assert found == pytest.approx(roc_auc_score(labels, second))


SEARCHES = [
    {"name": "auto", "effort": 0.3},
    {"name": "tsea", "unit": "sigmoid", "population": 100, "gen": 80},
    {"name": "pareto-es", "population": 30, "gen": 150, "epochs": 500, "neu": 3, "validation": 0.0},
]


@pytest.mark.parametrize("table", SEARCHES, ids=lambda table: table["name"])
@pytest.mark.parametrize("is_users", [False, True])
def test_a_quantile_loss_built_in_or_the_users_finds_the_quantile(table, is_users):
    def pinball(y, prediction):
        return np.maximum(0.9 * (y - prediction), -0.1 * (y - prediction)).mean()

    dataset, loss = regression(noise=5), pinball if is_users else "quantile"
    record = perform(dataset, splitting=ALL_ROWS, loss=loss, quantile=0.9, **table)
    predictions = model_from(record, dataset).predict(dataset.features)
    assert (dataset.labels <= predictions).mean() == pytest.approx(0.9, abs=0.06)
    expected = mean_pinball_loss(dataset.labels, predictions, alpha=0.9)
    assert record["runs/train_loss"] == pytest.approx(expected)


@pytest.mark.parametrize("table", SEARCHES, ids=lambda table: table["name"])
def test_a_negative_loss_with_no_gradient_is_minimised_and_its_error_is_raised(table):
    def minus_accuracy(y, probabilities):
        return -(probabilities.argmax(axis=1) == y).mean()

    def broken(y, probabilities):
        raise KeyError("mine")

    record = perform(classification(n_classes=2), loss=minus_accuracy, **table)
    assert -1 <= record["runs/train_loss"] < -0.85
    with pytest.raises(KeyError, match="mine"):
        perform(classification(), loss=broken, **table)


@pytest.mark.parametrize("table", SEARCHES, ids=lambda table: table["name"])
def test_weights_pull_the_fit_towards_heavy_rows(table):
    dataset = regression(noise=0.1)
    is_heavy = np.arange(200) % 2 == 0
    shifted = replace(dataset, labels=dataset.labels + 20 * is_heavy, weights=1 + 19.0 * is_heavy)
    predictions = model_from(perform(shifted, **table), shifted).predict(dataset.features)
    assert (predictions - dataset.labels).mean() == pytest.approx(19, abs=2)


def test_a_loss_for_the_other_task_is_refused():
    with pytest.raises(InputError, match="target is continuous"):
        perform(regression(), name="ea", loss="cross-entropy")
    with pytest.raises(InputError, match="target has classes"):
        perform(classification(), name="ea", loss="mae")


def test_auto_keeps_to_max_connections_and_an_ensemble_does_not():
    dataset = classification(n_classes=4)
    capped = perform(dataset, name="auto", effort=0.1, max_connections=7)
    assert 3 < capped["runs/connections"] <= capped["archive/connections"].max() <= 7
    ensemble = perform(dataset, name="auto", effort=0.1, ensemble=True)
    assert ensemble["runs/connections"] > 7
    assert ensemble["runs/test_log_loss"] < capped["runs/test_log_loss"]


def test_auto_searches_a_sample_of_many_rows_and_then_fits_them_all():
    dataset = regression(20_000, noise=3)
    record = perform(dataset, name="auto", effort=0.01)
    assert record["runs/train_loss"] == pytest.approx(9, rel=0.04)


@pytest.mark.parametrize("n_rows", [2, 3, 7])
@pytest.mark.parametrize("classes", [(), ("a", "b")])
def test_auto_fits_a_handful_of_rows(n_rows, classes):
    labels = (np.arange(n_rows) % 2).astype(np.int32 if classes else float)
    dataset = Dataset(table_of([np.arange(n_rows), labels]), "y", classes, labels)
    record = perform(dataset, splitting=ALL_ROWS, name="auto", effort=0.1)
    assert np.isfinite(model_from(record, dataset).predict(dataset.features)).all()
    assert record["runs/train_loss"] < 1.05 * (np.log(2) if classes else 0.25)


@pytest.mark.parametrize("loss", ["mae", "huber", "quantile"])
def test_a_robust_loss_ignores_a_gross_outlier(loss):
    dataset = regression()
    clean = dataset.labels.copy()
    dataset.labels[5] = 1e12
    record = perform(dataset, splitting=ALL_ROWS, name="auto", effort=0.1, loss=loss)
    assert np.abs(model_from(record, dataset).predict(dataset.features) - clean).mean() < 1
