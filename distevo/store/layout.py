"""Checking that an HDF5 file has the layout of the format, before any of it is trusted."""

from math import prod
from typing import Any

import h5py
from h5py import h5d

from distevo.records.schema import ADDED_IN_FORMAT_2, RUNS, TABLES, TABLES_ADDED_IN_FORMAT_2
from distevo.store.columns import Column

FRONTS = {"run": "int32", "member": "int32", "train_loss": "float64", "complexity": "float64"}
"""The columns of the table that only a merged file has."""

_FILTERS = {h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_FLETCHER32}
_GREATEST_COMPRESSION = 1032
"""Deflate can do no better."""


class Malformed(Exception):
    """Its message is a clause that says what is wrong with a file."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Malformed(fault)


def check_links(group: h5py.Group) -> None:
    """Only hard links are allowed, as following another kind could open any file."""
    for name in group.id:
        kind = group.id.links.get_info(name).type
        require(kind == h5py.h5l.TYPE_HARD, f"`{name.decode()}` is a link to somewhere else")


def check_storage(column: Column, name: str, file_bytes: int) -> None:
    """The file itself must hold the values, in as many bytes as their declared size needs."""
    layout = (properties := column.properties).get_layout()
    is_elsewhere = properties.get_external_count() or layout == h5d.VIRTUAL
    require(not is_elsewhere, f"`{name}` is stored in another file")
    filters = {properties.get_filter(number)[0] for number in range(properties.get_nfilters())}
    require(filters <= _FILTERS, f"`{name}` needs a filter that the format does not use")
    if (n_values := prod(column.shape)) and layout == h5d.CHUNKED:
        n_values = max(n_values, prod(properties.get_chunk()))
    stored, ratio = column.id.get_storage_size(), _GREATEST_COMPRESSION if filters else 1
    is_backed = n_values * column.dtype.itemsize <= ratio * min(stored, file_bytes)
    require(is_backed, f"`{name}` declares more values than the file holds")


def _open(file: h5py.File, name: str, kind: type) -> Any:
    """The links on the way to it must have been checked."""
    try:
        found = h5py.h5o.open(file.id, name.encode())
    except KeyError:
        found = None
    require(isinstance(found, kind), f"it lacks `{name}`")
    return found


def _check_values(file: h5py.File, column: Column, name: str, version: int) -> None:
    check_storage(column, name, file.id.get_filesize())
    if version > 1:
        require(column.stored_checksum() == column.checksum(name), f"`{name}` fails its checksum")


def _check_table(file: h5py.File, table: str, columns: dict[str, str], version: int) -> int:
    """Returns the number of runs, or for `fronts` of splits, that the table has rows for."""
    check_links(h5py.Group(_open(file, table, h5py.h5g.GroupID)))
    lengths = {}
    for field, dtype in (columns if table == "runs" else columns | {"offsets": "int64"}).items():
        if (name := f"{table}/{field}") in ADDED_IN_FORMAT_2 and version == 1:
            continue
        column = Column(_open(file, name, h5d.DatasetID))
        is_typed = column.dtype.kind == "S" if dtype == "S" else column.dtype == dtype
        kind = "text" if dtype == "S" else dtype
        require(is_typed and len(column.shape or ()) == 1, f"`{name}` is not a column of {kind}")
        _check_values(file, column, name, version)
        (lengths[field],) = column.shape
    n_offsets = lengths.pop("offsets", 0)
    n_rows, *others = set(lengths.values())
    require(not others, f"the columns of `{table}` differ in length")
    if table == "runs":
        return n_rows
    offsets = column[:]  # They were the last to be opened.
    is_ordered = n_offsets and offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all()
    require(is_ordered and offsets[-1] == n_rows, f"`{table}/offsets` does not fit its table")
    return n_offsets - 1


def check_layout(file: h5py.File, version: int) -> None:
    """Check every column's type, shape, storage and checksum. Format 1 has no checksums."""
    check_links(file)
    header = Column(_open(file, "header", h5d.DatasetID))
    require(header.shape == () and h5py.check_string_dtype(header.dtype), "`header` is not text")
    _check_values(file, header, "header", version)
    n_runs = _check_table(file, "runs", RUNS, version)
    for table, columns in TABLES.items():
        if table in TABLES_ADDED_IN_FORMAT_2 and version == 1:
            continue
        is_whole = _check_table(file, table, columns, version) == n_runs
        require(is_whole, f"`{table}/offsets` does not fit the number of runs")
    if "fronts" in file:
        _check_table(file, "fronts", FRONTS, version)
