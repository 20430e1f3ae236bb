"""`distevo run`."""

import logging
import re
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import DataDir, DiscardChanged, JobFile, Output, Workers
from distevo.cli.exits import FAILED, RUN_AGAIN
from distevo.cli.reading import read_on_all_cores
from distevo.cli.tables import write_table
from distevo.errors import InputError
from distevo.runtime.process import stop_on_signals

if TYPE_CHECKING:
    from distevo.runtime.launch import OpenPool
    from distevo.study.design import Design, Shard

_log = logging.getLogger(__name__)


def run(
    job: JobFile,
    output: Output,
    workers: Workers = None,
    data_dir: DataDir = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compute only share I, from 0, of N.")
    ] = None,
    discard_changed: DiscardChanged = False,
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
        share = None if shard is None else _parse_shard(shard)
        design = read_design(read_job(job, data_dir), share)
        if dry_run:
            return _list_tasks(design, output, discard_changed)
        return carry_out(design, output, open_pool, stop, discard_changed)

    raise typer.Exit(launch(master, workers, stop) or 0)


def _parse_shard(text: str) -> "Shard":
    from distevo.study.design import Shard

    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip(), re.ASCII)):
        raise InputError(f"--shard is {text!r}. Give a share and their number, as in 0/4.")
    return Shard.checked(*map(int, match.groups()))


def carry_out(
    design: "Design",
    output: Path,
    open_pool: "OpenPool",
    stop: threading.Event,
    discard_changed: bool = False,
) -> int:
    """Run a study with progress shown, say how it ended, and return the exit code."""
    from distevo.cli.progress import Watcher
    from distevo.study.master import run_study

    with closing(Watcher()) as watcher:
        progress = run_study(design, output, open_pool, stop, watcher, discard_changed)
    count = f"{progress.n_finished:,} of {progress.n_runs:,} runs"
    if progress.n_left:
        _log.info(
            "Stopped: %s are saved. Run the same command again to go on. Until the end, %s needs "
            "its folder %s.parts.",
            *(count, output, output.name),
        )
        return RUN_AGAIN
    saved = f"{count} are in {output}."
    if progress.n_failed:
        _log.error("%d failed; `distevo status` shows why. %s", progress.n_failed, saved)
        return FAILED
    _log.info("Done: %s", saved)
    return 0


def _list_tasks(design: "Design", output: Path, discard_changed: bool) -> int:
    import pandas as pd

    from distevo.runtime.warmup import seconds_per_cost
    from distevo.study.resuming import mark_stored_runs

    n_changed = mark_stored_runs(design, output, discard_changed).n_changed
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
    if n_changed:
        print(f"To discard: {n_changed:,} stored runs.")
    return 0
