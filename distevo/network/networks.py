"""The one representation of networks: a batch, as arrays in which zero is an absent link."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from distevo.compiled import inline, view
from distevo.network.lanes import intrinsic
from distevo.network.units import OFF

Floats = NDArray[np.floating[Any]]


class Networks(NamedTuple):
    """Networks of one shape, along the first axis. A single network has no such axis."""

    hidden: Floats
    """(networks, units, 1 + inputs): each unit's bias, then its weights."""
    output: Floats
    """(networks, outputs, 1 + units): each output's bias, then its weights from the units. With
    skip links, its weights from the inputs come last."""
    kinds: NDArray[np.int8]
    """(networks, units). A unit that is `OFF` has no effect, whatever its weights."""
    switches: NDArray[np.int8]
    """(networks, inputs), or no columns if every input is always on. A 0 switches one off."""

    @property
    def size(self) -> int:
        return len(self.kinds)

    @property
    def n_links(self) -> NDArray[np.intp]:
        """Each one's non-zero weights and biases, whether or not they have an effect."""
        return np.count_nonzero(self.hidden, (1, 2)) + np.count_nonzero(self.output, (1, 2))

    @property
    def reads(self) -> NDArray[np.bool_]:
        """(networks, inputs): which inputs have a link. The networks must have skip links."""
        skips = self.output[:, :, 1 + self.hidden.shape[1] :]
        return np.logical_or(self.hidden[:, :, 1:].any(axis=1), skips.any(axis=1))

    def take(self, which: Any) -> "Networks":
        return Networks._make(array[which] for array in self)

    def astype(self, dtype: DTypeLike) -> "Networks":
        return self._replace(hidden=self.hidden.astype(dtype), output=self.output.astype(dtype))

    def expressed(self) -> "Networks":
        """The same functions in their plainest form: skip links spelt out, no switches, no link
        that has no effect, and the units that are on first."""
        hidden, output, kinds, switches = self
        n_units, n_inputs = kinds.shape[1], hidden.shape[2] - 1
        live = (kinds != OFF) & output[:, :, 1 : 1 + n_units].any(axis=1)
        order = np.argsort(~live, axis=1, kind="stable")
        plain = empty_networks(self.size, n_inputs, n_units, output.shape[1], skips=True)
        plain = plain.astype(hidden.dtype)
        plain.kinds[:] = np.take_along_axis(kinds * live, order, 1)
        plain.hidden[:] = np.take_along_axis(hidden * live[:, :, None], order[:, :, None], 1)
        plain.output[:, :, : output.shape[2]] = output
        into_outputs = plain.output[:, :, 1 : 1 + n_units]
        into_outputs[:] = np.take_along_axis(into_outputs * live[:, None], order[:, None], 2)
        if switches.size:
            plain.hidden[:, :, 1:] *= switches[:, None]
            plain.output[:, :, 1 + n_units :] *= switches[:, None]
        return plain


def empty_networks(
    size: int,
    n_inputs: int,
    n_units: int,
    n_outputs: int,
    *,
    skips: bool = False,
    switches: bool = False,
) -> Networks:
    return Networks(
        np.zeros((size, n_units, 1 + n_inputs), np.float32),
        np.zeros((size, n_outputs, 1 + n_units + skips * n_inputs), np.float32),
        np.zeros((size, n_units), np.int8),
        np.zeros((size, switches * n_inputs), np.int8),
    )


def widened(networks: Networks, n_units: int) -> Networks:
    """The same networks with room for `n_units`. The new units are off."""
    hidden, output, kinds, switches = networks
    first_new, count = kinds.shape[1], n_units - kinds.shape[1]
    if count == 0:
        return networks
    return Networks(
        np.pad(hidden, ((0, 0), (0, count), (0, 0))),
        np.insert(output, np.full(count, 1 + first_new), 0, axis=2),
        np.pad(kinds, ((0, 0), (0, count))),
        switches,
    )


def concatenate(batches: Sequence[Networks]) -> Networks:
    widest = max(batch.kinds.shape[1] for batch in batches)
    fields = zip(*(widened(batch, widest) for batch in batches), strict=True)
    return Networks._make(np.ascontiguousarray(np.concatenate(field)) for field in fields)


@view
def member(networks: Networks, index: int) -> Networks:
    """A view of one network."""
    hidden, output, kinds, switches = networks
    return Networks(hidden[index], output[index], kinds[index], switches[index])


@intrinsic
def _copy(_: Any, source: Any, target: Any) -> Any:
    """Copy a contiguous array to another of its type and size."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells, into = (context.make_array(source)(context, builder, each) for each in arguments)
        cgutils.raw_memmove(builder, into.data, cells.data, cells.nitems, cells.itemsize)

    return types.void(source, target), codegen


@inline
def copy_network(source: Networks, index: int, target: Networks, into: int) -> None:
    _copy(source.hidden[index], target.hidden[into])
    _copy(source.output[index], target.output[into])
    _copy(source.kinds[index], target.kinds[into])
    _copy(source.switches[index], target.switches[into])
