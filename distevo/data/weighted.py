"""Statistics and samples of rows that have weights."""

import numpy as np

from distevo.data.table import Rows, Values


def mean(values: Values, weights: Values) -> float:
    return float((weights * values).sum() / weights.sum())


def std(values: Values, weights: Values) -> float:
    # In units of the range, so that the squares of huge or tiny values stay finite.
    width = float(np.ptp(values)) or 1.0
    return width * float(
        np.sqrt(mean(np.square((values - mean(values, weights)) / width), weights))
    )


def quantiles(values: Values, weights: Values, *shares: float) -> Values:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def effective_size(weights: Values) -> float:
    """How many rows of equal weight would give as precise a mean (Kish, 1965)."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def resample(weights: Values, size: int) -> Rows:
    """Systematic sampling: `size` positions, in order, each as often as its weight deserves."""
    cumulative = np.cumsum(weights)
    return cumulative.searchsorted((np.arange(size) + 0.5) * cumulative[-1] / size)


def subsample(weights: Values, size: int) -> tuple[Rows, Values]:
    """At most `size` distinct positions, the heavier the likelier, and weights with which they
    stand for all the rows."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    # Rows above the threshold are all taken, and the others share the places that are left.
    falling = np.sort(weights)[::-1]
    thresholds = np.cumsum(falling[::-1])[::-1][:size] / np.arange(size, 0, -1)
    threshold = thresholds[np.argmax(falling[:size] <= thresholds)]
    chosen = np.unique(resample(np.minimum(weights, threshold), size))
    return chosen, np.maximum(weights[chosen], threshold)
