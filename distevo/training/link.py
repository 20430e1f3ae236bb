"""Whether a table's target is better modelled on a logarithmic scale."""

from itertools import combinations_with_replacement

import numpy as np

from distevo.data import weighted
from distevo.data.table import Rows, Table, Values

WIDE_RATIO = 100
"""Targets whose 99th percentile is this many times their 1st span decades."""
_NARROW_RATIO = 3
"""Within this ratio of those percentiles, a network fits a positive target under either link."""
_DECISIVE_RATIO = 1000
"""With this ratio between the 95th and 5th percentiles, only relative errors make sense."""
_LEAST_GAIN, _LEAST_TOTAL_GAIN = 0.02, 5
"""The log-likelihood that the logarithm must gain: for each row, and besides that in all."""
_PILOT_ROWS, _PILOT_TERMS, _MULTIPLIED_TERMS, _ROWS_PER_TERM = 1000, 20, 6, 8


def spread_ratio(targets: Values, weights: Values, tail: float = 0.01) -> float:
    """Of the positive targets: the greatest over the least, without this share at either end."""
    is_positive = targets > 0
    low, high = weighted.quantiles(targets[is_positive], weights[is_positive], tail, 1 - tail)
    return float(high / low)


def prefers_log_link(table: Table, rows: Rows, targets: Values, weights: Values) -> bool:
    """Box and Cox's comparison of the two scales, each with a quadratic fitted by least squares.

    No step depends on the units of the target or of the columns.
    """
    if targets.min() < 0 or len(np.unique(targets)) < 3:
        return False
    if targets.min() > 0:
        if spread_ratio(targets, weights) < _NARROW_RATIO:
            return False
        if spread_ratio(targets, weights, 0.05) >= _DECISIVE_RATIO:
            return True
    # Zeros have no logarithm, so they are moved up by a small but usual value.
    is_positive = targets > 0
    (small,) = weighted.quantiles(targets[is_positive], weights[is_positive], 0.1)
    chosen, weights = weighted.subsample(weights, _PILOT_ROWS)
    shifted = (targets[chosen] + small * (not is_positive.all())) / small
    logs = np.log(shifted)
    plain, relative = (_pilot_error(table, rows[chosen], each, weights) for each in (shifted, logs))
    least_gain = _LEAST_GAIN + _LEAST_TOTAL_GAIN / max(100, weighted.effective_size(weights))
    # The geometric mean is the logarithm's Jacobian, which puts both errors in the same units.
    return bool(plain > relative * np.exp(weighted.mean(logs, weights) + least_gain))


def _pilot_terms(table: Table, rows: Rows, targets: Values, weights: Values) -> Values:
    """(terms, rows): each numeric column and its logarithm, and each category's mean target."""
    values = table.values[:, rows]
    for cells, levels in zip(values, table.levels, strict=True):
        if levels is not None:
            codes = np.nan_to_num(cells + 1).astype(np.intp)
            cells[:] = (
                np.bincount(codes, weights * targets)[codes] / np.bincount(codes, weights)[codes]
            )
    is_numeric = np.array([levels is None for levels in table.levels])
    return np.vstack([values, np.log(values[is_numeric & ~(values <= 0).any(axis=1)])])


def _standardised(terms: Values, shares: Values) -> Values:
    """With a missing cell at the mean, and a constant term as zeros."""
    with np.errstate(all="ignore"):
        terms = terms - (np.nan_to_num(terms) @ shares / (~np.isnan(terms) @ shares))[:, None]
        terms = np.nan_to_num(terms / np.fmax.reduce(np.abs(terms), axis=1)[:, None])
        return np.nan_to_num(terms / np.sqrt(np.square(terms) @ shares)[:, None])


def _pilot_error(table: Table, rows: Rows, targets: Values, weights: Values) -> float:
    """The mean absolute error of least squares on the most correlated terms and their products."""
    shares, targets = weights / weights.sum(), targets - weighted.mean(targets, weights)
    terms = _standardised(_pilot_terms(table, rows, targets, weights), shares)
    best = terms[np.argsort(-np.abs(terms @ (shares * targets)), kind="stable")[:_PILOT_TERMS]]
    products = (a * b for a, b in combinations_with_replacement(best[:_MULTIPLIED_TERMS], 2))
    count = 2 + int(weighted.effective_size(weights) / _ROWS_PER_TERM)
    design = (np.array([np.ones(len(rows)), *best, *products])[:count] * np.sqrt(shares)).T
    scaled = targets * np.sqrt(shares)
    error = np.sqrt(shares) @ np.abs(scaled - design @ np.linalg.lstsq(design, scaled)[0])
    # Where both fits are exact, rounding errors must not decide.
    return float(max(error, 1e-9 * np.linalg.norm(scaled)))
