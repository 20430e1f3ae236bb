"""`distevo report`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

_log = logging.getLogger(__name__)


class _Figures(StrEnum):
    pdf = "pdf"
    svg = "svg"


def report(
    results: Annotated[list[Path], typer.Argument(metavar="OUT.h5...", help="Results files.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="REPORT.html", help="The page to write.")
    ],
    outside: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.csv", help="Results from elsewhere, to compare. Repeatable."),
    ] = None,
    assets: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write each table, formula and figure to a file."),
    ] = None,
    figures: Annotated[_Figures, typer.Option(help="Their format under --assets.")] = _Figures.pdf,
    method: Annotated[
        str | None,
        typer.Option(help="Whose models to show. [default: chosen without test data]"),
    ] = None,
    digits: Annotated[
        int | None, typer.Option(help="The precision of tables and formulas.")
    ] = None,
) -> None:
    """Write one page on a study or on a fitted model, and print its verdict."""
    from distevo.report.document import Report

    document = Report(*results, outside=outside or (), method=method, digits=digits)
    for sentence in document.partial:
        _log.warning("Partial: %s", sentence)
    document.save(output)
    if assets is not None:
        document.save_assets(assets, figures.value)
    print(*document.verdicts, sep="\n")
    _log.info("Wrote %s.", output)
