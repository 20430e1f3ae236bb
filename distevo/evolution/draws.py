"""Random numbers keyed by task, generation and individual, so that no generator needs saving.

A stream is the one-word state of SplitMix64 (Steele, Lea and Flood, 2014).
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline

Stream = NDArray[np.uint64]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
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


@inline
def bits(stream: Stream, count: int) -> np.uint64:
    """That many random bits."""
    stream[0] += _GAMMA
    return _mix(stream[0]) >> np.uint64(64 - count)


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
