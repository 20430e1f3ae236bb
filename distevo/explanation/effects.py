"""How a model's score changes with one column: its partial dependence."""

from typing import NamedTuple

import numpy as np

from distevo.data.encoding import MISSING
from distevo.data.table import Table, Values
from distevo.explanation.shapley import Explainer

_POINTS = 100
BAND = 0.1, 0.9


class Effect(NamedTuple):
    cells: Values
    """Rising numbers, or the positions of all the levels. NaN is last if training had gaps."""
    mean: Values
    """The change in the score from its average. For a column with only a direct effect, this is
    its Shapley value."""
    low: Values
    high: Values
    """The `BAND` of that change among the background rows. Only interactions open it."""


def effect_of(explainer: Explainer, column: int, label: str | None) -> Effect:
    rows, cells = explainer.background.rows, _cells_to_try(explainer, column)
    tried = np.r_[cells, rows.values[column]]
    values = np.repeat(rows.values, len(tried), axis=1)
    values[column] = np.tile(tried, rows.n_rows)
    scores = explainer.terms.values(Table(rows.names, rows.levels, values), label).sum(axis=0)
    curves, usual = np.split(scores.reshape(rows.n_rows, -1), [len(cells)], axis=1)
    # The background's rows give the mean of a direct effect only roughly.
    correction = explainer.direct_effects(rows, [label])[0, column].mean()
    curves = curves - usual.mean(axis=1, keepdims=True) + correction
    return Effect(cells, curves.mean(axis=0), *np.quantile(curves, BAND, axis=0))


def _cells_to_try(explainer: Explainer, column: int) -> Values:
    encoding, seen = explainer.model.encoding, explainer.background.rows.values[column]
    own, known = encoding.column == column, seen[~np.isnan(seen)]
    if levels := explainer.model.levels[column]:
        cells = np.arange(len(levels), dtype=float)
    else:
        if len(np.unique(known)) < 2:
            known = np.r_[encoding.low[own], encoding.high[own]]
        cells = np.union1d(known, np.linspace(known.min(), known.max(), _POINTS))
    has_gaps = np.isnan(seen).any() or (encoding.level[own] == MISSING).any()
    return np.r_[cells, np.nan] if has_gaps else cells
