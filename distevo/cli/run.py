"""`distevo run`."""

import logging
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import DataDir, JobFile, Output, Workers
from distevo.cli.exits import FAILED, RUN_AGAIN
from distevo.cli.reading import read_on_all_cores
from distevo.cli.tables import write_table
from distevo.runtime.process import stop_on_signals

if TYPE_CHECKING:
    from distevo.runtime.launch import OpenPool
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

    from distevo.runtime.launch import launch
    from distevo.study.design import read_design
    from distevo.study.job import read_job

    def master(open_pool: "OpenPool") -> int:
        read_on_all_cores()
        design = read_design(read_job(job, data_dir))
        return (
            _list_tasks(design, output) if dry_run else carry_out(design, output, open_pool, stop)
        )

    raise typer.Exit(launch(master, workers, stop) or 0)


def carry_out(design: "Design", output: Path, open_pool: "OpenPool", stop: threading.Event) -> int:
    """Run a study with progress shown, say how it ended, and return the exit code."""
    from distevo.cli.progress import Watcher
    from distevo.study.master import run_study

    with closing(Watcher()) as watcher:
        progress = run_study(design, output, open_pool, stop, watcher)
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

    from distevo.runtime.warmup import seconds_per_cost
    from distevo.study.master import mark_stored_runs

    mark_stored_runs(design, output)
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
