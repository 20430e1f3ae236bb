"""Reading a study's runs, whether it is finished, stopped or still being written."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Arrays
from distevo.errors import InputError
from distevo.store.contents import check_contents
from distevo.store.files import committed_files, is_gone
from distevo.store.format import (
    ORDER,
    blaming_damage,
    open_results,
    read_column,
    read_header,
    read_record,
)
from distevo.store.merge import Index, Source, index_runs

Value = TypeVar("Value")

_MOST_TRIES = 100


def _decoded(values: NDArray[Any]) -> NDArray[Any]:
    return np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values


def _open_checked(path: Path) -> h5py.File:
    file = open_results(path)
    with blaming_damage(path):
        check_contents(file)
    return file


def _open_committed(output: Path) -> list[h5py.File]:
    """All of a study's files as they were at one moment, though a master may be merging them."""
    parts: dict[Path, h5py.File] = {}  # A part never changes, so it is checked only once.
    for _ in range(_MOST_TRIES):
        try:
            if not (paths := committed_files(output)):
                break
            parts = {p: parts.get(p) or _open_checked(p) for p in paths if p != output}
            # `OUT.h5` is opened last, as it is replaced before the parts in it are removed.
            merged = [_open_checked(output)] if output in paths else []
            if set(committed_files(output)) >= set(paths):
                return [*merged, *parts.values()]
        except OSError as error:
            if not is_gone(error):
                raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    else:
        raise InputError(f"Cannot read {output}: one of its files keeps vanishing.")
    raise InputError(f"{output} does not exist. `distevo run` writes it.")


class Reader:
    """The runs that were committed when it was opened, numbered in the format's order."""

    def __init__(self, output: Path) -> None:
        self._output = output.resolve()
        self._open()
        self.headers = {Path(file.filename): read_header(file) for file in self.files}
        self.header = self.headers[Path(self.files[-1].filename)]
        self.is_merged = list(self.headers) == [self._output] and "fronts" in self.files[0]
        """Whether the output is the only file, and the work of a final merge."""

    def __len__(self) -> int:
        return len(self._index.row)

    def column(self, name: str) -> NDArray[Any]:
        """A column of the table `runs`."""
        return self._reading(lambda: _decoded(self._column(name)))

    def record(self, run: int, tables: Sequence[str]) -> Arrays:
        record = self._reading(
            lambda: read_record(self.files[self._index.file[run]], self._index.row[run], tables)
        )
        return {name: _decoded(values) for name, values in record.items()}

    def records(self, runs: Sequence[int], names: Sequence[str]) -> list[Arrays]:
        """Some columns, named `table/column`, of many runs. Each is read from a file just once."""
        return self._reading(lambda: self._records(runs, names))

    def close(self) -> None:
        for file in self.files:
            file.close()

    def _open(self) -> None:
        self.files = _open_committed(self._output)
        self._index = index_runs([Source(file) for file in self.files])
        self._keys = [self._column(name) for name in ORDER]

    def _reading(self, read: Callable[[], Value]) -> Value:
        """On NFS, an open file cannot be read once a master on another host has merged it away.
        The same runs are then found again in the study's present files."""
        try:
            return read()
        except (OSError, RuntimeError, KeyError, ValueError):  # h5py raises any of these.
            ours = list(zip(*(keys.tolist() for keys in self._keys), strict=True))
        self._open()
        present = zip(*(keys.tolist() for keys in self._keys), strict=True)
        numbers = {key: number for number, key in enumerate(present)}
        with blaming_damage(self._output):
            kept = [numbers[key] for key in ours]
            self._index = Index._make(column[kept] for column in self._index)
            self._keys = [keys[kept] for keys in self._keys]
            return read()

    def _column(self, name: str) -> NDArray[Any]:
        pieces = [read_column(file, f"runs/{name}")[:] for file in self.files]
        starts = np.cumsum([0, *map(len, pieces)])
        return np.concatenate(pieces)[starts[self._index.file] + self._index.row]

    def _records(self, runs: Sequence[int], names: Sequence[str]) -> list[Arrays]:
        records: list[Arrays] = [{} for _ in runs]
        files, rows = self._index.file[runs], self._index.row[runs]
        for number, name in product(np.unique(files), names):
            file, own = self.files[number], np.flatnonzero(files == number)
            values = _decoded(read_column(file, name)[:])
            offsets = read_column(file, name.partition("/")[0] + "/offsets")[:]
            for place, start, end in zip(
                own, offsets[rows[own]], offsets[rows[own] + 1], strict=True
            ):
                records[place][name] = values[start:end]
        return records
