"""Symmetrical uncertainty, SU(X, Y) = 2 (H(X) + H(Y) - H(X, Y)) / (H(X) + H(Y)).

The table of joint counts is visited one line at a time and never stored, so memory grows with the
number of levels and not with its square.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.data.filters.binning import MISSING, Binned, Codes, Counts, Floats

# Results are rounded to this, so that ties survive rounding error and sums are exact in any order.
_GRID = 2.0**-32


class _Lines(NamedTuple):
    """The rows where x is missing, and for each value, rarest first, `order[start:end]`."""

    missing: Codes
    order: Codes
    starts: Counts
    ends: Counts


def relevances(data: Binned) -> Floats:
    """The SU of each column with the class."""
    return uncertainties(data, data.labels, data.columns)


def uncertainties(data: Binned, x: Codes, columns: NDArray[np.intp]) -> Floats:
    """The SU of `x`, a column or the labels, with each of `columns`."""
    order = np.argsort(x, kind="stable").astype(np.uint32)
    sizes = np.bincount(x)
    ends, rarest_first = np.cumsum(sizes), 1 + np.argsort(sizes[1:], kind="stable")
    lines = _Lines(order[: sizes[MISSING]], order, (ends - sizes)[rarest_first], ends[rarest_first])
    exact = _uncertainties(lines, data.codes, data.totals, data.offsets, columns)
    return np.round(exact / _GRID) * _GRID


@kernel
def _uncertainties(
    x: _Lines, codes: Codes, totals: Counts, offsets: Counts, columns: Counts
) -> Floats:
    result = np.zeros(len(columns))
    for position, column in enumerate(columns):
        y_totals = totals[offsets[column] : offsets[column + 1]]
        if len(y_totals) > 2 and len(x.ends) > 1:  # a single value tells nothing
            scratch = np.zeros((3, len(y_totals)), np.intp)
            result[position] = _uncertainty(x, codes[column], y_totals, scratch)
    return result


@step
def _uncertainty(x: _Lines, y: Codes, totals: Counts, scratch: Counts) -> float:
    """The SU of two variables. `totals` counts the codes of y, and `scratch` is zero.

    A row that lacks x or y is spread over that variable's known values in proportion to their
    counts, and a row that lacks both is spread in proportion to the complete rows.
    """
    line, without_x, counted = scratch[0], scratch[1], scratch[2]
    _tally(without_x, y, x.missing)
    n, only_y = len(y), len(x.missing) - without_x[MISSING]
    only_x = totals[MISSING] - without_x[MISSING]
    complete = n - only_x - only_y - without_x[MISSING]
    if not complete:
        return 0.0
    weight = 1 + without_x[MISSING] / complete
    h_x = h_y = h_xy = 0.0
    for value in range(len(x.ends)):
        rows = x.order[x.starts[value] : x.ends[value]]
        if value < len(x.ends) - 1:
            _tally(line, y, rows)
        else:  # the commonest value has what the others left, which saves reading its rows
            for j in range(len(line)):
                line[j] = totals[j] - without_x[j] - counted[j]
        without_y = line[MISSING]
        share, spread = len(rows) / (complete + only_x), without_y / (complete + only_y)
        h_x += _surprise(weight * (len(rows) - without_y) + share * only_y + without_y, n)
        sparse = len(rows) < len(line) and not (only_y or without_y)
        for k in range(len(rows) if sparse else len(line)):
            j = int(y[rows[k]]) if sparse else k
            if j != MISSING:
                h_xy += _surprise(weight * line[j] + share * without_x[j] + spread * totals[j], n)
            counted[j] += line[j]
            line[j] = 0
    for j in range(1, len(line)):
        gained = without_x[j] + only_x * totals[j] / (complete + only_y)
        h_y += _surprise(weight * (totals[j] - without_x[j]) + gained, n)
    return 2 * (h_x + h_y - h_xy) / (h_x + h_y)


@inline
def _tally(counts: Counts, y: Codes, rows: Codes) -> None:
    for k in range(len(rows)):
        counts[y[rows[k]]] += 1


@inline
def _surprise(count: float, n: int) -> float:
    """One cell's term of an entropy."""
    return -count / n * np.log2(count / n) if count > 0 else 0.0
