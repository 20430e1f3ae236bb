"""The formula for people, as plain text or as LaTeX."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

from distevo.data.encoding import (
    ABOVE,
    BELOW,
    MISSING,
    NUMERIC,
    PLAIN,
    POWER,
    STEP,
    least_usable,
    simple_fraction,
)
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.export.description import Description
from distevo.export.notation import Equation, Notation, Row
from distevo.export.rounding import Node, grain, in_full, round_model, significant, within

_OWN_NAMES = re.compile(r"[hf]\d*|exp|ln|sqrt|sigmoid|clip|max|None|P|total")


def _bare(term: str) -> str:
    return term[1:-1] if term.startswith("(") else term


def _is_divisor(entry: Any) -> bool:
    return bool(entry.shape == POWER and entry.knot < 0)


def _levels_off(entry: Any) -> bool:
    """Such a hinge's `low` and `high` say where, and are not its column's range in training."""
    return bool(entry.clip and entry.shape in (ABOVE, BELOW))


class _Writer:
    """A sum or a product is a list of pieces, between which a line may break."""

    def __init__(self, model: Description, notation: Notation, digits: int | None) -> None:
        self._model, self._write = model, notation
        self.rounded = round_model(model, digits)
        self._columns = [self._name(column) for column in model.columns]
        self._units = [notation.symbol("h", 1 + unit) for unit in range(len(model.hidden))]
        self._clipped_first = self._find_clipped_columns()

    def _find_clipped_columns(self) -> dict[int, Any]:
        """The columns that are clipped to one range wherever they are used, and so can be clipped
        once, at the top. Each has one of its inputs."""
        model, ranges = self._model, defaultdict(set)
        numeric = [entry for entry in model.inputs if entry.level == NUMERIC]
        for entry in numeric:
            ranges[entry.column].add((entry.low, entry.high, entry.clip))
        anchors = {entry.anchor for entry in numeric} | {model.scale and model.scale.anchor}
        return {
            entry.column: entry
            for entry in numeric
            if entry.clip
            and not entry.shape
            and entry.anchor == NO_ANCHOR
            and len(ranges[entry.column]) == 1
            and entry.column not in anchors
        }

    def _name(self, name: str) -> str:
        is_word = re.fullmatch(r"[^\W\d]\w*(\[t(-\d+)?\])?", name) is not None
        return self._write.name(name, quoted=not is_word or bool(_OWN_NAMES.fullmatch(name)))

    def _value(self, entry: Any) -> str:
        """What is filled and clipped."""
        column = self._columns[entry.column]
        if entry.level == MISSING:
            return f"[{column}{self._write.name(' is missing', quoted=False)}]"
        if entry.level != NUMERIC:
            return f"[{column} = {self._level(entry)}]"
        if entry.anchor == NO_ANCHOR:
            return column
        anchor = self._columns[entry.anchor]
        if entry.ratio:
            return self._write.call("ln", f"{column} / {anchor}")
        return f"({column} - {anchor})"

    def _level(self, entry: Any) -> str:
        levels = list(self._model.columns.values())[entry.column] or ()
        return self._write.name(levels[entry.level], quoted=True)

    def _ends(self, entry: Any) -> tuple[str, str]:
        """Of its range, rounded outwards so that every training row is within them."""
        low, high = (
            within(value, grain(entry, value), self.rounded.digits + 1, direction).normalize()
            for value, direction in ((entry.low, ROUND_FLOOR), (entry.high, ROUND_CEILING))
        )
        return self._write.number(low), self._write.number(high)

    def _clipped(self, entry: Any) -> str:
        return " ".join(self._bounded([_bare(self._value(entry))], *self._ends(entry)))

    def _bounded(self, pieces: list[str], low: str | None, high: str | None) -> list[str]:
        return self._filled(self._write.clip("\0", low, high), pieces)

    def _factor(self, entry: Any) -> str:
        write, value = self._write, self._value(entry)
        knot = in_full(entry.knot)
        if entry.shape == STEP:
            return f"({_bare(value)} > {write.number(knot)})"
        if entry.shape == POWER:
            return write.exact_power(value, simple_fraction(abs(entry.knot)) or abs(knot))
        if entry.shape == PLAIN:
            return value
        sign = Decimal(1 if entry.shape == ABOVE else -1)
        parts = [(sign, value), (-sign * knot, "")]
        difference = " ".join(self._sum(parts if sign > 0 else parts[::-1]))
        if not _levels_off(entry):
            return write.call("max", f"{difference}, 0")
        ends = (max(sign * (in_full(end) - knot), Decimal(0)) for end in (entry.low, entry.high))
        return write.clip(difference, *(write.number(end.normalize()) for end in sorted(ends)))

    def _factors(self, index: int) -> list[str]:
        """A term's factors, each after the sign that multiplies or divides by it."""
        inputs, first = self._model.inputs, index
        while inputs[first].times:
            first -= 1
        factors = sorted(inputs[first : index + 1], key=_is_divisor)
        return [
            f"{'/' if _is_divisor(e) else self._write.times} {self._factor(e)}" for e in factors
        ]

    def term(self, index: int) -> list[str]:
        first, *rest = self._factors(index)
        return [f"1 {first}" if first.startswith("/") else first.partition(" ")[2], *rest]

    def _shifted(self, index: int) -> str:
        entry = self._model.inputs[index]
        if self._model.encoding.is_term[index]:
            return " ".join(self.term(index))
        is_inline = (
            entry.clip and entry.level == NUMERIC and entry.column not in self._clipped_first
        )
        value = self._clipped(entry) if is_inline else self._value(entry)
        shift, divisor, *_ = self.rounded.variables[index]
        if shift:
            value = f"({' '.join(self._sum([(Decimal(1), _bare(value)), (shift, '')]))})"
        return value if divisor == 1 else self._write.ratio(value, divisor)

    def variable(self, index: int) -> str:
        shifted = self._shifted(index)
        return (
            self._write.call("ln", _bare(shifted))
            if self.rounded.variables[index].is_log
            else shifted
        )

    def _sum(self, terms: Sequence[tuple[Decimal, str]]) -> list[str]:
        pieces: list[str] = []
        for weight, source in (term for term in terms if term[0]):
            size = weight.copy_abs()
            factors = [] if size == 1 and source else [self._write.number(size)]
            plus, minus = ("+ ", "- ") if pieces else ("", "-")
            product = f" {self._write.times} ".join(filter(None, [*factors, source]))
            if source.startswith("1 / "):
                product = self._write.number(size) + source.removeprefix("1")
            pieces.append((minus if weight < 0 else plus) + product)
        return pieces or ["0"]

    def _weighted(self, node: Node) -> list[str]:
        units = zip(node.unit_weights, self._units, strict=False)
        variables = ((w, self.variable(index)) for index, w in enumerate(node.weights) if w)
        return self._sum([(node.constant, ""), *units, *variables])

    def _filled(self, template: str, pieces: list[str]) -> list[str]:
        """`template` around the pieces, which take the place of its null character."""
        return template.replace("\0", "\0".join(pieces)).split("\0")

    def _called(self, function: str, pieces: list[str]) -> list[str]:
        return self._filled(self._write.call(function, "\0"), pieces)

    def _product(self, node: Node) -> list[str]:
        write, pieces = self._write, [self._write.number(node.constant)]
        exponent = list(zip(node.unit_weights, self._units, strict=False))
        for index, weight in enumerate(node.weights):
            if weight and self._model.encoding.is_term[index] and self._model.inputs[index].log:
                # A law under a log link has the weight 1.
                pieces += self._factors(index)
            elif weight and self.rounded.variables[index].is_log:
                pieces.append(f"{write.times} {write.power(self._shifted(index), weight)}")
            elif weight:
                exponent.append((weight, self._shifted(index)))
        if exponent:
            first, *rest = self._called("exp", self._sum(exponent))
            pieces += [f"{write.times} {first}", *rest]
        return pieces

    def equations(self) -> Iterator[Equation]:
        model, rounded = self._model, self.rounded
        for column, entry in sorted(self._clipped_first.items()):
            yield self._columns[column], [self._clipped(entry)]
        for unit, (kind, node) in enumerate(zip(model.kinds, rounded.units, strict=True)):
            is_product = kind.function == "exp"
            pieces = (
                self._product(node)
                if is_product
                else self._called(kind.function, self._weighted(node))
            )
            if unit in rounded.limits:
                pieces = self._bounded(pieces, "0", self._write.number(rounded.limits[unit]))
            yield self._units[unit], pieces
        if model.scale is None:
            yield from self._probabilities([self._weighted(node) for node in rounded.outputs])
        else:
            yield self._name(model.target), self._prediction(model.scale, rounded.outputs[0])

    def _prediction(self, scale: TargetScale, node: Node) -> list[str]:
        first, *rest = self._product(node) if scale.ratio else self._weighted(node)
        pieces = [first, *rest]
        if scale.anchor != NO_ANCHOR:
            sign = self._write.times if scale.ratio else "-" if first.startswith("-") else "+"
            pieces = [self._columns[scale.anchor], f"{sign} {first.removeprefix('-')}", *rest]
        low, high = (
            self._write.number(Decimal(b)) if math.isfinite(b) else None
            for b in (scale.low, scale.high)
        )
        return (
            self._bounded(pieces, low, high) if (low or high) and not self.is_plain_law else pieces
        )

    @property
    def is_plain_law(self) -> bool:
        """Whether it is a sum of powers that cannot be negative unless a column changes its sign.
        Its floor of zero then stands below it, where it does not hide the law."""
        model, (node, *_) = self._model, self.rounded.outputs
        is_of_powers = all(
            entry.shape == POWER and (entry.low >= 0 or entry.knot % 2 == 0)
            for entry in model.inputs
        )
        has_floor = model.scale is not None and (model.scale.low, model.scale.high) == (0, math.inf)
        return (
            has_floor
            and is_of_powers
            and bool(model.inputs)
            and min([node.constant, *node.weights]) >= 0
        )

    def _probabilities(self, sums: list[list[str]]) -> Iterator[Equation]:
        write = self._write
        chances = [f"P({write.name(label, quoted=True)})" for label in self._model.classes]
        if len(chances) == 2:
            yield chances[1], self._called("sigmoid", sums[0])
            yield chances[0], [f"1 - {chances[1]}"]
            return
        scores = [write.symbol("f", number) for number in range(1, len(chances))]
        odds, total = [write.call("exp", score) for score in scores], write.name("total", False)
        yield from zip(scores, sums, strict=True)
        yield total, ["1", *(f"+ {each}" for each in odds)]
        for chance, each in zip(chances, [*odds, "1"], strict=True):
            yield chance, [f"{each} / {total}"]

    def _range(self, column: int) -> Iterator[Row]:
        pairs = zip(self._model.inputs, self.rounded.variables, strict=True)
        inputs = [(entry, variable) for entry, variable in pairs if entry.column == column]
        if numeric := [pair for pair in inputs if pair[0].level == NUMERIC]:
            entry, variable = max(
                numeric,
                key=lambda pair: (not _levels_off(pair[0]), pair[0].log and not pair[0].shape),
            )
            low, high = ("", "") if _levels_off(entry) else self._ends(entry)
            yield _bare(self._value(entry)), low, high, self._write.number(variable.fill)
        elif inputs and all(entry.level != MISSING for entry, _ in inputs):
            usual = [self._level(entry) for entry, _ in inputs if entry.fill]
            fill = usual[0] if usual else self._write.name("other", quoted=False)
            yield self._columns[column], "", "", fill

    def ranges(self) -> Iterator[Row]:
        """Each value's range in training, and what stands for it when it is missing."""
        for column in range(len(self._columns)):
            yield from self._range(column)
        if (scale := self._model.scale) is not None and scale.anchor != NO_ANCHOR:
            fill = significant(scale.fill, self.rounded.digits + 3).normalize()
            yield self._columns[scale.anchor], "", "", self._write.number(fill)


def derived_inputs(model: Description) -> dict[int, list[str]]:
    """The terms and the unclipped logarithms, in pieces, as the text formula spells them."""
    writer, encoding = _Writer(model, Notation(), None), model.encoding
    is_log = encoding.log & ~encoding.clip & (encoding.level == NUMERIC)
    return {
        index: writer.term(index) if is_term else [writer.variable(index)]
        for index, is_term in enumerate(encoding.is_term)
        if is_term or is_log[index]
    }


def formula(model: Description, notation: Notation, digits: int | None = None) -> str:
    writer = _Writer(model, notation, digits)
    equations = list(writer.equations())
    remarks = [f"Rounded to {writer.rounded.digits} digits."]
    if len(model.classes) == 2 or any(kind.function == "sigmoid" for kind in model.kinds):
        remarks.append("sigmoid(a) = 1 / (1 + exp(-a)).")
    if any(entry.level != NUMERIC for entry in model.inputs):
        remarks.append("[a = b] is 1 if true, else 0.")
    if any(entry.shape == STEP for entry in model.inputs):
        remarks.append(f"{notation.step_remark} is 1 if true, else 0.")
    if any(notation.call("clip", "")[:-1] in piece for _, pieces in equations for piece in pieces):
        remarks.append("clip(a, low, high) holds a between the two.")
    guarded = [
        e for e in model.inputs if e.shape == POWER and least_usable(POWER, e.knot, math.nan) == 0
    ]
    if any(entry.low < 0 for entry in guarded):
        remarks.append("A negative divisor is held within its range in training.")
    if any(entry.low >= 0 for entry in guarded) or any(
        entry.log and entry.level == NUMERIC and not entry.clip for entry in model.inputs
    ):
        remarks.append(
            "A value too low for its logarithm or power counts as the least in training."
        )
    if writer.is_plain_law:
        remarks.append("A negative result counts as 0.")
    return notation.page(" ".join(remarks), equations, list(writer.ranges()))
