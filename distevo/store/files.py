"""The files of a study: `OUT.h5`, and the folder `OUT.h5.parts` while it is unfinished.

Each is written under a temporary name, synced and renamed, and never changes after that.
"""

import errno
import io
import logging
import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from distevo.errors import DamagedFile, InputError, StorageError

PART = re.compile(r"part-\d{9}-\d+\.h5", re.ASCII)
CHECKPOINT = re.compile(r"run-[0-9a-f]+-\d+-\d+\.h5", re.ASCII)
TEMPORARY = re.compile(r"[0-9a-f]{32}\.tmp|activity\.tmp")

_log = logging.getLogger(__name__)


def parts_folder(output: Path) -> Path:
    return output.parent / f"{output.name}.parts"


def activity_file(output: Path) -> Path:
    return parts_folder(output.resolve()) / "activity.log"


def is_gone(error: OSError) -> bool:
    """Whether a file has been removed. NFS says ESTALE if another client has removed it."""
    return error.errno in (errno.ENOENT, errno.ESTALE)


def files_among_parts(output: Path, pattern: re.Pattern[str]) -> list[Path]:
    """In order of their names. Whatever else has strayed into the folder is passed over."""
    folder = parts_folder(output)
    try:
        names = sorted(filter(pattern.fullmatch, os.listdir(folder)))  # noqa: PTH208
    except OSError as error:
        if is_gone(error) or error.errno == errno.ENOTDIR:
            return []
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    # Unlike `Path.is_dir`, this does not raise for a file that has just been removed on NFS.
    return [folder / name for name in names if not os.path.isdir(folder / name)]  # noqa: PTH112


def committed_files(output: Path) -> list[Path]:
    """The results files of a study, oldest first. A run may be in more than one."""
    parts = files_among_parts(output, PART)
    return [output, *parts] if output.exists() else parts


def set_aside(damage: DamagedFile, output: Path) -> None:
    """Move a damaged part or checkpoint to `OUT.h5.damaged`, and say so."""
    folder = output.resolve().with_name(f"{output.resolve().name}.damaged")
    with explaining(folder):
        folder.mkdir(exist_ok=True)
        damage.path.replace(folder / f"{len(list(folder.iterdir())) + 1}-{damage.path.name}")
    _log.warning(
        "%s is damaged: %s. It is set aside in %s, and its work will be done again.",
        *(damage.path, damage.fault, folder),
    )


def write_outputs(contents: dict[Path, bytes], inputs: Sequence[Path] = ()) -> None:
    """Write reports or exports; or none of them, if one would replace results or an input."""
    try:
        for path in contents:
            is_results = path.suffix == ".h5" or parts_folder(path).is_dir() or h5py.is_hdf5(path)
            is_input = path.is_file() and any(i.exists() and path.samefile(i) for i in inputs)
            if is_results or is_input:
                raise InputError(f"{path} is for results, which this never replaces. Name another.")
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a fault in writing `path` into a `StorageError`."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is intact: "
            "make room or mend the fault, and run the same command again."
        ) from error


class _Stream(io.FileIO):
    """A file that keeps a failed write to itself until it is read or closed, because HDF5 crashes
    if a write fails while it is closing a data set. Through this, it also takes no lock."""

    _fault: OSError | None = None

    def write(self, buffer: Any, /) -> int:
        rest = memoryview(buffer)
        with self._deferring():
            while rest and self._fault is None:
                rest = rest[super().write(rest) :]
        return len(buffer)

    def truncate(self, size: int | None = None, /) -> int:
        with self._deferring():
            return super().truncate(size)
        return 0

    def readinto(self, buffer: Any, /) -> int | None:
        if self._fault is not None:
            raise self._fault
        return super().readinto(buffer)

    def __exit__(self, *_: object) -> None:
        with self._deferring():
            os.fsync(self.fileno())
        self.close()
        if self._fault is not None:
            raise self._fault

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fault = self._fault or error


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # Some network file systems sync only files.
        os.fsync(descriptor)
    os.close(descriptor)


@contextmanager
def committing(path: Path, folder: Path, check: Callable[[], None]) -> Iterator[h5py.File]:
    """Yield a new file in `folder`. It becomes `path` once it is whole, unless `check` raises."""
    temporary = folder / f"{uuid.uuid4().hex}.tmp"
    try:
        with explaining(path):
            with _Stream(temporary, "x+") as stream, h5py.File(stream, "w") as file:
                yield file
            check()
            temporary.replace(path)
            _sync_folder(path.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()
