"""Forecasts from a stored run, of whichever kind its model is."""

import logging
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.export import Format, export
from distevo.export.notation import printable
from distevo.forecasting.forecaster import Forecaster, input_table
from distevo.forecasting.formulas import own_records, picked_model
from distevo.forecasting.glossary import explanation
from distevo.forecasting.outlook import CORRECTION
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.prediction import forecast_table, predict_steps, variables_used
from distevo.forecasting.recursion import DEFAULT_LEVEL, interval_ends, widths_at
from distevo.forecasting.series import TARGET, Series
from distevo.network.model import Model
from distevo.reading import ReadOptions
from distevo.records.tables import Record

log = logging.getLogger(__name__)

TABLES = ("intervals", "corridor", "series", "past", "formulas")
"""What `Forecasting` needs of a run's record."""

_COMMENT_MARKS = {"python": "# ", "c": "// ", "sql": "-- ", "latex": "% "}
_WIDTH = 80


@dataclass(frozen=True, eq=False)
class Forecasting:
    """The model is a network of lags, or else a correction of smoothed forecasts."""

    model: Model
    data: Mapping[str, Any]
    """What the job says of the data set."""
    record: Record

    @property
    def is_smoothed(self) -> bool:
        return self.record.corridor is None

    @cached_property
    def stored(self) -> Panel:
        """The ends of the training series."""
        tail = Series.from_tail(self.data["series"])
        return Panel.stored(tail, self.record) if self.is_smoothed else Panel.of(tail)

    @cached_property
    def forecaster(self) -> Forecaster:
        own = own_records(self.record.formulas, self.stored)
        return Forecaster(self.model, self.record.intervals, own)

    def table(self, horizon: int, level: float, panel: Panel | None = None) -> pd.DataFrame:
        panel = panel or self.stored
        if self.is_smoothed:
            return self.forecaster.table(panel, horizon, level)
        return forecast_table(self.model, panel.series, self.record, horizon, level)

    def inputs(self, horizon: int, panel: Panel | None = None) -> pd.DataFrame:
        if not self.is_smoothed:
            raise InputError("the model reads plain lags, so it has no smoothed inputs to write.")
        return input_table(panel or self.stored, horizon)

    def predict(self, panel: Panel, rows: Origins) -> Values:
        if self.is_smoothed:
            return self.forecaster.predict(panel, rows)
        return predict_steps(self.model, panel.series, rows.step, self.record)

    def one_step_intervals(self, predicted: pd.Series) -> tuple[Values, Values]:
        """Around one series' predictions, which are indexed by their steps from its last value."""
        if self.is_smoothed:
            steps = np.maximum(self.stored.ends.step + predicted.index.to_numpy() - 1, 1)
            found = self.forecaster.from_origins(self.stored, Origins(0 * steps, steps), 1)
            lower, upper = predicted.to_numpy() + (found[1:] - found.forecast)
        else:
            widths = widths_at(self.record.intervals, DEFAULT_LEVEL)
            lower, upper = interval_ends(predicted.to_numpy()[None], widths, self.model)
        return lower[0], upper[0]

    def read(self, path: Path, options: ReadOptions) -> tuple[Panel, Origins]:
        """The series of a later file, and where each of its rows is."""
        from distevo.reading.series import read_later, read_later_panel  # Arrow is slow to load.

        series, ignored = self.stored.series, self.data["ignored"]
        if not self.is_smoothed:
            needed = variables_used(self.model, series)
        else:
            needed = {n for v, n in enumerate(series.variables.names) if v not in series.fixed}
        if series.by:
            return read_later_panel(path, self.stored, options, ignored, needed)
        later, steps = read_later(
            path, self.stored.member(0), options, ignored, needed, self.is_smoothed
        )
        return Panel.of(later), Origins(np.zeros_like(steps), steps)

    def scores(self) -> pd.DataFrame:
        """A row for each series, in the order of the file."""
        members, by = self.stored.members, self.stored.series.by
        if not by:
            raise InputError("the model is of one series, so there are no scores for each.")
        table = pd.DataFrame(
            {name: getattr(members, name) for name in ("mase", "seasonal_naive_mase", "coverage")},
            self.stored.keys().set_index(list(by)).index,
        )
        is_own = np.isin(np.arange(len(table)), self.record.formulas.series)
        return table.assign(own_formula=is_own).iloc[np.argsort(members.place, kind="stable")]

    def export(self, format: Format, series: Any = None, **options: Any) -> str | bytes:
        """The shared formula with a glossary of its inputs or, for a `series` that has one, its
        own. A series is named by its cells, or by those joined with commas."""
        shape, missing = Series.from_tail(self.data["series"]), self.data["reading"].get("missing")
        target = f"{shape.variables.names[TARGET]}[t]"
        model = self.model if series is None else self._own_model(series)
        if model is not self.model or not self.is_smoothed:
            return export(model, format, target=target, missing=missing, **options)
        content = export(model, format, target=CORRECTION, missing=missing, **options)
        if format == "text" and not model.n_connections:
            content = f"{CORRECTION} = 0, as no network did better in a backtest\n"
        if format not in ("text", "latex"):
            log.warning(
                "This computes only the correction to a smoothed forecast, from the columns of "
                "`distevo forecast --inputs`. For a formula of plain lags, train with `lags`."
            )
        # A program's comments get none of the user's text.
        head, *notes = explanation(
            printable(target) if format == "text" else "forecast", model.columns, shape
        )
        if n_own := len(self.record.formulas.series):
            notes.append(f"{n_own:,} series have a formula of their own, which --series exports.")
        return _annotated(content, format, head, notes)

    def _own_model(self, series: Any) -> Model:
        cells = series if isinstance(series, tuple | list) else [series]
        wanted, panel = ",".join(map(str, cells)).replace(", ", ","), self.stored
        names = [panel.name(number).replace(", ", ",") for number in range(len(panel))]
        if not panel.series.by or wanted not in names:
            raise InputError(f"there is no series {wanted!r}. `distevo show --series` lists them.")
        own = self.forecaster.own.get(panel.members.name[names.index(wanted)])
        return self.model if own is None else picked_model(own, panel.series)


def overview(scores: pd.DataFrame, n_worst: int) -> pd.DataFrame:
    """From `Forecasting.scores`: the means of all the series, and then the worst by MASE."""
    worst = scores.dropna(subset="mase").nlargest(n_worst, "mase")
    names = [", ".join(key) if isinstance(key, tuple) else key for key in worst.index]
    overall = [*scores.iloc[:, :3].mean(), scores["own_formula"].sum()]
    table = pd.DataFrame(
        np.vstack([overall, worst.to_numpy(float)]),
        pd.Index([f"all {len(scores):,}", *names], name="series"),
        ["MASE", "seasonal naive", "90% cover", "own formulas"],
    )
    return table * [1, 1, 100, 1]


def _annotated(content: str | bytes, format: Format, head: str, notes: list[str]) -> str | bytes:
    lines = [
        line for note in notes for line in textwrap.wrap(note, _WIDTH, subsequent_indent="    ")
    ]
    if format == "onnx":
        import onnx

        graph = onnx.load_from_string(content)
        graph.doc_string = "\n".join([graph.doc_string, head, *notes]).strip()
        return graph.SerializeToString()
    if isinstance(content, bytes):
        return content
    if format == "text":
        return "\n".join([head, content, *lines, ""])
    return "".join(f"{_COMMENT_MARKS[format]}{line}\n" for line in (head, *lines)) + "\n" + content
