"""The first stage of `auto`: families of networks tuned by cross-validation, then blended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.evolution.archive import Scored, join, pack, unpack
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.surgery import random_network
from distevo.methods.auto.inputs import RichProblem
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.base import Run
from distevo.methods.record import Arrays
from distevo.network.forward import forward
from distevo.network.loss import new_scores
from distevo.network.networks import (
    OFF,
    PRODUCT,
    SIGMOID,
    Floats,
    Networks,
    concatenate,
)
from distevo.training.dataset import Dataset

N_FOLDS = 5
_STEPS = 120
_REPEATS, _MOST_REPEATS = 2, 8
_RUNGS = range(-10, 7)
"""A rung is a penalty of 3 to that power, over the number of rows."""
_MOST_DOUBLINGS = 2
_NARROW_UNITS, _STEEPNESS = 40, 2.0
_SEATS, _SEATS_BY_MERIT = 8, 3
"""In the committee. The first go to the best families, one each, which steadies the choice."""


class Family(NamedTuple):
    kind: int
    skips: bool
    view: Literal["plain", "log"]
    penalty: Literal["lasso", "ridge"]
    fan_in: int | None
    """If given: many steep units, each of at most this many inputs, as in a forest's splits."""

    def founder(
        self, problem: RichProblem, doublings: int, random: np.random.Generator
    ) -> Networks:
        usual = {OFF: 0, SIGMOID: problem.n_units, PRODUCT: problem.n_units // 2}[self.kind]
        n_units = (_NARROW_UNITS if self.fan_in else usual) << doublings
        inputs = problem.log_view if self.view == "log" else problem.plain_view
        network = random_network(
            problem.blank(n_units), [self.kind] * n_units, inputs, self.skips, random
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


class Recipe(NamedTuple):
    """What evolves within a family."""

    rung: int
    doublings: int


def untried_recipes(losses: dict[Recipe, float], can_grow: bool) -> Iterator[Recipe]:
    """The best recipe's neighbours that have no loss yet: a climb that ends at a local optimum."""
    while True:
        rung, doublings = min(losses, key=losses.__getitem__, default=Recipe(0, 0))
        near = [Recipe(rung + step, doublings) for step in (0, -1, 1) if rung + step in _RUNGS]
        if can_grow and doublings < _MOST_DOUBLINGS:
            near.append(Recipe(rung, doublings + 1))
        if (recipe := next((each for each in near if each not in losses), None)) is None:
            return
        yield recipe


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


def deal_folds(problem: RichProblem, run: Run, repeat: int) -> list[NDArray[np.bool_]]:
    """For each fold, which rows of the sample it holds out. Each repeat deals them anew."""
    count, dataset = len(problem.sample), problem.dataset
    if run.split.validates_on_last(dataset):  # in blocks, as neighbours in time are much alike
        places = (np.arange(count) + repeat * count // (2 * N_FOLDS)) % count * N_FOLDS // count
    else:
        places = run.split.dealt(dataset, problem.sample, 1 + repeat) % N_FOLDS
    return [places == fold for fold in np.unique(places)]


class Folds:
    def __init__(self, problem: RichProblem, run: Run, repeat: int) -> None:
        rows, dataset = problem.sample, problem.dataset
        self.held_out = deal_folds(problem, run, repeat)
        self.training = [problem.standard_patterns(rows[~held]) for held in self.held_out]
        self.tiles = [problem.standard_tiles(dataset.features, rows[h]) for h in self.held_out]

    def predictions(self, networks: Networks) -> Floats:
        """(outputs, rows): each row's by the network that it did not train."""
        outputs = np.empty((networks.output.shape[1], len(self.held_out[0])), np.float32)
        for fold, held in enumerate(self.held_out):
            outputs[:, held] = forward(networks.take([fold]), self.tiles[fold], held.sum())
        return outputs


@dataclass(frozen=True, eq=False)
class Tune:
    """Find a family's best recipe, and cross-validate it a few times over."""

    run: Run
    settings: AutoSettings
    number: int

    @property
    def stage(self) -> str:
        return f"family{self.number}"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem, family = RichProblem(dataset, self.run.split, self.settings), FAMILIES[self.number]
        state = state or {"trials": np.zeros((0, 3)), "runs/evaluations": 0, "repeats": 0}
        if family.view == "plain" and not problem.encoding.log.any():  # its twin is the same
            return True, state
        losses = {Recipe(int(rung), int(size)): loss for rung, size, loss in state["trials"]}
        folds, state = Folds(problem, self.run, 0), dict(state)
        for recipe in untried_recipes(losses, family.kind != OFF and not family.fan_in):
            networks = self._train(problem, folds, recipe, 0, state)
            losses[recipe] = problem.loss_of(folds.predictions(networks))
            state["trials"] = np.array([[*recipe, loss] for recipe, loss in losses.items()])
            if should_pause():
                return False, state
        best = min(losses, key=losses.__getitem__)
        n_repeats = self.settings.scaled(_REPEATS, _MOST_REPEATS)
        # On new folds, so that the best recipe's luck does not carry over.
        for repeat in range(1 + state["repeats"], 1 + n_repeats):
            folds = Folds(problem, self.run, repeat)
            networks = self._train(problem, folds, best, repeat, state)
            earlier = [unpack("members", state)] if repeat > 1 else []
            state |= pack("members", join([*earlier, Scored(networks, new_scores(networks.size))]))
            share = folds.predictions(networks) / n_repeats
            state["predictions"] = state.get("predictions", 0) + share
            state["repeats"] = repeat
            if repeat < n_repeats and should_pause():
                return False, state
        return True, state

    def _train(
        self, problem: RichProblem, folds: Folds, recipe: Recipe, repeat: int, tally: Arrays
    ) -> Networks:
        """A network for each fold."""
        family, strength = FAMILIES[self.number], 3.0**recipe.rung / len(problem.sample)
        penalty = (
            Penalty(strength, strength / 100)
            if family.penalty == "lasso"
            else Penalty(0.0, strength)
        )
        identity = [self.run.key(self.stage), repeat, _RUNGS.index(recipe.rung), recipe.doublings]
        random = np.random.default_rng(identity)
        networks = [family.founder(problem, recipe.doublings, random) for _ in folds.training]
        for network, tiled in zip(networks, folds.training, strict=True):
            tally["runs/evaluations"] += refine(network, tiled, penalty, _STEPS)[1]
        return concatenate(networks)


@dataclass(frozen=True, eq=False)
class Blend:
    """Fill the committee's seats one by one, each with the family that most lowers the
    cross-validated loss (Caruana and others, 2004)."""

    run: Run
    settings: AutoSettings
    families: Sequence[Arrays]
    stage: str = "committee"

    def work(
        self, dataset: Dataset, state: Arrays | None, should_pause: Callable[[], bool]
    ) -> tuple[bool, Arrays]:
        problem = RichProblem(dataset, self.run.split, self.settings)
        predictions = np.stack([family["predictions"] for family in self.families])
        best, *next_best = np.argsort(list(map(problem.loss_of, predictions)), kind="stable")
        # A family that explodes on held-out rows would take the whole committee with it.
        is_sane = (problem.within_reason(predictions) == predictions).all(axis=(1, 2))
        seated = [best, *(family for family in next_best[: _SEATS_BY_MERIT - 1] if is_sane[family])]
        while len(seated) < _SEATS:
            candidates = (predictions[seated].sum(axis=0) + predictions) / (len(seated) + 1)
            seated.append(np.argmin(list(map(problem.loss_of, candidates))))
        families, seats = np.unique(seated, return_counts=True)
        members = [unpack("members", self.families[family]).networks for family in families]
        by_fold = [
            summed(concatenate([each.take([fold]) for each in members]), seats / _SEATS)
            for fold in range(members[0].size)
        ]
        committees = pack("committees", Scored(concatenate(by_fold), new_scores(len(by_fold))))
        return True, committees | {"predictions": predictions[seated].mean(axis=0)}


def whole_committee(blend: Arrays) -> Networks:
    """The mean of the committees of all the folds."""
    by_fold = unpack("committees", blend).networks
    return summed(by_fold, np.full(by_fold.size, 1 / by_fold.size))
