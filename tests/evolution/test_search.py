import tracemalloc

import numpy as np
import pytest

from distevo.data.target import TargetScale
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.search import Search
from distevo.evolution.surgery import Surgeon, add_unit
from distevo.methods.auto.constraints import Constraints
from distevo.methods.ea import EA
from distevo.network.loss import score_all
from distevo.network.networks import empty_networks
from distevo.network.tiled import CROSS_ENTROPY, SQUARED, columns_in_tiles, new_tiled_set
from distevo.network.units import SIGMOID
from distevo.training.regression import SquaredError
from distevo.training.splits import Split, Splitting
from tests.making import classification

LOSS = SquaredError(TargetScale(0.0, 1.0))


def new_search(**settings):
    method = EA(name="ea", **{"population": 100, "stall": 0} | settings)
    part = method.partition(classification(), Split(Splitting(), 0))
    tiled = part.loss.tiled(part.train)
    return Search(method, 1, tiled, part.n_outputs), tiled


def finished(**settings):
    search, tiled = new_search(**settings)
    assert search.advance(lambda: False)
    return search, tiled


def test_the_initial_networks_are_the_best_tenth_of_the_candidates():
    search, _ = new_search(gen=1)
    while len(search.history) == 0:
        search.advance(lambda: True)
    candidates = search.save().candidate_loss
    assert len(candidates) == len(set(candidates)) == 1000
    assert (search.population.scores.loss == np.sort(candidates)[:100]).all()


def test_cutting_scores_short_loses_none_of_the_elite():
    search, tiled = finished(gen=40, population=500)
    networks, (loss, _) = search.population
    exact = score_all(networks, tiled).loss
    assert (loss != exact).mean() > 0.3
    np.testing.assert_array_equal(np.sort(loss)[:50], np.sort(exact)[:50])
    assert np.median(np.abs(np.log(loss / exact))) < 0.2


def test_a_generation_costs_nine_tenths_of_the_population_with_whole_network_steps():
    search, _ = finished(gen=30, steps="network")
    assert list(search.history["evaluations"]) == [1000 + 90 * g for g in range(31)]
    assert (search.history["trials"][1:] == 9).all()


@pytest.mark.parametrize(
    "settings", [{}, {"unit": "sigmoid", "acceptance": "paper"}, {"refine": 5}]
)
def test_the_best_is_never_lost_and_the_elite_and_the_archive_have_exact_scores(settings):
    search, tiled = finished(gen=60, **settings)
    best = search.history["best_loss"]
    assert (np.diff(best.astype(np.float32)) <= 0).all()
    assert best[-1] < 0.8 * best[0]
    elite = search.population.take(np.argsort(search.population.scores.loss)[:10])
    for networks, scores in (elite, search.archive.members):
        np.testing.assert_array_equal(score_all(networks, tiled), scores)
    assert search.archive.members.scores.loss[-1] == pytest.approx(best[-1], rel=1e-7)


def test_step_sizes_follow_the_one_fifth_rule_from_generation_six():
    history = finished(gen=100, alpha2=1.5)[0].history
    successes, trials = (
        history[n][1:96].reshape(-1, 5).sum(axis=1) for n in ("successes", "trials")
    )
    factors = np.select([5 * successes > trials, 5 * successes < trials], [1.1, 0.9], 1)
    expected = np.repeat(np.cumprod(np.r_[1, factors]), 5)
    assert {0.9, 1.1} <= set(factors)
    np.testing.assert_allclose(history["alpha1"][1:], 0.5 * expected)
    np.testing.assert_allclose(history["alpha2"][1:], 1.5 * expected)


def test_it_stops_at_the_first_stall_of_both_the_best_and_the_elite():
    whole = finished(gen=400, population=10)[0].history
    gains = np.maximum(np.diff(1 / (1 + whole["best_loss"])), np.diff(whole["elite_fitness"]))
    first = next(g for g in range(4, 401) if (gains[g - 4 : g] <= 1e-7).all())
    stopped = finished(gen=400, population=10, stall=4)[0].history
    assert (stopped == whole[: first + 1]).all()


def test_memory_does_not_grow_with_generations_but_for_the_history():
    def peak(gen):
        tracemalloc.start()
        search, _ = finished(gen=gen, population=500)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most - search.history.nbytes

    peak(1)
    assert peak(2000) < 1.1 * peak(200)


def linear_problem(coefficients):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(len(coefficients), 640)) + random.normal(size=640)
    targets = 1 + coefficients @ inputs + random.normal(0, 0.1, 640)
    network = empty_networks(1, len(inputs), 0, 1, skips=True)
    network.output[:, :, 1:] = 1e-3
    return (
        network,
        new_tiled_set(columns_in_tiles(inputs), targets, np.ones(len(targets)), SQUARED),
        inputs,
        targets,
    )


def least_squares(inputs, targets):
    return np.linalg.lstsq(np.c_[np.ones(len(targets)), inputs.T], targets)[0]


def test_lbfgs_finds_scikit_learns_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    network, tiled, inputs, targets = linear_problem(np.array([1.0, -2.0, 0.5]))
    labels = (targets < 1).astype(int)
    refine(
        network,
        new_tiled_set(tiled.tiles, labels, np.ones(len(labels)), CROSS_ENTROPY),
        Penalty(ridge=0.01),
        200,
    )
    peer = LogisticRegression(C=1 / (2 * 0.01 * 640), tol=1e-9).fit(inputs.T, 1 - labels)
    np.testing.assert_allclose(
        network.output[0, 0], np.r_[peer.intercept_, peer.coef_[0]], atol=5e-3
    )


def test_pruning_cuts_the_idle_links_and_lands_on_the_least_squares_of_the_rest():
    network, tiled, inputs, targets = linear_problem(np.array([2.0, 0, 0, -0.3, 0, 1.0]))
    network.output[0, 0] = least_squares(inputs, targets)
    Surgeon(tiled, LOSS, 0).prune(network, 3, np.random.default_rng(0), np.ones(6))
    assert list(np.flatnonzero(network.output[0, 0])) == [0, 1, 4, 6]
    expected = least_squares(inputs[[0, 3, 5]], targets)
    np.testing.assert_allclose(network.output[0, 0, [0, 1, 4, 6]], expected, atol=1e-4)


def test_growth_adds_the_link_that_is_missing():
    network, tiled, inputs, targets = linear_problem(np.array([2.0, 0, 0, 3.0]))
    network.output[0, 0] = np.r_[least_squares(inputs[:3], targets), 0] * [1, 1, 1, 1, 0]
    allowed = Constraints(np.zeros(4), None).allowed
    Surgeon(tiled, LOSS, 0).grow(network, 3, np.random.default_rng(0), np.ones(4, bool), allowed)
    assert network.output[0, 0, 4] != 0


def test_pruning_away_a_units_inputs_removes_the_unit():
    _, tiled, *_ = linear_problem(np.array([1.0, 1.0]))
    random = np.random.default_rng(0)
    network = empty_networks(1, 2, 2, 1, skips=True)
    for unit in range(2):
        add_unit(network, unit, SIGMOID, np.ones(2, bool), random, 0.5)
    Surgeon(tiled, LOSS, 2).prune(network, 6, random, np.ones(2))
    assert not network.kinds.any()
    assert not network.hidden.any()
    assert np.count_nonzero(network.output) == 1
