"""Computing slices in a child process, so that a task that kills its process spares the worker.

Run as a module, this file is the child.
"""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import threadpool_limits

from distevo.runtime.messages import (
    HEARTBEAT_SECONDS,
    SILENCE_SECONDS,
    Control,
    Reply,
    Request,
    Status,
)
from distevo.runtime.process import STOP_SIGNALS
from distevo.runtime.whole_runs import answer
from distevo.training.dataset import Dataset

_POLL_SECONDS = 0.05
_START_SECONDS = 600.0
"""On a crowded shared disk, a new Python can take minutes to import its libraries."""


def _start_child(channel: socket.socket) -> subprocess.Popen[bytes]:
    # A fork would be quicker, but it is unsafe in a process with threads or with MPI.
    command = [sys.executable, "-P", "-m", __name__, str(channel.fileno())]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # The child inherits the mask. A signal to the whole job must pause it, and not kill it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        return subprocess.Popen(command, pass_fds=[channel.fileno()], env=environment)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Child:
    """A child process that computes slices until it dies or is closed."""

    def __init__(self, worker: str, is_stopping: Callable[[], bool]) -> None:
        self._worker, self._is_stopping = worker, is_stopping
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = _start_child(theirs)
        self._channel = Connection(ours.detach())
        self._digest: str | None = None
        self._has_started = self._is_told_to_stop = False

    def compute(self, request: Request, dataset: Dataset) -> Reply:
        """After a reply with the status `KILLED`, this child is closed."""
        new_dataset = None if request.digest == self._digest else dataset
        self._digest = request.digest
        try:
            if not self._has_started:
                self._receive(_START_SECONDS)
                self._has_started = True
            self._channel.send((request, new_dataset, self._worker))
            while (reply := self._receive(SILENCE_SECONDS)) is None:
                pass
            return reply
        except TimeoutError:
            self.close()
            return Reply(Status.KILLED, {}, f"gave no sign of life for {SILENCE_SECONDS:.0f} s")
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SILENCE_SECONDS)
            self.close()
            code = self._process.returncode
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            return Reply(Status.KILLED, {}, ending)

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # One that is stuck in the kernel cannot end.
            self._process.wait(SILENCE_SECONDS)

    def _receive(self, patience: float) -> Reply | None:
        """None is a heartbeat. Polls are counted, as a clock runs on while a job is suspended."""
        for _ in range(round(patience / _POLL_SECONDS)):
            if self._is_stopping() and not self._is_told_to_stop:
                self._channel.send(Control.STOP)
                self._is_told_to_stop = True
            if self._channel.poll(_POLL_SECONDS):
                return self._channel.recv()
        raise TimeoutError


def serve_parent(descriptor: int) -> None:
    """Compute in a thread, while this one sends heartbeats and notices when the parent is gone."""
    channel, sending = Connection(descriptor), threading.Lock()
    stop, is_busy = threading.Event(), threading.Event()
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def send(reply: Reply | None) -> None:
        with sending:
            channel.send(reply)

    def compute() -> None:
        try:
            while True:
                request, new_dataset, worker = inbox.get()
                if new_dataset is not None:
                    dataset = new_dataset
                    threadpool_limits(1)  # Unpickling the task has loaded the libraries by now.
                is_busy.set()
                reply = answer(request, dataset, worker, stop.is_set)
                is_busy.clear()
                send(reply)
        finally:
            os._exit(1)

    threading.Thread(target=compute, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        send(None)
        while True:
            if not channel.poll(HEARTBEAT_SECONDS):
                if is_busy.is_set():
                    send(None)
            elif (message := channel.recv()) is Control.STOP:
                stop.set()
            else:
                inbox.put(message)
    os._exit(0)


if __name__ == "__main__":
    serve_parent(int(sys.argv[1]))
