"""Reading a study's runs, whether it is finished, stopped or still being written."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Arrays
from distevo.store.files import open_committed
from distevo.store.format import read_column, read_header, read_record
from distevo.store.merge import index_runs


def _decoded(values: NDArray[Any]) -> NDArray[Any]:
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values


class Reader:
    """The runs that were committed when it was opened, numbered in the format's order."""

    def __init__(self, output: Path) -> None:
        self._files = open_committed(output.resolve())
        self._index = index_runs(self._files)
        self.headers = {Path(file.filename): read_header(file) for file in self._files}
        self.header = self.headers[Path(self._files[-1].filename)]
        self.is_concluded = len(self._files) == 1 and "fronts" in self._files[0]

    def __len__(self) -> int:
        return len(self._index.row)

    def column(self, name: str) -> NDArray[Any]:
        """A column of the table `runs`."""
        pieces = [read_column(file, f"runs/{name}")[:] for file in self._files]
        starts = np.cumsum([0, *map(len, pieces)])
        values = np.concatenate(pieces)[starts[self._index.file] + self._index.row]
        return _decoded(values)

    def record(self, run: int, tables: Sequence[str]) -> Arrays:
        record = read_record(self._files[self._index.file[run]], self._index.row[run], tables)
        return {name: _decoded(values) for name, values in record.items()}

    def records(self, runs: Sequence[int], names: Sequence[str]) -> list[Arrays]:
        """Some columns, named `table/column`, of many runs. Each is read from a file just once."""
        records: list[Arrays] = [{} for _ in runs]
        files, rows = self._index.file[runs], self._index.row[runs]
        for number, name in product(np.unique(files), names):
            file, own = self._files[number], np.flatnonzero(files == number)
            values, offsets = (
                _decoded(read_column(file, name)[:]),
                file[name.partition("/")[0]]["offsets"][:],
            )
            for place, start, end in zip(
                own, offsets[rows[own]], offsets[rows[own] + 1], strict=True
            ):
                records[place][name] = values[start:end]
        return records

    def close(self) -> None:
        for file in self._files:
            file.close()
