"""One model from one data set, with no job file: what `distevo fit` and the estimators share."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from distevo.arrays import Arrays, columns_of, flatten, unflatten
from distevo.errors import DamagedFile, InputError
from distevo.methods.base import Method
from distevo.methods.baselines import BASELINES
from distevo.methods.catalogue import METHODS
from distevo.network.model import Model
from distevo.reading import ReadOptions
from distevo.records.networks import model_of
from distevo.records.schema import ADDED_IN_FORMAT_2, first_column
from distevo.records.tables import Record
from distevo.runtime.memory import run_in_memory
from distevo.runtime.warmup import Environment, environment
from distevo.store.files import committed_files, committing
from distevo.store.format import write_header, write_records
from distevo.store.merge import merge_archives
from distevo.store.reader import Reader
from distevo.study.choice import best_run
from distevo.study.design import Design
from distevo.study.job import Job, Repetition, Source, make_method, name_of, with_user_loss
from distevo.study.results import front_table
from distevo.study.validation import blaming
from distevo.training.dataset import Dataset
from distevo.training.splits import Splitting

_ALL_ROWS = Splitting(test_size=0)


def method_with(name: str, settings: Mapping[str, Any]) -> Method:
    """A setting that is None is left at the method's default."""
    if name in BASELINES:
        raise InputError(
            f"{name!r} is a baseline for comparisons in a job file, and leaves no model. Choose "
            f"from {', '.join(other for other in METHODS if other not in BASELINES)}."
        )
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given if name in METHODS else ():
        owners = [other for other, method in METHODS.items() if key in method.model_fields]
        if owners and name not in owners:
            raise InputError(
                f"the method {name!r} has no setting `{key}`. Leave it out, or choose a method "
                f"that has: {', '.join(owners)}."
            )
    with blaming(f"the method {name!r}"):
        return make_method(with_user_loss(given | {"name": name}, [Path()]))


def _sole_job(path: str | Path, options: ReadOptions, method: Method, seed: int) -> Job:
    with blaming("the seed"):
        Repetition(seed=seed)
    methods = {method.label or method.default_label: method.variants()}
    built_in = frozenset(methods if method.vary is None else ())
    return Job(seed, 1, {name_of(path): Source(path, None, options, _ALL_ROWS, methods, built_in)})


def refitting_design(
    path: str | Path,
    test: Path | None,
    options: ReadOptions,
    method: Method,
    seed: int,
    held_out: Splitting,
) -> Design:
    """Two sources from one data set: a split that is tested, and all the rows."""
    from distevo.reading import read_dataset  # Arrow is slow to load.

    ((name, whole),) = _sole_job(path, options, method, seed).sources.items()
    dataset, refit = read_dataset(path, options, test, seed), f"{name} (all rows)"
    is_tested = held_out.test_size or dataset.n_given_test
    sources = {name: replace(whole, splitting=held_out)} if is_tested else {}
    datasets = {name: dataset, refit: replace(dataset, n_given_test=0)}
    return Design(Job(seed, 1, sources | {refit: whole}, refit), datasets)


@dataclass(frozen=True, eq=False)
class Fit:
    """One run in memory, with all that a results file would say of it."""

    job: dict[str, Any]
    record: Arrays
    """As it would be stored, so that a pickle holds nothing that a later release could lack."""
    environment: Environment

    @classmethod
    def of(
        cls, dataset: Dataset, options: ReadOptions, method: Method, seed: int, n_threads: int
    ) -> Self:
        """Train on all rows, and keep the variant that a results file would default to."""
        design = Design(_sole_job("data", options, method, seed), {"data": dataset})
        records = run_in_memory(design.graphs(), n_threads)
        records.sort(key=lambda record: record["runs/variant"])
        runs = pd.DataFrame([columns_of("runs", record) for record in records])
        record, data = records[best_run(runs)], design.description["data"]["data"]
        label, config = record["runs/method"], record["runs/config"]
        data["methods"] = {label: {config: data["methods"][label][config]}}
        return cls(design.description | {"runs": 1}, record | {"runs/variant": 0}, environment())

    @property
    def data(self) -> dict[str, Any]:
        return self.job["data"]["data"]

    @property
    def tables(self) -> Record:
        return unflatten(Record, self.record)

    def front(self) -> pd.DataFrame:
        return front_table(self.tables.archive)

    def model(self) -> Model:
        tables, names = self.tables, (self.data[key] for key in ("columns", "levels", "classes"))
        return model_of(tables, tables.runs.model, *names).pruned()

    def choosing(self, member: int) -> Self:
        """The same run, with another member of its front as its model."""
        tables = self.tables
        if member not in range(count := len(tables.archive.train_loss)):
            raise InputError(f"there is no model {member!r}. The front has 0 to {count - 1}.")
        return replace(
            self, record=self.record | flatten(tables.picking(int(member)).runs, "runs/")
        )

    def upgraded(self) -> Self:
        """With the columns that a record of format 1 lacks."""
        added = {
            name: self.record[value]
            if isinstance(value, str)
            else np.full(np.size(self.record[first_column(name)]), value)
            for name, value in ADDED_IN_FORMAT_2.items()
            if not name.startswith("runs/") and first_column(name) in self.record
        }
        return replace(self, record=added | self.record)

    def save(self, path: Path) -> None:
        """Write a results file, in place of any that was written in this way."""
        if committed_files(path := path.resolve()) and not _is_saved_model(path):
            raise InputError(f"{path} is not a saved model. Choose another path, or remove it.")
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}. Make it, or choose another path.")
        header = {"job": self.job, "environments": [self.environment], "failures": []}
        with committing(path, path.parent, check=lambda: None) as file:
            write_header(file, header | {"is_saved_model": True})
            write_records(file, [self.record])
            merge_archives(file)


def _is_saved_model(path: Path) -> bool:
    with suppress(DamagedFile), closing(Reader(path)) as reader:
        return bool(reader.header.get("is_saved_model"))
    return False
