"""The answer in words: which method did best, by how much, and whether that is significant."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from distevo.data.spelling import listing
from distevo.report.comparison import Across, Within
from distevo.report.datasets import ACCURACY, Majority, Metric
from distevo.report.elements import number
from distevo.report.statistics import ALPHA, FEWEST_DATA_SETS, least_wilcoxon, ranks, rounded

_FAR = 1000


class Verdict(NamedTuple):
    headline: str
    reasons: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.reasons])


def counted(n: int, thing: str) -> str:
    return f"{n:,} {thing}{'' if n == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _score(metric: Metric, value: float) -> str:
    return number(value * metric.scale, metric.format) + "%" * (metric is ACCURACY)


def _margin(metric: Metric, lead: float, other: str) -> str:
    """Words for a difference in `Metric.comparable`."""
    if not rounded(lead):
        return f"equal to that of {other}"
    if metric is ACCURACY:
        return f"{100 * abs(lead):.2f} points {'below' if lead < 0 else 'above'} that of {other}"
    if lead < -np.log(_FAR):  # The other error may be zero.
        return f"over {_FAR:,} times that of {other}"
    change = np.expm1(-lead)
    return f"{abs(change):.1%} {'above' if change > 0 else 'below'} that of {other}"


def _tally(pair: pd.Series) -> str:
    return f"won {pair['wins']:.0f}, tied {pair['ties']:.0f} and lost {pair['losses']:.0f}"


def _p(value: float) -> str:
    return f"p = {number(value, '.2g')}"


def _leaders(ordered: pd.Series) -> list[str]:
    return list(ordered.index[rounded(ordered) == rounded(ordered)[0]])


def rare_class_warning(majority: Majority) -> str:
    return (
        f"Accuracy hides a rare class here: always answering {majority.label!r} gives "
        f"{majority.share:.1%}."
    )


def _best_for_rare_classes(scores: pd.DataFrame) -> Iterator[str]:
    for name, title, form in (
        ("test_balanced_accuracy", "balanced accuracy", ".1%"),
        ("test_auc", "AUC", ".3f"),
    ):
        if len(known := scores[name].dropna()):
            best = f"The best {title} is that of {known.idxmax()},"
            yield f"{best if len(scores) > 1 else f'Its {title} is'} {known.max():{form}}."


def verdict_within(comparison: Within) -> Verdict:
    headline, reasons = _compare_methods(comparison)
    if comparison.majority:
        reasons += [
            rare_class_warning(comparison.majority),
            *_best_for_rare_classes(comparison.class_scores),
        ]
    if "members" in comparison.dataset.data and len(comparison.mase):
        # A pooled RMSE is that of the largest series, and often of one part of the season.
        own, naive = comparison.mase.loc[best := comparison.mase["test_mase"].idxmin()]
        lead = comparison.metric.comparable(own) - comparison.metric.comparable(naive)
        margin = _margin(comparison.metric, lead, "seasonal naive")
        reasons.append(f"Over all series and steps, the MASE of {best} is {margin}.")
    elif len(comparison.baselines) and len(comparison.means):
        metric, baseline = comparison.metric, comparison.baselines.idxmin()
        lead = metric.comparable(comparison.means.iloc[0]) - metric.comparable(
            comparison.baselines[baseline]
        )
        margin = _margin(metric, lead, f"the best simple baseline, {baseline}")
        reasons.append(f"One step ahead, the RMSE of {comparison.means.index[0]} is {margin}.")
    return Verdict(headline, reasons)


def _compare_methods(comparison: Within) -> Verdict:
    metric, means, name = comparison.metric, comparison.means, comparison.dataset.name
    if means.empty:
        return Verdict(f"On {name}, no split has been finished by every method.", [])
    best, splits = means.index[0], counted(len(comparison.splits), "split")
    score = f"test {metric.name} of {_score(metric, means.iloc[0])}"
    if len(means) == 1:
        headline = f"{best} has a {score} on {name}, over {splits}."
        return Verdict(headline, ["It is the only method with results."])
    second, comparable = means.index[1], metric.comparable(means)
    margin = _margin(metric, comparable.iloc[0] - comparable.iloc[1], second)
    basis = f"Over {splits}" if best in comparison.splits else "In the outside results"
    reasons = [f"{basis}, {best} has a mean {score}, {margin}."]
    if (best, second) not in comparison.pairs.index:
        outcome, reason = "untested", "There is no p-value: an outside mean has no splits to pair."
    elif np.isnan(p := (pair := comparison.pairs.loc[best, second])["Holm p"]):
        cause = comparison.why_untested or "the difference is the same on every split"
        outcome, reason = "untested", f"There is no p-value: {cause}."
    else:
        outcome = "significant" if p < ALPHA else "not significant"
        reason = f"It {_tally(pair)} of them (corrected resampled t-test, Holm {_p(p)})."
    if len(leaders := _leaders(comparable)) > 1:
        return Verdict(f"{joined(leaders)} tied for best on {name}.", [*reasons, reason])
    return Verdict(f"{best} did best on {name}; the difference is {outcome}.", [*reasons, reason])


def verdict_across(comparison: Across) -> Verdict:
    metric, mean_ranks, n = comparison.metric, comparison.ranks, len(comparison.means)
    left_out = f"Left out, as they lack a method's results: {listing(comparison.left_out)}."
    remarks = [left_out] if comparison.left_out else []
    if n == 0:
        return Verdict(f"No data set has a test {metric.name} for every method.", remarks)
    if n == 1:
        headline, reasons = verdict_within(comparison.comparisons[comparison.means.index[0]])
        return Verdict(headline, reasons + remarks)
    best, scores = mean_ranks.index[0], comparison.comparable
    compared = (comparison.comparisons[name] for name in comparison.means.index)
    if rare := {each.dataset.name: each for each in compared if each.majority}:
        means = pd.concat(each.class_scores for each in rare.values()).groupby("method").mean()
        remarks += [
            f"Accuracy hides a rare class in {listing(rare)}. The next figures are means there.",
            *_best_for_rare_classes(means),
        ]
    if len(mean_ranks) == 1:
        low, high = (_score(metric, score) for score in comparison.means[best].agg(["min", "max"]))
        headline = f"{best} has a test {metric.name} from {low} to {high} on {n:,} data sets."
        return Verdict(headline, ["It is the only method with results.", *remarks])
    second = mean_ranks.index[1]
    margin = _margin(metric, (scores[best] - scores[second]).mean(), second)
    average = "on average" if metric is ACCURACY else "in the geometric mean"
    n_won = np.count_nonzero(ranks(scores.to_numpy())[:, 0] == 1)
    reasons = [
        f"The mean rank of {best} is {mean_ranks.iloc[0]:.2f}, and it beats every other method on "
        f"{n_won:,} of the {n:,}.",
        f"Its test {metric.name} is {average} {margin}, the next ({mean_ranks.iloc[1]:.2f}), "
        f"against which it {_tally(comparison.pairs.loc[best, second])}.",
        *_significance(comparison),
    ]
    return Verdict(_headline(comparison), reasons + remarks)


def _headline(comparison: Across) -> str:
    (best, second), sets = comparison.ranks.index[:2], f"across {len(comparison.means):,} data sets"
    if len(leaders := _leaders(comparison.ranks)) > 1:
        return f"On average {sets}, {joined(leaders)} share the first rank."
    start = f"{best} has the best mean rank {sets}"
    if comparison.why_untested or not comparison.differ(best, second):
        outcome = "untested" if comparison.why_untested else "not significant"
    elif comparison.favours(best, second):
        outcome = "significant"
    else:
        return f"{start}, but {second} is significantly better when the two are compared."
    return f"{start}, ahead of {second}; the difference is {outcome}."


def _significance(comparison: Across) -> Iterator[str]:
    if comparison.why_untested:
        yield f"There is no p-value: {comparison.why_untested}."
        return
    (best, *others), pairs = comparison.ranks.index, comparison.pairs
    yield f"Wilcoxon's test of the two gives Holm {_p(pairs['Holm p'][best, others[0]])}."
    untied = pairs["wins"] + pairs["losses"]
    if (n := untied[best, others[0]]) < FEWEST_DATA_SETS:
        yield (
            f"They differ on {counted(n, 'data set')}, too few for significance: that needs "
            f"{FEWEST_DATA_SETS} that are not tied."
        )
    if len(others) == 1:
        return
    if np.isnan(comparison.p):
        yield f"Friedman's test needs {FEWEST_DATA_SETS} data sets on which not all methods tie."
    else:
        yield f"Friedman's test of all {1 + len(others)} methods gives {_p(comparison.p)}."
    if comparison.p >= ALPHA and (pairs["Holm p"] < ALPHA).any():
        yield "As that is not significant, no pair is taken to differ."
    differing = [other for other in others if comparison.differ(best, other)]
    yield f"At the {ALPHA:.0%} level, {best} differs from {joined(differing or ['none'])}."
    if len(pairs) * least_wilcoxon(untied.max()) >= ALPHA:
        yield "The untied data sets are too few for any of so many pairs to differ significantly."
