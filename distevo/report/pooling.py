"""The results of several files as one table, in which equal names mean equal data and splits."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from distevo.arrays import Arrays
from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.records.tables import ABSENT
from distevo.report.datasets import ACCURACY, KEYS, RMSE, UNPAIRED, DatasetInfo
from distevo.study.results import Study

_MEASURES = """test_accuracy test_balanced_accuracy test_auc test_rmse train_loss
validation_loss connections inputs_used evaluations cpu_seconds persistence_rmse seasonal_naive_rmse
autoregression_rmse coverage test_mase seasonal_naive_mase""".split()  # noqa: SIM905
_RECORDED = """history/generation history/evaluations history/best_loss archive/links
links/source inputs/column inputs/anchor inputs/times""".split()  # noqa: SIM905


class PooledResults:
    def __init__(self, results: Sequence[Path], outside: Sequence[Path]) -> None:
        if not results:
            raise InputError("a report needs at least one results file.")
        results, outside = _distinct(results), _distinct(outside)
        self.studies = [Study(path) for path in results]
        self.paths = [*results, *outside]
        are_distinct = len({path.name for path in self.paths}) == len(self.paths)
        self.sources = [path.name if are_distinct else str(path) for path in self.paths]
        """What each of `paths` is called. The `source` of a score is a place in this list."""
        self.datasets = self._datasets()
        self.notes: list[str] = []
        tables = [*map(_scores_of, self.studies), *map(self._read_outside, outside)]
        scores = pd.concat([t.assign(source=n) for n, t in enumerate(tables)], ignore_index=True)
        scores = scores.fillna(dict.fromkeys(("run", "model"), ABSENT))
        scores = scores.astype(dict.fromkeys(("run", "model", "repeat", "fold"), int))
        self.scores = scores.assign(label=scores["method"], method=self._distinct_names(scores))
        """A row for each of the `KEYS`, from the variant that was chosen without test data. Its
        method's name in its own file is its `label`."""
        self.methods: list[str] = list(self.scores["method"].unique())
        self.by_dataset: dict[str, pd.DataFrame] = dict(
            list(self.scores.groupby("dataset", sort=False))
        )

    def _datasets(self) -> dict[str, DatasetInfo]:
        datasets: dict[str, DatasetInfo] = {}
        first_files: dict[str, Path] = {}
        for study in self.studies:
            for name, data in study.job["data"].items():
                dataset = DatasetInfo(name, data, study.job["seed"], study.job["repeats"])
                first, home = (
                    datasets.setdefault(name, dataset),
                    first_files.setdefault(name, study.path),
                )
                if difference := first.difference_from(dataset):
                    raise InputError(
                        f"{home} and {study.path} have {difference} for {name!r}, so their results "
                        "cannot be paired. Report on each file alone, or give one data set "
                        "another `name`."
                    )
                first.repeats = max(first.repeats, dataset.repeats)
        return datasets

    def _read_outside(self, path: Path) -> pd.DataFrame:
        from distevo.report.outside import read_outside  # Arrow is slow to load

        rows, unknown = read_outside(path, self.datasets)
        pairing = (
            "means with no splits, so they are compared across data sets but not within one"
            if (rows["repeat"] == UNPAIRED).all()
            else "taken to be from the same splits, which cannot be checked"
        )
        self.notes.append(f"The results in {path.name} are {pairing}.")
        if unknown:
            self.notes.append(f"Left out, as only {path.name} has them: {listing(unknown)}.")
        return rows

    def _distinct_names(self, scores: pd.DataFrame) -> pd.Series:
        """A method that several files have on the same data set gets its file's name added."""
        clashes = scores.groupby(["dataset", "method"])["source"].transform("nunique") > 1
        methods, is_shared = scores["method"], scores["method"].isin(scores["method"][clashes])
        pairs = zip(methods, scores["source"], strict=True)
        return methods.mask(is_shared, [f"{name} ({self.sources[n]})" for name, n in pairs])

    @cached_property
    def records(self) -> dict[int, Arrays]:
        """The history and the links of each row of `scores` that is a network's."""
        records: dict[int, Arrays] = {}
        for source, rows in self.scores[self.scores["model"] != ABSENT].groupby("source"):
            read = self.studies[source].records(rows["run"], _RECORDED)
            records.update(zip(rows.index, read, strict=True))
        return records

    def test_labels(self, score: pd.Series) -> pd.Series:
        """By row."""
        return self.studies[score["source"]].predictions(score["run"])["label"]


def _distinct(paths: Sequence[Path]) -> list[Path]:
    return list({path.resolve(): path for path in paths}.values())


def _scores_of(study: Study) -> pd.DataFrame:
    """The scores of the chosen runs, in the job's order."""
    runs = study.progress()[["dataset", "method"]].merge(study.chosen().reset_index())
    scores = runs[[*KEYS, "run", "model", "loss"]].join(
        runs.reindex(columns=_MEASURES).astype(float)
    )
    return scores.assign(score=scores[ACCURACY.column].fillna(scores[RMSE.column]))
