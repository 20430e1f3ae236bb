"""How a network's output becomes a regression's prediction."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Rows, Table, Values

NO_ANCHOR = -1


class Anchoring(NamedTuple):
    """What a regression's target, and perhaps some of its columns, are measured against."""

    anchor: int = NO_ANCHOR
    """The column that gives each row's offset: an exposure, or a series' last value."""
    columns: tuple[int, ...] = ()
    """The inputs to take relative to the anchor, so that no trend carries them out of range."""
    ratio: bool = False
    """Whether the link is the logarithm, so that the offset multiplies the prediction."""
    fits_logarithms: bool = False
    """Whether a squared error is that of the logarithms, as it is for growth rates."""
    reference: int = NO_ANCHOR
    """The column that the directional loss measures a rise or a fall from, if not from zero."""


class TargetScale(NamedTuple):
    """The score is `origin + scale * output`. It is added to the row's offset or, with `ratio`,
    its exponential multiplies the offset. The prediction is then held between `low` and `high`."""

    origin: float
    scale: float
    anchor: int = NO_ANCHOR
    """The column that holds the offsets."""
    ratio: bool = False
    """Whether the link is the logarithm."""
    fill: float = 0.0
    """The offset of a row whose anchor is missing."""
    low: float = -math.inf
    high: float = math.inf

    @property
    def greatest_score(self) -> float:
        """Under a log link, the score is capped here, so that every prediction is finite."""
        return 700.0 if self.anchor == NO_ANCHOR else 60.0

    def offsets(self, table: Table, rows: Rows) -> Values:
        """In the target's units. Without an anchor they are 0, or 1 under a log link."""
        if self.anchor == NO_ANCHOR:
            return np.full(len(rows), float(self.ratio))
        cells = table.values[self.anchor, rows]
        return np.where(np.isnan(cells), self.fill, cells)

    def to_outputs(self, targets: Values | float, offsets: Values) -> Values:
        return (relative(targets, offsets, self.ratio) - self.origin) / self.scale

    def to_targets(self, outputs: NDArray[Any], offsets: Values) -> Values:
        return self.bounded(self.moved(offsets, self.scores(outputs)))

    def scores(self, outputs: NDArray[Any]) -> Values:
        return self.origin + self.scale * outputs.astype(np.float64)

    def moved(self, offsets: Values, scores: Values) -> Values:
        """The inverse of `relative`."""
        if self.ratio:
            return offsets * np.exp(np.minimum(scores, self.greatest_score))
        return offsets + scores

    def bounded(self, predictions: Values) -> Values:
        return np.minimum(np.maximum(predictions, self.low), self.high)


def relative(values: Values | float, offsets: Values, ratio: bool) -> Values:
    """The difference from the offsets or, with `ratio`, the logarithm of the ratio to them."""
    with np.errstate(all="ignore"):
        return np.log(values / offsets) if ratio else values - offsets


def rounding_of(values: Values, ratio: bool) -> float:
    """How far changes that are really equal, as in 0.1, 0.2, 0.3, may differ in floating point."""
    return float(16 * np.spacing(1.0 if ratio else np.abs(values).max()))
