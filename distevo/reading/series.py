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
from distevo.reading.features import later_values
from distevo.reading.matching import Match, TrainingColumns, load_matching
from distevo.reading.options import ReadOptions
from distevo.reading.schema import Schema, cell_values
from distevo.reading.sheet import Sheet
from distevo.reading.timing import Timestamps, read_times

log = logging.getLogger(__name__)


def read_series(schema: Schema, options: ReadOptions, seed: int) -> Series:
    sheet, levels = schema.sheet, {schema.target: None, **schema.features}
    cells = [cell_values(schema.columns[n], levels[n], schema.kinds[n] == "date") for n in levels]
    rows = Table(tuple(levels), tuple(levels.values()), np.array(cells))
    known = tuple(sheet.find(name, "known") for name in options.known)
    options = options.model_copy(update={"known": known, "inputs": None})
    if schema.time is None:
        stamps = Timestamps(1 + _steps_by_position(sheet, schema.positions))
    else:
        stamps = read_times(schema.columns[schema.time])
    series = build_series(rows, stamps.times, options, seed, sheet.source, sheet.place)
    calendar = series.calendar._replace(is_utc=stamps.is_utc, day_first=stamps.day_first)
    log.info(
        "%s: a series of %r, %s, with %d lags%s.",
        sheet.source,
        schema.target,
        f"by {schema.time!r} in {calendar}" if schema.time else "in the order of the rows",
        series.n_target_lags,
        f" and the outside inputs {listing(schema.features)}" if schema.features else "",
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
            row[:] = later_values(match.column(name), known, is_kept=True)
    ahead = needed & {names[variable] for variable in stored.known}
    only_looks_ahead = np.isnan(values[TARGET]).all() and (ahead or is_timed)
    match.require(sorted(ahead if only_looks_ahead else needed | {names[TARGET]}))
    return Table(names, levels, values)
