"""The role of each column of a training file: target, group, feature or ignored."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distevo.data.reading import dates
from distevo.data.reading.categories import code, find_levels
from distevo.data.reading.column import Column
from distevo.data.reading.kinds import find_kind, is_continuous, reason_to_ignore
from distevo.data.reading.layout import TARGET_NAMES, Known
from distevo.data.reading.options import ReadOptions
from distevo.data.reading.sheet import Kind, Sheet, is_empty
from distevo.data.reading.sources import load_sheet
from distevo.data.reading.spelling import fold_name, listing
from distevo.data.reading.target import find_classes, labelled_rows
from distevo.errors import InputError

log = logging.getLogger(__name__)

Levels = tuple[str, ...] | None

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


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
    sheet = _load(source, options)
    columns = {name: Column(sheet, name, options) for name in sheet.cells}
    drop, keep, nominal = (
        {sheet.find(name, option) for name in getattr(options, option)}
        for option in ("drop", "keep", "nominal")
    )
    group = sheet.find(options.group, "group") if options.group else None
    if both := drop & keep:
        raise InputError(f"{source}: {listing(sorted(both))} is under `drop` and `keep`. Pick one.")
    _refuse_totals(next(iter(columns.values())), nominal)

    kinds: dict[str, Kind] = {
        name: "nominal" if name in nominal else find_kind(column)
        for name, column in columns.items()
    }
    reasons = {
        name: "listed under drop" if name in drop else "group" if name == group else None
        for name in columns
    }
    for name in columns.keys() - drop - keep - nominal - {group}:
        reasons[name] = reason_to_ignore(columns[name], kinds[name])
    target = _choose_target(sheet, options, [name for name in columns if not reasons[name]])
    if target in drop or target == group:
        raise InputError(f"{source}: {target!r} is the target, so take it from `drop` or `group`.")
    reasons |= {name: "another output" for name in sheet.targets if name not in keep}
    ignored = {name: reason for name, reason in reasons.items() if reason and name != target}
    _report(sheet, {name: why for name, why in ignored.items() if name not in {*drop, group}})

    classes = _classes(columns[target], kinds[target], target in nominal)
    labelled = labelled_rows(columns[target], cell_values(columns[target], classes))
    features = {
        name: find_levels(column, name in nominal) if kinds[name] == "nominal" else None
        for name, column in columns.items()
        if name != target and name not in ignored
    }
    return Survey(columns, kinds, target, classes, group, features, ignored, labelled)


def _load(source: str | Path, options: ReadOptions) -> Sheet:
    sheet = load_sheet(source, options, Known(options.column_names))
    sheet = sheet.select(~sheet.empty_rows())
    if not len(sheet):
        raise InputError(f"{source}: every row is empty. Save or export it again.")
    cells = dict(sheet.cells)
    while not sheet.has_header and is_empty(cells[next(reversed(cells))]).all():
        cells.popitem()  # a delimiter at the end of each line
    return replace(sheet, cells=cells)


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
    if kind == "numeric" and is_continuous(column):
        return None
    if kind == "numeric" and column.text_rows.any():
        column.numbers()  # reports the stray word
    return find_classes(column, as_spelt)


def _report(sheet: Sheet, ignored: Mapping[str, str]) -> None:
    by_reason = defaultdict(list)
    for name, reason in ignored.items():
        by_reason[reason].append(name)
    if by_reason:
        groups = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
        log.warning("%s: ignored %s. To use a column, list it under `keep`.", sheet.source, groups)
