"""Reading back a part that this launch wrote, without HDF5.

A merge reads thousands of small stretches, and HDF5's calls would take longer than the bytes do.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.store.columns import Extent, checksum_of_rows
from distevo.store.format import blaming_damage
from distevo.store.layout import require


class RawColumn:
    """A column that is stored as plain bytes, to be sliced."""

    def __init__(self, stream: BufferedReader, extent: Extent) -> None:
        self._stream, self._extent = stream, extent

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, end, _ = rows.indices(self._extent.n_rows)
        values = np.empty(end - start, self._extent.dtype)
        if len(values):
            self._stream.seek(self._extent.offset + start * values.itemsize)
            n_bytes = self._stream.readinto(values.view(np.uint8).data)
            require(n_bytes == values.nbytes, "it has been cut short")
        return values


@contextmanager
def opening_extents(path: Path, extents: Mapping[str, Extent]) -> Iterator[dict[str, RawColumn]]:
    """Raises `DamagedFile` unless every column still has the bytes that were written."""
    with path.open("rb") as stream:
        columns = {name: RawColumn(stream, extent) for name, extent in extents.items()}
        with blaming_damage(path):
            for name, extent in extents.items():
                checksum = checksum_of_rows(columns[name], extent.n_rows, extent.dtype)
                require(checksum == extent.checksum, f"`{name}` fails its checksum")
        yield columns
