"""The chosen student's weights, fitted again to the targets of all the training rows."""

from dataclasses import replace

import numpy as np

from distevo.data import weighted
from distevo.data.table import Values
from distevo.evolution.lbfgs import Penalty, refine
from distevo.methods.auto.levels import tie_like_levels
from distevo.methods.auto.penalty import RIDGE, Penalties
from distevo.methods.auto.readability import MOST_CANCELLING
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace
from distevo.network.forward import forward
from distevo.network.loss import score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import OFF
from distevo.training.regression import SquaredError
from distevo.training.training_set import TrainingSet

_STEPS = 200
_ROWS_PER_CONNECTION = 30
"""With this many, a regression's targets pin its weights down better than the teacher does."""
_RELATIVE_NOISE = 0.35
"""Errors count as relative when they grow with at least this power of the prediction."""
_TOLERATED = 1.1
_RIDGES = 2.0 ** np.arange(-6, 9)
"""Over the complexity penalty."""
_MUTANTS, _GENERATIONS = 32, 60


def refit(
    student: Networks,
    space: SearchSpace,
    soft: TiledSet,
    settings: AutoSettings,
    penalties: Penalties,
    random: np.random.Generator,
) -> Networks:
    """The network must be a batch of one. It gains no links. `soft` is the distillation set."""
    rows, loss, network, tiled = space.everything, space.part.loss, student.take([0]), soft
    rows_needed = _ROWS_PER_CONNECTION * network.n_links[0]
    has_enough = loss.target is not None and weighted.effective_size(rows.weights) >= rows_needed
    if has_enough or len(space.sample) < len(rows):
        share = space.effective_size / weighted.effective_size(rows.weights)
        tiled = loss.smooth.tiled(rows)
        space.constraints.refine(
            network, tiled, Penalty(ridge=RIDGE * penalties.usual * share), _STEPS
        )
    elif loss.target is None:
        network = _unless_worse_than_a_constant(network, loss.smooth.tiled(rows))
    if isinstance(loss, SquaredError) and not space.part.dataset.is_ordered:
        network = _refit_to_relative_noise(network, space, loss)
    if space.is_for_reading:
        network = _with_less_cancelling(network, space, tiled, penalties)
    tie_like_levels(network, space, penalties.usual)
    if not settings.has_gradient:
        network = _evolve_weights(network, space, settings.scaled(_GENERATIONS), random)
    return network


def _with_less_cancelling(
    network: Networks, space: SearchSpace, tiled: TiledSet, penalties: Penalties
) -> Networks:
    """A growing ridge penalty shrinks first the weights that cancel, as the loss hardly feels them.
    The network stays as it was if that costs too much, as the truth itself may cancel."""
    shrunk, ridges = network.take([0]), iter(penalties.usual * _RIDGES)
    while space.readability.cancelling(shrunk) > MOST_CANCELLING:
        if (ridge := next(ridges, None)) is None:
            return network
        space.constraints.refine(shrunk, tiled, Penalty(ridge=ridge), _STEPS)
    before, after = (score_all(each, tiled).loss[0] for each in (network, shrunk))
    return shrunk if after - before <= penalties.for_cancelling else network


def _unless_worse_than_a_constant(network: Networks, tiled: TiledSet) -> Networks:
    """With a handful of rows, folds that lack a class can mislead the teacher altogether."""
    constant = network.take([0])
    constant.hidden[:], constant.output[:], constant.kinds[:] = 0, 0, OFF
    refine(constant, tiled, Penalty(), _STEPS)
    return min(network, constant, key=lambda each: score_all(each, tiled).loss[0])


def _evolve_weights(
    network: Networks, space: SearchSpace, n_generations: int, random: np.random.Generator
) -> Networks:
    """A (1 + lambda) evolution strategy on the weights that a network has, for a loss with no
    gradient. Each mutant has a step size of its own, and moves about a third of the weights."""
    tiled = space.part.loss.tiled(space.sample)
    for _ in range(n_generations):
        offspring = network.take(np.zeros(1 + _MUTANTS, int))
        sizes = 10 ** random.uniform(-2.5, 0, (_MUTANTS, 1, 1))
        for weights in (offspring.hidden[1:], offspring.output[1:]):
            is_moved = (weights != 0) & (random.random(weights.shape) < 1 / 3)
            weights += sizes * is_moved * random.standard_normal(weights.shape)
        space.constraints.remove_breaches(offspring)
        network = offspring.take([score_all(offspring, tiled).loss.argmin()])
    return network


def precisions(rows: TrainingSet, means: Values) -> Values:
    """One over the variance of each row's noise, up to a factor. The variance is taken to be a
    power of the mean, if the errors of these `means` clearly grow with them."""
    if rows.targets.min() < 0 or np.ptp(means) == 0:
        return np.ones(len(rows))
    weights, errors = rows.weights, np.abs(means - rows.targets)
    logs = np.log(np.maximum(means, rows.targets[rows.targets > 0].min()))
    logs -= weighted.mean(logs, weights)
    covariance = weighted.mean(logs * np.log(errors + 1e-12 * errors.max() + 1e-300), weights)
    growth = covariance / max(weighted.mean(np.square(logs), weights), 1e-12)
    return np.exp(-2 * min(growth, 1) * logs) if growth >= _RELATIVE_NOISE else np.ones(len(rows))


def _refit_to_relative_noise(network: Networks, space: SearchSpace, loss: SquaredError) -> Networks:
    """Where errors grow with the prediction, a few large rows decide a least-squares fit. Weighting
    them down finds the same weights more surely if the model is right, and else fits worse."""
    if (rows := space.everything).targets.min() <= 0:
        return network
    tiled = loss.tiled(rows)
    factors = precisions(rows, loss.predictions(forward(network, tiled.tiles, len(rows)), rows))
    if np.ptp(factors) == 0:
        return network
    refitted, reweighted = network.take([0]), replace(rows, weights=rows.weights * factors)
    space.constraints.refine(refitted, loss.lay_out(reweighted, tiled.tiles), Penalty(), _STEPS)
    before, after = (score_all(each, tiled).loss[0] for each in (network, refitted))
    return refitted if after <= _TOLERATED * before else network
