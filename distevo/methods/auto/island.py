"""The second stage of `auto`: an island evolves small networks that imitate the committee."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distevo.evolution import surgery
from distevo.evolution.archive import Scored, join, pack, unpack
from distevo.evolution.lbfgs import Penalty, refine
from distevo.methods.auto.committee import whole_committee
from distevo.methods.auto.inputs import LEAST_PROBABILITY, RichProblem
from distevo.methods.auto.lessons import Lessons, prepare_lessons
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.base import Run
from distevo.methods.objective import ROBUST_LOSSES
from distevo.methods.problem import without_outliers
from distevo.methods.record import Arrays
from distevo.network.loss import Scores, score_all
from distevo.network.model import softmax
from distevo.network.networks import PRODUCT, SIGMOID, Networks
from distevo.training.dataset import Dataset

PRICE = 0.0013
"""A connection must buy this share of the committee's cross-validated loss."""
_LEAST_CROSS_ENTROPY, _LEAST_SQUARED_ERROR = 0.1, 1e-4
"""A smaller loss does not make connections cheaper."""
_SLIGHT, _SIGNIFICANT = 1e-3, 14.0
"""In a regression, a connection that explains less than that share of the variance must also have
this chi-squared. Else a clean law would be cluttered with terms that fit its noise."""

RIDGE = 0.001
"""Of the price: only enough to keep weights from growing without end."""

FOUNDERS = [(SIGMOID,), (PRODUCT,), (), (SIGMOID, PRODUCT)]
"""The kinds of unit that each island's first network has."""
_CHILDREN = 30
"""On each island in each round, for an effort of 1."""
_LOSES_UNIT, _GAINS_UNIT = 0.2, 0.35
_FEW_OUTPUTS, _SPARE_UNITS, _NEW_UNITS_INPUTS, _MOST_CUTS = 4, 2, 12, 5
_FIRST_STEPS, _STEPS = 300, 40
_CUT = 0.15
"""The share of its links that a network loses at each step of the first descent."""


def price_of(problem: RichProblem, blend: Arrays) -> float:
    """Of a connection, in the units of the lessons' loss."""
    outputs, labels = blend["predictions"], problem.labels(problem.sample)
    if problem.target is None:
        of_true_class = softmax(outputs)[np.arange(len(labels)), labels.astype(int)]
        loss = -np.log(np.maximum(of_true_class, LEAST_PROBABILITY)).mean()
        return PRICE * max(loss, _LEAST_CROSS_ENTROPY)
    errors = outputs[0] - labels
    errors = without_outliers(errors) if problem.loss in ROBUST_LOSSES else errors
    loss = max(np.square(errors).mean(), _LEAST_SQUARED_ERROR)
    slight = (
        _SLIGHT if problem.dataset.series is None else _SLIGHT / 4
    )  # many lags add a little each
    return max(PRICE * loss, min(slight, _SIGNIFICANT * loss / len(labels)))


def best_buy(scores: Scores, price: float, most: int | None) -> int:
    """The member with the least loss once its connections are paid for."""
    is_too_large = scores.complexity > max(most or np.inf, scores.complexity.min())
    return int(np.where(is_too_large, np.inf, scores.loss + price * scores.complexity).argmin())


class _Breeder:
    def __init__(self, problem: RichProblem, lessons: Lessons, price: float) -> None:
        self._problem, self._lessons, self._price = problem, lessons, price
        self.evaluations = 0

    def founder(self, kinds: tuple[int, ...], random: np.random.Generator) -> Scored:
        """A whole network, and all that it becomes as it is pruned to nothing."""
        problem = self._problem
        if SIGMOID in kinds:
            n_units = problem.n_units * (2 if problem.n_outputs > _FEW_OUTPUTS else 1)
        else:
            n_units = problem.n_units // 2 if kinds else 0
        units = [kinds[unit % len(kinds)] for unit in range(n_units)]
        inputs = problem.log_view if PRODUCT in kinds else np.ones(problem.n_inputs, bool)
        blank = problem.blank(2 * problem.n_units + _SPARE_UNITS)
        network = surgery.random_network(blank, units, inputs, True, random)
        self._refine(network, self._penalty(lasso=0.3), _FIRST_STEPS)
        line = [self._scored(network)]
        while (n_links := _n_links(network)) > 0:
            count = max(1, int(_CUT * n_links), (n_links - surgery.MOST_FOR_SURGERY) // 2)
            line.append(self._pruned(network, count, random))
            if _n_links(network) == n_links:
                break
        return join(line)

    def children(self, parent: Networks, random: np.random.Generator) -> Scored:
        """A mutant, and what it becomes as it is pruned back to less than its parent's size."""
        network, size = parent.take([0]), _n_links(parent)
        stride = 1 + size // 25
        self._mutate(network, stride, random)
        self._refine(network, self._penalty(lasso=0.1), 2 * _STEPS)
        line = [self._scored(network)]
        for _ in range(_MOST_CUTS):
            if (excess := _n_links(network) - max(0, size - stride)) <= 0:
                break
            line.append(self._pruned(network, max(stride, excess // 2), random, noise=0.3))
        return join(line)

    def _mutate(self, network: Networks, stride: int, random: np.random.Generator) -> None:
        """Add a unit, or a few strides of links, perhaps in place of a unit."""
        kinds, tiled, choice = network.kinds[0], self._lessons.tiled, random.random()
        if choice < _LOSES_UNIT and kinds.any():
            surgery.remove_unit(network, random.choice(np.flatnonzero(kinds)), tiled)
            self._refine(network, self._penalty(), _STEPS)
        if _LOSES_UNIT <= choice < _LOSES_UNIT + _GAINS_UNIT and not kinds.all():
            kind = random.choice([SIGMOID, PRODUCT])
            takes_logs = kind == PRODUCT or random.random() < 0.5
            view = self._problem.log_view if takes_logs else self._problem.plain_view
            inputs = view & (random.random(len(view)) < _NEW_UNITS_INPUTS / view.sum())
            if inputs.any():
                surgery.add_unit(network, int(kinds.argmin()), kind, inputs, random, 0.1)
        else:
            surgery.grow(network, tiled, stride * int(random.integers(1, 5)), random)

    def _penalty(self, lasso: float = 0.0) -> Penalty:
        """A lasso drives the weights that are not worth their price towards the next cut."""
        return Penalty(lasso * self._price, RIDGE * self._price)

    def _pruned(
        self, network: Networks, count: int, random: np.random.Generator, noise: float = 0.0
    ) -> Scored:
        surgery.prune(network, self._lessons.tiled, count, random, noise)
        self._refine(network, self._penalty(), _STEPS)
        return self._scored(network)

    def _refine(self, network: Networks, penalty: Penalty, n_steps: int) -> None:
        self.evaluations += refine(network, self._lessons.tiled, penalty, n_steps)[1]

    def _scored(self, network: Networks) -> Scored:
        loss, connections = score_all(network, self._lessons.tiled)
        return Scored(network, Scores(loss - self._lessons.floor, connections)).copy()


def _n_links(network: Networks) -> int:
    return sum(int(np.count_nonzero(layer[..., 1:])) for layer in (network.hidden, network.output))


@dataclass(frozen=True, eq=False)
class Island:
    run: Run
    settings: AutoSettings
    round: int
    number: int
    blend: Arrays
    start: Scored | None
    """The merged archive, after the first round."""

    @property
    def stage(self) -> str:
        return f"round{self.round}-island{self.number}"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = RichProblem(dataset, self.run.split, self.settings)
        shared = np.random.default_rng(self.run.key("lessons"))
        lessons = prepare_lessons(problem, whole_committee(self.blend), shared)
        price = price_of(problem, self.blend)
        breeder, key = _Breeder(problem, lessons, price), self.run.key(self.stage)
        if self.start is None:
            archive = breeder.founder(FOUNDERS[self.number], np.random.default_rng(key)).front()
            return True, pack("archive", archive) | {"runs/evaluations": breeder.evaluations}
        state = state or pack("archive", self.start) | {"runs/evaluations": 0, "children": 0}
        archive, breeder.evaluations = unpack("archive", state), state["runs/evaluations"]
        n_children = self.settings.scaled(_CHILDREN)
        for child in range(state["children"], n_children):
            random = np.random.default_rng([key, child])
            # Parents are the best buys at prices around the true one.
            parent = best_buy(
                archive.scores,
                price * np.exp(random.standard_normal()),
                self.settings.max_connections,
            )
            archive = join(
                [archive, breeder.children(archive.networks.take([parent]), random)]
            ).front()
            if should_pause():
                break
        tally = {"runs/evaluations": breeder.evaluations, "children": child + 1}
        return child + 1 == n_children, pack("archive", archive) | tally
