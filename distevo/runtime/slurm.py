"""The batch script of a study, and handing it to sbatch. The script's logic is in the template."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from distevo.errors import InputError

_TASKS_PER_NODE = 4
_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}|UNLIMITED|INFINITE", re.ASCII | re.IGNORECASE)
_OPTION = re.compile(r"--(?P<name>[a-z][a-z0-9-]*)(=.*)?")
# Quoting does not hide a line from sbatch, which reads directives and refuses DOS line ends.
_UNQUOTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True)
class Batch:
    """What to ask of SLURM, and how to start the ranks."""

    name: str = "distevo"
    nodes: int | None = None
    tasks: int | None = None
    time: str = "1:00:00"
    partition: str | None = None
    account: str | None = None
    options: Sequence[str] = ()
    """For sbatch. They come after those above, and so override them."""
    max_requeues: int = 10
    setup: Sequence[str] = ()
    """Shell code, and the only field that the shell interprets."""
    launcher: str = "srun --mpi=pmi2"
    program: str = "distevo"

    def __post_init__(self) -> None:
        if not _TIME.fullmatch(self.time):
            raise InputError(
                f"--time is {self.time!r}. Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS."
            )
        if self.nodes and self.tasks and self.tasks < self.nodes:
            raise InputError(f"--tasks counts all ranks, so it must be at least {self.nodes}.")
        for option in self.options:
            if not (match := _OPTION.fullmatch(_one_line(option))):
                raise InputError(f"--sbatch is {option!r}. Give one --name or --name=value.")
            if match["name"] in ("array", "wrap"):
                raise InputError(f"A study is one job with its own script. Remove {option!r}.")

    def script(self, arguments: Sequence[str] | None = None) -> str:
        """The script for `distevo run` with these arguments, or else with the script's own."""
        template = files(__package__).joinpath("slurm.sbatch.in").read_text(encoding="utf-8")
        return template % {
            "directives": "\n".join(map(_directive, self._requests())),
            "launcher": _shell_words(_split(self.launcher, "--launcher")),
            "program": _shell_words(_split(self.program, "--program")),
            "arguments": '"$@"' if arguments is None else _shell_words(arguments),
            "max_requeues": self.max_requeues,
            "setup": "".join(f"{line}\n" for line in self.setup),
        }

    def _requests(self) -> list[str]:
        values = {
            "job-name": self.name,
            "nodes": self.nodes,
            "ntasks": self.tasks,
            "ntasks-per-node": None if self.tasks else _TASKS_PER_NODE,
            "time": self.time,
            "partition": self.partition,
            "account": self.account,
        }
        return [*(f"--{name}={value}" for name, value in values.items() if value), *self.options]


def _one_line(text: str) -> str:
    if _UNQUOTABLE.search(text):
        raise InputError(
            f"A batch script cannot hold {text!r}: it has a line break, a control character or "
            "a byte that is not UTF-8. Choose another name."
        )
    return text


def _directive(option: str) -> str:
    # sbatch reads quotes as a shell does, except that a backslash escapes inside them too.
    return "#SBATCH " + shlex.quote(_one_line(option).replace("\\", "\\\\"))


def _shell_words(words: Sequence[str]) -> str:
    return shlex.join(map(_one_line, words))


def _split(command: str, option: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"{option} is {command!r}: {error}.") from error
    if not words:
        raise InputError(f"{option} is empty. Give a command.")
    return words


def sbatch(script: str) -> None:
    """Submit `script`. sbatch itself prints the job's number, or why it refuses."""
    try:
        subprocess.run(["sbatch"], input=script.encode(), check=True)
    except OSError as error:
        raise InputError(
            f"Cannot run sbatch: {error.strerror}. Submit from a login node of a SLURM cluster, "
            "or print the script with --dry-run."
        ) from error
    except subprocess.CalledProcessError as error:
        raise InputError(
            f"sbatch exited with {error.returncode}. --dry-run prints the script that it was given."
        ) from error
