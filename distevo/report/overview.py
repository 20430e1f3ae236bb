"""The sections about a whole study: scores, tests, sizes and costs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from distevo.methods.baselines import ABSENT
from distevo.report.comparison import Across
from distevo.report.evidence import Evidence
from distevo.report.exhibits import COUNT, Chart, Exhibit, Section, Table
from distevo.report.figures import standings
from distevo.report.figures.style import Looks
from distevo.report.statistics import ALPHA, settled
from distevo.report.subject import ACCURACY, BASELINES, Metric

_PAIRS = dict.fromkeys(("wins", "ties", "losses"), COUNT) | dict.fromkeys(("p", "Holm p"), ".3g")
_ALL_VARIANTS = "The mean for one split, of all a method's variants together."
_COSTS = {
    "connections": ("Connections", "Non-zero weights and biases: mean and SD.", ",.1f"),
    "inputs_used": ("Inputs kept", "The columns that a model reads: mean and SD.", ".1f"),
    "evaluations": ("Evaluations", _ALL_VARIANTS, COUNT),
    "cpu_seconds": ("CPU seconds", _ALL_VARIANTS, ".3g"),
}


def _by_method(scores: pd.DataFrame, column: str, statistic: str) -> pd.DataFrame:
    """(data sets, methods), in the job's order."""
    scores = scores.dropna(subset=column)
    wide = scores.groupby(["dataset", "method"])[column].agg(statistic).unstack()
    return wide.reindex(index=scores["dataset"].unique(), columns=scores["method"].unique())


def comparison(evidence: Evidence, contest: Across, looks: Looks) -> Section:
    metric, key = contest.metric, contest.metric.name.lower()
    scores = evidence.scores[evidence.scores["dataset"].isin(contest.contests)]
    mean, sd = (metric.scale * _by_method(scores, "score", each) for each in ("mean", "std"))
    merits = settled(metric.merits(mean))
    best = pd.DataFrame((merits == np.nanmax(merits, axis=1)[:, None]) & (mean.shape[1] > 1))
    note = (
        "Mean and SD over the splits, with the best mean in bold. On each split, a method's "
        "variant is chosen by validation or training loss, never by test data."
    )
    exhibits: list[Exhibit] = [Table(key, metric.title, note, mean, metric.format, sd, best)]
    if any(each.is_uneven for each in contest.contests.values()):
        note = "The tests and ranks use only the splits that every method has."
        counts = _by_method(scores, "score", "size")
        exhibits.append(Table(f"{key}-splits", "Splits finished", note, counts, COUNT))
    if mean.shape[1] > 1:
        figure, note = standings.scores(metric, mean, sd, looks)
        exhibits.append(Chart(f"{key}-scores", "Scores by data set", note, figure))
        exhibits += [*_across(contest, key), *_within(contest, key)]
    exhibits += [*_baselines(scores), *_grids(evidence, scores, metric)]
    return Section("Classification" if metric is ACCURACY else "Regression and forecasts", exhibits)


def _across(contest: Across, key: str) -> Iterator[Exhibit]:
    if len(contest.means) < 2:
        return
    ranks = contest.ranks.rename_axis("method").to_frame("mean rank")
    if contest.obstacle:
        note = f"There are no p-values: {contest.obstacle}."
        yield Table(f"{key}-ranks", "Ranks", "1 is the best on a data set.", ranks, ".2f")
    else:
        yield from _tested_ranks(contest, key, ranks)
        of = "mean accuracies" if contest.metric is ACCURACY else "the logarithms of mean RMSEs"
        note = f"Wilcoxon's signed-rank test on {of}, with Holm's correction for all these pairs."
    pairs = contest.pairs.dropna(axis=1)
    yield Table(f"{key}-across", "Pairs across data sets", note, pairs, _PAIRS)


def _tested_ranks(contest: Across, key: str, ranks: pd.DataFrame) -> Iterator[Exhibit]:
    note = (
        "Mean ranks; 1 is best. A bar joins methods that the Holm-corrected Wilcoxon tests do not "
        f"tell apart at {ALPHA:.0%}. CD is Nemenyi's critical difference, for reference."
    )
    figure = standings.critical_difference(contest)
    yield Chart(f"{key}-critical-difference", "Critical-difference diagram", note, figure)
    yield Table(f"{key}-ranks", "Ranks", "1 is the best on a data set.", ranks, ".2f")
    if not np.isnan(contest.p):
        row = {"methods": len(ranks), "chi-squared": contest.chi2, "p": contest.p}
        row["critical difference"] = contest.critical_difference
        frame = pd.DataFrame(row, pd.Index([len(contest.means)], name="data sets"))
        formats = dict(zip(row, (COUNT, ".2f", ".3g", ".3f"), strict=True))
        note = "Whether the methods' ranks differ at all."
        yield Table(f"{key}-friedman", "Friedman's test", note, frame, formats)


def _within(contest: Across, key: str) -> Iterator[Table]:
    contests = {name: each for name, each in contest.contests.items() if len(each.pairs)}
    if not contests:
        return
    pairs = pd.concat({name: each.pairs for name, each in contests.items()}, names=["dataset"])
    obstacles = dict.fromkeys(each.obstacle for each in contests.values() if each.obstacle)
    note = (
        "Counts are of splits. The corrected resampled t-test allows for their overlapping "
        "training sets, and Holm's correction for the pairs within each data set."
    ) + "".join(f" Where p is missing, {obstacle}." for obstacle in obstacles)
    yield Table(f"{key}-within", "Pairs within each data set", note, pairs, _PAIRS)


def _baselines(scores: pd.DataFrame) -> Iterator[Table]:
    forecasts = scores.dropna(subset="persistence_rmse")
    if len(forecasts):
        names = {"score": "network", **BASELINES, "coverage": "coverage (%)"}
        means = forecasts.groupby(["dataset", "method"], sort=False)[list(names)].mean()
        frame = means.assign(coverage=100 * means["coverage"]).rename(columns=names)
        note = "Test RMSE one step ahead, and how often the 90% interval held the value."
        formats = dict.fromkeys(frame, ".4g") | {names["coverage"]: ".1f"}
        yield Table("baselines", "Forecasts against simple baselines", note, frame, formats)


def _grids(evidence: Evidence, scores: pd.DataFrame, metric: Metric) -> Iterator[Table]:
    for method, rows in scores[scores["run"] != ABSENT].groupby("method", sort=False):
        cells = rows[["source", "dataset", "label"]].drop_duplicates().itertuples(index=False)
        variants = [row for cell in cells for row in _variants(evidence, metric, *cell)]
        if variants:
            formats = {"training loss": ".4g", "chosen": COUNT}
            formats |= dict.fromkeys((metric.title, "SD"), metric.format)
            frame = pd.DataFrame(variants)
            frame = frame.set_index([name for name in frame if name not in formats])
            note = "Means over the splits, and on how many each was chosen, without test data."
            name = f"{metric.name.lower()}-grid-{method}"
            yield Table(name, f"The variants of {method}", note, frame, formats)


def _variants(
    evidence: Evidence, metric: Metric, source: int, dataset: str, label: str
) -> Sequence[dict[str, object]]:
    study = evidence.studies[source]
    variants = study.job["data"][dataset]["methods"][label]
    if len(variants) == 1:
        return []
    first = next(iter(variants.values()))
    varied = [key for key in first if any(each[key] != first[key] for each in variants.values())]
    runs = study.runs[(study.runs["dataset"] == dataset) & (study.runs["method"] == label)]
    found = dict(list(runs.groupby("config")))
    return [
        {"dataset": dataset}
        | {key: str(settings[key]) for key in sorted(varied, key=config.find)}
        | {
            metric.title: metric.scale * own[metric.column].mean(),
            "SD": metric.scale * own[metric.column].std(),
            "training loss": own["train_loss"].mean(),
            "chosen": own["chosen"].sum(),
        }
        for config, settings in variants.items()
        if (own := found.get(config)) is not None
    ]


def costs(evidence: Evidence) -> Section:
    tables: list[Exhibit] = []
    for column, (title, note, format) in _COSTS.items():
        if evidence.scores[column].notna().any():
            mean, sd = (_by_method(evidence.scores, column, each) for each in ("mean", "std"))
            name, spread = column.replace("_", "-"), None if note == _ALL_VARIANTS else sd
            tables.append(Table(name, title, note, mean, format, spread))
    return Section("Size and cost", tables)
