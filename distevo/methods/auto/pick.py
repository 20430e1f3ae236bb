"""The last stage of `auto`: one network chosen, and fitted to what the search did not see."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distevo.data.table import Rows
from distevo.evolution.archive import Scored, unpack
from distevo.evolution.lbfgs import Penalty, refine
from distevo.methods.auto.committee import deal_folds, whole_committee
from distevo.methods.auto.inputs import RichProblem
from distevo.methods.auto.island import RIDGE, best_buy, price_of
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.base import Run
from distevo.methods.conclusion import describe, rescore
from distevo.methods.objective import REGRESSION_LOSS
from distevo.methods.record import Arrays
from distevo.network.forward import forward
from distevo.network.loss import score_all
from distevo.network.model import Model
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet, in_tiles
from distevo.training.dataset import Dataset

_STEPS_ON_ALL_ROWS = 200
_RELATIVE_NOISE = 0.6
"""Errors count as relative when they grow with at least this power of the prediction."""
_TOLERATED = 1.1
_MUTANTS, _GENERATIONS = 32, 60


def climb(
    network: Networks, tiled: TiledSet, n_generations: int, random: np.random.Generator
) -> Networks:
    """A (1 + lambda) evolution strategy on the weights that a network has, for a loss with no
    gradient. Each mutant has a step size of its own, and moves about a third of the weights."""
    for _ in range(n_generations):
        brood = network.take(np.zeros(1 + _MUTANTS, int))
        sizes = 10 ** random.uniform(-2.5, 0, (_MUTANTS, 1, 1))
        for weights in (brood.hidden[1:], brood.output[1:]):
            is_moved = (weights != 0) & (random.random(weights.shape) < 1 / 3)
            weights += sizes * is_moved * random.standard_normal(weights.shape)
        network = brood.take([score_all(brood, tiled).loss.argmin()])
    return network


def _refit_to_relative_noise(problem: RichProblem, network: Networks) -> Networks:
    """Where errors grow with the prediction, a few large rows decide a least-squares fit. Weighting
    them down finds the same weights more surely if the model is right, and else fits worse."""
    target, rows = problem.target, problem.sample
    assert target is not None
    tiled = problem.standard_patterns(rows)
    outputs = forward(network, tiled.tiles, len(rows))[0]
    sizes, errors = outputs + target.origin / target.scale, np.abs(outputs - problem.labels(rows))
    if problem.dataset.labels[rows].min() <= 0 or np.ptp(sizes) == 0:
        return network
    logs = np.log(np.maximum(sizes, np.abs(sizes).mean() / 10))
    growth = np.cov(logs, np.log(errors + 1e-12))[0, 1] / max(logs.var(), 1e-12)
    if growth < _RELATIVE_NOISE:
        return network
    inverse_variances = np.exp(-2 * min(growth, 1) * (logs - logs.mean()))
    weights = tiled.weights * in_tiles(inverse_variances, tiled.tiles)
    weighted = tiled._replace(weights=weights, total_weight=float(weights.sum()))
    refitted = network.take([0])
    refine(refitted, weighted, Penalty(), _STEPS_ON_ALL_ROWS)
    before, after = (score_all(each, tiled).loss[0] for each in (network, refitted))
    return refitted if after <= _TOLERATED * before else network


@dataclass(frozen=True, eq=False)
class Pick:
    run: Run
    settings: AutoSettings
    blend: Arrays
    archive: Scored | None
    """Scored on the lessons. None for an ensemble, which is the committee itself."""
    stage: str = "pick"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = RichProblem(dataset, self.run.split, self.settings)
        if self.archive is None:
            front, pick = rescore(problem, problem.unstandardised(whole_committee(self.blend))), 0
        else:
            front, pick = self._front(problem, self.archive)
        held_out = [] if dataset.series is None else self._held_out(problem)
        return True, describe(problem, front, np.full(front.networks.size, np.nan), pick, held_out)

    def _held_out(self, problem: RichProblem) -> list[tuple[Model, Rows]]:
        """For a series' intervals. The pick has seen every row, but a fold's committee has not."""
        by_fold = problem.unstandardised(unpack("committees", self.blend).networks)
        return [
            (problem.model(by_fold.take([fold])), problem.sample[held])
            for fold, held in enumerate(deal_folds(problem, self.run, repeat=1))
        ]

    def _front(self, problem: RichProblem, archive: Scored) -> tuple[Scored, int]:
        most, price = self.settings.max_connections, price_of(problem, self.blend)
        archive = archive.take(archive.scores.complexity <= (most or np.inf))
        pick = best_buy(archive.scores, price, most)
        network = archive.networks.take([pick])
        if len(problem.sample) < len(problem.seen):
            ridge = Penalty(ridge=RIDGE * price)
            refine(network, problem.standard_patterns(problem.seen), ridge, _STEPS_ON_ALL_ROWS)
        if problem.loss == REGRESSION_LOSS and problem.dataset.series is None:
            network = _refit_to_relative_noise(problem, network)
        if not self.settings.has_gradient:
            tiled = problem.standard_patterns(problem.sample, smooth=False)
            random = np.random.default_rng(self.run.key(self.stage))
            network = climb(network, tiled, self.settings.scaled(_GENERATIONS), random)
        for members, picked in zip(archive.networks, network, strict=True):
            members[pick] = picked[0]
        front = rescore(problem, problem.unstandardised(archive.networks))
        # If a smaller network fits the labels as well as the pick, that one is left in its place.
        size = archive.scores.complexity[pick]
        return front, int(front.scores.complexity.searchsorted(size, "right")) - 1
