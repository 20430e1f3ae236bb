"""The layout of a results file. docs/results.md explains each table and column."""

import errno
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d
from numpy.typing import NDArray

from distevo.arrays import Arrays
from distevo.errors import DamagedFile, InputError
from distevo.records.schema import (
    ADDED_IN_FORMAT_2,
    COLUMNS,
    RUNS,
    TABLES,
    TABLES_ADDED_IN_FORMAT_2,
    first_column,
)
from distevo.records.tables import ABSENT
from distevo.store.columns import Column, Extent, store_checksum, write_column
from distevo.store.layout import Malformed, check_layout, require

FORMAT = "distevo results"
VERSION = 2

Header = dict[str, Any]
"""The resolved job, the environments that computed it, and the latest launch's failures."""


ORDER = ("dataset", "method", "repeat", "fold", "variant")
"""What identifies a run. Every file is sorted by it, so the order of arrival leaves no trace."""


_ROWS_AT_ONCE = 2**18

_BLANK_RECORD: Arrays = {
    f"runs/{column}": {"S": "", "float64": np.nan}.get(dtype, ABSENT)
    for column, dtype in RUNS.items()
} | {
    f"{table}/{column}": np.zeros(0, dtype)
    for table, columns in TABLES.items()
    for column, dtype in columns.items()
}
"""What is stored for a column that a record lacks."""


@contextmanager
def blaming_damage(path: Path) -> Iterator[None]:
    """Turn any failure to make sense of `path` into a `DamagedFile`."""
    inode = path.stat().st_ino
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # This raises if the file is unreadable, or is a part that has just been merged away.
        if not path.is_dir():
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        if path.stat().st_ino != inode:  # On NFS, a file that is replaced cannot be read on.
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path) from error
        is_explained = isinstance(error, Malformed)
        fault = str(error) if is_explained else f"reading it fails with {error!r:.200}"
        raise DamagedFile(path, " ".join(fault.split())) from error


def open_results(path: Path) -> h5py.File:
    """Open a file of any format version, once its layout and checksums have been checked."""
    with blaming_damage(path):
        require(h5py.is_hdf5(path), "it is not an HDF5 file")
        # Files never change once they have their name, so HDF5's locks, which NFS may lack, can go.
        # Under the default driver, that would keep the user's own code from opening the file too.
        file = h5py.File(path, "r", driver="stdio", locking=False)
        name, version = map(file.attrs.get, ("format", "format_version"))
        require(isinstance(name, str) and name == FORMAT, "it is an HDF5 file of another kind")
        require(isinstance(version, np.integer) and version > 0, "it has no format version")
        if version > VERSION:
            raise InputError(
                f"{path} has format version {version}, and this distevo reads up to {VERSION}. "
                "Upgrade distevo."
            )
        check_layout(file, int(version))
    return file


def read_header(file: h5py.File) -> Header:
    return json.loads(file["header"][()])


def write_header(file: h5py.File, header: Header) -> None:
    file.attrs.update(format=FORMAT, format_version=VERSION)
    file["header"] = json.dumps(header)
    store_checksum(file["header"].id, Column(file["header"].id).checksum("header"))


def offsets_of(lengths: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def pieces_of(offsets: NDArray[np.int64]) -> Iterator[slice]:
    """Stretches of runs that have about `_ROWS_AT_ONCE` rows, and together hold every run."""
    cuts = offsets[:-1].searchsorted(np.arange(0, offsets[-1] or 1, _ROWS_AT_ONCE))
    return (slice(*ends) for ends in pairwise(np.unique([*cuts, len(offsets) - 1])))


def write_records(file: h5py.File, records: Sequence[Arrays]) -> dict[str, Extent]:
    return {name: write_column(file, name, values).extent for name, values in _columns(records)}


def _columns(records: Sequence[Arrays]) -> Iterator[tuple[str, NDArray[Any]]]:
    records = sorted(records, key=itemgetter(*(f"runs/{name}" for name in ORDER)))
    if unknown := (present := set().union(*records)) - COLUMNS:
        raise KeyError(f"A results file has no column {min(unknown)}.")
    blank = {name: _BLANK_RECORD[name] for name in present}
    cells = zip(*((blank | record).values() for record in records), strict=True)
    by_column = dict(zip(blank, cells, strict=True))
    for column, dtype in RUNS.items():
        values = by_column.get(name := f"runs/{column}") or [_BLANK_RECORD[name]] * len(records)
        texts = [value.encode() for value in values] if dtype == "S" else None
        yield name, np.array(texts or values, dtype)
    for table, columns in TABLES.items():
        lengths = [0] * len(records)
        for column, dtype in columns.items():
            values = by_column.get(name := f"{table}/{column}", ())
            # A table of one row, such as `target`, has numbers in place of arrays.
            pieces = [each if type(each) is np.ndarray else np.array([each]) for each in values]
            yield name, np.concatenate([_BLANK_RECORD[name], *pieces]).astype(dtype, copy=False)
            if pieces and name == first_column(name):
                lengths = list(map(len, pieces))
        yield f"{table}/offsets", offsets_of(lengths)


def read_column(file: h5py.File, name: str) -> Any:
    """The column `table/column`, to be sliced. One that an older format lacks is made up."""
    table, _, column = name.partition("/")
    is_new = table in TABLES_ADDED_IN_FORMAT_2 or name in ADDED_IN_FORMAT_2
    if not (is_new and _is_format_1(file)):
        return Column(h5d.open(file.id, name.encode()))
    if column == "offsets":
        return np.zeros(1 + len(file["runs/repeat"]), np.int64)
    if table in TABLES_ADDED_IN_FORMAT_2:
        return np.zeros(0, TABLES[table][column])
    if isinstance(value := ADDED_IN_FORMAT_2[name], str):
        return read_column(file, value)
    return np.broadcast_to(value, file[first_column(name)].shape)


def _is_format_1(file: h5py.File) -> bool:
    return file.attrs.get("format_version") == 1


def read_record(file: h5py.File, row: int, tables: Sequence[str]) -> Arrays:
    record: Arrays = {}
    for table in tables:
        start, end = read_column(file, f"{table}/offsets")[row : row + 2]
        for name in (f"{table}/{column}" for column in TABLES[table]):
            record[name] = np.array(read_column(file, name)[start:end])
    return record
