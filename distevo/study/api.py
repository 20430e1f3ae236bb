"""`distevo.run`: a study from Python."""

import threading
from os import PathLike
from pathlib import Path

from distevo.runtime.launch import OpenPool, launch
from distevo.study.design import read_design
from distevo.study.job import read_job
from distevo.study.master import run_study
from distevo.study.results import Study


def run(
    job: str | PathLike[str],
    output: str | PathLike[str],
    *,
    workers: int | None = None,
    data_dir: str | PathLike[str] | None = None,
) -> Study | None:
    """Run or resume a job file's study, and return it; on MPI ranks other than 0, return None.

    Raises `InputError` for a bad job, and `RuntimeError` after saving the rest if a task failed.
    """
    stop = threading.Event()

    def master(open_pool: OpenPool) -> Study:
        design = read_design(read_job(Path(job), None if data_dir is None else Path(data_dir)))
        run_study(design, Path(output), open_pool, stop)
        study = Study(output)
        if study.failures:
            raise RuntimeError(f"Some runs failed. The first:\n{study.failures[0]['traceback']}")
        return study

    return launch(master, workers, stop)
