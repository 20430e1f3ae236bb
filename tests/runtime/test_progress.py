"""Progress within a run, as the recorder of a real study tells it."""

import threading
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest

from distevo.cli.progress import _describe
from distevo.methods.pareto import Conclude
from distevo.runtime.pool import worker_pool
from distevo.study.design import read_design
from distevo.study.job import read_job
from distevo.study.master import run_study
from tests.runtime.rig import Rig

JOB = """
repeats = 1

[[data]]
path = "rings.csv"

[[method]]
name = "pareto-es"
population = 10
gen = 6
islands = 2
rounds = 3
"""
N_TASKS = 8
"""The milestones between the rounds drop the results of these."""


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """It gives each state of the progress, and stops the study once some share is done."""
    monkeypatch.setattr("distevo.study.recorder.COUNT_SECONDS", 0)
    monkeypatch.setattr("distevo.runtime.scheduler.BATCH_SECONDS", -1)
    (rig := Rig(tmp_path)).job.write_text(JOB)

    def launch(stop_at=2.0):
        stop, seen = threading.Event(), []

        def watch(progress):
            seen.append(replace(progress))
            if progress.cost_done >= stop_at * progress.cost:
                stop.set()

        design = read_design(read_job(rig.job))
        run_study(design, rig.output, partial(worker_pool, stop, 1), stop, watch)
        return seen

    return launch


def shares(seen):
    return list(dict.fromkeys(round(each.cost_done / each.cost, 9) for each in seen))


def test_each_task_of_a_lone_run_moves_the_bar(launch):
    seen = launch()
    assert shares(seen) == [n / N_TASKS for n in range(N_TASKS + 1)]
    half = next(each for each in seen if shares([each]) == [0.5])
    assert _describe(half, 60) == "0 of 1 runs, 0:01:00 so far, about 0:01:00 left"


def test_the_tasks_of_an_earlier_launch_do_not_pass_for_speed(launch):
    whole, seen = launch(stop_at=0.3)[0].cost, launch()
    n_left = round(N_TASKS * seen[0].cost / whole)
    assert 1 < n_left <= N_TASKS - 3
    assert shares(seen) == pytest.approx([n / n_left for n in range(n_left + 1)])


def test_a_failure_takes_off_what_it_leaves_undone(launch):
    with patch.object(Conclude, "work", autospec=True, side_effect=_failing(Conclude.work)):
        first, *_, last = launch()
    assert last.n_failed == 1
    assert last.cost == last.cost_done == pytest.approx(first.cost * (N_TASKS - 1) / N_TASKS)


def _failing(work):
    """The warm-up, on its own data, still succeeds."""

    def failing(task, dataset, *rest):
        if dataset.features.names == ("x", "y", "z"):
            raise ValueError("no conclusion")
        return work(task, dataset, *rest)

    return failing
