"""The one representation of networks: a batch, as arrays in which zero is an absent link."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.compiled import inline, view

Floats = NDArray[np.floating[Any]]

# The kinds of hidden unit. A product unit is exp(w . z), where z holds the inputs' logarithms.
OFF, PRODUCT, SIGMOID = 0, 1, 2
KINDS = {"product": PRODUCT, "sigmoid": SIGMOID}


class Networks(NamedTuple):
    """Networks of one shape, along the first axis. A single network has no such axis."""

    hidden: Floats
    """(networks, units, 1 + inputs): each unit's bias, then its weights."""
    output: Floats
    """(networks, outputs, 1 + units): likewise. With skip links, a weight an input follows."""
    kinds: NDArray[np.int8]
    """(networks, units). A unit that is `OFF` has no effect, whatever its weights."""

    @property
    def size(self) -> int:
        return len(self.kinds)

    def take(self, which: Any) -> "Networks":
        return Networks(*(array[which] for array in self))

    def astype(self, dtype: DTypeLike) -> "Networks":
        return Networks(self.hidden.astype(dtype), self.output.astype(dtype), self.kinds)


def empty_networks(size: int, n_inputs: int, n_units: int, n_outputs: int) -> Networks:
    return Networks(
        np.zeros((size, n_units, 1 + n_inputs), np.float32),
        np.zeros((size, n_outputs, 1 + n_units), np.float32),
        np.zeros((size, n_units), np.int8),
    )


def concatenate(batches: Sequence[Networks]) -> Networks:
    """Join batches without skip links; the narrower ones gain units that are off."""
    widest = max(batch.kinds.shape[1] for batch in batches)
    n_inputs, n_outputs = batches[0].hidden.shape[2] - 1, batches[0].output.shape[1]
    joined = empty_networks(sum(batch.size for batch in batches), n_inputs, widest, n_outputs)
    start = 0
    for batch in batches:
        for target, source in zip(joined, batch, strict=True):
            target[start:][tuple(map(slice, source.shape))] = source
        start += batch.size
    return joined


@view
def member(networks: Networks, index: int) -> Networks:
    """A view of one network."""
    return Networks(networks.hidden[index], networks.output[index], networks.kinds[index])


@inline
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    cells, into = source.flat, target.flat
    for cell in range(source.size):
        into[cell] = cells[cell]


@inline
def copy_network(source: Networks, index: int, target: Networks, into: int) -> None:
    _copy(source.hidden[index], target.hidden[into])
    _copy(source.output[index], target.output[into])
    _copy(source.kinds[index], target.kinds[into])
