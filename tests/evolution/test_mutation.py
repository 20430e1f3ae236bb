import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from distevo.compiled import kernel
from distevo.evolution import structural as ops
from distevo.evolution.parametric import accepts, perturb_node
from distevo.evolution.strategy import Rates, mutate
from distevo.network.networks import empty_networks, member
from distevo.network.units import PRODUCT, SIGMOID

RANDOMISE, PERTURB, MUTATE_STRUCTURE = 5, 6, 7


@kernel
def change(networks, operator, kind, stream):
    """Apply an operator to each network, and say where it applied."""
    applied = np.ones(len(networks.kinds), np.bool_)
    for index in range(len(applied)):
        network = member(networks, index)
        if operator == RANDOMISE:
            ops.randomise(network, kind, stream)
        elif operator == PERTURB:
            for node in range(1 + ops.units_on(network)):
                perturb_node(network, node, 0.5, 2.0, stream)
        elif operator == MUTATE_STRUCTURE:
            ops.mutate_structure(network, kind, 0.3, stream)
        else:
            applied[index] = ops.apply_operator(operator, network, kind, stream)
    return applied


@kernel
def share_accepted(gain, heat, keel_rule, stream):
    count = 0
    for _ in range(20_000):
        count += accepts(gain, heat, keel_rule, stream)
    return count / 20_000


@kernel
def mutate_all(networks, rates, stream):
    for index in range(len(networks.kinds)):
        mutate(member(networks, index), rates, stream)


def stream_of(seed):
    return np.array([seed], np.uint64)


def units(networks):
    return np.count_nonzero(networks.kinds, axis=1)


def assert_sound(networks, kind):
    hidden, output, kinds, _ = networks
    is_on = np.arange(kinds.shape[1]) < units(networks)[:, None]
    assert (kinds == kind * is_on).all()
    assert (units(networks) >= max(1, kinds.shape[1] // 3)).all()
    assert (hidden[:, :, 1:].any(axis=2) == is_on).all()
    assert (output[:, :, 1:].any(axis=1) == is_on).all()
    assert output[:, :, 1:].any(axis=2).all()
    assert output[:, :, 0].all()
    assert not hidden[:, :, 0][~is_on | (kind == PRODUCT)].any()


@st.composite
def populations(draw):
    """Networks that have been through many mutations, their kind of unit, and a stream."""
    shape = draw(st.integers(1, 9)), draw(st.integers(1, 7)), draw(st.integers(1, 4))
    kind, stream = draw(st.sampled_from([PRODUCT, SIGMOID])), stream_of(draw(st.integers(0, 2**63)))
    networks = empty_networks(40, *shape)
    change(networks, RANDOMISE, kind, stream)
    for _ in range(draw(st.integers(0, 30))):
        change(networks, MUTATE_STRUCTURE, kind, stream)
    return networks, kind, stream


def apply(population, operator):
    """The networks that the operator applied to, before and after. The others are unchanged."""
    before, kind, stream = population
    after = before.take(np.arange(before.size))
    applied = change(after, operator, kind, stream)
    assert_sound(before, kind)
    assert_sound(after, kind)
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(old[~applied], new[~applied])
    return before.take(applied), after.take(applied), before.take(~applied)


@given(populations())
def test_random_networks_use_at_most_half_the_units(population):
    _, after, _ = apply(population, RANDOMISE)
    assert (units(after) <= max(1, after.kinds.shape[1] // 2)).all()
    assert max(np.abs(after.hidden).max(), np.abs(after.output).max()) <= 5


@given(populations())
def test_add_node_adds_one_and_leaves_the_rest(population):
    before, after, refused = apply(population, ops.ADD_NODE)
    assert (units(after) == units(before) + 1).all()
    assert refused.kinds.all()
    for old, new in zip(before[:2], after[:2], strict=True):
        assert (new[old != 0] == old[old != 0]).all()


@given(populations())
def test_delete_node_removes_one_and_keeps_the_others_whole(population):
    before, after, _ = apply(population, ops.DELETE_NODE)

    def nodes(network):
        joined = np.hstack([network.hidden, network.output[:, 1:].T])
        return {tuple(row) for row in joined[network.kinds != 0]}

    assert (units(after) == units(before) - 1).all()
    assert all(nodes(after.take(i)) <= nodes(before.take(i)) for i in range(before.size))


@given(populations(), st.sampled_from([ops.ADD_LINKS, ops.DELETE_LINKS]))
def test_link_mutations_change_a_bounded_batch_and_no_bias(population, operator):
    before, after, _ = apply(population, operator)
    total = 0
    for old, new, share in zip(before[:2], after[:2], (0.3, 0.05), strict=True):
        is_changed = old != new
        count, present = is_changed.sum(axis=(1, 2)), np.count_nonzero(old, axis=(1, 2))
        assert (count <= np.maximum(1, np.floor(share * present))).all()
        assert not is_changed[:, :, 0].any()
        if operator == ops.ADD_LINKS:
            assert ((old == 0) & (new > 0) & (new <= 1))[is_changed].all()
        else:
            assert not new[is_changed].any()
        total += count
    assert (total > 0).all()


@given(populations())
def test_fuse_nodes_sums_what_goes_out_and_averages_what_comes_in(population):
    before, after, _ = apply(population, ops.FUSE_NODES)
    assert (units(after) == units(before) - 1).all()
    np.testing.assert_allclose(after.output.sum(axis=2), before.output.sum(axis=2), atol=1e-4)
    for index in np.flatnonzero(units(before) == 2):
        (a, b), fused = before.hidden[index, :2], after.hidden[index, 0]
        both = (a != 0) & (b != 0)
        np.testing.assert_allclose(fused[both], (a + b)[both] / 2, atol=1e-6)
        assert ((fused == 0) | (fused == a + b))[~both].all()


@given(populations())
def test_parametric_mutation_keeps_the_structure_and_the_limits(population):
    population[0].output[:] *= 100
    before, after, _ = apply(population, PERTURB)
    assert ((before.hidden != 0) == (after.hidden != 0)).all()
    assert ((before.output != 0) == (after.output != 0)).all()
    assert np.abs(after.output).max() <= 25


def test_parametric_noise_is_normal_with_each_layers_spread():
    networks = empty_networks(2000, 2, 1, 1)
    networks.kinds[:], networks.hidden[:], networks.output[:] = SIGMOID, 1, 1
    change(networks, PERTURB, SIGMOID, stream_of(0))
    assert stats.kstest(networks.hidden.ravel(), stats.norm(1, 0.5).cdf).pvalue > 0.01
    assert stats.kstest(networks.output.ravel(), stats.norm(1, 2).cdf).pvalue > 0.01


def test_the_two_acceptance_rules():
    chance = np.exp(-0.1 / 0.3)
    assert share_accepted(-0.1, 0.3, False, stream_of(0)) == pytest.approx(chance, abs=0.01)
    assert share_accepted(-0.1, 0.3, True, stream_of(0)) == pytest.approx(1 - chance, abs=0.01)
    assert share_accepted(0.0, 0.3, True, stream_of(0)) == 1


def test_the_strategy_mutates_at_the_papers_rates():
    networks = empty_networks(500, 40, 10, 1, switches=True)
    networks.kinds[:], networks.switches[:], networks.hidden[:] = SIGMOID, 1, 3
    mutate_all(networks, Rates(gamma=0.1, p_mut=0.2, p_w=0.02, p_u=0.1), stream_of(0))
    kept = networks.hidden[networks.hidden != 0]
    assert 1 - kept.size / networks.hidden.size == pytest.approx(0.02, abs=0.002)
    assert (kept != 3).mean() == pytest.approx(0.2, abs=0.005)
    assert stats.kstest(kept[kept != 3], stats.laplace(3, 0.1).cdf).pvalue > 0.01
    assert (networks.switches == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert (networks.kinds == 0).mean() == pytest.approx(0.1, abs=0.015)
