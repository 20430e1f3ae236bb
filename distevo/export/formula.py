"""The formula for people, as plain text or as LaTeX."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from typing import Any

from distevo.data.encoding import NUMERIC, POWER, STEP, least_usable
from distevo.data.target import NO_ANCHOR, TargetScale
from distevo.export.description import Description
from distevo.export.lookups import Lookup, LookupTables, find_lookups
from distevo.export.notation import Equation, Notation, Side, Table
from distevo.export.rounding import Node, is_switch, round_model
from distevo.export.wording import Wording

Term = int | Lookup
"""One of a node's inputs, or several that a table stands for."""


def _inside(template: str, side: Side) -> Side:
    """`template` around the side, which takes the place of its null character."""
    before, after = template.split("\0")
    side = [list(part) for part in side]
    side[0][0] = before + side[0][0]
    side[-1][-1] += after
    return side


def _flowing(side: Side) -> Side:
    return [[piece for part in side for piece in part]]


class _Writer:
    def __init__(self, model: Description, notation: Notation, digits: int | None) -> None:
        self._model, self._write = model, notation
        self._rounded = rounded = round_model(model, digits)
        self._words = Wording(model, rounded, notation)
        self._units = [notation.symbol("h", 1 + unit) for unit in range(len(model.hidden))]
        self._is_switch = [is_switch(model, index) for index in range(len(model.inputs))]
        self._column_sets = model.encoding.column_sets
        self._terms = {id(n): self._grouped_terms(n) for n in (*rounded.units, *rounded.outputs)}
        terms = [term for groups in self._terms.values() for group in groups for term in group]
        self._lookups = [term for term in terms if isinstance(term, Lookup)]
        self.tables = LookupTables(self._lookups, self._words, notation)
        self._written = [model.inputs[index] for term in terms for index in self._factors(term)]
        """The entries that stand in the equations themselves."""
        self._has_switched_factor = self._has_unwritten_power = False

    def _factors(self, term: Term) -> list[int]:
        return term.others if isinstance(term, Lookup) else [*self._model.factors(term)]

    def _columns_of(self, term: Term) -> tuple[int, ...]:
        if not isinstance(term, Lookup):
            return self._column_sets[term]
        return tuple(sorted({term.column, *(self._model.inputs[i].column for i in term.others)}))

    def _grouped_terms(self, node: Node) -> list[list[Term]]:
        """All that one column adds stands together, and the interactions come last."""
        weights = {index: weight for index, weight in enumerate(node.weights) if weight}
        is_factor = {index: node.is_product and self._is_switch[index] for index in weights}
        lookups, single = find_lookups(self._model, self._words, weights, is_factor)

        def place(term: Term) -> tuple[Any, ...]:
            entries = [self._model.inputs[index] for index in self._factors(term)]
            shapes = [(e.level != NUMERIC, e.shape == STEP, bool(e.shape), e.knot) for e in entries]
            return len(columns := self._columns_of(term)), columns, shapes

        terms: list[Term] = [*lookups, *single]
        terms.sort(key=place)
        return [list(group) for _, group in groupby(terms, self._columns_of)]

    def _summand(self, node: Node, term: Term) -> tuple[Decimal, str]:
        if isinstance(term, Lookup):
            others = self._words.signed_factors(term.others)
            return Decimal(1), " ".join([self.tables.call(term), *others])
        return node.weights[term], self._words.variable(term)

    def _sum(self, node: Node) -> Side:
        units = [[unit] for unit in zip(node.unit_weights, self._units, strict=False) if unit[0]]
        groups = [[self._summand(node, term) for term in group] for group in self._terms[id(node)]]
        parts = [*[[(node.constant, "")]] * bool(node.constant), *groups, *units]
        pieces = iter(self._words.sum([summand for part in parts for summand in part]))
        return [[next(pieces) for _ in part] for part in parts] or [["0"]]

    def _exponential(self, summands: list[tuple[Decimal, str]]) -> list[str]:
        template = f"{self._write.times} {self._write.call('exp', chr(0))}"
        return _inside(template, [self._words.sum(summands)])[0] if summands else []

    def _switched(self, factor: str, conditions: list[int]) -> str:
        if conditions:
            self._has_switched_factor = True
            factor = self._write.switched(factor, self._words.conditions(conditions))
        return f"{self._write.times} {factor}"

    def _factors_of_group(self, node: Node, group: list[Term]) -> list[str]:
        """Powers, then one exponential for whatever has no simpler form, then switches."""
        write, words = self._write, self._words
        powers, exponent, switches = [], [], []
        for term in group:
            if isinstance(term, Lookup):
                if term.is_factor:
                    switches.append(self._switched(self.tables.call(term), term.others))
                else:
                    exponent.append(self._summand(node, term))
            elif self._is_switch[term]:
                switches.append(
                    self._switched(write.number(node.weights[term]), self._factors(term))
                )
            elif self._model.is_logarithm[term]:
                powers.append(
                    f"{write.times} {write.power(words.shifted(term), node.weights[term])}"
                )
            elif self._model.inputs[term].log:
                # A law under a log link has the weight 1.
                powers += words.signed_factors(self._factors(term))
            else:
                exponent.append(self._summand(node, term))
        return [*powers, *self._exponential(exponent), *switches]

    def _product(self, node: Node) -> Side:
        units = [unit for unit in zip(node.unit_weights, self._units, strict=False) if unit[0]]
        return [
            [self._write.number(node.constant)],
            *(self._factors_of_group(node, group) for group in self._terms[id(node)]),
            *(self._exponential([unit]) for unit in units),
        ]

    def _sigmoid(self, node: Node) -> Side:
        write = self._write
        if not node.is_product:
            return _inside(write.call("sigmoid", "\0"), self._sum(node))
        rising: list[str] = []
        falling: list[str] = []
        for index, weight in enumerate(node.weights):
            if weight:
                base = self._words.shifted(index)
                self._has_unwritten_power |= abs(weight) == 1
                power = base if abs(weight) == 1 else write.power(base, abs(weight))
                (rising if weight > 0 else falling).append(power)
        (falling if rising else rising).insert(0, write.number(node.constant))
        top, other = (f" {write.times} ".join(each) for each in (rising, falling))
        return [[top, f"/ ({top} + {other})"]]

    def equations(self) -> Iterator[Equation]:
        model, rounded, write = self._model, self._rounded, self._write
        for column, entry in sorted(self._words.clipped_first.items()):
            yield self._words.columns[column], [[self._words.clipped(entry)]]
        for unit, (kind, node) in enumerate(zip(model.kinds, rounded.units, strict=True)):
            side = self._product(node) if kind.function == "exp" else self._sigmoid(node)
            if unit in rounded.limits:
                side = _inside(write.clip("\0", "0", write.number(rounded.limits[unit])), side)
            yield self._units[unit], _flowing(side)
        if model.scale is None:
            yield from self._probabilities()
        else:
            yield from self._prediction(model.scale, rounded.outputs[0])

    def _prediction(self, scale: TargetScale, node: Node) -> Iterator[Equation]:
        write, target = self._write, self._words.name(self._model.target)
        side = self._product(node) if scale.ratio else self._sum(node)
        if scale.anchor != NO_ANCHOR:
            first = side[0][0]
            sign = write.times if scale.ratio else "-" if first.startswith("-") else "+"
            side[0][:1] = [self._words.columns[scale.anchor], f"{sign} {first.removeprefix('-')}"]
        low, high = (
            write.number(Decimal(bound)) if math.isfinite(bound) else None
            for bound in (scale.low, scale.high)
        )
        yield target, side
        # The bounds have a line of their own, where they do not hide the function.
        if (low or high) and not self._is_plain_law:
            yield target, [[write.clip(target, low, high)]]

    @property
    def _is_plain_law(self) -> bool:
        """Whether it is a sum of powers that cannot be negative unless a column changes its sign.
        Its floor of zero is then only a remark."""
        model, (node, *_) = self._model, self._rounded.outputs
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

    def _probabilities(self) -> Iterator[Equation]:
        write, nodes = self._write, self._rounded.outputs
        chances = [f"P({write.name(label, quoted=True)})" for label in self._model.classes]
        if len(chances) == 2:
            yield chances[1], self._sigmoid(nodes[0])
            yield chances[0], [[f"1 - {chances[1]}"]]
            return
        scores = [write.symbol("f", number) for number in range(1, len(chances))]
        odds, total = [write.call("exp", score) for score in scores], write.name("total", False)
        yield from zip(scores, map(self._sum, nodes), strict=True)
        yield total, [["1", *(f"+ {each}" for each in odds)]]
        for chance, each in zip(chances, [*odds, "1"], strict=True):
            yield chance, [[f"{each} / {total}"]]

    def ranges(self) -> Table:
        """A lookup's table itself says what a missing cell counts as."""
        tabled = {lookup.column for lookup in self._lookups}
        return list(self._words.ranges(tabled - {entry.column for entry in self._written}))

    def remarks(self, equations: list[Equation]) -> Iterator[str]:
        """They explain only the notation that the equations use."""
        model, write = self._model, self._write
        text = " ".join(piece for _, side in equations for part in side for piece in part)
        yield f"Rounded to {self._rounded.digits} digits."
        if write.call("sigmoid", "")[:-1] in text:
            yield "sigmoid(a) = 1 / (1 + exp(-a))."
        tests = ["[a = b]"] * any(entry.level != NUMERIC for entry in self._written)
        tests += ["(a > b)"] * any(entry.shape == STEP for entry in self._written)
        if tests:
            subject = " and ".join(map(write.inline, tests))
            yield f"{subject} {'are' if len(tests) > 1 else 'is'} 1 if true, else 0."
        if self._has_switched_factor:
            yield f"So {write.inline(write.switched('c', tests[:1]))} is c if true, else 1."
        if write.call("clip", "")[:-1] in text:
            yield "clip(a, low, high) holds a between the two."
        guarded = [
            entry
            for entry in model.inputs
            if entry.shape == POWER and least_usable(POWER, entry.knot, math.nan) == 0
        ]
        if any(entry.low < 0 for entry in guarded):
            yield "A negative divisor is held within its range in training."
        if any(entry.low >= 0 for entry in guarded) or any(
            entry.log and entry.level == NUMERIC and not entry.clip for entry in model.inputs
        ):
            yield "A value too low for its logarithm or power counts as the least in training."
            if self._has_unwritten_power:
                yield f"So does an S of 0 or less in {write.inline('S / (S + c)')}."
        if self._is_plain_law:
            yield "A negative result counts as 0."


def derived_inputs(model: Description) -> dict[int, list[str]]:
    """The terms and the unclipped logarithms, in pieces, as the text formula spells them."""
    words, encoding = Wording(model, round_model(model), Notation()), model.encoding
    is_log = model.is_logarithm & ~encoding.clip
    return {
        index: words.term(index) if is_term else [words.variable(index)]
        for index, is_term in enumerate(encoding.is_term)
        if is_term or is_log[index]
    }


def formula(model: Description, notation: Notation, digits: int | None = None) -> str:
    writer = _Writer(model, notation, digits)
    equations = list(writer.equations())
    remark = " ".join(writer.remarks(equations))
    return notation.page(equations, list(writer.tables), remark, writer.ranges())
