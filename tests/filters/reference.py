"""The filters' definitions in slow, plain Python, and random tables to compare them on."""

from collections import Counter, defaultdict
from itertools import combinations
from math import log2, sqrt

import numpy as np
from scipy.stats import entropy

from distevo.data.table import Table


def table_of(columns, nominal=()):
    values = np.array(columns, dtype=float)
    levels = tuple(
        tuple(f"{level:06}" for level in range(int(np.nanmax([0, *column])) + 1))
        if position in nominal
        else None
        for position, column in enumerate(values)
    )
    return Table(tuple(f"x{position}" for position in range(len(values))), levels, values)


def random_problem(seed):
    """Odd columns are nominal. Signal, ties, number of levels and missing share all vary."""
    generator = np.random.default_rng(seed)
    n_rows, n_columns = generator.integers(20, 150), generator.integers(2, 9)
    labels = generator.integers(generator.integers(2, 5), size=n_rows, dtype=np.int32)
    values = generator.normal(size=(n_columns, n_rows))
    values += generator.choice([0, 0.5, 1, 3], size=(n_columns, 1)) * labels
    values = np.round(np.abs(values) * generator.choice([1, 2, 20], size=(n_columns, 1)))
    missing_share = generator.choice([0, 0, 0.05, 0.4], size=(n_columns, 1))
    values[generator.random(values.shape) < missing_share] = np.nan
    return table_of(values, nominal=range(1, n_columns, 2)), labels


def bits(labels):
    return -sum(n / len(labels) * log2(n / len(labels)) for n in Counter(labels).values())


def mdl_cuts(values, labels):
    """The least value of each bin but the first."""
    sides = {cut: (labels[values < cut], labels[values >= cut]) for cut in np.unique(values)[1:]}
    if not sides:
        return []
    cut = min(sides, key=lambda cut: round(sum(len(side) * bits(side) for side in sides[cut]), 9))
    gain = bits(labels) - sum(len(side) * bits(side) for side in sides[cut]) / len(labels)
    whole, left, right = (len(set(part)) * bits(part) for part in (labels, *sides[cut]))
    if gain <= (log2(len(sides)) + log2(3 ** len(set(labels)) - 2) - whole + left + right) / len(
        labels
    ):
        return []
    low = values < cut
    return [*mdl_cuts(values[low], labels[low]), cut, *mdl_cuts(values[~low], labels[~low])]


def uncertainty(x, y):
    """From the full table of counts, where code 0 is missing."""
    counts = np.zeros((int(x.max()) + 1, int(y.max()) + 1))
    np.add.at(counts, (x, y), 1)
    known = counts[1:, 1:]
    if min(known.shape) < 2 or not known.any():
        return 0.0
    joint = (
        known
        + np.outer(counts[1:].sum(axis=1) / counts[1:].sum(), counts[0, 1:])
        + np.outer(counts[1:, 0], counts[:, 1:].sum(axis=0) / counts[:, 1:].sum())
        + known / known.sum() * counts[0, 0]
    )
    return 2 - 2 * entropy(joint.ravel()) / (entropy(joint.sum(0)) + entropy(joint.sum(1)))


def merit(data, subset):
    pairs = [uncertainty(data.codes[i], data.codes[j]) for i, j in combinations(subset, 2)]
    relevance = sum(uncertainty(data.codes[i], data.labels) for i in subset)
    return relevance / sqrt(len(subset) + 2 * sum(1 if su < 1e-6 else su for su in pairs))


def consistency(data, subset):
    groups = defaultdict(Counter)
    for row, label in enumerate(data.labels):
        groups[tuple(data.codes[list(subset), row])][label] += 1
    return sum(max(group.values()) for group in groups.values()) / len(data.labels)


def birs(score, data):
    subset = []
    for column in sorted(data.columns, key=lambda column: -round(score(data, [column]), 9)):
        if not subset or score(data, [*subset, column]) > score(data, subset) + 1e-9:
            subset.append(column)
    return sorted(subset)


def fcbf(data):
    relevance = [round(uncertainty(column, data.labels), 9) for column in data.codes]
    subset = []
    for q in sorted(data.columns, key=lambda column: -relevance[column]):
        if all(uncertainty(data.codes[p], data.codes[q]) < relevance[q] - 1e-8 for p in subset):
            subset.append(q)
    return sorted(subset)
