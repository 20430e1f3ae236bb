"""Reading and writing a column of a results file, and the checksum that it carries."""

from collections.abc import Iterable
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t
from isal import isal_zlib
from numpy.typing import NDArray

CHECKSUM = "crc32"
"""The name of the attribute."""

_CHUNK_ROWS = 2**16
_LEAST_COMPRESSED_BYTES = 2**13
"""A smaller column would grow, as HDF5 adds an index of its chunks."""
_BYTES_AT_ONCE = 2**22
_SCALAR = h5s.create(h5s.SCALAR)


class Extent(NamedTuple):
    """Where an uncompressed column is in its file, and the checksum of those bytes."""

    offset: int
    n_rows: int
    dtype: np.dtype[Any]
    checksum: int


def _checksum_of(pieces: Iterable[Any]) -> int:
    return reduce(lambda total, piece: isal_zlib.crc32(piece, total), pieces, 0)


def checksum_of_rows(column: Any, n_rows: int, dtype: np.dtype[Any]) -> int:
    step = max(1, _BYTES_AT_ONCE // dtype.itemsize)
    return _checksum_of(column[row : row + step].view(np.uint8) for row in range(0, n_rows, step))


# A file has over a hundred columns, and a master writes one every two seconds. So this module and
# `layout` use h5py's low-level calls, which take a fraction of the time of its classes.


def _sealed(checksum: int, name: str, dtype: Any, shape: Any, chunks: Any, shuffle: bool) -> int:
    """Extend the checksum of a column's bytes by all that says how to read them."""
    layout = " ".join(map(str, (f"/{name}", dtype.str, shape, chunks, shuffle)))
    return isal_zlib.crc32(layout.encode(), checksum)


@cache
def _hdf5_type(dtype: np.dtype[Any]) -> h5t.TypeID:
    return h5t.py_create(dtype)


def _selections(n_rows: int, start: int, end: int) -> tuple[h5s.SpaceID, h5s.SpaceID]:
    """Some of a column's rows, as selections in memory and in the file."""
    if end - start == n_rows:
        return h5s.ALL, h5s.ALL
    (in_file := h5s.create_simple((n_rows,))).select_hyperslab((start,), (end - start,))
    return h5s.create_simple((end - start,)), in_file


class Column:
    """A stored column, to be sliced."""

    def __init__(self, stored: h5d.DatasetID) -> None:
        self.id, self.shape, self.dtype = stored, stored.shape, stored.dtype

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, end, _ = rows.indices(*self.shape)
        values = np.empty(end - start, self.dtype)
        if len(values):
            self.id.read(*_selections(self.shape[0], start, end), values, _hdf5_type(self.dtype))
        return values

    @cached_property
    def properties(self) -> h5p.PropDCID:
        return self.id.get_create_plist()

    def checksum(self, name: str) -> int:
        """It covers the bytes as they are stored, so that checking a file unpacks nothing. HDF5's
        own checksum would not do, as a chunk that is all zeros passes it."""
        shape, properties = self.shape, self.properties
        chunks = properties.get_chunk() if properties.get_layout() == h5d.CHUNKED else None
        if shape == ():
            checksum = _checksum_of([bytes(h5py.Dataset(self.id)[()])])
        elif chunks:
            starts = range(0, *shape, *chunks)
            checksum = _checksum_of(self.id.read_direct_chunk((row,))[1] for row in starts)
        else:
            checksum = checksum_of_rows(self, shape[0], self.dtype)
        is_shuffled = bool(chunks and properties.get_filter_by_id(h5py.h5z.FILTER_SHUFFLE))
        return _sealed(checksum, name, self.dtype, shape, chunks, is_shuffled)

    def stored_checksum(self) -> int | None:
        try:
            attribute, value = h5a.open(self.id, CHECKSUM.encode()), np.zeros((), np.uint32)
        except KeyError:
            return None
        if attribute.shape != ():
            return None
        attribute.read(value, h5t.NATIVE_UINT32)
        return int(value)


def store_checksum(column: h5d.DatasetID, checksum: int) -> None:
    attribute = h5a.create(column, CHECKSUM.encode(), h5t.STD_U32LE, _SCALAR)
    attribute.write(np.array(checksum, np.uint32), h5t.NATIVE_UINT32)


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
        self._file, self._name, self._n_rows, self._dtype = file, name, int(n_rows), np.dtype(dtype)
        self._compress = compress and n_rows * self._dtype.itemsize >= _LEAST_COMPRESSED_BYTES
        n_chunks = -(-n_rows // _CHUNK_ROWS) or 1
        self._chunk_rows = -(-n_rows // n_chunks)
        self._column: Any = None
        self._is_shuffled = False
        self._waiting = np.zeros(0, dtype)
        self._n_written = self._checksum = 0
        if n_rows == 0:
            self.append(self._waiting)

    def append(self, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self._dtype)
        if self._column is not None and len(values) == 0:
            return
        if self._compress:
            self._append_chunks(values)
            return
        if self._column is None:
            self._create()
        if len(values):
            rows = _selections(self._n_rows, self._n_written, self._n_written + len(values))
            self._column.write(*rows, values, _hdf5_type(self._dtype))
        self._count(values.view(np.uint8), len(values))

    @property
    def extent(self) -> Extent:
        """Only an uncompressed column has one, once it is finished."""
        return Extent(self._column.get_offset(), self._n_rows, self._dtype, self._checksum)

    def _append_chunks(self, values: NDArray[Any]) -> None:
        rest = np.concatenate([self._waiting, values]) if len(self._waiting) else values
        while len(rest) >= (n_rows := min(self._chunk_rows, self._n_rows - self._n_written)) > 0:
            chunk, rest = rest[:n_rows], rest[n_rows:]
            if n_rows < self._chunk_rows:  # HDF5 stores the last chunk whole.
                chunk = np.concatenate([chunk, np.zeros(self._chunk_rows - n_rows, self._dtype)])
            if self._column is None:
                # Shuffling suits most columns, but not those that repeat a few long values.
                self._is_shuffled = len(_deflate(chunk, True)) < len(_deflate(chunk, False))
                self._create()
            stored = _deflate(chunk, self._is_shuffled)
            self._column.write_direct_chunk((self._n_written,), stored)
            self._count(stored, n_rows)
        self._waiting = rest

    def _create(self) -> None:
        properties, links = h5p.create(h5p.DATASET_CREATE), h5p.create(h5p.LINK_CREATE)
        properties.set_obj_track_times(False)
        links.set_create_intermediate_group(True)
        if self._compress:
            properties.set_chunk((self._chunk_rows,))
            if self._is_shuffled:
                properties.set_shuffle()
            properties.set_deflate(1)
        kind, space = _hdf5_type(self._dtype), h5s.create_simple((self._n_rows,))
        self._column = h5d.create(
            self._file.id, self._name.encode(), kind, space, properties, links
        )

    def _count(self, stored: Any, n_rows: int) -> None:
        self._checksum = isal_zlib.crc32(stored, self._checksum)
        self._n_written += n_rows
        if self._n_written == self._n_rows:
            chunks = (self._chunk_rows,) if self._compress else None
            layout = self._name, self._dtype, (self._n_rows,), chunks, self._is_shuffled
            store_checksum(self._column, _sealed(self._checksum, *layout))


def write_column(
    file: h5py.File, name: str, values: NDArray[Any], compress: bool = False
) -> ColumnWriter:
    (writer := ColumnWriter(file, name, len(values), values.dtype, compress)).append(values)
    return writer
