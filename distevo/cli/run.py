"""`distevo run`."""

import _thread
import atexit
import logging
import signal
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distevo.cli.arguments import DataDir, JobFile, Output, Workers
from distevo.cli.exits import FAILED, RUN_AGAIN
from distevo.cli.reading import read_on_all_cores
from distevo.cli.tables import write_table

if TYPE_CHECKING:
    from distevo.runtime.crew import Muster
    from distevo.study.design import Design

_log = logging.getLogger(__name__)


def run(
    job: JobFile,
    output: Output,
    workers: Workers = None,
    data_dir: DataDir = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the tasks and estimate their cost, and stop.")
    ] = False,
) -> None:
    """Run a study on the local cores or a launcher's ranks. Run it again to resume."""
    stop = threading.Event() if dry_run else stop_on_signals()

    from distevo.runtime.crew import launch
    from distevo.study.design import read_design
    from distevo.study.job import read_job

    def master(muster: "Muster") -> int:
        read_on_all_cores()
        design = read_design(read_job(job, data_dir))
        return _list_tasks(design, output) if dry_run else carry_out(design, output, muster, stop)

    raise typer.Exit(launch(master, workers, stop) or 0)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()

    def handle(number: int, _: Any) -> None:
        # Not in this thread, which the signal may have interrupted while it held the event's lock.
        _thread.start_new_thread(stop.set, ())
        if number == signal.SIGINT:  # a second Ctrl-C does not wait
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, handle)
        # Python drops its handlers as it exits, and a late signal would change the exit code.
        atexit.register(signal.signal, number, signal.SIG_IGN)
    return stop


def carry_out(design: "Design", output: Path, muster: "Muster", stop: threading.Event) -> int:
    """Conduct a study with progress shown, say how it ended, and return the exit code."""
    from distevo.cli.progress import Watcher
    from distevo.study.conduct import conduct

    with closing(Watcher()) as watcher:
        progress = conduct(design, output, muster, stop, watcher)
    saved = f"{progress.n_finished:,} of {progress.n_runs:,} runs are in {output}."
    if progress.n_left:
        _log.info("Stopped: %s Run the same command again to go on.", saved)
        return RUN_AGAIN
    if progress.n_failed:
        _log.error("%d failed; `distevo status` shows why. %s", progress.n_failed, saved)
        return FAILED
    _log.info("Done: %s", saved)
    return 0


def _list_tasks(design: "Design", output: Path) -> int:
    import pandas as pd

    from distevo.runtime.rehearsal import seconds_per_cost
    from distevo.study.conduct import take_stock

    take_stock(design, output)
    hours_per_cost = seconds_per_cost() / 3600
    rows = pd.DataFrame(
        {
            "dataset": cell.name,
            "method": cell.label,
            "config": cell.config,
            "runs": cell.n_to_do,
            "tasks": cell.n_to_do * cell.method.n_tasks,
            "core hours": cell.n_to_do * cell.cost * hours_per_cost,
        }
        for cell in design.cells.values()
    )
    names = dict.fromkeys(("dataset", "method", "config"), str)
    count = "{:,}".format
    write_table(rows, {**names, "runs": count, "tasks": count, "core hours": "{:.4f}".format})
    print(
        f"\nTo do: {rows['runs'].sum():,} runs in {rows['tasks'].sum():,} tasks, about "
        f"{rows['core hours'].sum():.3g} core hours on this machine if none stops early."
    )
    return 0
