"""The test rows of scikit-learn's `train_test_split`, whose import outlasts a small fit."""

import math

import numpy as np

from distevo.data.table import Rows


def count_test_rows(size: float, n_rows: int) -> int:
    """`size` is a number of rows if it is an integer, and else a share."""
    n_test = size if isinstance(size, int) else math.ceil(size * n_rows)
    if not 0 < n_test < n_rows:
        raise ValueError(f"Holding out {n_test:,} of {n_rows:,} rows leaves one side with none")
    return n_test


def _apportion(counts: Rows, total: int, random: np.random.RandomState) -> Rows:
    """Share `total` by the largest remainders, with ties broken at random."""
    quotas = counts / counts.sum() * total
    shares, remainders = quotas.astype(np.intp), quotas % 1
    for remainder in np.unique(remainders)[::-1]:
        if (left := total - shares.sum()) > 0:
            shares[random.permutation(np.flatnonzero(remainders == remainder))[:left]] += 1
    return shares


def draw_test_rows(rows: Rows, n_test: int, seed: int, strata: Rows | None = None) -> Rows:
    random = np.random.RandomState(seed)
    if strata is None:
        return random.permutation(rows)[:n_test]
    classes, counts = np.unique(strata, return_counts=True)
    n_training = _apportion(counts, len(rows) - n_test, random)
    _apportion(counts - n_training, n_test, random)  # Its draws keep the stream in step.
    pairs = zip(classes, n_training, strict=True)
    return np.concatenate([random.permutation(rows[strata == c])[n:] for c, n in pairs])
