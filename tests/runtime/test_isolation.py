"""The child process in which suspects are computed."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from distevo.runtime.isolation import Child
from distevo.runtime.messages import Request, Status
from tests.making import classification


@dataclass
class Signalled:
    """Sends its own process a signal, and then waits until it is asked to pause."""

    number: int
    stage: str = "toy"

    def work(self, dataset, state, should_pause):
        if self.number == signal.SIGSTOP:
            # Sent to the process, it could reach another thread only after this one has replied.
            signal.raise_signal(self.number)
        else:
            os.kill(os.getpid(), self.number)
        while not should_pause():
            time.sleep(0.01)
        return False, {"labels": dataset.labels}


def test_a_child_outlives_a_stop_signal_pauses_when_told_and_reports_its_death():
    dataset, stop = classification(), threading.Event()
    child = Child("toy", stop.is_set)
    stop.set()
    reply = child.compute(Request(Signalled(signal.SIGTERM), None, 1000, "data"), dataset)
    assert reply.status is Status.PAUSED
    assert np.array_equal(reply.arrays["labels"], dataset.labels)
    with patch("distevo.runtime.isolation.SILENCE_SECONDS", 1):
        reply = child.compute(Request(Signalled(signal.SIGSTOP), None, 0, "data"), dataset)
    assert (reply.status, reply.cause) == (Status.KILLED, "gave no sign of life for 1 s")
