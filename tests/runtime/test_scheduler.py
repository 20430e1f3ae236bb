"""The scheduler alone, with toy plans whose replies arrive in any order."""

import weakref
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distevo.methods.base import Milestone
from distevo.runtime.messages import Reply, Status, WholeRun
from distevo.runtime.scheduler import Graph, Scheduler
from distevo.runtime.slices import compute_slice
from distevo.runtime.suspects import KILLED, SliceId, Suspects

DATASET = SimpleNamespace(digest="toy")


@dataclass
class Stir:
    """Two slices of arithmetic in which every input, and its order, matters."""

    stage: str
    value: int

    def work(self, dataset, state, should_pause):
        if self.value < 0:
            raise ValueError("negative")
        value = self.value if state is None else state["value"][0]
        return state is not None, {"value": np.array([(31 * value + 7) % 1009])}


def islands(n_rounds, n_islands=3):
    (state,) = yield Milestone({"round": 0, "value": 1})
    while (number := state["round"]) < n_rounds:
        results = yield [Stir(f"{number}.{i}", state["value"] + i) for i in range(n_islands)]
        value = sum(i * result["value"][0] for i, result in enumerate(results, start=1))
        (state,) = yield Milestone({"round": number + 1, "value": value})
    return {"value": state["value"]}


def stages():
    first, second = yield [Stir("first", 1), Stir("second", 2)]
    (last,) = yield [Stir("last", first["value"][0] + 2 * second["value"][0])]
    return {"value": last["value"][0]}


class Sink:
    def __init__(self, restored=None):
        self.restored, self.saved, self.records, self.failures = restored, [], [], []

    def restore(self, key):
        return self.restored and dict(self.restored)

    def save(self, key, checkpoint):
        self.saved.append(checkpoint)

    def finish(self, record, key):
        self.records.append(record)

    def fail(self, graph, traceback):
        self.failures.append(traceback)


def drive(plans, sink, choose=lambda count: 0, n_workers=3, suspects=None, sizes=None):
    """Run the plans, and return the stage of each slice that was computed. With `sizes`, tasks go
    in batches, and for each batch that list gets how many tasks are then in flight."""
    graphs = (Graph("key", DATASET, plan, {}) for plan in plans)
    scheduler, out, computed = Scheduler(graphs, sink, suspects), [], []
    with patch("distevo.runtime.scheduler.BATCH_SECONDS", -1 if sizes is None else 1000):
        while True:
            while len(out) < n_workers and (batch := scheduler.next_batch()):
                out.append(batch)
            if not out:
                return computed
            if sizes is not None:
                sizes.append(sum(map(len, out)))
            batch = out.pop(choose(len(out)))
            started = batch[: 1 + choose(len(batch))]
            computed += [each.id.stage for each in started]
            replies = [compute_slice(each.request, DATASET, "toy", bool) for each in started]
            scheduler.receive(batch, replies)


@given(st.sampled_from([stages, lambda: islands(3)]), st.randoms())
def test_a_resume_from_any_checkpoint_computes_each_slice_once(plan, random):
    straight, shuffled = Sink(), Sink()
    slices = drive([plan()], straight)
    drive([plan()], shuffled, random.randrange)
    n_left = []
    for checkpoint in shuffled.saved:
        resumed = Sink(checkpoint)
        n_left.append(len(drive([plan()], resumed, random.randrange)))
        (record,) = resumed.records
        assert record["value"] == straight.records[0]["value"]
        assert sorted(record["timings/stage"].astype(str)) == sorted(slices)
    assert set(range(len(slices))) <= set(n_left)


def test_a_milestone_drops_earlier_results():
    sink, results, most_alive = Sink(), [], 0

    def save(key, checkpoint):
        nonlocal most_alive
        assert len(checkpoint) <= 2 + 3
        results.extend(weakref.ref(a["value"]) for n, a in checkpoint.items() if "result" in n)
        most_alive = max(most_alive, len({id(r()) for r in results if r() is not None}))

    sink.save = save
    drive([islands(30)], sink)
    assert len(sink.records[0]["timings/stage"]) == 30 * 3 * 2
    assert 3 <= most_alive <= 2 * 3


def test_a_failed_task_or_plan_ends_its_own_run_only():
    def bad_task():
        yield [Stir("bad", -1), Stir("needless", 1)]

    def bad_merge():
        yield [Stir("good", 1)]
        raise KeyError("no such column")

    sink = Sink()
    assert "needless" not in drive([bad_task(), bad_merge(), stages()], sink, n_workers=1)
    assert len(sink.records) == 1
    endings = [text.splitlines()[-1] for text in sink.failures]
    assert endings == ["ValueError: negative", "KeyError: 'no such column'"]


def test_graphs_are_opened_only_as_workers_need_them():
    sink, n_open = Sink(), []

    def plans():
        for number in range(50):
            n_open.append(number + 1 - len(sink.records))
            yield stages()

    drive(plans(), sink, n_workers=4)
    assert len(sink.records) == 50
    assert max(n_open) <= 4


@given(st.randoms())
def test_batches_that_come_back_half_done_compute_each_slice_once(random):
    single, batched, sizes = Sink(), Sink(), []
    slices = drive([stages() for _ in range(20)], single)
    batches = drive([stages() for _ in range(20)], batched, random.randrange, sizes=sizes)
    assert sorted(batches) == sorted(slices)
    assert [each["value"] for each in batched.records] == [single.records[0]["value"]] * 20
    assert max(sizes) > 3


def test_a_slice_that_saw_two_deaths_runs_alone_and_after_four_fails():
    def after(n_deaths):
        sink, sizes = Sink(), []
        suspects = Suspects([(*SliceId("key", None, None, "", "0.1", 0), n_deaths)])
        computed = drive([islands(1)], sink, suspects=suspects, sizes=sizes)
        return dict(zip(reversed(computed), reversed(sizes), strict=True)), sink, suspects

    assert after(1)[0]["0.1"] > 1
    in_flight, sink, suspects = after(2)
    assert (in_flight["0.1"], len(sink.records), suspects.deaths) == (1, 1, {})
    in_flight, sink, _ = after(4)
    assert "0.1" not in in_flight
    assert sink.failures[0].startswith(KILLED)


def test_many_workers_keep_to_the_data_that_they_hold_and_no_task_is_left_behind():
    def plan():
        yield [Stir("only", 1)]

    digests = ["rare", *"abcd" * 50]
    graphs = [
        Graph(str(number), SimpleNamespace(digest=digest), plan(), {})
        for number, digest in enumerate(digests)
    ]
    scheduler, order = Scheduler(graphs, Sink(), n_workers=40), []
    while batch := scheduler.next_batch(held := "dcba"[len(order) % 4]):
        order += [(int(each.id.key), each.request.digest == held) for each in batch]
    assert sorted(number for number, _ in order) == list(range(len(digests)))
    assert order.index((0, False)) == 10
    assert sum(was_held for _, was_held in order) >= 190


def test_batches_of_whole_runs_grow_with_the_number_of_workers():
    def sizes(n_workers):
        whole = WholeRun(None, None)
        graphs = (Graph("key", DATASET, stages(), {}, whole=whole) for _ in range(300))
        scheduler, sizes = Scheduler(graphs, Sink(), n_whole=290, n_workers=n_workers), []
        reply = Reply(Status.DONE, {"timings/wall_seconds": np.array([0.15])})
        while (batch := scheduler.next_batch()) and batch[0].request.task is whole:
            sizes.append(len(batch))
            scheduler.receive(batch, [reply] * len(batch))
        return sizes

    assert set(sizes(8)) == {1}
    assert sizes(100)[:3] == [1, 2, 2]
    assert sizes(500)[:3] == [1, 6, 6]
