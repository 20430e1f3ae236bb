"""The complexity penalty: how much of the student's loss a connection must save."""

import numpy as np

from distevo.data import weighted
from distevo.methods.auto.space import SearchSpace
from distevo.network.loss import Scores
from distevo.network.networks import Floats
from distevo.training.regression import Regression, without_outliers

_SHARE = 0.0013
"""A connection must save this share of the teacher's cross-validated loss."""
_LEAST_CROSS_ENTROPY, _LEAST_SQUARED_ERROR = 0.1, 1e-4
"""A smaller loss does not lower the penalty."""
_SLIGHT, _SIGNIFICANT = 1e-3, 14.0
"""In a regression, a connection that explains less than that share of the variance must also have
this chi-squared. Else a clean law would be cluttered with terms that fit its noise."""

RIDGE = 0.001
"""The ridge penalty over the complexity penalty: only enough to keep weights from running away."""


def complexity_penalty(space: SearchSpace, held_out: Floats) -> float:
    """From the teacher's cross-validated outputs."""
    loss, rows = space.part.loss, space.sample
    if loss.is_robust and isinstance(loss, Regression):
        errors = without_outliers(held_out[0] - loss.ideal_outputs(rows), rows.weights)
        noise = weighted.mean(np.square(errors), rows.weights)
    else:
        (noise,) = space.losses(held_out[None], loss.student)
    if loss.target is None:
        return _SHARE * max(noise, _LEAST_CROSS_ENTROPY)
    noise = max(noise, _LEAST_SQUARED_ERROR)
    # Columns of rows in order of time are much alike, so that many add a little each.
    slight = _SLIGHT / 4 if space.part.dataset.is_ordered else _SLIGHT
    # Where noise is most of the variance, as with rare events, the share is of the rest.
    return max(
        _SHARE * min(noise, 1 - noise), min(slight, _SIGNIFICANT * noise / space.effective_size)
    )


def penalised_best(scores: Scores, penalty: float, most: int | None) -> int:
    """The member with the least sum of its loss and the penalties of its connections."""
    is_too_large = scores.complexity > max(most or np.inf, scores.complexity.min())
    return int(np.where(is_too_large, np.inf, scores.loss + penalty * scores.complexity).argmin())
