"""The complexity penalty: how much of the student's loss a connection must save."""

from typing import NamedTuple

import numpy as np

from distevo.data import weighted
from distevo.methods.auto.space import SearchSpace
from distevo.network.loss import Scores
from distevo.network.networks import Floats
from distevo.training.regression import Regression, without_outliers

_SHARE = 0.0013
"""A connection must save this share of the teacher's cross-validated loss."""
_FOR_CANCELLING = 0.15
"""Terms that cancel threefold must save this share of it."""
_LEAST_CROSS_ENTROPY, _LEAST_SQUARED_ERROR = 0.1, 1e-4
"""A smaller loss does not lower the penalty."""
_WORTHWHILE, _SIGNIFICANT, _JOINTLY_SIGNIFICANT = 3.0, 14.0, 15.0
"""Values of chi-squared for a regression: see `Penalties`."""
_SLIGHT = 1e-3
"""A connection that explains this share of a regression's variance need not be significant."""

RIDGE = 0.001
"""The ridge penalty over the complexity penalty: only enough to keep weights from running away."""


class Penalties(NamedTuple):
    """In the units of the student's loss."""

    usual: float
    """For each connection."""
    strict: float
    """For each connection, if it must be significant by itself."""
    for_cancelling: float
    """What a network must gain to cancel by more than is usually allowed."""
    extra: float = 0.0
    """What the best under the usual penalty must gain besides, over the best under the strict one.
    Else a simple truth would be cluttered with terms that fit its noise."""

    def choose(self, scores: Scores, most: int | None) -> int:
        rich, simple = (penalised_best(scores, each, most) for each in (self.usual, self.strict))
        penalised = scores.loss + self.usual * scores.complexity
        return rich if penalised[rich] + self.extra < penalised[simple] else simple


def complexity_penalties(space: SearchSpace, held_out: Floats) -> Penalties:
    """From the teacher's cross-validated outputs."""
    loss, rows = space.part.loss, space.sample
    if loss.is_robust and isinstance(loss, Regression):
        errors = without_outliers(held_out[0] - loss.ideal_outputs(rows), rows.weights)
        noise = weighted.mean(np.square(errors), rows.weights)
    else:
        (noise,) = space.losses(held_out[None], loss.student)
    if loss.target is None:
        noise = max(noise, _LEAST_CROSS_ENTROPY)
        return Penalties(_SHARE * noise, _SHARE * noise, _FOR_CANCELLING * noise)
    noise = max(noise, _LEAST_SQUARED_ERROR)
    # Where noise is most of the variance, as with rare events, the share is of the rest.
    least, chi_squared = _SHARE * min(noise, 1 - noise), noise / space.effective_size
    usual, strict = (
        max(least, min(_SLIGHT, each * chi_squared)) for each in (_WORTHWHILE, _SIGNIFICANT)
    )
    return Penalties(usual, strict, _FOR_CANCELLING * noise, _JOINTLY_SIGNIFICANT * chi_squared)


def penalised_best(scores: Scores, penalty: float, most: int | None) -> int:
    """The member with the least sum of its loss and the penalties of its connections."""
    is_too_large = scores.complexity > max(most or np.inf, scores.complexity.min())
    return int(np.where(is_too_large, np.inf, scores.loss + penalty * scores.complexity).argmin())
