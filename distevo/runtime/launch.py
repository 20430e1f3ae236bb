"""Who computes: the local cores, or the ranks of the launcher that started this process."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from joblib import cpu_count

from distevo.runtime.launchers import find_launcher
from distevo.runtime.mpi import World, join_world
from distevo.runtime.pool import WorkerPool, worker_pool
from distevo.runtime.process import exit_now
from distevo.runtime.ranks import MasterDied, dismiss_ranks, serve_master

Outcome = TypeVar("Outcome")

OpenPool = Callable[[], AbstractContextManager[WorkerPool]]
"""The master calls this once it knows that there is work."""

_log = logging.getLogger(__name__)


def launch(
    master: Callable[[OpenPool], Outcome], workers: int | None, stop: threading.Event
) -> Outcome | None:
    """Call `master` on rank 0, and return its outcome there. The other ranks work for it.

    `workers` is the number of threads where there are no other ranks."""
    launcher = find_launcher()
    if launcher is not None and launcher.n_ranks != 1:
        if (world := join_world(launcher)).transport.rank > 0:
            _serve(world, stop)
            return None
        if world.transport.size > 1:
            try:
                return master(partial(worker_pool, stop, 1, world.transport))
            finally:
                world.has_stuck_rank |= not dismiss_ranks(world.transport)
    # `mpiexec -n 1` asks for one core, but a SLURM task may have been given several.
    default = cpu_count() if launcher is None or launcher.is_plain_srun else 1
    return master(partial(worker_pool, stop, workers or default))


def _serve(world: World, stop: threading.Event) -> None:
    try:
        serve_master(world.transport, stop)
    except MasterDied:
        _log.error("Rank %d ends, as the master has died.", world.transport.rank)
        exit_now(1)
    except BaseException:
        _log.exception("Error on rank %d:", world.transport.rank)
        if world.transport.survives_deaths:
            exit_now(0)  # The master moves this rank's tasks, so the launch can still succeed.
        world.abort(1)
