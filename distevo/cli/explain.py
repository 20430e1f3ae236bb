"""`distevo explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber, Verbatim
from distevo.cli.reading import reads_later_data
from distevo.cli.tables import write_long_csv

if TYPE_CHECKING:
    from distevo.reading import ReadOptions


@reads_later_data
def explain(
    options: "ReadOptions",
    results: Results,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to explain.")],
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only each row's N strongest reasons.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(help="The class to explain. [default: the second of two, or each row's own]"),
    ] = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rows to compare with. [default: as in training]"),
    ] = None,
    run: RunNumber = None,
    member: ModelNumber = None,
    verbatim: Verbatim = False,
) -> None:
    """Write CSV with how much each column adds to the score of each row of DATA."""
    from distevo.study.results import Study

    table = Study(results).explain(
        data, run, member, options, label=label, top=top, background=background
    )
    write_long_csv(table, verbatim)
