"""Which slice of which task goes out next. It knows no method, no transport and no clock."""

import traceback
from collections import deque
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple, Protocol

from distevo.arrays import Arrays, Checkpoint
from distevo.methods.base import Milestone, Plan, Task
from distevo.runtime.messages import Reply, Request, Status, WholeRun
from distevo.runtime.slices import count_slices, joined_timings
from distevo.runtime.suspects import SliceId, Suspects
from distevo.training.dataset import Dataset

SLICE_SECONDS = 20.0
BATCH_SECONDS = 0.02
"""Short tasks are sent together, as long as they are expected to take less than this in all."""
_WORKERS_PER_SHORT_BATCH, MOST_BATCH_GROWTH = 5, 50
"""With more workers, batches of whole runs grow, so that the master's load does not."""
MOST_IN_BATCH = 128


class Graph(NamedTuple):
    """The tasks of one run."""

    key: str
    """Stands for all that the result depends on, and so names its checkpoint."""
    dataset: Dataset
    plan: Plan
    identity: Arrays
    """Columns to add to its record."""
    name: str = ""
    """What messages call the run."""
    whole: WholeRun | None = None
    """With this, a worker can follow the plan by itself."""


class ResultSink(Protocol):
    """Where results and checkpoints go."""

    def restore(self, key: str, /) -> Checkpoint | None: ...

    def save(self, key: str, checkpoint: Checkpoint, /) -> None: ...

    def finish(self, record: Arrays, key: str, /) -> None: ...

    def fail(self, graph: Graph, cause: str, /) -> None: ...


@dataclass(eq=False)
class _OpenGraph:
    graph: Graph
    checkpoint: Checkpoint
    variant: tuple[Any, ...]
    """The run's data set, method and variant, whose tasks all take about the same time."""
    stages: list[str] = field(default_factory=list)
    """The stages of the tasks that the plan is waiting for, in its order."""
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


def count_finished_tasks(checkpoint: Checkpoint) -> int:
    """Those before a milestone have left only their timings, with a row for each slice."""
    earlier = checkpoint.get("timings", {}).get("timings/stage", ())
    return len(set(earlier)) + sum(name.startswith("result ") for name in checkpoint)


class Assignment(NamedTuple):
    """A request, and what the scheduler needs back with its reply."""

    request: Request
    owner: _OpenGraph
    id: SliceId

    @classmethod
    def of(cls, owner: _OpenGraph, task: Task | WholeRun, state: Arrays | None) -> "Assignment":
        graph, (dataset, method, _) = owner.graph, owner.variant
        piece = SliceId(graph.key, dataset, method, graph.name, task.stage, count_slices(state))
        return cls(Request(task, state, SLICE_SECONDS, graph.dataset.digest), owner, piece)


class Scheduler:
    """Opens a graph only when the open ones have too few tasks to give, so memory follows the
    number of workers and not the size of the study.

    The first `n_whole` runs each go to one worker, which spares the master their tasks' results.
    A run that outlasts its first slice comes back, and its tasks then go out side by side.

    Among many workers, each may take a later task if it holds that task's data set, which then
    need not be sent."""

    def __init__(
        self,
        graphs: Iterable[Graph],
        sink: ResultSink,
        suspects: Suspects | None = None,
        n_whole: int = 0,
        n_workers: int = 1,
    ) -> None:
        self._unopened, self._sink, self._n_whole = iter(graphs), sink, n_whole
        self.suspects = suspects or Suspects()
        self._ready: deque[Assignment] = deque()
        self._seconds: dict[tuple[Any, str], float] = {}
        """How long the latest slice took, for each variant and stage."""
        self._n_out, self._is_exclusive = 0, False
        self._look_ahead, self._n_overtaking = n_workers // 4, 0
        self._growth = min(max(1, n_workers // _WORKERS_PER_SHORT_BATCH), MOST_BATCH_GROWTH)

    def next_batch(self, held: Container[str] = ()) -> list[Assignment]:
        """For a worker that holds the data sets with these digests. It is empty when nothing can
        go out before another reply comes in."""
        batch: list[Assignment] = []
        seconds, limit = 0.0, BATCH_SECONDS * (self._growth if self._n_whole > 0 else 1)
        while not self._is_exclusive and len(batch) < MOST_IN_BATCH:
            if (place := self._choose(held)) is None:
                break
            chosen = self._ready[place]
            seconds += self._seconds.get((chosen.owner.variant, chosen.id.stage), inf)
            is_alone = self.suspects.must_run_alone(chosen.id)
            if (batch and seconds > limit) or (is_alone and self._n_out):
                break
            batch.append(chosen)
            del self._ready[place]
            self._n_overtaking = self._n_overtaking + 1 if place else 0
            self._n_out, self._is_exclusive = self._n_out + 1, is_alone
            if seconds > limit:
                break
        return batch

    def receive(self, batch: Sequence[Assignment], replies: Sequence[Reply]) -> None:
        """Take a batch back. Its assignments that have no reply go out again."""
        self._n_out, self._is_exclusive = self._n_out - len(batch), False
        self._ready.extendleft(reversed(batch[len(replies) :]))
        for assignment, reply in zip(batch, replies, strict=False):
            if not assignment.owner.has_failed:
                self._take(assignment, reply)

    def _choose(self, held: Container[str]) -> int | None:
        """The place in the queue of the task that should go out next."""
        while self._fill(1):
            chosen = self._ready[place := self._first_on(held)]
            if chosen.owner.has_failed:
                del self._ready[place]
            elif cause := self.suspects.cause_before_start(chosen.id):
                self._fail(chosen.owner, cause)
            else:
                return place
        return None

    def _first_on(self, held: Container[str]) -> int:
        """The place of the first task on one of these data sets if it is near the front, else 0.
        A task at the front is overtaken only so often, so that no long run starts late."""
        for place in range(self._look_ahead if self._n_overtaking < self._look_ahead else 0):
            if not self._fill(1 + place):
                break
            if self._ready[place].request.digest in held:
                return place
        return 0

    def _fill(self, n_ready: int) -> bool:
        """Open graphs until so many tasks are ready. Returns whether there were enough."""
        while len(self._ready) < n_ready and (graph := next(self._unopened, None)):
            self._open(graph)
        return len(self._ready) >= n_ready

    def _open(self, graph: Graph) -> None:
        variant = tuple(map(graph.identity.get, ("runs/dataset", "runs/method", "runs/variant")))
        owner = _OpenGraph(graph, self._sink.restore(graph.key) or {}, variant)
        self._n_whole -= 1
        if graph.whole is not None and not owner.checkpoint:
            whole = Assignment.of(owner, graph.whole, None)
            # A suspect goes out as it did before, so that a second death counts against it.
            if self._n_whole >= 0 or whole.id in self.suspects.deaths:
                self._ready.append(whole)
                return
        self._advance(owner, None)

    def _take_whole(self, owner: _OpenGraph, stage: str, reply: Reply) -> None:
        if reply.status is Status.PAUSED:
            self._seconds[owner.variant, stage], owner.checkpoint = inf, reply.arrays
            self._save(owner)
            self._advance(owner, None)
        else:
            self._seconds[owner.variant, stage] = sum(reply.arrays["timings/wall_seconds"].tolist())
            self._sink.finish(reply.arrays | owner.graph.identity, owner.graph.key)

    def _take(self, assignment: Assignment, reply: Reply) -> None:
        (task, *_), owner, piece = assignment
        if reply.status is Status.KILLED:
            if cause := self.suspects.cause_after_kill(piece, reply.cause):
                self._fail(owner, cause)
            else:
                self._ready.appendleft(assignment)
            return
        self.suspects.deaths.pop(piece, None)
        if reply.status is Status.FAILED:
            self._fail(owner, reply.cause)
            return
        if isinstance(task, WholeRun):
            self._take_whole(owner, task.stage, reply)
            return
        self._seconds[owner.variant, task.stage] = float(reply.arrays["timings/wall_seconds"][-1])
        if reply.status is Status.PAUSED:
            owner.checkpoint[f"state {task.stage}"] = reply.arrays
            self._save(owner)
            self._ready.appendleft(Assignment.of(owner, task, reply.arrays))
            return
        owner.checkpoint.pop(f"state {task.stage}", None)
        owner.checkpoint[f"result {task.stage}"] = reply.arrays
        self._save(owner)
        owner.n_awaited -= 1
        if owner.n_awaited == 0:
            self._advance(owner, owner.collect())

    def _save(self, owner: _OpenGraph) -> None:
        self._sink.save(owner.graph.key, dict(owner.checkpoint))

    def _fail(self, owner: _OpenGraph, cause: str) -> None:
        owner.has_failed = True
        self._sink.fail(owner.graph, cause)

    def _advance(self, owner: _OpenGraph, answer: list[Arrays] | None) -> None:
        """Run the plan until it waits for a task or ends."""
        graph = owner.graph
        while owner.n_awaited == 0:
            try:
                step = next(graph.plan) if answer is None else graph.plan.send(answer)
            except StopIteration as end:
                spent = {"runs/cpu_seconds": sum(owner.timings["timings/cpu_seconds"].tolist())}
                self._sink.finish(end.value | graph.identity | owner.timings | spent, graph.key)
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
                self._ready.append(Assignment.of(owner, task, state))
                owner.n_awaited += 1
