"""How a formula writes each of a model's inputs, and the table of their ranges."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

from distevo.data.encoding import (
    BELOW,
    CENTRED,
    MISSING,
    NUMERIC,
    PLAIN,
    POWER,
    SLOPES,
    STEP,
    simple_fraction,
)
from distevo.data.target import NO_ANCHOR
from distevo.export.description import Description
from distevo.export.notation import Notation
from distevo.export.rounding import Rounded, grain, in_full, significant, within

_OWN_NAMES = re.compile(r"[hf]\d*|exp|ln|sqrt|sigmoid|clip|max|None|P|total")


def _bare(term: str) -> str:
    return term[1:-1] if term.startswith("(") else term


def _is_divisor(entry: Any) -> bool:
    return bool(entry.shape == POWER and entry.knot < 0)


def _levels_off(entry: Any) -> bool:
    """Such a slope's `low` and `high` say where, and are not its column's range in training."""
    return bool(entry.clip and entry.shape in SLOPES)


class Wording:
    """A sum or a product is a list of pieces, between which a line may break."""

    def __init__(self, model: Description, rounded: Rounded, notation: Notation) -> None:
        self._model, self._rounded, self._write = model, rounded, notation
        self.columns = [self.name(column) for column in model.columns]
        self.levels = list(model.columns.values())
        self.clipped_first = self._find_clipped_columns()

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

    def name(self, name: str) -> str:
        is_word = re.fullmatch(r"[^\W\d]\w*(\[t(-\d+)?\])?", name) is not None
        return self._write.name(name, quoted=not is_word or bool(_OWN_NAMES.fullmatch(name)))

    def _value(self, entry: Any) -> str:
        """What is filled and clipped."""
        column = self.columns[entry.column]
        if entry.level == MISSING:
            return f"[{column}{self._write.name(' is missing', quoted=False)}]"
        if entry.level != NUMERIC:
            return f"[{column} = {self.level(entry.column, entry.level)}]"
        if entry.anchor == NO_ANCHOR:
            return column
        anchor = self.columns[entry.anchor]
        if entry.ratio:
            return self._write.call("ln", f"{column} / {anchor}")
        return f"({column} - {anchor})"

    def level(self, column: int, level: int) -> str:
        return self._write.name((self.levels[column] or ())[level], quoted=True)

    def _ends(self, entry: Any) -> tuple[str, str]:
        """Of its range, rounded outwards so that every training row is within them."""
        low, high = (
            within(value, grain(entry, value), self._rounded.digits + 1, direction).normalize()
            for value, direction in ((entry.low, ROUND_FLOOR), (entry.high, ROUND_CEILING))
        )
        return self._write.number(low), self._write.number(high)

    def clipped(self, entry: Any) -> str:
        return self._write.clip(_bare(self._value(entry)), *self._ends(entry))

    def _factor(self, entry: Any) -> str:
        write, value = self._write, self._value(entry)
        knot = in_full(entry.knot)
        if entry.shape == STEP:
            return f"({_bare(value)} > {write.number(knot)})"
        if entry.shape == POWER:
            return write.exact_power(value, simple_fraction(abs(entry.knot)) or abs(knot))
        if entry.shape == PLAIN:
            return value
        sign = Decimal(-1 if entry.shape == BELOW else 1)
        parts = [(sign, value), (-sign * knot, "")]
        difference = " ".join(self.sum(parts if sign > 0 else parts[::-1]))
        if _levels_off(entry):
            ends = [sign * (in_full(end) - knot) for end in (entry.low, entry.high)]
            ends = ends if entry.shape == CENTRED else [max(end, Decimal(0)) for end in ends]
            return write.clip(difference, *(write.number(end.normalize()) for end in sorted(ends)))
        if entry.shape == CENTRED:
            return f"({difference})" if knot else value
        return write.call("max", f"{difference}, 0")

    def _in_order(self, factors: Sequence[int]) -> list[Any]:
        """One product reads the same wherever it stands: numbers, categories, then divisors."""
        entries = (self._model.inputs[index] for index in factors)
        return sorted(entries, key=lambda e: (_is_divisor(e), e.level != NUMERIC, e.column))

    def conditions(self, factors: Sequence[int]) -> list[str]:
        return [*map(self._factor, self._in_order(factors))]

    def signed_factors(self, factors: Sequence[int]) -> list[str]:
        """Each after the sign that multiplies or divides by it."""
        return [
            f"{'/' if _is_divisor(entry) else self._write.times} {self._factor(entry)}"
            for entry in self._in_order(factors)
        ]

    def term(self, index: int) -> list[str]:
        first, *rest = self.signed_factors(self._model.factors(index))
        return [f"1 {first}" if first.startswith("/") else first.partition(" ")[2], *rest]

    def shifted(self, index: int) -> str:
        entry = self._model.inputs[index]
        if self._model.encoding.is_term[index]:
            return " ".join(self.term(index))
        is_inline = entry.clip and entry.level == NUMERIC and entry.column not in self.clipped_first
        value = self.clipped(entry) if is_inline else self._value(entry)
        shift, divisor, *_ = self._rounded.variables[index]
        if shift:
            value = f"({' '.join(self.sum([(Decimal(1), _bare(value)), (shift, '')]))})"
        return value if divisor == 1 else self._write.ratio(value, divisor)

    def variable(self, index: int) -> str:
        shifted = self.shifted(index)
        return (
            self._write.call("ln", _bare(shifted))
            if self._rounded.variables[index].is_log
            else shifted
        )

    def sum(self, terms: Sequence[tuple[Decimal, str]]) -> list[str]:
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

    def _range(self, column: int) -> Iterator[Sequence[str]]:
        pairs = zip(self._model.inputs, self._rounded.variables, strict=True)
        inputs = [(entry, variable) for entry, variable in pairs if entry.column == column]
        if numeric := [pair for pair in inputs if pair[0].level == NUMERIC]:
            entry, variable = max(
                numeric,
                key=lambda pair: (not _levels_off(pair[0]), pair[0].log and not pair[0].shape),
            )
            low, high = ("", "") if _levels_off(entry) else self._ends(entry)
            yield _bare(self._value(entry)), low, high, self._write.number(variable.fill)
        elif inputs and all(entry.level != MISSING for entry, _ in inputs):
            yield self.columns[column], "", "", self._stand_in([entry for entry, _ in inputs])

    def _stand_in(self, indicators: Sequence[Any]) -> str:
        """The category that a missing cell counts as, or else one that the formula treats alike."""
        column = indicators[0].column
        usual = {entry.level for entry in indicators if entry.fill}
        untested = {*range(len(self.levels[column] or ()))} - {each.level for each in indicators}
        if len(levels := usual or untested) == 1:
            return self.level(column, levels.pop())
        return self._write.name("no match", quoted=False)

    def ranges(self, left_out: Collection[int]) -> Iterator[Sequence[str]]:
        """Each value's range in training, and what stands for it when it is missing."""
        for column in range(len(self.columns)):
            if column not in left_out:
                yield from self._range(column)
        if (scale := self._model.scale) is not None and scale.anchor != NO_ANCHOR:
            fill = significant(scale.fill, self._rounded.digits + 3).normalize()
            yield self.columns[scale.anchor], "", "", self._write.number(fill)
