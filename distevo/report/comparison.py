"""Methods against each other: on the splits of one data set, and across data sets."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.records.tables import ABSENT
from distevo.report import statistics
from distevo.report.datasets import BASELINES, UNPAIRED, DatasetInfo, Metric, majority_beside_rare
from distevo.report.pooling import PooledResults
from distevo.report.statistics import ALPHA, FEWEST_DATA_SETS, FEWEST_SPLITS, rounded


def pairwise(comparable: pd.DataFrame, test: Callable[[Values], float]) -> pd.DataFrame:
    """A row for each pair of columns. Wins are those of the one that comes first."""
    rows, columns = [], dict(zip(comparable.columns, comparable.to_numpy().T, strict=True))
    for first, second in combinations(columns, 2):
        leads = rounded(columns[first] - columns[second])
        tally = (leads > 0).sum(), (leads == 0).sum(), (leads < 0).sum()
        rows.append((first, second, *tally, test(leads)))
    pairs = pd.DataFrame(rows, columns=["method", "against", "wins", "ties", "losses", "p"])
    pairs["Holm p"] = statistics.holm(pairs["p"])
    return pairs.set_index(["method", "against"])


def _no_test(_: Values) -> float:
    return np.nan


class Within:
    """One data set. Only the splits that every method has finished are compared."""

    def __init__(self, pooled: PooledResults, dataset: DatasetInfo) -> None:
        self.dataset, self.metric = dataset, dataset.metric
        scores = pooled.by_dataset[dataset.name].dropna(subset="score")
        is_paired = scores["repeat"] != UNPAIRED
        splits = scores[is_paired].pivot(index=["repeat", "fold"], columns="method", values="score")
        self.is_uneven = bool(splits.isna().any(axis=None))
        self.splits = splits.dropna()
        means = pd.concat([self.splits.mean(), scores[~is_paired].set_index("method")["score"]])
        means = means[scores["method"].unique()]
        order = np.argsort(-rounded(self.metric.comparable(means)), kind="stable")
        self.means = means.iloc[order if len(self.splits) else []]
        """The mean score of each method, with the best first."""
        self.baselines = scores[list(BASELINES)].mean().dropna().rename(BASELINES)
        """For a series, the test RMSE of simple forecasts."""
        own = scores[scores["run"] != ABSENT].drop_duplicates(["repeat", "fold"])
        labels = [pooled.test_labels(score) for _, score in own.head(FEWEST_SPLITS).iterrows()]
        tests = [set(each.index) for each in labels]
        classes = dataset.data["classes"]
        self.majority = (
            majority_beside_rare(pd.concat(labels), classes) if classes and labels else None
        )
        """Among the test rows of the first few splits."""
        self._scores = scores
        self._is_resampled = any(rows != tests[0] for rows in tests)
        self._test_share = np.mean([len(rows) for rows in tests] or [0]) / dataset.data["rows"]
        if dataset.n_folds > 1:
            self._test_share = 1 / dataset.n_folds

    @property
    def mase(self) -> pd.DataFrame:
        """For series: each method's mean MASE, and that of seasonal naive."""
        return self._scores.groupby("method")[["test_mase", "seasonal_naive_mase"]].mean().dropna()

    @property
    def why_untested(self) -> str | None:
        """Why there are no p-values, if there are none."""
        if (n := len(self.splits)) < FEWEST_SPLITS:
            return f"a test needs {FEWEST_SPLITS} or more shared splits, not {n}"
        if not self._is_resampled:
            return "every repeat has the same test rows, so the repeats are no sample of the data"
        return None

    @property
    def class_scores(self) -> pd.DataFrame:
        """Each method's means of scores that give a rare class its due, on the shared splits."""
        splits = pd.MultiIndex.from_frame(self._scores[["repeat", "fold"]])
        shared = self._scores[splits.isin(self.splits.index)]
        return shared.groupby("method")[["test_balanced_accuracy", "test_auc"]].mean()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        paired = self.splits[[method for method in self.means.index if method in self.splits]]
        ratio = self._test_share / (1 - self._test_share)
        test = partial(statistics.corrected_t, test_to_train=ratio)
        # Differences are rounded, so errors in tiny units would otherwise all be ties.
        scaled = self.metric.oriented(paired) / (paired.to_numpy().max(initial=0) or 1)
        return pairwise(scaled, _no_test if self.why_untested else test)


class Across:
    """The data sets of one metric. Only those that have every method are compared."""

    def __init__(self, metric: Metric, comparisons: Sequence[Within]) -> None:
        self.metric, self.comparisons = metric, {each.dataset.name: each for each in comparisons}
        means = pd.DataFrame({name: each.means for name, each in self.comparisons.items()}).T
        means = means.dropna() if means.size else means.iloc[:0]
        self.left_out = [name for name in self.comparisons if name not in means.index]
        ranks = statistics.ranks(metric.comparable(means.to_numpy(float))) if len(means) else np.nan
        mean_ranks = pd.DataFrame(ranks, means.index, means.columns, float).mean()
        comparable = metric.comparable(means).mean()
        order = np.lexsort((-rounded(comparable), rounded(mean_ranks)))
        self.ranks = mean_ranks.iloc[order]
        """The mean rank of each method, with the best first."""
        self.means = means.iloc[:, order]
        self.comparable = metric.comparable(self.means)
        self.chi2, self.p = statistics.friedman(self.comparable.to_numpy())
        self.pairs = pairwise(
            self.comparable, _no_test if self.why_untested else statistics.wilcoxon
        )

    @property
    def why_untested(self) -> str | None:
        """Why there are no p-values, if there are none."""
        if (n := len(self.means)) < FEWEST_DATA_SETS:
            return f"a test across data sets needs {FEWEST_DATA_SETS} or more, not {n}"
        return None

    @cached_property
    def critical_difference(self) -> float:
        return statistics.critical_difference(*self.means.shape)

    def differ(self, first: str, second: str) -> bool:
        """Whether they differ significantly, which Friedman's test, if made, must also find."""
        return not self.p >= ALPHA and self.pairs["Holm p"][first, second] < ALPHA

    def favours(self, first: str, second: str) -> bool:
        """Whether Wilcoxon's statistic leans to `first`. Its mean rank may not show that."""
        leads = rounded(self.comparable[first] - self.comparable[second])
        return bool(statistics.signed_ranks(leads).sum() > 0)

    def cliques(self) -> list[tuple[int, int]]:
        """The first and last place of each longest stretch of methods of which no two differ."""
        methods, stretches = list(self.ranks.index), [(0, 0)]
        for first in range(len(methods)):
            last = max(first, stretches[-1][1])
            while last + 1 < len(methods) and not any(
                self.differ(method, methods[last + 1]) for method in methods[first : last + 1]
            ):
                last += 1
            if last > max(first, stretches[-1][1]):
                stretches.append((first, last))
        return stretches[1:]
