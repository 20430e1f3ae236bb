"""The opening of the report on `distevo fit`'s output, or on a saved estimator."""

from collections.abc import Iterator

import pandas as pd

from distevo.data.spelling import listing
from distevo.explanation.effects import BAND
from distevo.records.tables import ABSENT
from distevo.report.elements import COUNT, Chart, Element, Formula, Section, Table
from distevo.report.figures import effects
from distevo.report.held_out import HeldOut
from distevo.report.verdict import Verdict, counted
from distevo.study.results import Study

_MOST_BARS = 20


def has_one_model(study: Study) -> bool:
    """Whether the file was made for the sake of one model of independent rows, and has it."""
    if not (study.is_saved_model or study.job.get("refit") in set(study.runs["dataset"])):
        return False
    return not study.data_of()["series"]


class OneModel:
    """The model that `distevo export` gives."""

    def __init__(self, study: Study) -> None:
        self._study, self._run = study, study.pick()
        self._explained, self._data = study.explained(), study.data_of()
        runs = study.runs
        self.dataset: str = runs["dataset"][self._run]
        is_tested = runs["chosen"] & (runs["dataset"] != self.dataset) & (runs["model"] != ABSENT)
        self._tested = runs.index[is_tested].tolist()
        self._held_out = HeldOut(study, self._tested) if self._tested else None
        self._columns = self._columns_of(self._run)

    def _columns_of(self, run: int) -> list[str]:
        read = self._study.model(run).columns
        return [name for name in self._explained.features if name in read]

    @property
    def verdict(self) -> Verdict:
        size = counted(self._explained.model.n_connections, "connection")
        columns = counted(len(self._explained.features), "column")
        headline = (
            f"A formula with {size} predicts {self._data['target']!r} from {len(self._columns):,} "
            f"of {columns}."
        )
        if self._held_out is None:
            return Verdict(headline, ["There are no test scores, as no rows were held out."])
        return Verdict(headline, list(self._held_out.findings()))

    def sections(self, digits: int | None) -> list[Section]:
        study, held_out = self._study, self._held_out
        forms = (str(study.export(form, digits=digits)) for form in ("text", "latex"))
        note = (
            f"Fitted on all {self._data['rows']:,} rows, as run {self._run}. "
            "The commands predict, explain and export use it."
        )
        opening: list[Element] = [Formula(f"{self.dataset}-formula", "Its formula", note, *forms)]
        sections = [Section("The model", opening), Section("Effects", list(self._effects()))]
        if held_out is not None:
            opening.append(held_out.score_table())
            note = (
                "The model above has seen every row, so these are the results of the same method "
                "without the rows that test it. Each row counts once in the figures."
            )
            sections.append(Section("On held-out rows", list(held_out.elements()), [note]))
        return [*sections, self._stability()]

    def _effects(self) -> Iterator[Element]:
        explained, classes = self._explained, self._explained.model.classes
        if not (self._columns and explained.has_background):
            return
        label = classes[0] if len(classes) > effects.MOST_CLASSES else None
        note = (
            "How the score moves from its mean as one column changes. A band spans the middle "
            f"{BAND[1] - BAND[0]:.0%} of rows, where the effect depends on other columns. The "
            "ticks are quantiles of the training rows."
        )
        if len(self._columns) > effects.MOST_PANELS:
            note += (
                f" These are the {effects.MOST_PANELS} most important of {len(self._columns):,}."
            )
        figure = effects.effects(explained, self._data["target"], None, label)
        yield Chart("model-effects", "Effect of each column", note, figure)
        note = "Each column's share of the mean absolute Shapley values."
        figure = effects.importances(self._importances()[:_MOST_BARS])
        yield Chart("model-importances", "Importance", note, figure)

    def _importances(self) -> pd.Series:
        shares = effects.by_importance(self._explained)
        return shares[shares.index.isin(self._columns)]

    def _stability(self) -> Section:
        columns, sentences, notes = {}, [], []
        if self._explained.has_background:
            columns["importance (%)"] = 100 * self._importances()
        if count := len(self._tested):
            chosen = pd.Series(
                [c for run in self._tested for c in self._columns_of(run)], dtype=str
            )
            counts = chosen.value_counts().reindex(self._columns, fill_value=0)
            models = f"each of the {count} folds' models" if count > 1 else "the held-out model"
            sentences.append(_tally(f"chosen by {models} too", counts == count))
            if others := [name for name in chosen.unique() if name not in self._columns]:
                sentences.append(f"Chosen there but not here: {listing(others)}.")
            columns[f"chosen again, of {count}"] = counts
            notes.append("A held-out model is a whole search of its own, on fewer rows.")
        if len((reliance := self._study.review(self._run).reliance).rise):
            names = [self._data["columns"][column] for column in reliance.column]
            rises = pd.Series(reliance.rise).groupby(names, sort=False)
            n_folds, n_helped = rises.size().max(), rises.agg(lambda each: (each > 0).sum())
            sentences.append(
                _tally(f"of help in each of {n_folds} inner folds", n_helped == n_folds)
            )
            columns[f"inner folds helped, of {n_folds}"] = n_helped
            columns["rise in loss (%)"] = 100 * rises.mean()
            notes.append(
                "A column helps in an inner fold if shuffling it there raises the loss of the "
                "teacher that was trained on the other folds."
            )
        if not (sentences and self._columns):
            return Section("Stability", [])
        if count < 2:
            notes.append("With --folds 5, distevo fit repeats the whole search on five folds.")
        frame = pd.concat(columns, axis=1).rename_axis("column")
        formats = {name: ".1f" if "%" in name else COUNT for name in frame}
        table = Table("model-stability", "The model's columns", " ".join(notes), frame, formats)
        return Section("Stability", [table], [" ".join(sentences)])


def _tally(quality: str, has_it: pd.Series) -> str:
    if has_it.all():
        return f"Every column of the model was {quality}."
    return (
        f"Of the model's {counted(len(has_it), 'column')}, {has_it.sum():,} "
        f"{'was' if has_it.sum() == 1 else 'were'} {quality}, but not "
        f"{listing(has_it.index[~has_it])}."
    )
