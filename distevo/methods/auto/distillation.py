"""The distillation set: the teacher's soft targets, on real rows and on rows between them.

These are nearly free of noise, so a search for structure cannot overfit as it does on labels.
"""

from dataclasses import replace

import numpy as np

from distevo.data import weighted
from distevo.data.table import Table
from distevo.data.target import NO_ANCHOR
from distevo.methods.auto.space import SearchSpace
from distevo.methods.auto.teacher import CrossValidated, whole_ensemble
from distevo.methods.base import Run
from distevo.network.forward import forward
from distevo.network.networks import Floats
from distevo.network.tiled import TiledSet
from distevo.training.training_set import TrainingSet

LEAST_ROWS = 3000
"""Synthetic rows fill the set up to this many."""
_NEIGHBOURS = 8
"""A row's neighbour is the nearest of this many random rows."""
_SWAPPED = 0.25
_WIDE = 320
"""Of more columns, only those that are read get synthetic cells."""
_TRUST_IN_LABELS = 0.25
"""The least share of a real row's soft target that is its own label."""
_ROWS_FOR_NUMBERS, _ROWS_FOR_CLASSES = 1000, 4000
"""That share grows with the rows, and is a half with this many if signal and noise are equal."""


def _with_synthetic_rows(
    space: SearchSpace, count: int, random: np.random.Generator
) -> TrainingSet:
    """The sample, and then rows that each start from one of it. Each is moved part of the way to a
    neighbour, and some of its cells all the way. They are drawn by weight, and so weigh alike."""
    real, target = space.sample, space.part.loss.target
    table, read = real.table, np.arange(len(real.table.names))
    if len(read) > _WIDE:
        anchors = [*real.encoding.anchor, NO_ANCHOR if target is None else target.anchor]
        read = np.intersect1d(read, [*real.encoding.column, *anchors])
    values = table.values[np.ix_(read, real.rows)]
    points, pool = space.inputs[:, space.log_view], weighted.resample(real.weights, len(real))
    starts = np.resize(random.permutation(pool), count)
    candidates = pool[random.integers(len(pool), size=(_NEIGHBOURS, count))]
    distances = [np.square(points[each] - points[starts]).sum(axis=1) for each in candidates]
    ends = candidates[np.argmin(distances, axis=0), np.arange(count)]
    start, end = values[:, starts], values[:, ends]
    is_numeric = np.array([levels is None for levels in table.levels])[read, None]
    moved = np.where(
        is_numeric & ~np.isnan(end), start + random.random(count) / 2 * (end - start), start
    )
    # In a regression, a swapped number would often be far off the data.
    is_swapped = (random.random(start.shape) < _SWAPPED) & (~is_numeric | (target is None))
    # In a wide table, the columns that no input reads stay untouched, and so take no memory.
    cells = np.zeros((len(table.names), len(real) + count))
    cells[read] = np.hstack([values, np.where(is_swapped, end, moved)])
    both, rows = Table(table.names, table.levels, cells), np.arange(cells.shape[1])
    return replace(
        real,
        table=both,
        rows=rows,
        targets=np.r_[real.targets, real.targets[starts]],
        weights=np.r_[real.weights, np.full(count, real.weights.sum() / space.effective_size)],
        offsets=np.zeros(len(rows)) if target is None else target.offsets(both, rows),
    )


def distillation_set(space: SearchSpace, run: Run, teacher: CrossValidated) -> TiledSet:
    """It is laid out for the student's loss."""
    random = np.random.default_rng(run.key("distillation"))
    return space.once("distillation", lambda: _distilled(space, teacher, random))


def _trust_in_labels(space: SearchSpace, held_out: Floats) -> float:
    """Labels tell the more, the more there are and the less of them is noise."""
    loss, constant = (
        space.part.loss,
        np.broadcast_to(held_out.mean(axis=1)[:, None], held_out.shape),
    )
    noise, total = space.losses(np.stack([held_out, constant]), loss.student)
    information = space.effective_size * max(total / max(noise, 1e-9) - 1, 0)
    half = _ROWS_FOR_CLASSES if loss.target is None else _ROWS_FOR_NUMBERS
    return max(_TRUST_IN_LABELS, information / (information + half))


def _distilled(
    space: SearchSpace, teacher: CrossValidated, random: np.random.Generator
) -> TiledSet:
    count = max(0, round(min(LEAST_ROWS, space.most_rows) - space.effective_size))
    rows, loss = _with_synthetic_rows(space, count, random), space.part.loss
    # The rows are shuffled, so that any tile is a fair sample.
    rows = rows.take(random.permutation(len(rows)))
    tiles, is_real = rows.tiles(), rows.rows < len(space.sample)
    trust = np.where(is_real, _trust_in_labels(space, teacher.outputs), 0.0)
    targets = loss.soft_targets(forward(whole_ensemble(teacher), tiles, len(rows)), rows, trust)
    return loss.student.lay_out(replace(rows, targets=targets), tiles)
