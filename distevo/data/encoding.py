"""How the columns of a table become a network's inputs."""

import math
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Flags, Int8s, Int64s, Reals
from distevo.compiled import inline, kernel
from distevo.data import weighted
from distevo.data.table import Rows, Table, Values
from distevo.data.target import NO_ANCHOR, Anchoring, relative
from distevo.data.target import TargetScale as TargetScale  # Pickles of 0.1.0 look for it here.

NUMERIC = -1
"""The level of an input that reads a numeric column."""
MISSING = -2
"""The level of an input that is 1 where its column's cell is missing."""
HUGE = 1e100
"""A greater value could overflow a weighted sum, and so is clipped like an infinite one."""

PLAIN, ABOVE, BELOW, STEP, POWER = range(5)
"""The shapes of an input: v itself, max(v - knot, 0), max(knot - v, 0), 1 if v > knot and else 0,
and v to the power `knot`."""

_SIMPLE_SIZES = [1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6]
SIMPLE_EXPONENTS = np.r_[0, _SIMPLE_SIZES, np.negative(_SIMPLE_SIZES)]
"""Those that laws have."""

Scaling = Literal["product", "sigmoid", "standard"]
_RANGES = {"product": (1.0, 2.0), "sigmoid": (0.1, 0.9)}


class Encoding(NamedTuple):
    """An entry for each input, which is computed in six steps:

    1. Take the cell in `column`. Unless `level` is `NUMERIC`, take 1 if it is that level, else 0.
    2. With an `anchor` column, take `cell - anchor`, or with `ratio`, `ln(cell / anchor)`.
    3. Put `fill` where that is missing or undefined.
    4. Clip it to the training range [low, high] if `clip` is set, if it is `HUGE`, or if it has no
       logarithm or power that a later step needs.
    5. Give it its `shape`. With `times`, multiply it by what the entry before had here.
    6. Compute `(value - origin) * scale + offset`, and with `log`, the logarithm of that.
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
    shape: Int8s = np.zeros(0, np.int8)
    knot: Reals = np.zeros(0)
    times: Flags = np.zeros(0, bool)

    @property
    def is_term(self) -> NDArray[np.bool_]:
        """Which entries have a shape or are part of a product."""
        return (self.shape != PLAIN) | self.times | np.r_[self.times[1:], False][: len(self.times)]

    @property
    def knots(self) -> NDArray[np.bool_]:
        """(inputs, knots): which fitted knots and exponents each input has. A simple exponent is
        not fitted."""
        has_one = (self.shape != PLAIN) & ~(
            (self.shape == POWER) & np.isin(self.knot, SIMPLE_EXPONENTS)
        )
        keys = np.column_stack([self.column, self.shape == POWER, self.knot])[has_one]
        distinct, which = np.unique(keys, axis=0, return_inverse=True)
        own = np.zeros((len(self.column), len(distinct)), bool)
        own[has_one, which.ravel()] = True
        for index in np.flatnonzero(self.times):
            own[index] |= own[index - 1]
        return own

    @property
    def column_sets(self) -> list[tuple[int, ...]]:
        """The columns of each entry, in order: its own, and those of its other factors."""
        sets: list[tuple[int, ...]] = []
        for column, times in zip(self.column.tolist(), self.times, strict=True):
            sets.append(tuple(sorted({column, *(sets[-1] if times else ())})))
        return sets

    def with_factors(self, used: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Marks of some entries, along the last axis, spread to those that they are products of."""
        used = used.copy()
        for index in np.flatnonzero(self.times)[::-1]:
            used[..., index - 1] |= used[..., index]
        return used

    def take(self, which: Any) -> "Encoding":
        return Encoding._make(field[which] for field in self)


def simple_fraction(exponent: float) -> Fraction | None:
    return Fraction(exponent).limit_denominator(4) if exponent in SIMPLE_EXPONENTS else None


def join_encodings(*encodings: Encoding) -> Encoding:
    return Encoding._make(map(np.concatenate, zip(*encodings, strict=True)))


def shaped(shape: int, knot: float, value: Any) -> Any:
    """It serves numbers and arrays, in NumPy and in Numba."""
    if shape == ABOVE:
        return np.maximum(value - knot, 0.0)
    if shape == BELOW:
        return np.maximum(knot - value, 0.0)
    if shape == STEP:
        return (value > knot) * 1.0
    return value**knot if shape == POWER else value


def least_usable(shape: int, knot: float, log_pole: float) -> float:
    """At or below this an entry's value is clipped. `log_pole` is NaN without a logarithm."""
    if shape == POWER:
        return 0.0 if knot < 0 or knot % 1 else -HUGE
    return -HUGE if math.isnan(log_pole) else log_pole


_shaped, _least_usable = inline(shaped), inline(least_usable)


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
    plain = np.zeros(len(inputs), np.int8), np.zeros(len(inputs)), np.zeros(len(inputs), bool)
    return Encoding(
        column, level, anchor, ratio, fill, low, high, origin, scale, offset, log, clip, *plain
    )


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
    products, values_of_tile = np.empty(len(rows)), np.empty(width)
    for index in range(len(encoding.column)):
        column, level = encoding.column[index], encoding.level[index]
        anchor, ratio = encoding.anchor[index], encoding.ratio[index]
        fill, low, high = encoding.fill[index], encoding.low[index], encoding.high[index]
        origin, scale = encoding.origin[index], encoding.scale[index]
        offset, log = encoding.offset[index], encoding.log[index]
        shape, knot, times = encoding.shape[index], encoding.knot[index], encoding.times[index]
        is_factor = index + 1 < len(encoding.times) and encoding.times[index + 1]
        least, most = _least_usable(shape, knot, origin - offset / scale if log else np.nan), HUGE
        if encoding.clip[index]:
            least, most = low, high
        # Where a hinge levels off is part of its shape, and may lie within the training range.
        is_range = shape not in (ABOVE, BELOW)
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
                    was_clipped[tile * width + lane] |= is_range and not low <= value <= high
                    value = min(max(value, low), high)
                if shape != PLAIN or times or is_factor:
                    value = _shaped(shape, knot, value)
                    value = value * products[tile * width + lane] if times else value
                    # A product must not overflow, or vanish under a logarithm.
                    value = min(max(value, 1 / HUGE if log else -HUGE), HUGE)
                    products[tile * width + lane] = value
                values_of_tile[lane] = (value - origin) * scale + offset
            # Within the loop above, the compiler would take every logarithm, wanted or not.
            if log and takes_logs:
                for lane in range(n_lanes):
                    values_of_tile[lane] = math.log(values_of_tile[lane])
            for lane in range(n_lanes):
                tiles[tile, index, lane] = values_of_tile[lane]
            for lane in range(n_lanes, width):
                tiles[tile, index, lane] = tiles[tile, index, n_lanes - 1]
