"""The answer in words: which method did best, by how much, and whether that is significant."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from distevo.data.spelling import listing
from distevo.report.comparison import Across, Within
from distevo.report.exhibits import number
from distevo.report.statistics import ALPHA, settled
from distevo.report.subject import ACCURACY, Metric


class Verdict(NamedTuple):
    headline: str
    reasons: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.reasons])


def counted(n: int, thing: str) -> str:
    return f"{n:,} {thing}{'' if n == 1 else 's'}"


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _score(metric: Metric, value: float) -> str:
    return number(value * metric.scale, metric.format) + "%" * (metric is ACCURACY)


def _margin(metric: Metric, lead: float, other: str) -> str:
    """From a difference in merit."""
    if metric is ACCURACY:
        return f"{100 * abs(lead):.2f} points {'below' if lead < 0 else 'above'} that of {other}"
    change = np.expm1(-lead)
    return f"{abs(change):.1%} {'above' if change > 0 else 'below'} that of {other}"


def _tally(pair: pd.Series) -> str:
    return f"won {pair['wins']:.0f}, tied {pair['ties']:.0f} and lost {pair['losses']:.0f}"


def _p(value: float) -> str:
    return f"p = {number(value, '.2g')}"


def _leaders(standing: pd.Series, alone: str, together: str) -> str:
    leaders = list(standing.index[settled(standing) == settled(standing)[0]])
    return f"{_joined(leaders)} {together if len(leaders) > 1 else alone}"


def judge_within(contest: Within) -> Verdict:
    headline, reasons = _judge_methods(contest)
    if len(contest.baselines) and len(contest.means):
        metric, baseline = contest.metric, contest.baselines.idxmin()
        lead = metric.merits(contest.means.iloc[0]) - metric.merits(contest.baselines[baseline])
        margin = _margin(metric, lead, f"the best simple baseline, {baseline}")
        reasons.append(f"One step ahead, the RMSE of {contest.means.index[0]} is {margin}.")
    return Verdict(headline, reasons)


def _judge_methods(contest: Within) -> Verdict:
    metric, means, name = contest.metric, contest.means, contest.subject.name
    if means.empty:
        return Verdict(f"On {name}, no split has been finished by every method.", [])
    best, splits = means.index[0], counted(len(contest.splits), "split")
    score = f"test {metric.name} of {_score(metric, means.iloc[0])}"
    if len(means) == 1:
        return Verdict(
            f"{best} has a {score} on {name}, over {splits}.", ["It is the only method."]
        )
    second, merits = means.index[1], metric.merits(means)
    margin = _margin(metric, merits.iloc[0] - merits.iloc[1], second)
    reasons = [f"Over {splits}, {best} has a mean {score}, {margin}."]
    if (best, second) not in contest.pairs.index:
        outcome, reason = "untested", "There is no p-value: an outside mean has no splits to pair."
    elif np.isnan(p := (pair := contest.pairs.loc[best, second])["Holm p"]):
        cause = contest.obstacle or "the difference is the same on every split"
        outcome, reason = "untested", f"There is no p-value: {cause}."
    else:
        outcome = "significant" if p < ALPHA else "not significant"
        reason = f"It {_tally(pair)} of them (corrected resampled t-test, Holm {_p(p)})."
    leaders = _leaders(means, "did best", "tied for best")
    return Verdict(f"{leaders} on {name}; the difference is {outcome}.", [*reasons, reason])


def judge_across(contest: Across) -> Verdict:
    metric, ranks, n = contest.metric, contest.ranks, len(contest.means)
    left_out = f"Left out, as they lack a method's results: {listing(contest.left_out)}."
    remarks = [left_out] if contest.left_out else []
    if n == 0:
        return Verdict(f"No data set has a test {metric.name} for every method.", remarks)
    if n == 1:
        headline, reasons = judge_within(contest.contests[contest.means.index[0]])
        return Verdict(headline, reasons + remarks)
    best, sets = ranks.index[0], counted(n, "data set")
    if len(ranks) == 1:
        low, high = (_score(metric, score) for score in contest.means[best].agg(["min", "max"]))
        headline = f"{best} has a test {metric.name} from {low} to {high} on {sets}."
        return Verdict(headline, ["It is the only method.", *remarks])
    second = ranks.index[1]
    margin = _margin(metric, (contest.merits[best] - contest.merits[second]).mean(), second)
    reasons = [
        f"The mean rank of {best} is {ranks.iloc[0]:.2f}, and its test {metric.name} is on average "
        f"{margin}, the next ({ranks.iloc[1]:.2f}), against which it "
        f"{_tally(contest.pairs.loc[best, second])}.",
        *_significance(contest),
    ]
    outcome = "significant" if contest.differ(best, second) else "not significant"
    leaders = _leaders(ranks, "ranks first", "share the first rank")
    headline = (
        f"{leaders} on {sets}; the difference is {'untested' if contest.obstacle else outcome}."
    )
    return Verdict(headline, reasons + remarks)


def _significance(contest: Across) -> Iterator[str]:
    if contest.obstacle:
        yield f"There is no p-value: {contest.obstacle}."
        return
    best, *others = contest.ranks.index
    yield f"Wilcoxon's test of the two gives Holm {_p(contest.pairs['Holm p'][best, others[0]])}."
    if len(others) > 1:
        yield f"Friedman's test of all {1 + len(others)} methods gives {_p(contest.p)}."
        differing = [other for other in others if contest.differ(best, other)]
        yield f"At the {ALPHA:.0%} level, {best} differs from {_joined(differing or ['none'])}."
    least_p = 2.0 ** (1 - len(contest.means))
    if len(contest.pairs) * least_p >= ALPHA:
        yield "The data sets are too few for any of so many pairs to differ significantly."
