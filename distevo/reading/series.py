"""A series from a file: the one to learn from, or a later one to forecast from."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from distevo.data.spelling import listing
from distevo.data.table import Table
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Steps, fit_calendar
from distevo.forecasting.lagging import arrange, build_series
from distevo.forecasting.series import TARGET, Series
from distevo.reading.categories import UNSEEN
from distevo.reading.matching import Match, TrainingColumns, load_matching
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Sheet
from distevo.reading.survey import Survey, cell_values
from distevo.reading.timing import Stamps, read_times

log = logging.getLogger(__name__)


def read_series(found: Survey, options: ReadOptions, seed: int) -> Series:
    sheet, levels = found.sheet, {found.target: None, **found.features}
    cells = [cell_values(found.columns[n], levels[n], found.kinds[n] == "date") for n in levels]
    rows = Table(tuple(levels), tuple(levels.values()), np.array(cells))
    known = tuple(sheet.find(name, "known") for name in options.known)
    options = options.model_copy(update={"known": known, "inputs": None})
    if found.time is None:
        stamps = Stamps(1 + _steps_by_position(sheet, found.positions))
    else:
        stamps = read_times(found.columns[found.time])
    series = build_series(rows, stamps.times, options, seed, sheet.source, sheet.place)
    calendar = series.calendar._replace(is_utc=stamps.is_utc, day_first=stamps.day_first)
    log.info(
        "%s: a series of %r, %s, with %d lags%s.",
        sheet.source,
        found.target,
        f"by {found.time!r} in {calendar}" if found.time else "in the order of the rows",
        series.n_target_lags,
        f" and the outside inputs {listing(found.features)}" if found.features else "",
    )
    return replace(series, calendar=calendar)


def _steps_by_position(sheet: Sheet, positions: Steps) -> Steps:
    """With no time to go by, an empty row is a step with nothing recorded. So is an empty line,
    if it could be one empty cell, unless the whole file is double-spaced."""
    if len(sheet.cells) > 1 and sheet.unit == "line":
        return positions - positions[0]
    lines = sheet.lines - sheet.lines[0]
    return lines // max(1, np.gcd.reduce(lines))


def read_later(
    path: Path, stored: Series, options: ReadOptions, ignored: Mapping[str, str], needed: set[str]
) -> tuple[Series, Steps]:
    """A file with the `needed` variables of the `stored` series, and the step of each of its rows.
    If it starts where that series ends, the two are joined."""
    names = stored.variables.names
    time = next((name for name in ignored if ignored[name] == "time"), None)
    training = TrainingColumns(names[1:], names[TARGET], ignored)
    match = load_matching(path, options, {time: None} if time else {}, training)
    positions = np.flatnonzero(filled := ~match.sheet.empty_rows())
    if not len(positions):
        raise InputError(f"{path}: every row is empty. Save or export it again.")
    match = match.select(filled)
    rows = _later_rows(match, stored, needed, is_timed=bool(time))
    is_future = np.isnan(rows.values[TARGET]).all()
    if time:
        times, is_utc, _ = read_times(match.column(time), stored.calendar.day_first)
        calendar, steps = fit_calendar(times, match.sheet.place, stored.calendar)
        calendar = calendar._replace(is_utc=is_utc)
    else:
        calendar, steps = Calendar(), _steps_by_position(match.sheet, positions)
    grid = arrange(rows, calendar, steps, str(path), match.sheet.place)
    end = stored.calendar.from_step(stored.end)
    if abs(calendar.first - end.first) < end.stride / 2 if time else is_future:
        return stored.followed_by(grid), stored.end + steps
    if is_future:
        raise InputError(
            f"{path}: it has no values of {names[TARGET]!r}, and does not start at {end.name(0)}, "
            "where the stored series goes on. Start it there, or add the values."
        )
    return replace(stored, variables=grid, calendar=calendar), steps


def _later_rows(match: Match, stored: Series, needed: set[str], is_timed: bool) -> Table:
    names, levels, sheet = stored.variables.names, stored.variables.levels, match.sheet
    values = np.full((len(names), len(sheet)), np.nan)
    for row, name, known in zip(values, names, levels, strict=True):
        if name in match.names:
            row[:] = cell_values(match.column(name), known, may_be_date=True)
            if known is not None and (unseen := match.column(name).tally(row == UNSEEN)):
                where = f"{sheet.source}, column {name!r}"
                log.warning("%s: %s did not occur in training.", where, listing(unseen))
    ahead = needed & {names[variable] for variable in stored.known}
    only_looks_ahead = np.isnan(values[TARGET]).all() and (ahead or is_timed)
    match.require(sorted(ahead if only_looks_ahead else needed | {names[TARGET]}))
    return Table(names, levels, values)
