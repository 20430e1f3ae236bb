"""From the rows of a long table to a panel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from distevo.data.limits import check_size
from distevo.data.table import Rows, Table, Values
from distevo.forecasting.calendar import Times
from distevo.forecasting.frequency import Place
from distevo.forecasting.lagging import (
    add_noise,
    check_not_empty,
    gap_advice,
    lagged,
    numbered,
    variables_chosen,
)
from distevo.forecasting.panel import Origins, Panel, first_rows, ranges
from distevo.forecasting.placing import Keys, Placed, Source, place_rows
from distevo.forecasting.series import TARGET, SeriesOptions
from distevo.records.tables import Members


def _gridded(
    placed: Placed, shifts: Values, source: Source, n_rows: int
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
    grid[:, first_rows(lengths)[at.member] + at.step] = placed.values
    where = Origins(np.full(n_rows + 1, -1), np.zeros(n_rows + 1, np.intp))
    where.member[placed.row], where.step[placed.row] = at
    members = Members(lengths, *(a[is_kept] for a in (keys.names, keys.places, starts, shifts)))
    return grid, members, where.take(slice(n_rows))


def _spread_fixed(grid: Values, lengths: Rows, fixed: Sequence[int]) -> None:
    """A value that some row of a series has goes to all its rows."""
    for variable in fixed:
        values = np.fmax.reduceat(grid[variable], first_rows(lengths))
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
    source = Source(name, place, keys)
    rows = rows.select(variables_chosen(rows.names, options, name))
    check_not_empty(rows, name)
    placed, calendar, shifts = place_rows(rows, times, source, None)
    values, members, _ = _gridded(placed, shifts, source, rows.n_rows)
    add_noise(grid := replace(rows, values=values), options, seed)
    firsts = first_rows(members.length)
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
    """The series that `rows` have, and where each row went. One extends the `stored` series of its
    name if it starts after that one's last value, or mostly agrees with it where they overlap."""
    source, calendar, known = Source(name, place, keys), stored.series.calendar, stored.members
    old = np.minimum(known.name.searchsorted(keys.names), len(stored) - 1)
    is_old, ends = known.name[old] == keys.names, (known.start + stored.ends.step)[old]
    placed, _, shifts = place_rows(rows, times, source, calendar)
    if times is None:  # Only rows with no target can be told to be new.
        n_values = np.bincount(placed.member, ~np.isnan(placed.values[TARGET]), len(old))
        placed.step[:] += (ends * (is_old & (n_values == 0)))[placed.member]
    starts = np.full(len(old), np.iinfo(np.intp).max)
    np.minimum.at(starts, placed.member, placed.step)
    owners = old[placed.member]
    changes = placed.values[TARGET] - stored.read(TARGET, owners, placed.step - known.start[owners])
    n_equal, n_shared = (
        np.bincount(placed.member, marks, len(old)) for marks in (changes == 0, ~np.isnan(changes))
    )
    goes_on = is_old & ((starts >= ends) | (2 * n_equal > n_shared))
    firsts, lengths = known.start[old], known.length[old]
    taken = ranges(goes_on * (np.clip(starts, firsts, firsts + lengths) - firsts))
    before = Placed(
        taken.member,
        firsts[taken.member] + taken.step,
        stored.series.variables.values[:, stored.firsts[old[taken.member]] + taken.step],
        np.full(len(taken.step), -1),
    )
    joined = Placed._make(
        np.concatenate(pair, axis=-1) for pair in zip(before, placed, strict=True)
    )
    check_not_empty(replace(rows, values=joined.values), name)
    values, members, where = _gridded(joined, shifts, source, rows.n_rows)
    _spread_fixed(values, members.length, stored.series.fixed)
    series = replace(stored.series, variables=replace(stored.series.variables, values=values))
    return Panel(series, members), where
