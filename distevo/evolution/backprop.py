"""Gradient descent with momentum, a tile of rows to a step (paper F, section 5.2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.evolution.archive import Archive, Scored, offer
from distevo.network.complexity import complexity_of
from distevo.network.gradient import Tape, loss_and_gradient
from distevo.network.lanes import load, total
from distevo.network.loss import score
from distevo.network.networks import Floats, Networks, member
from distevo.network.tiled import TiledSet

_STEEPEST = 10.0
"""No weight's gradient counts for more, so that an outlier cannot make the descent diverge."""
UNMEASURED = -1
"""In place of a measure of complexity: the archive keeps the one network with the least loss."""


class Descent(NamedTuple):
    learning_rate: float
    momentum: float
    tiled: TiledSet
    tape: Tape
    gradient: Networks
    """Room for one network's."""


@inline
def _move(
    weights: Floats, velocities: Floats, gradient: Floats, share: float, descent: Descent
) -> None:
    rate, momentum = np.float32(descent.learning_rate), np.float32(descent.momentum)
    cells, speeds, slopes, limit = (
        weights.flat,
        velocities.flat,
        gradient.flat,
        np.float32(_STEEPEST),
    )
    for cell in range(weights.size):
        slope = slopes[cell] * np.float32(share)
        slope = np.float32(0) if math.isnan(slope) else min(max(slope, -limit), limit)
        speeds[cell] = momentum * speeds[cell] - rate * slope
        cells[cell] += speeds[cell]


@step
def _epoch(network: Networks, velocity: Networks, descent: Descent) -> None:
    tiled, gradient = descent.tiled, member(descent.gradient, 0)
    # By the first tile's weight, so that the few rows of the last do not each count for more.
    share = 1 / max(total(load(tiled.weights, 0)), 1)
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
def train_watched(
    trainee: Scored,
    velocity: Networks,
    descent: Descent,
    judge: TiledSet,
    measure: int,
    archive: Archive,
    losses: NDArray[np.float64],
) -> None:
    """Train one network for an epoch for each of `losses`. After each, write its loss on `judge`
    there, and offer it to the archive."""
    network, first = member(trainee.networks, 0), np.zeros(1, np.intp)
    sums = np.zeros(len(network.switches))
    for epoch in range(len(losses)):
        _epoch(network, member(velocity, 0), descent)
        score(trainee.networks, first, judge, descent.tape.scratch, trainee.scores)
        complexity = 0.0 if measure == UNMEASURED else complexity_of(network, measure, sums)
        trainee.scores.complexity[0], losses[epoch] = complexity, trainee.scores.loss[0]
        offer(archive, trainee)
