"""A model's program in arithmetic that cannot fail, for SQL and workbooks.

They have no NaN or infinity to rely on: PostgreSQL stops at an overflow, an underflow or ln(0), and
a spreadsheet shows an error. So each value carries bounds, and an operation gets a guard wherever
those allow such a case. The same bounds drop the clips that can have no effect.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

from distevo.data.encoding import MISSING
from distevo.export.cells import read_cells
from distevo.export.description import Description
from distevo.export.dialect import Dialect
from distevo.export.program import Call, Expression, Sum, program_of

_GREATEST, _LEAST = sys.float_info.max, math.ulp(0.0)
_BIG, _TINY = 1e307, 1e-307
"""A result beyond these in size is taken for infinite or zero."""
_LOG_BIG = 706.0
_LEAST_EXPONENT = -690.0
"""Its exponential can still be divided among any number of classes."""
_MOST_TERMS = 100
"""Longer sums are cut into parts, as the depth and the length of an expression are limited."""


class Value(NamedTuple):
    code: str
    low: float = -_GREATEST
    high: float = _GREATEST
    least: float = _LEAST
    """No value other than 0 is smaller in size."""
    is_compound: bool = False
    """Whether it needs parentheses to be an operand."""

    @property
    def size(self) -> float:
        return max(-self.low, self.high)

    @property
    def operand(self) -> str:
        return f"({self.code})" if self.is_compound else self.code


class Results(NamedTuple):
    values: list[str]
    """A regression's prediction, or each class's probability."""
    odds: list[str]
    """Each class's, against the most probable one."""


def _value(code: str, ends: Sequence[float], least: float, is_compound: bool = False) -> Value:
    low, high = (max(-_GREATEST, min(end, _GREATEST)) for end in (min(ends), max(ends)))
    return Value(code, low, high, max(least, low, -high, _LEAST), is_compound)


def _exp(exponent: float) -> float:
    return math.exp(min(exponent, 709.0))


class _Translator:
    def __init__(self, model: Description, write: Dialect) -> None:
        self._write, self.program = write, program_of(model)
        cells = read_cells(write, model, self.program.cells)
        self._values = dict(zip(self.program.cells, map(Value, cells), strict=True))
        self._nominal = {
            cell
            for cell, levels in zip(self.program.cells, model.columns.values(), strict=True)
            if levels is not None
        }
        for name, expression in self.program.steps.items():
            self._values[name] = self.stored(self.compute(expression), name)

    def constant(self, number: float) -> Value:
        return Value(self._write.number(number), number, number, abs(number) or 1.0, number < 0)

    def stored(self, value: Value, name: str = "") -> Value:
        """For a value that is used more than once."""
        if value.low == value.high:
            return self.constant(value.low)
        return value._replace(code=self._write.store(value.code, name), is_compound=False)

    def _flag(self, condition: str) -> Value:
        return Value(self._write.flag(condition), 0.0, 1.0, 1.0)

    def _chosen(self, cases: Sequence[tuple[str, Value]], otherwise: Value) -> Value:
        if not cases:
            return otherwise
        values = [otherwise, *(value for _, value in cases)]
        code = self._write.choose([(test, value.code) for test, value in cases], otherwise.code)
        ends = [end for value in values for end in (value.low, value.high)]
        return _value(code, ends, min(value.least for value in values))

    def total(self, bias: float, terms: Sequence[tuple[float, Value]]) -> Value:
        if len(terms) > _MOST_TERMS:
            parts = (terms[at : at + _MOST_TERMS] for at in range(0, len(terms), _MOST_TERMS))
            return self.total(bias, [(1.0, self.stored(self.total(0.0, part))) for part in parts])
        if not terms:
            return self.constant(bias)
        signed = [(w < 0, self._times(self.constant(abs(w)), value)) for w, value in terms]
        if len(signed) == 1 and not bias and not signed[0][0]:
            return signed[0][1]
        code, low, high = self._write.number(bias) if bias else "", bias, bias
        for count, (is_negative, term) in enumerate(signed, start=1):
            space = " " if count % 3 else self._write.line_break
            signs = (f"{space}+ ", f"{space}- ") if code else ("", "-")
            code += signs[is_negative] + term.operand
            low, high = (
                (low - term.high, high - term.low)
                if is_negative
                else (low + term.low, high + term.high)
            )
        # What a sum leaves when it cancels is a multiple of its operands' last places.
        least = min(term.least for _, term in signed)
        if bias:
            least = abs(bias) if len(terms) == 1 else min(least, abs(bias))
        return _value(code, [low, high], least * 2.0**-54, is_compound=True)

    def _times(self, a: Value, b: Value) -> Value:
        if a.low == a.high == 1:
            return b
        write = self._write
        ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        can_vanish = a.least * b.least < _TINY and max(a.least, b.least) < 1
        can_overflow = a.size * b.size > _BIG and min(a.size, b.size) > 1
        if not (can_vanish or can_overflow):
            return _value(f"{a.operand} * {b.operand}", ends, a.least * b.least)
        a, b = self.stored(a), self.stored(b)
        zero, big = write.number(0), f"SIGN({a.code}) * SIGN({b.code}) * {write.number(_BIG)}"
        if a.low == a.high:
            cases = []
            vanishes = f"ABS({b.code}) < {write.number(_TINY / min(a.least, 1))}"
            overflows = f"ABS({b.code}) > {write.number(_BIG / max(a.size, 1))}"
        else:
            cases = [(write.joined("OR", f"{a.code} = 0", f"{b.code} = 0"), zero)]
            size = f"LN(ABS({a.code})) + LN(ABS({b.code}))"
            vanishes, overflows = f"{size} < {-_LOG_BIG}", f"{size} > {_LOG_BIG}"
        cases += [(vanishes, zero)] * can_vanish + [(overflows, big)] * can_overflow
        code = write.choose(cases, f"{a.operand} * {b.operand}")
        return self.stored(_value(code, ends, max(a.least * b.least, _TINY * can_vanish)))

    def minus(self, a: Value, b: Value) -> Value:
        if b.low == b.high:
            if not b.low:
                return a
            code = f"{a.code} {'+' if b.low < 0 else '-'} {self._write.number(abs(b.low))}"
        else:
            code = f"{a.code} - {b.operand}"
        constants = [each.least for each in (a, b) if each.low == each.high != 0]
        least = max(constants, default=min(a.least, b.least)) * 2.0**-54
        return _value(code, [a.low - b.high, a.high - b.low], least, is_compound=True)

    def _clip(self, value: Value, low: float, high: float) -> Value:
        if low <= value.low and value.high <= high:
            return value
        value, write = self.stored(value), self._write
        cases = []
        if value.low < low:
            cases.append((f"{value.code} < {write.number(low)}", self.constant(low)))
        if value.high > high:
            cases.append((f"{value.code} > {write.number(high)}", self.constant(high)))
        clipped = self._chosen(cases, value)
        ends = [min(max(end, low), high) for end in (value.low, value.high)]
        return _value(clipped.code, ends, clipped.least)

    def _clip_outside(
        self, value: Value, least: float, most: float, low: float, high: float
    ) -> Value:
        value, write = self.stored(value), self._write
        tests = f"{value.code} > {write.number(least)}", f"{value.code} < {write.number(most)}"
        usable = _value(value.code, [least, most], value.least)
        return self._chosen([(write.joined("AND", *tests), usable)], self._clip(value, low, high))

    def exp(self, value: Value) -> Value:
        cases = []
        if value.low < _LEAST_EXPONENT:
            value = self.stored(value)
            cases.append((f"{value.code} < {_LEAST_EXPONENT}", self.constant(0.0)))
        ends = [_exp(max(end, _LEAST_EXPONENT)) for end in (value.low, value.high)]
        return self._chosen(cases, _value(f"EXP({value.code})", ends, 0.0))

    def _power(self, base: Value, exponent: float) -> Value:
        if exponent == 1:
            return base
        base, write = self.stored(base), self._write
        small, large = (max(_TINY, _exp(sign * _LOG_BIG / abs(exponent))) for sign in (-1, 1))
        is_signed = exponent % 2 == 1 and base.low < 0
        big = self.constant(_BIG)
        if is_signed:
            big = self._chosen([(f"{base.code} < 0", self.constant(-_BIG))], big)
        if_small, if_large = (self.constant(0.0), big)[:: 1 if exponent > 0 else -1]
        cases = []
        if base.least < small or base.low <= 0 <= base.high:
            cases.append((f"ABS({base.code}) < {write.number(small)}", if_small))
        if base.size > large:
            cases.append((f"ABS({base.code}) > {write.number(large)}", if_large))
        sizes = [min(max(size, small), large) for size in (base.least, base.size)]
        least, most = sorted(_exp(exponent * math.log(size)) for size in sizes)
        code = f"POWER({base.code}, {write.number(exponent)})"
        return self._chosen(cases, _value(code, [-most * is_signed, most], least))

    def _log_ratio(self, a: str, b: str) -> Value:
        """Where it is defined. As in IEEE 754, a ratio that overflows or vanishes is infinite."""
        write = self._write
        big, difference = write.number(_BIG), f"LN(ABS({a})) - LN(ABS({b}))"
        cases = [
            (f"{a} = 0", f"-{big}"),
            (f"{b} = 0", big),
            (f"ABS({difference}) < {_LOG_BIG}", f"LN({a} / {b})"),
            (f"{difference} > {math.log(_GREATEST)}", big),
            (f"{difference} < {math.log(_LEAST) - math.log(2)}", f"-{big}"),
        ]
        return Value(write.choose(cases, difference), -_BIG, _BIG, 2.0**-54)

    def _if_known(self, expression: Expression) -> tuple[list[str], Value]:
        """The conditions under which a value is missing, to be tested in order, and what it is
        otherwise."""
        write = self._write
        match expression:
            case str(cell):
                value = self._values[cell]
                is_nominal = cell in self._nominal
                test = f"{value.code} = {MISSING}" if is_nominal else write.is_missing(value.code)
                return [test], value
            case Call("minus" | "log_ratio" as function, (first, second)):
                (a_missing, a), (b_missing, b) = self._if_known(first), self._if_known(second)
                missing = write.joined("OR", *a_missing, *b_missing)
                if function == "minus":
                    return [missing], self.minus(a, b)
                undefined = [
                    f"SIGN({a.code}) * SIGN({b.code}) < 0",
                    write.joined("AND", f"{a.code} <= 0", f"{b.code} = 0"),
                ]
                return [missing, *undefined], self._log_ratio(a.code, b.code)
        return [], self.compute(expression)

    def compute(self, expression: Expression) -> Value:
        match expression:
            case Sum(bias, terms):
                return self.total(bias, [(w, self.compute(x)) for w, x in terms])
            case Call("fill", (Call("equals", (str(cell), float(level))), stand_in)):
                codes = [int(level), *[MISSING] * bool(stand_in)]
                tests = [f"{self._values[cell].code} = {code}" for code in codes]
                return self._flag(self._write.joined("OR", *tests))
            case Call("fill", (source, stand_in)):
                tests, value = self._if_known(source)
                return self._chosen([(test, self.compute(stand_in)) for test in tests], value)
            case Call("is_missing", (source,)):
                first, *rest = self._if_known(source)[0]
                if not rest:
                    return self._flag(first)
                cases = [(test, self.constant(1.0)) for test in (first, *rest)]
                return self._flag(f"{self._chosen(cases, self.constant(0.0)).code} = 1")
            case Call(function, arguments):
                return self._call(function, *map(self.compute, arguments))
            case str():
                return self._values[expression]
        return self.constant(expression)

    def _call(self, function: str, value: Value, *others: Value) -> Value:
        numbers = [other.low for other in others]
        match function:
            case "minus":
                return self.minus(value, *others)
            case "times":
                return self._times(value, *others)
            case "exp":
                return self.exp(value)
            case "log":
                value = self._clip(value, _TINY, math.inf)
                ends = [math.log(value.low), math.log(value.high)]
                return _value(f"LN({value.code})", ends, 2.0**-54)
            case "pow":
                return self._power(value, *numbers)
            case "exceeds":
                return self._flag(f"{value.code} > {others[0].code}")
            case "sigmoid":
                ends = [1 / (1 + _exp(-end)) for end in (value.low, value.high)]
                return _value(f"1 / (1 + EXP(-({value.code})))", ends, 0.0, is_compound=True)
            case "clip":
                return self._clip(value, *numbers)
            case "clip_outside":
                return self._clip_outside(value, *numbers)
            case "at_least":
                return self._clip(value, numbers[0], math.inf)
            case "at_most":
                return self._clip(value, -math.inf, numbers[0])
        raise NotImplementedError(function)

    def greatest(self, values: Sequence[Value]) -> Value:
        """By pairs, as SQLite has no GREATEST and the others have no MAX of a row."""
        if len(values) == 1:
            return values[0]
        a, b = self.greatest(values[::2]), self.greatest(values[1::2])
        return self.stored(self._chosen([(f"{a.code} > {b.code}", a)], b))


def translate(model: Description, write: Dialect) -> Results:
    """Store the model's steps as columns of `write`."""
    translator = _Translator(model, write)
    results = [*map(translator.compute, translator.program.results)]
    if not model.classes:
        return Results([results[0].code], [])
    greatest = translator.greatest(results)
    gaps = (translator.minus(score, greatest) for score in results)
    odds = [
        translator.stored(translator.exp(gap._replace(high=min(gap.high, 0.0)))) for gap in gaps
    ]
    total = translator.stored(translator.total(0.0, [(1.0, each) for each in odds]))
    probabilities = [f"{each.code} / {total.code}" for each in odds]
    return Results(probabilities, [each.code for each in odds])
