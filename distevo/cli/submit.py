"""`distevo submit`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from distevo.cli.arguments import DataDir, JobFile, Output
from distevo.errors import InputError
from distevo.runtime.slurm import Batch, sbatch

_Nodes = Annotated[int | None, Option(min=1, help="Nodes. [default: as SLURM sees fit]")]
_Tasks = Annotated[int | None, Option(min=1, help="MPI ranks in all. [default: 4 a node]")]
_Options = Annotated[
    list[str] | None, Option("--sbatch", help="An sbatch option: --sbatch=--mem=8G. Repeatable.")
]
_Setup = Annotated[
    list[str] | None, Option(help="Shell code to run first: 'module load openmpi'. Repeatable.")
]
_Program = Annotated[
    str | None, Option(help="The command that is distevo on the nodes. [default: this one]")
]


def submit(
    job: JobFile,
    output: Output,
    nodes: _Nodes = None,
    tasks: _Tasks = None,
    time: Annotated[str, Option(help="The time limit of each start.")] = Batch.time,
    partition: Annotated[str | None, Option(help="The partition to queue in.")] = None,
    account: Annotated[str | None, Option(help="The account to charge.")] = None,
    data_dir: DataDir = None,
    options: _Options = None,
    max_requeues: Annotated[int, Option(min=0, help="The most restarts.")] = Batch.max_requeues,
    setup: _Setup = None,
    launcher: Annotated[str, Option(help="The command that starts the ranks.")] = Batch.launcher,
    program: _Program = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the script, and stop.")] = False,
) -> None:
    """Submit a study to SLURM. It saves before its time limit, and requeues itself."""
    arguments = [str(job.absolute()), "--output", str(output.absolute())]
    if data_dir is not None:
        arguments += ["--data-dir", str(data_dir.absolute())]
    script = Batch(
        name=f"distevo-{output.stem}",
        nodes=nodes,
        tasks=tasks,
        time=time,
        partition=partition,
        account=account,
        options=options or (),
        max_requeues=max_requeues,
        setup=setup or (),
        launcher=launcher,
        program=shlex.join([sys.executable, "-m", "distevo"]) if program is None else program,
    ).script(arguments)
    _check(job, output, data_dir)
    if dry_run:
        typer.echo(script, nl=False)
    else:
        sbatch(script)


def _check(job: Path, output: Path, data_dir: Path | None) -> None:
    """Find now what `run` would refuse only after the wait in the queue."""
    from distevo.study.design import read_design
    from distevo.study.job import read_job
    from distevo.study.resuming import mark_stored_runs

    folder = next(filter(os.path.exists, output.resolve().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {output} in {folder}. Choose another output.")
    mark_stored_runs(read_design(read_job(job, data_dir)), output)
