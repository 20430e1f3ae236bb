"""The master's part: take up what is stored, have the rest computed, and merge."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from distevo.errors import StorageError
from distevo.runtime.dispatch import dispatch
from distevo.runtime.launch import OpenPool
from distevo.runtime.scheduler import Scheduler
from distevo.runtime.warmup import Environment, warm_up_pool
from distevo.store.activity import logging_activity
from distevo.store.format import Header
from distevo.store.writer import Writer, writing
from distevo.study.design import Design
from distevo.study.order import phases
from distevo.study.recorder import Progress, Recorder, find_suspects
from distevo.study.resuming import resume

_MOST_PASSES = 3
"""A part that is damaged while the study runs calls for another pass."""

_log = logging.getLogger(__name__)


def _distinct(stored: list[Environment], present: list[Environment]) -> list[Environment]:
    distinct = list({str(each): each for each in stored + present}.values())
    if len(distinct) > 1:
        keys = [key for key in distinct[-1] if len({each.get(key) for each in distinct}) > 1]
        _log.warning(
            "This study is computed under more than one environment, so its bits may differ from "
            "those of a study that is not: %s.",
            "; ".join(", ".join(f"{key} {each.get(key)}" for key in keys) for each in distinct),
        )
    return distinct


def run_study(
    design: Design,
    output: Path,
    open_pool: OpenPool,
    stop: threading.Event,
    watch: Callable[[Progress], None] = lambda _: None,
    discard_changed: bool = False,
) -> Progress:
    """Compute the runs that `output` lacks, unless `stop` is set first."""
    with writing(output) as writer:
        for _ in range(_MOST_PASSES):
            stored, cells = resume(design, output, writer, discard_changed), design.cells.values()
            progress = Progress(
                n_runs=design.n_wanted,
                n_finished=design.n_wanted - sum(cell.n_to_do for cell in cells),
                cost=sum(cell.cost * cell.n_to_do for cell in cells),
            )
            header = design.header(stored.header["environments"])
            must_merge = progress.n_left or not (stored.is_merged and _fits(stored.header, header))
            if progress.n_left and not stop.is_set():
                _compute(design, output, writer, stored.header, open_pool, progress, watch)
            elif must_merge and not progress.n_left:
                writer.begin(header)
            if progress.n_left:
                return progress
            if must_merge:
                writer.conclude()
            writer.remove_parts()
            if not (must_merge and writer.has_lost_runs):
                return progress
    raise StorageError(f"The parts of {output} keep getting damaged. Check its disk.")


def _fits(stored: Header, header: Header) -> bool:
    """Whether a header can stay, when all the job's runs are stored under it."""
    has_same_runs = stored["job"]["runs"] == header["job"]["runs"]
    return has_same_runs and stored.get("shard") == header.get("shard") and not stored["failures"]


def _compute(
    design: Design,
    output: Path,
    writer: Writer,
    stored: Header,
    open_pool: OpenPool,
    progress: Progress,
    watch: Callable[[Progress], None],
) -> None:
    suspects = find_suspects(design, output, stored)
    with open_pool() as pool:
        environments = warm_up_pool(pool, design.minimal_methods(), suspects.must_isolate)
        if pool.stop.is_set():
            return
        writer.begin(design.header(_distinct(stored["environments"], environments)))
        counts = progress.n_left, progress.n_runs, len(pool.idle)
        _log.info("Runs to do: %d of %d. Workers: %d.", *counts)
        with logging_activity(output) as activity:
            recorder = Recorder(design, writer, activity, suspects, progress, watch)
            for graphs, n_whole in phases(design, suspects, len(pool.idle)):
                scheduler = Scheduler(graphs, recorder, suspects, n_whole, len(pool.idle))
                dispatch(scheduler, pool, recorder)
                writer.flush()  # A suspect, or a SIGKILL after a SIGTERM, may come next.
    watch(progress)
