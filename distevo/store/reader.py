"""Reading a study's runs, whether it is finished, stopped or still being written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.methods.record import Arrays
from distevo.store.files import open_committed
from distevo.store.format import read_header, read_record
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
        pieces = [file["runs"][name][:] for file in self._files]
        starts = np.cumsum([0, *map(len, pieces)])
        values = np.concatenate(pieces)[starts[self._index.file] + self._index.row]
        return _decoded(values)

    def record(self, run: int, tables: Sequence[str]) -> Arrays:
        record = read_record(self._files[self._index.file[run]], self._index.row[run], tables)
        return {name: _decoded(values) for name, values in record.items()}

    def close(self) -> None:
        for file in self._files:
            file.close()
