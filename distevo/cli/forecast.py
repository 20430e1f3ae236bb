"""`distevo forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber, Verbatim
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
    inputs: Annotated[
        bool,
        typer.Option("--inputs", help="Write what a formula of smoothed inputs reads instead."),
    ] = False,
    verbatim: Verbatim = False,
) -> None:
    """Write CSV with the next H values of each series, and their intervals."""
    from distevo.study.results import Study

    table = Study(results).forecast(
        horizon, data, level=level, run=run, member=member, options=options, inputs=inputs
    )
    write_csv(table, verbatim)
