"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import logging
import os
import sys

import typer

from distevo import __version__
from distevo.cli.exits import BAD_INPUT, FAILED
from distevo.cli.explain import explain
from distevo.cli.export import export
from distevo.cli.fit import fit
from distevo.cli.forecast import forecast
from distevo.cli.inspect import inspect
from distevo.cli.merge import merge
from distevo.cli.predict import predict
from distevo.cli.report import report
from distevo.cli.run import run
from distevo.cli.show import show, status
from distevo.cli.submit import submit
from distevo.errors import InputError, StorageError
from distevo.runtime.process import exit_process

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_USING_MODELS = predict, explain, forecast, export
for _command in (fit, run, status, show, *_USING_MODELS, report, inspect, submit, merge):
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"distevo {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Evolve small, readable neural networks on a laptop or an MPI cluster."""


class _Messages(logging.Handler):
    """Writes to whatever standard error is at the time, which a progress bar replaces."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(f"{self.format(record)}\n")
        sys.stderr.flush()


def main() -> None:
    # This must come before NumPy loads, or every rank starts a BLAS thread for each core.
    if not any(name in os.environ for name in _THREAD_COUNTS):
        os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    # Imports make a million lasting objects, which the default would search again and again.
    gc.set_threshold(200_000)
    log = logging.getLogger("distevo")
    log.setLevel(logging.INFO)
    log.handlers = [_Messages()]
    exit_process(_run_command(log))


def _run_command(log: logging.Logger) -> int:
    """Returns the exit code, which under MPI must be known before the other ranks are ended."""
    try:
        app(prog_name="distevo")
    except SystemExit as end:
        if isinstance(end.code, str):
            raise
        return end.code or 0
    except (InputError, StorageError) as error:
        log.error("Error: %s", error)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    return 0
