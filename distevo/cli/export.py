"""`distevo export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber
from distevo.errors import InputError
from distevo.export import Format

_FORMATS: dict[str, Format] = {
    ".tex": "latex",
    ".py": "python",
    ".c": "c",
    ".h": "c",
    ".onnx": "onnx",
    ".sql": "sql",
    ".xlsx": "xlsx",
}


def export(
    results: Results,
    format: Annotated[
        Format | None, typer.Option(help="What to write. [default: as FILE ends, or else text]")
    ] = None,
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
    table: Annotated[str, typer.Option(metavar="NAME", help="The table that SQL reads.")] = "data",
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A column for SQL to pass on, such as a key. Repeatable."
        ),
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(help="How many rows of a workbook have formulas. [default: up to 1000]"),
    ] = None,
    series: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of many: the series whose formula to write.")
    ] = None,
) -> None:
    """Write a model as a formula, or as a program, query or workbook that needs no distevo."""
    from distevo.store.files import write_outputs
    from distevo.study.results import Study

    study = Study(results)
    format = format or _FORMATS.get(output.suffix.lower() if output else "", "text")
    if output is None and format in ("onnx", "xlsx") and sys.stdout.isatty():
        raise InputError(f"{format.upper()} is not text. Name a file with -o.")
    options = {"digits": digits, "prefix": prefix, "table": table, "keep": keep or (), "rows": rows}
    content = study.export(format, run, member, series=series, **options)
    content = content.encode() if isinstance(content, str) else content
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write_outputs({output: content})
