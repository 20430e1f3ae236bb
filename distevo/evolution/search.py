"""One population's evolution, which can be stopped, saved and taken up again at any generation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.evolution.archive import Scored, new_archive
from distevo.evolution.draws import new_stream
from distevo.evolution.generation import (
    HISTORY,
    Rules,
    Workspace,
    draw_networks,
    evolve,
)
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.ranking import new_ranking
from distevo.evolution.settings import Settings
from distevo.network.loss import new_scorer, new_scores, score_all
from distevo.network.networks import empty_networks
from distevo.network.tiled import TiledSet
from distevo.network.units import CODES

CANDIDATES_PER_MEMBER = 10
WORK_BETWEEN_PAUSES = 200_000_000
"""In units of `generation_cost`: a few hundredths of a second."""


def generation_cost(settings: Settings, n_rows: int, n_inputs: int, n_outputs: int) -> float:
    """Roughly, the multiply-adds in one generation; mutation counts as 256 more rows."""
    per_row = settings.neu * (n_inputs / 2 + n_outputs + 13) + 12 * (n_outputs + 1)
    return settings.population * (n_rows + 256) * per_row / 8


class SearchState(NamedTuple):
    population: Scored
    archive: Scored
    history: NDArray[Any]
    candidate_loss: NDArray[np.float64]


class Search:
    """Evolves one population on `tiled`, with all its random draws derived from `key`."""

    def __init__(self, settings: Settings, key: int, tiled: TiledSet, n_outputs: int) -> None:
        self._settings, self._tiled = settings, tiled
        self._rules = Rules(
            np.uint64(key),
            CODES[settings.unit],
            settings.stall,
            settings.steps == "node",
            settings.acceptance == "keel",
        )
        n_inputs = tiled.tiles.shape[1]
        self._shape = n_inputs, settings.neu, n_outputs
        cost = generation_cost(settings, tiled.targets.size, n_inputs, n_outputs)
        self._stride = 1 if settings.refine else max(1, int(WORK_BETWEEN_PAUSES / cost))
        self._candidate_loss = np.zeros(0)
        self._history = np.zeros(settings.gen + 1, HISTORY)
        self._history[0]["alpha1"], self._history[0]["alpha2"] = settings.alpha1, settings.alpha2
        self._generation = -1  # There is no population yet.
        self.population = self._blank(settings.population)
        self.archive = new_archive(self._blank(0), settings.population)

    @property
    def history(self) -> NDArray[Any]:
        return self._history[: self._generation + 1]

    def save(self) -> SearchState:
        return SearchState(
            self.population, self.archive.members, self.history, self._candidate_loss
        )

    def restore(self, state: SearchState) -> None:
        self.start_from(state.population, state.archive)
        self._candidate_loss = state.candidate_loss
        self._generation = len(state.history) - 1
        self.history[:] = state.history

    def start_from(self, population: Scored, archive: Scored) -> None:
        """Begin with these networks in place of random ones."""
        self.population = population.copy()
        self.archive = new_archive(archive, self._settings.population)
        self._generation = 0

    def advance(self, should_pause: Callable[[], bool]) -> bool:
        """Evolve until the end, which returns True, or until asked to pause."""
        while self._generation < 0:
            self._try_candidates()
            if should_pause():
                return False
        trial, networks = self._blank(1), self.population.networks
        scorers = new_scorer(trial.networks, len(self._tiled.tiles)), new_scorer(networks)
        ranking = new_ranking(networks.size)
        bounds = np.zeros(1 + trial.networks.hidden.size + trial.networks.output.size)
        work = Workspace(trial, np.zeros(1, np.intp), *scorers, ranking, new_stream(), bounds)
        while True:
            if self._evolve(self._stride, work) and self._settings.refine:
                self._refine()
                self._evolve(0, work)  # This ranks, records and archives them.
            if self._has_ended():
                return True
            if should_pause():
                return False

    def _evolve(self, n_generations: int, work: Workspace) -> int:
        """Returns how many of the generations were run."""
        self.archive, first = (
            self.archive.with_capacity(self._settings.population),
            self._generation,
        )
        state = self.population, self.archive, self._history[: first + n_generations + 1], first
        self._generation = evolve(*state, self._tiled, self._rules, work)
        return self._generation - first

    def _refine(self) -> None:
        networks, row = self.population.networks, self._history[self._generation]
        for index in range(networks.size):
            one = networks.take(slice(index, index + 1))
            _, spent = refine(one, self._tiled, Penalty(), self._settings.refine)
            row["evaluations"] += spent
        self.population.scores.loss[:] = score_all(networks, self._tiled).loss

    def _has_ended(self) -> bool:
        stalled = 0 < self._settings.stall <= self.history[-1]["stalled"]
        return stalled or self._generation == self._settings.gen

    def _blank(self, size: int) -> Scored:
        return Scored(empty_networks(size, *self._shape), new_scores(size))

    def _draw(self, numbers: NDArray[np.intp], bound: float = np.inf) -> Scored:
        networks = self.population.networks
        draw_networks(networks, numbers, self._rules, new_stream())
        return Scored(networks, score_all(networks, self._tiled, bound))

    def _try_candidates(self) -> None:
        """Score a population's worth of random networks. Only their losses are kept, as the best
        can be drawn again from their numbers."""
        size, tried = self._settings.population, len(self._candidate_loss)
        worst_kept = np.partition(self._candidate_loss, size - 1)[size - 1] if tried else np.inf
        candidates = self._draw(np.arange(tried, tried + size), worst_kept)
        self._candidate_loss = np.concatenate([self._candidate_loss, candidates.scores.loss])
        if tried + size == CANDIDATES_PER_MEMBER * size:
            self.population = self._draw(np.argsort(self._candidate_loss, kind="stable")[:size])
            self._history[0]["evaluations"] = tried + size
            self._generation = 0
