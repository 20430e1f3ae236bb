"""`distevo forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber
from distevo.cli.reading import reads_later_data
from distevo.cli.tables import write_csv

if TYPE_CHECKING:
    from distevo.reading import ReadOptions


@reads_later_data
def forecast(
    options: "ReadOptions",
    results: Results,
    horizon: Annotated[int, typer.Option(metavar="H", help="How many steps to forecast.")],
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="The series to go on from, if not the training one."),
    ] = None,
    level: Annotated[float, typer.Option(help="The intervals' coverage, 0.5 to 0.99.")] = 0.9,
    run: RunNumber = None,
    member: ModelNumber = None,
) -> None:
    """Write CSV with the next H values of a series, and an interval for each."""
    from distevo.study.results import Study

    table = Study(results).forecast(
        horizon, data, level=level, run=run, member=member, options=options
    )
    write_csv(table, verbatim=True)
