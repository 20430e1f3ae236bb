"""The Pareto archive: the networks that no other beats in both loss and complexity."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, step
from distevo.network.loss import Scores, new_scores
from distevo.network.networks import Networks, concatenate, copy_network


class Scored(NamedTuple):
    """Networks with their scores."""

    networks: Networks
    scores: Scores

    def take(self, which: slice | NDArray[Any]) -> "Scored":
        return Scored(self.networks.take(which), Scores._make(a[which] for a in self.scores))

    def copy(self) -> "Scored":
        return self.take(np.arange(self.networks.size))

    def front(self) -> "Scored":
        return self.take(non_dominated(self.scores))


class Archive(NamedTuple):
    """Members never move: only the list of their slots is kept in order."""

    slots: Scored
    order: NDArray[np.int32]
    """Its first `size[0]` entries: the members' slots, by rising complexity and falling loss."""
    free: NDArray[np.int32]
    """A stack of the other slots."""
    size: NDArray[np.int64]

    @property
    def members(self) -> Scored:
        return self.slots.take(self.order[: self.size[0]])

    def with_capacity(self, wanted: int) -> "Archive":
        """This archive or a larger one, with free slots for `wanted` more members."""
        has_capacity = len(self.order) - self.size[0] >= wanted
        return self if has_capacity else new_archive(self.members, wanted)


def join(batches: Sequence[Scored]) -> Scored:
    columns = zip(*(batch.scores for batch in batches), strict=True)
    networks = concatenate([batch.networks for batch in batches])
    return Scored(networks, Scores._make(map(np.concatenate, columns)))


def non_dominated(scores: Scores) -> NDArray[np.intp]:
    """The positions of the front, from least complexity to least loss. Of twins, the first."""
    order = np.lexsort((scores.loss, scores.complexity))
    loss = scores.loss[order]
    return order[loss < np.minimum.accumulate(np.r_[np.inf, loss[:-1]])]


def blank_like(networks: Networks, size: int) -> Scored:
    blank = Networks._make(np.zeros((size, *array.shape[1:]), array.dtype) for array in networks)
    return Scored(blank, new_scores(size))


def new_archive(front: Scored, spare: int) -> Archive:
    """An archive that starts with a front, in order, and has at least `spare` free slots."""
    size = front.networks.size
    slots = blank_like(front.networks, 2 * size + spare + 64)
    targets: tuple[Any, ...] = slots.networks + slots.scores
    for target, source in zip(targets, front.networks + front.scores, strict=True):
        target[:size] = source
    order = np.arange(slots.networks.size, dtype=np.int32)
    return Archive(slots, order, order[::-1].copy(), np.array([size]))


@inline
def n_free_slots(archive: Archive) -> int:
    return len(archive.order) - archive.size[0]


@inline
def copy_scored(source: Scored, index: int, target: Scored, into: int) -> None:
    copy_network(source.networks, index, target.networks, into)
    target.scores.loss[into] = source.scores.loss[index]
    target.scores.complexity[into] = source.scores.complexity[index]


@inline
def count_up_to(archive: Archive, objective: NDArray[np.float64], sign: int, bound: float) -> int:
    """How many members have `sign * objective <= sign * bound`: -1 for loss, 1 for complexity."""
    first, length = 0, archive.size[0]
    while length > 0:  # This binary search has only one branch, which is predictable.
        half = length // 2
        first += (length - half) * (sign * objective[archive.order[first + half]] <= sign * bound)
        length = half
    return first


@inline
def loss_to_beat(archive: Archive, complexity: float) -> float:
    """A network of this complexity is admitted only with less."""
    scores = archive.slots.scores
    place = count_up_to(archive, scores.complexity, 1, complexity)
    return scores.loss[archive.order[place - 1]] if place > 0 else np.inf


@inline
def _shift(order: NDArray[np.int32], start: int, stop: int, new_start: int) -> None:
    source, target = order[start:stop], order[new_start:]
    if new_start < start:
        for index in range(len(source)):
            target[index] = source[index]
    elif new_start > start:
        for index in range(len(source) - 1, -1, -1):
            target[np.uint64(index)] = source[np.uint64(index)]


@step
def offer(archive: Archive, candidates: Scored, bounds: NDArray[np.float64]) -> None:
    """Admit the candidates that no member matches or beats in both. Each needs a free slot.

    One that was scored above its bound has only an estimate, and is passed over.
    """
    slots, order, free, size = archive
    for index in range(len(candidates.scores.loss)):
        loss, complexity = candidates.scores.loss[index], candidates.scores.complexity[index]
        if loss > bounds[index]:
            continue
        place = count_up_to(archive, slots.scores.complexity, 1, complexity)
        if place > 0 and slots.scores.loss[order[place - 1]] <= loss:
            continue
        if place > 0 and slots.scores.complexity[order[place - 1]] == complexity:
            place -= 1
        end, n_free = place, n_free_slots(archive)
        while end < size[0] and slots.scores.loss[order[end]] >= loss:
            free[n_free] = order[end]
            end, n_free = end + 1, n_free + 1
        _shift(order, end, size[0], place + 1)
        order[place] = free[n_free - 1]
        size[0] += 1 - (end - place)
        copy_scored(candidates, index, slots, order[place])
