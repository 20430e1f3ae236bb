"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

JobFile = Annotated[Path, typer.Argument(metavar="JOB.toml", help="The job file.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="OUT.h5", help="The results file.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where to look for data files before the job file's folder.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, max=4096, help="Threads, where no launcher gives ranks. [default: all cores]"
    ),
]
Results = Annotated[Path, typer.Argument(metavar="OUT.h5", help="A results file.")]
RunNumber = Annotated[
    int | None,
    typer.Option(
        "--run", help="A run's number in `show --csv`. [default: chosen without test data]"
    ),
]
ModelNumber = Annotated[
    int | None,
    typer.Option("--model", help="A member of the run's front, as `show --run` lists them."),
]
Verbatim = Annotated[
    bool,
    typer.Option("--verbatim", help="Put no ' before text that a spreadsheet would run."),
]
DiscardChanged = Annotated[
    bool,
    typer.Option(
        "--discard-changed", help="Drop the stored runs that the job has changed or removed."
    ),
]
