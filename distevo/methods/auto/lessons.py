"""What a small network learns from: the committee's answers, on real rows and on rows between them.

These are nearly free of noise, so a search for structure cannot overfit as it does on labels.
"""

from typing import NamedTuple

import numpy as np

from distevo.data.table import Rows, Table
from distevo.methods.auto.inputs import RichProblem
from distevo.methods.objective import REGRESSION_LOSS
from distevo.network.forward import forward
from distevo.network.lanes import LANES
from distevo.network.model import softmax
from distevo.network.networks import Networks
from distevo.network.tiled import (
    SOFT_CROSS_ENTROPY,
    SQUARED,
    TiledSet,
    columns_in_tiles,
    new_tiled_set,
)

_LEAST_ROWS = 1500
"""Made-up rows fill the lessons up to this many."""
_NEIGHBOURS = 8
"""A row's neighbour is the nearest of this many random rows."""
_SWAPPED = 0.25
_TRUST_IN_LABELS = 0.25
"""The share of a real row's answer that is its own label."""


class Lessons(NamedTuple):
    tiled: TiledSet
    floor: float
    """The loss of the answers themselves: their entropy."""


def _rows_between(
    problem: RichProblem, count: int, random: np.random.Generator
) -> tuple[Table, Rows]:
    """Made-up rows, and the real ones that they start from. Each is moved part of the way to a
    neighbour, and some of its cells all the way."""
    table, rows = problem.dataset.features, problem.sample
    tiles = problem.standard_tiles(table, rows)[:, problem.log_view]
    points = tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])
    starts = np.resize(random.permutation(len(rows)), count)
    candidates = random.integers(len(rows), size=(_NEIGHBOURS, count))
    distances = [np.square(points[each] - points[starts]).sum(axis=1) for each in candidates]
    ends = candidates[np.argmin(distances, axis=0), np.arange(count)]
    start, end = table.values[:, rows[starts]], table.values[:, rows[ends]]
    is_numeric = np.array([levels is None for levels in table.levels])[:, None]
    moved = np.where(
        is_numeric & ~np.isnan(end), start + random.random(count) / 2 * (end - start), start
    )
    # In a regression, and most of all in a series, a swapped number would be far off the data.
    is_swapped = (random.random(start.shape) < _SWAPPED) & (~is_numeric | (problem.target is None))
    return Table(
        table.names, table.levels, np.ascontiguousarray(np.where(is_swapped, end, moved))
    ), rows[starts]


def prepare_lessons(
    problem: RichProblem, committee: Networks, random: np.random.Generator
) -> Lessons:
    rows, table = problem.sample, problem.dataset.features
    n_made = max(0, min(_LEAST_ROWS, problem.most_rows) - len(rows))
    made, origins = _rows_between(problem, n_made, random)
    both = Table(table.names, table.levels, np.hstack([table.values[:, rows], made.values]))
    order = random.permutation(both.n_rows)  # so that any tile is a fair sample
    tiles, labels = problem.standard_tiles(both, order), problem.labels(rows)
    is_real, outputs = order < len(rows), forward(committee, tiles, both.n_rows)
    weights = problem.dataset.weights
    weights = None if weights is None else weights[np.r_[rows, origins][order]]
    if problem.target is not None:
        # Between rows a product unit may explode, and one such answer would outweigh all others.
        answers = problem.within_reason(outputs[0])
        if (
            problem.loss == REGRESSION_LOSS
        ):  # under another loss, the best answer is not the labels' mean
            answers[is_real] += _TRUST_IN_LABELS * (labels[order[is_real]] - answers[is_real])
        return Lessons(new_tiled_set(tiles, answers, SQUARED, weights=weights), 0.0)
    answers = softmax(outputs)
    answers[is_real] *= 1 - _TRUST_IN_LABELS
    answers[is_real, labels[order[is_real]].astype(int)] += _TRUST_IN_LABELS
    references = columns_in_tiles(answers.T[:-1])
    tiled = new_tiled_set(tiles, np.zeros(both.n_rows), SOFT_CROSS_ENTROPY)
    entropy = -(answers * np.log(np.maximum(answers, 1e-30))).sum(axis=1).mean()
    return Lessons(tiled._replace(references=references.reshape(-1, LANES)), entropy)
