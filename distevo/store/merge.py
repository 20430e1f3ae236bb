"""Merging results files into one, a bounded piece at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from distevo.evolution.archive import non_dominated
from distevo.network.loss import Scores
from distevo.store.format import ORDER, RUNS, TABLES, offsets_of, read_column

_ROWS_AT_ONCE = 2**17


class Index(NamedTuple):
    """Where each distinct run of some files is, in the format's order."""

    file: NDArray[np.intp]
    row: NDArray[np.intp]


def _codes(files: Sequence[h5py.File], column: str) -> NDArray[np.int32]:
    """A column of all the files, as integers that sort as its values do."""
    values = np.concatenate([file["runs"][column][:] for file in files])
    return np.unique(values).searchsorted(values).astype(np.int32)


def index_runs(files: Sequence[h5py.File]) -> Index:
    keys = np.stack([_codes(files, column) for column in reversed(ORDER)])
    order = np.lexsort(keys)
    order = order[np.diff(keys[:, order], prepend=-1).any(axis=0)]
    starts = offsets_of([len(file["runs/repeat"]) for file in files])
    file = starts.searchsorted(order, "right") - 1
    return Index(file, order - starts[file])


def _pieces(offsets: NDArray[np.int64]) -> Iterator[slice]:
    """Stretches of runs that have about `_ROWS_AT_ONCE` rows."""
    cuts = offsets[:-1].searchsorted(np.arange(0, offsets[-1], _ROWS_AT_ONCE))
    return (slice(*ends) for ends in pairwise(np.unique([*cuts, len(offsets) - 1])))


def _interleave(
    files: NDArray[np.intp], starts: NDArray[np.intp], lengths: NDArray[np.intp]
) -> tuple[dict[int, slice], NDArray[np.intp]]:
    """The stretch of each file's rows that holds its share of some runs (the files are sorted too),
    and the order in which to take rows from those stretches once they are joined."""
    stretches, joined_starts, n_joined = {}, starts.copy(), 0
    for file in np.unique(files):
        own = np.flatnonzero(files == file)
        first, end = starts[own[0]], starts[own[-1]] + lengths[own[-1]]
        stretches[file] = slice(first, end)
        joined_starts[own] += n_joined - first
        n_joined += end - first
    offsets = offsets_of(lengths)
    return stretches, np.repeat(joined_starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def _merge_table(
    files: Sequence[h5py.File],
    table: str,
    index: Index,
    columns: dict[str, str],
    target: h5py.Group,
) -> None:
    sources = [file[table] for file in files]
    starts, lengths = index.row.copy(), np.ones_like(index.row)
    if ragged := "offsets" in sources[0]:
        for number, source in enumerate(sources):
            own, offsets = index.file == number, source["offsets"][:]
            starts[own], lengths[own] = offsets[index.row[own]], np.diff(offsets)[index.row[own]]
    offsets = offsets_of(lengths)
    if ragged:
        target["offsets"] = offsets
    pairs = []
    for name in columns:
        parts = [read_column(file, f"{table}/{name}") for file in files]
        dtype = np.result_type(*(part.dtype for part in parts))
        pairs.append((parts, target.create_dataset(name, (offsets[-1],), dtype)))
    for runs in _pieces(offsets):
        stretches, order = _interleave(index.file[runs], starts[runs], lengths[runs])
        for parts, merged in pairs:
            joined = np.concatenate([parts[file][rows] for file, rows in stretches.items()])
            merged[offsets[runs.start] : offsets[runs.stop]] = joined[order]


def merge_runs(files: Sequence[h5py.File], target: h5py.File) -> None:
    index = index_runs(files)
    for table, columns in ({"runs": RUNS} | TABLES).items():
        _merge_table(files, table, index, columns, target.create_group(table))


def merge_archives(file: h5py.File) -> None:
    """Add the table `fronts`: for each data set, method and split, what is left of its variants'
    archives when they are joined. Their losses are already in float64."""
    keys = np.stack([_codes([file], column) for column in ORDER[:-1]])
    first_runs = np.flatnonzero(np.diff(keys, prepend=-1, append=-1).any(axis=0))
    run_offsets = file["archive/offsets"][:]
    offsets, sizes = run_offsets[first_runs], [np.zeros(0, np.int64)]
    dtypes = {"run": "int32", "member": "int32", "train_loss": "float64", "complexity": "float64"}
    fronts = file.create_group("fronts")
    for name, dtype in dtypes.items():
        fronts.create_dataset(name, (0,), dtype, maxshape=(None,))
    for groups in _pieces(offsets) if len(offsets) else ():
        first, ends = offsets[groups.start], offsets[groups.start : groups.stop + 1]
        loss, complexity = (
            file["archive"][c][first : ends[-1]] for c in ("train_loss", "complexity")
        )
        kept = [
            start + non_dominated(Scores(loss[start:end], complexity[start:end]))
            for start, end in pairwise(ends - first)
        ]
        sizes.append(np.array([len(front) for front in kept]))
        rows = np.concatenate(kept)
        run = run_offsets.searchsorted(first + rows, "right") - 1
        columns = run, first + rows - run_offsets[run], loss[rows], complexity[rows]
        for name, values in zip(dtypes, columns, strict=True):
            fronts[name].resize(((filled := len(fronts[name])) + len(rows),))
            fronts[name][filled:] = values
    fronts["offsets"] = offsets_of(np.concatenate(sizes))
