"""The order in which a study's runs are started."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, starmap
from typing import NamedTuple

from distevo.runtime.pool import MOST_CACHED_BYTES
from distevo.runtime.scheduler import Graph
from distevo.runtime.suspects import Suspects
from distevo.study.design import Cell, Design, longest_first

_MOST_WORKERS_UNSPREAD = 64
_MOST_DATASETS_APART = 8
"""A failed node can make suspects of all data sets, and taking turns would idle most ranks."""
_SPLIT_RUNS_PER_WORKER = 2
"""The last runs are split into their tasks, so that few workers are idle at the end."""
_GOLDEN_RATIO = 1.618034
"""Its multiples fall evenly between whole numbers."""


class Phase(NamedTuple):
    graphs: Iterator[Graph]
    n_whole: int
    """How many of the first runs may each stay on one worker."""


def phases(design: Design, suspects: Suspects, n_workers: int) -> Iterator[Phase]:
    """The runs to do, in groups that must not overlap in time. Data sets with suspects go last,
    in the order of their deaths, and on each the methods with suspects go last."""
    deaths: Counter[str] = Counter()
    for piece, count in suspects.deaths.items():
        deaths[piece.dataset] = max(deaths[piece.dataset], count)
    like = {(piece.dataset, piece.method) for piece in suspects.deaths}
    apart = set(deaths) if len(deaths) <= _MOST_DATASETS_APART else set()

    def suspicion(cell: Cell) -> tuple[int, str, bool]:
        name = cell.name if cell.name in apart else ""
        return deaths[cell.name], name, (cell.name, cell.label) in like

    for _, group in groupby(sorted(design.cells.values(), key=suspicion), suspicion):
        cells = list(group)
        n_whole = sum(cell.n_to_do for cell in cells) - _SPLIT_RUNS_PER_WORKER * n_workers
        yield Phase(graphs_in_order(cells, n_workers), n_whole)


def graphs_in_order(cells: Sequence[Cell], n_workers: int) -> Iterator[Graph]:
    """The longest runs go first. Many workers would then swamp the master with one kind of result
    at a time, so for them each variant's runs are spread evenly over the study."""
    n_bytes = sum(dataset.features.values.nbytes for dataset in {cell.dataset for cell in cells})
    if n_workers <= _MOST_WORKERS_UNSPREAD or n_bytes > MOST_CACHED_BYTES:
        return chain.from_iterable(map(Cell.graphs, longest_first(cells)))
    length = sum(cell.cost * cell.n_to_do for cell in cells) / n_workers

    def spread(number: int, cell: Cell) -> Iterator[tuple[float, Graph]]:
        # Costs are rough, so the last run starts early enough to end twice over.
        latest, n_to_do = length - 2 * cell.cost, cell.n_to_do
        stagger = number * _GOLDEN_RATIO % 1
        for done, graph in enumerate(cell.graphs()):
            yield min(latest, latest * (done + stagger) / n_to_do), graph

    starts = heapq.merge(*starmap(spread, enumerate(cells)), key=lambda start: start[0])
    return (graph for _, graph in starts)
