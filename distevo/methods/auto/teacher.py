"""The teacher of `auto`: families of networks tuned by cross-validation, and their ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.evolution.lbfgs import Penalty
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace, search_space
from distevo.methods.base import Run
from distevo.methods.tasks import NoState, ShouldPause, TypedTask
from distevo.network.forward import forward
from distevo.network.networks import Floats, Networks, concatenate
from distevo.network.tiled import columns_in_tiles
from distevo.network.units import OFF, PRODUCT, SIGMOID
from distevo.training.dataset import Dataset

_FIRST_STEPS, _STEPS = 160, 50
"""For a new network, and for one that starts from its weights under the last penalty."""
_LOG_PENALTIES = range(-10, 7)
"""A penalty is 3 to such a power, over the number of rows."""
_FIRST_PENALTY, _WIDENS_BELOW = 0, -1
_LEAST_GAIN = 0.003
_ENSEMBLE_SIZE, _N_BEST = 8, 3
"""The ensemble starts with the best few families, once each, which steadies the selection."""


class Family(NamedTuple):
    kind: int
    skips: bool
    view: Literal["plain", "log"]
    penalty: Literal["lasso", "ridge"]

    def initial_network(
        self,
        space: SearchSpace,
        screened: NDArray[np.bool_],
        doublings: int,
        random: np.random.Generator,
    ) -> Networks:
        n_units = {OFF: 0, SIGMOID: space.n_units, PRODUCT: space.n_units // 2}[
            self.kind
        ] << doublings
        view = screened & (space.log_view if self.view == "log" else space.plain_view)
        skips = (view | space.terms) & self.skips
        return space.random_network(n_units, [self.kind] * n_units, view, skips, random)

    def penalty_at(self, log_penalty: int, space: SearchSpace) -> Penalty:
        strength = 3.0**log_penalty / space.effective_size
        return (
            Penalty(strength, strength / 100) if self.penalty == "lasso" else Penalty(0.0, strength)
        )


FAMILIES = [
    Family(SIGMOID, True, "log", "lasso"),
    Family(OFF, True, "log", "lasso"),
    Family(SIGMOID, False, "plain", "ridge"),
    Family(PRODUCT, True, "log", "lasso"),
    Family(OFF, True, "plain", "ridge"),
    Family(SIGMOID, False, "log", "ridge"),
    Family(SIGMOID, False, "plain", "lasso"),
    Family(PRODUCT, False, "log", "ridge"),
    Family(SIGMOID, True, "plain", "lasso"),
    Family(OFF, True, "log", "ridge"),
    Family(SIGMOID, True, "log", "ridge"),
    Family(PRODUCT, False, "log", "lasso"),
    Family(OFF, True, "plain", "lasso"),
    Family(SIGMOID, False, "log", "lasso"),
    Family(SIGMOID, True, "plain", "ridge"),
    Family(PRODUCT, True, "log", "ridge"),
]
"""A small budget takes the first few."""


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


class Folds:
    def __init__(self, space: SearchSpace, repeat: int) -> None:
        rows, loss, inputs = space.sample, space.part.loss.smooth, space.inputs
        self._constraints = space.constraints
        self.held_out = space.held_out[repeat]
        self.screened = space.screened[repeat]
        self.training = [
            loss.lay_out(rows.take(~held), columns_in_tiles(inputs[~held].T))
            for held in self.held_out
        ]
        self.tiles = [columns_in_tiles(inputs[held].T) for held in self.held_out]

    def train(self, networks: list[Networks], penalty: Penalty, n_steps: int) -> int:
        """Refine each fold's network in place. Returns the evaluations that this took."""
        pairs = zip(networks, self.training, strict=True)
        return sum(self._constraints.refine(each, tiled, penalty, n_steps) for each, tiled in pairs)

    def outputs(self, networks: list[Networks]) -> Floats:
        """(outputs, rows): each row's by the network that it did not train."""
        outputs = np.empty((networks[0].output.shape[1], len(self.held_out[0])), np.float32)
        for network, held, tiles in zip(networks, self.held_out, self.tiles, strict=True):
            outputs[:, held] = forward(network, tiles, held.sum())
        return outputs


class CrossValidated(NamedTuple):
    """Networks that were each trained without one fold."""

    networks: Networks
    outputs: Floats
    """(outputs, rows): the mean of those that did not train on each row of the sample."""


class Tuned(NamedTuple):
    members: CrossValidated
    evaluations: int


class _Trial(NamedTuple):
    loss: float
    log_penalty: int
    networks: list[Networks]
    outputs: Floats


@dataclass(frozen=True, eq=False)
class Tune(TypedTask[NoState, Tuned]):
    """Find a family's best penalty and width by cross-validation."""

    state_type = NoState
    result_type = Tuned

    run: Run
    settings: AutoSettings
    number: int

    @property
    def stage(self) -> str:
        return f"family{self.number}"

    def compute(self, dataset: Dataset, state: NoState | None, should_pause: ShouldPause) -> Tuned:
        space, family = search_space(dataset, self.run.split, self.settings), FAMILIES[self.number]
        random, spent = np.random.default_rng(self.run.key(self.stage)), []

        def folds_of(repeat: int) -> Folds:
            return space.once(("folds", repeat), lambda: Folds(space, repeat))

        def trial(folds: Folds, start: list[Networks], log_penalty: int, n_steps: int) -> _Trial:
            networks = [network.take([0]) for network in start]
            spent.append(folds.train(networks, family.penalty_at(log_penalty, space), n_steps))
            outputs = folds.outputs(networks)
            return _Trial(space.losses(outputs[None])[0], log_penalty, networks, outputs)

        def afresh(folds: Folds, log_penalty: int, doublings: int) -> _Trial:
            start = [
                family.initial_network(space, each, doublings, random) for each in folds.screened
            ]
            return trial(folds, start, log_penalty, _FIRST_STEPS)

        # Outliers can make up most of a robust loss, and any gain would then look small.
        least_gain = 0.0 if space.part.loss.is_robust else _LEAST_GAIN
        # Hill climbing: each penalty starts from the weights that the last one left.
        best, doublings = afresh(folds_of(0), _FIRST_PENALTY, 0), 0
        for step in (1, -1):
            first = best
            while best.log_penalty + step in _LOG_PENALTIES:
                other = trial(folds_of(0), best.networks, best.log_penalty + step, _STEPS)
                is_worthwhile = other.loss < best.loss - least_gain * abs(best.loss)
                best = other if other.loss < best.loss else best
                if not is_worthwhile:
                    break
            if best is not first:
                break
        # Only a network that needs little penalty can use more units.
        while (
            family.kind != OFF
            and best.log_penalty < _WIDENS_BELOW
            and doublings < space.budget.most_doublings
        ):
            if not (wider := afresh(folds_of(0), best.log_penalty, doublings + 1)).loss < best.loss:
                break
            best, doublings = wider, doublings + 1
        repeats = [
            best,
            *(
                afresh(folds_of(n), best.log_penalty, doublings)
                for n in range(1, space.budget.n_repeats)
            ),
        ]
        networks = concatenate([network for each in repeats for network in each.networks])
        return Tuned(
            CrossValidated(networks, np.mean([each.outputs for each in repeats], axis=0)),
            sum(spent),
        )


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
