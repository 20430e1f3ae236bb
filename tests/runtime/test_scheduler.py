"""The scheduler alone, with toy plans whose reports arrive in any order."""

import threading
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distevo.methods.base import Milestone
from distevo.runtime.scheduler import Graph, Scheduler
from distevo.runtime.worker import Worker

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


class Ledger:
    def __init__(self, restored=None):
        self.restored, self.saved, self.records, self.failures = restored, [], [], []

    def restore(self, key):
        return self.restored and dict(self.restored)

    def save(self, key, checkpoint):
        self.saved.append(checkpoint)

    def finish(self, record, key):
        self.records.append(record)

    def fail(self, identity, traceback):
        self.failures.append(traceback)


def drive(plans, ledger, choose=lambda count: 0, n_workers=3):
    """Run the plans, and return the stage of each slice that was computed."""
    scheduler = Scheduler((Graph("key", DATASET, plan, {}) for plan in plans), ledger)
    worker, out, computed = Worker(threading.Event(), lambda: "toy"), [], []
    while True:
        while len(out) < n_workers and (ticket := scheduler.next_ticket()):
            out.append(ticket)
        if not out:
            return computed
        ticket = out.pop(choose(len(out)))
        computed.append(ticket.order.task.stage)
        scheduler.receive(ticket, worker.execute(ticket.order._replace(dataset=DATASET)))


@given(st.sampled_from([stages, lambda: islands(3)]), st.randoms())
def test_a_resume_from_any_checkpoint_computes_each_slice_once(plan, random):
    straight, shuffled = Ledger(), Ledger()
    slices = drive([plan()], straight)
    drive([plan()], shuffled, random.randrange)
    n_left = []
    for checkpoint in shuffled.saved:
        resumed = Ledger(checkpoint)
        n_left.append(len(drive([plan()], resumed, random.randrange)))
        (record,) = resumed.records
        assert record["value"] == straight.records[0]["value"]
        assert sorted(record["timings/stage"].astype(str)) == sorted(slices)
    assert set(range(len(slices))) <= set(n_left)


def test_a_milestone_drops_earlier_results():
    ledger, results, most_alive = Ledger(), [], 0

    def save(key, checkpoint):
        nonlocal most_alive
        assert len(checkpoint) <= 2 + 3
        results.extend(weakref.ref(a["value"]) for n, a in checkpoint.items() if "result" in n)
        most_alive = max(most_alive, len({id(r()) for r in results if r() is not None}))

    ledger.save = save
    drive([islands(30)], ledger)
    assert len(ledger.records[0]["timings/stage"]) == 30 * 3 * 2
    assert 3 <= most_alive <= 2 * 3


def test_a_failed_task_or_plan_ends_its_own_run_only():
    def bad_task():
        yield [Stir("bad", -1), Stir("needless", 1)]

    def bad_merge():
        yield [Stir("good", 1)]
        raise KeyError("no such column")

    ledger = Ledger()
    assert "needless" not in drive([bad_task(), bad_merge(), stages()], ledger, n_workers=1)
    assert len(ledger.records) == 1
    endings = [text.splitlines()[-1] for text in ledger.failures]
    assert endings == ["ValueError: negative", "KeyError: 'no such column'"]


def test_graphs_are_opened_only_as_workers_need_them():
    ledger, n_open = Ledger(), []

    def plans():
        for number in range(50):
            n_open.append(number + 1 - len(ledger.records))
            yield stages()

    drive(plans(), ledger, n_workers=4)
    assert len(ledger.records) == 50
    assert max(n_open) <= 4
