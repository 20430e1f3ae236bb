"""The chosen student's weights, fitted again to the targets of all the training rows."""

from dataclasses import replace

import numpy as np

from distevo.data import weighted
from distevo.evolution.lbfgs import Penalty, refine
from distevo.methods.auto.penalty import RIDGE
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace
from distevo.network.forward import forward
from distevo.network.loss import score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.training.regression import SquaredError
from distevo.training.training_set import TrainingSet

_STEPS = 200
_ROWS_PER_CONNECTION = 30
"""With this many, a regression's targets pin its weights down better than the teacher does."""
_RELATIVE_NOISE = 0.6
"""Errors count as relative when they grow with at least this power of the prediction."""
_TOLERATED = 1.1
_MUTANTS, _GENERATIONS = 32, 60


def refit(
    student: Networks,
    space: SearchSpace,
    settings: AutoSettings,
    penalty: float,
    random: np.random.Generator,
) -> Networks:
    """The network must be a batch of one. Its links stay as they are."""
    rows, loss, network = space.everything, space.part.loss, student.take([0])
    rows_needed = _ROWS_PER_CONNECTION * network.n_connections[0]
    has_enough = loss.target is not None and weighted.effective_size(rows.weights) >= rows_needed
    if has_enough or len(space.sample) < len(rows):
        share = space.effective_size / weighted.effective_size(rows.weights)
        refine(network, loss.smooth.tiled(rows), Penalty(ridge=RIDGE * penalty * share), _STEPS)
    if isinstance(loss, SquaredError) and not space.part.dataset.is_ordered:
        network = _refit_to_relative_noise(network, rows, loss)
    if not settings.has_gradient:
        network = _evolve_weights(
            network, loss.tiled(space.sample), settings.scaled(_GENERATIONS), random
        )
    return network


def _evolve_weights(
    network: Networks, tiled: TiledSet, n_generations: int, random: np.random.Generator
) -> Networks:
    """A (1 + lambda) evolution strategy on the weights that a network has, for a loss with no
    gradient. Each mutant has a step size of its own, and moves about a third of the weights."""
    for _ in range(n_generations):
        offspring = network.take(np.zeros(1 + _MUTANTS, int))
        sizes = 10 ** random.uniform(-2.5, 0, (_MUTANTS, 1, 1))
        for weights in (offspring.hidden[1:], offspring.output[1:]):
            is_moved = (weights != 0) & (random.random(weights.shape) < 1 / 3)
            weights += sizes * is_moved * random.standard_normal(weights.shape)
        network = offspring.take([score_all(offspring, tiled).loss.argmin()])
    return network


def _refit_to_relative_noise(network: Networks, rows: TrainingSet, loss: SquaredError) -> Networks:
    """Where errors grow with the prediction, a few large rows decide a least-squares fit. Weighting
    them down finds the same weights more surely if the model is right, and else fits worse."""
    if rows.targets.min() <= 0:
        return network
    tiled, weights = loss.tiled(rows), rows.weights
    sizes = loss.predictions(forward(network, tiled.tiles, len(rows)), rows)
    errors = np.abs(sizes - rows.targets) / loss.target.scale
    logs = np.log(np.maximum(sizes, weighted.mean(rows.targets, weights) / 10))
    logs -= weighted.mean(logs, weights)
    covariance = weighted.mean(logs * np.log(errors + 1e-12), weights)
    growth = covariance / max(weighted.mean(np.square(logs), weights), 1e-12)
    if np.ptp(sizes) == 0 or growth < _RELATIVE_NOISE:
        return network
    reweighted = replace(rows, weights=weights * np.exp(-2 * min(growth, 1) * logs))
    refitted = network.take([0])
    refine(refitted, loss.lay_out(reweighted, tiled.tiles), Penalty(), _STEPS)
    before, after = (score_all(each, tiled).loss[0] for each in (network, refitted))
    return refitted if after <= _TOLERATED * before else network
