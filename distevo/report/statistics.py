"""Tests for comparing learners. All are two-sided. Without enough data, a p-value is NaN."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from distevo.data.table import Values

ALPHA = 0.05
FEWEST_DATA_SETS = 6
"""With fewer that are not tied, Wilcoxon's test cannot reach `ALPHA`, whatever the scores."""
FEWEST_SPLITS = 5


def rounded(values: ArrayLike) -> Values:
    """The values without the rounding errors of sums, which would break ties."""
    return np.round(np.asarray(values, float), 12)


def ranks(comparable: Values) -> Values:
    """Rank each row of (data sets, methods) from its greatest score. Ties share their ranks."""
    return stats.rankdata(-rounded(comparable), axis=1)


def friedman(comparable: Values) -> tuple[float, float]:
    """The statistic and its p-value, which need three methods."""
    if len(comparable) < FEWEST_DATA_SETS or comparable.shape[1] < 3:
        return np.nan, np.nan
    # A data set on which all methods tie adds nothing to the statistic, so it does not count.
    if (untied := np.count_nonzero(np.ptp(ranks(comparable), axis=1))) < FEWEST_DATA_SETS:
        return (np.nan, np.nan) if untied else (0.0, 1.0)
    statistic, p = stats.friedmanchisquare(*ranks(comparable).T)
    return float(statistic), float(p)


def critical_difference(n_data_sets: int, n_methods: int) -> float:
    """Nemenyi's critical difference of mean ranks."""
    q = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_data_sets)))


def signed_ranks(differences: Values) -> Values:
    """The ranks of the magnitudes, with the signs of the differences. Zeros are dropped."""
    untied = differences[differences != 0]
    return np.sign(untied) * stats.rankdata(np.abs(untied))


def wilcoxon(differences: Values) -> float:
    """The exact p-value of the signed-rank test, from a difference for each data set. SciPy
    approximates it once there are zeros or tied ranks among more than a few differences."""
    doubled = (2 * signed_ranks(differences)).astype(int)  # Tied ranks may end in a half.
    smaller_sum = min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum())
    # These are the chances of each sum up to that one, if every sign is a coin toss.
    chances = np.zeros(smaller_sum + 1)
    chances[0] = 1
    for rank in np.abs(doubled):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def least_wilcoxon(n_untied: int) -> float:
    """The p-value if one method wins on every data set that is not tied."""
    return min(1.0, 2.0 ** (1 - n_untied))


def corrected_t(differences: Values, test_to_train: float) -> float:
    """The p-value from a difference for each split of one data set. The splits share training
    rows, so the variance is widened by the ratio of test to training rows (Nadeau and Bengio)."""
    if (n := len(differences)) < FEWEST_SPLITS:
        return np.nan
    if not np.ptp(differences):  # There is no spread to judge a difference by.
        return np.nan if differences.any() else 1.0
    t = differences.mean() / math.sqrt((1 / n + test_to_train) * differences.var(ddof=1))
    return float(2 * stats.t.sf(abs(t), n - 1))


def holm(p_values: ArrayLike) -> Values:
    """The p-values, adjusted for the number of tests made. SciPy has no such function."""
    adjusted = np.array(p_values, float)
    made = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    adjusted[made] = np.maximum.accumulate(adjusted[made] * np.arange(len(made), 0, -1))
    return np.minimum(adjusted, 1)
