"""Each row of a long table in its series, and at its step. What is wrong with one series fails
no other."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distevo.data.spelling import listing
from distevo.data.table import Rows, Table, Values
from distevo.errors import InputError
from distevo.forecasting import frequency
from distevo.forecasting.calendar import Calendar, Steps, Times, count_units
from distevo.forecasting.frequency import MAX_STEPS_PER_ROW, Place
from distevo.forecasting.panel import SEPARATOR, printed

log = logging.getLogger(__name__)

_MOST_CLASHES = 0.2
"""If more of the rows have the time of another in their series, the series are misnamed."""
_HARMLESS_GAP = 100


class Keys(NamedTuple):
    by: tuple[str, ...]
    member: Rows
    """Each row's series."""
    names: NDArray[np.bytes_]
    """In sorted order, so that the order of the rows changes no result."""
    places: Rows
    """The order in which they first appear."""

    @classmethod
    def of(cls, by: Sequence[str], columns: Sequence[tuple[NDArray[Any], Sequence[str]]]) -> "Keys":
        """Each column is given as its rows' positions among its words."""
        member, cells = np.zeros(len(columns[0][0]), np.intp), [np.zeros(1, np.intp)]
        for codes, words in columns:
            member, pairs = pd.factorize(member * len(words) + codes)
            cells = [*(each[pairs // len(words)] for each in cells), pairs % len(words)]
        spelt = (np.array(w, object)[c] for c, (_, w) in zip(cells[1:], columns, strict=True))
        names = np.array([SEPARATOR.join(row).encode() for row in zip(*spelt, strict=True)])
        names, places, ranks = np.unique(names, return_index=True, return_inverse=True)
        return cls(tuple(by), ranks[member], names, places)


class Placed(NamedTuple):
    """Rows in order of series and step, no two alike in both."""

    member: Rows
    step: Steps
    values: Values
    row: Rows
    """Each one's row in the table, or -1 if it comes from a stored series."""

    def take(self, which: Any) -> "Placed":
        return Placed._make(field[..., which] for field in self)


class Source(NamedTuple):
    name: str
    place: Place
    keys: Keys

    def warn(self, members: Rows, problem: str) -> None:
        if len(distinct := np.unique(members)):
            names = [*map(printed, self.keys.names[distinct[:4]])]
            others = f" and {len(distinct) - len(names):,} more" * (len(distinct) > len(names))
            log.warning("%s: in the series %s%s, %s.", self.name, listing(names), others, problem)


def _usual_calendar(member: Rows, rank: Rows, distinct: Times) -> Calendar:
    """The frequency that most series have. The rows are in order of series and time."""
    seconds = count_units(distinct, "second" if distinct.dtype.kind == "M" else "number")
    gaps, least = np.diff(seconds[rank]), np.full(member[-1] + 1, np.inf)
    is_within = (np.diff(member) == 0) & (gaps > 0)
    np.minimum.at(least, member[1:][is_within], gaps[is_within])
    sample = distinct
    if np.isfinite(least).any():
        usual = np.quantile(least[np.isfinite(least)], 0.5, method="lower")
        is_usual = np.abs(least / usual - 1) < 0.15
        # Together they show weekends that one may lack, unless they fall on different days.
        sample = distinct[np.unique(rank[is_usual[member]])]
        if frequency.usual_gap(seconds[distinct.searchsorted(sample)]) < 0.85 * usual:
            sample = distinct[rank[member == (np.bincount(member) * is_usual).argmax()]]
    counts = count_units(sample, unit := frequency.find_unit(sample))
    calendar = Calendar(unit, frequency.usual_gap(counts), float(counts.min()))
    steps = np.round((counts - calendar.first) / calendar.stride).astype(np.intp)
    return frequency.dated(calendar, sample, steps)


def place_rows(
    rows: Table, times: Times | None, source: Source, like: Calendar | None
) -> tuple[Placed, Calendar, Values]:
    """The rows on a calendar, and how far each series lies off it."""
    member = source.keys.member
    if times is None:
        times = 1.0 + pd.Series(member).groupby(member).cumcount().to_numpy()
    frequency.check_kind(times, source.place, like)
    rank, distinct = pd.factorize(times, sort=True)
    source.warn(member[rank < 0], "rows with no time were left out")
    if not len(row := np.flatnonzero(rank >= 0)):
        raise InputError(f"{source.name}: no row has a time. Fill them in.")
    row = row[np.argsort((member * len(distinct) + rank)[row], kind="stable")]
    member, rank = member[row], rank[row]
    calendar = like or _usual_calendar(member, rank, distinct)
    slots = (count_units(distinct, calendar.unit)[rank] - calendar.first) / calendar.stride

    # A series' weeks may end on another day than the others' do. Its middle row says which.
    sizes = np.bincount(member, minlength=len(source.keys.names))
    middles = slots[np.minimum(sizes.cumsum() - (sizes + 1) // 2, len(slots) - 1)]
    shifts = np.round((middles - np.round(middles)) * calendar.stride, 6)
    shifts *= (np.abs(shifts) > 0.02 * calendar.stride) & (calendar.unit != "weekday")
    slots -= shifts[member] / calendar.stride
    steps = np.round(slots).astype(np.intp)
    source.warn(member[np.abs(slots - steps) > 0.2], f"times were rounded to the {calendar}")
    is_kept = _in_main_stretch(member, steps, np.bincount(rank)[rank] == 1)
    source.warn(member[~is_kept], "rows whose times lie far from the others' were left out")
    placed = Placed(member, steps, rows.values[:, row], row).take(is_kept)
    if like is None:
        calendar = calendar.from_step(least := int(placed.step.min()))
        calendar, steps = frequency.without_closed(calendar, placed.step - least)
    else:
        is_open = like.slots(steps := like.steps_from(placed.step)) == placed.step
        source.warn(placed.member[~is_open], "rows at times that training never had were left out")
        placed, steps = placed.take(is_open), steps[is_open]
    return _without_repeats(placed._replace(step=steps), calendar, source), calendar, shifts


def _in_main_stretch(member: Rows, steps: Steps, is_lone: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A mistyped year puts a row far from its series, often at a time that no other row has."""
    sizes, is_same = np.bincount(member)[member[1:]], np.diff(member) == 0
    limits = np.where(is_lone[1:] != is_lone[:-1], 1, MAX_STEPS_PER_ROW) * sizes + _HARMLESS_GAP
    if not (is_cut := is_same & (np.diff(steps) > limits)).any():
        return np.ones(len(member), bool)
    stretch = np.r_[0, np.cumsum(is_cut | ~is_same)]
    scores = (np.bincount(stretch) + np.linspace(0, 0.5, stretch[-1] + 1))[stretch]
    best = np.zeros(member[-1] + 1)
    np.maximum.at(best, member, scores)
    return scores == best[member]


def _without_repeats(placed: Placed, calendar: Calendar, source: Source) -> Placed:
    repeats = 1 + np.flatnonzero((np.diff(placed.member) == 0) & (np.diff(placed.step) == 0))
    if not len(repeats):
        return placed
    earlier, later = placed.values[:, repeats - 1], placed.values[:, repeats]
    clashes = repeats[~np.isclose(earlier, later, 0, 0, equal_nan=True).all(axis=0)]
    n_clashing = len(np.unique(placed.member[clashes]))
    if len(clashes) > _MOST_CLASHES * len(placed.row) and 2 * n_clashing > len(source.keys.names):
        first, second = (source.place(int(placed.row[clashes[0] - n])) for n in (1, 0))
        raise InputError(
            f"{second}: its series already has other values for "
            f"{calendar.name(placed.step[clashes[0]])}, at {first}, and {len(clashes):,} rows are "
            "like that. Add a column that tells them apart to `by`."
        )
    source.warn(placed.member[repeats], "only the first row for each time was kept")
    return placed.take(np.delete(np.arange(len(placed.row)), repeats))
