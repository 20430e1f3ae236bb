"""The ranks of an MPI job as a crew, through mpi4py.futures on the fixed world communicator."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np
from threadpoolctl import threadpool_limits

from distevo.errors import InputError, StorageError
from distevo.methods.base import Method
from distevo.runtime.courier import Courier, Parcel
from distevo.runtime.crew import Crew, Muster, Outcome
from distevo.runtime.dispatch import local_slots
from distevo.runtime.rehearsal import environment, rehearse
from distevo.runtime.worker import Order, Report, Worker

MOST_RANKS_WITH_COMPUTING_MASTER = 32
"""With more, rank 0's core is worth more to dispatch than to one more task."""

_log = logging.getLogger(__name__)
# Of this rank: the executor can call only what a module holds.
_worker: Worker
_courier: Courier


def _execute(order: Parcel) -> Parcel:
    return _courier.wrap(_worker.execute(_courier.unwrap(order)))


def _submit(ranks: Executor, courier: Courier, order: Order) -> Future[Report]:
    report: Future[Report] = Future()

    def deliver(parcel: Future[Parcel]) -> None:
        try:
            report.set_result(courier.unwrap(parcel.result()))
        except BaseException as error:
            report.set_exception(error)

    ranks.submit(_execute, courier.wrap(order)).add_done_callback(deliver)
    return report


def _open_world(n_ranks: int) -> Any:
    remedy = (
        "Start distevo with the launcher of the MPI that mpi4py loads (with srun, add --mpi=pmi2 "
        "for MPICH or --mpi=pmix for Open MPI), or choose the library with MPI4PY_MPIABI."
    )
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "An MPI launcher started distevo, but mpi4py finds no MPI library. Load your site's "
            f"MPI, or install distevo with the extra `mpich`. mpi4py says: {error}"
        ) from error
    if MPI.COMM_WORLD.size == 1:
        raise InputError(
            f"The launcher started {n_ranks} processes, but {MPI.get_vendor()[0]} sees each as "
            f"alone: the launcher and the MPI library do not match. {remedy}"
        )
    return MPI.COMM_WORLD


def _wait(request: Any) -> None:
    # A blocking call would spin, and take a whole core from the ranks that are busy.
    while not request.Test():
        time.sleep(0.005)


def _announce(world: Any, has_work: bool = False) -> bool:
    """Rank 0 tells the others to start, or that it is done."""
    flag = np.array([has_work], np.int8)
    _wait(world.Ibcast(flag))
    return bool(flag[0])


def _executor(world: Any) -> Any:
    from mpi4py.futures import MPICommExecutor

    return MPICommExecutor(world, use_pkl5=True)  # pickle 5 lifts the 2 GB limit on a message


def _abort(world: Any, error: BaseException) -> NoReturn:
    """End every rank now: the others may be deep in a task, or waiting for this one."""
    is_explained = isinstance(error, InputError | StorageError)
    _log.error("Error: %s", error, exc_info=None if is_explained else error)
    time.sleep(0.2)  # for the launcher to pass the message on
    world.Abort(1)
    os._exit(1)  # as MPICH's Abort may return before the launcher acts


def _serve(world: Any, stop: threading.Event) -> None:
    global _worker, _courier
    _worker, _courier = Worker(stop, lambda: f"rank {world.rank}"), Courier(world)
    if _announce(world):
        rehearse(world.bcast(None))
        _wait(world.Ibarrier())
        world.gather(environment())
        with threadpool_limits(1), _executor(world):
            pass
        _announce(world)


class _Master:
    def __init__(self, world: Any, stop: threading.Event) -> None:
        self._world, self._stop = world, stop
        self.is_dispatching = False

    @contextmanager
    def muster(self, miniatures: Sequence[Method]) -> Iterator[Crew]:
        world = self._world
        rehearse(miniatures)  # first and alone, so that a cold cache is filled once
        self.is_dispatching = True
        _announce(world, has_work=True)
        world.bcast(miniatures)
        _wait(world.Ibarrier())
        environments = world.gather(environment())
        remote = ExitStack()  # not left on an error, as that would wait for every running slice
        ranks = remote.enter_context(_executor(world))
        slots = [partial(_submit, ranks, Courier(world))] * (world.size - 1)
        with local_slots(1, self._stop, prefix="rank ") as own:
            computes = world.size <= MOST_RANKS_WITH_COMPUTING_MASTER
            yield Crew([*own, *slots] if computes else [*slots], environments)
        remote.close()
        self.is_dispatching = False


def launch_ranks(
    master: Callable[[Muster], Outcome], n_ranks: int, stop: threading.Event
) -> Outcome | None:
    world = _open_world(n_ranks)
    if world.rank > 0:
        try:
            _serve(world, stop)
        except BaseException as error:
            _abort(world, error)
        return None
    leader = _Master(world, stop)
    try:
        return master(leader.muster)
    except BaseException as error:
        if leader.is_dispatching:
            _abort(world, error)
        raise
    finally:
        _announce(world)
