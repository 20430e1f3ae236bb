"""`distevo.run`: a study from Python."""

import threading
from os import PathLike
from pathlib import Path

from distevo.runtime.launch import OpenPool, launch
from distevo.study.design import Shard, read_design
from distevo.study.job import read_job
from distevo.study.master import run_study
from distevo.study.results import Study


def run(
    job: str | PathLike[str],
    output: str | PathLike[str],
    *,
    workers: int | None = None,
    data_dir: str | PathLike[str] | None = None,
    shard: tuple[int, int] | None = None,
    discard_changed: bool = False,
) -> Study | None:
    """Run or resume a job file's study, and return it; on MPI ranks other than 0, return None.

    `shard` is `(I, N)`, as in `--shard I/N`.

    Raises `InputError` for a bad job, and `RuntimeError` after saving the rest if a task failed.
    """
    stop, share = threading.Event(), None if shard is None else Shard.checked(*shard)

    def master(open_pool: OpenPool) -> Study:
        design = read_design(
            read_job(Path(job), None if data_dir is None else Path(data_dir)), share
        )
        run_study(design, Path(output), open_pool, stop, discard_changed=discard_changed)
        study = Study(output)
        if study.failures:
            raise RuntimeError(f"Some runs failed. The first:\n{study.failures[0]['traceback']}")
        return study

    return launch(master, workers, stop)
