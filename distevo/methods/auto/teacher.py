"""The teacher of `auto`: families of networks tuned by cross-validation, and their ensemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.surgery import random_network
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, search_space
from distevo.methods.base import Run
from distevo.methods.tasks import NoState, Paused, ShouldPause, TypedTask
from distevo.network.forward import forward
from distevo.network.networks import Floats, Networks, concatenate
from distevo.network.units import OFF, PRODUCT, SIGMOID
from distevo.training.dataset import Dataset

N_FOLDS = 5
_STEPS = 120
_REPEATS, _MOST_REPEATS = 2, 8
_LOG_PENALTIES = range(-10, 7)
_MOST_LOG_WIDTH = 2
_NARROW_UNITS, _STEEPNESS = 40, 2.0
_ENSEMBLE_SIZE, _N_BEST = 8, 3
"""The ensemble starts with the best few families, once each, which steadies the selection."""


class Family(NamedTuple):
    kind: int
    skips: bool
    view: Literal["plain", "log"]
    penalty: Literal["lasso", "ridge"]
    fan_in: int | None
    """If given: many steep units, each of at most this many inputs, as in a forest's splits."""

    def initial_network(
        self, space: SearchSpace, log_width: int, random: np.random.Generator
    ) -> Networks:
        usual = {OFF: 0, SIGMOID: space.n_units, PRODUCT: space.n_units // 2}[self.kind]
        n_units = (_NARROW_UNITS if self.fan_in else usual) << log_width
        inputs = space.log_view if self.view == "log" else space.plain_view
        network = random_network(
            space.blank(n_units), [self.kind] * n_units, inputs, self.skips, random
        )
        if self.fan_in:
            hidden, counts = network.hidden[0], random.integers(1, self.fan_in + 1, (n_units, 1))
            places = np.where(inputs, random.random(hidden[:, 1:].shape), 1).argsort().argsort()
            hidden[:, 1:] *= (places < counts) * np.sqrt(
                inputs.sum() / np.minimum(counts, inputs.sum())
            )
            hidden *= _STEEPNESS
        return network


FAMILIES = [
    *(
        Family._make((kind, skips, view, penalty, None))
        for kind, skips, view in (
            (OFF, True, "plain"),
            (OFF, True, "log"),
            (SIGMOID, False, "plain"),
            (SIGMOID, False, "log"),
            (SIGMOID, True, "plain"),
            (SIGMOID, True, "log"),
            (PRODUCT, False, "log"),
            (PRODUCT, True, "log"),
        )
        for penalty in ("lasso", "ridge")
    ),
    *(Family(SIGMOID, fan_in < 8, "log", "ridge", fan_in) for fan_in in (1, 3, 8)),
]


class Hyperparameters(NamedTuple):
    log_penalty: int
    """The penalty is 3 to this power, over the number of rows."""
    log_width: int
    """The units are 2 to this power times the usual number."""


def untried(losses: dict[Hyperparameters, float], can_widen: bool) -> Iterator[Hyperparameters]:
    """Hill climbing: the neighbours of the best so far that have no loss yet."""
    while True:
        penalty, width = min(losses, key=losses.__getitem__, default=Hyperparameters(0, 0))
        penalties = (penalty + step for step in (0, -1, 1))
        near = [Hyperparameters(each, width) for each in penalties if each in _LOG_PENALTIES]
        if can_widen and width < _MOST_LOG_WIDTH:
            near.append(Hyperparameters(penalty, width + 1))
        if (candidate := next((each for each in near if each not in losses), None)) is None:
            return
        yield candidate


def summed(networks: Networks, shares: Values) -> Networks:
    """One network whose outputs are a weighted sum of those of `networks`, all with skip links."""
    hidden, output, kinds, switches = networks
    width, on = kinds.shape[1], kinds.ravel() != OFF
    output = (output * shares[:, None, None]).astype(output.dtype)
    from_units = np.hstack(list(output[:, :, 1 : 1 + width]))[:, on]
    shared = output.sum(axis=0)
    return Networks(
        hidden.reshape(-1, hidden.shape[2])[None, on],
        np.hstack([shared[:, :1], from_units, shared[:, 1 + width :]])[None],
        kinds.ravel()[None, on],
        switches[:1],
    )


def assign_folds(space: SearchSpace, run: Run, repeat: int) -> list[NDArray[np.bool_]]:
    """For each fold, which rows of the sample it holds out. Each repeat has other folds."""
    count, dataset = len(space.sample), space.part.dataset
    if run.split.validates_on_last(dataset):
        # Neighbours in time are much alike, so the folds are blocks.
        places = (np.arange(count) + repeat * count // (2 * N_FOLDS)) % count * N_FOLDS // count
    else:
        places = run.split.stratified_order(dataset, space.sample.rows, 1 + repeat) % N_FOLDS
    return [places == fold for fold in np.unique(places)]


class Folds:
    def __init__(self, space: SearchSpace, run: Run, repeat: int) -> None:
        rows, loss = space.sample, space.part.loss.smooth
        self.held_out = assign_folds(space, run, repeat)
        self.training = [loss.tiled(rows.take(~held)) for held in self.held_out]
        self.tiles = [rows.take(held).tiles() for held in self.held_out]

    def outputs(self, networks: Networks) -> Floats:
        """(outputs, rows): each row's by the network that it did not train."""
        outputs = np.empty((networks.output.shape[1], len(self.held_out[0])), np.float32)
        for fold, held in enumerate(self.held_out):
            outputs[:, held] = forward(networks.take([fold]), self.tiles[fold], held.sum())
        return outputs


class CrossValidated(NamedTuple):
    """Networks that were each trained without one fold."""

    networks: Networks
    outputs: Floats
    """(outputs, rows): the mean of those that did not train on each row of the sample."""


class Tuning(NamedTuple):
    trials: Values
    """For each trial so far: its hyperparameters and their cross-validated loss."""
    evaluations: int = 0
    n_repeats: int = 0
    members: CrossValidated | None = None
    """From the repeats so far, under the best hyperparameters."""


@dataclass(frozen=True, eq=False)
class Tune(TypedTask[Tuning, Tuning]):
    """Find a family's best hyperparameters, and cross-validate them a few times over."""

    state_type = result_type = Tuning

    run: Run
    settings: AutoSettings
    number: int

    @property
    def stage(self) -> str:
        return f"family{self.number}"

    def compute(
        self, dataset: Dataset, state: Tuning | None, should_pause: ShouldPause
    ) -> Tuning | Paused[Tuning]:
        space, family = search_space(dataset, self.run.split, self.settings), FAMILIES[self.number]
        state = state or Tuning(np.zeros((0, 3)))
        if family.view == "plain" and space.log_view.all():
            return state  # With no logarithms, it would repeat the family that reads them.
        losses = {Hyperparameters(int(a), int(b)): loss for a, b, loss in state.trials}
        folds = Folds(space, self.run, 0)
        for candidate in untried(losses, family.kind != OFF and not family.fan_in):
            networks, spent = self._train(space, folds, candidate, 0)
            (losses[candidate],) = space.losses(folds.outputs(networks)[None])
            trials = np.array([[*each, loss] for each, loss in losses.items()])
            state = Tuning(trials, state.evaluations + spent)
            if should_pause():
                return Paused(state)
        best = min(losses, key=losses.__getitem__)
        n_repeats = self.settings.scaled(_REPEATS, _MOST_REPEATS)
        # The folds are new, so that the best trial's luck does not carry over.
        for repeat in range(1 + state.n_repeats, 1 + n_repeats):
            folds = Folds(space, self.run, repeat)
            networks, spent = self._train(space, folds, best, repeat)
            outputs = folds.outputs(networks) / n_repeats
            if earlier := state.members:
                networks, outputs = (
                    concatenate([earlier.networks, networks]),
                    earlier.outputs + outputs,
                )
            state = Tuning(
                state.trials, state.evaluations + spent, repeat, CrossValidated(networks, outputs)
            )
            if repeat < n_repeats and should_pause():
                return Paused(state)
        return state

    def _train(
        self, space: SearchSpace, folds: Folds, chosen: Hyperparameters, repeat: int
    ) -> tuple[Networks, int]:
        """A network for each fold, and the evaluations that they took."""
        family, strength = FAMILIES[self.number], 3.0**chosen.log_penalty / space.effective_size
        is_lasso = family.penalty == "lasso"
        penalty = Penalty(strength, strength / 100) if is_lasso else Penalty(0.0, strength)
        place = _LOG_PENALTIES.index(chosen.log_penalty)
        random = np.random.default_rng([self.run.key(self.stage), repeat, place, chosen.log_width])
        networks = [family.initial_network(space, chosen.log_width, random) for _ in folds.training]
        pairs = zip(networks, folds.training, strict=True)
        spent = sum(refine(network, tiled, penalty, _STEPS)[1] for network, tiled in pairs)
        return concatenate(networks), spent


@dataclass(frozen=True, eq=False)
class SelectEnsemble(TypedTask[NoState, CrossValidated]):
    """Ensemble selection (Caruana and others, 2004): add families one by one, with replacement,
    each time the one that most lowers the cross-validated loss."""

    state_type = NoState
    result_type = CrossValidated

    run: Run
    settings: AutoSettings
    families: Sequence[CrossValidated]
    stage: str = "teacher"

    def compute(
        self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause
    ) -> CrossValidated:
        space = search_space(dataset, self.run.split, self.settings)
        outputs, loss = np.stack([family.outputs for family in self.families]), space.part.loss
        best, *next_best = np.argsort(space.losses(outputs), kind="stable")[:_N_BEST]
        # A family that explodes on held-out rows would take the whole ensemble with it.
        chosen = [best] + [
            family
            for family in next_best
            if loss.target is None
            or (loss.tamed(outputs[family], space.sample) == outputs[family]).all()
        ]
        while len(chosen) < _ENSEMBLE_SIZE:
            candidates = (outputs[chosen].sum(axis=0) + outputs) / (len(chosen) + 1)
            chosen.append(space.losses(candidates).argmin())
        families, counts = np.unique(chosen, return_counts=True)
        members = [self.families[family].networks for family in families]
        by_fold = [
            summed(concatenate([each.take([fold]) for each in members]), counts / _ENSEMBLE_SIZE)
            for fold in range(members[0].size)
        ]
        return CrossValidated(concatenate(by_fold), outputs[chosen].mean(axis=0))


def whole_ensemble(teacher: CrossValidated) -> Networks:
    """The mean of the ensembles of all the folds, as one network."""
    return summed(teacher.networks, np.full(teacher.networks.size, 1 / teacher.networks.size))
