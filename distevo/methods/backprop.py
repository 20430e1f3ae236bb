"""Backpropagation that keeps the epoch with the least validation loss (paper F, section 3.1)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from distevo.data.table import Values
from distevo.evolution.archive import Scored, blank_like, new_archive
from distevo.evolution.backprop import UNMEASURED, Descent, train_and_archive
from distevo.evolution.search import WORK_BETWEEN_PAUSES
from distevo.evolution.settings import Neu
from distevo.methods.base import Method, Run, Steps
from distevo.methods.conclusion import conclude
from distevo.methods.tasks import Paused, Result, ShouldPause, TypedTask, alone
from distevo.network.gradient import new_tape
from distevo.network.loss import new_scorer, new_scores
from distevo.network.networks import Networks, empty_networks
from distevo.network.units import SIGMOID
from distevo.records.tables import History, Record
from distevo.training.dataset import Dataset
from distevo.training.objective import Objective
from distevo.training.partition import Partition, partition
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet

Epochs = Annotated[int, Field(ge=1, le=1_000_000)]

_VALIDATION = 1 / 3
_INITIAL_SPREAD = 0.05
_EPOCHS_PER_HISTORY_ROW = 10


class Backprop(Method, Objective):
    """Paper F's other methods build on its settings and parts."""

    shown: ClassVar[tuple[str, ...]] = ("neu", "epochs")

    unit: Literal["sigmoid"] = "sigmoid"
    neu: Neu = 10
    epochs: Epochs = 20_000
    learning_rate: float = Field(0.05, gt=0, le=10)
    momentum: float = Field(0.5, ge=0, lt=1)

    def partition(self, dataset: Dataset, split: Split) -> Partition:
        return partition(dataset, split, self, self.unit, _VALIDATION)

    def revision(self, dataset: Dataset) -> int:
        return 3

    def check(self, dataset: Dataset, split: Split) -> None:
        self.partition(dataset, split)

    def run_tasks(self, run: Run) -> Steps[Record]:
        return alone(Train(run, self))

    def pass_cost(self, dataset: Dataset) -> float:
        """The cost of scoring one whole network."""
        links = self.neu * (dataset.features.n_inputs + dataset.n_outputs + 13)
        return (dataset.features.n_rows / 2 + 256) * links / 8

    def cost(self, dataset: Dataset) -> float:
        return 10 * self.epochs * self.pass_cost(dataset)

    def memory(self, dataset: Dataset) -> int:
        return 4 * self.neu * (dataset.features.n_inputs + dataset.n_outputs)

    def minimal(self) -> Self:
        return type(self)(name=self.name, neu=1, epochs=1)

    def whole_networks(self, size: int, part: Partition) -> Networks:
        """Networks with every input and unit on, and no weights yet."""
        networks = empty_networks(size, part.n_inputs, self.neu, part.n_outputs, switches=True)
        networks.kinds[:], networks.switches[:] = SIGMOID, 1
        return networks

    def descent(self, part: Partition, shuffled: TrainingSet) -> Descent:
        one, tiled = self.whole_networks(1, part), part.loss.smooth.tiled(shuffled)
        return Descent(self.learning_rate, self.momentum, tiled, new_tape(one), one)


class TrainingState(NamedTuple):
    current: Scored
    velocity: Networks
    archive: Scored
    losses: Values
    """After each epoch so far."""


@dataclass(frozen=True, eq=False)
class Training(TypedTask[TrainingState, Result]):
    """Train one network, and offer it to an archive after each epoch."""

    state_type = TrainingState

    run: Run
    method: Backprop
    stage: str = "backprop"
    measure: int = UNMEASURED

    @abstractmethod
    def scored_on(self, part: Partition) -> TrainingSet: ...

    @abstractmethod
    def result(self, part: Partition, state: TrainingState, history: History) -> Result: ...

    def compute(
        self, dataset: Dataset, state: TrainingState | None, should_pause: ShouldPause
    ) -> Result | Paused[TrainingState]:
        method, random = self.method, np.random.default_rng(self.run.key(self.stage))
        part = method.partition(dataset, self.run.split)
        descent = method.descent(part, part.train.shuffled(random))
        scoring, should_pause = part.loss.tiled(self.scored_on(part)), part.guarded(should_pause)
        state = state or self._start(part, random)
        current, velocity, losses = state.current.copy(), state.velocity.take([0]), state.losses
        stride = max(1, int(WORK_BETWEEN_PAUSES / (10 * method.pass_cost(dataset))))
        archive, scorer = new_archive(state.archive, stride), new_scorer(velocity)
        while (left := method.epochs - len(losses)) > 0:
            more = np.zeros(min(stride, left))
            archive = archive.with_capacity(len(more))
            train_and_archive(
                current, velocity, descent, scoring, scorer, self.measure, archive, more
            )
            losses = np.concatenate([losses, more])
            if len(more) < left and should_pause():
                return Paused(TrainingState(current, velocity, archive.members, losses))
        part.loss.raise_any_error()
        state = TrainingState(current, velocity, archive.members, losses)
        return self.result(part, state, self._history(losses * part.loss.unit))

    def _start(self, part: Partition, random: np.random.Generator) -> TrainingState:
        network = self.method.whole_networks(1, part)
        # The units start nearly linear, and bend only as far as the data asks.
        network.hidden[:] = random.uniform(-1, 1, network.hidden.shape) * _INITIAL_SPREAD
        network.output[:] = random.uniform(-1, 1, network.output.shape)
        velocity, archive = blank_like(network, 1).networks, blank_like(network, 0)
        return TrainingState(Scored(network, new_scores(1)), velocity, archive, np.zeros(0))

    def _history(self, losses: Values) -> History:
        epochs = np.arange(len(losses), 0, -_EPOCHS_PER_HISTORY_ROW)[::-1]
        best = np.minimum.accumulate(losses)[epochs - 1]
        return History.of(self.stage, epochs, evaluations=epochs, best_loss=best)


class Train(Training[Record]):
    result_type = Record

    def scored_on(self, part: Partition) -> TrainingSet:
        return part.validation or part.train

    def result(self, part: Partition, state: TrainingState, history: History) -> Record:
        return conclude(part, state.archive.networks).with_history(history, generations=0)
