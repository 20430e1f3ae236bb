"""Backpropagation that keeps the epoch with the least validation loss (paper F, section 3.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from distevo.data.table import Rows, Values
from distevo.evolution.archive import Scored, blank_like, new_archive, pack, unpack
from distevo.evolution.backprop import UNMEASURED, Descent, train_watched
from distevo.evolution.search import WORK_BETWEEN_PAUSES
from distevo.evolution.settings import Neu
from distevo.methods.base import Method, Plan, Run
from distevo.methods.conclusion import conclude
from distevo.methods.objective import Objective
from distevo.methods.problem import Problem
from distevo.methods.record import Arrays, history_table, named
from distevo.network.gradient import new_tape
from distevo.network.loss import new_scores
from distevo.network.networks import SIGMOID, Networks, empty_networks
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

Epochs = Annotated[int, Field(ge=1, le=1_000_000)]

_VALIDATION = 1 / 3
_EPOCHS_A_HISTORY_ROW = 10


class Backprop(Method, Objective):
    """Also the settings and parts that paper F's other methods build on."""

    shown: ClassVar[tuple[str, ...]] = ("neu", "epochs")

    unit: Literal["sigmoid"] = "sigmoid"
    neu: Neu = 10
    epochs: Epochs = 20_000
    learning_rate: float = Field(0.05, gt=0, le=10)
    momentum: float = Field(0.5, ge=0, lt=1)

    def problem(self, dataset: Dataset, split: Split) -> Problem:
        return Problem(dataset, split, self, self.unit, _VALIDATION)

    def check(self, dataset: Dataset, split: Split) -> None:
        self.problem(dataset, split)

    def plan(self, run: Run) -> Plan:
        (record,) = yield [Train(run, self)]
        return record

    def pass_cost(self, dataset: Dataset) -> float:
        """Of scoring one whole network."""
        links = self.neu * (dataset.features.n_inputs + dataset.n_outputs + 13)
        return (dataset.features.n_rows / 2 + 256) * links / 8

    def cost(self, dataset: Dataset) -> float:
        return 10 * self.epochs * self.pass_cost(dataset)

    def memory(self, dataset: Dataset) -> int:
        return 4 * self.neu * (dataset.features.n_inputs + dataset.n_outputs)

    def minimal(self) -> Self:
        return type(self)(name=self.name, neu=1, epochs=1)

    def whole_networks(self, size: int, problem: Problem) -> Networks:
        """Networks with every input and unit on, and no weights yet."""
        networks = empty_networks(
            size, problem.n_inputs, self.neu, problem.n_outputs, switches=True
        )
        networks.kinds[:], networks.switches[:] = SIGMOID, 1
        return networks

    def descent(self, problem: Problem, shuffled_rows: Rows) -> Descent:
        one, tiled = (
            self.whole_networks(1, problem),
            problem.patterns(shuffled_rows, smooth=True),
        )
        return Descent(self.learning_rate, self.momentum, tiled, new_tape(one), one)


@dataclass(frozen=True, eq=False)
class Train:
    """Train one network, and archive it after each epoch."""

    run: Run
    method: Backprop
    stage: str = "backprop"
    measure: int = UNMEASURED

    def judged_on(self, problem: Problem) -> Rows:
        return problem.validation if len(problem.validation) else problem.train

    def result(self, problem: Problem, trainee: Scored, archive: Scored) -> Arrays:
        return conclude(problem, archive.networks)

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        method, random = self.method, np.random.default_rng(self.run.key(self.stage))
        problem = method.problem(dataset, self.run.split)
        descent = method.descent(problem, random.permutation(problem.train))
        judge, should_pause = (
            problem.patterns(self.judged_on(problem)),
            problem.guarded(should_pause),
        )
        state = state or self._start(problem, random)
        trainee, velocity = unpack("trainee", state).copy(), unpack("velocity", state).copy()
        stride = max(1, int(WORK_BETWEEN_PAUSES / (10 * method.pass_cost(dataset))))
        archive, losses = new_archive(unpack("archive", state), stride), state["losses"]
        while (left := method.epochs - len(losses)) > 0:
            more = np.zeros(min(stride, left))
            archive = archive.with_room(len(more))
            train_watched(trainee, velocity.networks, descent, judge, self.measure, archive, more)
            losses = np.concatenate([losses, more])
            if len(more) < left and should_pause():
                saved = pack("trainee", trainee) | pack("velocity", velocity)
                return False, saved | pack("archive", archive.members) | {"losses": losses}
        problem.check()
        return True, self.result(problem, trainee, archive.members) | self._course(
            losses * problem.loss_unit
        )

    def _start(self, problem: Problem, random: np.random.Generator) -> Arrays:
        network = self.method.whole_networks(1, problem)
        for weights in (network.hidden, network.output):  # in a range where no unit saturates
            weights[:] = random.uniform(-1, 1, weights.shape) / np.sqrt(weights.shape[2])
        state = pack("trainee", Scored(network, new_scores(1))) | {"losses": np.zeros(0)}
        return (
            state
            | pack("velocity", blank_like(network, 1))
            | pack("archive", blank_like(network, 0))
        )

    def _course(self, losses: Values) -> Arrays:
        epochs = np.arange(len(losses), 0, -_EPOCHS_A_HISTORY_ROW)[::-1]
        best, unknown = np.minimum.accumulate(losses)[epochs - 1], np.full(len(epochs), np.nan)
        history = history_table(
            self.stage, epochs, evaluations=epochs, best_loss=best, best_complexity=unknown
        )
        return history | named("runs", {"generations": 0, "evaluations": len(losses)})
