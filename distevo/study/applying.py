"""A stored model of a table, applied to the rows of a file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from distevo.data.categories import UNSEEN, match_words
from distevo.data.table import Rows, Table, Values
from distevo.explanation.explained import ExplainedModel, strongest
from distevo.network.model import Model, bound_notice
from distevo.reading import ReadOptions

log = logging.getLogger(__name__)


def later_options(training: Mapping[str, Any], changes: ReadOptions | None) -> ReadOptions:
    """The options of the training file, but for those that `changes` sets."""
    return ReadOptions(
        **training["reading"] | (changes.model_dump(exclude_unset=True) if changes else {})
    )


def _with_classes(table: pd.DataFrame, places: Rows, classes: Sequence[str]) -> pd.DataFrame:
    table.insert(0, "prediction", pd.Categorical.from_codes(places, classes), allow_duplicates=True)
    return table


def prediction_table(model: Model, values: Values) -> pd.DataFrame:
    if not model.classes:
        return pd.DataFrame({"prediction": values})
    probabilities = pd.DataFrame(values, columns=model.classes)
    return _with_classes(probabilities, values.argmax(axis=1), model.classes)


@dataclass(frozen=True)
class DataFile:
    """A file of rows. `training` is what the job says of the data set that it follows."""

    path: str | PathLike[str]
    training: Mapping[str, Any]
    changes: ReadOptions | None

    def read(self, columns: Sequence[str]) -> Table:
        from distevo.reading import read_features  # Arrow is slow to load.

        training = self.training
        levels = dict(zip(training["columns"], training["levels"], strict=True))
        needed = {name: levels[name] and tuple(levels[name]) for name in columns}
        others = {"target": training["target"], "ignored": training["ignored"]}
        options = later_options(training, self.changes)
        return read_features(Path(self.path), needed, options, training["columns"], **others)

    def predict(self, model: Model) -> pd.DataFrame:
        return prediction_table(model, self._evaluate(model, self.read(model.columns)))

    def intervals(self, explained: ExplainedModel, level: float) -> pd.DataFrame:
        rows, model = self.read(explained.interval_columns), explained.model
        return explained.intervals(rows, self._evaluate(model, rows.select(model.columns)), level)

    def reasons(
        self,
        explained: ExplainedModel,
        label: str | None,
        top: int | None,
        background: "DataFile | None",
    ) -> pd.DataFrame:
        model = explained.model
        rows = self.read(model.columns)
        others = background.read(model.columns) if background else None
        if others is None and not explained.has_background:
            log.warning(
                "This run has no summary of its training rows, so rows are compared with one "
                "typical row. --background names a file to compare with."
            )
        if label is None and len(model.classes) == 2:
            log.info("The score is the log-odds of %r.", model.classes[1])
        if label is not None and (place := match_words([label], model.classes, ())[0]) != UNSEEN:
            label = model.classes[int(place)]
        is_own = label is None and len(model.classes) > 2
        likeliest = model.predict(rows).argmax(axis=1) if is_own else None
        table = explained.reasons(rows, label if likeliest is None else likeliest, others)
        table = table if top is None else strongest(table, top, explained.features)
        return table if likeliest is None else _with_classes(table, likeliest, model.classes)

    def _evaluate(self, model: Model, rows: Table) -> Values:
        values, met_bound = model.evaluate(rows)
        if met_bound.any():
            log.warning("%s: %s", self.path, bound_notice(met_bound))
        return values
