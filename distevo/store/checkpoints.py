"""The file that holds a run's checkpoint."""

import zlib
from pathlib import Path
from urllib.parse import quote, unquote

import h5py
import numpy as np

from distevo.arrays import Checkpoint
from distevo.store.columns import CHECKSUM, Column
from distevo.store.format import blaming_damage
from distevo.store.layout import check_links, check_storage, require


def _checksum(run: str, checkpoint: Checkpoint) -> int:
    checksum = zlib.crc32(run.encode())
    for entry, arrays in sorted(checkpoint.items()):
        checksum = zlib.crc32(entry.encode(), checksum)
        for name, value in sorted(arrays.items()):
            # HDF5 gives text back as bytes.
            array = np.asarray(value.encode() if isinstance(value, str) else value)
            checksum = zlib.crc32(f"{name} {array.dtype.kind} {array.shape}".encode(), checksum)
            # The fields of a structured array are taken in turn, as its padding is not kept.
            for field in [array[each] for each in array.dtype.names or ()] or [array]:
                checksum = zlib.crc32(field.tobytes(), checksum)
    return checksum


def write_checkpoint(file: h5py.File, run: str, checkpoint: Checkpoint) -> None:
    for entry, arrays in checkpoint.items():
        group = file.create_group(quote(entry, safe=""))
        group.update({quote(name, safe=""): array for name, array in arrays.items()})
    file.attrs[CHECKSUM] = _checksum(run, checkpoint)


def read_checkpoint(path: Path, run: str) -> Checkpoint:
    """Raises `DamagedFile` unless it is what was written for this run."""
    checkpoint: Checkpoint = {}
    with blaming_damage(path), h5py.File(path, "r", locking=False) as file:
        check_links(file)
        for entry, group in file.items():
            check_links(group)
            arrays = checkpoint[unquote(entry)] = {}
            for name, dataset in group.items():
                check_storage(Column(dataset.id), name, file.id.get_filesize())
                arrays[unquote(name)] = dataset[()]
        require(file.attrs[CHECKSUM] == _checksum(run, checkpoint), "it fails its checksum")
    return checkpoint
