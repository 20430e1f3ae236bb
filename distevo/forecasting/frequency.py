"""Which calendar some times lie on, and the step of each."""

import logging
from collections.abc import Callable

import numpy as np

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.forecasting.calendar import DAY, Calendar, Steps, Times, Unit, count_units, spell

log = logging.getLogger(__name__)

Place = Callable[[int], str]
"""Names a row for a message."""

MAX_STEPS_PER_ROW = 10
_JITTER = 0.2
"""A gap may differ from a whole number of steps by this share of one."""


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
    gap = usual_gap(count_units(times, "second")) / DAY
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
    _check_gaps(gaps, calendar, lambda n: f"{place(order[n])}: {spell(times[order[n]])}")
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
            f"{place(row)}: {spell(times[row])} is at an hour or on a day that training never "
            "had. Delete the row, or train again with it."
        )
    return like.from_step(int(steps.min())), steps - steps.min()


def without_closed(calendar: Calendar, slots: Steps) -> tuple[Calendar, Steps]:
    """A calendar that skips the parts of the week, or of the day, that never have a row, and the
    step of each slot. The first slot must have one."""
    cycles = {"second": (7 * DAY, DAY), "day": (7,), "weekday": (5,)}.get(calendar.unit, ())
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
