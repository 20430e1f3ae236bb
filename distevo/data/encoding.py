"""How the columns of a table become a network's inputs, and its output a prediction."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.data.table import Table, Values

NUMERIC = -1
"""The level of an input that reads a numeric column."""
NO_ANCHOR = -1

Scaling = Literal["product", "sigmoid", "standard"]
_RANGES = {"product": (1.0, 2.0), "sigmoid": (0.1, 0.9)}
GREATEST_LOG_RATIO = 60.0


class Anchoring(NamedTuple):
    """Columns to take relative to one of them, so that a trend does not carry them out of range."""

    anchor: int = NO_ANCHOR
    columns: tuple[int, ...] = ()
    ratio: bool = False
    """Whether by the logarithm of the ratio, or by the difference."""


class Encoding(NamedTuple):
    """An entry for each input, which is computed in four steps:

    1. Take the cell in `column`: 1 or 0 as it is `level` or not, unless that is `NUMERIC`.
    2. With an `anchor` column, take `cell - anchor`, or with `ratio`, `ln(cell / anchor)`.
    3. Put `fill` where that is missing or undefined, and clip to the training range [low, high].
    4. Compute `(value - origin) * scale + offset`, and with `log`, the logarithm of that.
    """

    column: NDArray[np.int64]
    level: NDArray[np.int64]
    anchor: NDArray[np.int64]
    ratio: NDArray[np.bool_]
    fill: Values
    low: Values
    high: Values
    origin: Values
    scale: Values
    offset: Values
    log: NDArray[np.bool_]

    def take(self, which: Any) -> "Encoding":
        return Encoding._make(field[which] for field in self)


class TargetScale(NamedTuple):
    """A regression's prediction is `origin + scale * output`. With an `anchor` column, that is
    added to the anchor, or with `ratio`, its exponential multiplies the anchor. `fill` stands for
    a missing anchor."""

    origin: float
    scale: float
    anchor: int = NO_ANCHOR
    ratio: bool = False
    fill: float = 0.0

    def anchors(self, table: Table, rows: NDArray[np.intp]) -> Values:
        if self.anchor == NO_ANCHOR:
            return np.zeros(len(rows))
        cells = table.values[self.anchor, rows]
        return np.where(np.isnan(cells), self.fill, cells)

    def to_outputs(self, targets: Values, anchors: Values) -> Values:
        return (relative(targets, anchors, self.ratio) - self.origin) / self.scale

    def to_targets(self, outputs: NDArray[Any], anchors: Values) -> Values:
        return absolute(self.origin + self.scale * outputs.astype(np.float64), anchors, self.ratio)


def relative(values: Values, anchors: Values, ratio: bool) -> Values:
    with np.errstate(all="ignore"):
        return np.log(values / anchors) if ratio else values - anchors


def absolute(changes: Values, anchors: Values, ratio: bool) -> Values:
    """The inverse of `relative`."""
    if ratio:
        return anchors * np.exp(np.minimum(changes, GREATEST_LOG_RATIO))
    return anchors + changes


def fit_target(
    table: Table, rows: NDArray[np.intp], targets: Values, anchoring: Anchoring
) -> TargetScale:
    """Standardise the `targets` of `rows`."""
    plain = TargetScale(0.0, 1.0, anchoring.anchor, anchoring.ratio, float(targets[-1]))
    values = plain.to_outputs(targets, plain.anchors(table, rows))
    return plain._replace(origin=float(values.mean()), scale=float(values.std()) or 1.0)


def _inputs_of(cells: Values, is_numeric: bool) -> list[tuple[Any, ...]]:
    """For each input that a column gives: its level, fill, low, high, mean and SD."""
    known = cells[np.isfinite(cells)]
    if len(known) == 0 or (low := known.min()) == (high := known.max()):
        return []
    if is_numeric:
        mean = known.sum() / len(known)
        spread = (high - low) * math.sqrt(
            np.square((known - mean) / (high - low)).sum() / len(known)
        )
        return [(NUMERIC, mean, low, high, mean, spread)]
    shares = np.bincount(known.astype(np.intp)) / len(known)
    levels, mode = np.flatnonzero(shares), shares.argmax()
    if len(levels) == 2:  # one indicator says it all
        levels = levels[levels != mode]
    # An indicator keeps its size: standardised, a rare one would dwarf the other inputs.
    return [(level, level == mode, 0, 1, shares[level], 1) for level in levels]


def fit_encoding(
    table: Table,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    scaling: Scaling,
    anchoring: Anchoring = Anchoring(),  # noqa: B008, it is immutable
) -> Encoding:
    """Encode `columns` from what `rows` hold. One that does not vary there gives no input."""
    inputs: list[tuple[Any, ...]] = []
    for column in columns:
        cells, anchor = table.values[column, rows], NO_ANCHOR
        if column in anchoring.columns:
            anchor = anchoring.anchor
            cells = relative(cells, table.values[anchor, rows], anchoring.ratio)
        inputs += [
            (column, anchor, *rest) for rest in _inputs_of(cells, table.levels[column] is None)
        ]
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
    return Encoding(column, level, anchor, ratio, fill, low, high, origin, scale, offset, log)


@kernel
def encode(encoding: Encoding, values: Values, rows: NDArray[np.intp], tiles: NDArray[Any]) -> None:
    """Write the inputs of `rows` into `tiles`, of shape (tiles, inputs, rows in a tile)."""
    width = tiles.shape[2]
    for index in range(len(encoding.column)):
        column, level, anchor = (
            encoding.column[index],
            encoding.level[index],
            encoding.anchor[index],
        )
        fill, low, high = encoding.fill[index], encoding.low[index], encoding.high[index]
        origin, scale, offset = (
            encoding.origin[index],
            encoding.scale[index],
            encoding.offset[index],
        )
        ratio, log = encoding.ratio[index], encoding.log[index]
        for tile in range(len(tiles)):
            for lane in range(min(width, len(rows) - tile * width)):
                row = rows[tile * width + lane]
                value = values[column, row]
                if anchor != NO_ANCHOR:
                    base = values[anchor, row]
                    value = np.log(value / base) if ratio else value - base
                if math.isnan(value):
                    value = fill
                elif level != NUMERIC:
                    value = np.float64(value == level)
                value = (min(max(value, low), high) - origin) * scale + offset
                tiles[tile, index, lane] = math.log(value) if log else value
