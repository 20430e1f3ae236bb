"""`distevo merge`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from distevo.cli.arguments import Output
from distevo.cli.exits import FAILED

_log = logging.getLogger(__name__)


def merge(
    inputs: Annotated[list[Path], typer.Argument(metavar="IN.h5...", help="Results files.")],
    output: Output,
) -> None:
    """Join shards, or studies that agree where they overlap, into one results file."""
    from distevo.study.joining import merge_studies

    n_stored, n_runs, n_failed = merge_studies(inputs, output)
    stored = f"{n_stored:,} of {n_runs:,} runs are in {output}."
    if n_failed:
        _log.error("%d failed; `distevo status` shows why. %s", n_failed, stored)
        raise typer.Exit(FAILED)
    if n_stored < n_runs:
        _log.warning("Partial: %s Merge the others in, or compute them with `distevo run`.", stored)
    else:
        _log.info("Done: %s", stored)
