"""A training set and its loss, laid out for the kernels."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike, NDArray

from distevo.data.table import Values
from distevo.network.lanes import LANES, aligned_zeros, intrinsic
from distevo.network.networks import Floats

# Each loss in `distevo.training.losses` names the kernel that computes it by one of these.
(
    CROSS_ENTROPY,
    SOFT_CROSS_ENTROPY,
    SQUARED,
    ABSOLUTE,
    HUBER,
    QUANTILE,
    DIRECTIONAL,
    TWEEDIE,
    CALLBACK,
) = range(9)


class TiledSet(NamedTuple):
    tiles: Floats
    """The inputs, (tiles, inputs, LANES)."""
    targets: Floats
    """(tiles, LANES): classes, or targets in the units of the output, less their offsets."""
    weights: Floats
    """(tiles, LANES). The lanes that fill the last tile have none."""
    total_weight: float
    is_weighted: bool
    """Cross-entropy is faster if every weight is 0 or 1."""
    loss: int
    parameter: float
    """The quantile, where Huber's loss turns linear, or the Tweedie power."""
    scale: float
    """For a Tweedie deviance: the logarithm that one unit of output stands for."""
    references: Floats
    """For the directional loss, (tiles, LANES): the output that means no change. For a Tweedie
    deviance: 1 where the target is positive, and else 0. For soft cross-entropy,
    (tiles * outputs, LANES): the probabilities that stand in for classes."""
    callback: int
    """For a loss written in Python: the address of a function that returns it for `outputs`."""
    outputs: Floats


def in_tiles(values: NDArray[Any], like: Floats) -> Floats:
    """A number for each row, padded with zeros to the tiles of `like`."""
    padded = aligned_zeros((len(like), LANES), like.dtype)
    padded.reshape(-1)[: len(values)] = values
    return padded


def by_row(tiled: TiledSet, n_rows: int) -> tuple[Floats, Floats]:
    """The targets and the weights, without the padding."""
    return tiled.targets.ravel()[:n_rows], tiled.weights.ravel()[:n_rows]


def columns_in_tiles(columns: Floats, dtype: DTypeLike = np.float32) -> Floats:
    """(columns, rows) as tiles, (tiles, columns, LANES)."""
    n_whole, rest = divmod(columns.shape[1], LANES)
    tiles = aligned_zeros((n_whole + (rest > 0), len(columns), LANES), dtype)
    whole = columns[:, : n_whole * LANES].reshape(len(columns), n_whole, LANES)
    tiles[:n_whole] = whole.transpose(1, 0, 2)
    tiles[n_whole:, :, :rest] = columns[:, n_whole * LANES :]
    return tiles


def new_tiled_set(
    tiles: Floats, targets: NDArray[Any], weights: Values, loss: int, parameter: float = 0.0
) -> TiledSet:
    """The weights are scaled to a mean of 1."""
    weights, padded = weights / weights.mean(), in_tiles(targets, tiles)
    return TiledSet(
        tiles=tiles,
        targets=padded,
        weights=in_tiles(weights, tiles),
        total_weight=float(len(weights)),
        is_weighted=bool((weights != 1).any()),
        loss=loss,
        parameter=float(parameter),
        scale=1.0,
        references=padded,
        callback=0,
        outputs=np.zeros((0, 0, LANES), tiles.dtype),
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
