"""`distevo predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber, Verbatim
from distevo.cli.reading import reads_later_data
from distevo.cli.tables import write_long_csv
from distevo.errors import InputError

if TYPE_CHECKING:
    from distevo.reading import ReadOptions


@reads_later_data
def predict(
    options: "ReadOptions",
    results: Results,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to predict.")],
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    level: Annotated[
        float | None, typer.Option(help="Add an interval with this coverage, 0.5 to 0.99.")
    ] = None,
    run: RunNumber = None,
    member: ModelNumber = None,
    verbatim: Verbatim = False,
) -> None:
    """Write CSV with a prediction for each row of DATA, in order."""
    from distevo.study.results import Study

    study = Study(results)
    if proba and not study.data_of(run)["classes"]:
        raise InputError(f"{results} holds a regression, which has no classes. Drop --proba.")
    if level is None:
        table = study.predict(data, run, member, options)
        write_long_csv(table if proba else table.iloc[:, :1], verbatim)
    else:
        write_long_csv(study.predict_interval(data, run, member, options, level=level), verbatim)
