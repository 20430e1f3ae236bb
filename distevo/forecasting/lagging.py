"""From rows in any order, and what the user says of them, to a series."""

import logging
from dataclasses import replace

import numpy as np

from distevo.data.limits import check_size
from distevo.data.table import Table
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Place, Steps, Times, fit_calendar
from distevo.forecasting.series import TARGET, Lag, Series, SeriesOptions

log = logging.getLogger(__name__)

FEWEST_WINDOWS = 8
_RECENT = 12


def _numbered(row: int) -> str:
    return f"row {row + 1}"


def build_series(
    variables: Table,
    times: Times | None,
    options: SeriesOptions,
    seed: int = 0,
    source: str = "the series",
    place: Place = _numbered,
) -> Series:
    """The target is the first of `variables`. Without `times`, the rows are consecutive steps.

    `seed` is for the noise. `source` and `place` name the data and a row in messages.
    """
    variables = variables.select(_used(variables.names, options, source))
    calendar, steps = Calendar(), np.arange(variables.n_rows)
    if times is not None:
        calendar, steps = fit_calendar(times, place)
    grid = arrange(variables, calendar, steps, source, place)
    if options.noise:
        grid.values[TARGET] += np.random.default_rng(seed).normal(0, options.noise, grid.n_rows)
    season = options.season or calendar.season
    n_values = int(np.count_nonzero(~np.isnan(grid.values[TARGET])))
    if n_values == 0:
        raise InputError(f"{source}: the target {grid.names[TARGET]!r} is empty. Name another.")
    lags = [Lag(TARGET, n) for n in options.lags or default_lags(season, n_values)]
    for variable, name in enumerate(grid.names[1:], 1):
        lags += [Lag(variable, n) for n in ((0,) if name in options.known else options.input_lags)]
    cycle = None if season == 1 else season
    series = Series(
        grid, tuple(lags), cycle, options.horizon, options.trend, calendar, _marks(grid)
    )
    if len(series.times) < FEWEST_WINDOWS:
        raise InputError(
            f"{source}: {n_values:,} values are too few to learn from with lags up to "
            f"{series.reach:,}. Give at least {series.reach + FEWEST_WINDOWS:,}"
            + (", or lower `lags`." if series.reach > 1 else ".")
        )
    width = sum(len(grid.levels[lag.variable] or "1") for lag in lags)
    check_size(source, len(series.times), width)
    return series


def _marks(grid: Table) -> tuple[int, ...]:
    """The outside inputs that hold categories or one number, and are blank beside some target."""
    values = grid.values[:, ~np.isnan(grid.values[TARGET])]
    return tuple(
        variable
        for variable, (cells, levels) in enumerate(zip(values, grid.levels, strict=True))
        if np.isnan(cells).any() and (levels or np.fmin.reduce(cells) == np.fmax.reduce(cells))
    )


def default_lags(season: int | None, n_values: int) -> tuple[int, ...]:
    """The recent past, and the step a season ago with the one before it, which shows its change.
    They use up no more than a third of the series, and leave enough of it to learn from."""
    lags = set(range(1, _RECENT + 1))
    if season:
        cycle = season * (2 if season < _RECENT else 1)
        lags |= {season, season + 1, cycle, cycle + 1}
    reach = max(1, min(n_values // 3, n_values - FEWEST_WINDOWS))
    return tuple(lag for lag in sorted(lags) if lag <= reach)


def _used(names: tuple[str, ...], options: SeriesOptions, source: str) -> tuple[str, ...]:
    target, *others = names
    chosen = {*(others if options.inputs is None else options.inputs), *options.known}
    if strangers := chosen.difference(others):
        raise InputError(
            f"{source}: {min(strangers)!r} is not an outside input, so take it from `inputs` and "
            f"`known`. The outside inputs are {', '.join(map(repr, others)) or 'none'}."
        )
    return (target, *(name for name in others if name in chosen))


def arrange(rows: Table, calendar: Calendar, steps: Steps, source: str, place: Place) -> Table:
    """A row for each step, with NaN in the gaps. What had to be put right is reported."""
    check_size(source, int(steps.max()) + 1, len(rows.names))
    distinct, firsts = np.unique(steps, return_index=True)
    grid = np.full((len(rows.names), distinct[-1] + 1), np.nan)
    grid[:, distinct] = rows.values[:, firsts]
    if repeats := len(steps) - len(distinct):
        agree = np.isclose(grid[:, steps], rows.values, 0, 0, equal_nan=True).all(axis=0)
        if not agree.all():
            row = int(agree.argmin())
            raise InputError(
                f"{place(row)}: {calendar.name(steps[row])} already has other values, at "
                f"{place(int((steps == steps[row]).argmax()))}. Keep one row for each time, and "
                "one series in each file."
            )
        log.warning("%s: left out %d rows that repeat another.", source, repeats)
    if (np.diff(steps) < 0).any():
        log.warning("%s: the rows were put in order of time.", source)
    recorded = np.flatnonzero(~np.isnan(grid[TARGET]))
    if (gaps := np.diff(recorded) - 1).any():
        log.warning(
            "%s: %r is missing at %d of %d steps; the longest gap is %d, after %s. Lags read the "
            "last value before a gap.",
            *(source, rows.names[TARGET], gaps.sum(), np.ptp(recorded) + 1),
            *(gaps.max(), calendar.name(recorded[gaps.argmax()])),
        )
    return replace(rows, values=grid)
