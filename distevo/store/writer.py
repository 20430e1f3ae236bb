"""The master's side of the store: commits in batches, checkpoints, and the final merge."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

import h5py
from filelock import SoftFileLease

from distevo.errors import InputError
from distevo.methods.record import Arrays
from distevo.store.files import committed_files, committing, parts_folder
from distevo.store.format import Header, open_results, write_header, write_records
from distevo.store.lock import claim
from distevo.store.merge import merge_archives, merge_runs

COMMIT_SECONDS = 2.0
CHECKPOINT_SECONDS = 10.0
"""A checkpoint waits this long to be written, as most runs finish sooner."""
FAN_IN = 16
"""This many parts of one level are merged into one of the next."""
_MOST_PENDING = 4096
"""With this many records uncommitted, the master waits for the disk."""


@contextmanager
def writing(output: Path) -> Iterator["Writer"]:
    """Lock `output`. However the block ends, what it handed to the writer is committed."""
    output = output.resolve()
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        lease = claim(output)
    except OSError as error:
        raise InputError(
            f"Cannot write {output}: {error.strerror}. Choose another output."
        ) from error
    with ExitStack() as stack:
        stack.callback(lease.release)
        writer = Writer(output, lease, stack.enter_context(ThreadPoolExecutor(1)))
        stack.callback(writer.flush)
        yield writer


class Writer:
    """Writes in a thread of its own, so that a slow disk does not hold up the scheduler."""

    def __init__(self, output: Path, lease: SoftFileLease, thread: ThreadPoolExecutor) -> None:
        self._output, self._folder = output, parts_folder(output)
        self._lease, self._thread = lease, thread
        self._header: Header = {}
        self._parts = [path for path in committed_files(output) if path != output]
        self._on_disk = {path.name for path in self._folder.glob("run-*.h5")}
        self._records: list[Arrays] = []
        self._states: dict[str, tuple[float, Arrays]] = {}
        self._spent: list[str] = []
        self._failures: dict[str, list[str]] = {}
        self._has_new_failure = False
        self._commit: Future[None] | None = None
        self._due = time.monotonic() + COMMIT_SECONDS

    def begin(self, header: Header) -> None:
        """Start a launch whose job extends the stored one, if there is one."""
        self._header = header
        self._folder.mkdir(exist_ok=True)
        for abandoned in self._folder.glob("*.tmp"):
            abandoned.unlink()
        if not committed_files(self._output):
            self._write(self._output, self._latest_header(), lambda file: write_records(file, []))
        # Even an empty part names the job that the checkpoints beside it belong to.
        self._write_batch(self._latest_header(), [], {}, [])

    def restore(self, run: str) -> dict[str, Arrays] | None:
        """The checkpoint that an earlier launch saved of a run."""
        if (name := f"run-{run}.h5") not in self._on_disk:
            return None
        with h5py.File(self._folder / name, "r", locking=False) as file:
            return {
                unquote(entry): {unquote(key): array[()] for key, array in group.items()}
                for entry, group in file.items()
            }

    def save(self, run: str, checkpoint: dict[str, Arrays]) -> None:
        """Keep this in place of the run's last checkpoint, until the run is finished."""
        name = f"run-{run}.h5"
        since = self._states[name][0] if name in self._states else time.monotonic()
        self._states[name] = since, checkpoint

    def finish(self, record: Arrays, run: str) -> None:
        self._records.append(record)
        self._states.pop(name := f"run-{run}.h5", None)
        if name in self._on_disk:
            self._on_disk.remove(name)
            self._spent.append(name)

    def fail(self, run: str, traceback: str) -> None:
        self._failures.setdefault(traceback, []).append(run)
        self._has_new_failure = True

    def tick(self) -> None:
        """Start a commit if one is due, and raise if the last one failed."""
        now, is_overdue = time.monotonic(), len(self._records) >= _MOST_PENDING
        if is_overdue or (now >= self._due and (self._commit is None or self._commit.done())):
            self._start_commit(states_before=now - CHECKPOINT_SECONDS)
            self._due = now + COMMIT_SECONDS

    def flush(self) -> None:
        self._start_commit(states_before=time.monotonic())
        self._wait()

    def conclude(self) -> None:
        """Merge everything into the output, and remove the parts."""
        self.flush()
        sources = committed_files(self._output)

        def merge_all(file: h5py.File) -> None:
            _merge(sources, file)
            merge_archives(file)

        self._write(self._output, self._latest_header(), merge_all)
        for path in (*self._folder.glob("run-*.h5"), *self._parts):
            path.unlink()
        with suppress(OSError):  # someone else's file is in it
            self._folder.rmdir()

    def _latest_header(self) -> Header:
        failures = [
            {"traceback": text, "runs": runs.copy()} for text, runs in self._failures.items()
        ]
        return self._header | {"failures": failures}

    def _wait(self) -> None:
        commit, self._commit = self._commit, None
        if commit is not None:
            commit.result()

    def _start_commit(self, states_before: float) -> None:
        self._wait()
        due = [name for name, (saved, _) in self._states.items() if saved <= states_before]
        states = {name: self._states.pop(name)[1] for name in due}
        self._on_disk.update(states)
        header = self._latest_header() if self._records or self._has_new_failure else None
        self._commit = self._thread.submit(
            self._write_batch, header, self._records, states, self._spent
        )
        self._records, self._spent, self._has_new_failure = [], [], False

    def _write_batch(
        self,
        header: Header | None,
        records: list[Arrays],
        states: dict[str, Arrays],
        spent: list[str],
    ) -> None:
        if header is not None:
            self._add_part(0, header, lambda file: write_records(file, records))
        for name, state in states.items():
            with committing(self._folder / name, self._folder) as file:
                for entry, arrays in state.items():
                    group = file.create_group(quote(entry, safe=""))
                    group.update({quote(key, safe=""): array for key, array in arrays.items()})
        for name in spent:
            (self._folder / name).unlink(missing_ok=True)
        if header is not None:
            self._compact(header)

    def _compact(self, header: Header) -> None:
        level = 0
        while len(sources := [p for p in self._parts if _numbers(p)[1] == level]) >= FAN_IN:
            level += 1
            self._add_part(level, header, lambda file: _merge(sources, file))
            for path in sources:
                path.unlink()
                self._parts.remove(path)

    def _add_part(self, level: int, header: Header, fill: Callable[[h5py.File], None]) -> None:
        serial = _numbers(self._parts[-1])[0] + 1 if self._parts else 0
        path = self._folder / f"part-{serial:09}-{level}.h5"
        self._write(path, header, fill)
        self._parts.append(path)

    def _write(self, path: Path, header: Header, fill: Callable[[h5py.File], None]) -> None:
        with committing(path, self._folder) as file:
            write_header(file, header)
            fill(file)
            if self._lease.compromise is not None:
                raise OSError("this run lost its lock, perhaps to another")


def _numbers(part: Path) -> tuple[int, int]:
    """A part's serial number and level."""
    _, serial, level = part.stem.split("-")
    return int(serial), int(level)


def _merge(sources: Sequence[Path], target: h5py.File) -> None:
    with ExitStack() as stack:
        merge_runs([stack.enter_context(open_results(path)) for path in sources], target)
