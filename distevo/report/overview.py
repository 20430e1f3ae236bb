"""The sections about a whole study: scores, tests, sizes and costs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from distevo.records.tables import ABSENT
from distevo.report.comparison import Across
from distevo.report.datasets import ACCURACY, BASELINES, Metric
from distevo.report.elements import COUNT, Chart, Element, Section, Table
from distevo.report.figures import summary
from distevo.report.figures.style import Styles
from distevo.report.pooling import PooledResults
from distevo.report.statistics import ALPHA, rounded

_PAIRS = dict.fromkeys(("wins", "ties", "losses"), COUNT) | dict.fromkeys(("p", "Holm p"), ".3g")
_ALL_VARIANTS = "The mean for one split, of all a method's variants together."
_COSTS = {
    "connections": (
        "Connections",
        "Non-zero weights and biases, knots and fitted exponents: mean and SD.",
        ",.1f",
    ),
    "inputs_used": ("Inputs kept", "The columns that a model reads: mean and SD.", ".1f"),
    "evaluations": ("Evaluations", _ALL_VARIANTS, COUNT),
    "cpu_seconds": ("CPU seconds", _ALL_VARIANTS, ".3g"),
}


def _by_method(scores: pd.DataFrame, column: str, statistic: str) -> pd.DataFrame:
    """A statistic of one column as a table of (data sets, methods), in the job's order."""
    scores = scores.dropna(subset=column)
    wide = scores.groupby(["dataset", "method"])[column].agg(statistic).unstack()
    return wide.reindex(index=scores["dataset"].unique(), columns=scores["method"].unique())


def scores_section(pooled: PooledResults, comparison: Across, styles: Styles) -> Section:
    metric, key = comparison.metric, comparison.metric.name.lower()
    scores = pooled.scores[pooled.scores["dataset"].isin(comparison.comparisons)]
    mean, sd = (metric.scale * _by_method(scores, "score", each) for each in ("mean", "std"))
    comparable = rounded(metric.comparable(mean))
    best = pd.DataFrame(
        (comparable == np.nanmax(comparable, axis=1)[:, None]) & (mean.shape[1] > 1)
    )
    note = (
        "Mean and SD over the splits, with the best mean in bold. On each split, a method's "
        "variant is chosen by validation or training loss, never by test data."
    )
    elements: list[Element] = [Table(key, metric.title, note, mean, metric.format, sd, best)]
    if any(each.is_uneven for each in comparison.comparisons.values()):
        note = "The tests and ranks use only the splits that every method has."
        counts = _by_method(scores, "score", "size")
        elements.append(Table(f"{key}-splits", "Splits finished", note, counts, COUNT))
    if mean.shape[1] > 1:
        figure, note = summary.scores(metric, mean, sd, styles)
        elements.append(Chart(f"{key}-scores", "Scores by data set", note, figure))
        elements += [*_across(comparison, key), *_within(comparison, key)]
    elements += [*_baselines(scores), *_grids(pooled, scores, metric)]
    return Section("Classification" if metric is ACCURACY else "Regression and forecasts", elements)


def _across(comparison: Across, key: str) -> Iterator[Element]:
    if len(comparison.means) < 2:
        return
    ranks = comparison.ranks.rename_axis("method").to_frame("mean rank")
    if comparison.why_untested:
        note = f"There are no p-values: {comparison.why_untested}."
        yield Table(f"{key}-ranks", "Ranks", "1 is the best on a data set.", ranks, ".2f")
    else:
        yield from _tested_ranks(comparison, key, ranks)
        of = "mean accuracies" if comparison.metric is ACCURACY else "the logarithms of mean RMSEs"
        note = f"Wilcoxon's exact signed-rank test on {of}, with Holm's correction for all pairs."
    pairs = comparison.pairs.dropna(axis=1)
    yield Table(f"{key}-across", "Pairs across data sets", note, pairs, _PAIRS)


def _tested_ranks(comparison: Across, key: str, ranks: pd.DataFrame) -> Iterator[Element]:
    note = (
        "Mean ranks; 1 is best. A bar joins methods that the Holm-corrected Wilcoxon tests do not "
        f"tell apart at {ALPHA:.0%}, or all of them if Friedman's test finds no difference. "
        "CD is Nemenyi's critical difference, for reference."
    )
    figure = summary.critical_difference(comparison)
    yield Chart(f"{key}-critical-difference", "Critical-difference diagram", note, figure)
    yield Table(f"{key}-ranks", "Ranks", "1 is the best on a data set.", ranks, ".2f")
    if not np.isnan(comparison.p):
        row = {"methods": len(ranks), "chi-squared": comparison.chi2, "p": comparison.p}
        row["critical difference"] = comparison.critical_difference
        frame = pd.DataFrame(row, pd.Index([len(comparison.means)], name="data sets"))
        formats = dict(zip(row, (COUNT, ".2f", ".3g", ".3f"), strict=True))
        note = "Whether the methods' ranks differ at all."
        yield Table(f"{key}-friedman", "Friedman's test", note, frame, formats)


def _within(comparison: Across, key: str) -> Iterator[Table]:
    comparisons = {name: each for name, each in comparison.comparisons.items() if len(each.pairs)}
    if not comparisons:
        return
    pairs = pd.concat({name: each.pairs for name, each in comparisons.items()}, names=["dataset"])
    causes = dict.fromkeys(each.why_untested for each in comparisons.values() if each.why_untested)
    note = (
        "Counts are of splits. The corrected resampled t-test allows for their overlapping "
        "training sets, and Holm's correction for the pairs within each data set."
    ) + "".join(f" Where p is missing, {cause}." for cause in causes)
    yield Table(f"{key}-within", "Pairs within each data set", note, pairs, _PAIRS)


def _baselines(scores: pd.DataFrame) -> Iterator[Table]:
    forecasts = scores.dropna(subset="persistence_rmse")
    if len(forecasts):
        names = {"score": "RMSE", **BASELINES, "coverage": "coverage (%)"}
        means = forecasts.groupby(["dataset", "method"], sort=False)[list(names)].mean()
        frame = means.assign(coverage=100 * means["coverage"]).rename(columns=names)
        note = "Test RMSE one step ahead, and how often the 90% interval held the value."
        formats = dict.fromkeys(frame, ".4g") | {names["coverage"]: ".1f"}
        yield Table("baselines", "Forecasts against simple baselines", note, frame, formats)


def _grids(pooled: PooledResults, scores: pd.DataFrame, metric: Metric) -> Iterator[Table]:
    for method, rows in scores[scores["run"] != ABSENT].groupby("method", sort=False):
        cells = rows[["source", "dataset", "label"]].drop_duplicates().itertuples(index=False)
        variants = [row for cell in cells for row in _variants(pooled, metric, *cell)]
        if variants:
            formats = {"training loss": ".4g", "chosen": COUNT}
            formats |= dict.fromkeys((metric.title, "SD"), metric.format)
            frame = pd.DataFrame(variants)
            frame = frame.set_index([name for name in frame if name not in formats])
            note = "Means over the splits, and on how many each was chosen, without test data."
            name = f"{metric.name.lower()}-grid-{method}"
            yield Table(name, f"The variants of {method}", note, frame, formats)


def _variants(
    pooled: PooledResults, metric: Metric, source: int, dataset: str, label: str
) -> Sequence[dict[str, object]]:
    study = pooled.studies[source]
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


def costs(pooled: PooledResults) -> Section:
    tables: list[Element] = []
    for column, (title, note, format) in _COSTS.items():
        if pooled.scores[column].notna().any():
            mean, sd = (_by_method(pooled.scores, column, each) for each in ("mean", "std"))
            name, spread = column.replace("_", "-"), None if note == _ALL_VARIANTS else sd
            tables.append(Table(name, title, note, mean, format, spread))
    return Section("Size and cost", tables)
