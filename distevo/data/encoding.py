"""How the columns of a table become a network's inputs."""

import math
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Flags, Int8s, Int64s, Reals
from distevo.compiled import inline, kernel, step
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

PLAIN, ABOVE, BELOW, STEP, POWER, CENTRED = range(6)
"""The shapes of an input: v itself, max(v - knot, 0), max(knot - v, 0), 1 if v > knot and else 0,
v to the power `knot`, and v - knot."""
SLOPES = ABOVE, BELOW, CENTRED
"""The shapes that may level off within the training range, which is then part of the shape."""

_SIMPLE_SIZES = [1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6]
SIMPLE_EXPONENTS = np.r_[0, _SIMPLE_SIZES, np.negative(_SIMPLE_SIZES)]
"""Those that laws have."""

_TILES_AT_ONCE = 16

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
    if shape == CENTRED:
        return value - knot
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


@step
def _read_cells(encoding: Encoding, index: int, values: Values, rows: Rows, cells: Values) -> None:
    """Steps 1 to 3."""
    column, anchor = values[encoding.column[index]], encoding.anchor[index]
    level, fill = encoding.level[index], encoding.fill[index]
    for at in range(len(rows)):
        cells[at] = column[np.uintp(rows[at])]
    if anchor != NO_ANCHOR:
        for at in range(len(rows)):
            base = values[anchor, rows[at]]
            cells[at] = np.log(cells[at] / base) if encoding.ratio[index] else cells[at] - base
    for at in range(len(rows)):
        value = cells[at]
        known = value if level == NUMERIC else np.float64((level != MISSING) & (value == level))
        cells[at] = fill if math.isnan(value) else known


@step
def _clip(encoding: Encoding, index: int, cells: Values, was_clipped: NDArray[np.bool_]) -> None:
    """Step 4."""
    low, high, shape = encoding.low[index], encoding.high[index], encoding.shape[index]
    pole = encoding.origin[index] - encoding.offset[index] / encoding.scale[index]
    least = _least_usable(shape, encoding.knot[index], pole if encoding.log[index] else np.nan)
    least, most = (low, high) if encoding.clip[index] else (least, HUGE)
    is_range = shape not in SLOPES
    for at in range(len(cells)):
        value = cells[at]
        is_usable, held = (least < value) & (value < most), min(max(value, low), high)
        was_clipped[at] |= is_range & (not is_usable) & (held != value)
        cells[at] = value if is_usable else held


@step
def _shape(encoding: Encoding, index: int, cells: Values, products: Values) -> None:
    """Step 5. `products` are kept for the next entry."""
    shape, knot, times = encoding.shape[index], encoding.knot[index], encoding.times[index]
    # Unless the compiler can see that a loop has no power, it raises every row to one.
    if shape == POWER:
        for at in range(len(cells)):
            cells[at] = _shaped(POWER, knot, cells[at])
    elif shape == CENTRED:
        for at in range(len(cells)):
            cells[at] = _shaped(CENTRED, knot, cells[at])
    elif shape != PLAIN:
        for at in range(len(cells)):
            cells[at] = _shaped(min(shape, STEP), knot, cells[at])
    is_factor = index + 1 < len(encoding.times) and encoding.times[index + 1]
    if shape != PLAIN or times or is_factor:
        # A product must not overflow, or vanish under a logarithm.
        least = 1 / HUGE if encoding.log[index] else -HUGE
        for at in range(len(cells)):
            value = cells[at] * products[at] if times else cells[at]
            cells[at] = products[at] = min(max(value, least), HUGE)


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
    the rows that were clipped. The last row is repeated to fill the last tile.

    Each step is a loop of its own over a block of rows, so that the compiler can vectorise it."""
    width = tiles.shape[2]
    block = _TILES_AT_ONCE * width
    buffer, products = np.empty(block), np.empty(block)
    for start in range(0, len(rows), block):
        some, marks = rows[start : start + block], was_clipped[start : start + block]
        cells, n_tiles = buffer[: len(some)], -(-len(some) // width)
        for index in range(len(encoding.column)):
            _read_cells(encoding, index, values, some, cells)
            _clip(encoding, index, cells, marks)
            _shape(encoding, index, cells, products)
            origin, scale = encoding.origin[index], encoding.scale[index]
            offset = encoding.offset[index]
            for at in range(len(cells)):
                cells[at] = (cells[at] - origin) * scale + offset
            if encoding.log[index] and takes_logs:
                for at in range(len(cells)):
                    cells[at] = math.log(cells[at])
            for at in range(len(cells), n_tiles * width):
                buffer[at] = buffer[at - 1]
            for tile in range(n_tiles):
                lanes, source = tiles[start // width + tile, index], buffer[tile * width :]
                for lane in range(width):
                    lanes[lane] = source[lane]
