"""One master to an output. The lock is a lease, which needs no locks from the file system."""

import errno
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from distevo.errors import InputError
from distevo.store.files import explaining, is_gone

LEASE_SECONDS = 20.0
"""A master on another host counts as dead once it has not renewed its lease for this long."""

_HEARTBEATS_SECONDS = 3.0
"""A live master renews its lease a few times in this time."""

_READ_TRIES, _RETRY_SECONDS = 10, 0.3
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_log = logging.getLogger(__name__)


def _lock_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.lock")


def _last_heartbeat(output: Path) -> float | None:
    """When a master last renewed its lease on `output`; None if there is no lease."""
    for tries_left in reversed(range(_READ_TRIES)):
        try:
            # The file is opened, and not just looked up, so that NFS asks the server.
            with _lock_file(output).open("rb") as file:
                return os.fstat(file.fileno()).st_mtime
        except OSError as error:
            if is_gone(error):
                break
            if error.errno != errno.EIO or not tries_left:
                raise
            time.sleep(_RETRY_SECONDS)
    return None


def is_held(output: Path) -> bool:
    """Whether a master is alive. This watches for a heartbeat, as two hosts' clocks may differ."""
    seen, deadline = _last_heartbeat(output), time.monotonic() + _HEARTBEATS_SECONDS
    while (latest := _last_heartbeat(output)) is not None and time.monotonic() < deadline:
        if latest != seen:
            return True
        time.sleep(0.05)
    return False


def _claim(output: Path) -> SoftFileLease:
    lease = SoftFileLease(
        _lock_file(output), lease_duration=LEASE_SECONDS, heartbeat_interval=1, thread_local=False
    )
    seen = _last_heartbeat(output)

    def renewed() -> bool:
        return _last_heartbeat(output) not in (seen, None)

    def acquires(patience: float) -> bool:
        with suppress(Timeout):
            lease.acquire(timeout=patience, cancel_check=renewed)
            return True
        if renewed():
            raise InputError(
                f"Another run is writing {output}. Wait for it, or choose another output."
            )
        return False

    # A dead master on this host is noticed at once, and a live one anywhere within a heartbeat.
    if not acquires(_HEARTBEATS_SECONDS):
        _log.info("Waiting up to %d s for an earlier run's lock to expire.", LEASE_SECONDS)
        while not acquires(LEASE_SECONDS):
            # The library never expires an empty file, which a crash can leave.
            _lock_file(output).unlink(missing_ok=True)
    return lease


@contextmanager
def locking(output: Path) -> Iterator[Callable[[], None]]:
    """Hold the lock on `output`. Yields a check that raises once another master has taken it over,
    as one may while this process is suspended."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        lease = _claim(output)
    except OSError as error:
        if error.errno in _NO_ROOM:
            with explaining(output):
                raise
        advice = f"Cannot write {output}: {error.strerror}. Choose another output."
        raise InputError(advice) from error

    def check() -> None:
        # The library's own reading takes any failure for a lost lock, a passing one on NFS too.
        for _ in range(_READ_TRIES):
            with suppress(OSError):
                if str(lease.token).encode() in _lock_file(output).read_bytes():
                    return
                break
            time.sleep(_RETRY_SECONDS)
        raise OSError("this run has lost its lock, perhaps to another")

    try:
        yield check
    finally:
        lease.release()
