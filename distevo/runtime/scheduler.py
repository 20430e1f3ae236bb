"""Which slice of which task goes out next. It knows no method, no transport and no clock."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from distevo.data.table import Dataset
from distevo.methods.base import Plan, Task
from distevo.methods.record import Arrays
from distevo.runtime.worker import Order, Report, Status, joined_timings

SLICE_SECONDS = 20.0


class Graph(NamedTuple):
    """The tasks of one run."""

    key: str
    """Stands for all that the result depends on, and so names its checkpoints."""
    dataset: Dataset
    plan: Plan
    identity: Arrays
    """Columns to add to its record."""


class Ledger(Protocol):
    """Where results go."""

    def restore(self, task: str) -> Arrays | None: ...

    def save(self, task: str, state: Arrays) -> None: ...

    def finish(self, record: Arrays, tasks: Sequence[str]) -> None: ...

    def fail(self, identity: Arrays, traceback: str) -> None: ...


@dataclass(eq=False)
class _OpenGraph:
    graph: Graph
    results: dict[str, Arrays | None] = field(default_factory=dict)
    """Of the tasks that the plan is waiting for, in its order."""
    tasks: list[str] = field(default_factory=list)
    timings: Arrays = field(default_factory=dict)
    has_failed: bool = False


class Ticket(NamedTuple):
    """An order, and what the scheduler needs back with its report."""

    order: Order
    owner: _OpenGraph
    name: str


class Scheduler:
    """Opens a graph only when the open ones have no task to give, so memory follows the number of
    workers and not the size of the study."""

    def __init__(self, graphs: Iterable[Graph], ledger: Ledger) -> None:
        self._unopened, self._ledger = iter(graphs), ledger
        self._ready: deque[Ticket] = deque()

    def next_ticket(self) -> Ticket | None:
        """None when nothing can go out before another report comes in."""
        while not self._ready:
            if (graph := next(self._unopened, None)) is None:
                return None
            self._advance(_OpenGraph(graph), None)
        return self._ready.popleft()

    def receive(self, ticket: Ticket, report: Report) -> None:
        order, owner, name = ticket
        if owner.has_failed:
            return
        match report.status:
            case Status.LACKS_DATA:
                with_data = order._replace(dataset=owner.graph.dataset)
                self._ready.appendleft(ticket._replace(order=with_data))
            case Status.PAUSED:
                self._ledger.save(name, report.arrays | {"done": False})
                resumed = order._replace(state=report.arrays, dataset=None)
                self._ready.appendleft(ticket._replace(order=resumed))
            case Status.FAILED:
                owner.has_failed = True
                self._ledger.fail(owner.graph.identity, report.traceback)
            case Status.DONE:
                self._ledger.save(name, report.arrays | {"done": True})
                owner.results[name] = report.arrays
                self._advance_if_complete(owner)

    def _advance_if_complete(self, owner: _OpenGraph) -> None:
        results = [result for result in owner.results.values() if result is not None]
        if len(results) == len(owner.results):
            owner.timings = joined_timings(owner.timings, *results)
            self._advance(owner, results)

    def _advance(self, owner: _OpenGraph, results: list[Arrays] | None) -> None:
        graph = owner.graph
        try:
            tasks = next(graph.plan) if results is None else graph.plan.send(results)
        except StopIteration as end:
            spent = {"runs/cpu_seconds": owner.timings["timings/cpu_seconds"].sum()}
            self._ledger.finish(end.value | graph.identity | owner.timings | spent, owner.tasks)
            return
        owner.results = {}
        for task in tasks:
            self._open_task(owner, task)
        self._advance_if_complete(owner)

    def _open_task(self, owner: _OpenGraph, task: Task) -> None:
        name = f"{owner.graph.key}-{task.stage}"
        owner.tasks.append(name)
        saved = self._ledger.restore(name)
        if saved is not None and saved["done"]:
            owner.results[name] = saved
        else:
            owner.results[name] = None
            order = Order(task, saved, SLICE_SECONDS, owner.graph.dataset.digest)
            self._ready.append(Ticket(order, owner, name))
