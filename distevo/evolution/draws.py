"""Random numbers keyed by task, generation and individual, so that no generator needs saving.

Keys are mixed as in SplitMix64. A stream is the one-word state of wyrand, whose draws take one
multiplication.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from distevo.compiled import inline
from distevo.network.lanes import intrinsic

Stream = NDArray[np.uint64]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_STRIDE, _SECRET = np.uint64(0xA0761D6478BD642F), np.uint64(0xE7037ED1A0B428DB)
_QUANTILE_BITS = 12
_NORMAL_QUANTILES = np.array(
    [NormalDist().inv_cdf((i + 0.5) / 2**_QUANTILE_BITS) for i in range(2**_QUANTILE_BITS)],
    np.float32,
)


def new_stream() -> Stream:
    return np.zeros(1, np.uint64)


@inline
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def subkey(key: np.uint64, number: int) -> np.uint64:
    """An independent key for each number."""
    return _mix(key + np.uint64(number + 1) * _GAMMA)


@intrinsic
def _folded_product(_: Any, a: Any, b: Any) -> Any:
    """The exclusive or of the two halves of a 128-bit product."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, words: Any) -> ir.Value:
        low = builder.mul(*(builder.zext(word, ir.IntType(128)) for word in words))
        return builder.trunc(builder.xor(low, builder.lshr(low, low.type(64))), words[0].type)

    return types.uint64(types.uint64, types.uint64), codegen


@inline
def bits(stream: Stream, count: int) -> np.uint64:
    """That many random bits."""
    stream[0] += _STRIDE
    return _folded_product(stream[0], stream[0] ^ _SECRET) >> np.uint64(64 - count)


@inline
def uniform(stream: Stream) -> float:
    """A draw from [0, 1)."""
    return int(np.int64(bits(stream, 53))) * 2.0**-53


@inline
def below(stream: Stream, bound: int) -> int:
    """A draw from 0, 1, ..., bound - 1."""
    return (int(np.int64(bits(stream, 32))) * bound) >> 32


@inline
def normal(stream: Stream) -> float:
    """One of 4,096 equally likely quantiles of N(0, 1): fine enough for noise, and one load."""
    return _NORMAL_QUANTILES[bits(stream, _QUANTILE_BITS)]
