"""`distevo inspect`: what was read from a data file."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from distevo.data.reading.survey import Survey

_Names = list[str] | None


def inspect(
    data: Annotated[str, typer.Argument(help="A data file, sklearn:NAME or openml:ID.")],
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    task: Annotated[str | None, typer.Option(help="classification or regression.")] = None,
    time: Annotated[str | None, typer.Option(help="A series' column of dates or steps.")] = None,
    group: Annotated[str | None, typer.Option(help="The column that groups rows.")] = None,
    drop: Annotated[_Names, typer.Option(help="A column to leave out. Repeatable.")] = None,
    keep: Annotated[_Names, typer.Option(help="A column not to ignore. Repeatable.")] = None,
    nominal: Annotated[_Names, typer.Option(help="A column of categories. Repeatable.")] = None,
    missing: Annotated[_Names, typer.Option(help="A mark of a missing cell. Repeatable.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row is names.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="One character, or 'tab'.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: '.' or ','.")] = None,
    day_first: Annotated[bool | None, typer.Option(help="Whether 01/02 is in February.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
) -> None:
    """Show how a data file is read: its rows, target, classes, features and ignored columns."""
    arguments = dict(locals())

    from pydantic import ValidationError

    from distevo.data.reading import ReadOptions
    from distevo.data.reading.survey import survey
    from distevo.errors import InputError

    given = {name: arguments.get(name) for name in ReadOptions.model_fields}
    try:
        options = ReadOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"--{problem['loc'][0]}: {problem['msg']}") from None
    summary = _summarise(survey(data, options))
    typer.echo(json.dumps(summary, indent=2) if as_json else _as_text(summary))


def _summarise(found: "Survey") -> dict[str, Any]:
    from distevo.data.reading.survey import cell_values

    features = []
    for name, levels in found.features.items():
        # Coding the cells finds the faults that a run would find.
        cell_values(found.columns[name], levels, found.kinds[name] == "date")
        features.append({"name": name, "kind": "numeric" if levels is None else "nominal"})
    return {
        "rows": int(found.labelled.sum()),
        "rows_without_target": int((~found.labelled).sum()),
        "target": found.target,
        "classes": list(found.classes or ()),
        "missing_cells": found.missing_cells(),
        "features": features,
        "ignored": [{"name": name, "reason": reason} for name, reason in found.ignored.items()],
    }


def _as_text(summary: dict[str, Any]) -> str:
    classes, unlabelled = summary["classes"], summary["rows_without_target"]
    columns = [(column["name"], column["kind"]) for column in summary["features"]]
    columns += [(column["name"], f"ignored: {column['reason']}") for column in summary["ignored"]]
    width = max((len(name) for name, _ in columns), default=0)
    return "\n".join(
        [
            f"Rows           {summary['rows']}"
            + (f", and {unlabelled} without a target" if unlabelled else ""),
            f"Target         {summary['target']}",
            f"Classes        {', '.join(classes) or 'none: the target is continuous'}",
            f"Missing cells  {summary['missing_cells']}",
            f"Features       {len(summary['features'])}",
            *(f"  {name:{width}}  {kind}" for name, kind in columns),
        ]
    )
