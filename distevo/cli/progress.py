"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from datetime import timedelta

import rich.console
import rich.progress

from distevo.study.recorder import Progress

LOG_SECONDS = 30.0

_log = logging.getLogger(__name__)


class Watcher:
    def __init__(self) -> None:
        self._start: float | None = None
        self._next_line = LOG_SECONDS
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.description}"),
            console=rich.console.Console(stderr=True),
            refresh_per_second=2,
            redirect_stdout=False,
            transient=True,
        )
        self._task = self._bar.add_task("")
        self._is_terminal = sys.stderr.isatty()

    def __call__(self, progress: Progress) -> None:
        if self._start is None:
            self._start = time.monotonic()
            if self._is_terminal:
                self._bar.start()
        elapsed = time.monotonic() - self._start
        if self._is_terminal:
            text, done = _describe(progress, elapsed), progress.cost_done
            self._bar.update(self._task, description=text, completed=done, total=progress.cost)
        elif elapsed >= self._next_line:
            _log.info("%s", _describe(progress, elapsed))
            self._next_line = elapsed + LOG_SECONDS

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _describe(progress: Progress, elapsed: float) -> str:
    text = f"{progress.n_finished:,} of {progress.n_runs:,} runs"
    if progress.n_failed:
        text += f", {progress.n_failed:,} failed"
    text += f", {timedelta(seconds=round(elapsed))} so far"
    if progress.cost_done:
        left = elapsed * max(0, progress.cost / progress.cost_done - 1)
        text += f", about {timedelta(seconds=round(left))} left"
    return text
