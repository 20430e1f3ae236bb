"""Parametric mutation: Gaussian steps, annealed acceptance and the one-fifth rule."""

import math

from distevo.compiled import inline
from distevo.evolution.draws import Stream, normal, uniform
from distevo.evolution.structural import present
from distevo.network.networks import Floats, Networks

WEIGHT_LIMIT = 25.0
ADAPTATION_PERIOD = 5
"""Generations between two uses of the one-fifth rule."""


@inline
def fitness(loss: float) -> float:
    """Only a user's loss can be negative; fitness goes on rising there."""
    return 1 / (1 + loss) if loss >= 0 else 1 - loss


@inline
def temperature(loss: float) -> float:
    return abs(loss) / (1 + abs(loss))


@inline
def _perturb(weights: Floats, spread: float, stream: Stream) -> None:
    for index in range(len(weights)):
        if weights[index] != 0:
            moved = weights[index] + spread * normal(stream)
            weights[index] = present(min(max(moved, -WEIGHT_LIMIT), WEIGHT_LIMIT))


@inline
def perturb_node(
    network: Networks, node: int, spread1: float, spread2: float, stream: Stream
) -> None:
    """Move the weights into and out of a unit. Node 0 is the outputs' bias; 1 is the first unit."""
    if node > 0:
        _perturb(network.hidden[node - 1], spread1, stream)
    _perturb(network.output[:, node], spread2, stream)


@inline
def accepts(gain: float, heat: float, keel_rule: bool, stream: Stream) -> bool:
    """Whether to keep a step that changed fitness by `gain`, at the temperature `heat`."""
    if gain >= 0:
        return True
    # The papers keep a worse step with this probability; KEEL undoes it with the same.
    draw = uniform(stream)  # As exp(x) >= 1 + x, a small loss seldom needs the exponential.
    return (draw < 1 + gain / heat or draw < math.exp(gain / heat)) != keel_rule


@inline
def one_fifth_factor(successes: int, trials: int) -> float:
    """What to multiply both step sizes by."""
    if 5 * successes == trials:
        return 1.0
    return 1.1 if 5 * successes > trials else 0.9
