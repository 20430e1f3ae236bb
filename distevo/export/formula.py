"""The formula for people, as plain text or as LaTeX."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from distevo.data.encoding import NO_ANCHOR, NUMERIC
from distevo.export.description import Description
from distevo.export.notation import Equation, Notation, Row
from distevo.export.rounding import Node, grain, round_model, significant, within

_OWN_NAMES = re.compile(r"[hf]\d*|exp|ln|sigmoid|P|total")


def _bare(term: str) -> str:
    return term[1:-1] if term.startswith("(") else term


class _Writer:
    """A sum or a product is a list of pieces, between which a line may break."""

    def __init__(self, model: Description, notation: Notation, digits: int | None) -> None:
        self._model, self._write = model, notation
        self.rounded = round_model(model, digits)
        self._columns = [self._name(column) for column in model.columns]
        self._units = [notation.symbol("h", 1 + unit) for unit in range(len(model.hidden))]

    def _name(self, name: str) -> str:
        is_word = re.fullmatch(r"[^\W\d]\w*(\[t(-\d+)?\])?", name) is not None
        return self._write.name(name, quoted=not is_word or bool(_OWN_NAMES.fullmatch(name)))

    def _value(self, entry: Any) -> str:
        """What is filled and clipped."""
        column = self._columns[entry.column]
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

    def _shifted(self, index: int) -> str:
        value = self._value(self._model.inputs[index])
        shift, divisor, _ = self.rounded.variables[index]
        if shift:
            value = f"({' '.join(self._sum([(Decimal(1), _bare(value)), (shift, '')]))})"
        return value if divisor == 1 else self._write.ratio(value, divisor)

    def _variable(self, index: int) -> str:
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
            pieces.append((minus if weight < 0 else plus) + product)
        return pieces or ["0"]

    def _weighted(self, node: Node) -> list[str]:
        units = zip(node.unit_weights, self._units, strict=False)
        variables = ((w, self._variable(index)) for index, w in enumerate(node.weights) if w)
        return self._sum([(node.constant, ""), *units, *variables])

    def _called(self, function: str, pieces: list[str]) -> list[str]:
        opening, _, closing = self._write.call(function, "\0").partition("\0")
        return (opening + "\0".join(pieces) + closing).split("\0")

    def _product(self, node: Node) -> list[str]:
        write, pieces, plain = self._write, [self._write.number(node.constant)], []
        for index, weight in enumerate(node.weights):
            if weight and self.rounded.variables[index].is_log:
                pieces.append(f"{write.times} {write.power(self._shifted(index), weight)}")
            elif weight:
                plain.append((weight, self._shifted(index)))
        if plain:
            first, *rest = self._called("exp", self._sum(plain))
            pieces += [f"{write.times} {first}", *rest]
        return pieces

    def equations(self) -> Iterator[Equation]:
        model = self._model
        for name, unit, is_product in zip(
            self._units, self.rounded.units, model.is_product, strict=True
        ):
            yield (
                name,
                self._product(unit)
                if is_product
                else self._called("sigmoid", self._weighted(unit)),
            )
        sums = [self._weighted(output) for output in self.rounded.outputs]
        if model.scale is None:
            yield from self._probabilities(sums)
        elif model.scale.anchor == NO_ANCHOR:
            yield self._name(model.target), sums[0]
        else:
            anchor, change = self._columns[model.scale.anchor], self._write.symbol("f", "")
            growth = f"{self._write.times} {self._write.call('exp', change)}"
            yield change, sums[0]
            yield self._name(model.target), [anchor, growth if model.scale.ratio else f"+ {change}"]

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

    def _range(self, entries: list[Any]) -> Iterator[Row]:
        """Of one column, from the inputs that it gives."""
        if entries[0].level != NUMERIC:
            usual = [self._level(entry) for entry in entries if entry.fill]
            fill = usual[0] if usual else self._write.name("other", quoted=False)
            yield self._columns[entries[0].column], "", "", fill
            return
        # Its logarithm may have a range of its own.
        by_range = {
            (entry.low, entry.high): entry for entry in sorted(entries, key=lambda e: e.log)
        }
        digits = self.rounded.digits + 1
        for entry in by_range.values():
            low, high, fill = (
                self._write.number(within(value, grain(entry, value), digits).normalize())
                for value in (entry.low, entry.high, entry.fill)
            )
            is_apart = entry.log and len(by_range) > 1
            use = self._write.name(" in a power or ln", quoted=False) if is_apart else ""
            yield _bare(self._value(entry)) + use, low, high, fill

    def ranges(self) -> Iterator[Row]:
        """What is clipped, from where to where, and what stands for it when it is missing."""
        number, digits, scale = self._write.number, self.rounded.digits, self._model.scale
        for column in range(len(self._columns)):
            if entries := [entry for entry in self._model.inputs if entry.column == column]:
                yield from self._range(entries)
        if scale is not None and scale.anchor != NO_ANCHOR:
            fill = number(significant(scale.fill, digits + 3).normalize())
            yield self._columns[scale.anchor], "", "", fill
        for unit, (least, most) in self.rounded.limits.items():
            yield self._units[unit], number(least), number(most), ""


def formula(model: Description, notation: Notation, digits: int | None = None) -> str:
    writer = _Writer(model, notation, digits)
    remark = f"Rounded to {writer.rounded.digits} digits."
    if len(model.classes) == 2 or not all(model.is_product):
        remark += " sigmoid(a) = 1 / (1 + exp(-a))."
    if any(model.columns.values()):
        remark += " [a = b] is 1 if true, else 0."
    return notation.page(remark, list(writer.equations()), list(writer.ranges()))
