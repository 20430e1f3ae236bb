"""The last stage of `auto`: one student chosen by its penalised loss, refitted and tested."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distevo.evolution.archive import Scored
from distevo.methods.auto.penalty import complexity_penalty, penalised_best
from distevo.methods.auto.refit import refit
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, search_space
from distevo.methods.auto.teacher import CrossValidated, assign_folds, whole_ensemble
from distevo.methods.base import Run
from distevo.methods.conclusion import assess_pick, describe_front, model_in
from distevo.methods.tasks import NoState, ShouldPause, TypedTask
from distevo.network.networks import Networks
from distevo.records.tables import Record
from distevo.training.dataset import Dataset, Trial

_HEADROOM, _HEADROOM_IN_AN_EXPONENT = 2.0, 0.25
"""A product unit may rise this many of its training ranges above its greatest training value. It
gets less where the score is a logarithm, as its effect is then exponential."""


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
            record, pick = _describe(space, whole_ensemble(self.teacher)), 0
        else:
            record, pick = self._choose(space, self.students)
        return assess_pick(space.part, record, pick, self._held_out(space))

    def _held_out(self, space: SearchSpace) -> Iterator[Trial]:
        """The pick has seen every row, but each fold's teacher has not."""
        for fold, held in enumerate(assign_folds(space, self.run, repeat=1)):
            record = _describe(space, self.teacher.networks.take([fold]))
            yield Trial(model_in(space.part, record, 0), space.sample.rows[held])

    def _choose(self, space: SearchSpace, students: Scored) -> tuple[Record, int]:
        most, penalty = (
            self.settings.max_connections,
            complexity_penalty(space, self.teacher.outputs),
        )
        networks, scores = students.take(students.scores.complexity <= (most or np.inf))
        pick, random = (
            penalised_best(scores, penalty, most),
            np.random.default_rng(self.run.key(self.stage)),
        )
        refitted = refit(networks.take([pick]), space, self.settings, penalty, random)
        for members, picked in zip(networks, refitted, strict=True):
            members[pick] = picked[0]
        record = _describe(space, networks)
        # If a smaller network fits the targets as well as the pick, that one is left in its place.
        size = networks.n_connections[pick]
        return record, int(record.archive.complexity.searchsorted(size, "right")) - 1


def _describe(space: SearchSpace, networks: Networks) -> Record:
    target = space.part.loss.target
    headroom = _HEADROOM if target and not target.ratio else _HEADROOM_IN_AN_EXPONENT
    return describe_front(space.part, space.without_gains(networks), headroom=headroom)
