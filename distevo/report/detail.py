"""The section about one data set: how its methods converged, and one model up close."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from distevo.arrays import Arrays
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.export.description import describe
from distevo.forecasting.outlook import CORRECTION
from distevo.forecasting.recursion import DEFAULT_LEVEL
from distevo.records.tables import ABSENT
from distevo.report.datasets import BASELINES, DatasetInfo
from distevo.report.elements import COUNT, Chart, Element, Formula, Table
from distevo.report.figures import models, network
from distevo.report.figures.style import Styles
from distevo.report.panels import panel_elements
from distevo.report.pooling import PooledResults
from distevo.study.choice import best_run
from distevo.study.results import Study

_POINTS_ON_A_CURVE = 60
_MOST_INPUTS = 14
_STEPS_SHOWN = 120


def detail(
    pooled: PooledResults,
    dataset: DatasetInfo,
    styles: Styles,
    method: str | None,
    digits: int | None,
) -> Iterator[Element]:
    """The model is that of least comparable loss, of `method` or of any."""
    scores = pooled.by_dataset[dataset.name]
    networks = scores[scores["model"] != ABSENT]
    yield from _searches(pooled, dataset, networks, styles)
    candidates = networks if method is None else networks[networks["method"] == method]
    if len(candidates):
        score = candidates.loc[best_run(candidates)]
        yield from _Model(pooled, dataset, score).elements(digits)


def _searches(
    pooled: PooledResults, dataset: DatasetInfo, networks: pd.DataFrame, styles: Styles
) -> Iterator[Chart]:
    bands, shares, columns = {}, {}, dataset.data["columns"]
    for method, rows in networks.groupby("method", sort=False):
        records = [pooled.records[row] for row in rows.index]
        bands[method] = convergence(records)
        used = np.concatenate(list(map(columns_used, records, rows["model"])))
        shares[method] = 100 * np.bincount(used, minlength=len(columns)) / len(rows)
    if any(len(counts) > 1 for counts, _ in bands.values()):
        note = "Median and quartiles over the splits, of the chosen variant's best loss so far."
        figure = models.convergence(bands, styles)
        yield Chart(f"{dataset.name}-convergence", "Convergence", note, figure)
    if len(networks) < 2:
        return
    frame = pd.DataFrame(shares, columns)
    frame = frame.iloc[np.argsort(-frame.mean(axis=1).to_numpy(), kind="stable")[:_MOST_INPUTS]]
    note = "The percentage of splits on which a method's model reads each input."
    note += f" These are the commonest of {len(columns):,}." * (len(frame) < len(columns))
    yield Chart(f"{dataset.name}-inputs", "Inputs chosen", note, models.heatmap(frame, most=100))


def convergence(records: Sequence[Arrays]) -> tuple[Values, Values]:
    """Counts of evaluations, and the quartiles of the runs' losses by then, (3, counts). Only a
    run's last stage is used, as those before it ran side by side."""
    courses = []
    for record in records:
        restarts = np.flatnonzero(np.diff(record["history/generation"], prepend=np.inf) <= 0)
        courses.append(
            [record[f"history/{c}"][restarts[-1] :] for c in ("evaluations", "best_loss")]
        )
    first, last = max(spent[0] for spent, _ in courses), max(spent[-1] for spent, _ in courses)
    counts = np.unique(np.geomspace(max(first, 1), max(last, 1), _POINTS_ON_A_CURVE).round())
    losses = [loss[spent.searchsorted(counts, "right") - 1] for spent, loss in courses]
    return counts, np.quantile(losses, [0.25, 0.5, 0.75], axis=0, method="nearest")


def columns_used(record: Arrays, member: int) -> np.ndarray:
    """The columns that one member of a run's front reads. `records.networks` explains the links."""
    sizes = record["archive/links"]
    sources = record["links/source"][sizes[:member].sum() :][: sizes[member]]
    # The factors of a product are consecutive entries, and a link comes from the last.
    terms = np.cumsum(~record["inputs/times"])
    inputs = np.isin(terms, terms[sources[(sources > 0) & (sources <= len(terms))] - 1])
    columns = np.union1d(record["inputs/column"][inputs], record["inputs/anchor"][inputs])
    return columns[columns != NO_ANCHOR]


class _Model:
    def __init__(self, pooled: PooledResults, dataset: DatasetInfo, score: pd.Series) -> None:
        self._study: Study = pooled.studies[score["source"]]
        self._name, self._data = dataset.name, dataset.data
        self._run, self._member = int(score["run"]), int(score["model"])
        self._model, self._test = self._study.model(self._run), self._study.predictions(self._run)
        self._origin = (
            f"Model {self._member} of run {self._run} in {pooled.sources[score['source']]} "
            f"({score['method']}, repeat {score['repeat']}), chosen without test data."
        )

    def elements(self, digits: int | None) -> Iterator[Element]:
        name, front = self._name, self._study.front(self._run)
        if self._model.n_connections or not self._data.get("series"):
            is_shared = self._data.get("series") and self._study.forecasting(self._run).is_smoothed
            target = CORRECTION if is_shared else self._data["target"]
            figure, note = network.draw(describe(self._model, target))
            yield Chart(f"{name}-network", "The network", f"{self._origin} {note}", figure)
            note = (
                "The same run's networks that no other beats in both training loss and complexity."
            )
            yield Chart(f"{name}-front", "Its front", note, models.front(front, self._member))
        if self._data.get("series"):
            yield from self._forecasts()
        elif len(self._test):
            yield self._errors()
        forms = (self._study.export(form, self._run, digits=digits) for form in ("text", "latex"))
        yield Formula(f"{name}-formula", "Its formula", self._origin, *map(str, forms))
        front = front.rename(columns=lambda column: column.replace("_", " "))
        formats = {
            c: COUNT if (front[c] % 1 == 0).all() and "loss" not in c else ".4g" for c in front
        }
        is_pick = front.apply(lambda column: column.index == self._member)
        note = f"The pick is in bold. Export another with --run {self._run} and its --model."
        yield Table(f"{name}-front", "The members of its front", note, front, formats, best=is_pick)

    def _errors(self) -> Chart:
        labels, predicted = self._test["label"], self._test["predicted"]
        note = f"That model on its {len(labels):,} test rows."
        if not (classes := self._data["classes"]):
            figure = models.agreement(labels, predicted)
            return Chart(f"{self._name}-predictions", "Predictions", note, figure)
        counts = pd.crosstab(labels, predicted).reindex(classes, columns=classes, fill_value=0)
        figure = models.heatmap(counts, x="predicted", y="true")
        return Chart(f"{self._name}-confusion", "Confusion matrix", note, figure)

    def _forecasts(self) -> Iterator[Element]:
        study, run, test = self._study, self._run, self._test.tail(_STEPS_SHOWN)
        fitted, ahead = study.forecasting(run), None
        if fitted.stored.series.by:
            yield from panel_elements(self._name, fitted, len(study.horizons(run)) > 0)
            return
        series = fitted.stored.member(0)
        if len(test):
            test = test.set_axis(test.index + 1 - self._data["rows"])
            lower, upper = fitted.one_step_intervals(test["predicted"])
            past = test.assign(lower=lower, upper=upper)
        else:
            past = pd.DataFrame({"label": series.filled[0, : series.end]}, range(1 - series.end, 1))
        note = f"The shading is the {DEFAULT_LEVEL:.0%} interval."
        with suppress(InputError):  # Inputs that are known in advance may not reach so far.
            ahead = study.forecast(series.horizon, run=run)
        note += " The data lack the inputs for a forecast beyond their end." * (ahead is None)
        figure = models.forecast(
            past, ahead, self._data["target"], series.calendar.name(series.end - 1)
        )
        yield Chart(f"{self._name}-forecast", "Forecasts", note, figure)
        if len(test):
            names = {"rmse": "network", **BASELINES}
            errors = (
                study.horizons(run)[list(names)].rename(columns=names).dropna(axis=1, how="all")
            )
            note = "That model and simple baselines, on the test rows."
            yield Chart(
                f"{self._name}-horizons", "Error by step ahead", note, models.horizons(errors)
            )
