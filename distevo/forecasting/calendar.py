"""The regular grid that a series' dates or step numbers lie on."""

import logging
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.errors import InputError

log = logging.getLogger(__name__)

Times = NDArray[Any]
"""Dates as datetime64, or numbers."""
Steps = NDArray[np.intp]
Place = Callable[[int], str]
"""Names a row for a message."""
Unit = Literal["number", "second", "day", "weekday", "month"]

MAX_STEPS_PER_ROW = 10
_JITTER = 0.2
"""A gap may differ from a whole number of steps by this share of one."""
_DAY = 86_400
_MONDAY = np.datetime64("1970-01-05")
_SEASONS = {("day", 1.0): 7, ("day", 7.0): 52, ("weekday", 1.0): 5}
_CYCLES = {"month": (12,), "second": (_DAY, 3600, 60)}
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
            is_weekly = sum(self.gaps) * self.stride > _DAY
            day = _DAY / self.stride * share if not is_weekly else per_day[0] * (len(per_day) == 1)
            lengths = (day, 7 * _DAY / self.stride * share)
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
        return _spell(self.times(np.array([step]))[0])


def _spell(time: Any) -> str:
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


def usual_gap(counts: Values) -> float:
    """The shortest gap that is common: longer ones skip steps, and rare shorter ones are faults."""
    gaps = np.diff(np.unique(counts))
    if len(gaps) == 0:
        return 1.0
    single = gaps[gaps < 1.5 * np.quantile(gaps, 0.2, method="lower")]
    # Fractions such as 1949.083 are rounded, which their mean undoes.
    return float(single.mean() if (gaps % 1).any() else np.quantile(single, 0.5, method="lower"))


def find_unit(times: Times) -> Unit:
    if times.dtype.kind != "M":
        return "number"
    if (times == times[:1].astype("M8[D]")).all():  # A lone date has no gap to go by.
        return "day"
    gap = usual_gap(count_units(times, "second")) / _DAY
    if gap < 0.95 or (gap < 26 and abs(gap - round(gap)) > 0.05):
        return "second"
    days = np.unique(times.astype("M8[D]"))
    gaps = np.diff(days).astype(np.int64)
    if gap >= 26 and ((gaps % round(gap)).any() or np.ptp(_day_of_month(days)) == 0):
        return "month"
    skips_weekends = np.is_busday(days).all() and np.ptp(days) > np.timedelta64(4, "D")
    return "weekday" if round(gap) == 1 and skips_weekends else "day"


def _day_of_month(times: Times) -> Steps:
    return 1 + (times.astype("M8[D]") - times.astype("M8[M]")).astype(np.intp)


def dated(calendar: Calendar, times: Times, steps: Steps) -> Calendar:
    """With the time of day of the last row, and the rule for the day that fits the most rows."""
    if calendar.unit in ("number", "second"):
        return calendar
    days, last = times.astype("M8[D]"), times.max()
    calendar = calendar._replace(clock=int((last - days.max()) / np.timedelta64(1, "s")))
    if calendar.unit != "month":
        return calendar
    usual = int(np.bincount(_day_of_month(days)).argmax())
    rules = [calendar._replace(day=day, roll=None) for day in (31, usual)]
    rules += [calendar._replace(day=31, roll="preceding"), rules[1]._replace(roll="following")]
    return max(rules, key=lambda rule: (rule.times(steps).astype("M8[D]") == days).sum())


def check_kind(times: Times, place: Place, like: Calendar | None) -> None:
    if like is not None and (like.unit == "number") == (times.dtype.kind == "M"):
        needed = "numbers" if like.unit == "number" else "dates"
        raise InputError(f"{place(0)}: the times must be {needed}, as they were in training.")


def fit_calendar(
    times: Times, place: Place, like: Calendar | None = None
) -> tuple[Calendar, Steps]:
    """The grid that starts at the earliest of `times`, and the step of each. Its frequency is
    found, or must be that of `like`."""
    if (absent := np.isnan(times)).any():
        raise InputError(f"{place(int(absent.argmax()))}: the row has no time. Fill it in.")
    check_kind(times, place, like)
    unit = find_unit(times) if like is None else like.unit
    counts = count_units(times, unit)
    calendar = like or Calendar(unit, usual_gap(counts))
    order = np.argsort(times, kind="stable")
    gaps = np.diff(counts[order]) / calendar.stride
    _check_gaps(gaps, calendar, lambda n: f"{place(order[n])}: {_spell(times[order[n]])}")
    steps = np.empty(len(times), np.intp)
    steps[order] = np.r_[0, np.round(gaps).cumsum()]
    # Forecasts go on from the last time, so that one is kept exact.
    calendar = calendar._replace(first=float(counts.max() - calendar.stride * steps.max()))
    if like is None:
        return without_closed(dated(calendar, times, steps), steps)
    if not like.gaps:
        return calendar, steps
    slots = round((calendar.first - like.first) / like.stride) + steps
    steps = like.steps_from(slots)
    if (is_closed := like.slots(steps) != slots).any():
        row = int(is_closed.argmax())
        raise InputError(
            f"{place(row)}: {_spell(times[row])} is at an hour or on a day that training never "
            "had. Delete the row, or train again with it."
        )
    return like.from_step(int(steps.min())), steps - steps.min()


def without_closed(calendar: Calendar, slots: Steps) -> tuple[Calendar, Steps]:
    """A calendar that skips the parts of the week, or of the day, that never have a row, and the
    step of each slot. The first slot must have one."""
    cycles = {"second": (7 * _DAY, _DAY), "day": (7,), "weekday": (5,)}.get(calendar.unit, ())
    present = np.flatnonzero(np.bincount(slots)) if cycles else slots
    for length in (n for cycle in cycles if (n := cycle / calendar.stride) % 1 == 0):
        n_cycles = (present[-1] + 1) // length
        if n_cycles < 2 or len(phases := np.unique(present % int(length))) == length:
            continue
        gaps = np.diff(phases, append=int(length)).tolist()
        if len(gaps) % 7 == 0 and gaps == 7 * gaps[: len(gaps) // 7]:
            gaps = gaps[: len(gaps) // 7]
        skipping = calendar._replace(gaps=tuple(gaps))
        n_open = skipping.steps_from(present[-1:])[0] + 1
        # Rows that are merely often absent would leave some slots empty in every cycle too.
        absence = (1 + n_open - len(present)) / (1 + n_open)
        if length * absence**n_cycles < 0.05:
            return skipping, skipping.steps_from(slots)
    return calendar, slots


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


def _check_gaps(gaps: Values, calendar: Calendar, nth: Place) -> None:
    """`gaps` are in steps, and `nth` names the rows in order of time."""
    if gaps.sum() >= MAX_STEPS_PER_ROW * (len(gaps) + 1):
        widest = int(gaps.argmax())
        raise InputError(
            f"{nth(widest + (2 * widest >= len(gaps)))} is {gaps[widest]:,.0f} {calendar} from its "
            f"neighbour, which puts the series over the limit of {MAX_STEPS_PER_ROW} steps for "
            "each row. Correct the time, or delete the row."
        )
    misses = np.abs(gaps - np.round(gaps))
    if (misses > _JITTER).any():
        raise InputError(
            f"{nth(int((misses > _JITTER).argmax()) + 1)} does not fit the series' {calendar}. "
            "Correct it or, to take the rows as consecutive steps, `drop` the time column."
        )
    if len(gaps) >= 8 and (least := gaps[gaps > 0.5].min(initial=np.inf)) > 1.5:
        problem = "the same time" if np.isinf(least) else f"times at least {least:.0f} steps apart"
        raise InputError(f"{nth(0)} starts rows with {problem}. Give a row for each step.")
    if (rounded := misses > 0.02).any():
        first = nth(int(rounded.argmax()) + 1)
        log.warning("%s is rounded to the series' %s, as are any like it.", first, calendar)
