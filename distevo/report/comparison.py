"""Methods against each other: on the splits of one data set, and across data sets."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.methods.baselines import ABSENT
from distevo.report import statistics
from distevo.report.evidence import Evidence
from distevo.report.statistics import ALPHA, FEWEST_DATA_SETS, FEWEST_SPLITS, settled
from distevo.report.subject import BASELINES, UNPAIRED, Metric, Subject


def pairwise(merits: pd.DataFrame, test: Callable[[Values], float]) -> pd.DataFrame:
    """A row for each pair of columns. Wins are those of the one that comes first."""
    rows, columns = [], dict(zip(merits.columns, merits.to_numpy().T, strict=True))
    for first, second in combinations(columns, 2):
        leads = settled(columns[first] - columns[second])
        tally = (leads > 0).sum(), (leads == 0).sum(), (leads < 0).sum()
        rows.append((first, second, *tally, test(leads)))
    pairs = pd.DataFrame(rows, columns=["method", "against", "wins", "ties", "losses", "p"])
    pairs["Holm p"] = statistics.holm(pairs["p"])
    return pairs.set_index(["method", "against"])


class Within:
    """One data set. Only the splits that every method has finished are compared."""

    def __init__(self, evidence: Evidence, subject: Subject) -> None:
        self.subject, self.metric = subject, subject.metric
        scores = evidence.by_dataset[subject.name].dropna(subset="score")
        is_paired = scores["repeat"] != UNPAIRED
        splits = scores[is_paired].pivot(index=["repeat", "fold"], columns="method", values="score")
        self.is_uneven = bool(splits.isna().any(axis=None))
        self.splits = splits.dropna()
        means = pd.concat([self.splits.mean(), scores[~is_paired].set_index("method")["score"]])
        means = means[scores["method"].unique()]
        order = np.argsort(-settled(self.metric.oriented(means)), kind="stable")
        self.means = means.iloc[order if len(self.splits) else []]
        """By method, the best first."""
        self.baselines = scores[list(BASELINES)].mean().dropna().rename(BASELINES)
        """For a series, the test RMSE of simple forecasts."""
        own = scores[scores["run"] != ABSENT].drop_duplicates(["repeat", "fold"])
        tests = [evidence.test_rows(score) for _, score in own.head(FEWEST_SPLITS).iterrows()]
        self._is_resampled = any(rows != tests[0] for rows in tests)
        self._test_share = np.mean([len(rows) for rows in tests] or [0]) / subject.data["rows"]
        if subject.n_folds > 1:
            self._test_share = 1 / subject.n_folds

    @property
    def obstacle(self) -> str | None:
        """Why there are no p-values, if there are none."""
        if (n := len(self.splits)) < FEWEST_SPLITS:
            return f"a test needs {FEWEST_SPLITS} or more shared splits, not {n}"
        if not self._is_resampled:
            return "every repeat has the same test rows, so the repeats are no sample of the data"
        return None

    @cached_property
    def pairs(self) -> pd.DataFrame:
        paired = self.splits[[method for method in self.means.index if method in self.splits]]
        ratio = self._test_share / (1 - self._test_share)
        test = partial(statistics.corrected_t, test_to_train=ratio)
        return pairwise(self.metric.oriented(paired), (lambda _: np.nan) if self.obstacle else test)


class Across:
    """The data sets of one metric. Only those that have every method are compared."""

    def __init__(self, metric: Metric, contests: Sequence[Within]) -> None:
        self.metric, self.contests = metric, {each.subject.name: each for each in contests}
        means = pd.DataFrame({name: each.means for name, each in self.contests.items()}).T
        means = means.dropna() if means.size else means.iloc[:0]
        self.left_out = [name for name in self.contests if name not in means.index]
        ranks = statistics.ranks(metric.merits(means.to_numpy(float))) if len(means) else np.nan
        mean_ranks = pd.DataFrame(ranks, means.index, means.columns, float).mean()
        merits = metric.merits(means).mean()
        order = np.lexsort((-settled(merits), settled(mean_ranks)))
        self.ranks = mean_ranks.iloc[order]
        """By method, the best first."""
        self.means = means.iloc[:, order]
        self.merits = metric.merits(self.means)
        self.chi2, self.p = statistics.friedman(self.merits.to_numpy())
        self.pairs = pairwise(self.merits, statistics.wilcoxon)

    @property
    def obstacle(self) -> str | None:
        """Why there are no p-values, if there are none."""
        if (n := len(self.means)) < FEWEST_DATA_SETS:
            return f"a test across data sets needs {FEWEST_DATA_SETS} or more, not {n}"
        return None

    @cached_property
    def critical_difference(self) -> float:
        return statistics.critical_difference(*self.means.shape)

    def differ(self, first: str, second: str) -> bool:
        """Whether significantly. Pairs count only once Friedman's test, if made, has found any."""
        return not self.p >= ALPHA and self.pairs["Holm p"][first, second] < ALPHA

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
