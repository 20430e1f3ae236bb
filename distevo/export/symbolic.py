"""SymPy expressions. The functions defined here work under `subs`, `diff` and `lambdify`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy.core.symbol import Str

from distevo.data.categories import loose_key, loose_keys
from distevo.data.encoding import simple_fraction
from distevo.data.spelling import BLANKS, NA_WORDS, tidy
from distevo.export.description import Description
from distevo.export.program import Call, Expression, Sum, program_of

_DIGITS = 17
"""With SymPy's usual 15, `lambdify` would not write every float64 exactly."""
_GREATEST_SCORE = 700.0
_MISSING_WORDS = BLANKS | NA_WORDS


class Category(Str):
    """A value of a nominal column."""

    is_commutative = True

    def _pythoncode(self, _: Any) -> str:
        return repr(self.name)

    _numpycode = _mpmathcode = _sympystr = _pythoncode


def _is_missing(value: Any, *kept: str) -> bool:
    """`kept` are the words for a missing cell that are categories of this column."""
    if isinstance(value, str):
        return tidy(value) in _MISSING_WORDS and tidy(value) not in kept
    return value is None or value != value


def _known(value: Any) -> Any:
    """A SymPy value as a row would hold it, or None if it is still a symbol."""
    if isinstance(value, Str):
        return value.name
    if isinstance(value, sympy.logic.boolalg.BooleanAtom):
        return bool(value)
    return float(value) if value.is_Number else None


class Equals(sympy.Function):
    """1 if a nominal column has this category in any spelling, NaN if it is missing, else 0."""

    key = staticmethod(loose_key)

    @classmethod
    def eval(cls, value: Any, *categories: Category) -> Any:
        if (cell := _known(value)) is None:
            return None
        result = float(cls._imp_(cell, *(each.name for each in categories)))
        return sympy.nan if np.isnan(result) else sympy.Integer(result)

    @classmethod
    def _imp_(cls, value: Any, category: str, *kept: str) -> Any:
        def compare(cell: Any) -> float:
            return np.nan if _is_missing(cell, *kept) else cls.key(str(cell)) == cls.key(category)

        return np.vectorize(compare, [float])(np.asarray(value, object))


class EqualsExactly(Equals):
    """For a category that only its spelling tells from another."""

    key = staticmethod(tidy)  # type: ignore[assignment]


class IsMissing(sympy.Function):
    """1 if a value is missing, and else 0."""

    @classmethod
    def eval(cls, value: Any, *kept: Category) -> Any:
        if (cell := _known(value)) is None:
            return None
        return sympy.Integer(int(_is_missing(cell, *(each.name for each in kept))))

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.Integer(0)

    @staticmethod
    def _imp_(value: Any, *kept: str) -> Any:
        return np.vectorize(lambda cell: _is_missing(cell, *kept), [float])(
            np.asarray(value, object)
        )


class Fill(sympy.Function):
    """A value, or its stand-in if it is missing."""

    @classmethod
    def eval(cls, value: Any, stand_in: Any) -> Any:
        return stand_in if value is sympy.nan else value if value.is_Number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.Integer(int(argindex == 1))

    @staticmethod
    def _imp_(value: Any, stand_in: float) -> Any:
        return np.where(np.isnan(value), stand_in, value)


class Clip(sympy.Function):
    """A value, held between two bounds."""

    @classmethod
    def eval(cls, value: Any, low: Any, high: Any) -> Any:
        return min(max(value, low), high) if value.is_Number else None

    def fdiff(self, argindex: int = 1) -> Any:
        value, low, high = self.args
        return sympy.Piecewise((1, (low <= value) & (value <= high)), (0, True))

    _imp_ = staticmethod(np.clip)


class ClipOutside(sympy.Function):
    """A value if it is strictly between the first two bounds, and else clipped to the last two."""

    @classmethod
    def eval(cls, value: Any, least: Any, most: Any, low: Any, high: Any) -> Any:
        if not value.is_Number:
            return None
        return value if least < value < most else Clip(value, low, high)

    def fdiff(self, argindex: int = 1) -> Any:
        value, least, most, *_ = self.args
        return sympy.Piecewise((1, (least < value) & (value < most)), (0, True))

    @staticmethod
    def _imp_(value: Any, least: float, most: float, low: float, high: float) -> Any:
        return np.where((least < value) & (value < most), value, np.clip(value, low, high))


class Exceeds(sympy.Function):
    """1 if a value is above a knot, and else 0. Its slope is 0, which `lambdify` can compute."""

    @classmethod
    def eval(cls, value: Any, knot: Any) -> Any:
        return sympy.Integer(int(float(value) > float(knot))) if value.is_Number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.Integer(0)

    @staticmethod
    def _imp_(value: Any, knot: float) -> Any:
        return np.greater(value, knot) * 1.0


class LogRatio(sympy.Function):
    """ln(a / b), which is NaN where it has no real value."""

    @classmethod
    def eval(cls, value: Any, anchor: Any) -> Any:
        if value.is_Number and anchor.is_Number:
            return sympy.Float(cls._imp_(float(value), float(anchor)))
        return None

    def fdiff(self, argindex: int = 1) -> Any:
        return (1 if argindex == 1 else -1) / self.args[argindex - 1]

    @staticmethod
    def _imp_(value: Any, anchor: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.log(np.divide(value, anchor))


def _minus(value: Any, origin: Any) -> Any:
    # Inside the clip, SymPy cannot multiply the difference out, which would lose its low digits.
    is_clip = isinstance(value, Clip | ClipOutside)
    return value.func(*(a - origin for a in value.args)) if is_clip else value - origin


def _exponent(value: float) -> Any:
    return (
        sympy.Rational(*fraction.as_integer_ratio())
        if (fraction := simple_fraction(value))
        else sympy.Float(value, _DIGITS)
    )


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "minus": _minus,
    "times": operator.mul,
    "exp": sympy.exp,
    "log": sympy.log,
    "is_missing": IsMissing,
    "pow": lambda value, exponent: value ** _exponent(float(exponent)),
    "exceeds": Exceeds,
    "sigmoid": lambda value: 1 / (1 + sympy.exp(-value)),
}
_GUARDED: dict[str, Callable[..., Any]] = {
    "clip": Clip,
    "clip_outside": ClipOutside,
    "at_least": lambda value, low: Clip(value, low, sympy.oo),
    "at_most": lambda value, high: Clip(value, -sympy.oo, high),
    "fill": Fill,
    "log_ratio": LogRatio,
}
_UNGUARDED: dict[str, Callable[..., Any]] = dict.fromkeys(_GUARDED, lambda value, *_: value) | {
    "log_ratio": lambda value, anchor: sympy.log(value / anchor)
}


def expressions(model: Description, guards: bool) -> Any:
    """A regression's prediction, or a dict of each class's probability."""
    program = program_of(model)
    values = dict(zip(program.cells, map(sympy.Symbol, model.columns), strict=True))
    functions = _FUNCTIONS | (_GUARDED if guards else _UNGUARDED)

    def kept(cell: str) -> list[Category]:
        levels = model.columns[values[cell].name] or ()
        return [Category(level) for level in levels if level in _MISSING_WORDS]

    def with_clip(expression: Expression) -> Any:
        if isinstance(expression, Call) and expression.function == "clip":
            return Clip(*map(convert, expression.arguments))
        return convert(expression)

    def convert(expression: Expression) -> Any:
        match expression:
            case Sum(bias, terms):
                return sympy.Add(convert(bias), *(convert(w) * convert(x) for w, x in terms))
            case Call("equals", (str(cell), float(position))):
                levels = model.columns[values[cell].name] or ()
                equals = EqualsExactly if loose_keys(levels)[int(position)] is None else Equals
                return equals(values[cell], Category(levels[int(position)]), *kept(cell))
            case Call("is_missing", (str(cell),)):
                return IsMissing(values[cell], *kept(cell))
            case Call("at_least", (Call("minus", sides), 0.0)):
                # A hinge, and where it levels off, are part of the function and are no guards.
                return Clip(_minus(*map(with_clip, sides)), 0, sympy.oo)
            case Call(function, arguments):
                return functions[function](*map(convert, arguments))
            case str():
                return values[expression]
        return sympy.Float(expression, _DIGITS)

    for name, expression in program.steps.items():
        values[name] = convert(expression)
    results = list(map(convert, program.results))
    if not model.classes:
        return results[0]

    def odds(score: Any, against: Any) -> Any:
        return sympy.exp(functions["clip"](score - against, -_GREATEST_SCORE, _GREATEST_SCORE))

    return {
        label: 1 / sympy.Add(*(odds(other, score) for other in results))
        for label, score in zip(model.classes, results, strict=True)
    }
