import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import huber
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_squared_error

from distevo.evolution.saliency import gradient_of
from distevo.network import tiled as kinds
from distevo.network.complexity import MEASURES, complexities
from distevo.network.forward import forward
from distevo.network.lanes import LANES
from distevo.network.loss import WORST_LOSS, score_all, score_outputs
from distevo.network.networks import empty_networks
from distevo.network.tiled import Callback, columns_in_tiles, in_tiles, new_tiled_set
from distevo.network.units import PRODUCT
from tests.making import random_networks
from tests.network import reference

seeds = st.integers(0, 2**32 - 1)


def make_inputs(random, n_inputs, n_rows):
    """Values that float32 holds exactly, so that both precisions see the same rows."""
    return random.normal(size=(n_inputs, n_rows)).astype(np.float32).astype(float)


def tiled_set(tiles, labels, kind, parameter=0.0, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return new_tiled_set(tiles, labels, weights, kind, parameter)


def losses(networks, inputs, labels, kind, dtype, **options):
    tiles = columns_in_tiles(inputs).astype(dtype)
    return score_all(networks.astype(dtype), tiled_set(tiles, labels, kind, **options)).loss


def each_output(networks, inputs):
    return [reference.outputs(networks.take(index), inputs) for index in range(networks.size)]


@given(seeds, st.sampled_from([1, 63, 64, 65, 769, 2000]), st.integers(2, 12), st.booleans())
def test_cross_entropy_agrees_with_numpy(seed, n_rows, n_classes, is_weighted):
    random = np.random.default_rng(seed)
    networks = random_networks(random, 4, 5, random.integers(5), n_classes - 1)
    inputs, labels = make_inputs(random, 5, n_rows), random.integers(n_classes, size=n_rows)
    weights = random.integers(1, 9, n_rows) / 4 if is_weighted else None
    expected = [reference.cross_entropy(f, labels, weights) for f in each_output(networks, inputs)]
    for dtype, tolerance in ((np.float32, 1e-5), (np.float64, 1e-12)):
        found = losses(networks, inputs, labels, kinds.CROSS_ENTROPY, dtype, weights=weights)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@given(seeds, st.integers(2, 5))
def test_huge_weights_and_inputs_agree_with_numpy(seed, n_classes):
    random = np.random.default_rng(seed)
    networks = random_networks(random, 8, 6, 4, n_classes - 1, scale=25)
    inputs, labels = 64 * make_inputs(random, 6, 100), random.integers(n_classes, size=100)
    expected = [reference.cross_entropy(f, labels) for f in each_output(networks, inputs)]
    for dtype, tolerance in ((np.float32, 2e-3), (np.float64, 1e-10)):
        found = losses(networks, inputs, labels, kinds.CROSS_ENTROPY, dtype)
        np.testing.assert_allclose(found, expected, rtol=tolerance)


@given(
    seeds, st.sampled_from([65, 769, 2000]), st.sampled_from([kinds.CROSS_ENTROPY, kinds.SQUARED])
)
def test_a_bound_changes_only_the_losses_above_it_and_they_stay_above(seed, n_rows, kind):
    random = np.random.default_rng(seed)
    networks, tiles = random_networks(random, 30, 5, 3, 1), make_inputs(random, 5, n_rows)
    # With weights there is no race, and so no chance of a mistake.
    weights, labels = random.integers(1, 9, n_rows) / 4, random.integers(2, size=n_rows)
    tiled = tiled_set(columns_in_tiles(tiles), labels, kind, weights=weights)
    exact = score_all(networks.astype(np.float32), tiled).loss
    bound = np.sort(exact)[5:7].mean()
    found = score_all(networks.astype(np.float32), tiled, bound).loss
    assert (found == exact)[exact < bound].all()
    assert (found > bound)[exact > bound].all()
    assert (found != exact).any() or n_rows == 65


def test_a_product_that_overflows_has_a_finite_loss_that_ranks_last():
    networks = empty_networks(2, 500, 1, 1)
    networks.kinds[:], networks.output[:, 0, 1] = PRODUCT, 25
    networks.hidden[0, 0, 1:], networks.hidden[1, 0, 1] = 5, 5
    inputs, labels = np.full((500, 10), np.log(2)), np.arange(10) % 2
    for kind in (kinds.CROSS_ENTROPY, kinds.SQUARED):
        extreme, modest = losses(networks, inputs, labels, kind, np.float32)
        assert modest < 1e20 < extreme <= WORST_LOSS


def test_many_rows_and_classes_lose_no_precision():
    random = np.random.default_rng(0)
    for n_rows, n_classes in ((300_000, 2), (800, 1000)):
        networks = random_networks(random, 1, 3, 2, n_classes - 1, scale=0.01)
        inputs, labels = make_inputs(random, 3, n_rows), random.integers(n_classes, size=n_rows)
        expected = reference.cross_entropy(each_output(networks, inputs)[0], labels)
        found = losses(networks, inputs, labels, kinds.CROSS_ENTROPY, np.float32)
        assert found == pytest.approx(expected, rel=5e-7)


REGRESSION_LOSSES = {
    kinds.SQUARED: mean_squared_error,
    kinds.ABSOLUTE: mean_absolute_error,
    kinds.QUANTILE: lambda y, f, **weights: mean_pinball_loss(y, f, alpha=0.8, **weights),
    kinds.HUBER: lambda y, f, sample_weight: np.average(huber(0.8, y - f), weights=sample_weight),
}


@pytest.mark.parametrize("kind", REGRESSION_LOSSES)
def test_regression_losses_agree_with_scikit_learn_and_scipy(kind):
    random = np.random.default_rng(kind)
    networks, inputs = random_networks(random, 20, 4, 3, 1, 0.5), make_inputs(random, 4, 130)
    targets, weights = make_inputs(random, 1, 130)[0], random.integers(1, 5, 130)
    expected = [
        REGRESSION_LOSSES[kind](targets, f[0], sample_weight=weights)
        for f in each_output(networks, inputs)
    ]
    found = losses(networks, inputs, targets, kind, np.float32, parameter=0.8, weights=weights)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_directional_loss_counts_wrong_turns():
    echo = empty_networks(1, 1, 0, 1, skips=True)
    echo.output[0, 0, 1] = 1
    tiles, last = columns_in_tiles(np.array([[2.0, 2.0, 0.0, 0.0]])), np.ones(4)
    tiled = tiled_set(tiles, np.array([3.0, 0.0, -1.0, 0.5]), kinds.DIRECTIONAL)
    loss = score_all(echo, tiled._replace(references=in_tiles(last, tiles))).loss
    assert loss == pytest.approx(1 / 4 + 0.1 * (1 + 2 + 1 + 0.5) / 4)


def test_a_python_loss_sees_the_outputs_and_its_error_comes_back():
    random = np.random.default_rng(0)
    networks, inputs = random_networks(random, 5, 3, 2, 2), make_inputs(random, 3, 70)
    tiled = tiled_set(columns_in_tiles(inputs), np.zeros(70), kinds.SQUARED)
    callback = Callback(lambda outputs: outputs[1, -1], tiled, 2, 70)
    expected = [outputs[1, -1] for outputs in each_output(networks, inputs)]
    np.testing.assert_allclose(score_all(networks, callback.tiled).loss, expected, rtol=1e-4)
    broken = Callback(lambda outputs: 1 / 0, tiled, 2, 70)
    assert (score_all(networks, broken.tiled).loss == WORST_LOSS).all()
    with pytest.raises(ZeroDivisionError):
        broken.check()


@given(seeds)
def test_an_expressed_network_is_the_same_function_with_no_idle_link(seed):
    random = np.random.default_rng(seed)
    networks, inputs = random_networks(random, 1, 4, 5, 2), make_inputs(random, 4, LANES)
    plain = networks.expressed().astype(np.float64)
    found = forward(plain, columns_in_tiles(inputs).astype(float), LANES)
    np.testing.assert_allclose(found, each_output(networks, inputs)[0], rtol=1e-11, atol=1e-11)
    is_on = plain.kinds[0] != 0
    assert list(is_on) == sorted(is_on, reverse=True)
    assert (plain.output[0, :, 1:6].any(axis=0) == is_on).all()
    assert not plain.hidden[0, ~is_on].any()


@given(seeds)
def test_complexities_count_what_has_an_effect(seed):
    networks = random_networks(np.random.default_rng(seed), 3, 6, 4, 2)
    networks = networks._replace(output=networks.output[:, :, :5].copy())
    plain = networks.expressed().astype(np.float64)
    into, out = plain.hidden[:, :, 1:], plain.output[:, :, 1:]
    expected = {
        "squared-weights": np.square(into).sum((1, 2)) + np.square(out).sum((1, 2)),
        "weights": np.count_nonzero(into, (1, 2)) + np.count_nonzero(out, (1, 2)),
        "hidden": np.count_nonzero(plain.kinds, 1),
        "inputs": into.any(axis=1).sum(axis=1),
    }
    for name, measure in MEASURES.items():
        np.testing.assert_allclose(complexities(networks, measure), expected[name], rtol=1e-12)


def gradient_cases(random, n_rows):
    labels, targets = random.integers(3, size=n_rows), random.normal(size=n_rows)
    weights, soft = random.random(n_rows), random.dirichlet(np.ones(3), n_rows).T
    entropy, logs = reference.cross_entropy, reference.log_probabilities
    hard = kinds.CROSS_ENTROPY
    return {
        "binary": (1, hard, labels % 2, None, lambda f: entropy(f, labels % 2)),
        "weighted": (2, hard, labels, weights, lambda f: entropy(f, labels, weights)),
        "soft": (
            2,
            kinds.SOFT_CROSS_ENTROPY,
            soft,
            None,
            lambda f: -np.vdot(soft, logs(f)) / n_rows,
        ),
        "squared": (1, kinds.SQUARED, targets, None, lambda f: np.square(f - targets).mean()),
        "huber": (1, kinds.HUBER, targets, None, lambda f: huber(0.8, f - targets).mean()),
    }


@pytest.mark.parametrize("case", ["binary", "weighted", "soft", "squared", "huber"])
def test_gradients_agree_with_finite_differences(case):
    random, n_rows = np.random.default_rng(1), 900
    n_outputs, kind, labels, weights, loss = gradient_cases(random, n_rows)[case]
    network = random_networks(random, 1, 3, 3, n_outputs, 0.4)
    network.kinds[:], network.switches[:] = [1, 2, 0], 1
    inputs = make_inputs(random, 3, n_rows)
    tiled = tiled_set(
        columns_in_tiles(inputs), labels.T.reshape(n_rows, -1)[:, 0], kind, 0.8, weights
    )
    if case == "soft":
        tiled = tiled._replace(references=columns_in_tiles(labels[:-1]).reshape(-1, LANES))
    gradient, exact = gradient_of(network, tiled), network.take(0).astype(np.float64)
    for layer, slopes in zip(exact[:2], gradient[:2], strict=True):
        expected = np.zeros(layer.shape)
        for cell in np.ndindex(layer.shape):
            for step in (1e-6, -1e-6):
                layer[cell] += step
                expected[cell] += loss(reference.outputs(exact, inputs)) / (2 * step)
                layer[cell] -= step
        if layer is exact.hidden:
            expected[0, 0] = 0  # a product unit has no bias
        np.testing.assert_allclose(slopes[0] / tiled.total_weight, expected, atol=2e-5)


@pytest.mark.parametrize("power", [0, 0.5, 1, 1.5, 2, 3])
def test_a_deviance_never_falls_as_the_error_grows(power):
    errors = np.array([0, 1, 10, 29, 31, 61, 1e4, 1e30], np.float32)
    tiled = tiled_set(columns_in_tiles(np.zeros((0, 1))), np.zeros(1), kinds.TWEEDIE, power)
    tiled = tiled._replace(references=np.ones_like(tiled.targets))
    for sign in (1, -1):
        losses = score_outputs(sign * errors[:, None, None], tiled)
        assert losses[0] == 0
        assert (np.diff(losses) >= 0).all()
