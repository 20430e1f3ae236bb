"""The layout of a results file. docs/results.md explains each table and column."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from distevo.errors import InputError
from distevo.methods.record import Arrays

FORMAT = "distevo results"
VERSION = 1

Header = dict[str, Any]
"""The resolved job, the environments that computed it, and the latest launch's failures."""


def _columns(**names_by_dtype: str) -> dict[str, str]:
    return {name: dtype for dtype, names in names_by_dtype.items() for name in names.split()}


# "S" is UTF-8 text, as wide as its longest value. A float that does not apply to a run is NaN.
RUNS = _columns(
    S="dataset method config",
    int32="variant repeat fold model features connections hidden inputs_used generations",
    int64="split_seed evaluations",
    float64="""train_loss validation_loss complexity cpu_seconds
        test_accuracy test_balanced_accuracy test_log_loss test_auc test_rmse test_mae test_r2
        persistence_rmse seasonal_naive_rmse autoregression_rmse coverage""",
)
"""A row a run."""

TABLES = {
    "archive": _columns(
        float64="train_loss validation_loss test_loss complexity",
        int32="connections hidden inputs_used",
    ),
    "units": _columns(int8="kind"),
    "links": _columns(int32="source target", float64="weight"),
    "inputs": _columns(
        int64="column level anchor", float64="fill low high origin scale offset", bool="ratio log"
    ),
    "classes": _columns(int32="label"),
    "target": _columns(float64="origin scale fill", int64="anchor", bool="ratio"),
    "selected": _columns(int32="column"),
    "history": _columns(
        S="stage",
        int32="generation",
        int64="evaluations",
        float64="best_loss best_complexity mean_connections mean_fitness alpha1 alpha2",
    ),
    "validation": _columns(int32="row"),
    "test": _columns(int32="row", float64="label predicted"),
    "probabilities": _columns(float64="value"),
    "intervals": _columns(float64="level width", int32="step"),
    "corridor": _columns(float64="drift swing low high"),
    "horizons": _columns(
        int32="step",
        float64="rmse persistence_rmse seasonal_naive_rmse autoregression_rmse coverage",
    ),
    "timings": _columns(S="stage worker", float64="start_seconds wall_seconds cpu_seconds"),
}
"""Any number of rows a run: those of run r are `offsets[r]` up to `offsets[r + 1]`."""

ORDER = ("dataset", "method", "repeat", "fold", "variant")
"""What identifies a run. Every file is sorted by it, so the order of arrival leaves no trace."""


def open_results(path: Path) -> h5py.File:
    # Files never change once they have their name, so HDF5's locks, which NFS may lack, can go.
    # Under the default driver, that would keep the user's own code from opening the file too.
    try:
        file = h5py.File(path, "r", driver="stdio", locking=False)
    except OSError as error:
        path.stat()  # a part that has just been merged away raises FileNotFoundError
        reason = str(error) if h5py.is_hdf5(path) else "it is not an HDF5 file. Check the path."
        raise InputError(f"{path} cannot be read as distevo results: {reason}") from error
    if file.attrs.get("format") != FORMAT:
        raise InputError(f"{path} is an HDF5 file, but does not hold distevo results.")
    if (version := file.attrs["format_version"]) > VERSION:
        raise InputError(
            f"{path} has format version {version}, and this distevo reads up to {VERSION}. "
            "Upgrade distevo."
        )
    return file


def read_header(file: h5py.File) -> Header:
    return json.loads(file["header"][()])


def write_header(file: h5py.File, header: Header) -> None:
    file.attrs.update(format=FORMAT, format_version=VERSION)
    file["header"] = json.dumps(header)


def offsets_of(lengths: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def write_records(file: h5py.File, records: Sequence[Arrays]) -> None:
    records = sorted(records, key=lambda record: [record[f"runs/{name}"] for name in ORDER])
    for column, dtype in RUNS.items():
        values = [record.get(f"runs/{column}", np.nan) for record in records]
        file[f"runs/{column}"] = np.array(
            [v.encode() for v in values] if dtype == "S" else values, dtype
        )
    for table, columns in TABLES.items():
        for column, dtype in columns.items():
            none, name = np.zeros(0, dtype), f"{table}/{column}"
            pieces = [record.get(name, none) for record in records]
            file[name] = np.concatenate([none, *pieces]).astype(dtype, copy=False)
        file[f"{table}/offsets"] = offsets_of([len(piece) for piece in pieces])


def read_record(file: h5py.File, row: int, tables: Sequence[str]) -> Arrays:
    record: Arrays = {}
    for table in tables:
        start, end = file[f"{table}/offsets"][row : row + 2]
        record |= {f"{table}/{name}": file[table][name][start:end] for name in TABLES[table]}
    return record
