"""The regular grid that a series' dates or step numbers lie on."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values

Times = NDArray[Any]
"""Dates as datetime64, or numbers."""
Steps = NDArray[np.intp]
Unit = Literal["number", "second", "day", "weekday", "month"]

DAY = 86_400
_MONDAY = np.datetime64("1970-01-05")
_SEASONS = {("day", 1.0): 7, ("day", 7.0): 52, ("weekday", 1.0): 5}
_CYCLES = {"month": (12,), "second": (DAY, 3600, 60)}
_LONGEST_SEASON = 400
_LONGEST_CYCLE = 2100
"""In steps. A week of five minutes has 2,016."""
_YEAR = 365.25


class Calendar(NamedTuple):
    """Slot `k` is `first + k * stride` units after 1970 began. Each slot is a step, unless it is
    always closed. By default, steps count from 1."""

    unit: Unit = "number"
    stride: float = 1
    first: float = 1
    day: int = 1
    """Of the month, if that is the unit. 31 is the last in any month."""
    roll: Literal["following", "preceding"] | None = None
    """Where that day moves if it falls on a weekend."""
    clock: int = 0
    """Seconds after midnight, if the unit is a day or longer."""
    is_utc: bool = False
    day_first: bool | None = None
    """How its file wrote dates, which a short later file may not show."""
    gaps: tuple[int, ...] = ()
    """If some hours or days are closed: the slots from each step to the next, over and over."""
    offset: int | None = None
    """If the steps follow a local clock: the seconds that it is ahead of UTC at the last one."""

    def __str__(self) -> str:
        unit = "" if self.unit == "number" else f" {self.unit}{'s' * (self.stride != 1)}"
        return f"steps of {self.stride:g}{unit}"

    @property
    def season(self) -> int | None:
        """Steps in the year, week, day, hour or minute that such data usually repeat with."""
        if self.gaps:
            return next(iter(self.seasons), None)
        if self.unit == "number" and 1600 < self.first < 2200:  # These are years, like 1949.083.
            return next((n for n in (4, 12) if abs(n * self.stride - 1) < 0.01), None)
        lengths = (cycle / self.stride for cycle in _CYCLES.get(self.unit, ()))
        whole = (int(n) for n in lengths if 2 <= n <= _LONGEST_SEASON and n.is_integer())
        return next(whole, _SEASONS.get((self.unit, self.stride)))

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in each cycle that such data may repeat with, shortest first."""
        found = [] if self.gaps else [self.season or 0]
        share = len(self.gaps) / sum(self.gaps) if self.gaps else 1
        if self.unit == "second":
            days = self.times(np.arange(len(self.gaps))).astype("M8[D]").astype(np.int64) % 7
            per_day = np.unique(np.unique(days, return_counts=True)[1])
            is_weekly = sum(self.gaps) * self.stride > DAY
            day = DAY / self.stride * share if not is_weekly else per_day[0] * (len(per_day) == 1)
            lengths = (day, 7 * DAY / self.stride * share)
            found += [round(n) for n in lengths if abs(n - round(n)) < 1e-6]
        elif self.unit in ("day", "weekday"):
            year = _YEAR * (5 / 7 if self.unit == "weekday" else 1) / self.stride
            found += [len(self.gaps), round(year * share)]
        return tuple(sorted({n for n in found if 2 <= n <= _LONGEST_CYCLE}))

    def slots(self, steps: Any) -> Any:
        if not self.gaps:
            return steps
        cycles, places = np.divmod(steps, len(self.gaps))
        return cycles * sum(self.gaps) + np.cumsum([0, *self.gaps])[places]

    def steps_from(self, slots: Steps) -> Steps:
        """The step at each slot or, if that is closed, the next."""
        if not self.gaps:
            return slots
        cycles, places = np.divmod(slots, sum(self.gaps))
        return cycles * len(self.gaps) + np.cumsum([0, *self.gaps]).searchsorted(places)

    def from_step(self, step: int) -> "Calendar":
        turn = step % (len(self.gaps) or 1)
        first = self.first + int(self.slots(step)) * self.stride
        return self._replace(first=first, gaps=self.gaps[turn:] + self.gaps[:turn])

    def step_of(self, other: "Calendar") -> int:
        """The step at which another calendar of the same grid starts."""
        return int(self.steps_from(np.array([round((other.first - self.first) / self.stride)]))[0])

    def times(self, steps: Steps, shifts: Values | float = 0.0) -> Times:
        """`shifts` are in units."""
        counts = self.first + shifts + self.stride * self.slots(steps)
        whole = np.round(counts).astype(np.int64)
        if self.unit == "number":
            return (
                whole if self.stride % 1 == 0 and (counts == whole).all() else np.round(counts, 9)
            )
        if self.unit == "second":
            return np.round(1000 * counts).astype("M8[ms]")
        if self.unit == "month":
            start, following = ((whole + n).astype("M8[M]").astype("M8[D]") for n in (0, 1))
            days = np.minimum(start + self.day, following) - 1
            days = np.busday_offset(days, 0, self.roll) if self.roll else days
        else:
            days = whole.astype("M8[D]") if self.unit == "day" else np.busday_offset(_MONDAY, whole)
        return days + np.timedelta64(self.clock, "s")

    def name(self, step: int) -> str:
        return spell(self.times(np.array([step]))[0])


def spell(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto")).replace("T", " ")
    return f"{time:.12g}"


def count_units(times: Times, unit: Unit) -> Values:
    if unit == "weekday":  # a weekend lies halfway between two of them, and so off the grid
        days = times.astype("M8[D]")
        return np.busday_count(_MONDAY, np.busday_offset(days, 0, "following")) - (
            ~np.is_busday(days) / 2
        )
    if unit == "second":
        return times.astype("M8[ms]").astype(np.int64) / 1000
    return times.astype({"number": "f8", "day": "M8[D]", "month": "M8[M]"}[unit]).astype("f8")
