"""Valid numbers that lie so far from the rest that they are probably marks or slips."""

import logging

import numpy as np

from distevo.reading.column import Column

log = logging.getLogger(__name__)

_MARKS = frozenset(sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10))
"""What surveys and loggers write for a missing value: 99, -99, 999 and so on."""
_LEAST_VALUES, _LEAST_TARGETS = 5, 30
_MARK_DISTANCE = 3
"""In ranges of the other values."""
_OUTLIER_DISTANCE, _MOST_OUTLYING = 30, 0.01
"""A few targets are outliers if they are this many times as far from the median as any other."""


def warn_of_marks(column: Column) -> bool:
    """Of a number that seems to stand for a missing cell. Returns whether there is one."""
    values = column.values
    for mark in _MARKS.intersection([np.fmin.reduce(values), np.fmax.reduce(values)]):
        others = np.unique(values[(values != mark) & ~np.isnan(values)])
        if len(others) >= _LEAST_VALUES and np.abs(others - mark).min() > _MARK_DISTANCE * np.ptp(
            others
        ):
            log.warning(
                "%s: %d is far from its other values, %g to %g. If it marks a missing cell, list "
                "it under `missing`.",
                *(column.place, mark, others[0], others[-1]),
            )
            return True
    return False


def warn_of_outliers(target: Column) -> None:
    """Of a few targets that would decide a fit of the mean by themselves."""
    values = target.values
    distances = np.abs(values - np.nanmedian(values))
    ordered = np.sort(distances[distances > 0])[::-1][: 2 + int(_MOST_OUTLYING * len(values))]
    is_followed_by_gap = ordered[:-1] > _OUTLIER_DISTANCE * ordered[1:]
    if np.count_nonzero(distances > 0) >= _LEAST_TARGETS and is_followed_by_gap.any():
        problem = (
            f"is over {_OUTLIER_DISTANCE} times as far from the median as the other targets, and "
            'will sway the model. Correct it if it is a slip, or set `loss` to "huber".'
        )
        log.warning("%s", target.error(distances >= ordered[:-1][is_followed_by_gap][-1], problem))
