"""Like levels of a category get one weight, so that the formula prints them together."""

import numpy as np

from distevo.data.encoding import NUMERIC
from distevo.data.table import Values
from distevo.methods.auto.space import SearchSpace
from distevo.network.forward import forward
from distevo.network.networks import Networks

_MOST_LOSS = 0.25
"""What joining two groups of levels may cost, as a share of the complexity penalty."""


def tie_like_levels(network: Networks, space: SearchSpace, penalty: float) -> None:
    """In the direct effects of a batch of one, in place."""
    encoding, loss, rows = space.part.encoding, space.part.loss.student, space.sample
    tiled = loss.lay_out(rows, space.tiles)
    _, curvatures = loss.derivatives(forward(network, space.tiles, len(rows)), tiled)
    is_level = (encoding.level != NUMERIC) & ~encoding.is_term
    for weights, curvature in zip(network.output[0], curvatures / tiled.total_weight, strict=True):
        skips = weights[-len(is_level) :]
        for column in np.unique(encoding.column[is_level & (skips != 0)]):
            levels = np.flatnonzero(is_level & (skips != 0) & (encoding.column == column))
            masses = curvature @ (space.inputs[:, levels] > 0) + 1e-12
            tied = _clustered(skips[levels], masses, _MOST_LOSS * penalty)
            # An indicator is centred, so a change of its weight also moves the other rows.
            weights[0] += (tied - skips[levels]) @ encoding.origin[levels]
            skips[levels] = tied


def _clustered(values: Values, masses: Values, most_loss: float) -> Values:
    """Ward's method: each value becomes the weighted mean of its cluster."""
    order = np.argsort(values, kind="stable")
    means, masses, sizes = values[order].astype(float), masses[order], np.ones(len(order), int)
    while len(means) > 1:
        joint = masses[:-1] + masses[1:]
        losses = masses[:-1] * masses[1:] / joint * np.square(np.diff(means)) / 2
        if losses[first := losses.argmin()] > most_loss:
            break
        means[first] += (means[first + 1] - means[first]) * masses[first + 1] / joint[first]
        masses[first], sizes[first] = joint[first], sizes[first] + sizes[first + 1]
        means, masses, sizes = (np.delete(each, first + 1) for each in (means, masses, sizes))
    return np.repeat(means, sizes)[np.argsort(order)]
