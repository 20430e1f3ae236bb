"""Tests for comparing learners. All are two-sided. Without enough data, a p-value is NaN."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from distevo.data.table import Values

ALPHA = 0.05
FEWEST_DATA_SETS = 6
"""With fewer, Wilcoxon's test cannot reach `ALPHA`, whatever the scores."""
FEWEST_SPLITS = 5


def settled(values: ArrayLike) -> Values:
    """Without the rounding errors of sums, which would break ties."""
    return np.round(np.asarray(values, float), 12)


def ranks(merits: Values) -> Values:
    """For (data sets, methods): 1 is the greatest merit in a row, and ties share their ranks."""
    return stats.rankdata(-settled(merits), axis=1)


def friedman(merits: Values) -> tuple[float, float]:
    """The statistic and its p-value, which need three methods."""
    if len(merits) < FEWEST_DATA_SETS or merits.shape[1] < 3:
        return np.nan, np.nan
    if not np.ptp(ranks(merits), axis=1).any():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*ranks(merits).T)
    return float(statistic), float(p)


def critical_difference(n_data_sets: int, n_methods: int) -> float:
    """Nemenyi's, in mean rank."""
    q = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_data_sets)))


def wilcoxon(differences: Values) -> float:
    """From a difference for each data set."""
    if len(differences) < FEWEST_DATA_SETS:
        return np.nan
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def corrected_t(differences: Values, test_to_train: float) -> float:
    """From a difference for each split of one data set. The splits share training rows, so the
    variance is widened by the ratio of test rows to training rows (Nadeau and Bengio)."""
    if (n := len(differences)) < FEWEST_SPLITS:
        return np.nan
    if not np.ptp(differences):  # no spread to judge a difference by
        return np.nan if differences.any() else 1.0
    t = differences.mean() / math.sqrt((1 / n + test_to_train) * differences.var(ddof=1))
    return float(2 * stats.t.sf(abs(t), n - 1))


def holm(p_values: ArrayLike) -> Values:
    """Adjusted for the number of tests that were made. SciPy has no such function."""
    adjusted = np.array(p_values, float)
    made = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    adjusted[made] = np.maximum.accumulate(adjusted[made] * np.arange(len(made), 0, -1))
    return np.minimum(adjusted, 1)
