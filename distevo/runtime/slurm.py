"""The batch script of a study, and handing it to sbatch. The script's logic is in the template."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from distevo.errors import InputError

_TASKS_PER_NODE = 4
_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}|UNLIMITED|INFINITE", re.ASCII | re.IGNORECASE)
_OPTION = re.compile(r"--(?P<name>[a-z][a-z0-9-]*)(=.*)?")
# Quoting does not hide a line from sbatch, which reads directives and refuses DOS line ends.
_UNQUOTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_RESILIENCE = ("--signal=B:USR1@60", "--requeue", "--no-kill", "--open-mode=append")
_OF_THE_STUDY = re.compile(r"--(nodes|ntasks.*|nodelist|exclusive|dependency)")
"""The options that a merge does not take over from its study."""


class Script(NamedTuple):
    text: str
    options: list[str]
    """The options in its `#SBATCH` lines."""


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
    max_restarts: int = 6
    """How often a step whose rank or node has died is started again within one allocation."""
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
                raise InputError(f"Remove {option!r}: a study is one job, or --shards of them.")

    def script(self, arguments: Sequence[str] | None = None) -> Script:
        """The script for `distevo run` with these arguments, or else with the script's own."""
        return self._study('"$@"' if arguments is None else _shell_words(arguments), [])

    def array_script(self, arguments: Sequence[str], output: Path, n_shards: int) -> Script:
        """A job array. Each of its jobs has the whole size, and writes one of `shard_files`."""
        folder, number = _shell_words([str(_shards_folder(output))]), '"$SLURM_ARRAY_TASK_ID"'
        share = f"--shard {number}/{n_shards} --output {folder}/{number}-of-{n_shards}.h5"
        return self._study(f"{_shell_words(arguments)} {share}", [f"--array=0-{n_shards - 1}"])

    def merge_script(self, output: Path, n_shards: int) -> Script:
        """A job of one process that merges an array's shards into `output`."""
        kept = [each for each in self.options if not _OF_THE_STUDY.fullmatch(each.split("=")[0])]
        alone = replace(self, name=f"{self.name}-merge", nodes=1, tasks=1, options=kept)
        folder = _shell_words([str(_shards_folder(output))])
        shards = f"{folder}/{{0..{n_shards - 1}}}-of-{n_shards}.h5"
        program = _shell_words(_split(self.program, "--program"))
        command = f"{program} merge {shards} --output {_shell_words([str(output)])}"
        options = alone._requests()
        lines = ["#!/bin/bash", *map(_directive, options), "", "set -e", *self.setup, command]
        return Script("".join(f"{line}\n" for line in lines), options)

    def _study(self, arguments: str, array: list[str]) -> Script:
        options = [*_RESILIENCE, *array, *self._requests()]
        template = files(__package__).joinpath("slurm.sbatch.in").read_text(encoding="utf-8")
        text = template % {
            "directives": "\n".join(map(_directive, options)),
            "launcher": _shell_words(_split(self.launcher, "--launcher")),
            "program": _shell_words(_split(self.program, "--program")),
            "arguments": arguments,
            "max_requeues": self.max_requeues,
            "max_restarts": self.max_restarts,
            "setup": "".join(f"{line}\n" for line in self.setup),
        }
        return Script(text, options)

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


def _shards_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.shards")


def shard_files(output: Path, n_shards: int) -> list[Path]:
    return [_shards_folder(output) / f"{number}-of-{n_shards}.h5" for number in range(n_shards)]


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


def sbatch(script: Script, after: str | None = None) -> str | None:
    """Submit a script, to start when the job `after` has ended. Returns the new job's number."""
    # `SBATCH_*` variables override a script's own lines, but not the command line.
    command = ["sbatch", *script.options, *([f"--dependency=afterany:{after}"] if after else [])]
    environment = {name: text for name, text in os.environ.items() if name != "SBATCH_ARRAY_INX"}
    try:
        answer = subprocess.run(
            command,
            input=script.text.encode(),
            env=environment,
            stdout=subprocess.PIPE,
            check=False,
        )
        print(printed := answer.stdout.decode(errors="replace"), end="", flush=True)
        answer.check_returncode()
    except OSError as error:
        raise InputError(
            f"Cannot run sbatch: {error.strerror}. Submit from a login node of a SLURM cluster, "
            "or print the script with --dry-run."
        ) from error
    except subprocess.CalledProcessError as error:
        raise InputError(
            f"sbatch exited with {error.returncode}. --dry-run prints the script that it was given."
        ) from error
    number = re.search(r"^(?:Submitted batch job )?(\d+)\b", printed, re.MULTILINE)
    return None if number is None else number[1]
