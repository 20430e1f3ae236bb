"""Writing a column of a results file, and the checksum that it carries."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

CHECKSUM = "crc32"
"""The name of the attribute."""

_CHUNK_ROWS = 2**16
_LEAST_COMPRESSED_BYTES = 2**13
"""A smaller column would grow, as HDF5 adds an index of its chunks."""
_BYTES_AT_ONCE = 2**22


def _description(dataset: h5py.Dataset) -> bytes:
    layout = dataset.name, dataset.dtype.str, dataset.shape, dataset.chunks, dataset.shuffle
    return " ".join(map(str, layout)).encode()


def _stored_bytes(dataset: h5py.Dataset) -> Iterator[Any]:
    if dataset.shape == ():
        yield bytes(dataset[()])
    elif dataset.chunks:
        for start in range(0, len(dataset), dataset.chunks[0]):
            yield dataset.id.read_direct_chunk((start,))[1]
    else:
        step = max(1, _BYTES_AT_ONCE // dataset.dtype.itemsize)
        for start in range(0, len(dataset), step):
            yield dataset[start : start + step].view(np.uint8)


def checksum_of(dataset: h5py.Dataset) -> int:
    """It covers the bytes as they are stored, so that checking a file unpacks nothing. HDF5's own
    checksum would not do, as a chunk that is all zeros passes it."""
    checksum = 0
    for piece in _stored_bytes(dataset):
        checksum = isal_zlib.crc32(piece, checksum)
    return isal_zlib.crc32(_description(dataset), checksum)


def _deflate(values: NDArray[Any], is_shuffled: bool) -> bytes:
    """What HDF5's standard filters would store. They are several times slower than ISA-L."""
    rows = values.view(np.uint8).reshape(len(values), -1)
    compressor, pieces = isal_zlib.compressobj(2), []
    # The first bytes of all values come first, and so on. Each such plane gets its own code.
    for plane in np.ascontiguousarray(rows.T) if is_shuffled else [rows.ravel()]:
        pieces += [compressor.compress(plane), compressor.flush(isal_zlib.Z_SYNC_FLUSH)]
    return b"".join([*pieces, compressor.flush()])


class ColumnWriter:
    """Takes a column's rows in pieces, and finishes the column with the last of them."""

    def __init__(
        self, file: h5py.File, name: str, n_rows: int, dtype: Any, compress: bool = False
    ) -> None:
        self._file, self._name, self._n_rows, self._dtype = file, name, n_rows, np.dtype(dtype)
        self._compress = compress and n_rows * self._dtype.itemsize >= _LEAST_COMPRESSED_BYTES
        n_chunks = -(-n_rows // _CHUNK_ROWS) or 1
        self._chunk_rows = -(-n_rows // n_chunks)
        self._dataset: Any = None
        self._is_shuffled = False
        self._waiting = np.zeros(0, dtype)
        self._n_written = self._checksum = 0
        if n_rows == 0:
            self.append(self._waiting)

    def append(self, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self._dtype)
        if self._dataset is not None and len(values) == 0:
            return
        if self._compress:
            self._append_chunks(values)
        else:
            if self._dataset is None:
                self._dataset = self._file.create_dataset(self._name, (self._n_rows,), self._dtype)
            if len(values):
                self._dataset[self._n_written : self._n_written + len(values)] = values
            self._count(values.view(np.uint8), len(values))

    def _append_chunks(self, values: NDArray[Any]) -> None:
        rest = np.concatenate([self._waiting, values]) if len(self._waiting) else values
        while len(rest) >= (n_rows := min(self._chunk_rows, self._n_rows - self._n_written)) > 0:
            chunk, rest = rest[:n_rows], rest[n_rows:]
            if n_rows < self._chunk_rows:  # HDF5 stores the last chunk whole.
                chunk = np.concatenate([chunk, np.zeros(self._chunk_rows - n_rows, self._dtype)])
            if self._dataset is None:
                # Shuffling suits most columns, but not those that repeat a few long values.
                self._is_shuffled = len(_deflate(chunk, True)) < len(_deflate(chunk, False))
                filters = {"compression": "gzip", "shuffle": self._is_shuffled}
                self._dataset = self._file.create_dataset(
                    self._name, (self._n_rows,), self._dtype, chunks=chunk.shape, **filters
                )
            stored = _deflate(chunk, self._is_shuffled)
            self._dataset.id.write_direct_chunk((self._n_written,), stored)
            self._count(stored, n_rows)
        self._waiting = rest

    def _count(self, stored: Any, n_rows: int) -> None:
        self._checksum = isal_zlib.crc32(stored, self._checksum)
        self._n_written += n_rows
        if self._n_written == self._n_rows:
            checksum = isal_zlib.crc32(_description(self._dataset), self._checksum)
            self._dataset.attrs[CHECKSUM] = np.uint32(checksum)


def write_column(file: h5py.File, name: str, values: NDArray[Any], compress: bool = False) -> None:
    ColumnWriter(file, name, len(values), values.dtype, compress).append(values)
