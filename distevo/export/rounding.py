"""A model in the user's own units, with as few digits as keep its function.

Each input is an affine function of a variable: a column's value plus a shift, or the logarithm of
that. The slopes and intercepts go into the weights. Numbers are `Decimal`s, which know their own
precision and cannot overflow.
"""

import math
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from distevo.data.encoding import NUMERIC
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.export.description import Description
from distevo.network.forward import EXPONENT_LIMIT

_DIGITS = range(3, 18)
_TOLERANCE = 0.01
"""In log-odds, or in standard deviations of the target."""
_N_PROBES = 512
_FAR = 10
"""A range this many widths from zero is measured from its low end."""
_WIDE = Context(prec=400, rounding=ROUND_HALF_EVEN)


class Node(NamedTuple):
    constant: Decimal
    """A product unit's factor, or else the bias."""
    weights: list[Decimal]
    """For each variable."""
    unit_weights: list[Decimal]


class Rounded(NamedTuple):
    digits: int
    shifts: list[Decimal]
    is_log: list[bool]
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


def _shift(entry: Any, digits: int) -> Decimal:
    width = entry.high - entry.low
    if entry.level != NUMERIC:
        return Decimal(0)
    if entry.log:
        shift = entry.offset / entry.scale - entry.origin
        return within(shift, min(width, entry.low + shift), max(2, digits))
    is_far = min(abs(entry.low), abs(entry.high)) > _FAR * width
    return within(-entry.low, width, 1) if is_far else Decimal(0)


def _floats(numbers: list[Decimal]) -> Values:
    return np.array(numbers, np.float64)


class _Folding:
    """The model at probe points throughout its ranges. The first is the typical row: every
    constant is set last, so that it makes up there for the rounding of the other numbers."""

    def __init__(self, model: Description) -> None:
        self._model = model
        fill, low, high, origin, scale, offset, log, level = (
            np.array([getattr(entry, name) for entry in model.inputs], np.float64)
            for name in ("fill", "low", "high", "origin", "scale", "offset", "log", "level")
        )
        random = np.random.default_rng(0)
        reach = np.linspace(0, 1, _N_PROBES)[:, None]
        values = fill + reach * (random.uniform(low, high, (_N_PROBES, len(low))) - fill)
        self._values = np.where(level == NUMERIC, values, random.random(values.shape) < values)

        def inputs_at(values: Values) -> Values:
            scaled = (values - origin) * scale + offset
            return np.log(scaled, out=scaled, where=log > 0)

        inputs, ends = inputs_at(self._values), inputs_at(np.array([low, high]))
        self._is_log = (log > 0) & (level == NUMERIC)
        self._slopes = np.where(self._is_log, 1, (ends[1] - ends[0]) / (high - low))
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
        shifts = [_shift(entry, digits) for entry in self._model.inputs]
        variables = self._values + _floats(shifts)
        np.log(variables, out=variables, where=self._is_log)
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
            weights = [significant(weight, digits) for weight in row]
            rest = self._outputs[:, output] - sources @ _floats(weights)
            bias = within(rest[0], self._size, digits)
            outputs.append(Node(bias, weights[: len(shifts)], weights[len(shifts) :]))
            errors[:, output] = rest - float(bias)
        is_enough = bool((np.abs(errors) <= self._allowed).all())
        return Rounded(digits, shifts, self._is_log.tolist(), units, outputs, limits), is_enough


def round_model(model: Description, digits: int | None = None) -> Rounded:
    if digits is not None and not (isinstance(digits, int) and 1 <= digits <= _DIGITS[-1]):
        raise InputError(f"`digits` is {digits!r}. Give a whole number from 1 to {_DIGITS[-1]}.")
    folding = _Folding(model)
    for count in _DIGITS if digits is None else [digits]:
        rounded, is_enough = folding.rounded(count)
        if is_enough:
            break
    return rounded
