"""The layout of a results file. docs/results.md explains each table and column."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Arrays
from distevo.errors import InputError
from distevo.records.schema import ADDED_IN_FORMAT_2, COLUMNS, RUNS, TABLES, first_column
from distevo.records.tables import ABSENT

FORMAT = "distevo results"
VERSION = 2

Header = dict[str, Any]
"""The resolved job, the environments that computed it, and the latest launch's failures."""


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
    if unknown := set().union(*records) - COLUMNS:
        raise KeyError(f"A results file has no column {min(unknown)}.")
    for column, dtype in RUNS.items():
        absent = {"S": "", "float64": np.nan}.get(dtype, ABSENT)
        values = [record.get(f"runs/{column}", absent) for record in records]
        file[f"runs/{column}"] = np.array(
            [v.encode() for v in values] if dtype == "S" else values, dtype
        )
    for table, columns in TABLES.items():
        for column, dtype in columns.items():
            none, name = np.zeros(0, dtype), f"{table}/{column}"
            pieces = [np.atleast_1d(record.get(name, none)) for record in records]
            file[name] = np.concatenate([none, *pieces]).astype(dtype, copy=False)
        file[f"{table}/offsets"] = offsets_of([len(piece) for piece in pieces])


def read_column(file: h5py.File, name: str) -> Any:
    """The column `table/column`, to be sliced. One that an older format lacks is made up."""
    if name in ADDED_IN_FORMAT_2 and file.attrs.get("format_version") == 1:
        return np.broadcast_to(ADDED_IN_FORMAT_2[name], file[first_column(name)].shape)
    return file[name]


def read_record(file: h5py.File, row: int, tables: Sequence[str]) -> Arrays:
    record: Arrays = {}
    for table in tables:
        start, end = file[f"{table}/offsets"][row : row + 2]
        for name in (f"{table}/{column}" for column in TABLES[table]):
            record[name] = np.array(read_column(file, name)[start:end])
    return record
