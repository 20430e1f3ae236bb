"""`distevo export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber
from distevo.errors import InputError
from distevo.export import Format


def export(
    results: Results,
    format: Annotated[Format, typer.Option(help="What to write.")] = "text",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="[default: standard output]"),
    ] = None,
    run: RunNumber = None,
    member: ModelNumber = None,
    digits: Annotated[
        int | None, typer.Option(help="In text and LaTeX. [default: enough to keep the function]")
    ] = None,
    prefix: Annotated[str, typer.Option(help="What the public names start with in C.")] = "model",
) -> None:
    """Write a model as a formula, or as a program that needs no distevo."""
    from distevo.store.files import write_outputs
    from distevo.study.results import Study

    study = Study(results)
    if output is None and format == "onnx" and sys.stdout.isatty():
        raise InputError("ONNX is not text. Name a file with -o.")
    content = study.export(format, run, member, digits=digits, prefix=prefix)
    content = content.encode() if isinstance(content, str) else content
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write_outputs({output: content})
