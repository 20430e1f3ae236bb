"""How the command's process stops and ends, whatever its threads and the other ranks are doing."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)

STOP_SECONDS = 40.0
"""The process ends this long after a stop signal at the latest. The SLURM script allows 45 s."""

before_exit: list[Callable[[int], None]] = []
"""`exit_process` calls each of these with the exit code."""

_log = logging.getLogger(__name__)


def stop_on_signals() -> threading.Event:
    """An event that a stop signal sets. If the process then fails to end, it is ended."""
    stop = threading.Event()
    reading, writing = os.pipe()

    # Python runs its handlers only in the main thread, which may be stuck in a library. It writes
    # the signal's number to the pipe at once, so another thread can act on that.
    def watch() -> None:
        while os.read(reading, 1)[0] not in STOP_SIGNALS:
            pass
        stop.set()
        time.sleep(STOP_SECONDS)
        _log.error("Stopped without waiting any longer. What was saved before is intact.")
        os._exit(os.EX_TEMPFAIL)

    def handle(number: int, _: Any) -> None:
        if number == signal.SIGINT:  # A second Ctrl-C does not wait.
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    threading.Thread(target=watch, name="signals", daemon=True).start()
    for number in STOP_SIGNALS:
        signal.signal(number, handle)
        # Python drops its handlers as it exits, and a late signal would change the exit code.
        atexit.register(signal.signal, number, signal.SIG_IGN)
    return stop


def exit_now(code: int) -> NoReturn:
    """End without Python's clean-up, which can crash under a thread that is still compiling."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def exit_process(code: int) -> NoReturn:
    for hook in before_exit:
        hook(code)
    gc.freeze()  # Python would else search every loaded library for garbage on its way out.
    sys.exit(code)
