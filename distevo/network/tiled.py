"""Training rows and their loss, laid out for the kernels."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from distevo.network.lanes import LANES, aligned_zeros, intrinsic
from distevo.network.networks import Floats

# The kinds of loss. The first two take weights of 0 and 1 only, and are faster for it.
(
    CROSS_ENTROPY,
    SOFT_CROSS_ENTROPY,
    WEIGHTED_CROSS_ENTROPY,
    SQUARED,
    ABSOLUTE,
    HUBER,
    QUANTILE,
    DIRECTIONAL,
    CALLBACK,
) = range(9)


class TiledSet(NamedTuple):
    tiles: Floats
    """(tiles, inputs, LANES)"""
    labels: Floats
    """(tiles, LANES): classes, or targets in the units of the output."""
    weights: Floats
    """(tiles, LANES). The lanes that fill the last tile have none."""
    total_weight: float
    loss: int
    parameter: float
    """The quantile, or where Huber's loss turns linear."""
    references: Floats
    """For the directional loss, (tiles, LANES): the output that means no change. For soft
    cross-entropy, (tiles * outputs, LANES): the probabilities that stand in for labels."""
    callback: int
    """For a loss written in Python: the address of a function that returns it for `outputs`."""
    outputs: Floats


def in_tiles(values: NDArray[Any], like: Floats) -> Floats:
    """A number for each row, padded with zeros to the tiles of `like`."""
    padded = aligned_zeros((len(like), LANES), like.dtype)
    padded.reshape(-1)[: len(values)] = values
    return padded


def columns_in_tiles(columns: Floats) -> Floats:
    """(columns, rows) as float32 tiles, (tiles, columns, LANES)."""
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % LANES)))
    tiles = aligned_zeros((padded.shape[1] // LANES, len(columns), LANES), np.float32)
    tiles[:] = padded.reshape(len(columns), -1, LANES).transpose(1, 0, 2)
    return tiles


def new_tiled_set(
    tiles: Floats,
    labels: NDArray[Any],
    loss: int,
    parameter: float = 0.0,
    weights: NDArray[Any] | None = None,
) -> TiledSet:
    weights = np.ones(len(labels)) if weights is None else weights
    if loss == CROSS_ENTROPY and ((weights != 0) & (weights != 1)).any():
        loss = WEIGHTED_CROSS_ENTROPY
    tiled, unused = in_tiles(labels, tiles), np.zeros((0, 0, LANES), tiles.dtype)
    total = float(weights.sum())
    return TiledSet(
        tiles, tiled, in_tiles(weights, tiles), total, loss, parameter, tiled, 0, unused
    )


class Callback:
    """Lets the kernels call a Python function of the outputs, (outputs, rows). They hold only its
    address, so this object must outlive them. An exception cannot cross them: see `check`."""

    def __init__(
        self, function: Callable[[Floats], float], tiled: TiledSet, n_outputs: int, n_rows: int
    ) -> None:
        outputs = np.zeros((n_outputs, len(tiled.tiles), LANES), tiled.tiles.dtype)
        errors: list[BaseException] = []

        def call() -> float:
            try:
                return np.nan if errors else function(outputs.reshape(n_outputs, -1)[:, :n_rows])
            except BaseException as error:
                errors.append(error)
                return np.nan

        self._errors, self._function = errors, ctypes.CFUNCTYPE(ctypes.c_double)(call)
        address = ctypes.cast(self._function, ctypes.c_void_p).value or 0
        self.tiled = tiled._replace(loss=CALLBACK, callback=address, outputs=outputs)

    def check(self) -> None:
        """Raise what the function raised, if anything."""
        if self._errors:
            raise self._errors[0]


@intrinsic
def call_back(_: Any, address: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        function = ir.FunctionType(ir.DoubleType(), [])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [])

    return types.float64(address), codegen
