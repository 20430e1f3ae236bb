"""A log of what each worker is computing, for `distevo status` and for the launch after a death.

A line is appended before each batch goes out. The log is not synced, as it need only outlive the
master's process. Each line carries a checksum, and a line that fails it is skipped.
"""

import json
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from distevo.store.files import activity_file, explaining

_REWRITE_SECONDS = 2.0
"""Closing the file this often also shows it to the other clients of a network file system."""


class Holding(NamedTuple):
    since: float
    slices: Sequence[Sequence[Any]]


class Activity(NamedTuple):
    workers: dict[str, Holding]
    """The workers that hold any slices."""
    suspects: Sequence[Sequence[Any]]


def read_activity(output: Path) -> Activity:
    workers: dict[str, Holding] = {}
    suspects = []
    with suppress(OSError):
        for line in activity_file(output).read_bytes().splitlines():
            checksum, _, text = line.partition(b" ")
            if text and checksum == b"%08x" % zlib.crc32(text):
                worker, since, entries = json.loads(text)
                if worker is None:
                    suspects = entries
                else:
                    workers[worker] = Holding(since, entries)
    return Activity({name: each for name, each in workers.items() if each.slices}, suspects)


def _line(worker: str | None, entries: Sequence[Sequence[Any]]) -> bytes:
    text = json.dumps([worker, time.time(), entries]).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


class ActivityLog:
    """The master's side. It replaces an earlier launch's log at the first entry."""

    def __init__(self, output: Path) -> None:
        self._path = activity_file(output)
        self._lines: dict[str | None, bytes] = {}
        self._stream: BinaryIO | None = None
        self._rewrite_at = 0.0

    def note_worker(self, worker: str, slices: Sequence[Sequence[Any]]) -> None:
        self._append(worker, _line(worker, slices))

    def note_suspects(self, suspects: Sequence[Sequence[Any]]) -> None:
        self._append(None, _line(None, suspects))

    def clear_workers(self) -> None:
        for worker in filter(None, list(self._lines)):
            self.note_worker(worker, [])

    def tick(self) -> None:
        if self._stream is not None and time.monotonic() >= self._rewrite_at:
            self._rewrite()

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def _append(self, worker: str | None, line: bytes) -> None:
        self._lines[worker] = line
        if self._stream is None:
            self._rewrite()
        else:
            with explaining(self._path):
                self._stream.write(line)

    def _rewrite(self) -> None:
        """Replace the log by the latest line of each worker, so that it stays short."""
        temporary = self._path.with_suffix(".tmp")
        with explaining(self._path):
            self.close()
            temporary.write_bytes(b"".join(self._lines.values()))
            temporary.replace(self._path)
            self._stream = self._path.open("ab", buffering=0)
        self._rewrite_at = time.monotonic() + _REWRITE_SECONDS


@contextmanager
def logging_activity(output: Path) -> Iterator[ActivityLog]:
    with closing(ActivityLog(output)) as log:
        try:
            yield log
        except BaseException:
            # The master's own error, such as a full disk, makes no task a suspect.
            with suppress(OSError):
                log.clear_workers()
            raise
