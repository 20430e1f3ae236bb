"""Merging results files into one, a bounded piece at a time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import h5py
import numpy as np
from numpy.typing import NDArray

from distevo.evolution.archive import non_dominated
from distevo.network.loss import Scores
from distevo.records.schema import RUNS, TABLES
from distevo.store.columns import ColumnWriter, write_column
from distevo.store.format import ORDER, offsets_of, pieces_of, read_column
from distevo.store.layout import FRONTS

ResultsFile: TypeAlias = h5py.File
"""For other packages, which may not import h5py."""

DROPPED = -1
"""A run that is given this variant is left out of a merge."""


class Source(NamedTuple):
    """A file to merge."""

    file: h5py.File | None
    replaced: Mapping[str, Any] = {}
    """Columns, named `table/column`, to take in place of the file's own, or of a file."""

    def column(self, name: str) -> Any:
        return self.replaced[name] if name in self.replaced else read_column(self.file, name)


class Index(NamedTuple):
    """Where each distinct run of some files is, in the format's order."""

    file: NDArray[np.intp]
    row: NDArray[np.intp]


def _joined(sources: Sequence[Source], column: str) -> NDArray[Any]:
    return np.concatenate([source.column(f"runs/{column}")[:] for source in sources])


def _codes(sources: Sequence[Source], column: str) -> NDArray[np.int32]:
    """A column of all the files, as integers that sort as its values do."""
    values = _joined(sources, column)
    return np.unique(values).searchsorted(values).astype(np.int32)


def _sorted_runs(sources: Sequence[Source]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The order of the joined files' runs, and which of them in that order repeat the last."""
    keys = np.stack([_codes(sources, column) for column in reversed(ORDER)])
    order = np.lexsort(keys)
    order = order[_joined(sources, "variant")[order] != DROPPED]
    return order, np.logical_not(np.diff(keys[:, order], prepend=-1).any(axis=0))


def index_runs(sources: Sequence[Source]) -> Index:
    order, is_repeated = _sorted_runs(sources)
    order = order[~is_repeated]
    starts = offsets_of([len(source.column("runs/repeat")[:]) for source in sources])
    file = starts.searchsorted(order, "right") - 1
    return Index(file, order - starts[file])


def first_disagreement(sources: Sequence[Source]) -> dict[str, Any] | None:
    """The columns that name a run which two of the files hold with different results."""
    order, is_repeated = _sorted_runs(sources)
    later, earlier = order[is_repeated], order[np.flatnonzero(is_repeated) - 1]
    for column in (name for name, dtype in RUNS.items() if dtype != "S" and name != "cpu_seconds"):
        values = _joined(sources, column)
        if len(rows := later[~np.isclose(values[later], values[earlier], 0, 0, equal_nan=True)]):
            return {name: _joined(sources, name)[rows[0]].item() for name in (*ORDER, "config")}
    return None


def _interleave(
    files: NDArray[np.intp], starts: NDArray[np.intp], lengths: NDArray[np.intp]
) -> tuple[dict[int, slice], NDArray[np.intp]]:
    """The stretch of each file's rows that holds its share of some runs, and the order in which to
    take rows from those stretches once they are joined. They are short, as the files are sorted."""
    stretches, joined_starts, n_joined = {}, starts.copy(), 0
    for file in np.unique(files):
        own = np.flatnonzero(files == file)
        first, end = starts[own].min(), (starts[own] + lengths[own]).max()
        stretches[file] = slice(first, end)
        joined_starts[own] += n_joined - first
        n_joined += end - first
    offsets = offsets_of(lengths)
    return stretches, np.repeat(joined_starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def _merge_table(
    sources: Sequence[Source], index: Index, table: str, target: h5py.File, compress: bool
) -> None:
    starts, lengths = index.row.copy(), np.ones_like(index.row)
    if table != "runs":
        for number, source in enumerate(sources):
            own, offsets = index.file == number, source.column(f"{table}/offsets")[:]
            starts[own], lengths[own] = offsets[index.row[own]], np.diff(offsets)[index.row[own]]
    offsets = offsets_of(lengths)
    if table != "runs":
        write_column(target, f"{table}/offsets", offsets, compress)

    def pieces(names: Sequence[str]) -> Iterator[tuple[str, NDArray[Any]]]:
        if not (names and offsets[-1]):
            return
        parts = {name: [source.column(name) for source in sources] for name in names}
        for runs in pieces_of(offsets):
            stretches, order = _interleave(index.file[runs], starts[runs], lengths[runs])
            for name in names:
                joined = np.concatenate([parts[name][n][rows] for n, rows in stretches.items()])
                yield name, joined.take(order)

    dtypes = {f"{table}/{name}": dtype for name, dtype in TABLES.get(table, RUNS).items()}
    # Text is as wide as the longest value that is kept, so a dropped run leaves no trace.
    widths = {name: 1 for name, dtype in dtypes.items() if dtype == "S"}
    for name, values in pieces(list(widths)):
        widths[name] = max(widths[name], np.strings.str_len(values).max(initial=1))
    dtypes |= {name: f"S{width}" for name, width in widths.items()}
    writers = {
        name: ColumnWriter(target, name, int(offsets[-1]), dtype, compress)
        for name, dtype in dtypes.items()
    }
    for name, values in pieces(list(dtypes)):
        writers[name].append(values)


def merge_runs(sources: Sequence[Source], target: h5py.File, compress: bool = False) -> None:
    index = index_runs(sources)
    for table in ("runs", *TABLES):
        _merge_table(sources, index, table, target, compress)


def merge_archives(file: h5py.File) -> None:
    """Add the table `fronts`: for each data set, method and split, what is left of its variants'
    archives when they are joined. Their losses are already in float64."""
    keys = np.stack([_codes([Source(file)], column) for column in ORDER[:-1]])
    first_runs = np.flatnonzero(np.diff(keys, prepend=-1, append=-1).any(axis=0))
    run_offsets = file["archive/offsets"][:]
    offsets = run_offsets[first_runs]
    sizes: list[int] = []
    pieces = [[np.zeros(0, dtype) for dtype in FRONTS.values()]]
    for groups in pieces_of(offsets) if len(offsets) else ():
        first, ends = offsets[groups.start], offsets[groups.start : groups.stop + 1]
        loss, complexity = (
            file["archive"][c][first : ends[-1]] for c in ("train_loss", "complexity")
        )
        kept = [
            start + non_dominated(Scores(loss[start:end], complexity[start:end]))
            for start, end in pairwise((ends - first).tolist())
        ]
        sizes += map(len, kept)
        rows = np.concatenate(kept)
        run = run_offsets.searchsorted(first + rows, "right") - 1
        pieces.append([run, first + rows - run_offsets[run], loss[rows], complexity[rows]])
    for (name, dtype), columns in zip(FRONTS.items(), zip(*pieces, strict=True), strict=True):
        write_column(file, f"fronts/{name}", np.concatenate(columns).astype(dtype), compress=True)
    write_column(file, "fronts/offsets", offsets_of(sizes), compress=True)
