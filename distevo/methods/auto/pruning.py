"""The students of `auto`: whole networks pruned to a front, which islands then evolve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distevo.evolution import surgery
from distevo.evolution.archive import Scored, join
from distevo.evolution.lbfgs import Penalty, refine
from distevo.methods.auto.distillation import distillation_set
from distevo.methods.auto.penalty import RIDGE, complexity_penalty, penalised_best
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, search_space
from distevo.methods.auto.teacher import CrossValidated, whole_ensemble
from distevo.methods.base import Run
from distevo.methods.tasks import Paused, ShouldPause, TypedTask
from distevo.network.loss import score_all
from distevo.network.networks import Networks
from distevo.network.tiled import TiledSet
from distevo.network.units import PRODUCT, SIGMOID
from distevo.training.dataset import Dataset

INITIAL_KINDS = [(SIGMOID,), (PRODUCT,), (), (SIGMOID, PRODUCT)]
"""The kinds of unit that each island's initial network has."""
_CHILDREN = 30
"""How many each island breeds in each round, for an effort of 1."""
_LOSES_UNIT, _GAINS_UNIT = 0.2, 0.35
_FEW_OUTPUTS, _SPARE_UNITS, _NEW_UNITS_INPUTS, _MOST_CUTS = 4, 2, 12, 5
_FIRST_STEPS, _STEPS = 300, 40
_CUT = 0.15
"""The share of its links that an initial network loses at each step of its pruning."""


class _Students:
    """Trains, prunes and mutates networks on the distillation set."""

    def __init__(self, space: SearchSpace, tiled: TiledSet, penalty: float) -> None:
        self._space, self._tiled, self._penalty = space, tiled, penalty
        self._loss = space.part.loss.student
        self.evaluations = 0

    def pruning_path(self, kinds: tuple[int, ...], random: np.random.Generator) -> Scored:
        """A whole network, and all that it becomes as it is pruned to nothing."""
        space = self._space
        if SIGMOID in kinds:
            n_units = space.n_units * (2 if space.part.n_outputs > _FEW_OUTPUTS else 1)
        else:
            n_units = space.n_units // 2 if kinds else 0
        units = [kinds[unit % len(kinds)] for unit in range(n_units)]
        inputs = space.log_view if PRODUCT in kinds else np.ones(space.part.n_inputs, bool)
        blank = space.blank(2 * space.n_units + _SPARE_UNITS)
        network = surgery.random_network(blank, units, inputs, True, random)
        self._refine(network, _FIRST_STEPS, lasso=0.3)
        path = [self._scored(network)]
        while (n_links := _n_links(network)) > 0:
            count = max(1, int(_CUT * n_links), (n_links - surgery.MOST_FOR_SALIENCY) // 2)
            path.append(self._pruned(network, count, random))
            if _n_links(network) == n_links:
                break
        return join(path)

    def offspring(self, parent: Networks, random: np.random.Generator) -> Scored:
        """A mutant, and what it becomes as it is pruned back to less than its parent's size."""
        network, size = parent.take([0]), _n_links(parent)
        stride = 1 + size // 25
        self._mutate(network, stride, random)
        self._refine(network, 2 * _STEPS, lasso=0.1)
        path = [self._scored(network)]
        for _ in range(_MOST_CUTS):
            if (excess := _n_links(network) - max(0, size - stride)) <= 0:
                break
            path.append(self._pruned(network, max(stride, excess // 2), random, noise=0.3))
        return join(path)

    def _mutate(self, network: Networks, stride: int, random: np.random.Generator) -> None:
        """Add a unit, or a few strides of links, perhaps in place of a unit."""
        kinds, choice = network.kinds[0], random.random()
        if choice < _LOSES_UNIT and kinds.any():
            surgery.remove_unit(network, random.choice(np.flatnonzero(kinds)), self._tiled)
            self._refine(network, _STEPS)
        if _LOSES_UNIT <= choice < _LOSES_UNIT + _GAINS_UNIT and not kinds.all():
            kind = random.choice([SIGMOID, PRODUCT])
            takes_logs = kind == PRODUCT or random.random() < 0.5
            view = self._space.log_view if takes_logs else self._space.plain_view
            inputs = view & (random.random(len(view)) < _NEW_UNITS_INPUTS / view.sum())
            if inputs.any():
                surgery.add_unit(network, int(kinds.argmin()), kind, inputs, random, 0.1)
        else:
            count = stride * int(random.integers(1, 5))
            surgery.grow(network, self._tiled, self._loss, count, random)

    def _pruned(
        self, network: Networks, count: int, random: np.random.Generator, noise: float = 0.0
    ) -> Scored:
        surgery.prune(network, self._tiled, self._loss, count, random, noise)
        self._refine(network, _STEPS)
        return self._scored(network)

    def _refine(self, network: Networks, n_steps: int, lasso: float = 0.0) -> None:
        """A lasso drives the weights that do not earn their penalty towards the next cut."""
        penalty = Penalty(lasso * self._penalty, RIDGE * self._penalty)
        self.evaluations += refine(network, self._tiled, penalty, n_steps)[1]

    def _scored(self, network: Networks) -> Scored:
        return Scored(network, score_all(network, self._tiled)).copy()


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
        shared = np.random.default_rng(self.run.key("distillation"))
        tiled = distillation_set(space, whole_ensemble(self.teacher), shared)
        penalty = complexity_penalty(space, self.teacher.outputs)
        students, key = _Students(space, tiled, penalty), self.run.key(self.stage)
        if self.start is None:
            path = students.pruning_path(INITIAL_KINDS[self.number], np.random.default_rng(key))
            return StudentFront(path.front(), students.evaluations)
        archive, students.evaluations, n_done = state or StudentFront(self.start)
        n_children = self.settings.scaled(_CHILDREN)
        for child in range(n_done, n_children):
            random = np.random.default_rng([key, child])
            # A parent is the best member under a penalty near the true one.
            nearby = penalty * np.exp(random.standard_normal())
            parent = penalised_best(archive.scores, nearby, self.settings.max_connections)
            offspring = students.offspring(archive.networks.take([parent]), random)
            archive = join([archive, offspring]).front()
            if child + 1 < n_children and should_pause():
                return Paused(StudentFront(archive, students.evaluations, child + 1))
        return StudentFront(archive, students.evaluations, n_children)
