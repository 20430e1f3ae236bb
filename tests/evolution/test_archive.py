import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distevo.compiled import kernel
from distevo.evolution.archive import Scored, join, new_archive, offer
from distevo.evolution.ranking import new_ranking, rank
from distevo.evolution.strategy import pick_by_pqrs
from distevo.network.loss import Scores
from distevo.network.networks import empty_networks


@kernel
def offer_all(archive, candidates):
    offer(archive, candidates, np.full(len(candidates.scores.loss), np.inf))


@kernel
def pqrs(archive, by_loss, count, stream):
    return np.array([pick_by_pqrs(archive, by_loss, i, count, stream) for i in range(count)])


@kernel
def ranked(loss, ranking):
    rank(loss, ranking)
    return ranking.order


def scored(points):
    """Networks that carry their own scores as weights, so that a mix-up shows."""
    loss, complexity = np.array(points, float).reshape(-1, 2).T.copy()
    networks = empty_networks(len(loss), 1, 1, 1)
    networks.hidden[:, 0] = np.c_[loss, complexity]
    return Scored(networks, Scores(loss, complexity))


def archived(*batches):
    archive = new_archive(scored([]), 0)
    for batch in batches:
        archive = archive.with_capacity(len(batch))
        offer_all(archive, scored(batch))
    return archive


def points_of(members):
    assert (members.networks.hidden[:, 0] == np.c_[members.scores]).all()
    return list(zip(*members.scores, strict=True))


def brute_force(points):
    def is_beaten(point):
        return any(p != point and p[0] <= point[0] and p[1] <= point[1] for p in points)

    return sorted({point for point in points if not is_beaten(point)}, reverse=True)


# Near an anti-diagonal, so that fronts are long, and on a grid, so that ties are common.
points = st.tuples(st.integers(-20, 20), st.integers(0, 4)).map(lambda p: (p[0], p[1] - p[0]))


@given(st.lists(st.lists(points, max_size=40), min_size=1, max_size=5), st.randoms())
def test_the_archive_is_the_brute_force_front_in_any_order_of_insertion_or_merging(batches, random):
    everything = [point for batch in batches for point in batch]
    expected = brute_force(everything)
    assert points_of(archived(*batches).members) == expected
    random.shuffle(everything)
    assert points_of(archived(everything).members) == expected
    random.shuffle(batches)
    assert points_of(join([archived(batch).members for batch in batches]).front()) == expected


def test_the_archive_grows_to_100_000_members_and_one_can_sweep_it_away():
    places = np.random.default_rng(0).permutation(100_000)
    archive = archived(*np.split(np.c_[places, -places], 20))
    assert (archive.members.scores.loss == np.arange(100_000)[::-1]).all()
    offer_all(archive.with_capacity(1), scored([(1, -99_998)]))
    assert points_of(archive.members) == [(99_999, -99_999), (1, -99_998), (0, 0)]


def test_pqrs_takes_the_best_and_then_spreads_over_the_range_however_crowded():
    complexity = np.r_[np.linspace(0, 1, 500, endpoint=False), np.arange(1, 101)]
    archive, stream = archived(np.c_[100 - complexity, complexity]), np.zeros(1, np.uint64)
    for by_loss in (False, True):
        best, *others = archive.slots.scores.complexity[pqrs(archive, by_loss, 11, stream)]
        assert best == (100 if by_loss else 0)
        assert (np.abs(np.array(others) - np.arange(5, 100, 10)) <= 5.5).all()


@given(st.lists(st.floats(-1e6, 1e6, width=32).map(lambda x: x + 0.0), min_size=1, max_size=300))
def test_ranking_is_a_stable_sort(losses):
    losses = np.array(losses + losses[:5])
    assert (ranked(losses, new_ranking(len(losses))) == np.argsort(losses, kind="stable")).all()
