"""What a window's extremes mean: outliers to leave out, and bounds that forecasts must keep."""

from collections.abc import Sequence

import numpy as np

from distevo.data.table import Values
from distevo.forecasting.windows import Marks, by_cycle, central_range, ratio, shifted

_FEWEST_VALUES = 8
_GROSS = 3
"""A gross outlier lies this many widths outside the range of the middle nine tenths."""
_SPIKE = 6
"""A spike leaves both neighbours by this many times the 90th percentile of the steps' changes."""
_FEWEST_TOUCHES = 3
_WHOLES = (100.0, 1.0)
"""The ceilings of percentages and of shares."""


def gross_outliers(values: Values, seasons: Sequence[int] = ()) -> Marks:
    """Values far outside the others' range, unless a neighbour in time or in season is too."""
    low, high = central_range(values, 0.05)
    excess, width = np.maximum(values - high, low - values), high - low
    is_far = excess > _GROSS / 2 * width
    is_outlier = excess > _GROSS * width
    # A yearly peak may move by a week from one year to the next.
    near_seasons = (m + n for m in seasons for n in ((-1, 0, 1) if m > 24 else (0,)))
    for distance in {1, *near_seasons}:
        is_outlier &= ~shifted(is_far, distance, False) & ~shifted(is_far, -distance, False)
    counts = (~np.isnan(values)).sum(axis=0)
    # Among zeros, the other values are all that there is to learn from.
    is_sparse = (low == 0) & ((values == 0).sum(axis=0) > counts / 2)
    is_rare = is_outlier.sum(axis=0) <= 1 + counts // 100
    is_outlier &= ~is_sparse | (np.abs(values) > 10 * _second_largest(values))
    return is_outlier & is_rare & (counts >= _FEWEST_VALUES)


def _second_largest(values: Values) -> Values:
    """Of the magnitudes, or infinity if only one is not zero."""
    second = np.sort(np.nan_to_num(np.abs(values)), axis=0)[max(-2, -len(values))]
    return np.where(second > 0, second, np.inf)


def worst_spike(adjusted: Values) -> Marks:
    """In a series without its seasons, the value that is furthest from both its neighbours, if
    that is far beyond the usual change."""
    rise, fall = adjusted - shifted(adjusted, 1), adjusted - shifted(adjusted, -1)
    height = np.where(rise * fall > 0, np.minimum(np.abs(rise), np.abs(fall)), 0)
    usual = central_range(np.abs(rise), 0.1)[1]
    is_judged = (usual > 1e-9) & ((~np.isnan(rise)).sum(axis=0) >= 3 * _FEWEST_VALUES)
    return (height == height.max(axis=0)) & (height > _SPIKE * usual) & is_judged


def closed_steps(values: Values, seasons: Sequence[int], horizon: int) -> Marks:
    """(steps + horizon, windows): the parts of a cycle that are zero too regularly for chance."""
    steps = np.arange(-len(values), horizon)
    is_closed = np.zeros((len(steps), values.shape[1]), bool)
    for period in seasons if (values == 0).any() else ():
        values = np.where(is_closed[: len(values)], np.nan, values)
        zeros, counts = (by_cycle(a, period).sum(axis=0) for a in (values == 0, ~np.isnan(values)))
        is_open = zeros < counts
        chance = ratio(1 + (zeros * is_open).sum(axis=0), 1 + (counts * is_open).sum(axis=0))
        is_closed |= (~is_open & (counts > 1) & (period * chance**counts < 0.05))[steps % period]
    return is_closed


def natural_bounds(values: Values) -> tuple[Values, Values]:
    """The floor and the ceiling: zero if the values keep to one side of it, an extreme that they
    return to and never pass, or the whole that shares stay close below."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    low, high = np.where(least >= 0, 0, -np.inf), np.where((most <= 0) & (least < 0), 0, np.inf)
    counts = (~np.isnan(values)).cumsum(axis=0)
    for whole in _WHOLES:
        is_near = values > 0.9 * whole
        # A series that has only just risen so far may be on its way through.
        has_stayed = (is_near & (counts <= counts[-1] - _FEWEST_VALUES)).any(axis=0)
        high = np.where((least >= 0) & (most <= whole) & has_stayed, whole, high)
    low = np.where(_is_limit(values, least), least, low)
    return low, np.where(_is_limit(values, most), most, high)


def _is_limit(values: Values, extreme: Values) -> Marks:
    """Whether it was reached on several occasions, and more often than the values next to it: the
    largest of some small counts recurs too, but the counts below it are commoner."""
    is_at, distances = values == extreme, np.abs(values - extreme)
    occasions = (is_at & ~shifted(is_at, 1, False)).sum(axis=0)
    is_next = distances == np.fmin.reduce(np.where(is_at, np.nan, distances))
    return (occasions >= _FEWEST_TOUCHES) & (is_at.sum(axis=0) >= is_next.sum(axis=0))
