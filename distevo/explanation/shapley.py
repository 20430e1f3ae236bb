"""Shapley values of a model's columns, on its score.

A coalition's value is the mean score when the other columns take a background row's cells. Shapley
values are linear in the model, so each term is a game of its own among the few columns that it
reads, and a direct effect is just the term less its mean.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from distevo.data.encoding import HUGE, Encoding
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR
from distevo.explanation.background import Background
from distevo.explanation.coalitions import Coalitions, coalitions
from distevo.explanation.terms import Terms, batches, inputs_of, output_weights
from distevo.network.model import Model


class _Game(NamedTuple):
    """One product or unit."""

    node: int
    """Its place among the score's weights."""
    columns: list[int]
    coalitions: Coalitions
    values: Callable[[Table, Rows], Values]
    """(coalitions, rows)"""


class Explainer:
    """Its methods take tables that have the columns of the model, which must be pruned."""

    def __init__(self, model: Model, background: Background) -> None:
        self.model, self.background, self.terms = model, background, Terms(model)
        products = (e for cs, entries in self.terms.skips.items() if cs[1:] for e in entries)
        self._games = [*map(self._product_game, products), *map(self._unit_game, self.terms.units)]

    def base(self, label: str | None = None) -> float:
        """The mean score of the background."""
        weights, terms = output_weights(self.model, label), self.terms
        direct = [entry for _, entries in self._direct() for entry in entries]
        total = weights[0] + weights[terms.first_skip :][direct] @ self.background.means[direct]
        for game in self._games:
            values = game.values(self.background.rows, np.arange(1))[:, 0]
            total += weights[game.node] * values[~game.coalitions.is_present.any(axis=1)].mean()
        return float(total)

    def values(self, table: Table, labels: Sequence[str | None]) -> Values:
        """(labels, columns, rows). With the `base`, a row's values sum to its score."""
        weights = np.array([output_weights(self.model, label) for label in labels])
        values = self.direct_effects(table, labels)
        for game in self._games:
            for rows in batches(table.n_rows, len(game.coalitions.rows)):
                shares = game.coalitions.weights @ game.values(table, rows)
                values[:, game.columns, rows[0] : rows[-1] + 1] += (
                    weights[:, game.node, None, None] * shares
                )
        return values

    def direct_effects(self, table: Table, labels: Sequence[str | None]) -> Values:
        """The part of `values` that comes from no product or unit."""
        first = self.terms.first_skip
        weights = np.array([output_weights(self.model, label)[first:] for label in labels])
        values = np.zeros((len(labels), len(table.names), table.n_rows))
        for rows in batches(table.n_rows, weights.shape[1]):
            centred = inputs_of(self.model.encoding, table, rows) - self.background.means[:, None]
            for column, entries in self._direct():
                values[:, column, rows[0] : rows[-1] + 1] = weights[:, entries] @ centred[entries]
        return values

    def importances(self) -> Values:
        """Each column's mean absolute Shapley value in the background, and over many classes."""
        labels = self.model.classes if len(self.model.classes) > 2 else [None]
        return np.abs(self.values(self.background.rows, labels)).mean(axis=(0, 2))

    def _direct(self) -> Iterator[tuple[int, list[int]]]:
        return ((cs[0], entries) for cs, entries in self.terms.skips.items() if len(cs) == 1)

    def _reading(self, entries: Rows) -> tuple[Encoding, Rows]:
        """The encoding of some inputs and their factors, and their places in it."""
        encoding = self.model.encoding
        kept = np.flatnonzero(encoding.with_factors(np.isin(range(len(encoding.column)), entries)))
        return encoding.take(kept), kept.searchsorted(entries)

    def _product_game(self, entry: int) -> _Game:
        columns, (chain, _) = list(self.terms.columns_of[entry]), self._reading(np.array([entry]))
        plan, node = coalitions(len(columns), self.background.rows.n_rows), self.terms.first_skip
        if chain.log.any() or (chain.anchor != NO_ANCHOR).any():
            values = self._by_substitution(columns, plan, lambda t: inputs_of(chain, t)[-1])
            return _Game(node + entry, columns, plan, values)
        zeros = np.zeros(len(chain.column))
        factors = chain._replace(origin=zeros, scale=zeros + 1, offset=zeros, times=zeros > 0)
        is_present = plan.is_present[:, np.searchsorted(columns, chain.column)]

        def products(table: Table, rows: Rows | None, is_taken: np.ndarray) -> Values:
            found = np.ones((len(is_taken), table.n_rows if rows is None else len(rows)))
            for factor, taken in zip(inputs_of(factors, table, rows), is_taken.T, strict=True):
                found[taken] = np.clip(found[taken] * factor, -HUGE, HUGE)
            return found

        absent = products(self.background.rows, None, ~is_present)
        means = np.take_along_axis(absent, plan.rows, axis=1).mean(axis=1, keepdims=True)

        def factorised(table: Table, rows: Rows) -> Values:
            product = products(table, rows, is_present) * means
            return (product - chain.origin[-1]) * chain.scale[-1] + chain.offset[-1]

        return _Game(node + entry, columns, plan, factorised)

    def _unit_game(self, unit: int) -> _Game:
        bias, *_ = weights = self.model.network.hidden[0, unit]
        entries = np.flatnonzero(weights[1:])
        (encoding, places), weights = self._reading(entries), weights[1 + entries]
        sets = [self.terms.columns_of[entry] for entry in entries]
        columns, activate = sorted(set().union(*sets)), partial(self.terms.activate, unit)
        plan = coalitions(len(columns), self.background.rows.n_rows)
        if any(len(each) > 1 for each in sets):

            def whole(table: Table) -> Values:
                return activate(bias + weights @ inputs_of(encoding, table)[places])

            return _Game(1 + unit, columns, plan, self._by_substitution(columns, plan, whole))
        # The weighted sum has a part from the row and a part from the background.
        present = weights * plan.is_present[:, np.searchsorted(columns, [c for (c,) in sets])]
        absent = bias + (weights - present) @ inputs_of(encoding, self.background.rows)[places]
        draws = np.take_along_axis(absent, plan.rows, axis=1).T[:, :, None]

        def separated(table: Table, rows: Rows) -> Values:
            own = present @ inputs_of(encoding, table, rows)[places]
            return reduce(iadd, (activate(own + draw) for draw in draws)) / len(draws)

        return _Game(1 + unit, columns, plan, separated)

    def _by_substitution(
        self, columns: list[int], plan: Coalitions, term: Callable[[Table], Values]
    ) -> Callable[[Table, Rows], Values]:
        """The values of a term of any form, from rows that mix cells of both kinds."""
        is_present = np.zeros((len(self.model.columns), len(plan.rows), 1), bool)
        is_present[columns, :, 0] = plan.is_present.T

        def values(table: Table, rows: Rows) -> Values:
            total = np.zeros(len(plan.rows) * len(rows))
            for draw in plan.rows.T:
                others = self.background.rows.values[:, draw, None]
                cells = np.where(is_present, table.values[:, None, rows], others)
                cells = np.ascontiguousarray(cells.reshape(len(cells), -1))
                total += term(Table(table.names, table.levels, cells))
            return total.reshape(-1, len(rows)) / plan.rows.shape[1]

        return values
