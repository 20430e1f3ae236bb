"""Who computes: the local cores, or the ranks of the launcher that started this process."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from joblib import cpu_count

from distevo.methods.base import Method
from distevo.runtime.dispatch import Slot, local_slots
from distevo.runtime.rehearsal import Environment, environment, rehearse

Outcome = TypeVar("Outcome")

# Under `mpiexec` in a batch job, SLURM counts that launcher's proxies, so it comes last.
_RANK_COUNTS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


class Crew(NamedTuple):
    slots: list[Slot]
    environments: list[Environment]


Muster = Callable[[Sequence[Method]], AbstractContextManager[Crew]]
"""Gets the workers ready for these miniature methods. The master calls it at most once."""


@contextmanager
def _muster_threads(
    count: int, stop: threading.Event, miniatures: Sequence[Method]
) -> Iterator[Crew]:
    rehearse(miniatures)
    with local_slots(count, stop) as slots:
        yield Crew(slots, [environment()])


def launch(
    master: Callable[[Muster], Outcome], workers: int | None, stop: threading.Event
) -> Outcome | None:
    """Call `master` on rank 0, and return its outcome there. The other ranks work for it.

    `workers` is the number of threads where there are no other ranks."""
    variable = next((name for name in _RANK_COUNTS if name in os.environ), None)
    n_ranks = int(os.environ[variable]) if variable else 1
    if n_ranks > 1:
        from distevo.runtime.mpi import launch_ranks

        return launch_ranks(master, n_ranks, stop)
    # `mpiexec -n 1` asks for one core, but a SLURM task may have been given several.
    default = 1 if variable in _RANK_COUNTS[:2] else cpu_count()
    return master(partial(_muster_threads, workers or default, stop))
