"""Columns as small whole numbers, the numeric ones cut by Fayyad and Irani's MDL rule."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.data.table import Table

MISSING = 0

Codes = NDArray[np.unsignedinteger]
Counts = NDArray[np.intp]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Binned:
    """What a filter sees. The values that occur are numbered from 1, without gaps."""

    codes: Codes
    """Shape (columns, rows)."""
    totals: Counts
    """How often each code occurs: for column j, `totals[offsets[j] : offsets[j + 1]]`."""
    offsets: Counts
    labels: Codes

    @property
    def columns(self) -> NDArray[np.intp]:
        return np.arange(len(self.codes))


def discretise(table: Table, labels: NDArray[np.int32], rows: NDArray[np.integer]) -> Binned:
    """Bin the given rows. Levels and classes that do not occur in them leave no trace."""
    classes, class_of = np.unique(labels[rows], return_inverse=True)
    xlogx = _xlogx_table(len(rows))
    columns = []
    for column, levels in zip(table.values, table.levels, strict=True):
        values = column[rows]
        # The blanks of a column with one value, such as a tick box, are its other value.
        if np.fmin.reduce(values) == np.fmax.reduce(values):
            values = np.isnan(values) * 1.0
        codes = (
            _number_bins(values, class_of, len(classes), xlogx)
            if levels is None
            else _number_levels(values)
        )
        columns.append(codes.astype(np.min_scalar_type(codes.max())))
    totals = [np.bincount(codes) for codes in columns]
    offsets = np.cumsum([0, *map(len, totals)])
    label_codes = (class_of + 1).astype(np.uint32)
    return Binned(np.stack(columns), np.concatenate(totals), offsets, label_codes)


def _number_levels(values: Floats) -> Counts:
    shifted = np.fmax(values + 1, MISSING).astype(np.intp)  # fmax passes over NaN
    occurs = np.bincount(shifted) > 0
    occurs[MISSING] = False
    return np.cumsum(occurs, dtype=np.intp)[shifted]


def _number_bins(values: Floats, labels: Counts, n_classes: int, xlogx: Floats) -> Counts:
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known])]
    ordered = values[order]
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = ordered[1:] != ordered[:-1]
    codes = np.full(len(values), MISSING, np.intp)
    codes[order] = np.cumsum(_mdl_cuts(is_new, labels[order], n_classes, xlogx))
    return codes


def _xlogx_table(n_rows: int) -> Floats:
    """x log2 x for each count, on a grid that keeps running sums exact, so ties stay ties."""
    counts = np.arange(n_rows + 1)
    table = counts * np.log2(np.maximum(counts, 1))
    grid = 4 * np.spacing(table[-1] + 1)
    return np.round(table / grid) * grid


@kernel
def _mdl_cuts(
    candidates: NDArray[np.bool_], labels: Counts, n_classes: int, xlogx: Floats
) -> NDArray[np.bool_]:
    """Mark the rows, sorted by value, that open a bin. `candidates` marks each new value."""
    opens_bin = np.zeros(len(labels), np.bool_)
    left, right = np.zeros(n_classes, np.intp), np.zeros(n_classes, np.intp)
    # The recursion goes left first, so the marks already made serve as its stack.
    start, stop = 0, len(labels)
    while start < len(labels):
        opens_bin[start] = True
        cut = _accepted_cut(candidates[start:stop], labels[start:stop], left, right, xlogx)
        if cut:
            stop = start + cut
            opens_bin[stop] = True
        else:
            start, stop = stop, stop + 1
            while stop < len(labels) and not opens_bin[stop]:
                stop += 1
    return opens_bin


@step
def _accepted_cut(
    candidates: NDArray[np.bool_], labels: Counts, left: Counts, right: Counts, xlogx: Floats
) -> int:
    """The first cut of least class entropy, or 0 if it does not pay for its description."""
    n = len(labels)
    c, entropy = _classes_and_entropy(labels, right, xlogx)
    left[:] = 0
    bits = least_bits = entropy  # n times the weighted entropy of the two sides
    cut = n_candidates = 0
    for row in range(1, n):
        label = labels[row - 1]
        bits += _growth(xlogx, row - 1) - _growth(xlogx, left[label])
        left[label] += 1
        right[label] -= 1
        bits -= _growth(xlogx, n - row) - _growth(xlogx, right[label])
        n_candidates += candidates[row]
        if candidates[row] and bits < least_bits:
            cut, least_bits = row, bits
    if not cut:
        return 0
    c1, entropy1 = _classes_and_entropy(labels[:cut], left, xlogx)
    c2, entropy2 = _classes_and_entropy(labels[cut:], right, xlogx)
    partitions = c * np.log2(3.0) + np.log2(1 - 2 / 3.0**c)  # log2(3^c - 2), without overflow
    delta = partitions - (c * entropy / n - c1 * entropy1 / cut - c2 * entropy2 / (n - cut))
    return cut if entropy - least_bits > np.log2(n_candidates) + delta else 0


@step
def _classes_and_entropy(labels: Counts, counts: Counts, xlogx: Floats) -> tuple[int, float]:
    """Fill `counts`; return how many classes occur, and their entropy summed over the rows."""
    counts[:] = 0
    for label in labels:
        counts[label] += 1
    present, entropy = 0, xlogx[len(labels)]
    for count in counts:
        present += count > 0
        entropy -= xlogx[count]
    return present, entropy


@inline
def _growth(xlogx: Floats, count: int) -> float:
    return xlogx[count + 1] - xlogx[count]
