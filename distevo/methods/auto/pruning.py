"""The students of `auto`: whole networks pruned to a front, which islands then evolve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.data.table import Values
from distevo.evolution import surgery
from distevo.evolution.archive import Scored, join
from distevo.evolution.lbfgs import Penalty
from distevo.evolution.surgery import Surgeon
from distevo.methods.auto.distillation import distillation_set
from distevo.methods.auto.penalty import RIDGE, Penalties, complexity_penalties, penalised_best
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, search_space
from distevo.methods.auto.teacher import CrossValidated
from distevo.methods.base import Run
from distevo.methods.tasks import Paused, ShouldPause, TypedTask
from distevo.network.loss import Scores, score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import PRODUCT, SIGMOID
from distevo.training.dataset import Dataset

INITIAL_NETWORKS = [
    ((), True),
    ((SIGMOID,), False),
    ((PRODUCT,), False),
    ((SIGMOID,), True),
    ((SIGMOID, PRODUCT), False),
]
"""The kinds of unit that each island's initial network has, and whether it reads the terms."""
_LOSES_UNIT, _GAINS_UNIT = 0.2, 0.35
_FEW_OUTPUTS, _SPARE_UNITS, _NEW_UNITS_INPUTS, _MOST_CUTS = 4, 2, 12, 3
_FIRST_STEPS, _STEPS = 300, 20
_CUT, _DEEP_CUT = 0.2, 0.35
"""The share of its links that an initial network loses at each step of its pruning: near its best
size, and far from it."""
_TOLERANCE = 0.1
"""Training stops when it would gain less than this share of the complexity penalty."""
_LASSO = 0.3


class _Students:
    """Trains, prunes and mutates networks on the distillation set."""

    def __init__(self, space: SearchSpace, tiled: TiledSet, penalties: Penalties) -> None:
        self._space, self._tiled, self._penalty = space, tiled, penalties.usual
        self._for_cancelling = penalties.for_cancelling
        self._n_places = (
            space.n_units * (2 if space.part.n_outputs > _FEW_OUTPUTS else 1) + _SPARE_UNITS
        )
        self._surgeon = Surgeon(tiled, space.part.loss.student, self._n_places)
        self._knots = space.part.encoding.knots
        self._costs = 1 + self._knots.sum(axis=1) / space.part.n_outputs
        self.evaluations = 0

    def pruning_path(
        self, kinds: tuple[int, ...], has_terms: bool, random: np.random.Generator
    ) -> Scored:
        """A whole network, and all that it becomes as it is pruned to nothing."""
        space = self._space
        n_units = self._n_places - _SPARE_UNITS if SIGMOID in kinds else space.n_units // 2
        units = [kinds[unit % len(kinds)] for unit in range(n_units if kinds else 0)]
        columns = space.log_view if PRODUCT in kinds else space.log_view | space.plain_view
        skips = columns | (space.terms & has_terms)
        network = space.random_network(self._n_places, units, columns, skips, random)
        # A lasso drives the weights that do not earn their penalty towards the first cuts.
        self._refine(network, _FIRST_STEPS, lasso=_LASSO)
        path = [self._scored(network)]
        while (n_links := _n_links(network)) > 0:
            share = (
                _CUT if self._is_near_best([each.scores for each in path], n_links) else _DEEP_CUT
            )
            count = max(1, int(share * n_links), (n_links - surgery.MOST_FOR_SALIENCY) // 2)
            path.append(self._pruned(network, count, random))
            if _n_links(network) == n_links:
                break
        return join(path)

    def _is_near_best(self, path: list[Scores], n_links: int) -> bool:
        """Whether the last cut began to hurt, while the penalised loss is still near its least."""
        losses, sizes = np.array([(each.loss[0], each.complexity[0]) for each in path]).T
        if len(path) == 1 or losses[-1] - losses[-2] < self._penalty * (sizes[-2] - sizes[-1]) / 5:
            return False
        penalised = losses + self._penalty * sizes
        return bool(penalised[-1] - penalised.min() <= self._penalty * max(10, n_links))

    def offspring(self, parent: Networks, random: np.random.Generator) -> Scored:
        """A mutant, and what it becomes as it is pruned back to less than its parent's size."""
        network, size = parent.take([0]), _n_links(parent)
        stride = 1 + size // 16
        self._mutate(network, stride, random)
        self._refine(network, 2 * _STEPS, self._surgeon.inverse_hessian(network, random))
        path = [self._scored(network)]
        for _ in range(_MOST_CUTS):
            if (excess := _n_links(network) - max(0, size - stride)) <= 0:
                break
            path.append(self._pruned(network, max(stride, 2 * excess // 3), random, noise=0.3))
        return join(path)

    def _mutate(self, network: Networks, stride: int, random: np.random.Generator) -> None:
        """Add a unit, or a few strides of links, perhaps in place of a unit."""
        kinds, choice, space = network.kinds[0], random.random(), self._space
        if choice < _LOSES_UNIT and kinds.any():
            self._surgeon.remove_unit(network, random.choice(np.flatnonzero(kinds)), random)
            self._refine(network, _STEPS, self._surgeon.inverse_hessian(network, random))
        if _LOSES_UNIT <= choice < _LOSES_UNIT + _GAINS_UNIT and not kinds.all():
            kind = random.choice([SIGMOID, PRODUCT])
            takes_logs = kind == PRODUCT or random.random() < 0.5
            view = (space.log_view if takes_logs else space.plain_view) & space.for_units
            inputs = view & (random.random(len(view)) < _NEW_UNITS_INPUTS / view.sum())
            if inputs.any():
                space.add_unit(network, int(kinds.argmin()), kind, inputs, random, 0.1)
                self._refine(network, 2 * _STEPS, lasso=0.1)
        else:
            self._surgeon.grow(
                network,
                stride * int(random.integers(1, 5)),
                random,
                space.for_units,
                space.constraints.allowed,
            )

    def _pruned(
        self, network: Networks, count: int, random: np.random.Generator, noise: float = 0.0
    ) -> Scored:
        self._refine(
            network, _STEPS, self._surgeon.prune(network, count, random, self._costs, noise)
        )
        return self._scored(network)

    def _refine(
        self,
        network: Networks,
        n_steps: int,
        inverse_hessian: Values | None = None,
        lasso: float = 0.0,
    ) -> None:
        penalty, tolerance = (
            Penalty(lasso * self._penalty, RIDGE * self._penalty),
            _TOLERANCE * self._penalty,
        )
        self.evaluations += self._space.constraints.refine(
            network, self._tiled, penalty, n_steps, tolerance, inverse_hessian
        )

    def _scored(self, network: Networks) -> Scored:
        """The loss includes the penalty for what is hard to read."""
        scores = score_all(network, self._tiled)
        if self._space.is_for_reading:
            readability = self._space.readability
            scores.loss[:] += readability.surcharge(network, self._penalty, self._for_cancelling)
        scores.complexity[:] += (network.reads @ self._knots).sum(axis=1)
        return Scored(network.take([0]), scores)


def _n_links(network: Networks) -> int:
    return sum(int(np.count_nonzero(layer[..., 1:])) for layer in (network.hidden, network.output))


class StudentFront(NamedTuple):
    archive: Scored
    """Its losses are on the distillation set."""
    evaluations: int = 0
    n_children: int = 0


@dataclass(frozen=True, eq=False)
class StudentIsland(TypedTask[StudentFront, StudentFront]):
    state_type = result_type = StudentFront

    run: Run
    settings: AutoSettings
    n_children: int
    round: int
    number: int
    teacher: CrossValidated
    start: Scored | None
    """The merged archive, after the first round."""

    @property
    def stage(self) -> str:
        return f"round{self.round}-island{self.number}"

    def compute(
        self, dataset: Dataset, state: StudentFront | None, should_pause: ShouldPause
    ) -> StudentFront | Paused[StudentFront]:
        space = search_space(dataset, self.run.split, self.settings)
        tiled = distillation_set(space, self.run, self.teacher)
        penalties = space.once(
            "penalties", lambda: complexity_penalties(space, self.teacher.outputs)
        )
        students, key = _Students(space, tiled, penalties), self.run.key(self.stage)
        if self.start is None:
            path = students.pruning_path(*INITIAL_NETWORKS[self.number], np.random.default_rng(key))
            return StudentFront(path.front(), students.evaluations)
        archive, students.evaluations, n_done = state or StudentFront(self.start)
        for child in range(n_done, self.n_children):
            random = np.random.default_rng([key, child])
            # A parent is the best member under a penalty near the true one.
            nearby = penalties.usual * np.exp(random.standard_normal())
            parent = penalised_best(archive.scores, nearby, self.settings.max_connections)
            offspring = students.offspring(archive.networks.take([parent]), random)
            archive = join([archive, offspring]).front()
            if child + 1 < self.n_children and should_pause():
                return Paused(StudentFront(archive, students.evaluations, child + 1))
        return StudentFront(archive, students.evaluations, self.n_children)
