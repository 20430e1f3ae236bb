"""Which coalitions of players to evaluate, and how their values give Shapley values."""

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Rows, Values

MOST_EXACT = 8
"""With more players, orders of them are sampled."""
_ROWS_PER_ORDER = 8


class Coalitions(NamedTuple):
    is_present: NDArray[np.bool_]
    """(coalitions, players). A player that is absent takes a background row's value."""
    rows: Rows
    """(coalitions, draws): the background rows over which each one's value is a mean."""
    weights: Values
    """(players, coalitions). The Shapley values are these times the coalitions' values."""


@lru_cache(maxsize=16)
def coalitions(n_players: int, n_rows: int) -> Coalitions:
    return (_all if n_players <= MOST_EXACT else _sampled)(n_players, n_rows)


def _all(n_players: int, n_rows: int) -> Coalitions:
    is_present = (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)
    # The chance that a player finds just one given set of so many others before it.
    chances = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    others = is_present.sum(axis=1, keepdims=True) - is_present
    weights = np.where(is_present, 1, -1) * chances[others]
    return Coalitions(is_present, np.tile(np.arange(n_rows), (len(is_present), 1)), weights.T)


def _sampled(n_players: int, n_rows: int) -> Coalitions:
    """Random orders, each also reversed, which makes them exact for interactions of two players.
    Every background row is used equally often, so the values still sum to the score."""
    random = np.random.default_rng(0)
    n_draws = max(size for size in range(1, _ROWS_PER_ORDER + 1) if n_rows % size == 0)
    n_passes = max(1, 2 ** (MOST_EXACT - 1) // n_players)
    rows = np.reshape([random.permutation(n_rows) for _ in range(n_passes)], (-1, n_draws))
    places = random.random((len(rows), n_players)).argsort(axis=1)
    places, rows = np.vstack([places, n_players - 1 - places]), np.vstack([rows, rows])
    steps = np.arange(n_players + 1)[:, None] - places[:, None]
    weights = ((steps == 1) * 1.0 - (steps == 0)).reshape(-1, n_players) / len(places)
    is_present = (steps > 0).reshape(-1, n_players)
    return Coalitions(is_present, np.repeat(rows, n_players + 1, axis=0), weights.T)
