"""Sorting a population by loss.

It is a radix sort, because Numba's `argsort` takes a quarter of a generation on a small data set.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import step


class Ranking(NamedTuple):
    order: NDArray[np.intp]
    """The result: positions, best first."""
    keys: NDArray[np.uint64]
    """(2, size): a loss's bits above its position, before and after a pass."""
    starts: NDArray[np.uint32]
    """(4, 256): for each byte of the loss, where the keys with each value go."""


def new_ranking(size: int) -> Ranking:
    return Ranking(
        np.zeros(size, np.intp), np.zeros((2, size), np.uint64), np.zeros((4, 256), np.uint32)
    )


@step
def rank(loss: NDArray[np.float64], ranking: Ranking) -> None:
    """Sort losses as float32, the precision they were computed in. Ties keep order."""
    order, keys, starts = ranking
    starts[:] = 0
    for index in range(len(loss)):
        bits = np.int64(np.float32(loss[index]).view(np.uint32))
        bits ^= 0xFFFFFFFF if bits >> 31 else 0x80000000  # Negative numbers must come first.
        keys[0, index] = bits << 32 | index
        for byte in range(4):
            starts[byte, bits >> 8 * byte & 255] += 1
    for byte in range(4):
        start = 0
        for value in range(256):
            starts[byte, value], start = start, start + starts[byte, value]
        source, target = keys[byte % 2], keys[1 - byte % 2]
        for key in source:
            digit = np.int64(key) >> 32 + 8 * byte & 255
            target[starts[byte, digit]] = key
            starts[byte, digit] += 1
    for position in range(len(loss)):
        order[position] = np.int64(keys[0, position]) & 0xFFFFFFFF
