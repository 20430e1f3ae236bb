"""A model as a straight-line program, which the exact exports translate."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from distevo.data.encoding import (
    ABOVE,
    BELOW,
    CENTRED,
    HUGE,
    MISSING,
    NUMERIC,
    POWER,
    STEP,
    least_usable,
)
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.export.description import Description
from distevo.network.units import EXPONENT_LIMIT, UnitKind

Function = Literal[
    "minus",
    "times",
    "exp",
    "log",
    "pow",
    "exceeds",
    "sigmoid",
    "clip",
    "clip_outside",
    "at_least",
    "at_most",
    "fill",
    "is_missing",
    "equals",
    "log_ratio",
]
"""`clip_outside(a, least, most, low, high)` is `a` if it is strictly between the first two, and
else `clip(a, low, high)`. `fill(a, b)` is `b` where `a` is NaN. `exceeds(a, b)` is 1 if a > b, and
else 0. `equals` is 1 or 0 too, or NaN for NaN. `pow`, and `log_ratio`, which is ln(a / b), are as
IEEE 754 has them: infinite or NaN, never an error."""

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


def _cleaned(entry: Any, cells: Sequence[str]) -> Expression:
    """An input's value, filled and clipped."""
    value: Expression = cells[entry.column]
    if entry.anchor != NO_ANCHOR:
        value = _call("log_ratio" if entry.ratio else "minus", value, cells[entry.anchor])
    if entry.level == MISSING:
        value = _call("is_missing", value)
    elif entry.level != NUMERIC:
        value = _call("fill", _call("equals", value, float(entry.level)), entry.fill)
    elif entry.clip:
        value = _call("clip", _call("fill", value, entry.fill), entry.low, entry.high)
    else:
        pole = entry.origin - entry.offset / entry.scale if entry.log else math.nan
        least = least_usable(entry.shape, entry.knot, pole)
        value = _call(
            "clip_outside", _call("fill", value, entry.fill), least, HUGE, entry.low, entry.high
        )
    return value


def _shaped(entry: Any, value: Expression) -> Expression:
    if entry.shape == ABOVE:
        return _call("at_least", _call("minus", value, entry.knot), 0.0)
    if entry.shape == BELOW:
        return _call("at_least", _call("minus", entry.knot, value), 0.0)
    if entry.shape == CENTRED:
        return _call("minus", value, entry.knot)
    if entry.shape == STEP:
        return _call("exceeds", value, entry.knot)
    return _call("pow", value, entry.knot) if entry.shape == POWER else value


def _inputs(model: Description, cells: Sequence[str]) -> dict[str, Expression]:
    """The inputs that have a link, by the names z1, z2 and so on."""
    inputs = {}
    value: Expression = 1.0
    for index, (entry, is_term) in enumerate(
        zip(model.inputs, model.encoding.is_term, strict=True)
    ):
        factor = _shaped(entry, _cleaned(entry, cells))
        value = _call("times", value, factor) if entry.times else factor
        if is_term:
            value = _call("clip", value, 1 / HUGE if entry.log else -HUGE, HUGE)
        if model.is_linked[index]:
            inputs[f"z{1 + index}"] = _scaled(entry, value)
    return inputs


def _scaled(entry: Any, value: Expression) -> Expression:
    if entry.origin:
        value = _call("minus", value, entry.origin)
    value = Sum(entry.offset, ((entry.scale, value),))
    return _call("log", value) if entry.log else value


def _unit(kind: UnitKind, weights: Any, limit: float, inputs: Sequence[str]) -> Expression:
    clamped = _call("clip", _sum(weights, inputs), -EXPONENT_LIMIT, EXPONENT_LIMIT)
    activation = _call(kind.function, clamped)
    return _call("at_most", activation, limit) if math.isfinite(limit) else activation


def _prediction(scale: TargetScale, output: str, cells: Sequence[str]) -> Expression:
    value: Expression = Sum(scale.origin, ((scale.scale, output),))
    if scale.ratio:
        value = _call("exp", _call("at_most", value, scale.greatest_score))
    if scale.anchor != NO_ANCHOR:
        offset = _call("fill", cells[scale.anchor], scale.fill)
        value = (
            _call("times", offset, value)
            if scale.ratio
            else Sum(0.0, ((1.0, offset), (1.0, value)))
        )
    if math.isfinite(scale.low):
        value = _call("at_least", value, scale.low)
    return _call("at_most", value, scale.high) if math.isfinite(scale.high) else value


def _numbered(letter: str, expressions: Sequence[Expression]) -> dict[str, Expression]:
    return {f"{letter}{number}": each for number, each in enumerate(expressions, start=1)}


def program_of(model: Description) -> Program:
    cells = list(_numbered("c", list(model.columns)))
    inputs, names = _inputs(model, cells), [f"z{1 + index}" for index in range(len(model.inputs))]
    each_unit = zip(model.kinds, model.hidden, model.limits.tolist(), strict=True)
    units = _numbered("h", [_unit(*unit, names) for unit in each_unit])
    outputs = _numbered("f", [_sum(weights, [*units, *names]) for weights in model.output])
    scores: list[Expression] = [*outputs, 0.0]
    results = scores if model.scale is None else [_prediction(model.scale, "f1", cells)]
    return Program(cells, inputs | units | outputs, results)
