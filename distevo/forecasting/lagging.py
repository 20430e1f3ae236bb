"""From rows in any order, and what the user says of them, to a series."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from distevo.data.limits import check_size
from distevo.data.spelling import listing
from distevo.data.table import Table, Values
from distevo.errors import InputError
from distevo.forecasting.calendar import Calendar, Steps, Times
from distevo.forecasting.clocks import may_repeat
from distevo.forecasting.frequency import Place, fit_calendar
from distevo.forecasting.series import TARGET, Lag, Series, SeriesOptions

log = logging.getLogger(__name__)

FEWEST_WINDOWS = 8
_RECENT = 12


def numbered(row: int) -> str:
    return f"row {row + 1}"


def build_series(
    variables: Table,
    times: Times | None,
    options: SeriesOptions,
    seed: int = 0,
    source: str = "the series",
    place: Place = numbered,
) -> Series:
    """The target is the first of `variables`. Without `times`, the rows are consecutive steps.

    `seed` is for the noise. `source` and `place` name the data and a row in messages.
    """
    variables = variables.select(variables_chosen(variables.names, options, source))
    calendar, steps = Calendar(), np.arange(variables.n_rows)
    if times is not None:
        calendar, steps = fit_calendar(times, place)
    grid = arrange(variables, calendar, steps, source, place)
    add_noise(grid, options, seed)
    check_not_empty(grid, source)
    recorded = np.flatnonzero(~np.isnan(grid.values[TARGET]))
    has_future = ~np.isnan(grid.values[:, recorded[-1] + 1 :]).all(axis=1)
    series = lagged(grid, calendar, options, len(recorded), np.flatnonzero(has_future), source)
    if options.lags and (fault := too_few_windows(series)):
        raise InputError(f"{source}: {fault}")
    width = sum(len(grid.levels[lag.variable] or "1") for lag in series.lags)
    check_size(source, len(series.times), width)
    return series


def add_noise(grid: Table, options: SeriesOptions, seed: int) -> None:
    if options.noise:
        grid.values[TARGET] += np.random.default_rng(seed).normal(0, options.noise, grid.n_rows)


def check_not_empty(rows: Table, source: str) -> None:
    if np.isnan(rows.values[TARGET]).all():
        raise InputError(f"{source}: the target {rows.names[TARGET]!r} is empty. Name another.")


def lagged(
    grid: Table,
    calendar: Calendar,
    options: SeriesOptions,
    n_values: int,
    with_future: Collection[int],
    source: str,
    fixed: tuple[int, ...] = (),
) -> Series:
    """The variables `with_future` have values after the target's last, which makes them known
    unless the options give them lags."""
    season, names = options.season or calendar.season, grid.names
    known = {*fixed, *map(names.index, options.known)}
    foreseen = sorted(set(map(int, with_future)) - known)
    if foreseen and "input_lags" not in options.model_dump(exclude_defaults=True):
        known.update(foreseen)
        found = listing([names[variable] for variable in foreseen])
        log.info("%s: future values are given for %s, so they count as known.", source, found)
    lags = [Lag(TARGET, n) for n in options.lags or default_lags(season, n_values)]
    for variable in range(1, len(names)):
        lags += [Lag(variable, n) for n in ((0,) if variable in known else options.input_lags)]
    cycle = None if season == 1 else season
    roles = _marks(grid), tuple(foreseen), fixed, _periodic(grid, cycle)
    return Series(grid, tuple(lags), cycle, options.horizon, options.trend, calendar, *roles)


def too_few_windows(series: Series) -> str | None:
    """Why no network can be learnt from its lags, if none can."""
    if len(series.times) >= FEWEST_WINDOWS:
        return None
    n_values = np.count_nonzero(~np.isnan(series.variables.values[TARGET]))
    return (
        f"{n_values:,} values are too few to learn from with lags up to {series.reach:,}. Give at "
        f"least {series.reach + FEWEST_WINDOWS:,}"
        + (", or lower `lags`." if series.reach > 1 else ".")
    )


def _marks(grid: Table) -> tuple[int, ...]:
    """The outside inputs that hold categories or one number, and are blank beside some target."""
    values = grid.values[:, ~np.isnan(grid.values[TARGET])]
    return tuple(
        variable
        for variable, (cells, levels) in enumerate(zip(values, grid.levels, strict=True))
        if np.isnan(cells).any() and (levels or np.fmin.reduce(cells) == np.fmax.reduce(cells))
    )


def _periodic(grid: Table, season: int | None) -> tuple[int, ...]:
    if season is None or grid.n_rows < 2 * season:
        return ()
    changes = np.abs(grid.values[1:, season:] - grid.values[1:, :-season])
    return tuple((1 + np.flatnonzero(np.fmax.reduce(changes, axis=1) == 0)).tolist())


def default_lags(season: int | None, n_values: int) -> tuple[int, ...]:
    """The recent past, and the step a season ago with the one before it, which shows its change.
    They use up no more than a third of the series, and leave enough of it to learn from."""
    lags = set(range(1, _RECENT + 1))
    if season:
        cycle = season * (2 if season < _RECENT else 1)
        lags |= {season, season + 1, cycle, cycle + 1}
    reach = max(1, min(n_values // 3, n_values - FEWEST_WINDOWS))
    return tuple(lag for lag in sorted(lags) if lag <= reach)


def variables_chosen(
    names: tuple[str, ...], options: SeriesOptions, source: str
) -> tuple[str, ...]:
    target, *others = names
    chosen = {*(others if options.inputs is None else options.inputs), *options.known}
    if strangers := chosen.difference(others):
        raise InputError(
            f"{source}: {min(strangers)!r} is not an outside input, so take it from `inputs` and "
            f"`known`. The outside inputs are {', '.join(map(repr, others)) or 'none'}."
        )
    return (target, *(name for name in others if name in chosen))


def gap_advice(targets: Values) -> str:
    """Files of sales often have no row for a day without any."""
    lacks_zeros = 0 < np.fmin.reduce(targets) <= 3 and not np.nansum(targets % 1)
    return "They count as unknown" + (
        ", so if they mean zero, add rows that say so" if lacks_zeros else ", and not as zero"
    )


def arrange(rows: Table, calendar: Calendar, steps: Steps, source: str, place: Place) -> Table:
    """A row for each step, with NaN in the gaps. What had to be put right is reported."""
    check_size(source, int(steps.max()) + 1, len(rows.names))
    distinct, firsts = np.unique(steps, return_index=True)
    grid = np.full((len(rows.names), distinct[-1] + 1), np.nan)
    grid[:, distinct] = rows.values[:, firsts]
    if repeats := len(steps) - len(distinct):
        agree = np.isclose(grid[:, steps], rows.values, 0, 0, equal_nan=True).all(axis=0)
        if calendar.unit == "second" and calendar.stride <= 3600:
            agree |= (np.bincount(steps)[steps] == 2) & may_repeat(calendar.times(steps))
        if not agree.all():
            row = int(agree.argmin())
            raise InputError(
                f"{place(row)}: {calendar.name(steps[row])} already has other values, at "
                f"{place(int((steps == steps[row]).argmax()))}. Keep one row for each time, such "
                "as their sum. For several series, give the columns that name them as `by`."
            )
        log.warning("%s: left out %d rows that repeat another's time.", source, repeats)
    if (np.diff(steps) < 0).any():
        log.warning("%s: the rows were put in order of time.", source)
    recorded = np.flatnonzero(~np.isnan(grid[TARGET]))
    if (gaps := np.diff(recorded) - 1).any():
        log.warning(
            "%s: %r is missing at %d of %d steps; the longest gap is %d, after %s. %s.",
            *(source, rows.names[TARGET], gaps.sum(), np.ptp(recorded) + 1),
            *(gaps.max(), calendar.name(recorded[gaps.argmax()])),
            gap_advice(grid[TARGET]),
        )
    return replace(rows, values=grid)
