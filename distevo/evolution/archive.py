"""The Pareto archive: the networks that no other beats in both loss and connections."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, step
from distevo.network.loss import Scores, new_scores
from distevo.network.networks import Networks, concatenate, copy_network


class Scored(NamedTuple):
    """Networks with their scores."""

    networks: Networks
    scores: Scores

    def take(self, which: slice | NDArray[np.intp]) -> "Scored":
        return Scored(self.networks.take(which), Scores._make(a[which] for a in self.scores))


class Archive(NamedTuple):
    """Its members fill the first `size[0]` slots, in no order."""

    slots: Scored
    size: NDArray[np.int64]

    @property
    def members(self) -> Scored:
        return self.slots.take(slice(self.size[0]))

    @property
    def is_full(self) -> bool:
        return self.size[0] == self.slots.networks.size


def join(batches: Sequence[Scored]) -> Scored:
    columns = zip(*(batch.scores for batch in batches), strict=True)
    networks = concatenate([batch.networks for batch in batches])
    return Scored(networks, Scores(*map(np.concatenate, columns)))


def non_dominated(scores: Scores) -> NDArray[np.intp]:
    """The positions of the front, from fewest connections to least loss. Of twins, the first."""
    order = np.lexsort((scores.loss, scores.connections))
    loss = scores.loss[order]
    return order[loss < np.minimum.accumulate(np.r_[np.inf, loss[:-1]])]


def new_archive(members: Scored) -> Archive:
    """An archive of mutually non-dominated `members`, with room to grow."""
    size = members.networks.size
    capacity = 2 * size + 32
    networks = Networks._make(np.zeros((capacity, *a.shape[1:]), a.dtype) for a in members.networks)
    slots = Scored(networks, new_scores(capacity))
    for target, source in zip(
        networks + slots.scores, members.networks + members.scores, strict=True
    ):
        target[:size] = source
    return Archive(slots, np.array([size]))


@inline
def copy_scored(source: Scored, index: int, target: Scored, into: int) -> None:
    copy_network(source.networks, index, target.networks, into)
    target.scores.loss[into] = source.scores.loss[index]
    target.scores.connections[into] = source.scores.connections[index]


@inline
def _is_covered(archive: Archive, loss: float, connections: int) -> bool:
    scores = archive.slots.scores
    covered = False
    for slot in range(archive.size[0]):  # no early exit, so that it vectorises
        covered |= (scores.loss[slot] <= loss) & (scores.connections[slot] <= connections)
    return covered


@step
def offer(archive: Archive, candidates: Scored) -> bool:
    """Admit the candidates that no member covers. False if the archive is left full: the caller
    then makes room and offers them again."""
    slots, size = archive
    for index in range(len(candidates.scores.loss)):
        loss, connections = candidates.scores.loss[index], candidates.scores.connections[index]
        if _is_covered(archive, loss, connections):
            continue
        for slot in range(size[0] - 1, -1, -1):
            if loss <= slots.scores.loss[slot] and connections <= slots.scores.connections[slot]:
                size[0] -= 1
                copy_scored(slots, size[0], slots, slot)
        copy_scored(candidates, index, slots, size[0])
        size[0] += 1
        if size[0] == len(slots.scores.loss):
            return False
    return True
