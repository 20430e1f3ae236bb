"""`distevo submit`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from distevo.cli.arguments import DataDir, DiscardChanged, JobFile, Output
from distevo.errors import DamagedFile, InputError
from distevo.runtime.slurm import Batch, sbatch, shard_files

_Nodes = Annotated[int | None, Option(min=1, help="Nodes. [default: as SLURM sees fit]")]
_Tasks = Annotated[int | None, Option(min=1, help="MPI ranks in all. [default: 4 a node]")]
_Restarts = Annotated[int, Option(min=0, help="The most restarts after a rank or a node dies.")]
_Shards = Annotated[
    int | None, Option(min=1, max=10_000, help="Submit an array of so many jobs, and their merge.")
]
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
    max_requeues: Annotated[int, Option(min=0, help="The most requeues.")] = Batch.max_requeues,
    max_restarts: _Restarts = Batch.max_restarts,
    shards: _Shards = None,
    discard_changed: DiscardChanged = False,
    setup: _Setup = None,
    launcher: Annotated[str, Option(help="The command that starts the ranks.")] = Batch.launcher,
    program: _Program = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the script, and stop.")] = False,
) -> None:
    """Submit a study to SLURM. It saves before its time limit, and requeues itself."""
    output = output.absolute()
    arguments = [str(job.absolute()), *([] if shards else ["--output", str(output)])]
    if data_dir is not None:
        arguments += ["--data-dir", str(data_dir.absolute())]
    batch = Batch(
        name=f"distevo-{output.stem}",
        nodes=nodes,
        tasks=tasks,
        time=time,
        partition=partition,
        account=account,
        options=options or (),
        max_requeues=max_requeues,
        max_restarts=max_restarts,
        setup=setup or (),
        launcher=launcher,
        program=shlex.join([sys.executable, "-m", "distevo"]) if program is None else program,
    )
    if shards:
        scripts = [
            batch.array_script(arguments, output, shards),
            batch.merge_script(output, shards),
        ]
    else:
        scripts = [batch.script(arguments)]
    outputs = [output, *shard_files(output, shards or 0)]
    _prepare(job, data_dir, outputs, discard_changed, dry_run)
    if dry_run:
        typer.echo("\n".join(script.text for script in scripts), nl=False)
    elif (number := sbatch(scripts[0])) and shards:
        sbatch(scripts[1], after=number)


def _prepare(
    job: Path, data_dir: Path | None, outputs: list[Path], discard_changed: bool, dry_run: bool
) -> None:
    """Find now what `run` would refuse only after the wait in the queue. Runs are discarded now
    too, so that a later edit of the job cannot make a requeue discard more."""
    from distevo.store.files import committed_files
    from distevo.store.writer import writing
    from distevo.study.design import read_design
    from distevo.study.job import read_job
    from distevo.study.resuming import mark_stored_runs, resume

    folder = next(filter(os.path.exists, outputs[0].resolve().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {outputs[0]} in {folder}. Choose another output.")
    design = read_design(read_job(job, data_dir))
    for output in (each for each in outputs if committed_files(each.resolve())):
        if discard_changed and not dry_run:
            with writing(output) as writer:
                resume(design, output, writer, may_discard=True)
            continue
        try:
            mark_stored_runs(design, output, discard_changed)
        except DamagedFile as damage:
            if damage.path == output.resolve():  # The job itself sets a damaged part aside.
                raise
