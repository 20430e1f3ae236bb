"""Gradient descent with momentum, with a step for each tile of rows (paper F, section 5.2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.evolution.archive import Archive, Scored, offer
from distevo.network.complexity import complexity_of
from distevo.network.gradient import Tape, loss_and_gradient
from distevo.network.lanes import LANES
from distevo.network.loss import Scorer, score
from distevo.network.networks import Floats, Networks, member
from distevo.network.tiled import TiledSet

_GAIN = math.sqrt(LANES) / 2
"""The chapter's rate is for one row and half its squared error. A mean of n rows is as noisy with
a step sqrt(n) times as long."""
_GRADIENT_LIMIT = 10.0
"""No weight's gradient counts for more, so that an outlier cannot make the descent diverge."""
UNMEASURED = -1
"""In place of a measure of complexity: the archive keeps the one network with the least loss."""


class Descent(NamedTuple):
    learning_rate: float
    momentum: float
    tiled: TiledSet
    tape: Tape
    gradient: Networks
    """Scratch memory for the gradient of one network."""


@inline
def _move(
    weights: Floats, velocities: Floats, gradient: Floats, share: float, descent: Descent
) -> None:
    rate, momentum = np.float32(_GAIN * descent.learning_rate), np.float32(descent.momentum)
    cells, speeds, derivatives, limit = (
        weights.flat,
        velocities.flat,
        gradient.flat,
        np.float32(_GRADIENT_LIMIT),
    )
    for cell in range(weights.size):
        clipped = derivatives[cell] * np.float32(share)
        clipped = np.float32(0) if math.isnan(clipped) else min(max(clipped, -limit), limit)
        speeds[cell] = momentum * speeds[cell] - rate * clipped
        cells[cell] += speeds[cell]


@step
def _epoch(network: Networks, velocity: Networks, descent: Descent) -> None:
    tiled, gradient = descent.tiled, member(descent.gradient, 0)
    # Every tile is divided alike, so that the few rows of the last do not each count for more.
    share = 1 / min(LANES, tiled.total_weight)
    for tile in range(len(tiled.tiles)):
        loss_and_gradient(network, tiled, tile, tile + 1, np.True_, descent.tape, gradient)
        _move(network.hidden, velocity.hidden, gradient.hidden, share, descent)
        _move(network.output, velocity.output, gradient.output, share, descent)


@kernel
def train_all(networks: Networks, velocities: Networks, n_epochs: int, descent: Descent) -> None:
    for index in range(len(networks.kinds)):
        for _ in range(n_epochs):
            _epoch(member(networks, index), member(velocities, index), descent)


@kernel
def train_and_archive(
    current: Scored,
    velocity: Networks,
    descent: Descent,
    validation: TiledSet,
    scorer: Scorer,
    measure: int,
    archive: Archive,
    losses: NDArray[np.float64],
) -> None:
    """Train one network for an epoch for each of `losses`. After each, write its loss on
    `validation` there, and offer it to the archive."""
    network, first = member(current.networks, 0), np.zeros(1, np.intp)
    sums = np.zeros(len(network.switches))
    for epoch in range(len(losses)):
        _epoch(network, member(velocity, 0), descent)
        score(current.networks, first, validation, scorer, current.scores)
        complexity = 0.0 if measure == UNMEASURED else complexity_of(network, measure, sums)
        current.scores.complexity[0], losses[epoch] = complexity, current.scores.loss[0]
        offer(archive, current, scorer.bounds)
