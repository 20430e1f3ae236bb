"""A stored study, as tables and models."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distevo.errors import InputError
from distevo.methods.record import columns_of, model_of
from distevo.network.model import Model
from distevo.store.reader import Reader

_SPLIT = ["dataset", "method", "repeat", "fold"]
_COLUMNS = """dataset method config repeat fold train_loss test_accuracy test_balanced_accuracy
test_log_loss test_auc connections hidden inputs_used features generations evaluations cpu_seconds
model split_seed""".split()  # noqa: SIM905


class Study:
    """The runs that were committed when it was loaded. A run is named by its row in `runs`."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._reader = Reader(self.path)
        header = self._reader.header
        self.job: dict[str, Any] = header["job"]
        """The resolved job: every variant's settings, and each data set's hash and columns."""
        self.environments: list[dict[str, str]] = header["environments"]
        self.failures: list[dict[str, Any]] = header["failures"]
        """Each distinct `traceback` of the latest launch, with the `runs` that it ended."""

    @property
    def is_complete(self) -> bool:
        return len(self._reader) == self.job["runs"]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row a run. `chosen` marks the variant that a user would take from each split."""
        runs = pd.DataFrame({name: self._reader.column(name) for name in _COLUMNS})
        runs["chosen"] = runs.index.isin(runs.groupby(_SPLIT)["train_loss"].idxmin())
        return runs.rename_axis("run")

    def summary(self) -> pd.DataFrame:
        """A row for each data set and method: means over splits of the chosen variants, and of
        what all the variants cost together."""
        runs = self.runs.copy()
        costs = ["evaluations", "cpu_seconds"]
        runs[costs] = runs.groupby(_SPLIT)[costs].transform("sum")
        means = ["train_loss", "connections", "inputs_used", *costs]
        summary = (
            runs[runs["chosen"]]
            .groupby(["dataset", "method"])
            .agg(
                splits=("repeat", "size"),
                test_accuracy=("test_accuracy", "mean"),
                test_accuracy_sd=("test_accuracy", "std"),
                **{name: (name, "mean") for name in means},
            )
        )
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
        """`run`, checked; by default the run with the least training loss."""
        if (count := len(self._reader)) == 0:
            raise InputError(f"{self.path} has no finished run yet. `distevo status` says more.")
        if run is None:
            if len(self.job["data"]) > 1:
                raise InputError(
                    f"{self.path} has several data sets. Choose a run with --run: "
                    "`distevo show --csv` lists their numbers."
                )
            return int(self.runs["train_loss"].idxmin())
        if not 0 <= run < count:
            raise InputError(f"{self.path} has no run {run}. Its runs are 0 to {count - 1}.")
        return run

    def data_of(self, run: int | None = None) -> dict[str, Any]:
        """What the job says of a run's data set."""
        return self.job["data"][self.runs["dataset"][self.pick(run)]]

    def model(self, run: int | None = None, member: int | None = None) -> Model:
        """A member of a run's front; by default the one whose results `runs` gives."""
        run = self.pick(run)
        record = self._reader.record(run, ("archive", "units", "links", "inputs", "classes"))
        member = self.runs["model"][run] if member is None else member
        if not 0 <= member < (count := len(record["archive/train_loss"])):
            raise InputError(f"Run {run} has no model {member}. Its front has 0 to {count - 1}.")
        data = self.data_of(run)
        return model_of(record, member, data["columns"], data["levels"], data["classes"]).pruned()

    def front(self, run: int | None = None) -> pd.DataFrame:
        """A run's non-dominated networks, from the smallest to the most accurate."""
        return self._table(run, "archive").rename_axis("model")

    def history(self, run: int | None = None) -> pd.DataFrame:
        return self._table(run, "history")

    def timings(self, run: int | None = None) -> pd.DataFrame:
        return self._table(run, "timings")

    def selected(self, run: int | None = None) -> list[str]:
        """The features that a run could use: for `tseafs`, those that its filter selected."""
        columns = self.data_of(run)["columns"]
        return [columns[column] for column in self._table(run, "selected")["column"]]

    def predictions(self, run: int | None = None) -> pd.DataFrame:
        """A row for each test row: its class, the predicted one, and `p(CLASS)` for each class."""
        test, classes = self._table(run, "test"), np.array(self.data_of(run)["classes"])
        probabilities = self._table(run, "probabilities").to_numpy().reshape(-1, len(classes))
        named = {"label": classes[test["label"]], "predicted": classes[test["predicted"]]}
        each = {f"p({name})": column for name, column in zip(classes, probabilities.T, strict=True)}
        return pd.DataFrame(named | each, index=test["row"])

    def _table(self, run: int | None, table: str) -> pd.DataFrame:
        return pd.DataFrame(columns_of(table, self._reader.record(self.pick(run), [table])))


def load(path: str | PathLike[str]) -> Study:
    """Open a results file, finished or not."""
    return Study(path)
