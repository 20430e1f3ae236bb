"""`distevo inspect`: what was read from a data file."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distevo.cli.reading import DataSource, reads_data

if TYPE_CHECKING:
    from distevo.reading import ReadOptions
    from distevo.reading.schema import Schema

_OPTIONAL_ROLES = ("weight", "exposure", "time", "by")


@reads_data
def inspect(
    data: DataSource,
    options: "ReadOptions",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how a data file is read: its rows, target, classes, features and ignored columns."""
    from distevo.reading.schema import infer_schema

    summary = _summarise(infer_schema(data, options))
    typer.echo(json.dumps(summary, indent=2) if as_json else _as_text(summary))


def _summarise(schema: "Schema") -> dict[str, Any]:
    from distevo.reading.dataset import Part
    from distevo.reading.schema import cell_values

    rows, features = Part.of(schema, schema.columns, schema.labelled).rows, []
    for name, levels in schema.features.items():
        # Coding the cells finds the faults that a run would find.
        cell_values(schema.columns[name], levels, schema.kinds[name] == "date")
        if name != schema.exposure:
            features.append({"name": name, "kind": "numeric" if levels is None else "nominal"})
    return {
        "rows": int(rows.sum()),
        "rows_without_target": int((~schema.labelled).sum()),
        "target": schema.target,
        "classes": list(schema.classes or ()),
        "missing_cells": schema.missing_cells(),
        "features": features,
        "ignored": [{"name": name, "reason": reason} for name, reason in schema.ignored.items()],
    } | {role: name for role in _OPTIONAL_ROLES if (name := getattr(schema, role))}


def _words(names: str | tuple[str, ...]) -> str:
    return names if isinstance(names, str) else ", ".join(names)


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
            *(
                f"{role.title():15}{_words(summary[role])}"
                for role in _OPTIONAL_ROLES
                if role in summary
            ),
            f"Classes        {', '.join(classes) or 'none: the target is continuous'}",
            f"Missing cells  {summary['missing_cells']}",
            f"Features       {len(summary['features'])}",
            *(f"  {name:{width}}  {kind}" for name, kind in columns),
        ]
    )
