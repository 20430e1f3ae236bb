"""Large orders and reports, carried beside the executor's own messages.

mpi4py.futures sleeps for a millisecond between looks at a message that it is sending, and at each
look MPICH moves 8 kB, while the receiver can do nothing else. So the executor carries only a claim,
and when the receiver presents it, both sides give the transfer their full attention.
"""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, NamedTuple

_MOST_DIRECT_BYTES = 7500
_POLL_SECONDS = 50e-6
_CLAIM, _CONTENT = 1, 2  # tags


class Claim(NamedTuple):
    rank: int
    number: int


Parcel = bytes | Claim


class Courier:
    """One for each rank. Every parcel that it wraps must be unwrapped once, on another rank."""

    def __init__(self, world: Any) -> None:
        from mpi4py import MPI
        from mpi4py.util import pkl5

        self._world, self._bulk = world, pkl5.Intracomm(world)  # which has no limit of 2 GB
        self._has_threads = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        self._thread = ThreadPoolExecutor(1)
        self._held: dict[int, bytes] = {}
        self._numbers = count()

    def wrap(self, message: Any) -> Parcel:
        content = pickle.dumps(message, protocol=5)
        if len(content) <= _MOST_DIRECT_BYTES or not self._has_threads:
            return content
        self._held[number := next(self._numbers)] = content
        self._thread.submit(self._hand_over)
        return Claim(self._world.rank, number)

    def unwrap(self, parcel: Parcel) -> Any:
        if isinstance(parcel, bytes):
            return pickle.loads(parcel)
        self._world.send((self._world.rank, parcel.number), parcel.rank, _CLAIM)
        return pickle.loads(self._bulk.recv(source=parcel.rank, tag=_CONTENT))

    def _hand_over(self) -> None:
        """Answer the next claim, whichever it is."""
        while not self._world.iprobe(tag=_CLAIM):
            time.sleep(_POLL_SECONDS)
        rank, number = self._world.recv(tag=_CLAIM)
        self._bulk.send(pickle.PickleBuffer(self._held.pop(number)), rank, _CONTENT)
