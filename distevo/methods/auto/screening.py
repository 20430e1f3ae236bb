"""Which inputs the search reads, where there are too many for it.

Inputs that were picked by their fit to all rows would look good on held-out rows too, however
useless they are. So each fold of the cross-validation picks its own (Ambroise and McLachlan, 2002).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.encoding import MISSING, NUMERIC
from distevo.data.table import Rows, Values
from distevo.network.tiled import columns_in_tiles
from distevo.training.losses import Loss
from distevo.training.training_set import TrainingSet

Flags = NDArray[np.bool_]

_RARE, _ROWS_PER_RARE = 4.5, 300
"""A level has no input if it has one row, or fewer rows than this and fewer than one in so many."""
_CELLS_AT_ONCE = 2**22


class Screened(NamedTuple):
    kept: Rows
    """Places in the encoding."""
    relevance: Values
    """That of each kept input, on all rows."""
    by_fold: Flags
    """(folds, kept): the inputs that each fold may read."""


def screen(
    train: TrainingSet, sample: TrainingSet, loss: Loss, held_out: Flags, most: int
) -> Screened:
    """Keep `most` inputs, or fewer. `held_out` is (folds, rows of the sample)."""
    is_rare = _is_rare_level(train)
    candidates = np.flatnonzero(~is_rare | is_rare.all())
    rows = replace(sample, encoding=sample.encoding.take(candidates))
    everything = np.ones((1, len(rows)), bool)
    if len(candidates) <= most:
        (relevance,) = _relevance(rows, loss, everything)
        return Screened(candidates, relevance, np.ones((len(held_out), len(candidates)), bool))
    relevances = _relevance(rows, loss, np.vstack([everything, ~held_out]))
    keys = np.where(_is_exempt(rows.encoding.column, most // 2), -np.inf, -relevances)
    ranks = keys.argsort(axis=1, kind="stable").argsort(axis=1)
    # Each fold gets as many of its best as leave room for those of the others.
    n_each = np.sort(ranks.min(axis=0))[most]
    kept = np.flatnonzero(ranks.min(axis=0) < n_each)
    return Screened(candidates[kept], relevances[0, kept], ranks[1:, kept] < n_each)


def _is_rare_level(rows: TrainingSet) -> Flags:
    """The indicator of a level that only a row or two have would only learn those rows by heart."""
    encoding = rows.encoding
    is_level, counts = encoding.level != NUMERIC, np.zeros(len(encoding.level), int)
    for column in np.unique(encoding.column[is_level]):
        inputs = is_level & (encoding.column == column)
        cells, levels = np.sort(rows.table.values[column, rows.rows]), encoding.level[inputs]
        values = np.where(levels == MISSING, np.nan, levels)
        first, last = (cells.searchsorted(values, side) for side in ("left", "right"))
        counts[inputs] = last - first
    n_rows = encoding.origin * weighted.effective_size(rows.weights)
    return is_level & ((counts < 2) | (n_rows < min(_RARE, len(rows) / _ROWS_PER_RARE)))


def _is_exempt(columns: Rows, n_places: int) -> Flags:
    """The inputs of the columns that have fewest, as far as the places go. Such a column may
    matter in ways that no correlation shows, and must not be crowded out by a category's levels."""
    widths = np.bincount(columns)[columns]
    return widths < np.sort(widths)[n_places]


def _relevance(rows: TrainingSet, loss: Loss, subsets: Flags) -> Values:
    """(subsets, inputs): how much each input alone correlates with the loss's gradient at a
    constant, on each subset of the rows."""
    tiled = loss.lay_out(rows, columns_in_tiles(np.zeros((0, len(rows)))))
    gradients, _ = loss.derivatives(np.zeros((loss.n_outputs, len(rows))), tiled)
    gradients, weights = gradients * subsets[:, None], rows.weights * subsets[:, None]
    gradients -= gradients.sum(axis=2, keepdims=True) * weights / weights.sum(2, keepdims=True)
    shares = (rows.weights / rows.weights.sum()).astype(np.float32)
    gradients = gradients.astype(np.float32)
    sizes = np.sqrt(np.sum(np.square(gradients) / np.maximum(shares, 1e-30), axis=(1, 2)))
    found, stride = [], max(1, _CELLS_AT_ONCE // len(rows))
    for start in range(0, len(rows.encoding.column), stride):
        inputs = replace(rows, encoding=rows.encoding.take(slice(start, start + stride))).inputs()
        spreads = np.sqrt(shares @ np.square(inputs - shares @ inputs))
        products = np.linalg.norm(gradients @ inputs, axis=1)
        found.append(products / np.maximum(np.outer(sizes, spreads), 1e-20))
    return np.hstack(found).astype(np.float64)
