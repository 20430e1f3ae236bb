"""Messages between named MPI ranks. No call blocks, so a dead or frozen rank holds nobody up."""

import os
import queue
import time
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from distevo.runtime.messages import Heartbeat, decode, encode

_MOST_PIECE_BYTES = 2**30
"""Open MPI refuses a message of 2 GB or more."""
_MORE, _FRAME_END, _MESSAGE_END = 1, 2, 3
"""The tags, which say what follows a piece."""

_LEAST_SLEEP_SECONDS, MASTER_SLEEP_SECONDS, _WORKER_SLEEP_SECONDS = 50e-6, 2e-3, 50e-3
"""A rank sleeps for a tenth of the time since its last message, within these limits."""
_SPIN_SECONDS, _SPIN_SECONDS_PER_BYTE = 0.25, 1e-8


class _Piece(NamedTuple):
    request: Any
    buffer: Any
    """MPI uses it until the request is complete."""
    tag: int


class Transport:
    """Messages between two ranks arrive in order. One thread makes all the calls."""

    def __init__(self, world: Any, survives_deaths: bool) -> None:
        from mpi4py import MPI

        self._mpi, self._world, self._status = MPI, world, MPI.Status()
        self.rank: int = world.rank
        self.size: int = world.size
        self.survives_deaths = survives_deaths
        self._sending: list[_Piece] = []
        self._receiving: dict[int, deque[_Piece]] = defaultdict(deque)
        self._received: dict[int, list[_Piece]] = defaultdict(list)
        self._latest_traffic = self._spin_until = time.monotonic()
        # Without fault tolerance, no error is expected, and so none is caught.
        self._errors = (MPI.Exception,) if survives_deaths else ()

    @property
    def is_sending(self) -> bool:
        return bool(self._sending)

    def send(self, rank: int, message: Any) -> None:
        """Start to send. A message to a dead rank is dropped."""
        frames = encode(message)
        with suppress(*self._errors):
            for frame in frames:
                last_tag = _MESSAGE_END if frame is frames[-1] else _FRAME_END
                for start in range(0, len(frame) or 1, _MOST_PIECE_BYTES):
                    buffer = frame[start : start + _MOST_PIECE_BYTES]
                    tag = last_tag if start + len(buffer) == len(frame) else _MORE
                    piece = _Piece(self._world.Isend(buffer, rank, tag), buffer, tag)
                    if not piece.request.Test():
                        self._sending.append(piece)
                        self._expect(len(buffer))
        if not isinstance(message, Heartbeat):  # No answer follows one.
            self._latest_traffic = time.monotonic()

    def receive(self) -> list[tuple[int, Any]]:
        """Move every transfer on, and return the messages that are whole, with their senders."""
        self._sending = [piece for piece in self._sending if self._test(piece) is False]
        self._accept()
        messages = []
        for rank, pieces in list(self._receiving.items()):
            while pieces and (is_complete := self._test(pieces[0])) is not False:
                piece = pieces.popleft()
                # After a failed piece the message has no end, as its sender is dead.
                self._received[rank].append(piece if is_complete else piece._replace(buffer=None))
                if piece.tag == _MESSAGE_END:
                    whole = self._received.pop(rank)
                    if all(each.buffer is not None for each in whole):
                        messages.append((rank, decode(_frames(whole))))
            if not pieces:
                del self._receiving[rank]
        if messages:
            self._latest_traffic = time.monotonic()
        return messages

    def wait(self, inbox: queue.SimpleQueue[Any], expects_message: bool = True) -> Any:
        """Rest until the next `receive` is due. Returns early with an item of `inbox`, or None.

        A blocking MPI call would spin, and take a whole core from the ranks that are busy."""
        now = time.monotonic()
        if (self._sending or self._receiving) and now < self._spin_until:
            # A large message moves only a few kilobytes each time that both sides call MPI.
            os.sched_yield()
            seconds = 0.0
        elif expects_message:
            longest = MASTER_SLEEP_SECONDS if self.rank == 0 else _WORKER_SLEEP_SECONDS
            seconds = min(max((now - self._latest_traffic) / 10, _LEAST_SLEEP_SECONDS), longest)
        else:
            seconds = _WORKER_SLEEP_SECONDS
        with suppress(queue.Empty):
            return inbox.get(timeout=seconds)
        return None

    def dead_ranks(self) -> list[int]:
        """Only a fault-tolerant MPI reports any. Under another, a death ends every rank."""
        if not self.survives_deaths:
            return []
        self._world.Ack_failed()  # Until then, a probe for any sender raises.
        failed, everyone = self._world.Get_failed(), self._world.Get_group()
        ranks = failed.Translate_ranks(None, everyone) if failed.size else []
        everyone.free()
        failed.free()
        return ranks

    def _accept(self) -> None:
        """Start to receive every piece that has been announced."""
        try:
            while (match := self._world.Improbe(status=self._status)) is not None:
                buffer = np.empty(self._status.count, np.uint8)
                piece = _Piece(match.Irecv(buffer), buffer, self._status.tag)
                self._receiving[self._status.source].append(piece)
                self._expect(len(buffer))
        except self._errors:
            self._world.Ack_failed()

    def _expect(self, n_bytes: int) -> None:
        """Spin for long enough to move so much, but not for ever, as the peer may be frozen."""
        deadline = time.monotonic() + _SPIN_SECONDS + n_bytes * _SPIN_SECONDS_PER_BYTE
        self._spin_until = max(self._spin_until, deadline)

    def _test(self, piece: _Piece) -> bool | None:
        """Whether a transfer is complete, or None if its peer has died."""
        with suppress(*self._errors):
            return piece.request.Test()
        return None


def _frames(pieces: list[_Piece]) -> list[memoryview]:
    frames, buffers = [], []
    for piece in pieces:
        buffers.append(piece.buffer)
        if piece.tag != _MORE:
            frames.append((np.concatenate(buffers) if buffers[1:] else buffers[0]).data)
            buffers = []
    return frames
