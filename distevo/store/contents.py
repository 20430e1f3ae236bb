"""Checking that the header and the tables of a results file agree with each other."""

from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from distevo.data.encoding import MISSING
from distevo.data.target import NO_ANCHOR
from distevo.explanation.background import N_ROWS
from distevo.explanation.intervals import LEVELS
from distevo.forecasting.series import Series
from distevo.network.units import UNITS
from distevo.reading import ReadOptions
from distevo.records.schema import RUNS, TABLES
from distevo.records.tables import ABSENT
from distevo.store.format import ORDER, offsets_of, pieces_of, read_column, read_header
from distevo.store.layout import Malformed, require

Integers = NDArray[np.integer]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Tail(_Strict):
    names: list[str]
    levels: list[list[str] | None]
    values: list[list[float | None]]
    season: int | None
    horizon: int
    by: list[str] = []


class _Data(_Strict):
    digest: str
    rows: int
    target: str
    classes: list[str]
    columns: list[str]
    levels: list[list[str] | None]
    ignored: dict[str, str]
    series: _Tail | None
    reading: dict[str, Any]
    splitting: dict[str, Any]
    folds: int = Field(ge=1)
    methods: dict[str, dict[str, dict[str, Any]]]
    streams: dict[str, dict[str, int]] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        ReadOptions(**self.reading)
        if len(self.levels) != len(self.columns):
            raise ValueError("`levels` and `columns` differ in length")
        for variants in self.methods.values():
            if not (variants and all(type(each.get("name")) is str for each in variants.values())):
                raise ValueError("a method has no variant, or no `name`")
        return self


class _Job(_Strict):
    seed: int
    repeats: int = Field(ge=1)
    runs: int
    refit: str | None = None
    data: dict[str, _Data] = Field(min_length=1)


class _Failure(_Strict):
    traceback: str
    runs: list[str] = Field(min_length=1)


class _Shard(_Strict):
    index: int
    count: int
    runs: int


class _Header(_Strict):
    job: _Job
    environments: list[dict[str, str]]
    failures: list[_Failure]
    shard: _Shard | None = None


def _checked_job(file: h5py.File) -> _Job:
    try:
        job = _Header.model_validate(header := read_header(file)).job
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Malformed(f"`{place}` of its header is wrong ({first['msg']})") from error
    for data in header["job"]["data"].values():
        if data["series"]:
            Series.from_tail(data["series"])
    return job


def _require_within(name: str, values: NDArray[Any], low: Any, end: Any) -> None:
    require(((low <= values) & (values < end)).all(), f"`{name}` has a value out of range")


def _check_runs(file: h5py.File, job: _Job) -> list[_Data]:
    """Returns the data set of each run."""
    for name in (f"runs/{column}" for column, dtype in RUNS.items() if dtype == "S"):
        np.char.decode(np.unique(read_column(file, name)[:]), "utf-8")
    keys = list(zip(*(file["runs"][column][:].tolist() for column in ORDER), strict=True))
    require(all(map(tuple.__lt__, keys, keys[1:])), "its runs are out of order, or repeated")
    datasets = []
    for name, label, repeat, fold, variant in keys:
        data = job.data.get(name.decode())
        if data is None or not (
            0 <= variant < len(data.methods.get(label.decode(), ()))
            and 0 <= repeat < job.repeats
            and 0 <= fold < data.folds
        ):
            raise Malformed("it has a run that its job lacks")
        datasets.append(data)
    return datasets


class _Runs:
    """Some consecutive runs of a file. Every number that indexes something must be in range."""

    def __init__(
        self, file: h5py.File, runs: slice, offsets: dict[str, Integers], datasets: list[_Data]
    ) -> None:
        self._file, self._runs, self._datasets = file, runs, datasets[runs]
        self._offsets = {table: each[runs.start : runs.stop + 1] for table, each in offsets.items()}
        self._n_rows = {table: np.diff(each) for table, each in self._offsets.items()}
        self._n_columns = np.array([len(data.columns) for data in self._datasets])
        self._n_classes = np.array([len(data.classes) for data in self._datasets])

    def check(self) -> None:
        self._check_sizes()
        self._check_networks()
        self._check_inputs()
        self._check_index("classes/label", 0, self._n_classes)
        self._check_index("formulas/series", 0, self._n_rows["series"])
        self._check_index("selected/column", 0, self._n_columns)
        self._check_index("target/anchor", NO_ANCHOR, self._n_columns)
        self._check_index("background/column", 0, self._n_columns)
        self._check_index("reliance/column", 0, self._n_columns)
        self._check_index("means/input", 0, self._n_rows["inputs"])
        self._check_index("noise/input", ABSENT, self._n_rows["inputs"])
        self._check_index("errors/model", 0, self._n_rows["archive"])
        n_classes = np.repeat(self._n_classes, self._n_rows["test"])
        for name in ("test/label", "test/predicted"):
            _require_within(name, self._read(name)[n_classes > 0], 0, n_classes[n_classes > 0])

    def _read(self, name: str) -> NDArray[Any]:
        offsets = self._offsets[name.partition("/")[0]]
        return read_column(self._file, name)[offsets[0] : offsets[-1]]

    def _check_index(self, name: str, low: int, end_by_run: Integers) -> None:
        end = np.repeat(end_by_run, self._n_rows[name.partition("/")[0]])
        _require_within(name, self._read(name), low, end)

    def _check_sizes(self) -> None:
        n_rows, model = self._n_rows, self._file["runs/model"][self._runs]
        has_networks = n_rows["archive"] > 0
        _require_within("runs/model", model, np.where(has_networks, 0, ABSENT), n_rows["archive"])
        is_regression = self._n_classes == 0
        is_series = np.array([data.series is not None for data in self._datasets])
        n_variables = [len(data.series.names) if data.series else 0 for data in self._datasets]
        firsts = self._offsets["series"] - self._offsets["series"][0]
        _require_within("series/length", lengths := self._read("series/length"), 1, np.inf)
        has_corridor = n_rows["corridor"] == is_series
        fits = {
            "past": n_rows["past"] == n_variables * np.diff(offsets_of(lengths)[firsts]),
            "probabilities": n_rows["probabilities"] == n_rows["test"] * self._n_classes,
            "inputs": ~has_networks | (n_rows["inputs"] > 0),
            "classes": ~has_networks | is_regression | (n_rows["classes"] > 0),
            "target": ~has_networks | (n_rows["target"] == is_regression),
            "background": n_rows["background"] % N_ROWS == 0,
            "errors": n_rows["errors"] % len(LEVELS) == 0,
            "coverage": n_rows["coverage"] % len(LEVELS) == 0,
            "corridor": ~has_networks | has_corridor | (is_series & (n_rows["series"] > 0)),
        }
        for table, is_right in fits.items():
            require(is_right.all(), f"`{table}` has the wrong number of rows for a run")

    def _check_networks(self) -> None:
        links, hidden = self._read("archive/links"), self._read("archive/hidden")
        starts = self._offsets["archive"] - self._offsets["archive"][0]
        for table, counts in (("links", links), ("units", hidden)):
            totals = np.diff(offsets_of(counts)[starts])
            is_right = (counts >= 0).all() and np.array_equal(totals, self._n_rows[table])
            require(is_right, f"`{table}` does not fit the sizes in `archive`")
        require(np.isin(self._read("units/kind"), list(UNITS)).all(), "a unit is of no known kind")
        by_run = 1 + self._n_rows["inputs"], np.maximum(1, self._n_rows["classes"] - 1)
        first_unit, n_outputs = (np.repeat(each, self._n_rows["archive"]) for each in by_run)
        first_unit, first_output, end = (
            np.repeat(each, links)
            for each in (first_unit, first_unit + hidden, first_unit + hidden + n_outputs)
        )
        _require_within("links/source", self._read("links/source"), 0, first_output)
        _require_within("links/target", self._read("links/target"), first_unit, end)

    def _check_inputs(self) -> None:
        self._check_index("inputs/column", 0, self._n_columns)
        self._check_index("inputs/anchor", NO_ANCHOR, self._n_columns)
        columns, levels = self._read("inputs/column"), self._read("inputs/level")
        distinct = {id(data): data for data in self._datasets}
        owners = np.repeat([id(data) for data in self._datasets], self._n_rows["inputs"])
        for owner, data in distinct.items():
            n_levels, own = np.array([len(each or ()) for each in data.levels]), owners == owner
            _require_within("inputs/level", levels[own], MISSING, n_levels[columns[own]])


def check_contents(file: h5py.File) -> None:
    """The file's layout must have been checked. It is read a bounded piece at a time."""
    datasets = _check_runs(file, _checked_job(file))
    offsets = {table: read_column(file, f"{table}/offsets")[:] for table in TABLES}
    for runs in pieces_of(
        offsets["links"] + offsets["test"] + offsets["inputs"] + offsets["series"]
    ):
        _Runs(file, runs, offsets, datasets).check()
