"""A stored study, as tables and models."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from distevo.arrays import Arrays, columns_of, unflatten
from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.explanation.explained import EXPLAINING_TABLES, ExplainedModel
from distevo.export import Format, export
from distevo.forecasting.recursion import DEFAULT_LEVEL
from distevo.forecasting.series import Series
from distevo.network.model import Model
from distevo.reading import ReadOptions
from distevo.records.networks import MODEL_TABLES, model_of
from distevo.records.tables import ABSENT, Front, Record
from distevo.store.reader import Reader
from distevo.study.applying import DataFile, later_options, prediction_table
from distevo.study.choice import best_run, comparable_runs, predicts_means, selection_loss
from distevo.study.forecasts import TABLES, Forecasting

log = logging.getLogger(__name__)

_SPLIT = ["dataset", "method", "repeat", "fold"]
_COLUMNS = """dataset method config repeat fold train_loss validation_loss
test_accuracy test_balanced_accuracy test_log_loss test_auc test_rmse test_mae test_r2
persistence_rmse seasonal_naive_rmse autoregression_rmse coverage test_mase seasonal_naive_mase
connections hidden inputs_used features complexity generations evaluations cpu_seconds
model split_seed loss""".split()  # noqa: SIM905
_COUNTS = ["connections", "hidden", "generations", "evaluations"]
_ERRORS = ["test_accuracy", "test_rmse"]


def front_table(front: Front) -> pd.DataFrame:
    table = pd.DataFrame(front._asdict()).drop(columns=["links", "tolerance"])
    return table.dropna(axis=1, how="all").rename_axis("model")


def exported(model: Model, data: Mapping[str, Any], format: Format, **options: Any) -> str | bytes:
    """`distevo.export.export`, told what a stored job says of the model's data set."""
    missing = data["reading"].get("missing")
    return export(model, format, target=data["target"], missing=missing, **options)


class Study:
    """A results file: the runs that were committed when it was loaded.

    A method's `run` is a row of `runs`, by default the one that `pick` gives. Its `member` is a row
    of that run's `front`, by default the one whose results `runs` has.

    Parameters
    ----------
    path : str or path
        The output of `distevo run` or `distevo fit`, finished or not, or of an estimator's `save`.

    Examples
    --------
    >>> import distevo
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> distevo.EvoNetClassifier(random_state=0).fit(X, y).save("iris.h5")
    >>> study = distevo.load("iris.h5")
    >>> study.runs["method"].tolist()
    ['auto']
    >>> "#include <math.h>" in study.export("c")
    True
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._reader = Reader(self.path)
        header = self._reader.header
        self.job: dict[str, Any] = header["job"]
        """The resolved job: every variant's settings, and each data set's hash and columns."""
        self.environments: list[dict[str, str]] = header["environments"]
        self.failures: list[dict[str, Any]] = header["failures"]
        """Each distinct `traceback` of the latest launch, with the `runs` that it ended."""
        self.shard: dict[str, int] | None = header.get("shard")
        """For a shard: its `index`, the `count` of shards, and its number of `runs`."""
        self.is_saved_model = bool(header.get("is_saved_model"))
        """Whether an estimator's `save` wrote it."""
        self.is_merged = self._reader.is_merged
        """Whether the file holds the runs by itself, without a folder of parts."""

    @property
    def is_complete(self) -> bool:
        return len(self._reader) == self.job["runs"]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row a run, without the columns that apply to none. `chosen` marks the variant that a
        user would take from each split."""
        runs = pd.DataFrame({name: self._reader.column(name) for name in _COLUMNS})
        for name in _COUNTS:
            if (is_absent := runs[name] == ABSENT).any():
                runs[name] = runs[name].astype("Int64").mask(is_absent)
        # Format 1 does not name a run's loss, but its job does.
        unnamed = runs.loc[runs["loss"] == "", ["dataset", "method"]]
        runs.loc[unnamed.index, "loss"] = [self._loss_in_job(*pair) for pair in unnamed.to_numpy()]
        runs = runs.dropna(axis=1, how="all") if len(runs) else runs
        best = selection_loss(runs).groupby([runs[name] for name in _SPLIT]).idxmin()
        return runs.assign(chosen=runs.index.isin(best)).rename_axis("run")

    def _loss_in_job(self, dataset: str, method: str) -> str:
        data = self.job["data"][dataset]
        settings = next(iter(data["methods"][method].values()))
        loss = settings.get("loss") or ("cross-entropy" if data["classes"] else "mse")
        return f"{loss} {settings[loss]:g}" if loss in ("quantile", "huber") else loss

    def chosen(self) -> pd.DataFrame:
        """The `runs` that are chosen, each with what all the variants on its split cost."""
        runs = self.runs.copy()
        costs = runs.columns.intersection(["evaluations", "cpu_seconds"])
        runs[costs] = runs.groupby(_SPLIT)[costs].transform("sum", min_count=1)
        return runs[runs["chosen"]]

    def summary(self) -> pd.DataFrame:
        """A row for each data set and method: the means of `chosen` over the splits."""
        runs = self.chosen()
        splits = runs.groupby(["dataset", "method"])
        labels = ["config", "repeat", "fold", "model", "split_seed", "chosen"]
        summary = splits.mean(numeric_only=True).drop(columns=labels, errors="ignore").astype(float)
        summary = summary.join(splits[runs.columns.intersection(_ERRORS)].std().add_suffix("_sd"))
        summary.insert(0, "splits", splits.size())
        return summary.loc[[pair for pair in self._planned if pair in summary.index]]

    def progress(self) -> pd.DataFrame:
        """A row for each data set and method: its `runs`, and how many are `finished`."""
        finished = self.runs.value_counts(["dataset", "method"])
        rows = [(*pair, finished.get(pair, 0), runs) for pair, runs in self._planned.items()]
        return pd.DataFrame(rows, columns=["dataset", "method", "finished", "runs"])

    @property
    def _planned(self) -> dict[tuple[str, str], int]:
        return {
            (name, label): self.job["repeats"] * data["folds"] * len(variants)
            for name, data in self.job["data"].items()
            for label, variants in data["methods"].items()
        }

    def pick(self, run: int | None = None) -> int:
        """`run`, checked; by default the network with the least loss among those whose losses can
        be compared. In a file from `distevo fit`, that is among the runs on all rows."""
        if (count := len(self._reader)) == 0:
            raise InputError(f"{self.path} has no finished run yet. `distevo status` says more.")
        if run is not None and not 0 <= run < count:
            raise InputError(f"{self.path} has no run {run}. Its runs are 0 to {count - 1}.")
        return self._default_run if run is None else run

    @cached_property
    def _default_run(self) -> int:
        advice = "Choose a run with --run: `distevo show --csv` lists their numbers."
        if (runs := self.runs[self.runs["model"] != ABSENT]).empty:
            raise InputError(f"{self.path} has only baselines' runs, which keep no model.")
        if refit := self.job.get("refit"):
            if (runs := runs[runs["dataset"] == refit]).empty:
                raise InputError(f"{self.path} has no refit yet. Run `distevo fit` again.")
        elif len(self.job["data"]) > 1:
            raise InputError(f"{self.path} has several data sets. {advice}")
        if runs["loss"].nunique() > 1 and not predicts_means(runs).any():
            losses = listing(runs["loss"].unique())
            raise InputError(f"{self.path} has runs under different losses, {losses}. {advice}")
        places = {label: place for place, (_, label) in enumerate(self._planned)}
        runs = runs.sort_values("method", key=lambda labels: labels.map(places), kind="stable")
        best = best_run(runs)
        if len(comparable_runs(runs)) < len(runs):
            log.info(
                "Using run %d, of %r. Not all the runs' losses can be compared, so the job's first "
                "method decided which were. Choose another with --run.",
                *(best, runs["method"][best]),
            )
        return best

    def _pick_network(self, run: int | None) -> int:
        if self.runs["model"][run := self.pick(run)] == ABSENT:
            raise InputError(
                f"Run {run} is of the baseline {self.runs['method'][run]!r}, which keeps its "
                "scores but no model. Choose another run: `distevo show --csv` lists them."
            )
        return run

    def data_of(self, run: int | None = None) -> dict[str, Any]:
        """What the job says of a run's data set."""
        return self.job["data"][self.runs["dataset"][self.pick(run)]]

    def model(self, run: int | None = None, member: int | None = None) -> Model:
        """A member of a run's front; by default the one whose results `runs` gives."""
        record, member, data = self._stored(run, member, MODEL_TABLES)
        return model_of(record, member, data["columns"], data["levels"], data["classes"]).pruned()

    def explained(self, run: int | None = None, member: int | None = None) -> ExplainedModel:
        """That `model`, with what the run stored for its reasons, effects and intervals."""
        record, member, data = self._stored(run, member, EXPLAINING_TABLES)
        if data["series"]:
            raise InputError(
                f"{self.path} holds a model of a series, which has no reasons by row, and gets its "
                "intervals from `distevo forecast`. `distevo export` prints its formula."
            )
        return ExplainedModel(record, member, data)

    def _stored(
        self, run: int | None, member: int | None, tables: Sequence[str]
    ) -> tuple[Record, int, dict[str, Any]]:
        run = self._pick_network(run)
        record = self._record(run, tables)
        member = self.runs["model"][run] if member is None else member
        count = len(record.archive.train_loss)
        if not 0 <= member < count:
            raise InputError(f"Run {run} has no model {member}. Its front has 0 to {count - 1}.")
        return record, member, self.data_of(run)

    def export(
        self,
        format: Format = "text",
        run: int | None = None,
        member: int | None = None,
        **options: Any,
    ) -> str | bytes:
        """What `distevo export` writes. The `options` are its flags, such as `digits`."""
        if (series := options.pop("series", None)) is not None or self.data_of(run)["series"]:
            return self.forecasting(run, member).export(format, series, **options)
        return exported(self.model(run, member), self.data_of(run), format, **options)

    def front(self, run: int | None = None) -> pd.DataFrame:
        """A run's non-dominated networks, from the smallest to the most accurate."""
        return front_table(self._record(self._pick_network(run), ["archive"]).archive)

    def history(self, run: int | None = None) -> pd.DataFrame:
        """A run's best loss and size as its search went on."""
        return self._table(run, "history")

    def timings(self, run: int | None = None) -> pd.DataFrame:
        """Where and when each slice of a run's tasks was computed."""
        return self._table(run, "timings")

    def selected(self, run: int | None = None) -> list[str]:
        """The features that a run could use: for `tseafs`, those that its filter selected."""
        columns = self.data_of(run)["columns"]
        return [columns[column] for column in self._table(run, "selected")["column"]]

    def predictions(self, run: int | None = None) -> pd.DataFrame:
        """For each test row: its `label`, the `predicted` one, and any class's `p(CLASS)`."""
        test, classes = self._table(run, "test").set_index("row"), self.data_of(run)["classes"]
        if not classes:
            return test
        probabilities = self._table(run, "probabilities").to_numpy().reshape(-1, len(classes))
        each = {f"p({name})": column for name, column in zip(classes, probabilities.T, strict=True)}
        return test.map(lambda place: classes[int(place)]).assign(**each)

    def horizons(self, run: int | None = None) -> pd.DataFrame:
        """For a series, a row for each step ahead: test errors, and the 90% intervals' coverage."""
        return self._table(run, "horizons").set_index("step")

    def series(self, run: int | None = None) -> Series:
        """The end of the series that a run learnt from."""
        if not (tail := self.data_of(run).get("series")):
            raise InputError(
                f"{self.path} holds no model of a series. Use `distevo predict`, or train again "
                "with `lags` or `time`."
            )
        return Series.from_tail(tail)

    def forecasting(self, run: int | None = None, member: int | None = None) -> Forecasting:
        """A run's model of a series, with all that it takes to forecast."""
        model, _ = self.model(run, member), self.series(run)
        return Forecasting(model, self.data_of(run), self._record(self.pick(run), TABLES))

    def series_scores(self, run: int | None = None) -> pd.DataFrame:
        """For each of several series: its `mase`, that of seasonal naive, the 90% intervals'
        `coverage`, and whether it has its `own_formula`."""
        return self.forecasting(run).scores()

    def forecast(
        self,
        horizon: int,
        data: str | PathLike[str] | None = None,
        *,
        level: float = DEFAULT_LEVEL,
        run: int | None = None,
        member: int | None = None,
        options: ReadOptions | None = None,
        inputs: bool = False,
    ) -> pd.DataFrame:
        """The steps after the end of the training series, or of the file `data`, with intervals.
        With `inputs`, they have instead what a formula of smoothed inputs reads and corrects."""
        fitted, panel = self.forecasting(run, member), None
        if data is not None:
            panel = fitted.read(Path(data), later_options(fitted.data, options))[0]
        if inputs:
            return fitted.inputs(horizon, panel)
        if member not in (None, chosen := self.runs["model"][self.pick(run)]):
            log.warning("The intervals were calibrated for model %d, not this one.", chosen)
        return fitted.table(horizon, level, panel)

    def predict(
        self,
        data: str | PathLike[str],
        run: int | None = None,
        member: int | None = None,
        options: ReadOptions | None = None,
    ) -> pd.DataFrame:
        """For each row of a file, the `prediction` and then any class's probability. A series is
        predicted from the rows before in time. `options` replace those of the training file."""
        model, training = self.model(run, member), self.data_of(run)
        if not training["series"]:
            return DataFile(data, training, options).predict(model)
        fitted = self.forecasting(run, member)
        values = fitted.predict(*fitted.read(Path(data), later_options(training, options)))
        return prediction_table(model, values)

    def predict_interval(
        self,
        data: str | PathLike[str],
        run: int | None = None,
        member: int | None = None,
        options: ReadOptions | None = None,
        *,
        level: float = DEFAULT_LEVEL,
    ) -> pd.DataFrame:
        """For each row of a file, a regression's `prediction`, `lower` and `upper`."""
        explained = self.explained(run, member)
        return DataFile(data, self.data_of(run), options).intervals(explained, level)

    def explain(
        self,
        data: str | PathLike[str],
        run: int | None = None,
        member: int | None = None,
        options: ReadOptions | None = None,
        *,
        label: str | None = None,
        top: int | None = None,
        background: str | PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """For each row of a file, `base` and each column's Shapley value, or the `top` ones. With
        more than two classes and no `label`, each row's is its `prediction`, which comes first."""
        explained, training = self.explained(run, member), self.data_of(run)
        others = DataFile(background, training, options) if background else None
        return DataFile(data, training, options).reasons(explained, label, top, others)

    def records(self, runs: Iterable[int], names: Sequence[str]) -> list[Arrays]:
        """For each run, its share of the file's columns `names`, such as `history/best_loss`."""
        return self._reader.records(list(runs), names)

    def review(self, run: int) -> Record:
        """What a run of `distevo fit` measured for the report on its model."""
        return self._record(run, ["baselines", "coverage", "reliance"])

    def _record(self, run: int, tables: Sequence[str]) -> Record:
        return unflatten(Record, self._reader.record(run, tables))

    def _table(self, run: int | None, table: str) -> pd.DataFrame:
        return pd.DataFrame(columns_of(table, self._reader.record(self.pick(run), [table])))


def load(path: str | PathLike[str]) -> Study:
    """Open a results file, finished or not."""
    return Study(path)
