"""A model as a straight-line program, which the exact exports translate."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from distevo.data.encoding import GREATEST_LOG_RATIO, NO_ANCHOR, NUMERIC, TargetScale
from distevo.export.description import Description
from distevo.network.forward import EXPONENT_LIMIT

Function = Literal[
    "minus", "times", "exp", "log", "sigmoid", "clip", "at_most", "fill", "equals", "log_ratio"
]
"""`fill(a, b)` is `b` where `a` is NaN. `equals` is 1 or 0, or NaN for NaN. `log_ratio` is
ln(a / b) as IEEE 754 has it: infinite or NaN, never an error."""

Expression: TypeAlias = "float | str | Call | Sum"
"""A string is the name of a cell or of an earlier step."""


class Call(NamedTuple):
    function: Function
    arguments: tuple[Expression, ...]


class Sum(NamedTuple):
    bias: float
    terms: tuple[tuple[float, Expression], ...]


class Program(NamedTuple):
    cells: list[str]
    """A name for each column's cell: a number, a level's position, -1 if unseen, NaN if missing."""
    steps: dict[str, Expression]
    results: list[Expression]
    """A regression's prediction, or each class's score, whose softmax is its probability."""


def _call(function: Function, *arguments: Expression) -> Call:
    return Call(function, arguments)


def _sum(weights: Any, sources: Sequence[str]) -> Sum:
    bias, *rest = weights.tolist()
    return Sum(bias, tuple(term for term in zip(rest, sources, strict=True) if term[0]))


def _input(entry: Any, cells: Sequence[str]) -> Expression:
    value: Expression = cells[entry.column]
    if entry.anchor != NO_ANCHOR:
        value = _call("log_ratio" if entry.ratio else "minus", value, cells[entry.anchor])
    if entry.level != NUMERIC:
        value = _call("equals", value, float(entry.level))
    value = _call("clip", _call("fill", value, entry.fill), entry.low, entry.high)
    if entry.origin:
        value = _call("minus", value, entry.origin)
    value = Sum(entry.offset, ((entry.scale, value),))
    return _call("log", value) if entry.log else value


def _prediction(scale: TargetScale, output: str, cells: Sequence[str]) -> Expression:
    change = Sum(scale.origin, ((scale.scale, output),))
    if scale.anchor == NO_ANCHOR:
        return change
    anchor = _call("fill", cells[scale.anchor], scale.fill)
    if scale.ratio:
        return _call("times", anchor, _call("exp", _call("at_most", change, GREATEST_LOG_RATIO)))
    return Sum(0.0, ((1.0, anchor), (1.0, change)))


def _numbered(letter: str, expressions: Sequence[Expression]) -> dict[str, Expression]:
    return {f"{letter}{number}": each for number, each in enumerate(expressions, start=1)}


def program_of(model: Description) -> Program:
    cells = list(_numbered("c", list(model.columns)))
    inputs = _numbered("z", [_input(entry, cells) for entry in model.inputs])
    sums = (
        _call("clip", _sum(weights, list(inputs)), -EXPONENT_LIMIT, EXPONENT_LIMIT)
        for weights in model.hidden
    )
    functions: list[Function] = ["exp" if product else "sigmoid" for product in model.is_product]
    units = _numbered("h", list(map(_call, functions, sums)))
    outputs = _numbered("f", [_sum(weights, [*units, *inputs]) for weights in model.output])
    scores: list[Expression] = [*outputs, 0.0]
    results = scores if model.scale is None else [_prediction(model.scale, "f1", cells)]
    return Program(cells, inputs | units | outputs, results)
