"""The files of a study: `OUT.h5`, and the folder `OUT.h5.parts` while it is unfinished.

Each is written under a temporary name, synced and renamed, and never changes after that.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py

from distevo.errors import InputError, StorageError
from distevo.store.format import open_results


def parts_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.parts")


def committed_files(output: Path) -> list[Path]:
    """The results files of a study, oldest first. A run may be in more than one."""
    parts = sorted(parts_folder(output).glob("part-*.h5"))
    return [output, *parts] if output.exists() else parts


def open_committed(output: Path) -> list[h5py.File]:
    """All of a study's files as they were at one moment, though a master may be merging them."""
    while paths := committed_files(output):
        with suppress(FileNotFoundError):
            # `OUT.h5` last, as it is replaced before the parts that it took in are removed.
            files = [open_results(path) for path in reversed(paths)]
            if set(committed_files(output)) >= set(paths):
                return files[::-1]
    raise InputError(f"{output} does not exist. `distevo run` writes it.")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def committing(path: Path, folder: Path) -> Iterator[h5py.File]:
    """Yield a new file in `folder`, which becomes `path` only once it is whole."""
    temporary = folder / f"{uuid.uuid4().hex}.tmp"
    try:
        # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock.
        with temporary.open("w+b") as stream, h5py.File(stream, "w") as file:
            yield file
        _sync(temporary)
        temporary.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is intact: "
            "make room or mend the fault, and run the same command again."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
