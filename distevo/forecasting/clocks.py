"""Daylight saving, which repeats and skips hours of the local clock."""

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.forecasting.calendar import Times


def may_repeat(times: Times) -> NDArray[np.bool_]:
    """Which times are in the hours that clocks go through twice: the night of a weekend, in the
    autumn of either hemisphere."""
    days = times.astype("M8[D]")
    hours, months = (times - days) // np.timedelta64(1, "h"), days.astype("M8[M]").astype(int) % 12
    is_night = ((hours <= 3) | (hours == 23)) & np.is_busday(days, "Thu Fri Sat Sun")
    return is_night & np.isin(months + 1, (3, 4, 9, 10, 11))


def on_steady_clock(local: Times, utc: Times, values: Values) -> tuple[Times, int | None]:
    """Times of day with offsets, by the clock that the values keep to, and for the local one its
    last offset. People follow the local clock over daylight saving, and the sun does not."""
    is_used = ~np.isnat(utc) & ~np.isnan(values)
    offsets = (local - utc)[is_used] // np.timedelta64(1, "s")
    if not len(offsets):
        return utc, None

    def misfit(times: Times) -> tuple[int, float]:
        clocks, at = np.unique((times - times.astype("M8[D]"))[is_used], return_inverse=True)
        profile = np.bincount(at, values[is_used]) / np.bincount(at)
        return len(clocks), float(np.square(values[is_used] - profile[at]).sum())

    changes = np.unique(utc[is_used], return_index=True)[1]
    repeated = local[is_used][changes[1:][np.diff(offsets[changes]) < 0]]
    if np.ptp(offsets) and (misfit(utc) < misfit(local) or not may_repeat(repeated).all()):
        return utc, None
    return local, int(offsets[changes[-1]])
