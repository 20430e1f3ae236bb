"""A model's score as a sum of terms.

The score is a regression's prediction before its bounds and its offset, or the logarithm of that
under a log link. For one of two classes it is the log-odds. For one of more, it is the logarithm of
the class's probability less the mean of those logarithms, so that the softmax of the scores gives
the probabilities.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from distevo.data.encoding import Encoding
from distevo.data.spelling import listing
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.network.model import Model, tile_rows
from distevo.network.units import OFF, activation

_CELLS_AT_ONCE = 2**17


def inputs_of(encoding: Encoding, table: Table, rows: Rows | None = None) -> Values:
    """The network's inputs, (inputs, rows)."""
    rows = np.arange(table.n_rows) if rows is None else rows
    tiles = np.asarray(tile_rows(encoding, table, rows, np.float64), np.float64)
    n_tiles, n_inputs, width = tiles.shape
    return tiles.transpose(1, 0, 2).reshape(n_inputs, n_tiles * width)[:, : len(rows)]


def batches(n_rows: int, cells_per_row: int) -> Iterator[Rows]:
    """The rows, in batches that stay in cache."""
    size = max(64, _CELLS_AT_ONCE // (1 + cells_per_row))
    return (np.arange(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def distinct(names: Iterable[str]) -> list[str]:
    """A name that an earlier one has taken gets an underscore."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def output_weights(model: Model, label: str | None = None) -> Values:
    """The weights of the score: its constant, then one for each unit and one for each input.
    Of two classes, `label` is by default the second."""
    output, classes = model.network.output[0], model.classes
    if model.target is not None:
        if label is not None:
            raise InputError("a regression has no classes. Leave out the label.")
        return model.target.scale * output[0] + model.target.origin * np.eye(1, output.shape[1])[0]
    if label is None and len(classes) > 2:
        raise InputError(f"each class has a score of its own. Give a label: {listing(classes)}.")
    if label is not None and label not in classes:
        raise InputError(f"the model has no class {label!r}. It has {listing(classes)}.")
    place = 1 if label is None else classes.index(label)
    by_class = np.vstack([output, np.zeros(output.shape[1])])
    return by_class[place] - (by_class[1 - place] if len(classes) == 2 else by_class.mean(axis=0))


class Terms:
    """The terms of a model's formula. Every class's score has the same ones."""

    def __init__(self, model: Model) -> None:
        self.model = model
        kinds, linked = model.network.kinds[0], model.network.output[0].any(axis=0)
        self.first_skip = 1 + len(kinds)
        self.units: list[int] = np.flatnonzero(
            (kinds != OFF) & linked[1 : self.first_skip]
        ).tolist()
        """The units that have an effect, which the formula calls h1, h2 and so on."""
        skips: dict[tuple[int, ...], list[int]] = {}
        for entry in np.flatnonzero(linked[self.first_skip :]).tolist():
            skips.setdefault(self.columns_of[entry], []).append(entry)
        self.skips = dict(sorted(skips.items(), key=lambda item: (len(item[0]), item[0])))
        """The inputs that have a skip link, by the columns that they read."""

    @cached_property
    def columns_of(self) -> list[tuple[int, ...]]:
        """The columns that each input reads, its anchor included."""
        encoding = self.model.encoding
        pairs = zip(encoding.column_sets, encoding.anchor.tolist(), strict=True)
        return [tuple(sorted({*columns, anchor} - {NO_ANCHOR})) for columns, anchor in pairs]

    @property
    def names(self) -> list[str]:
        """`constant`, the direct effects, the products and the units."""
        units = [f"h{number}" for number in range(1, 1 + len(self.units))]
        skips = [" * ".join(self.model.columns[c] for c in columns) for columns in self.skips]
        return ["constant", *distinct(["constant", *units, *skips])[1 + len(units) :], *units]

    def activate(self, unit: int, weighted: Values) -> Values:
        """A unit's activation, from its weighted sum."""
        kind = int(self.model.network.kinds[0, unit])
        return np.minimum(activation(kind, weighted), self.model.limits[unit])

    def values(self, table: Table, label: str | None = None) -> Values:
        """(terms, rows), in the order of `names`. The table must have the model's columns."""
        weights, hidden = output_weights(self.model, label), self.model.network.hidden[0]
        values = np.full((1 + len(self.skips) + len(self.units), table.n_rows), weights[0])
        for rows in batches(table.n_rows, len(weights)):
            inputs = inputs_of(self.model.encoding, table, rows)
            found = values[1:, rows[0] : rows[-1] + 1]
            for term, entries in zip(found, self.skips.values(), strict=False):
                term[:] = weights[self.first_skip :][entries] @ inputs[entries]
            for term, unit in zip(found[len(self.skips) :], self.units, strict=True):
                weighted = hidden[unit, 0] + hidden[unit, 1:] @ inputs
                term[:] = weights[1 + unit] * self.activate(unit, weighted)
        return values
