"""The tables that stand in a formula for the weights of a column's categories."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from distevo.data.categories import UNSEEN
from distevo.data.encoding import MISSING
from distevo.export.description import Description
from distevo.export.notation import Notation, Table, joined_lines
from distevo.export.wording import Wording

_MOST_COLUMNS = 6
_MOST_NAMED = 8
"""If more categories than this have no weight, they are not listed."""
_WIDTH = 56
"""Of a row's categories, in characters."""


class Lookup(NamedTuple):
    """Indicators of one column that are multiplied by the same other factors, if by any."""

    column: int
    weights: list[tuple[Any, Decimal]]
    """Each indicator's entry in the encoding, and its weight."""
    others: list[int]
    is_factor: bool
    """Whether the weights are factors, so that a category without one has 1."""

    def value(self, level: int) -> Decimal:
        """For a category's position, `UNSEEN` or `MISSING`."""
        weights = [
            weight
            for entry, weight in self.weights
            if (entry.fill if level == MISSING else entry.level == level)
        ]
        return Decimal(math.prod(weights) if self.is_factor else sum(weights))


def find_lookups(
    model: Description, words: Wording, weights: dict[int, Decimal], is_factor: dict[int, bool]
) -> tuple[list[Lookup], list[int]]:
    """The lookups among a node's weighted inputs, and the inputs that are in none. A product of two
    columns' indicators goes to the lookup that could take the most."""
    candidates = defaultdict(list)
    for index in weights:
        factors = model.factors(index)
        is_law = model.inputs[index].log and model.encoding.is_term[index]
        for place in factors:
            if words.levels[(entry := model.inputs[place]).column] and not is_law:
                others = [each for each in factors if each != place]
                candidates[entry.column, *words.signed_factors(others)].append(
                    (index, entry, others)
                )
    lookups, left = [], dict(weights)
    for members in sorted(candidates.values(), key=len, reverse=True):
        free = {index: entry for index, entry, _ in members if index in left}
        if len({entry.level for entry in free.values()}) > 1:
            first, entry, others = members[0]
            taken = [(each, left.pop(index)) for index, each in free.items()]
            lookups.append(Lookup(entry.column, taken, others, is_factor[first]))
    return lookups, list(left)


class LookupTables:
    """A table for each column. It has a column of numbers for each of the column's lookups."""

    def __init__(self, lookups: Sequence[Lookup], words: Wording, notation: Notation) -> None:
        self._words, self._write = words, notation
        self._named: dict[int, list[Lookup]] = defaultdict(list)
        self._numbers = {}
        for lookup in lookups:
            self._named[lookup.column].append(lookup)
            self._numbers[id(lookup)] = len(self._named[lookup.column])

    def _name(self, lookup: Lookup) -> str:
        number = self._numbers[id(lookup)] if len(self._named[lookup.column]) > 1 else ""
        return f"{'factor' if lookup.is_factor else 'effect'}{number}"

    def call(self, lookup: Lookup) -> str:
        return self._write.call(self._name(lookup), self._words.columns[lookup.column])

    def _labels(self, column: int, levels: Sequence[int]) -> list[str]:
        """Real categories are always quoted, and these two words never."""
        named = [self._words.level(column, level) for level in levels if level >= 0]
        if UNSEEN in levels and len(named) > _MOST_NAMED:
            named = []
        for level, word in ((MISSING, "missing"), (UNSEEN, "anything else")):
            named += [self._write.name(word, quoted=False)] * (level in levels)
        pieces = [*(f"{name}," for name in named[:-1]), named[-1]]
        first, *rest = joined_lines(pieces, _WIDTH * self._write.width // Notation.width)
        return [first, *(self._write.indent + line for line in rest)]

    def _table(self, column: int, lookups: Sequence[Lookup]) -> Table:
        """Categories with equal numbers share a row. The greatest is first, and the rest last."""
        groups = defaultdict(list)
        for level in (*range(len(self._words.levels[column] or ())), MISSING, UNSEEN):
            groups[tuple(lookup.value(level) for lookup in lookups)].append(level)
        rows = [[self._words.columns[column]]]
        rows[0] += [self._write.name(self._name(lookup), quoted=False) for lookup in lookups]
        for values in sorted(groups, key=lambda v: (UNSEEN not in groups[v], v), reverse=True):
            first, *rest = self._labels(column, groups[values])
            rows.append([first, *map(self._write.number, values)])
            rows += [[line, *[""] * len(values)] for line in rest]
        return rows

    def __iter__(self) -> Iterator[Table]:
        for column, lookups in sorted(self._named.items()):
            for start in range(0, len(lookups), _MOST_COLUMNS):
                yield self._table(column, lookups[start : start + _MOST_COLUMNS])
