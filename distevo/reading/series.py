"""A series from a file: the one to learn from, or a later one to forecast from."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from distevo.data.spelling import listing
from distevo.data.table import Table, Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Steps
from distevo.forecasting.dataset import dataset_of
from distevo.forecasting.frequency import fit_calendar
from distevo.forecasting.grouping import build_panel, later_panel
from distevo.forecasting.lagging import arrange, build_series
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.placing import Keys
from distevo.forecasting.series import MAX_HORIZON, TARGET, Series
from distevo.reading import wide
from distevo.reading.categories import respellings
from distevo.reading.column import Column
from distevo.reading.features import later_values
from distevo.reading.layout import Known
from distevo.reading.matching import Match, TrainingColumns, matched
from distevo.reading.options import ReadOptions
from distevo.reading.schema import Schema, cell_values
from distevo.reading.sheet import Sheet
from distevo.reading.sources import load_sheet
from distevo.reading.timing import Timestamps, read_times
from distevo.training.dataset import Dataset

log = logging.getLogger(__name__)


def read_series(schema: Schema, options: ReadOptions, seed: int) -> Dataset:
    sheet, levels = schema.sheet, {schema.target: None, **schema.features}
    cells = [cell_values(schema.columns[n], levels[n], schema.kinds[n] == "date") for n in levels]
    rows = Table(tuple(levels), tuple(levels.values()), np.array(cells))
    known = tuple(sheet.find(name, "known") for name in options.known)
    options = options.model_copy(update={"known": known, "inputs": None})
    if schema.time:
        time = [schema.columns[name] for name in schema.time]
        stamps = read_times(time, targets=rows.values[TARGET])
    else:
        stamps = Timestamps(1 + _steps_by_position(sheet, schema.positions))
    rest = options, seed, sheet.source, sheet.place
    if schema.by:
        keys = _keys(schema.by, [schema.columns[name] for name in schema.by])
        panel = build_panel(rows, keys, stamps.times if schema.time else None, *rest)
    else:
        panel = Panel.of(build_series(rows, stamps.times, *rest))
    series = replace(panel.series, calendar=stamps.noted_in(panel.series.calendar))
    log.info(
        "%s: %s of %r%s, %s%s.",
        *(sheet.source, f"{len(panel):,} series" if schema.by else "a series", schema.target),
        f", one for each {listing(schema.by)}" if schema.by else "",
        f"by {listing(schema.time)} in {series.calendar}"
        if schema.time
        else "in the order of the rows",
        f", with the outside inputs {listing(schema.features)}" if schema.features else "",
    )
    return dataset_of(replace(panel, series=series), schema.ignored)


def _keys(by: Sequence[str], columns: Sequence[Column]) -> Keys:
    for column in columns:
        if slips := respellings(column.categories):
            log.warning(
                "%s: %r and %r are different series. If they are one, spell them alike.",
                *(column.place, *min(slips.items())),
            )
    return Keys.of(by, [(column.codes, column.words) for column in columns])


def _steps_by_position(sheet: Sheet, positions: Steps) -> Steps:
    """With no time to go by, an empty row is a step with nothing recorded. So is an empty line,
    if it could be one empty cell, unless the whole file is double-spaced."""
    if len(sheet.cells) > 1 and sheet.unit == "line":
        return positions - positions[0]
    lines = sheet.lines - sheet.lines[0]
    return lines // max(1, np.gcd.reduce(lines))


def read_later(
    path: Path,
    stored: Series,
    options: ReadOptions,
    ignored: Mapping[str, str],
    needed: set[str],
    is_smoothed: bool = False,
) -> tuple[Series, Steps]:
    """A file with the `needed` variables of the `stored` series, and the step of each of its rows.
    If it starts where that series ends, the two are joined. Smoothing gains from a long history,
    so for that they are also joined over a short gap, or where they overlap and agree."""
    names, (match, positions, time) = stored.variables.names, _load(path, stored, options, ignored)
    rows = _later_rows(match, stored, needed, is_timed=bool(time))
    is_future = np.isnan(rows.values[TARGET]).all()
    if time:
        stamps = read_times(time, stored.calendar)
        calendar, steps = fit_calendar(stamps.times, match.sheet.place, stored.calendar)
        calendar = stamps.noted_in(calendar)
        if stamps.offset is not None:
            stored = replace(stored, calendar=stored.calendar._replace(offset=stamps.offset))
    else:
        calendar, steps = Calendar(), _steps_by_position(match.sheet, positions)
    grid = arrange(rows, calendar, steps, str(path), match.sheet.place)
    first = stored.calendar.step_of(calendar) if time else stored.end if is_future else 0
    if first == stored.end or (is_smoothed and _goes_on(stored, grid.values[TARGET], first)):
        return stored.followed_by(grid, first), first + steps
    if is_future:
        raise InputError(
            f"{path}: it has no values of {names[TARGET]!r}, and does not start at "
            f"{stored.calendar.name(stored.end)}, where the stored series goes on. Start it "
            "there, or add the values."
        )
    if is_smoothed and grid.n_rows < min(stored.end, 2 * (stored.season or stored.horizon)):
        log.warning(
            "%s: it does not go on from the stored series, so only its own %d steps are read.",
            *(path, grid.n_rows),
        )
    return replace(stored, variables=grid, calendar=calendar), steps


def _goes_on(stored: Series, targets: Values, first: int) -> bool:
    """Whether `targets`, which start at the step `first`, seem to be more of the stored series."""
    if first > stored.end:
        return first - stored.end <= (MAX_HORIZON if np.isnan(targets).all() else stored.horizon)
    if first <= 0:
        return False
    overlap = stored.variables.values[TARGET, first : first + len(targets)]
    changes = targets[: len(overlap)] - overlap
    return bool(2 * np.sum(changes == 0) > np.sum(~np.isnan(changes)))


def read_later_panel(
    path: Path, stored: Panel, options: ReadOptions, ignored: Mapping[str, str], needed: set[str]
) -> tuple[Panel, Origins]:
    """As `read_later`, for several series. They need not be those of training."""
    series = stored.series
    match, _, time = _load(path, series, options, ignored)
    rows, times = _later_rows(match, series, needed, is_timed=bool(time)), None
    if time:
        stamps = read_times(time, series.calendar)
        series, times = replace(series, calendar=stamps.noted_in(series.calendar)), stamps.times
    keys = _keys(series.by, [*map(match.column, series.by)])
    return later_panel(
        replace(stored, series=series), rows, keys, times, str(path), match.sheet.place
    )


def _load(
    path: Path, stored: Series, options: ReadOptions, ignored: Mapping[str, str]
) -> tuple[Match, Steps, list[Column]]:
    """A later file's rows that are not empty, their places in it, and the columns of its time."""
    names = stored.variables.names
    time = [name for name in ignored if ignored[name] == "time"]
    training = TrainingColumns(names[1:], names[TARGET], ignored)
    sheet = load_sheet(path, options, Known({*training.names, *stored.by}))
    if names[TARGET] == wide.TARGET and (long := wide.stacked(sheet)):
        sheet = long[0]
    match = matched(sheet, options, [*stored.by, *time], training)
    if not (filled := ~match.sheet.empty_rows()).any():
        raise InputError(f"{path}: every row is empty. Save or export it again.")
    match = match.select(filled)
    return match, np.flatnonzero(filled), [*map(match.column, time)]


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
