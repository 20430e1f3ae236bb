"""The role of each column of a training file: target, group, feature or ignored."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distevo.data.spelling import fold_name, listing
from distevo.errors import InputError
from distevo.reading import dates
from distevo.reading.categories import code, find_levels
from distevo.reading.column import Column
from distevo.reading.kinds import find_kind, is_continuous, reason_to_ignore
from distevo.reading.layout import TARGET_NAMES, Known
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Kind, Sheet, is_empty
from distevo.reading.sources import load_sheet
from distevo.reading.target import find_classes, labelled_rows
from distevo.reading.timing import is_regular, time_columns

log = logging.getLogger(__name__)

Levels = tuple[str, ...] | None

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_ASKED_FOR = ("listed under drop", "not under inputs", "group", "time")


@dataclass(frozen=True, eq=False)
class Survey:
    columns: Mapping[str, Column]
    kinds: Mapping[str, Kind]
    target: str
    classes: Levels
    """`None` if the target is continuous."""
    group: str | None
    features: Mapping[str, Levels]
    ignored: Mapping[str, str]
    labelled: NDArray[np.bool_]
    """The rows that have a target."""
    positions: NDArray[np.intp]
    """Each row's place among the file's rows, the empty ones included."""
    is_series: bool
    time: str | None

    @property
    def sheet(self) -> Sheet:
        return self.columns[self.target].sheet

    def missing_cells(self) -> int:
        """In every column, ignored ones too."""
        total = np.count_nonzero(~self.labelled)
        for name, column in self.columns.items():
            if name != self.target and self.kinds[name] == "numeric":
                total += np.count_nonzero(np.isnan(column.values) & ~column.text_rows)
            elif name != self.target:
                total += np.count_nonzero(column.rows_with(column.missing_words))
        return int(total)


def cell_values(column: Column, levels: Levels, may_be_date: bool = False) -> NDArray[np.float64]:
    """The column as a `Table` holds it."""
    if levels is not None:
        return code(column, levels)
    return dates.days(column) if may_be_date and dates.holds_dates(column) else column.numbers()


def survey(source: str | Path, options: ReadOptions) -> Survey:
    sheet, positions = _load(source, options)
    columns = {name: Column(sheet, name, options) for name in sheet.cells}
    drop, keep, nominal, inputs, known = (
        {sheet.find(name, option) for name in getattr(options, option) or ()}
        for option in ("drop", "keep", "nominal", "inputs", "known")
    )
    group = sheet.find(options.group, "group") if options.group else None
    time = sheet.find(options.time, "time") if options.time else None
    if both := drop & (keep := keep | inputs | known):
        raise InputError(f"{source}: {listing(sorted(both))} is under `drop` and `keep`. Pick one.")
    _refuse_totals(next(iter(columns.values())), nominal)

    kinds: dict[str, Kind] = {
        name: "nominal" if name in nominal else find_kind(column)
        for name, column in columns.items()
    }
    given = {group: "group", time: "time"} | dict.fromkeys(drop, "listed under drop")
    reasons = {name: given.get(name) for name in columns}
    for name in columns.keys() - given.keys() - keep - nominal:
        reasons[name] = reason_to_ignore(columns[name], kinds[name])
    times = [time] if time else time_columns(columns, reasons)
    usable = [n for n in columns if not (reasons[n] or (options.asks_for_series and n in times))]
    target = _choose_target(sheet, options, usable)
    if target in given:
        raise InputError(
            f"{source}: {target!r} is the target, so take it from `drop`, `group` or `time`."
        )
    reasons |= {name: "another output" for name in sheet.targets if name not in keep}
    del reasons[target]

    times = [name for name in times if name != target]
    is_series = _is_series(columns, kinds, target, reasons, times)
    if is_series:
        time = _only_time(sheet, times)
        reasons = _series_reasons(reasons, time, None if options.inputs is None else keep)
    ignored = {name: reason for name, reason in reasons.items() if reason}
    _report(sheet, {name: why for name, why in ignored.items() if why not in _ASKED_FOR})

    classes = None if is_series else _classes(columns[target], kinds[target], target in nominal)
    labels = cell_values(columns[target], classes)
    labelled = ~np.isnan(labels) if is_series else labelled_rows(columns[target], labels)
    features = {
        name: find_levels(columns[name], name in nominal) if kinds[name] == "nominal" else None
        for name in reasons
        if name not in ignored
    }
    roles = target, classes, group, features, ignored
    return Survey(columns, kinds, *roles, labelled, positions, is_series, time)


def _is_series(
    columns: Mapping[str, Column],
    kinds: Mapping[str, Kind],
    target: str,
    reasons: Mapping[str, str | None],
    times: list[str],
) -> bool:
    """If the options say so, if there is only the target's past to learn from, or if a quantity
    has a row for each date: a regression would read same-day columns that may give it away."""
    options, source = columns[target].options, columns[target].sheet.source
    if options.asks_for_series and (options.task == "classification" or options.group):
        raise InputError(f"{source}: a series has no classes or groups. Remove `task` and `group`.")
    if options.asks_for_series:
        return True
    if kinds[target] != "numeric" or options.task == "classification" or options.group:
        return False
    others = [
        name
        for name, why in reasons.items()
        if name not in times
        and why != "listed under drop"
        and (why, kinds[name]) != ("identifier", "numeric")
    ]
    if not others and all(reasons[name] for name in times):
        return True
    if options.task or len(times) != 1:
        return False
    is_dated_quantity = reasons[times[0]] == "date" and is_continuous(columns[target])
    return (is_dated_quantity or not others) and is_regular(columns[times[0]])


def _only_time(sheet: Sheet, times: list[str]) -> str | None:
    if len(times) > 1:
        raise InputError(
            f"{sheet.source}: the time could be {listing(times)}. Name it with `time`."
        )
    return next(iter(times), None)


def _series_reasons(
    reasons: Mapping[str, str | None], time: str | None, inputs: set[str] | None
) -> dict[str, str | None]:
    unlisted = () if inputs is None else reasons.keys() - inputs
    return {
        name: "time" if name == time else "not under inputs" if name in unlisted else reason
        for name, reason in reasons.items()
    }


def _load(source: str | Path, options: ReadOptions) -> tuple[Sheet, NDArray[np.intp]]:
    sheet = load_sheet(source, options, Known(options.column_names))
    sheet = sheet.select(filled := ~sheet.empty_rows())
    if not len(sheet):
        raise InputError(f"{source}: every row is empty. Save or export it again.")
    cells = dict(sheet.cells)
    while not sheet.has_header and is_empty(cells[next(reversed(cells))]).all():
        cells.popitem()  # a delimiter at the end of each line
    return replace(sheet, cells=cells), np.flatnonzero(filled)


def _refuse_totals(first: Column, nominal: set[str]) -> None:
    last = str(first.sheet.cells[first.name][-1]).strip()
    if first.name not in nominal and _TOTAL.fullmatch(last) and first.categories.get(last) == 1:
        raise first.error(
            first.rows_with({last}),
            "starts what looks like a row of totals. Delete the row or, if it is data, list the "
            "column under `nominal`.",
        )


def _choose_target(sheet: Sheet, options: ReadOptions, usable: list[str]) -> str:
    if options.target is not None:
        return sheet.find(options.target, "target")
    if len(sheet.cells) == 1:
        return next(iter(sheet.cells))
    candidates = sheet.targets or [name for name in usable if fold_name(name) in TARGET_NAMES]
    if len(candidates) == 1:
        return candidates[0]
    if candidates or not usable:
        raise InputError(
            f"{sheet.source}: the target could be any of {listing(candidates or sheet.cells)}. "
            "Name it with `target`."
        )
    log.info("%s: the target is taken to be %r; `target` names another.", sheet.source, usable[-1])
    return usable[-1]


def _classes(column: Column, kind: Kind, as_spelt: bool) -> Levels:
    task, about = column.options.task, f"{column.sheet.source}: the target {column.name!r}"
    if task == "regression":
        return None
    if kind != "numeric":
        return find_classes(column, as_spelt)
    if column.text_rows.any():
        column.numbers()  # reports the stray word
    continuous = is_continuous(column)
    if continuous and task:
        raise InputError(
            f"{about} is continuous ({len(column.distinct_values):,} different numbers), and a "
            "classifier needs classes. Name the class column with `target` or, if these numbers "
            "are classes, list the column under `nominal`."
        )
    if not task and len(column.distinct_values) > 2:
        choice = "a regression" if continuous else "a classification"
        log.info("%s holds numbers, and is taken to be %s; `task` says otherwise.", about, choice)
    return None if continuous else find_classes(column, as_spelt)


def _report(sheet: Sheet, ignored: Mapping[str, str]) -> None:
    by_reason = defaultdict(list)
    for name, reason in ignored.items():
        by_reason[reason].append(name)
    if by_reason:
        groups = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
        log.warning("%s: ignored %s. To use a column, list it under `keep`.", sheet.source, groups)
