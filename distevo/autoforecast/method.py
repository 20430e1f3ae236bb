"""The plan: smooth every series, and add a shared correction, or a series' own network of lags,
only where a backtest shows that it is better."""

from typing import Any, Self

import numpy as np

from distevo.autoforecast.conclusion import Choice, concluded
from distevo.autoforecast.nesting import nested
from distevo.autoforecast.own import FitOwn, Own, Rival, own_network
from distevo.autoforecast.screening import Screen
from distevo.autoforecast.shared import Judge, Outline, Survey
from distevo.autoforecast.tasks import Search, on_all_rows, shares
from distevo.autoforecast.views import Forecastable, SharedRows, rows_of
from distevo.errors import InputError
from distevo.forecasting.backtest import Verdict
from distevo.forecasting.dataset import PanelDataset, SeriesDataset
from distevo.forecasting.lagging import too_few_windows
from distevo.forecasting.series import SeriesOptions
from distevo.methods.auto.method import Auto
from distevo.methods.base import Method, Run, Steps
from distevo.methods.tasks import alone, side_by_side
from distevo.records.tables import Record
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

_SHARED_ROWS, _SHARED_CONNECTIONS = 12_000, 12
"""A larger formula fits what all series did for a while, and forecasts worse."""
_BRISK = 0.3
"""The share of the effort that the shared formula gets, and each of many series' own."""
_MOST_OWN = 200
_SIGNED_LOSSES = (None, "mae", "mse", "huber", "quantile")
_COST_OF_A_VALUE = 20_000


def for_dataset(method: Method, dataset: Dataset, options: SeriesOptions) -> Method:
    """The method as it runs on this data set."""
    if isinstance(method, Auto) and isinstance(dataset, Forecastable):
        asks_for_lags = options.lags or options.trend != "auto" or method.link != "auto"
        is_plain = not (
            asks_for_lags or method.loss or method.ensemble or method.monotone_constraints
        )
        kind = AutoForecast if is_plain or isinstance(dataset, PanelDataset) else AutoOfLags
        return kind.model_construct(**dict(method))
    if isinstance(dataset, PanelDataset):
        raise InputError(
            f"it holds {len(dataset.panel):,} series, and {method.name!r} learns one at a time. "
            "Use `auto`, or give each series a file."
        )
    if isinstance(dataset, SeriesDataset) and (fault := too_few_windows(dataset.series)):
        raise InputError(fault)
    return method


class AutoForecast(Auto):
    """It has the settings of `auto`, and stands in for it on series."""

    @property
    def n_tasks(self) -> int:
        return 3 * super().n_tasks

    def check(self, dataset: Dataset, split: Split) -> None:
        assert isinstance(dataset, Forecastable)
        rows_of(dataset, split)
        if self.monotone_constraints:
            raise InputError("many series cannot keep to `monotone_constraints`. Leave it out.")
        if self.loss not in _SIGNED_LOSSES or self.link == "log":
            raise InputError(
                "many series share a correction that has either sign, so they take no log `link`, "
                f"and the `loss` can only be {', '.join(filter(None, _SIGNED_LOSSES))}."
            )

    def cost(self, dataset: Dataset) -> float:
        assert isinstance(dataset, Forecastable)
        searches = 3 * super().cost(dataset)
        return searches + _COST_OF_A_VALUE * dataset.panel.series.variables.n_rows

    def minimal(self) -> Self:
        return Auto(name=self.name).minimal()  # type: ignore[return-value]

    def _search(self, share: float = 1.0, **changes: Any) -> Search:
        effort = max(0.01, share * self.effort)
        return Search.model_construct(**dict(self)).model_copy(update={"effort": effort} | changes)

    def run_tasks(self, run: Run) -> Steps[Record]:
        rows = SharedRows(run.split, round(_SHARED_ROWS * max(1, self.effort**0.5)))
        outline = yield from alone(Survey(run.split, rows))
        loss = self.loss or ("mse" if outline.is_sparse else "mae")
        most = self.max_connections or _SHARED_CONNECTIONS + 2 * min(outline.n_inputs, 6)
        search = self._search(
            _BRISK, loss=loss, link="identity", max_connections=None if self.ensemble else most
        )
        inner, power = on_all_rows(run), 2 if loss == "mse" else 1
        trial = shared = None
        if outline.can_share:
            trial = yield from nested(search.run_tasks(inner), rows, "shared trial")
        # A loss that the user names asks for the correction itself, which may be a quantile's.
        verdict: Verdict = yield from alone(Judge(run.split, trial, power, bool(self.loss)))
        if verdict.trust:
            rows = SharedRows(run.split, rows.n_rows, verdict.trust)
            shared = yield from nested(search.run_tasks(inner), rows, "shared")
        own = yield from self._own_networks(run, outline, Rival(trial, verdict.trust, power))
        searches = [each.runs for each in (trial, shared) if each] + list(own.values())
        records = {member: each.record for member, each in own.items() if each.record}
        choice = Choice(shared, verdict.intervals, records, verdict.error)
        evaluations = sum(each.evaluations for each in searches)
        return (yield from concluded(run, choice, outline.n_series, loss, evaluations))

    def _own_networks(self, run: Run, outline: Outline, rival: Rival) -> Steps[dict[int, Own]]:
        screens = [Screen(run.split, s, f"screen {s.start}") for s in shares(outline.n_series)]
        candidates = yield from side_by_side(screens)
        members, promise = map(np.concatenate, zip(*candidates, strict=True))
        ranked = members[np.argsort(promise, kind="stable")]
        if not (best := sorted(ranked[: self.scaled(_MOST_OWN)].tolist())):
            return {}
        if not outline.is_panel:
            return {0: (yield from own_network(self._search(), run, 0, rival, False))}
        search = self._search(_BRISK)
        fits = [FitOwn(run.split, search, run, n, rival, f"series {n}") for n in best]
        return dict(zip(best, (yield from side_by_side(fits)), strict=True))


class AutoOfLags(AutoForecast):
    """For one series, when the settings describe a network of lags."""

    def check(self, dataset: Dataset, split: Split) -> None:
        assert isinstance(dataset, SeriesDataset)
        if fault := too_few_windows(dataset.series):
            raise InputError(fault)
        Auto.check(self, dataset, split)

    def run_tasks(self, run: Run) -> Steps[Record]:
        record, evaluations = yield from own_network(self._search(), run, 0, None, False)
        assert record is not None
        choice = Choice(None, record.intervals, {0: record})
        return (yield from concluded(run, choice, 1, record.runs.loss, evaluations))
