"""The kind and role of each column of a training file."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distevo.data.spelling import fold_name, listing
from distevo.data.table import Levels
from distevo.errors import InputError
from distevo.reading import dates, wide
from distevo.reading.categories import code, find_levels
from distevo.reading.column import Column
from distevo.reading.kinds import (
    MANY,
    find_kind,
    holds_codes,
    is_continuous,
    is_padded_measurement,
    is_quantity,
    reason_to_ignore,
)
from distevo.reading.layout import TARGET_NAMES, Known
from distevo.reading.options import ColumnFormat, ReadOptions
from distevo.reading.recognition import Recognition
from distevo.reading.roles import Roles
from distevo.reading.sheet import Kind, Sheet, is_empty, match_names
from distevo.reading.sources import load_sheet
from distevo.reading.target import find_classes, labelled_rows
from distevo.reading.timing import time_columns
from distevo.reading.weights import weighted_rows

log = logging.getLogger(__name__)

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_ASKED_FOR = ("listed under drop", "not under inputs", "group", "time", "weight", "by")


@dataclass(frozen=True, eq=False)
class Schema:
    columns: Mapping[str, Column]
    kinds: Mapping[str, Kind]
    target: str
    classes: Levels
    """`None` if the target is continuous."""
    group: str | None
    weight: str | None
    exposure: str | None
    features: Mapping[str, Levels]
    """The exposure is the last of them."""
    ignored: Mapping[str, str]
    labelled: NDArray[np.bool_]
    """The rows that have a target."""
    positions: NDArray[np.intp]
    """Each row's place among the file's rows, the empty ones included."""
    is_series: bool
    time: tuple[str, ...]
    """The column of a series' times, or the columns that make them up."""
    by: tuple[str, ...]
    """The columns that name each of several series."""

    @property
    def sheet(self) -> Sheet:
        return self.columns[self.target].sheet

    def formats(self) -> dict[str, ColumnFormat]:
        """How the columns that a later file may have were written, where that is of note."""
        names = [*self.features, self.target]
        numeric = [name for name in names if self.kinds[name] == "numeric"]
        formats = {name: self.columns[name].number_format for name in numeric}
        kept = match_names(self.columns[self.target].options.keep, self.features).values()
        for name in formats.keys() & (self.features if self.is_series else kept):
            formats[name] = formats[name].model_copy(update={"is_date": False})
        for name in (*self.features, *self.time):
            if self.kinds[name] == "date":
                formats[name] = dates.date_format(self.columns[name])
        return {name: each for name, each in formats.items() if each != ColumnFormat()}

    def missing_cells(self) -> int:
        """The number in all columns, the ignored ones included."""
        total = np.count_nonzero(~self.labelled)
        for name, column in self.columns.items():
            if name != self.target and self.kinds[name] == "numeric":
                total += np.count_nonzero(np.isnan(column.values) & ~column.text_rows)
            elif name != self.target:
                total += np.count_nonzero(column.rows_with(column.missing_words))
        return int(total)


def cell_values(column: Column, levels: Levels, is_date: bool = False) -> NDArray[np.float64]:
    """The column as a `Table` holds it."""
    if levels is not None:
        return code(column, levels)
    return dates.days(column) if is_date else column.numbers()


def infer_schema(source: str | Path, options: ReadOptions) -> Schema:
    sheet, positions = _load(source, options)
    if not (options.target or options.task or options.weight) and (long := wide.stacked(sheet)):
        _refuse_totals(Column(sheet, next(iter(sheet.cells)), options), set(options.nominal))
        sheet, options = (
            long[0],
            options.model_copy(update={"target": wide.TARGET, "time": long[1]}),
        )
    columns = {name: Column(sheet, name, options) for name in sheet.cells}
    roles = Roles.of(sheet, options)
    keep, nominal, exposure = roles.under("keep"), roles.under("nominal"), roles.one("exposure")
    _refuse_totals(next(iter(columns.values())), nominal)

    given = roles.kinds
    kinds = {name: given.get(name) or find_kind(columns[name], name in keep) for name in columns}
    reasons = _reasons_to_ignore(columns, kinds, roles)
    times = list(roles.under("time")) or time_columns(columns, reasons)
    usable = _usable(columns, reasons, times)
    if options.target is None:
        usable = Recognition(columns, kinds, reasons, times).without_times(usable)
    target = _choose_target(sheet, options, usable)
    if option := roles.excluded.get(target):
        raise InputError(f"{source}: {target!r} is the target, so take it from `{option}`.")
    if target not in nominal and _is_padded_quantity(columns[target]):
        kinds[target] = "numeric"
    outputs = set(sheet.targets) - roles.under("keep", "weight", "exposure")
    reasons |= dict.fromkeys(outputs, "another output")
    del reasons[target]

    recognition = Recognition(columns, kinds, reasons, [name for name in times if name != target])
    series = recognition.series_of(columns[target])
    is_series, by = series is not None, series.by if series else ()
    time = tuple(part.name for part in series.time) if series else ()
    if series:
        _refuse_weighted_series(sheet, options)
        columns |= zip(time, series.time, strict=True)
        reasons = _series_reasons(reasons, time, by, None if options.inputs is None else keep)
    ignored = {name: reason for name, reason in reasons.items() if reason and name != exposure}
    _report(sheet, {name: why for name, why in ignored.items() if why not in _ASKED_FOR})

    classes = None if is_series else _classes(columns[target], kinds[target], target in nominal)
    labels = cell_values(columns[target], classes)
    labelled = ~np.isnan(labels) if is_series else labelled_rows(columns[target], labels)
    features = {
        name: _levels(columns[name], name in nominal) if kinds[name] == "nominal" else None
        for name, reason in reasons.items()
        if not reason
    } | ({exposure: None} if exposure else {})
    named = target, classes, roles.one("group"), roles.one("weight"), exposure
    return Schema(
        columns, kinds, *named, features, ignored, labelled, positions, is_series, time, by
    )


def _reasons_to_ignore(
    columns: Mapping[str, Column], kinds: Mapping[str, Kind], roles: Roles
) -> dict[str, str | None]:
    excluded, wanted = roles.excluded, roles.under("keep", "nominal", "numeric")
    reasons: dict[str, str | None] = dict.fromkeys(columns)
    for name, column in columns.items():
        if option := excluded.get(name):
            reasons[name] = "listed under drop" if option == "drop" else option
        elif name not in wanted:
            reasons[name] = reason_to_ignore(column, kinds[name])
    return reasons


def _usable(
    columns: Mapping[str, Column], reasons: Mapping[str, str | None], times: list[str]
) -> list[str]:
    """The columns that can be the target if none is named."""
    return [
        name
        for name, reason in reasons.items()
        if not (name in times and columns[name].options.asks_for_series)
        and (not reason or (reason == "identifier" and is_padded_measurement(columns[name])))
    ]


def _levels(column: Column, as_spelt: bool) -> tuple[str, ...]:
    if not as_spelt and holds_codes(column):
        log.info(
            "%s: its leading zeros make it a column of codes. If it holds quantities, list it "
            "under `numeric`.",
            column.place,
        )
    # In training, 007 and 7 are two codes.
    return find_levels(column, as_spelt or (column.n_numbers > 0 and column.has_leading_zeros))


def _is_padded_quantity(target: Column) -> bool:
    """Whether a target with leading zeros cannot be meant as classes."""
    if not holds_codes(target):
        return False
    is_diverse = len(target.distinct_values) > max(MANY, target.n_numbers / 2)
    return is_diverse or bool(target.options.exposure)


def _refuse_weighted_series(sheet: Sheet, options: ReadOptions) -> None:
    if options.weight or options.exposure:
        option = "weight" if options.weight else "exposure"
        other = ' or, for independent rows with features, set `task` to "regression"'
        raise InputError(
            f"{sheet.source}: it is read as a series, which can have no `{option}`. Remove that "
            f"option{'' if options.asks_for_series else other}."
        )


def _series_reasons(
    reasons: Mapping[str, str | None],
    time: tuple[str, ...],
    by: tuple[str, ...],
    inputs: set[str] | None,
) -> dict[str, str | None]:
    """The parts of the time are listed in their order, in which a later file is read."""
    unlisted = () if inputs is None else reasons.keys() - inputs
    found = {n: "not under inputs" if n in unlisted else why for n, why in reasons.items()}
    others = {name: why for name, why in found.items() if name not in time[1:]}
    return others | dict.fromkeys(by, "by") | dict.fromkeys(time, "time")


def _load(source: str | Path, options: ReadOptions) -> tuple[Sheet, NDArray[np.intp]]:
    sheet = load_sheet(source, options, Known(options.column_names))
    sheet = sheet.select(filled := ~sheet.empty_rows())
    if not len(sheet):
        raise InputError(f"{source}: every row is empty. Save or export it again.")
    cells = dict(sheet.cells)
    while not sheet.has_header and is_empty(cells[next(reversed(cells))]).all():
        cells.popitem()  # Each line ends with a delimiter.
    sheet, positions = replace(sheet, cells=cells), np.flatnonzero(filled)
    if options.weight:  # Rows of weight zero must add no level or class, so they go first.
        rows = weighted_rows(Column(sheet, sheet.find(options.weight, "weight"), options))
        return sheet.select(rows), positions[rows]
    return sheet, positions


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
    log.info(
        "%s: the target is taken to be %r. Set `target` to change that.", sheet.source, usable[-1]
    )
    return usable[-1]


def _classes(column: Column, kind: Kind, as_spelt: bool) -> Levels:
    task, about = column.options.task, f"{column.sheet.source}: the target {column.name!r}"
    if column.options.exposure and (task == "classification" or kind != "numeric"):
        raise InputError(
            f"{about} is read as classes, and only a regression can have an `exposure`. Remove "
            "that option, or name a target that is a count or an amount."
        )
    if task == "regression" or column.options.exposure:
        return None
    if kind != "numeric":
        return find_classes(column, as_spelt)
    if column.text_rows.any():
        column.numbers()  # This reports the stray word.
    if task and is_continuous(column):
        raise InputError(
            f"{about} is continuous ({len(column.distinct_values):,} different numbers), and a "
            "classifier needs classes. Name the class column with `target` or, if these numbers "
            "are classes, list the column under `nominal`."
        )
    is_regression = not task and is_quantity(column)
    if not task and len(column.distinct_values) > 2:
        choice = "a regression" if is_regression else "a classification"
        log.info(
            "%s holds numbers, and is taken to be %s. Set `task` to change that.", about, choice
        )
    return None if is_regression else find_classes(column, as_spelt)


def _report(sheet: Sheet, ignored: Mapping[str, str]) -> None:
    by_reason = defaultdict(list)
    for name, reason in ignored.items():
        by_reason[reason].append(name)
    if by_reason:
        groups = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
        log.warning("%s: ignored %s. To use a column, list it under `keep`.", sheet.source, groups)
