"""MPI ranks that start at once, as forks of a process that has already loaded everything.

Importing takes most of a short launch's time and memory. So the launcher starts only a stand-in,
which hands its environment and its channels to a fork, and ends as that fork does. Linux only.
"""

import ctypes
import faulthandler
import fcntl
import json
import os
import select
import signal
import socket
import socketserver
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from distevo.runtime.isolation import serve_parent

_STAND_IN = """
import json, os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
channels = [1, 2] + [int(os.environ[name]) for name in ["PMI_FD"] if name in os.environ]
socket.send_fds(link, [b"!"], channels)
link.sendall(json.dumps([dict(os.environ), sys.argv[2:]]).encode() + b"\\n")
os._exit(code[0]) if (code := link.recv(1)) else os.kill(os.getpid(), 9)
"""
_CHILD = "--child"


def _die_with_peer(link: socket.socket) -> None:
    """The kernel sends the signal, so that it reaches a process that is frozen too."""
    fcntl.fcntl(link, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(link, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(link, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([link], [], [], 0)[0]:
        os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def serving_forks(address: Path, main: Callable[[list[str]], None]) -> Iterator[list[Any]]:
    """Yields the arguments for Python that run `main` in a fork, with any arguments after them."""
    program = ["-IS", "-c", _STAND_IN, str(address)]

    def start_child(channel: socket.socket) -> subprocess.Popen[bytes]:
        environment = os.environ | {"PMI_FD": str(channel.fileno())}
        words = [sys.executable, *program, _CHILD]
        return subprocess.Popen(words, pass_fds=[channel.fileno()], env=environment)

    class Fork(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            _, channels, _, _ = socket.recv_fds(self.request, 1, 3)
            environment, arguments = json.loads(self.rfile.readline())
            os.dup2(channels[0], 1)
            os.dup2(channels[1], 2)
            os.environ.update(environment | {"PMI_FD": str(channels[-1])})
            _die_with_peer(self.request)
            faulthandler.enable()
            leave = os._exit
            patch("os._exit", lambda code: (self.wfile.write(bytes([code])), leave(code))).start()
            patch("distevo.runtime.isolation._start_child", start_child).start()
            code = 1
            try:
                serve_parent(channels[-1]) if arguments == [_CHILD] else main(arguments)
            except SystemExit as end:
                code = int(end.code or 0)
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            # MPICH takes leave of its launcher in an exit handler, which a fork would skip.
            ctypes.CDLL(None)["__cxa_finalize"](None)
            os._exit(code)

    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        request_queue_size = max_children = 4096

    sys.stdout.flush()
    with Server(str(address), Fork) as server:
        if not (pid := os.fork()):
            server.serve_forever(poll_interval=0.02)  # This also reaps the dead.
        try:
            yield program
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
