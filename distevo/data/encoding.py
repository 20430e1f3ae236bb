"""How the columns of a table become a network's inputs."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Flags, Int64s, Reals
from distevo.compiled import kernel
from distevo.data import weighted
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, Anchoring, relative

NUMERIC = -1
"""The level of an input that reads a numeric column."""
MISSING = -2
"""The level of an input that is 1 where its column's cell is missing."""
HUGE = 1e100
"""A greater value could overflow a weighted sum, and so is clipped like an infinite one."""

Scaling = Literal["product", "sigmoid", "standard"]
_RANGES = {"product": (1.0, 2.0), "sigmoid": (0.1, 0.9)}


class Encoding(NamedTuple):
    """An entry for each input, which is computed in five steps:

    1. Take the cell in `column`. Unless `level` is `NUMERIC`, take 1 if it is that level, else 0.
    2. With an `anchor` column, take `cell - anchor`, or with `ratio`, `ln(cell / anchor)`.
    3. Put `fill` where that is missing or undefined.
    4. Clip it to the training range [low, high] if `clip` is set, if it is `HUGE`, or if the next
       step has no logarithm for it.
    5. Compute `(value - origin) * scale + offset`, and with `log`, the logarithm of that.
    """

    column: Int64s
    level: Int64s
    anchor: Int64s
    ratio: Flags
    fill: Reals
    low: Reals
    high: Reals
    origin: Reals
    scale: Reals
    offset: Reals
    log: Flags
    clip: Flags = np.zeros(0, bool)

    def take(self, which: Any) -> "Encoding":
        return Encoding._make(field[which] for field in self)


class _Input(NamedTuple):
    level: int
    fill: float
    low: float
    high: float
    mean: float
    spread: float


def _indicator(level: int, share: float, if_missing: bool) -> _Input:
    # An indicator keeps its size: standardised, a rare one would dwarf the other inputs.
    return _Input(level, if_missing, 0, 1, share, 1)


def _numeric_inputs(cells: Values, weights: Values) -> list[_Input]:
    inputs, is_known = [], np.isfinite(cells)
    known, shares = cells[is_known], weights[is_known]
    if len(known) and (low := known.min()) < (high := known.max()):
        mean = weighted.mean(known, shares)
        inputs.append(_Input(NUMERIC, mean, low, high, mean, weighted.std(known, shares)))
    if len(known) and (is_missing := np.isnan(cells)).any():
        inputs.append(_indicator(MISSING, weighted.mean(is_missing * 1.0, weights), True))
    return inputs


def _nominal_inputs(cells: Values, weights: Values) -> list[_Input]:
    """A missing cell is a category if training has one, and else counts as the commonest."""
    is_missing = np.isnan(cells)
    totals = np.bincount(cells[~is_missing].astype(np.intp), weights[~is_missing])
    shares = {int(level): totals[level] / weights.sum() for level in np.flatnonzero(totals)}
    if is_missing.any():
        shares[MISSING] = weighted.mean(is_missing * 1.0, weights)
    if len(shares) < 2:
        return []
    usual = MISSING if MISSING in shares else max(shares, key=shares.__getitem__)
    if len(shares) == 2:  # One indicator tells two categories apart.
        del shares[usual]
    return [_indicator(level, share, level == usual) for level, share in shares.items()]


def fit_encoding(
    table: Table,
    rows: Rows,
    weights: Values,
    columns: Rows,
    scaling: Scaling,
    anchoring: Anchoring = Anchoring(),  # noqa: B008, it is immutable
) -> Encoding:
    """Encode `columns` from what `rows` hold. One that does not vary there gives no input.

    The papers' scalings map the training range to a fixed one, and so clip to it.
    """
    inputs: list[tuple[Any, ...]] = []
    for column in columns:
        cells, anchor = table.values[column, rows], NO_ANCHOR
        if column in anchoring.columns:
            anchor = anchoring.anchor
            cells = relative(cells, table.values[anchor, rows], anchoring.ratio)
        inputs_of = _numeric_inputs if table.levels[column] is None else _nominal_inputs
        inputs += [(column, anchor, *entry) for entry in inputs_of(cells, weights)]
    fields = np.array(inputs, np.float64).reshape(-1, 8).T.copy()
    column, anchor, level = fields[:3].astype(np.int64)
    fill, low, high, mean, spread = fields[3:]
    if scaling == "standard":
        origin, scale, start = mean, 1 / spread, 0.0
    else:
        start, end = _RANGES[scaling]
        origin, scale = low, (end - start) / (high - low)
    ratio = (anchor != NO_ANCHOR) & anchoring.ratio
    offset, log = np.full(len(inputs), start), np.full(len(inputs), scaling == "product")
    clip = (level == NUMERIC) & (scaling != "standard")
    return Encoding(column, level, anchor, ratio, fill, low, high, origin, scale, offset, log, clip)


@kernel
def encode(
    encoding: Encoding,
    values: Values,
    rows: Rows,
    takes_logs: bool,
    tiles: NDArray[Any],
    was_clipped: NDArray[np.bool_],
) -> None:
    """Write the inputs of `rows` into `tiles`, of shape (tiles, inputs, rows in a tile), and mark
    the rows that were clipped. The last row is repeated to fill the last tile."""
    width = tiles.shape[2]
    for index in range(len(encoding.column)):
        column, level = encoding.column[index], encoding.level[index]
        anchor, ratio = encoding.anchor[index], encoding.ratio[index]
        fill, low, high = encoding.fill[index], encoding.low[index], encoding.high[index]
        origin, scale = encoding.origin[index], encoding.scale[index]
        offset, log = encoding.offset[index], encoding.log[index]
        least, most = origin - offset / scale if log else -HUGE, HUGE
        if encoding.clip[index]:
            least, most = low, high
        for tile in range(len(tiles)):
            n_lanes = min(width, len(rows) - tile * width)
            for lane in range(n_lanes):
                row = rows[tile * width + lane]
                value = values[column, row]
                if anchor != NO_ANCHOR:
                    base = values[anchor, row]
                    value = np.log(value / base) if ratio else value - base
                if math.isnan(value):
                    value = fill
                elif level != NUMERIC:
                    value = np.float64(level != MISSING and value == level)
                if not least < value < most:
                    was_clipped[tile * width + lane] |= not low <= value <= high
                    value = min(max(value, low), high)
                value = (value - origin) * scale + offset
                tiles[tile, index, lane] = math.log(value) if log and takes_logs else value
            for lane in range(n_lanes, width):
                tiles[tile, index, lane] = tiles[tile, index, n_lanes - 1]
