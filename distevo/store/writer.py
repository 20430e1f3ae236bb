"""The master's side of the store: commits in batches, checkpoints, and the final merge."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import h5py

from distevo.arrays import Arrays, Checkpoint
from distevo.errors import DamagedFile
from distevo.store.checkpoints import read_checkpoint, write_checkpoint
from distevo.store.columns import Extent
from distevo.store.extents import opening_extents
from distevo.store.files import (
    CHECKPOINT,
    PART,
    TEMPORARY,
    activity_file,
    committed_files,
    committing,
    explaining,
    files_among_parts,
    parts_folder,
    set_aside,
)
from distevo.store.format import Header, open_results, write_header, write_records
from distevo.store.lock import locking
from distevo.store.merge import Source, merge_archives, merge_runs

COMMIT_SECONDS = 2.0
CHECKPOINT_SECONDS = 10.0
"""A checkpoint waits this long to be written, as most runs finish sooner."""
FAN_IN = 16
"""This many parts of one level are merged into one of the next."""
_MOST_COMPACTED_BYTES = 2**27
"""Parts that are larger than this together cost more to copy than to open, so more may gather."""
_MOST_PENDING = 8192
"""With this many records uncommitted, the master waits for the disk."""


class _Unwritten(NamedTuple):
    since: float
    checkpoint: Checkpoint


@contextmanager
def writing(output: Path) -> Iterator["Writer"]:
    """Lock `output`. However the block ends, what it handed to the writer is committed."""
    output = output.resolve()
    with locking(output) as check_lock, ThreadPoolExecutor(1) as thread:
        writer = Writer(output, check_lock, thread)
        try:
            yield writer
        finally:
            writer.flush()


class Writer:
    """Writes in a thread of its own, so that a slow disk does not hold up the scheduler."""

    def __init__(
        self,
        output: Path,
        check_lock: Callable[[], None],
        thread: Executor,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._output, self._folder = output, parts_folder(output)
        self._check_lock, self._thread, self._clock = check_lock, thread, clock
        self._header: Header = {}
        self._parts: list[Path] = []
        self._extents: dict[Path, dict[str, Extent]] = {}
        """Of the parts that hold one commit of this launch."""
        self.has_lost_runs = False
        """Whether a part that this launch wrote or read has since been found damaged."""
        checkpoints = files_among_parts(output, CHECKPOINT)
        self._on_disk = {path.stem.removeprefix("run-") for path in checkpoints}
        """The runs that have a checkpoint there."""
        self._records: list[Arrays] = []
        self._unwritten: dict[str, _Unwritten] = {}
        self._spent: list[str] = []
        """The runs whose checkpoints can go once `_records` are committed."""
        self._failures: dict[str, list[str]] = {}
        self._has_new_failure = False
        self._commit: Future[None] | None = None
        self._due = clock() + COMMIT_SECONDS

    def begin(self, header: Header) -> None:
        """Start a launch whose job extends the stored one, if there is one."""
        self._header, self._failures, self.has_lost_runs = header, {}, False
        self._parts, self._extents = files_among_parts(self._output, PART), {}
        self._make_folder()
        if not committed_files(self._output):
            with self._results_file(self._output, self._latest_header()) as file:
                write_records(file, [])
        # Even an empty part names the job that the checkpoints beside it belong to.
        self._write_batch(self._latest_header(), [], {}, [])

    def restore(self, run: str) -> Checkpoint | None:
        """What an earlier launch saved of a run."""
        if run not in self._on_disk:
            return None
        try:
            return read_checkpoint(self._checkpoint_file(run), run)
        except DamagedFile as damage:
            set_aside(damage, self._output)
        except OSError:  # Without its checkpoint, the run starts again.
            pass
        return None

    def save(self, run: str, checkpoint: Checkpoint) -> None:
        """Keep this in place of the run's last checkpoint, until the run is finished."""
        since = self._unwritten[run].since if run in self._unwritten else self._clock()
        self._unwritten[run] = _Unwritten(since, checkpoint)

    def finish(self, record: Arrays, run: str) -> None:
        self._records.append(record)
        self._unwritten.pop(run, None)
        if run in self._on_disk:
            self._on_disk.remove(run)
            self._spent.append(run)

    def fail(self, name: str, traceback: str) -> None:
        self._failures.setdefault(traceback, []).append(name)
        self._has_new_failure = True

    def tick(self, is_stopping: bool = False) -> None:
        """Start a commit if one is due, and raise if the last one failed."""
        now, is_overdue = self._clock(), len(self._records) >= _MOST_PENDING
        if is_overdue or (now >= self._due and (self._commit is None or self._commit.done())):
            self._start_commit(checkpoints_until=now if is_stopping else now - CHECKPOINT_SECONDS)
            self._due = now + COMMIT_SECONDS

    def flush(self) -> None:
        self._start_commit(checkpoints_until=self._clock())
        self._wait()

    def conclude(self) -> None:
        """Merge everything into the output."""
        self.flush()
        self._merge_all(self._latest_header())

    def remove_parts(self) -> None:
        """Clear up after the output is concluded."""
        with explaining(self._folder):
            for pattern in (CHECKPOINT, PART, TEMPORARY):
                for path in files_among_parts(self._output, pattern):
                    path.unlink()
            activity_file(self._output).unlink(missing_ok=True)
        self._on_disk.clear()
        self._remove_empty_folder()

    def merge_into_output(self, header: Header) -> None:
        """Before `begin`: make the output the only results file. Checkpoints are kept."""
        self._make_folder()
        self._merge_all(header)
        with explaining(self._folder):
            for path in files_among_parts(self._output, PART):
                path.unlink()

    def replace_output(self, header: Header, sources: Sequence[Source]) -> None:
        self._make_folder()
        with self._results_file(self._output, header) as file:
            merge_runs(sources, file, compress=True)
            merge_archives(file)
        self._remove_empty_folder()

    def _merge_all(self, header: Header) -> None:
        with self._opening(committed_files(self._output)) as intact:
            self.replace_output(header, intact)

    @contextmanager
    def _opening(self, paths: Sequence[Path]) -> Iterator[list[Source]]:
        """Checksums are checked again here, or a merge would give damaged values new ones."""
        with ExitStack() as stack:
            intact = []
            for path in paths:
                try:
                    if extents := self._extents.pop(path, None):
                        source = Source(None, stack.enter_context(opening_extents(path, extents)))
                    else:
                        source = Source(stack.enter_context(open_results(path)))
                    intact.append(source)
                except DamagedFile as damage:
                    if path == self._output:
                        raise
                    set_aside(damage, self._output)
                    self.has_lost_runs = True
            if not intact:
                write_records(empty := stack.enter_context(h5py.File(io.BytesIO(), "w")), [])
                intact = [Source(empty)]
            yield intact

    def _make_folder(self) -> None:
        with explaining(self._folder):
            self._folder.mkdir(exist_ok=True)
            for abandoned in files_among_parts(self._output, TEMPORARY):
                abandoned.unlink()

    def _remove_empty_folder(self) -> None:
        with suppress(OSError):
            self._folder.rmdir()

    def _checkpoint_file(self, run: str) -> Path:
        return self._folder / f"run-{run}.h5"

    def _latest_header(self) -> Header:
        failures = [
            {"traceback": text, "runs": runs.copy()} for text, runs in self._failures.items()
        ]
        return self._header | {"failures": failures}

    def _wait(self) -> None:
        commit, self._commit = self._commit, None
        if commit is not None:
            commit.result()

    def _start_commit(self, checkpoints_until: float) -> None:
        self._wait()
        due = [run for run, (since, _) in self._unwritten.items() if since <= checkpoints_until]
        checkpoints = {run: self._unwritten.pop(run).checkpoint for run in due}
        self._on_disk.update(checkpoints)
        header = self._latest_header() if self._records or self._has_new_failure else None
        self._commit = self._thread.submit(
            self._write_batch, header, self._records, checkpoints, self._spent
        )
        self._records, self._spent, self._has_new_failure = [], [], False

    def _write_batch(
        self,
        header: Header | None,
        records: list[Arrays],
        checkpoints: dict[str, Checkpoint],
        spent: list[str],
    ) -> None:
        if header is not None:
            with self._new_part(0, header) as file:
                extents = write_records(file, records)
            self._extents[self._parts[-1]] = extents
        for run in spent:
            self._checkpoint_file(run).unlink(missing_ok=True)
        for run, checkpoint in checkpoints.items():
            with committing(self._checkpoint_file(run), self._folder, self._check_lock) as file:
                write_checkpoint(file, run, checkpoint)
        if header is not None:
            self._compact(header)

    def _compact(self, header: Header) -> None:
        level = 0
        while len(sources := [p for p in self._parts if _numbers(p)[1] == level]) >= FAN_IN:
            n_bytes = sum(path.stat().st_size for path in sources)
            if n_bytes > _MOST_COMPACTED_BYTES and len(sources) < 4 * FAN_IN:
                return
            level += 1
            with self._opening(sources) as intact, self._new_part(level, header) as file:
                merge_runs(intact, file)
            for path in sources:
                path.unlink(missing_ok=True)
                self._parts.remove(path)

    @contextmanager
    def _new_part(self, level: int, header: Header) -> Iterator[h5py.File]:
        serial = _numbers(self._parts[-1])[0] + 1 if self._parts else 0
        path = self._folder / f"part-{serial:09}-{level}.h5"
        with self._results_file(path, header) as file:
            yield file
        self._parts.append(path)

    @contextmanager
    def _results_file(self, path: Path, header: Header) -> Iterator[h5py.File]:
        with committing(path, self._folder, self._check_lock) as file:
            write_header(file, header)
            yield file


def _numbers(part: Path) -> tuple[int, int]:
    """A part's serial number and level."""
    _, serial, level = part.stem.split("-")
    return int(serial), int(level)
