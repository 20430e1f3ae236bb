"""What a row is compared with: a summary of the training rows that holds none of them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.encoding import NUMERIC, Encoding
from distevo.data.table import Rows, Table, Values
from distevo.errors import InputError
from distevo.explanation.terms import batches, inputs_of
from distevo.network.model import Model
from distevo.records.tables import InputMeans, Record, SyntheticRows
from distevo.training.training_set import TrainingSet

N_ROWS = 64
_MOST_SUMMARISED = 4096


class Background(NamedTuple):
    """For one pruned model. Direct effects need only the `means`, and interactions the `rows`."""

    rows: Table
    means: Values
    """Of each of the model's inputs."""

    @classmethod
    def of_rows(cls, model: Model, table: Table) -> "Background":
        """From rows that a user chose. Of many, interactions see a sample."""
        if table.n_rows == 0:
            raise InputError("the background has no rows. Give some, or leave it out.")
        weights = np.ones(table.n_rows)
        means = input_means(model.encoding, table, np.arange(table.n_rows), weights)
        rows = even_sample(weights, min(table.n_rows, 2 * N_ROWS))
        return cls(Table(table.names, table.levels, table.values.take(rows, axis=1)), means)


def even_sample(weights: Values, size: int) -> Rows:
    """`size` positions that stand for the rows with equal weight, whatever their order."""
    order = np.random.default_rng(0).permutation(len(weights))
    return order[weighted.resample(weights[order], size)]


def input_means(encoding: Encoding, table: Table, rows: Rows, weights: Values) -> Values:
    shares, means = weights / weights.sum(), np.zeros(len(encoding.column))
    for some in batches(len(rows), len(means)):
        means += inputs_of(encoding, table, rows[some]) @ shares[some]
    return means


def with_background(record: Record, rows: TrainingSet, is_read: NDArray[np.bool_]) -> Record:
    """Add the summary of these training rows. `is_read` marks the inputs that have a link."""
    inputs = np.flatnonzero(rows.encoding.with_factors(is_read))
    encoding = rows.encoding.take(inputs)
    means = input_means(encoding, rows.table, rows.rows, rows.weights)
    columns = np.unique(encoding.column)
    return record._replace(
        means=InputMeans(inputs, means),
        background=SyntheticRows(np.repeat(columns, N_ROWS), _synthetic(rows, columns).ravel()),
    )


def _synthetic(rows: TrainingSet, columns: Rows) -> Values:
    """(columns, N_ROWS): each column's quantiles, paired so as to have the rank correlations of
    the real rows (Iman and Conover, 1982)."""
    size = N_ROWS * -(-min(len(rows), _MOST_SUMMARISED) // N_ROWS)
    rows = rows.take(even_sample(rows.weights, size))
    normal = np.array([NormalDist().inv_cdf((rank + 0.5) / size) for rank in range(size)])
    quantiles, scores = np.empty((len(columns), N_ROWS)), np.empty((len(columns), size))
    for place, column in enumerate(columns):
        cells, is_nominal = rows.table.values[column, rows.rows], rows.table.levels[column]
        keys = _ranks_of_levels(cells, rows.targets) if is_nominal else cells
        _, tie, counts = np.unique(keys, return_inverse=True, return_counts=True)
        order = np.argsort(tie)
        scores[place] = (np.bincount(tie[order], normal) / counts)[tie]
        strata = cells[order].reshape(N_ROWS, -1)
        middle = strata[:, strata.shape[1] // 2]
        # A mean keeps the weight of a long tail. Taken this way, it is exact for equal cells.
        means = middle + (strata - middle[:, None]).mean(axis=1)
        quantiles[place] = middle if is_nominal else np.where(np.isnan(means), middle, means)
    return np.take_along_axis(quantiles, _correlated_ranks(scores), axis=1)


def _ranks_of_levels(cells: Values, targets: Values) -> Rows:
    """Levels have no order of their own, so they are ranked by their mean target."""
    _, level, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.argsort(np.bincount(level, targets) / counts, kind="stable").argsort()[level]


def _correlated_ranks(scores: Values) -> Rows:
    """(columns, N_ROWS): ranks that correlate as the normal `scores`, (columns, rows), do."""
    random, (n_columns, n_rows) = np.random.default_rng(0), scores.shape
    scores = scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-9)
    if n_columns >= N_ROWS:
        points = scores @ random.standard_normal((n_rows, N_ROWS))
    else:
        # So few columns can have orthogonal draws, which add no correlation by chance.
        draws = random.standard_normal((N_ROWS, n_columns))
        variances, axes = np.linalg.eigh(scores @ scores.T)
        root = axes * np.sqrt(np.maximum(variances, 0))
        points = root @ np.linalg.qr(draws - draws.mean(axis=0))[0].T
    return points.argsort(axis=1).argsort(axis=1)


def stored_background(record: Record, whole: Model) -> Background:
    """For the pruned form of `whole`, a member of the record's front. Without a stored summary it
    is one typical row: each number's training mean, and each category's commonest level."""
    model = whole.pruned()
    if not has_background(record, model):
        return Background.of_rows(model, _typical_row(whole).select(model.columns))
    stored = record.background.value.reshape(-1, N_ROWS)
    names = [whole.columns[column] for column in record.background.column[::N_ROWS]]
    cells, gaps = dict(zip(names, stored, strict=True)), np.full(N_ROWS, np.nan)
    values = np.reshape([cells.get(name, gaps) for name in model.columns], (-1, N_ROWS))
    means = np.zeros(len(whole.encoding.column))
    means[record.means.input] = record.means.value
    is_kept = whole.encoding.with_factors(whole.network.reads[0])
    return Background(Table(model.columns, model.levels, values), means[is_kept])


def has_background(record: Record, model: Model) -> bool:
    return len(record.background.value) > 0 or not model.network.reads.any()


def _typical_row(model: Model) -> Table:
    encoding, values = model.encoding, np.full((len(model.columns), 1), np.nan)
    is_number = encoding.level == NUMERIC
    values[encoding.column[is_number], 0] = encoding.fill[is_number]
    # A missing category counts as the commonest, unless training had missing ones too.
    return Table(model.columns, model.levels, values)
