"""A stored study, replayed with more repeats: its tasks give the stored results and times."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distevo.arrays import Arrays, flatten, unflatten
from distevo.data.table import Table
from distevo.methods.tsea import FirstStage
from distevo.reading import ReadOptions
from distevo.records.schema import RUNS, TABLES
from distevo.records.tables import Record
from distevo.store.reader import Reader
from distevo.study.design import Design
from distevo.study.job import Job, Source, make_method
from distevo.training.dataset import Dataset
from distevo.training.splits import Splitting


def stand_in(data: dict[str, Any], n_rows: int) -> Dataset:
    """Random data with a stored data set's columns and classes."""
    random, levels = np.random.default_rng(len(data["digest"]) + n_rows), data["levels"]
    values = [random.integers(len(each or range(99)), size=n_rows) for each in levels]
    table = Table(tuple(data["columns"]), tuple(levels), np.array(values, float))
    labels = np.arange(n_rows, dtype=np.int32) % len(data["classes"])
    return Dataset(table, data["digest"], tuple(data["classes"]), labels)


def _stored_records(reader: Reader) -> dict[Any, list[Record]]:
    names = [f"{table}/{column}" for table, columns in TABLES.items() for column in columns]
    runs = {f"runs/{column}": reader.column(column).tolist() for column in RUNS}
    records = defaultdict(list)
    for row, tables in enumerate(reader.records(range(len(reader)), names)):
        arrays = {name: values[row] for name, values in runs.items()}
        for name, values in tables.items():
            if len(values):
                arrays[name] = np.char.encode(values) if values.dtype.kind == "U" else values.copy()
        cell = arrays["runs/dataset"], arrays["runs/method"], arrays["runs/variant"]
        records[cell].append(unflatten(Record, arrays))
    return records


class Replay:
    """It knows the methods of the papers' first study: `ea`, `edd` and `tsea`."""

    def __init__(self, path: Path, repeats: int, core_hours: float | None) -> None:
        with closing(Reader(path)) as reader:
            job, records = reader.header["job"], _stored_records(reader)
        sources, datasets = {}, {}
        for name, data in job["data"].items():
            methods = {
                label: {
                    config: make_method({k: v for k, v in settings.items() if k != "revision"})
                    for config, settings in variants.items()
                }
                for label, variants in data["methods"].items()
            }
            splitting = Splitting(**data["splitting"])
            sources[name] = Source(name, None, ReadOptions(), splitting, methods)
            datasets[name] = stand_in(data, data["rows"])
        self.design = Design(Job(job["seed"], repeats, sources), datasets)
        if missing := self.design.cells.keys() - records.keys():
            raise SystemExit(f"{path} has no run of {len(missing)} of its variants.")
        self._records = [records[key] for key in self.design.cells]
        self._populations: dict[tuple[int, str], Arrays] = {}
        for number, cell in enumerate(self.design.cells.values()):
            cell.stream = number  # From this, `answer` knows a task's cell.
            tasks = next(next(cell.graphs()).plan)
            data = job["data"][cell.name]
            for task in (each for each in tasks if isinstance(each, FirstStage)):
                brief = replace(task, method=task.method.model_copy(update={"gen": 1}))
                rows = stand_in(data, min(data["rows"], 150))
                self._populations[number, task.stage] = brief.work(rows, None, bool)[1]
        seconds = sum(
            own[repeat % len(own)].runs.cpu_seconds
            for own in self._records
            for repeat in range(repeats)
        )
        self._scale = 1.0 if core_hours is None else 3600 * core_hours / seconds
        self.core_seconds = self._scale * seconds

    def answer(self, task: Any) -> tuple[float, Arrays]:
        """How long a task takes, and its result. A first stage gives a population of real size."""
        records = self._records[task.run.variant]
        record = records[task.run.split.repeat % len(records)]
        seconds = record.timings.cpu_seconds[record.timings.stage == task.stage.encode()].sum()
        population = self._populations.get((task.run.variant, task.stage))
        return self._scale * seconds, dict(population or flatten(record._replace(timings=None)))
