"""The master's part: take up what is stored, have the rest computed, and merge."""

import heapq
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from distevo.arrays import Arrays
from distevo.errors import InputError
from distevo.runtime.crew import Muster
from distevo.runtime.dispatch import dispatch
from distevo.runtime.rehearsal import Environment
from distevo.runtime.scheduler import Graph, Scheduler
from distevo.runtime.worker import MOST_CACHED_BYTES
from distevo.store.files import committed_files
from distevo.store.format import Header
from distevo.store.reader import Reader
from distevo.store.writer import Writer, writing
from distevo.study.design import Cell, Design

_MOST_WORKERS_UNSPREAD = 64
_GOLDEN_RATIO = 1.618034
"""Its multiples fall evenly between whole numbers."""

_log = logging.getLogger(__name__)


@dataclass
class Progress:
    n_runs: int
    n_finished: int
    """In this launch and earlier ones."""
    cost: float
    """Of the runs that this launch set out to do."""
    cost_done: float = 0.0
    n_failed: int = 0

    @property
    def n_left(self) -> int:
        return self.n_runs - self.n_finished - self.n_failed


class Books:
    """The scheduler's ledger: it passes results to the writer, and counts them."""

    def __init__(self, design: Design, writer: Writer, progress: Progress) -> None:
        self._design, self._writer, self._progress = design, writer, progress
        self.restore, self.save = writer.restore, writer.save

    def finish(self, record: Arrays, key: str) -> None:
        self._writer.finish(record, key)
        self._progress.n_finished += 1
        self._count_cost(record)

    def fail(self, identity: Arrays, traceback: str) -> None:
        name = (
            "{runs/dataset}, {runs/method}, {runs/config}, repeat {runs/repeat}, fold {runs/fold}"
        )
        name = name.format_map(identity)
        _log.error("Failed: %s: %s", name, traceback.strip().rpartition("\n")[2])
        self._writer.fail(name, traceback)
        self._progress.n_failed += 1
        self._count_cost(identity)

    def _count_cost(self, run: Arrays) -> None:
        cell = self._design.cells[run["runs/dataset"], run["runs/method"], run["runs/variant"]]
        self._progress.cost_done += cell.cost


def take_stock(design: Design, output: Path) -> tuple[Header, bool]:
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


def graphs_in_order(design: Design, n_workers: int) -> Iterator[Graph]:
    """The runs to do, longest first. Many workers would then swamp the master with one kind of
    result at a time, so for them each variant's runs are spread evenly over the study."""
    cells = design.cells.values()
    n_bytes = sum(dataset.features.values.nbytes for dataset in {cell.dataset for cell in cells})
    if n_workers <= _MOST_WORKERS_UNSPREAD or n_bytes > MOST_CACHED_BYTES:
        return design.graphs()
    length = sum(cell.cost * cell.n_to_do for cell in cells) / n_workers

    def spread(number: int, cell: Cell) -> Iterator[tuple[float, Graph]]:
        latest = length - 2 * cell.cost  # to start and still end in time, as costs are rough
        stagger = number * _GOLDEN_RATIO % 1
        for done, graph in enumerate(cell.graphs()):
            yield min(latest, latest * (done + stagger) / cell.n_to_do), graph

    starts = heapq.merge(*starmap(spread, enumerate(cells)), key=lambda start: start[0])
    return (graph for _, graph in starts)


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


def conduct(
    design: Design,
    output: Path,
    muster: Muster,
    stop: threading.Event,
    watch: Callable[[Progress], None] = lambda _: None,
) -> Progress:
    """Compute the runs that `output` lacks, unless `stop` is set first."""
    with writing(output) as writer:
        stored, is_concluded = take_stock(design, output)
        cells = design.cells.values()
        progress = Progress(
            n_runs=sum(cell.is_stored.size for cell in cells),
            n_finished=sum(int(cell.is_stored.sum()) for cell in cells),
            cost=sum(cell.cost * cell.n_to_do for cell in cells),
        )
        header = {"job": design.description, "environments": stored["environments"]}

        def tick() -> None:
            writer.tick()
            watch(progress)

        if progress.n_left and not stop.is_set():
            with muster(design.miniatures()) as crew:
                environments = _distinct(stored["environments"], crew.environments)
                writer.begin(header | {"environments": environments})
                counts = progress.n_left, progress.n_runs, len(crew.slots)
                _log.info("Runs to do: %d of %d. Workers: %d.", *counts)
                graphs = graphs_in_order(design, len(crew.slots))
                scheduler = Scheduler(graphs, Books(design, writer, progress))
                dispatch(scheduler, crew.slots, stop, tick)
                writer.flush()  # now, as SIGKILL often follows SIGTERM closely
            watch(progress)
            is_concluded = False
        elif not (progress.n_left or is_concluded):  # a launch was killed in its final merge
            writer.begin(header)
        if progress.n_left == 0:
            if not is_concluded:
                writer.conclude()
            writer.remove_parts()
        return progress
