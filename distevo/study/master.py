"""The master's part: take up what is stored, have the rest computed, and merge."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from distevo.errors import InputError
from distevo.runtime.dispatch import dispatch
from distevo.runtime.launch import OpenPool
from distevo.runtime.scheduler import Scheduler
from distevo.runtime.warmup import Environment, warm_up_pool
from distevo.store.activity import logging_activity
from distevo.store.files import committed_files
from distevo.store.format import Header
from distevo.store.reader import Reader
from distevo.store.writer import writing
from distevo.study.design import Design
from distevo.study.order import phases
from distevo.study.recorder import Progress, Recorder, find_suspects

_log = logging.getLogger(__name__)


def mark_stored_runs(design: Design, output: Path) -> tuple[Header, bool]:
    """Mark the runs that `output` already has. Returns its header, and whether it is concluded."""
    if not committed_files(output.resolve()):
        return {"environments": []}, False
    with closing(Reader(output)) as reader:
        for path, header in reader.headers.items():
            if conflict := design.conflict_with(header["job"]):
                place = output if path == output.resolve() else path.parent
                raise InputError(
                    f"{place} belongs to another job: {conflict}. Nothing was changed. "
                    "Choose another output, or remove that one."
                )
        columns = map(reader.column, ("dataset", "method", "variant", "repeat", "fold"))
        for name, label, variant, repeat, fold in zip(*columns, strict=True):
            design.cells[name, label, variant].is_stored[repeat, fold] = True
        return reader.header, reader.is_concluded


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
) -> Progress:
    """Compute the runs that `output` lacks, unless `stop` is set first."""
    with writing(output) as writer:
        stored, is_concluded = mark_stored_runs(design, output)
        cells = design.cells.values()
        progress = Progress(
            n_runs=sum(cell.is_stored.size for cell in cells),
            n_finished=sum(int(cell.is_stored.sum()) for cell in cells),
            cost=sum(cell.cost * cell.n_to_do for cell in cells),
        )
        header = {"job": design.description, "environments": stored["environments"]}
        if progress.n_left and not stop.is_set():
            suspects = find_suspects(design, output, stored)
            with open_pool() as pool:
                present = warm_up_pool(pool, design.minimal_methods(), suspects.must_isolate)
                if stop.is_set():
                    return progress
                writer.begin(header | {"environments": _distinct(stored["environments"], present)})
                counts = progress.n_left, progress.n_runs, len(pool.idle)
                _log.info("Runs to do: %d of %d. Workers: %d.", *counts)
                with logging_activity(output) as activity:
                    recorder = Recorder(design, writer, activity, suspects, progress, watch)
                    for graphs in phases(design, suspects, len(pool.idle)):
                        dispatch(Scheduler(graphs, recorder, suspects), pool, recorder)
                        writer.flush()  # A suspect, or a SIGKILL after a SIGTERM, may come next.
            watch(progress)
            is_concluded = False
        elif not (progress.n_left or is_concluded):  # A launch was killed in its final merge.
            writer.begin(header)
        if progress.n_left == 0:
            if not is_concluded:
                writer.conclude()
            writer.remove_parts()
        return progress
