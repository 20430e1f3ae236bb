"""What the master and its workers say to each other, and how it is turned into bytes."""

import copyreg
import enum
import io
import pickle
import sys
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Arrays
from distevo.methods.base import Method, Run, Task
from distevo.training.dataset import Dataset

HEARTBEAT_SECONDS = 2.0
SILENCE_SECONDS = 30.0
"""A process that sends no heartbeat for this long counts as frozen."""

_MOST_COPIED_BYTES = 2**16
_PLAIN_KINDS = "biufS"
"""The kinds of NumPy type that are nothing but their bytes."""


class WholeRun(NamedTuple):
    """Stands for all the tasks of a run, one after the other."""

    method: Method
    run: Run
    stage: str = "all"


class Request(NamedTuple):
    """Asks for the next slice of a task, or for the first of a whole run."""

    task: Task | WholeRun
    state: Arrays | None
    seconds: float
    """The length of the slice."""
    digest: str
    """Names the data set."""


class Batch(NamedTuple):
    requests: list[Request]
    datasets: dict[str, Dataset | None]
    """By digest: the data sets that the worker must add to its own, and None for those to drop."""
    is_isolated: bool = False
    """Whether to compute in a child process, which a task can kill without harm to the worker."""


class Status(enum.Enum):
    DONE = enum.auto()
    PAUSED = enum.auto()
    FAILED = enum.auto()
    KILLED = enum.auto()


class Reply(NamedTuple):
    status: Status
    arrays: Arrays
    """The result or the state, with the table `timings`, which has a row for each slice so far."""
    cause: str = ""
    """Why the task failed or was killed. It is text, as not every exception survives pickling."""


class Replies(NamedTuple):
    """Answers the first requests of a batch. The worker hands the others back without starting."""

    replies: list[Reply]

    def __reduce__(self) -> tuple[Any, ...]:
        """Records of one shape travel column by column, as pickling costs most by the array."""
        if len(self.replies) == 1:
            return Replies, (self.replies,)
        groups = []
        for (status, cause, names), group in groupby(self.replies, _shape_of):
            tables = [reply.arrays.values() for reply in group]
            columns = list(map(_joined, zip(*tables, strict=True)))
            groups.append((status, cause, names, len(tables), columns))
        return _split_replies, (groups,)


def _shape_of(reply: Reply) -> tuple[Status, str, tuple[str, ...]]:
    return reply.status, reply.cause, tuple(reply.arrays)


def _joined(values: Sequence[Any]) -> tuple[Any, list[int] | None]:
    """Several vectors of one type become one, with their lengths. Other values stay as they are."""
    if len(values) > 1 and set(map(type, values)) == {np.ndarray}:
        (_, n_dimensions), *others = set(map(attrgetter("dtype", "ndim"), values))
        if n_dimensions == 1 and not others and values[0].dtype.kind in _PLAIN_KINDS:
            return np.concatenate(values), list(map(len, values))
    return values, None


def _split_replies(groups: list[Any]) -> Replies:
    replies = []
    for status, cause, names, n_replies, joined in groups:
        columns = [
            values
            if lengths is None
            else [values[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
            for values, lengths in joined
        ]
        rows = zip(*columns, strict=True) if columns else [()] * n_replies
        replies += [Reply(status, dict(zip(names, row, strict=True)), cause) for row in rows]
    return Replies(replies)


class Heartbeat(NamedTuple):
    n_batches: int
    """How many batches have reached the worker."""


class Control(enum.Enum):
    STOP = enum.auto()
    """The sender has been told to stop, so every task must pause."""
    EXIT = enum.auto()
    """From the master, this dismisses a worker. The worker sends it back as it leaves."""


def _reduce_array(array: NDArray[Any]) -> Any:
    """A record has dozens of small arrays, for which NumPy's pickles are several times slower."""
    dtype = array.dtype
    if (
        dtype.kind in _PLAIN_KINDS
        and array.nbytes <= _MOST_COPIED_BYTES
        and array.flags.c_contiguous
    ):
        return np.ndarray, (array.shape, sys.intern(dtype.str), bytearray(array.data))
    return array.__reduce_ex__(5)


class _Pickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | {np.ndarray: _reduce_array}


def encode(message: Any) -> list[memoryview]:
    """A message as frames of bytes. Each large array is a frame, so that it is never copied."""
    buffers: list[pickle.PickleBuffer] = []
    _Pickler(stream := io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(message)
    return [*(buffer.raw() for buffer in buffers), stream.getbuffer()]


def decode(frames: Sequence[memoryview]) -> Any:
    return pickle.loads(frames[-1], buffers=frames[:-1])
