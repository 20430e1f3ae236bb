"""Which slice of which task goes out next. It knows no method, no transport and no clock."""

import traceback
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from distevo.arrays import Arrays
from distevo.methods.base import Milestone, Plan, Task
from distevo.runtime.worker import Order, Report, Status, joined_timings
from distevo.training.dataset import Dataset

SLICE_SECONDS = 20.0

Checkpoint = dict[str, Arrays]
"""How far a run has come: its latest `milestone` with the `timings` up to that, and for each task
since then its `state STAGE` or its `result STAGE`."""


class Graph(NamedTuple):
    """The tasks of one run."""

    key: str
    """Stands for all that the result depends on, and so names its checkpoint."""
    dataset: Dataset
    plan: Plan
    identity: Arrays
    """Columns to add to its record."""


class Ledger(Protocol):
    """Where results go."""

    def restore(self, key: str, /) -> Checkpoint | None: ...

    def save(self, key: str, checkpoint: Checkpoint, /) -> None: ...

    def finish(self, record: Arrays, key: str, /) -> None: ...

    def fail(self, identity: Arrays, traceback: str, /) -> None: ...


@dataclass(eq=False)
class _OpenGraph:
    graph: Graph
    checkpoint: Checkpoint
    stages: list[str] = field(default_factory=list)
    """Of the tasks that the plan is waiting for, in its order."""
    n_awaited: int = 0
    timings: Arrays = field(default_factory=dict)
    has_milestone: bool = False
    """Whether the plan has yielded one in this launch."""
    has_failed: bool = False

    def collect(self) -> list[Arrays]:
        results = [dict(self.checkpoint[f"result {stage}"]) for stage in self.stages]
        self.timings = joined_timings(self.timings, *results)
        return results

    def reach(self, milestone: Milestone) -> Arrays:
        """The arrays of the furthest milestone, which may be one that an earlier launch reached."""
        if self.has_milestone or "milestone" not in self.checkpoint:
            self.checkpoint = {"milestone": dict(milestone.arrays), "timings": self.timings}
        self.has_milestone, self.timings = True, self.checkpoint["timings"]
        return dict(self.checkpoint["milestone"])


class Ticket(NamedTuple):
    """An order, and what the scheduler needs back with its report."""

    order: Order
    owner: _OpenGraph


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
            self._advance(_OpenGraph(graph, self._ledger.restore(graph.key) or {}), None)
        return self._ready.popleft()

    def receive(self, ticket: Ticket, report: Report) -> None:
        order, owner = ticket
        if owner.has_failed:
            return
        match report.status:
            case Status.LACKS_DATA:
                self._ready.appendleft(Ticket(order._replace(dataset=owner.graph.dataset), owner))
            case Status.PAUSED:
                owner.checkpoint[f"state {order.task.stage}"] = report.arrays
                self._save(owner)
                resumed = order._replace(state=report.arrays, dataset=None)
                self._ready.appendleft(Ticket(resumed, owner))
            case Status.FAILED:
                self._fail(owner, report.traceback)
            case Status.DONE:
                owner.checkpoint.pop(f"state {order.task.stage}", None)
                owner.checkpoint[f"result {order.task.stage}"] = report.arrays
                self._save(owner)
                owner.n_awaited -= 1
                if owner.n_awaited == 0:
                    self._advance(owner, owner.collect())

    def _save(self, owner: _OpenGraph) -> None:
        self._ledger.save(owner.graph.key, dict(owner.checkpoint))

    def _fail(self, owner: _OpenGraph, text: str) -> None:
        owner.has_failed = True
        self._ready = deque(ticket for ticket in self._ready if ticket.owner is not owner)
        self._ledger.fail(owner.graph.identity, text)

    def _advance(self, owner: _OpenGraph, answer: list[Arrays] | None) -> None:
        """Run the plan until it waits for a task or ends."""
        graph = owner.graph
        while owner.n_awaited == 0:
            try:
                step = next(graph.plan) if answer is None else graph.plan.send(answer)
            except StopIteration as end:
                spent = {"runs/cpu_seconds": owner.timings["timings/cpu_seconds"].sum()}
                self._ledger.finish(end.value | graph.identity | owner.timings | spent, graph.key)
                return
            except Exception:
                self._fail(owner, traceback.format_exc())
                return
            if isinstance(step, Milestone):
                answer = [owner.reach(step)]
                self._save(owner)
            else:
                self._queue(owner, step)
                answer = None if owner.n_awaited else owner.collect()

    def _queue(self, owner: _OpenGraph, tasks: Sequence[Task]) -> None:
        owner.stages = [task.stage for task in tasks]
        for task in tasks:
            if f"result {task.stage}" not in owner.checkpoint:
                state = owner.checkpoint.get(f"state {task.stage}")
                order = Order(task, state, SLICE_SECONDS, owner.graph.dataset.digest)
                self._ready.append(Ticket(order, owner))
                owner.n_awaited += 1
