"""The options of the commands that read a data file with no job file."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distevo.errors import InputError

if TYPE_CHECKING:
    from distevo.reading import ReadOptions

DataSource = Annotated[
    str, typer.Argument(metavar="DATA", help="A data file, sklearn:NAME or openml:ID.")
]

_OPTIONS: dict[str, tuple[Any, str]] = {
    "target": (str, "The column to predict."),
    "task": (str, "classification or regression. [default: as the target suggests]"),
    "group": (str, "The column that groups rows."),
    "weight": (str, "The column that says how much each row counts."),
    "exposure": (str, "The column that the target is proportional to, such as time at risk."),
    "drop": (list[str], "A column to leave out. Repeatable."),
    "keep": (list[str], "A column not to ignore. Repeatable."),
    "nominal": (list[str], "A column of categories. Repeatable."),
    "numeric": (list[str], "A column of quantities that look like codes. Repeatable."),
    "missing": (list[str], "A mark of a missing cell. Repeatable."),
    "header": (bool, "Whether the first row is names."),
    "delimiter": (str, "One character, or 'tab'."),
    "decimal": (str, "The decimal mark: '.' or ','."),
    "day_first": (bool, "Whether 01/02 is in February."),
    "encoding": (str, "The text encoding."),
    "sheet": (str, "The sheet of a workbook."),
    "time": (str, "A series' column of dates or steps."),
    "by": (list[str], "A column that names each of several series. Repeatable."),
    "lags": (str, "A series' lags: a count, or a list such as 1,2,12."),
    "inputs": (list[str], "An outside input of a series. Repeatable. [default: all]"),
    "input_lags": (str, "The lags of the outside inputs."),
    "known": (list[str], "An outside input that is known in advance. Repeatable."),
    "season": (int, "The steps in one cycle of a series."),
    "trend": (str, "auto, none, additive or multiplicative."),
    "horizon": (int, "How many steps ahead to test a series' forecasts."),
}


def _lags(text: str) -> Any:
    """A count or a list, or else the text, for the check to quote."""
    try:
        return [int(part) for part in text.split(",") if part] if "," in text else int(text)
    except ValueError:
        return text


def _read_options(given: dict[str, Any]) -> "ReadOptions":
    from pydantic import ValidationError

    from distevo.reading import ReadOptions

    given |= {name: _lags(given[name]) for name in given.keys() & {"lags", "input_lags"}}
    try:
        return ReadOptions(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{option}: {problem['msg'].removeprefix('Value error, ')}") from None


def read_on_all_cores() -> None:
    """Arrow would take the one thread that the command line allows a task as its own limit."""
    import joblib
    import pyarrow

    pyarrow.set_cpu_count(joblib.cpu_count())


def _taking(names: Sequence[str], command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these reading options, which it receives as its parameter `options`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: value for name in names if (value := arguments.pop(name)) is not None}
        read_on_all_cores()
        command(options=_read_options(given), **arguments)

    own = signature(command)
    parameters = [each for each in own.parameters.values() if each.name != "options"]
    for name in names:
        kind, text = _OPTIONS[name]
        option = Annotated[kind | None, typer.Option(help=text)]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option))
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


reads_data = partial(_taking, list(_OPTIONS))
reads_later_data = partial(
    _taking, ["missing", "header", "delimiter", "decimal", "day_first", "encoding", "sheet"]
)
"""A later file has the roles of its columns from training, but may be saved in another way."""
