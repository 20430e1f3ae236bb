"""From the rows of a long table to a panel. What is wrong with one series fails no other."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distevo.data.limits import check_size
from distevo.data.spelling import listing
from distevo.data.table import Rows, Table, Values
from distevo.errors import InputError
from distevo.forecasting import calendar as calendars
from distevo.forecasting.calendar import MAX_STEPS_PER_ROW, Calendar, Place, Steps, Times
from distevo.forecasting.lagging import (
    add_noise,
    check_not_empty,
    gap_advice,
    lagged,
    numbered,
    variables_chosen,
)
from distevo.forecasting.panel import SEPARATOR, Origins, Panel, ranges
from distevo.forecasting.series import TARGET, SeriesOptions
from distevo.records.tables import Members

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


class _Placed(NamedTuple):
    """Rows in order of series and step, no two alike in both."""

    member: Rows
    step: Steps
    values: Values
    row: Rows
    """Each one's row in the table, or -1 if it comes from a stored series."""

    def take(self, which: Any) -> "_Placed":
        return _Placed._make(field[..., which] for field in self)


class _Source(NamedTuple):
    name: str
    place: Place
    keys: Keys

    def warn(self, members: Rows, problem: str) -> None:
        if len(distinct := np.unique(members)):
            names = [
                name.decode().replace(SEPARATOR, ", ") for name in self.keys.names[distinct[:4]]
            ]
            others = f" and {len(distinct) - len(names):,} more" * (len(distinct) > len(names))
            log.warning("%s: in the series %s%s, %s.", self.name, listing(names), others, problem)


def _usual_calendar(member: Rows, rank: Rows, distinct: Times) -> Calendar:
    """The frequency that most series have. The rows are in order of series and time."""
    seconds = calendars.count_units(distinct, "second" if distinct.dtype.kind == "M" else "number")
    gaps, least = np.diff(seconds[rank]), np.full(member[-1] + 1, np.inf)
    is_within = (np.diff(member) == 0) & (gaps > 0)
    np.minimum.at(least, member[1:][is_within], gaps[is_within])
    sample = distinct
    if np.isfinite(least).any():
        usual = np.quantile(least[np.isfinite(least)], 0.5, method="lower")
        is_usual = np.abs(least / usual - 1) < 0.15
        # Together they show weekends that one may lack, unless they fall on different days.
        sample = distinct[np.unique(rank[is_usual[member]])]
        if calendars.usual_gap(seconds[distinct.searchsorted(sample)]) < 0.85 * usual:
            sample = distinct[rank[member == (np.bincount(member) * is_usual).argmax()]]
    counts = calendars.count_units(sample, unit := calendars.find_unit(sample))
    calendar = Calendar(unit, calendars.usual_gap(counts), float(counts.min()))
    steps = np.round((counts - calendar.first) / calendar.stride).astype(np.intp)
    return calendars.dated(calendar, sample, steps)


def _place(
    rows: Table, times: Times | None, source: _Source, like: Calendar | None
) -> tuple[_Placed, Calendar, Values]:
    """The rows on a calendar, and how far each series lies off it."""
    member = source.keys.member
    if times is None:
        times = 1.0 + pd.Series(member).groupby(member).cumcount().to_numpy()
    calendars.check_kind(times, source.place, like)
    rank, distinct = pd.factorize(times, sort=True)
    source.warn(member[rank < 0], "rows with no time were left out")
    if not len(row := np.flatnonzero(rank >= 0)):
        raise InputError(f"{source.name}: no row has a time. Fill them in.")
    row = row[np.argsort((member * len(distinct) + rank)[row], kind="stable")]
    member, rank = member[row], rank[row]
    calendar = like or _usual_calendar(member, rank, distinct)
    slots = ((calendars.count_units(distinct, calendar.unit) - calendar.first) / calendar.stride)[
        rank
    ]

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
    placed = _Placed(member, steps, rows.values[:, row], row).take(is_kept)
    if like is None:
        calendar = calendar.from_step(least := int(placed.step.min()))
        calendar, steps = calendars.without_closed(calendar, placed.step - least)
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


def _without_repeats(placed: _Placed, calendar: Calendar, source: _Source) -> _Placed:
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


def _gridded(
    placed: _Placed, shifts: Values, source: _Source, n_rows: int
) -> tuple[Values, Members, Origins]:
    """Each series from its first target value on, with NaN in the gaps, and where each of the
    table's rows went. A row that was left out has the member -1."""
    has_target, n_names = ~np.isnan(placed.values[TARGET]), len(source.keys.names)
    starts, ends = np.full(n_names, np.iinfo(np.intp).max), np.full(n_names, np.iinfo(np.intp).min)
    np.minimum.at(starts, placed.member[has_target], placed.step[has_target])
    is_kept = np.bincount(placed.member[has_target], minlength=n_names) > 0
    source.warn(np.flatnonzero(~is_kept), "the target has no value, so there is no forecast")
    if not (is_used := placed.step >= starts[placed.member]).all():
        placed = placed.take(is_used)
    np.maximum.at(ends, placed.member, placed.step + 1)
    lengths, keys = ends[is_kept] - starts[is_kept], source.keys
    check_size(source.name, int(lengths.sum()), len(placed.values))
    at = Origins((is_kept.cumsum() - 1)[placed.member], placed.step - starts[placed.member])
    grid = np.full((len(placed.values), lengths.sum()), np.nan)
    grid[:, (lengths.cumsum() - lengths)[at.member] + at.step] = placed.values
    where = Origins(np.full(n_rows + 1, -1), np.zeros(n_rows + 1, np.intp))
    where.member[placed.row], where.step[placed.row] = at
    members = Members(lengths, *(a[is_kept] for a in (keys.names, keys.places, starts, shifts)))
    return grid, members, where.take(slice(n_rows))


def _spread_fixed(grid: Values, lengths: Rows, fixed: Sequence[int]) -> None:
    """A value that some row of a series has goes to all its rows."""
    for variable in fixed:
        values = np.fmax.reduceat(grid[variable], lengths.cumsum() - lengths)
        grid[variable] = np.repeat(values, lengths)


def build_panel(
    rows: Table,
    keys: Keys,
    times: Times | None,
    options: SeriesOptions,
    seed: int = 0,
    name: str = "the series",
    place: Place = numbered,
) -> Panel:
    """As `build_series`, for rows that belong to several."""
    source, rows = (
        _Source(name, place, keys),
        rows.select(variables_chosen(rows.names, options, name)),
    )
    check_not_empty(rows, name)
    placed, calendar, shifts = _place(rows, times, source, None)
    values, members, _ = _gridded(placed, shifts, source, rows.n_rows)
    add_noise(grid := replace(rows, values=values), options, seed)
    firsts = members.length.cumsum() - members.length
    least, most = (each.reduceat(values[1:], firsts, axis=1) for each in (np.fmin, np.fmax))
    # A column with one value and many blanks, such as a holiday mark, is not fixed.
    is_fixed = ~(least < most).any(axis=1) & (np.fmin.reduce(least, 1) < np.fmax.reduce(most, 1))
    _spread_fixed(values, members.length, fixed := tuple((1 + np.flatnonzero(is_fixed)).tolist()))

    bare = Panel(lagged(grid, calendar, options, 1, (), name), members)
    if (gaps := bare.ends.step - bare.counts).any():
        advice = gap_advice(values[TARGET])
        source.warn(np.flatnonzero(gaps), f"{gaps.sum():,} values are missing. {advice}")
    ahead = [bare.read(variable, *bare.ends) for variable in range(len(values))]
    with_future = np.flatnonzero(np.mean(~np.isnan(ahead), axis=1) > 0.5).tolist()
    n_values = int(np.median(bare.counts))
    series = lagged(grid, calendar, options, n_values, with_future, name, fixed)
    return Panel(replace(series, by=keys.by), members)


def later_panel(
    stored: Panel, rows: Table, keys: Keys, times: Times | None, name: str, place: Place = numbered
) -> tuple[Panel, Origins]:
    """The series that `rows` have, and where each row went. One that starts after the last value
    of a `stored` series of its name extends that."""
    source, calendar, known = _Source(name, place, keys), stored.series.calendar, stored.members
    old = np.minimum(known.name.searchsorted(keys.names), len(stored) - 1)
    is_old, ends = known.name[old] == keys.names, (known.start + stored.ends.step)[old]
    placed, _, shifts = _place(rows, times, source, calendar)
    if times is None:  # Only rows with no target can be told to be new.
        n_values = np.bincount(placed.member, ~np.isnan(placed.values[TARGET]), len(old))
        placed.step[:] += (ends * (is_old & (n_values == 0)))[placed.member]
    starts = np.full(len(old), np.iinfo(np.intp).max)
    np.minimum.at(starts, placed.member, placed.step)
    n_taken = np.clip(starts, None, (known.start + known.length)[old]) - known.start[old]
    taken = ranges(n_taken * (is_old & (starts >= ends)))
    before = _Placed(
        taken.member,
        known.start[old[taken.member]] + taken.step,
        stored.series.variables.values[:, stored.firsts[old[taken.member]] + taken.step],
        np.full(len(taken.step), -1),
    )
    joined = _Placed._make(
        np.concatenate(pair, axis=-1) for pair in zip(before, placed, strict=True)
    )
    check_not_empty(replace(rows, values=joined.values), name)
    values, members, where = _gridded(joined, shifts, source, rows.n_rows)
    _spread_fixed(values, members.length, stored.series.fixed)
    series = replace(stored.series, variables=replace(stored.series.variables, values=values))
    return Panel(series, members), where
