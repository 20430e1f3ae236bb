"""A member of a run's front, with what the run stored to explain it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.explanation.background import Background, has_background, stored_background
from distevo.explanation.intervals import Calibration
from distevo.explanation.shapley import Explainer
from distevo.explanation.terms import distinct
from distevo.network.model import Model
from distevo.records.networks import MODEL_TABLES, model_of
from distevo.records.tables import Record

EXPLAINING_TABLES = (*MODEL_TABLES, "background", "means", "noise", "errors")
"""What `ExplainedModel` reads."""


class ExplainedModel:
    """`data` is what a stored job says of the run's data set."""

    def __init__(self, record: Record, member: int, data: dict[str, Any]) -> None:
        self._record, self._number, self._data = record, member, data
        self._whole = self._member(member)
        self.model = self._whole.pruned()
        self.has_background = has_background(record, self.model)
        """Without one, rows are compared with a single typical row."""
        self.features = [c for c in data["columns"] if c != self._exposure]
        """The training columns, whether or not the model reads them."""

    @property
    def _exposure(self) -> str | None:
        target = self._whole.target
        return self._whole.columns[target.anchor] if target and target.anchor != NO_ANCHOR else None

    def _member(self, member: int) -> Model:
        data = self._data
        return model_of(self._record, member, data["columns"], data["levels"], data["classes"])

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.model, stored_background(self._record, self._whole))

    def _by_feature(self, values: Values) -> Values:
        """Rows for the model's columns, spread over all the features."""
        spread = np.zeros((len(self.features), *values.shape[1:]))
        places = {name: place for place, name in enumerate(self.features)}
        for name, row in zip(self.model.columns, values, strict=True):
            if name in places:
                spread[places[name]] = row
        return spread

    def reasons(
        self, table: Table, label: str | Rows | None, background: Table | None = None
    ) -> pd.DataFrame:
        """`base`, and each feature's Shapley value. The `label` may be a place among the classes
        for each row."""
        if background is None:
            explainer = self.explainer
        else:
            explainer = Explainer(self.model, Background.of_rows(self.model, background))
        base: Values | float
        if isinstance(label, np.ndarray):
            base, values = np.zeros(table.n_rows), np.zeros(table.values.shape)
            for place in np.unique(label):
                name, own = self.model.classes[place], label == place
                rows = Table(table.names, table.levels, table.values.compress(own, axis=1))
                base[own], values[:, own] = explainer.base(name), explainer.values(rows, [name])[0]
        else:
            base, values = explainer.base(label), explainer.values(table, [label])[0]
        names = distinct(["base", *self.features])[1:]
        frame = pd.DataFrame(self._by_feature(values).T, columns=names, copy=False)
        frame.insert(0, "base", base)
        return frame

    @cached_property
    def importances(self) -> Values:
        """Each feature's share of the mean absolute Shapley values."""
        sizes = self._by_feature(self.explainer.importances())
        return sizes / (sizes.sum() or 1)

    @cached_property
    def _calibration(self) -> Calibration:
        if self.model.target is None:
            raise InputError("a model of classes has probabilities, and no prediction intervals.")
        if len((errors := self._record.errors).model) == 0:
            raise InputError(
                "this model was fitted before distevo 0.2, without intervals. Refit it."
            )
        return Calibration(self._member(errors.model[0]), self._record.noise, errors)

    @property
    def interval_columns(self) -> list[str]:
        """What `intervals` needs. The noise may follow a column that the model does not read."""
        needed = {*self.model.columns, *self._calibration.columns}
        return [name for name in self._whole.columns if name in needed]

    def intervals(self, table: Table, predictions: Values, level: float) -> pd.DataFrame:
        """Any member gets the interval of the one that was calibrated, which holds the target as
        often whoever predicts. It is widened to take in the member's `predictions`."""
        calibration, rows = self._calibration, np.arange(table.n_rows)
        is_calibrated = self._number == self._record.errors.model[0]
        lower, upper = calibration.ends(table, rows, level, predictions if is_calibrated else None)
        ends = {"lower": np.minimum(lower, predictions), "upper": np.maximum(upper, predictions)}
        return pd.DataFrame({"prediction": predictions, **ends})


def strongest(reasons: pd.DataFrame, count: int, features: Sequence[str]) -> pd.DataFrame:
    """For each row of `reasons`, the features with the largest Shapley values of either sign. A
    value of zero is no reason, and has no name."""
    values, names, columns = reasons.to_numpy()[:, 1:], [*features, ""], {}
    # Most features of a wide table are not read, and need no sorting.
    kept = np.argsort(~values.any(axis=0), kind="stable")[: max(count, values.any(axis=0).sum())]
    order = kept[np.argsort(-np.abs(values[:, kept]), axis=1, kind="stable")[:, :count]]
    for rank, places in enumerate(order.T, 1):
        sizes = values[np.arange(len(values)), places]
        columns[f"reason_{rank}"] = pd.Categorical.from_codes(
            np.where(sizes == 0, len(features), places), names
        )
        columns[f"effect_{rank}"] = sizes
    return pd.DataFrame(columns)
