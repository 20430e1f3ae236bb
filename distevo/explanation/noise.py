"""How the size of a regression's errors depends on its prediction and on the columns."""

import numpy as np

from distevo.data.table import Values
from distevo.records.tables import ABSENT, Noise

_MOST_RAMPS, _MOST_INPUTS = 8, 12
_SIGNIFICANT, _SIGNIFICANT_FOR_PREDICTION = 12.0, 4.0
"""In chi-squared. An input is one of many that are tried, and so needs more."""
_LARGEST = 8.0
"""No error counts as more than this many times the expected one."""
_LEAST = 0.02
"""This share of the mean is added to every size, so that no scale vanishes."""
_STEPS = 4


def scales(noise: Noise, sources: Values) -> Values:
    """Up to a factor. `sources`, (ramps, rows), has the input that each row of `noise` names."""
    low, high = noise.low[:, None], noise.high[:, None]
    return np.exp(noise.weight @ (np.clip(sources, low, high) - low))


def fit_noise(sizes: Values, predictions: Values, inputs: Values) -> Noise:
    """A log-linear model of the errors' `sizes`. Ramps of the predictions and of
    the `inputs`, (inputs, rows), are added one by one while they gain significantly."""
    if not sizes.any():
        return Noise()
    sizes = sizes / sizes.mean() + _LEAST
    relevant = _most_relevant(inputs, np.minimum(sizes, _LARGEST))
    sources = np.vstack([predictions, inputs[relevant]])
    source, low, high = _ramps(sources)
    ramps = np.clip((sources[source] - low[:, None]) / (high - low)[:, None], 0, 1)
    needed = np.where(source == 0, _SIGNIFICANT_FOR_PREDICTION, _SIGNIFICANT)
    chosen: list[int] = []
    weights, design = np.zeros(1), np.ones((1, len(sizes)))
    unexplained = ramps - ramps.mean(axis=1, keepdims=True)
    while True:
        for _ in range(_STEPS):  # This is Fisher scoring, for a gamma regression.
            excess = np.minimum(sizes * np.exp(-weights @ design), _LARGEST) - 1
            weights = weights + np.linalg.solve(design @ design.T, design @ excess)
        lengths = np.square(unexplained).sum(axis=1)
        gains = np.square(unexplained @ excess) / np.maximum(lengths * excess.var(), 1e-6)
        if len(chosen) == _MOST_RAMPS or not (gains > needed).any():
            break
        chosen.append(best := int((gains - needed).argmax()))
        weights, design = np.r_[weights, 0], np.vstack([design, ramps[best]])
        unexplained -= np.outer(unexplained @ unexplained[best] / lengths[best], unexplained[best])
    names = np.r_[ABSENT, relevant][source[chosen]]
    return Noise(names, low[chosen], high[chosen], weights[1:] / (high - low)[chosen])


def _most_relevant(inputs: Values, sizes: Values) -> np.ndarray:
    """The inputs whose values, or whose distances from their means, go most with the sizes."""
    found, centred = np.zeros(len(inputs)), inputs - inputs.mean(axis=1, keepdims=True)
    for values in (centred, np.abs(centred)):
        spreads = np.maximum(values.std(axis=1), 1e-9)
        found = np.maximum(found, np.abs(values @ (sizes - sizes.mean())) / spreads)
    return np.argsort(-found, kind="stable")[:_MOST_INPUTS]


def _ramps(sources: Values) -> tuple[np.ndarray, Values, Values]:
    """The source and the ends of each ramp. They level off before the rows become few, so that no
    scale is extrapolated."""
    edge = min(0.25, max(0.01, 10 / sources.shape[1]))
    knots = np.quantile(sources, [edge, 0.25, 0.5, 0.75, 1 - edge], axis=1, method="nearest")
    low, high = knots[[0, 0, 2, 0, 3]], knots[[4, 2, 4, 1, 4]]
    kind, source = np.nonzero(low < high)
    return source, low[kind, source], high[kind, source]
