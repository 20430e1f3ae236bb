"""A model in the user's own units, with as few digits as keep its function.

Each input is an affine function of a `Variable`, whose slope and intercept go into the weights.
Numbers are `Decimal`s, which know their own precision.
"""

import math
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from distevo.data.encoding import NUMERIC, Encoding
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.export.description import Description
from distevo.network.forward import EXPONENT_LIMIT

_DIGITS = range(3, 18)
_TOLERANCE = 0.01
"""In log-odds, or in standard deviations of the target."""
_N_PROBES = 512
_FAR = 10
"""A range this many widths from zero is measured from within itself."""
_GREATEST_CONSTANT = 200
"""Where a constant would have to make up for more, as for `year^300`, all variables are centred."""
_WIDE = Context(prec=400, rounding=ROUND_HALF_EVEN)


class Variable(NamedTuple):
    """`(value + shift) / divisor`, or its logarithm."""

    shift: Decimal
    divisor: Decimal
    is_log: bool


class Node(NamedTuple):
    constant: Decimal
    """A product unit's factor, or else the bias."""
    weights: list[Decimal]
    """For each variable."""
    unit_weights: list[Decimal]


class Rounded(NamedTuple):
    digits: int
    variables: list[Variable]
    units: list[Node]
    outputs: list[Node]
    """The prediction, or its change from the anchor; or the log-odds of each class against the
    last; or with two classes, of the second against the first."""
    limits: dict[int, tuple[Decimal, Decimal]]
    """For each product unit whose exponent can reach the clamp, its least and greatest value."""


def significant(value: float | Decimal, digits: int) -> Decimal:
    rounded = Context(prec=digits).plus(Decimal(value))
    return _to_power(rounded, rounded.adjusted() + 1 - digits) if rounded else Decimal(0)


def _to_power(value: float | Decimal, power: int) -> Decimal:
    return Decimal(value).quantize(Decimal(1).scaleb(power), context=_WIDE)


def within(value: float, size: float, digits: int) -> Decimal:
    """`value` to the last place that `size` has when written with `digits` digits."""
    return _to_power(value, Decimal(size).adjusted() + 1 - digits)


def grain(entry: Any, value: float) -> float:
    """The size against which an error in an input's `value` counts. A logarithm's is relative."""
    width = entry.high - entry.low
    return min(width, value - entry.origin + entry.offset / entry.scale) if entry.log else width


def _variable(entry: Any, digits: int, is_centred: bool) -> Variable:
    width, none, one = entry.high - entry.low, Decimal(0), Decimal(1)
    if entry.level != NUMERIC:
        return Variable(none, one, False)
    if entry.log:
        shift = entry.offset / entry.scale - entry.origin
        divisor = within(entry.fill + shift, grain(entry, entry.fill), 1) if is_centred else one
        return Variable(within(shift, grain(entry, entry.low), max(2, digits)), divisor, True)
    is_far = min(abs(entry.low), abs(entry.high)) > _FAR * width
    return Variable(within(-entry.fill, width, 1) if is_far or is_centred else none, one, False)


def _floats(numbers: list[Decimal]) -> Values:
    return np.array(numbers, np.float64)


def _probes(encoding: Encoding) -> tuple[Values, Values, Values]:
    """Points from the typical row outwards, as (probes, inputs) before and after scaling; and the
    scaled ends of each range."""
    scaled = np.array([encoding.fill, encoding.low, encoding.high]) - encoding.origin
    scaled = scaled * encoding.scale + encoding.offset
    typical, *ends = np.log(scaled, out=scaled, where=encoding.log)
    random, shape = np.random.default_rng(0), (_N_PROBES, len(typical))
    reach = np.linspace(0, 1, _N_PROBES)[:, None]
    inputs = typical + reach * (random.uniform(ends[0], ends[1], shape) - typical)
    flags = random.random(shape) < (inputs - ends[0]) / (ends[1] - ends[0])
    inputs = np.where(encoding.level == NUMERIC, inputs, np.where(flags, ends[1], ends[0]))
    scaled = np.exp(inputs, out=inputs.copy(), where=encoding.log)
    return encoding.origin + (scaled - encoding.offset) / encoding.scale, inputs, np.array(ends)


class _Folding:
    """The model at probe points throughout its ranges. The first is the typical row: every
    constant is set last, so that it makes up there for the rounding of the other numbers."""

    def __init__(self, model: Description) -> None:
        self._model, encoding = model, model.encoding
        self._values, inputs, ends = _probes(encoding)
        self._is_log = encoding.log & (encoding.level == NUMERIC)
        slopes = (ends[1] - ends[0]) / (encoding.high - encoding.low)
        self._slopes = np.where(self._is_log, 1, slopes)
        self._sums = model.hidden[:, 0] + inputs @ model.hidden[:, 1:].T
        extremes = np.sort(model.hidden[:, 1:] * ends[:, None], axis=0).sum(axis=2)
        self._can_clamp = (np.abs(model.hidden[:, 0] + extremes) > EXPONENT_LIMIT).any(axis=0)

        origin, self._size = (model.scale or (0.0, 1.0))[:2]
        output = model.output * (-1 if len(model.classes) == 2 else self._size)
        self._from_units, self._skips = np.hsplit(output[:, 1:], [len(model.hidden)])
        units = self._activations(self._sums)
        self._outputs = origin + output[:, 0] + np.hstack([units, inputs]) @ output[:, 1:].T
        # Far from the typical row a product unit can be huge, and relative error is what counts.
        growth = (units / units[0])[:, model.is_product].max(axis=1, initial=1, keepdims=True)
        sizes = np.maximum(1, np.abs(self._outputs - origin) / self._size)
        self._allowed = _TOLERANCE * self._size * np.minimum(sizes, growth)
        # A product unit takes over its largest outgoing weight, which saves a number.
        self._gains = np.where(model.is_product, np.abs(self._from_units).max(axis=0), 1)

    def _activations(self, sums: Values) -> Values:
        sums = np.clip(sums, -EXPONENT_LIMIT, EXPONENT_LIMIT)
        return np.where(self._model.is_product, np.exp(sums), expit(sums))

    def _variables(self, digits: int, is_centred: bool) -> tuple[list[Variable], Values]:
        """The variables, and their values at the probes."""
        forms = [_variable(entry, digits, is_centred) for entry in self._model.inputs]
        shifts, divisors = np.array(forms, np.float64).reshape(-1, 3).T[:2]
        values = (self._values + shifts) / divisors
        return forms, np.log(values, out=values, where=self._is_log)

    def _unit(self, unit: int, variables: Values, digits: int) -> tuple[Node, Values]:
        """A unit, and its weighted sum at the probes."""
        is_product = self._model.is_product[unit]
        weights = [
            (is_product and is_log and within(weight, 1, digits)) or significant(weight, digits)
            for weight, is_log in zip(
                self._model.hidden[unit, 1:] * self._slopes, self._is_log, strict=True
            )
        ]
        sums = variables @ _floats(weights)
        bias, gain = self._sums[0, unit] - sums[0], math.log(self._gains[unit])
        if is_product:
            factor = significant(Decimal(bias + gain).exp(), digits)
            return Node(factor, weights, []), sums + float(factor.ln()) - gain
        constant = within(bias, 1, digits)
        return Node(constant, weights, []), sums + float(constant)

    def rounded(self, digits: int) -> tuple[Rounded, bool]:
        """The model with this many digits, and whether they are enough."""
        forms, variables = self._variables(digits, is_centred=False)
        weights = np.vstack([self._model.hidden[:, 1:], self._skips / self._size]) * self._slopes
        if np.abs(weights * variables[0]).sum(axis=1).max() > _GREATEST_CONSTANT:
            forms, variables = self._variables(digits, is_centred=True)
        units, sums, limits = [], np.empty_like(self._sums), {}
        for unit, gain in enumerate(self._gains):
            node, sums[:, unit] = self._unit(unit, variables, digits)
            units.append(node)
            if self._model.is_product[unit] and self._can_clamp[unit]:
                least, most = gain * np.exp([-EXPONENT_LIMIT, EXPONENT_LIMIT])
                limits[unit] = significant(least, digits), significant(most, digits)
        sources = np.hstack([variables, self._activations(sums) * self._gains])
        exact = np.hstack([self._skips * self._slopes, self._from_units / self._gains])
        outputs, errors = [], np.empty_like(self._outputs)
        for output, row in enumerate(exact):
            kept = [significant(weight, digits) for weight in row]
            rest = self._outputs[:, output] - sources @ _floats(kept)
            bias = within(rest[0], self._size, digits)
            outputs.append(Node(bias, kept[: len(forms)], kept[len(forms) :]))
            errors[:, output] = rest - float(bias)
        is_enough = bool((np.abs(errors) <= self._allowed).all())
        return Rounded(digits, forms, units, outputs, limits), is_enough


def round_model(model: Description, digits: int | None = None) -> Rounded:
    if digits is not None and not (isinstance(digits, int) and 1 <= digits <= _DIGITS[-1]):
        raise InputError(f"`digits` is {digits!r}. Give a whole number from 1 to {_DIGITS[-1]}.")
    folding = _Folding(model)
    for count in _DIGITS if digits is None else [digits]:
        rounded, is_enough = folding.rounded(count)
        if is_enough:
            break
    return rounded
