"""A fitted model as a formula for people, or as a program that needs no distevo."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from distevo.errors import InputError

if TYPE_CHECKING:
    from distevo.network.model import Model

Format = Literal["text", "latex", "python", "c", "onnx", "sql", "xlsx"]


def export(
    model: "Model",
    format: Format = "text",
    *,
    target: str = "y",
    missing: Sequence[str] | None = None,
    digits: int | None = None,
    prefix: str = "model",
    table: str = "data",
    keep: Sequence[str] = (),
    rows: int | None = None,
) -> str | bytes:
    """The content of a file: bytes for "onnx" and "xlsx", and text for the other formats.

    `target` names what is predicted, and `missing` lists the data's own marks of a missing cell.
    `digits` is for "text" and "latex", which by default take the fewest that keep the function.
    `prefix` starts the public names in "c". "sql" reads `table`, and passes on its columns `keep`.
    "xlsx" has formulas in `rows` rows.
    """
    from distevo.export.description import describe

    description = describe(model, target, missing)
    if format in ("text", "latex"):
        from distevo.export.formula import formula
        from distevo.export.notation import Latex, Notation

        return formula(description, Latex() if format == "latex" else Notation(), digits)
    if format in ("python", "c"):
        from distevo.export.source import c_source, python_source

        return c_source(description, prefix) if format == "c" else python_source(description)
    if format == "onnx":
        from distevo.export.graph import onnx_model

        return onnx_model(description).SerializeToString()
    if format == "sql":
        from distevo.export.sql import sql_query

        return sql_query(description, table, [keep] if isinstance(keep, str) else keep)
    if format == "xlsx":
        from distevo.export.workbook import workbook

        return workbook(description, rows)
    raise InputError(f"there is no format {format!r}. Choose from {', '.join(get_args(Format))}.")


def to_sympy(model: "Model", *, guards: bool = True) -> Any:
    """A regression's prediction, or a dict of each class's probability, in symbols that are named
    as the columns are. Without `guards`, nothing is filled or clipped."""
    from distevo.export.description import describe
    from distevo.export.symbolic import expressions

    return expressions(describe(model), guards)
