"""A model in the user's own units, with as few digits as keep its function.

Each input is an affine function of a `Variable`, whose slope and intercept go into the weights.
The error of rounding is bounded over the whole of the training ranges, so it holds on every
training row. Numbers are `Decimal`s, which know their own precision.
"""

import math
from collections import Counter
from decimal import ROUND_HALF_EVEN, Context, Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from distevo.data.encoding import NUMERIC, POWER, STEP, Encoding, shaped
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.export.description import Description, entries_of
from distevo.network.units import EXPONENT_LIMIT

_DIGITS = range(3, 18)
_USUAL_TOLERANCE = 0.01
_USUAL_REACH = 100
"""For a model that does not record its training rows' extremes: the tolerance, in log-odds or
SDs of the target, and how many of those, or of its typical values, a unit reaches."""
_N_POINTS = 9
_FAR = 10
"""A range this many widths from zero is measured from within itself."""
_GREATEST_CONSTANT = 200
"""Where a constant would have to make up for more, as for `year^300`, the variables that add most
to it are centred."""
_NEAR_POLE = 0.001
"""A divisor of both signs is taken to come within this share of its range's width of zero."""
_WIDE = Context(prec=400)


class Variable(NamedTuple):
    """`(value + shift) / divisor`, or its logarithm. `fill` stands for a missing value."""

    shift: Decimal
    divisor: Decimal
    is_log: bool
    fill: Decimal


class Node(NamedTuple):
    constant: Decimal
    """The factor of a product, or else the bias."""
    weights: list[Decimal]
    """For each variable, or 0. In a product, that of a switch is its factor."""
    unit_weights: list[Decimal]
    is_product: bool
    """A sigmoid's node is a product if it reads as S / (S + c). Its constant is then c."""


class Rounded(NamedTuple):
    digits: int
    variables: list[Variable]
    units: list[Node]
    outputs: list[Node]
    """A regression's score, which under a log link is a product; or the log-odds of each class
    against the last; or with two classes, of the second against the first."""
    limits: dict[int, Decimal]
    """The greatest value of each product unit that can reach its bound."""


def in_full(value: float) -> Decimal:
    """The shortest decimal that reads back as `value`."""
    return Decimal(repr(float(value))).normalize()


def significant(value: float | Decimal, digits: int) -> Decimal:
    rounded = Context(prec=digits).plus(Decimal(value))
    return _to_power(rounded, rounded.adjusted() + 1 - digits) if rounded else Decimal(0)


def _to_power(value: float | Decimal, power: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    return Decimal(value).quantize(Decimal(1).scaleb(power), rounding, _WIDE)


def within(value: float, size: float, digits: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    """`value` to the last place that `size` has when written with `digits` digits."""
    return _to_power(in_full(value), Decimal(size).adjusted() + 1 - digits, rounding)


def grain(entry: Any, value: float) -> float:
    """The size against which an error in an input's `value` counts. A logarithm's is relative."""
    width = entry.high - entry.low
    is_log = entry.log and not entry.shape
    return min(width, value - entry.origin + entry.offset / entry.scale) if is_log else width


def is_switch(model: Description, index: int) -> bool:
    """Whether an input is either 0 or 1."""
    factors = (model.inputs[each] for each in model.factors(index))
    is_law = model.encoding.is_term[index] and model.inputs[index].log
    return not is_law and all(each.level != NUMERIC or each.shape == STEP for each in factors)


def _factor(weight: float, digits: int) -> Decimal:
    """exp(weight), as exact as an exponent with as many digits, and never rounded to 1."""
    factor = Decimal(weight).exp()
    if abs(weight) < 10.0**-digits:
        return 1 + significant(math.expm1(weight), 1)
    return significant(factor, digits + (1 < factor < 10))


def _exclusive_groups(model: Description) -> np.ndarray:
    """A number for each input. At most one of the indicators that share a number is 1."""
    seen: Counter[tuple[int, int]] = Counter()
    first: dict[tuple[int, int], int] = {}
    groups = np.arange(len(model.inputs))
    for index in np.flatnonzero((model.encoding.level != NUMERIC) & ~model.encoding.is_term):
        column, level = model.inputs[index][:2]
        seen[column, level] += 1
        groups[index] = first.setdefault((column, seen[column, level]), int(index))
    return groups


def _variable(entry: Any, fill: Decimal, digits: int, is_centred: bool) -> Variable:
    width, none, one = entry.high - entry.low, Decimal(0), Decimal(1)
    if entry.level != NUMERIC:
        return Variable(none, one, False, Decimal(entry.fill))
    if entry.log:
        shift = entry.offset / entry.scale - entry.origin
        divisor = within(entry.fill + shift, grain(entry, entry.fill), 1) if is_centred else one
        shift = within(shift, grain(entry, entry.low), max(2, digits))
        return Variable(shift.normalize(_WIDE), divisor, True, fill)
    is_far = min(abs(entry.low), abs(entry.high)) > _FAR * width
    return Variable(
        within(-entry.fill, width, 1) if is_far or is_centred else none, one, False, fill
    )


def _floats(numbers: list[Decimal]) -> Values:
    return np.array(numbers, np.float64)


def _with_term_ranges(encoding: Encoding) -> Encoding:
    """As if each term were a numeric column. Its knots and its columns' fills are printed exactly,
    so only its weight is rounded."""
    low, high, fill = encoding.low.copy(), encoding.high.copy(), encoding.fill.copy()
    for index in np.flatnonzero(is_term := encoding.is_term):
        # An even power is least at zero.
        nearest_zero = np.clip(0, low[index], high[index])
        values = np.array([fill[index], low[index], high[index], nearest_zero])
        if encoding.shape[index] == POWER and encoding.knot[index] < 0:
            values[values == 0] = _NEAR_POLE * (high[index] - low[index])
        ends = shaped(encoding.shape[index], encoding.knot[index], values)
        typical = ends[0]
        if encoding.times[index]:
            typical, ends = (
                typical * fill[index - 1],
                np.outer(ends, [low[index - 1], high[index - 1]]),
            )
        fill[index], low[index], high[index] = typical, ends.min(), ends.max()
    return encoding._replace(
        low=low, high=high, fill=fill, level=np.where(is_term, NUMERIC, encoding.level)
    )


class _Folding:
    """Each input at some points of its range, (points, inputs). The first point is the typical
    row: every constant is set last, so that it makes up there for the rounding of the weights."""

    def __init__(self, model: Description) -> None:
        self._model, encoding = model, _with_term_ranges(model.encoding)
        self._entries = entries_of(encoding)
        steps = np.linspace(0, 1, _N_POINTS)[:, None]
        steps = np.where(encoding.level == NUMERIC, steps, steps.round())
        spread = encoding.low * (1 - steps) + encoding.high * steps
        # The second point stands for a missing cell, whose fill is rounded too.
        self._values = np.vstack([encoding.fill, encoding.fill, spread])
        scaled = (self._values - encoding.origin) * encoding.scale + encoding.offset
        self._inputs = np.log(scaled, out=scaled, where=encoding.log)
        self._is_log = encoding.log & (encoding.level == NUMERIC)
        slopes = (self._inputs[-1] - self._inputs[2]) / (encoding.high - encoding.low)
        self._slopes = np.where(self._is_log, 1, slopes)
        self._is_switch = np.array([is_switch(model, i) for i in range(len(slopes))], bool)
        self._groups = _exclusive_groups(model)

        origin, self._size = (model.scale or (0.0, 1.0))[:2]
        self._output = model.output * (-1 if len(model.classes) == 2 else self._size)
        self._output[:, 0] += origin
        self._from_units, self._skips = np.hsplit(self._output[:, 1:], [len(model.hidden)])
        self._is_product = np.array([not kind.is_bounded for kind in model.kinds], bool)
        # A product unit takes over its largest outgoing weight, which saves a number.
        self._gains = np.where(self._is_product, np.abs(self._from_units).max(axis=0), 1)

        terms = model.hidden[:, None, 1:] * self._inputs
        greatest = model.hidden[:, 0] + terms.max(axis=1).sum(axis=1)
        can_clamp = self._is_product & (greatest > EXPONENT_LIMIT)
        self._limits = np.minimum(
            model.limits, np.where(can_clamp, math.exp(EXPONENT_LIMIT), np.inf)
        )
        typical = np.exp(np.minimum(model.hidden[:, 0] + terms[:, 0].sum(axis=1), EXPONENT_LIMIT))
        usual = _USUAL_REACH * np.maximum(typical, self._size / self._gains)
        usual = np.minimum(usual, np.exp(np.minimum(greatest, EXPONENT_LIMIT)))
        self._peaks = np.where(
            np.isnan(model.peaks), np.where(self._is_product, usual, 1), model.peaks
        )
        self._tolerance = (
            _USUAL_TOLERANCE * self._size if np.isnan(model.tolerance) else model.tolerance
        )

    def _variables(self, digits: int, is_centred: np.ndarray) -> tuple[list[Variable], Values]:
        """The variables, and their values at the points."""
        # A column has one fill, which its logarithm may need more digits of.
        entries = sorted(self._model.inputs, key=lambda entry: entry.log and not entry.shape)
        fills = {
            entry.column: within(entry.fill, grain(entry, entry.fill), digits + 1).normalize()
            for entry in entries
            if entry.level == NUMERIC
        }
        is_term = self._model.encoding.is_term
        # Rounding could move a fill across a knot.
        fills |= {
            entry.column: in_full(entry.fill)
            for entry in compress(self._model.inputs, is_term)
            if entry.level == NUMERIC
        }
        forms = [
            Variable(Decimal(0), Decimal(1), entry.log, fills.get(entry.column, Decimal(0)))
            if term
            else _variable(entry, fills.get(entry.column, Decimal(0)), digits, centred)
            for entry, term, centred in zip(self._entries, is_term, is_centred, strict=True)
        ]
        shifts, divisors, _, rounded_fills = np.array(forms, np.float64).reshape(-1, 4).T
        values = self._values.copy()
        values[1, ~is_term] = rounded_fills[~is_term]
        values = (values + shifts) / divisors
        return forms, np.log(values, out=values, where=self._is_log)

    def _centred_variables(self, digits: int) -> tuple[list[Variable], Values]:
        forms, variables = self._variables(digits, np.zeros(len(self._entries), bool))
        weights = np.vstack([self._model.hidden[:, 1:], self._skips / self._size]) * self._slopes
        parts = np.abs(weights * variables[0])
        parts = parts[parts.sum(axis=1) > _GREATEST_CONSTANT]
        if not len(parts):
            return forms, variables
        shares = _GREATEST_CONSTANT / np.maximum(20, np.count_nonzero(parts, axis=1))
        return self._variables(digits, (parts > shares[:, None]).any(axis=0))

    def _weights(
        self, exact: Values, is_product: bool, digits: int
    ) -> tuple[list[Decimal], Values]:
        """As they are printed, and the weights that those stand for. An exponent is rounded to a
        number of places, but no weight is rounded away."""
        printed, meant = [Decimal(0)] * len(exact), np.zeros(len(exact))
        for index in np.flatnonzero(exact):
            weight = exact[index] * self._slopes[index]
            if is_product and self._is_switch[index]:
                printed[index] = _factor(weight, digits)
                meant[index] = printed[index].ln()
            else:
                is_exponent = is_product and self._is_log[index]
                rounded = (is_exponent and within(weight, 1, digits)) or significant(weight, digits)
                printed[index] = meant[index] = rounded
        return printed, meant

    def _greatest_sum(self, errors: Values) -> float:
        """Over all rows, of the inputs' errors at the points."""
        at_low_end, rises = errors[2], np.zeros(len(self._groups))
        np.maximum.at(rises, self._groups, errors.max(axis=0) - at_low_end)
        return float(at_low_end.sum() + rises.sum())

    def _node(
        self,
        bias: float,
        exact: Values,
        is_product: bool,
        size: float,
        variables: Values,
        digits: int,
    ) -> tuple[Node, float]:
        """A sum of inputs, or its exponential, and the most by which that sum can be wrong."""
        weights, meant = self._weights(exact, is_product, digits)
        errors = meant * variables - exact * self._inputs
        wanted = bias - errors[0].sum()
        if is_product:
            constant = significant(Decimal(wanted).exp(), digits)
            offset = float(constant.ln()) - bias
        else:
            # Only a constant that is itself no more than a rounding error may vanish.
            parts = exact * (self._inputs[0] - self._slopes * variables[0])
            is_real = abs(bias + parts.sum()) > 1e-12 * (size + np.abs(parts).sum())
            constant = (within(wanted, size, digits) or significant(wanted, 1)) * is_real
            offset = float(constant) - bias
        ends = offset - self._greatest_sum(-errors), offset + self._greatest_sum(errors)
        return Node(constant, weights, [], is_product), max(map(abs, ends))

    def _sigmoid_node(
        self, bias: float, exact: Values, variables: Values, digits: int
    ) -> tuple[Node, float]:
        """In S / (S + c), c stands against the rising powers. Without any, it is c / (c + S)."""
        if not self._model.is_saturation(exact):
            return self._node(bias, exact, False, 1, variables, digits)
        sign = -1 if exact.max() > 0 else 1
        node, error = self._node(sign * bias, sign * exact, True, 1, variables, digits)
        return node._replace(weights=[sign * weight for weight in node.weights]), error

    def rounded(self, digits: int) -> tuple[Rounded, bool]:
        """The model with this many digits, and whether they are enough."""
        model = self._model
        forms, variables = self._centred_variables(digits)
        units, limits, peaks = [], {}, self._peaks * self._gains
        unit_errors = np.empty(len(peaks))
        for unit, (bias, exact) in enumerate(
            zip(model.hidden[:, 0], model.hidden[:, 1:], strict=True)
        ):
            is_product, gain = self._is_product[unit], self._gains[unit]
            node, error = (
                self._node(bias + math.log(gain), exact, True, 1, variables, digits)
                if is_product
                else self._sigmoid_node(bias, exact, variables, digits)
            )
            units.append(node)
            # A sigmoid's slope is at most a quarter.
            unit_errors[unit] = peaks[unit] * math.expm1(min(error, 1)) if is_product else error / 4
            if np.isfinite(limit := self._limits[unit] * gain):
                limits[unit] = significant(limit, digits)
                unit_errors[unit] += max(0, peaks[unit] - float(limits[unit]))
        outputs, worst = [], 0.0
        is_product = model.scale is not None and model.scale.ratio
        for bias, skips, exact in zip(
            self._output[:, 0], self._skips, self._from_units / self._gains, strict=True
        ):
            node, error = (
                self._sigmoid_node(bias, skips, variables, digits)
                if len(model.classes) == 2 and not units
                else self._node(bias, skips, is_product, self._size, variables, digits)
            )
            outputs.append(node._replace(unit_weights=[significant(w, digits) for w in exact]))
            printed = _floats(outputs[-1].unit_weights)
            worst = max(
                worst, error + np.abs(printed) @ unit_errors + np.abs(printed - exact) @ peaks
            )
        # A lone term's error is in proportion to it, however small it gets.
        is_lone = model.scale and not (units or outputs[0].constant) and model.is_linked.sum() == 1
        is_enough = worst <= self._tolerance or (is_lone and model.encoding.is_term.all())
        return Rounded(digits, forms, units, outputs, limits), bool(is_enough)


def round_model(model: Description, digits: int | None = None) -> Rounded:
    if digits is not None and not (isinstance(digits, int) and 1 <= digits <= _DIGITS[-1]):
        raise InputError(f"`digits` is {digits!r}. Give a whole number from 1 to {_DIGITS[-1]}.")
    folding = _Folding(model)
    for count in _DIGITS if digits is None else [digits]:
        rounded, is_enough = folding.rounded(count)
        if is_enough:
            break
    return rounded
