"""The last stage of `auto`: one student chosen by its penalised loss, refitted and tested."""

from dataclasses import dataclass, replace

import numpy as np

from distevo.data.target import NO_ANCHOR
from distevo.evolution.archive import Scored
from distevo.methods.auto.distillation import distillation_set
from distevo.methods.auto.laws import find_law
from distevo.methods.auto.penalty import complexity_penalties
from distevo.methods.auto.readability import MOST_CANCELLING
from distevo.methods.auto.refit import refit
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, forget_space, search_space
from distevo.methods.auto.teacher import CrossValidated, whole_ensemble
from distevo.methods.auto.terms import shortest_decimal
from distevo.methods.base import Run
from distevo.methods.conclusion import assess_pick, describe_front, make_explainable, model_in
from distevo.methods.review import reliance
from distevo.methods.tasks import NoState, ShouldPause, TypedTask
from distevo.network.model import count_parameters
from distevo.network.networks import Networks
from distevo.network.units import PRODUCT
from distevo.records.networks import count_columns_read
from distevo.records.tables import Record
from distevo.training.dataset import Dataset
from distevo.training.regression import Regression

_HEADROOM = 0.25
"""A product unit may rise this many of its training ranges above its greatest training value."""
_MANY_COLUMNS, _CEILING = 4, np.array([0.05, 0.15])
"""The ceiling is a round number, between these shares of the targets' range above them."""


@dataclass(frozen=True, eq=False)
class SelectStudent(TypedTask[NoState, Record]):
    state_type = NoState
    result_type = Record

    run: Run
    settings: AutoSettings
    teacher: CrossValidated
    students: Scored | None
    """None for an ensemble, which is the teacher itself."""
    stage: str = "pick"

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Record:
        space = search_space(dataset, self.run.split, self.settings)
        if self.students is None:
            final, record, pick = space, _describe(space, whole_ensemble(self.teacher)), 0
        else:
            final, record, pick = self._choose(space, self.students)
        forget_space(dataset, self.run.split, self.settings)
        record = assess_pick(final.part, record, pick)
        return self._explainable(final, space, record)

    def _explainable(self, final: SearchSpace, space: SearchSpace, record: Record) -> Record:
        """The teachers stand in for the pick on rows that it has not seen."""
        loss, sample = space.part.loss, space.sample
        held_out = sample.rows, loss.predictions(loss.tamed(self.teacher.outputs, sample), sample)
        record = make_explainable(final.part, record, held_out)
        if not self.run.split.is_reviewed or len(final.part.test) or final.part.dataset.is_ordered:
            return record
        model = model_in(final.part, record, record.runs.model)
        read = model.encoding.column[model.encoding.with_factors(model.network.reads[0])]
        folds = [sample.take(held) for held in space.held_out[0]]
        found = reliance(space.part, self.teacher.networks, folds, np.unique(read).tolist())
        return record._replace(reliance=found)

    def _choose(self, space: SearchSpace, students: Scored) -> tuple[SearchSpace, Record, int]:
        most, penalties = (
            self.settings.max_connections,
            complexity_penalties(space, self.teacher.outputs),
        )
        networks, scores = students.take(students.scores.complexity <= (most or np.inf))
        pick, random = (
            penalties.choose(scores, most),
            np.random.default_rng(self.run.key(self.stage)),
        )
        soft = distillation_set(space, self.run, self.teacher)
        chosen = refit(networks.take([pick]), space, soft, self.settings, penalties, random)
        for layer, picked in zip(networks, chosen, strict=True):
            layer[pick] = picked[0]
        if space.is_for_reading:
            # No member that cancels may take the pick's place, should it fit the targets as well.
            members = (networks.take([n]) for n in range(networks.size))
            cancelling = np.array([*map(space.readability.cancelling, members)])
            networks = networks.take(cancelling <= max(MOST_CANCELLING, cancelling[pick]))
        if law := find_law(space, chosen, self.teacher.outputs, self.settings, self.run.split):
            space, networks = law.among(space, networks)
            chosen = networks.take([-1])
        else:
            space = _with_ceiling(space, chosen)
        record = _describe(space, networks)
        # If a smaller network fits the targets as well as the pick, that one is left in its place.
        size = count_parameters(chosen, space.part.encoding)[0]
        return space, record, int(record.archive.complexity.searchsorted(size, "right")) - 1


def _with_ceiling(space: SearchSpace, student: Networks) -> SearchSpace:
    """Where many columns multiply, a row that is extreme in several could explode, though each is
    within its own bound. Such a model is an approximation, with no ground to go far beyond the
    targets that it has seen."""
    loss, encoding, targets = space.part.loss, space.part.encoding, space.everything.targets
    if not isinstance(loss, Regression) or loss.target.anchor != NO_ANCHOR or targets.max() <= 0:
        return space
    if loss.target.ratio:
        is_curved = student.kinds.any() or (student.reads[0] & encoding.times).any()
        products = student.reads & is_curved
    else:
        products = student.hidden[0, student.kinds[0] == PRODUCT, 1:] != 0
    if (count_columns_read(products, encoding) < _MANY_COLUMNS).all():
        return space
    ceiling = shortest_decimal(*(targets.max() + np.ptp(targets) * _CEILING).tolist())
    loss = replace(loss, target=loss.target._replace(high=ceiling))
    return replace(space, part=space.part._replace(loss=loss))


def _describe(space: SearchSpace, networks: Networks) -> Record:
    return describe_front(space.part, space.without_gains(networks), headroom=_HEADROOM)
