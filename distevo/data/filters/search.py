"""Forward searches for the subset of columns with the highest score."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Subset = tuple[int, ...]
Score = Callable[[Subset, NDArray[np.intp]], NDArray[np.float64]]
"""Given a subset and some other columns, the score of the subset with each of them added."""

_QUEUE_LENGTH = 5
_PATIENCE = 5
_LEAST_GAIN = 1e-5


def ranking(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Positions by falling score, the earlier first on ties."""
    return np.argsort(-scores, kind="stable")


def best_first(score: Score, columns: NDArray[np.intp], empty_score: float = 0.0) -> Subset:
    """Extend the best open subset by each column, until that has stopped finding a new best."""
    best: Subset = ()
    best_score, queue, stale = empty_score, [(empty_score, best)], 0
    while queue and stale < _PATIENCE:
        _, subset = queue.pop(0)
        candidates = np.delete(columns, subset)
        scores = score(subset, candidates)
        stale += 1
        for k in np.flatnonzero(scores > best_score):
            if scores[k] - best_score > _LEAST_GAIN:
                best, best_score, stale = (*subset, candidates[k]), scores[k], 0
        queue += [(scores[k], (*subset, candidates[k])) for k in ranking(scores)[:_QUEUE_LENGTH]]
        queue = sorted(queue, key=lambda entry: -entry[0])[:_QUEUE_LENGTH]
    return best


def birs(score: Score, columns: NDArray[np.intp]) -> Subset:
    """Rank the columns singly, go down the ranking once, and keep those that raise the score."""
    subset: Subset = ()
    best_score, waiting = -np.inf, columns[ranking(score(subset, columns))]
    while (rises := np.flatnonzero((scores := score(subset, waiting)) > best_score)).size:
        first = rises[0]
        subset, best_score, waiting = (*subset, waiting[first]), scores[first], waiting[first + 1 :]
    return subset
