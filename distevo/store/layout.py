"""Checking that an HDF5 file has the layout of the format, before any of it is trusted."""

import h5py
import numpy as np

from distevo.records.schema import ADDED_IN_FORMAT_2, RUNS, TABLES
from distevo.store.columns import CHECKSUM, checksum_of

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
    for name in group:
        kind = group.id.links.get_info(name.encode()).type
        require(kind == h5py.h5l.TYPE_HARD, f"`{name}` is a link to somewhere else")


def check_storage(dataset: h5py.Dataset) -> None:
    """The file itself must hold the values, in as many bytes as their declared size needs."""
    name, properties = dataset.name[1:], dataset.id.get_create_plist()
    is_elsewhere = properties.get_external_count() or properties.get_layout() == h5py.h5d.VIRTUAL
    require(not is_elsewhere, f"`{name}` is stored in another file")
    filters = {properties.get_filter(number)[0] for number in range(properties.get_nfilters())}
    require(filters <= _FILTERS, f"`{name}` needs a filter that the format does not use")
    stored, ratio = dataset.id.get_storage_size(), _GREATEST_COMPRESSION if filters else 1
    chunk_bytes = dataset.dtype.itemsize * np.prod(dataset.chunks or 0) if dataset.size else 0
    is_backed = max(dataset.nbytes, chunk_bytes) <= ratio * stored
    require(is_backed, f"`{name}` declares more values than the file holds")
    require(stored <= dataset.file.id.get_filesize(), f"`{name}` is larger than the file")


def _member(group: h5py.Group, name: str, kind: type) -> h5py.Dataset:
    member = group.get(name)
    require(isinstance(member, kind), f"it lacks `{f'{group.name}/{name}'.lstrip('/')}`")
    return member


def _check_values(dataset: h5py.Dataset, version: int) -> None:
    check_storage(dataset)
    if version > 1:
        is_intact = np.array_equal(dataset.attrs.get(CHECKSUM), checksum_of(dataset))
        require(is_intact, f"`{dataset.name[1:]}` fails its checksum")


def _check_table(file: h5py.File, table: str, columns: dict[str, str], version: int) -> int:
    """Returns the number of runs, or for `fronts` of splits, that the table has rows for."""
    check_links(group := _member(file, table, h5py.Group))
    lengths = {}
    for column, dtype in (columns if table == "runs" else columns | {"offsets": "int64"}).items():
        if (name := f"{table}/{column}") in ADDED_IN_FORMAT_2 and version == 1:
            continue
        dataset = _member(group, column, h5py.Dataset)
        is_typed = dataset.dtype.kind == "S" if dtype == "S" else dataset.dtype == dtype
        kind = "text" if dtype == "S" else dtype
        require(is_typed and dataset.ndim == 1, f"`{name}` is not a column of {kind}")
        _check_values(dataset, version)
        lengths[column] = len(dataset)
    lengths.pop("offsets", None)
    n_rows, *others = set(lengths.values())
    require(not others, f"the columns of `{table}` differ in length")
    if table == "runs":
        return n_rows
    offsets = group["offsets"][:]
    is_ordered = len(offsets) and offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all()
    require(is_ordered and offsets[-1] == n_rows, f"`{table}/offsets` does not fit its table")
    return len(offsets) - 1


def check_layout(file: h5py.File, version: int) -> None:
    """Check every column's type, shape, storage and checksum. Format 1 has no checksums."""
    check_links(file)
    header = _member(file, "header", h5py.Dataset)
    require(header.shape == () and h5py.check_string_dtype(header.dtype), "`header` is not text")
    _check_values(header, version)
    n_runs = _check_table(file, "runs", RUNS, version)
    for table, columns in TABLES.items():
        is_whole = _check_table(file, table, columns, version) == n_runs
        require(is_whole, f"`{table}/offsets` does not fit the number of runs")
    if "fronts" in file:
        _check_table(file, "fronts", FRONTS, version)
