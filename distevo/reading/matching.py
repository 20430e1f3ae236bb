"""The columns of a test or prediction file that stand for those of the training file."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.reading.column import Column
from distevo.reading.layout import Known
from distevo.reading.options import ColumnFormat, ReadOptions
from distevo.reading.sheet import Sheet, is_empty, match_names
from distevo.reading.sources import load_sheet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingColumns:
    """The names of all the columns that the training file had."""

    features: Collection[str]
    target: str | None
    ignored: Collection[str]

    @property
    def names(self) -> list[str]:
        return [*self.features, *self.ignored, *([self.target] if self.target else [])]


@dataclass(frozen=True, eq=False)
class Match:
    sheet: Sheet
    names: Mapping[str, str]
    """The file's name for each column of training that it has."""
    options: ReadOptions

    def column(self, name: str) -> Column:
        trained = self.options.formats.get(name, ColumnFormat())
        return Column(self.sheet, self.names[name], self.options, trained)

    def require(self, needed: Collection[str]) -> None:
        if absent := [name for name in needed if name not in self.names]:
            raise InputError(
                f"{self.sheet.source}: missing column{'s' * (len(absent) > 1)} "
                f"{listing(absent, 40)}. The file has {listing(self.sheet.cells)}. Add what is "
                "missing, under the names used in training."
            )

    def select(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, sheet=self.sheet.select(rows))


def load_matching(
    path: Path,
    options: ReadOptions,
    needed: Mapping[str, Collection[str] | None],
    training: TrainingColumns,
) -> Match:
    """Read a file that must have the `needed` columns, given with their categories."""
    categories = {level for levels in needed.values() for level in levels or ()}
    sheet = load_sheet(path, options, Known({*training.names, *needed}, categories))
    return matched(sheet, options, needed, training)


def matched(
    sheet: Sheet, options: ReadOptions, needed: Collection[str], training: TrainingColumns
) -> Match:
    if not sheet.has_header:
        sheet = _name_by_position(sheet, training)
    match = Match(sheet, match_names({*training.names, *needed}, sheet.cells), options)
    match.require(needed)
    return match


def _name_by_position(sheet: Sheet, training: TrainingColumns) -> Sheet:
    """Names for a file with no header: the number of columns says which were left out."""
    if not all(re.fullmatch(r"x\d+", name) for name in training.features):
        raise InputError(
            f"{sheet.source}: no header was found, so its columns cannot be matched with "
            f"{listing(training.features)}. Add a first row with the names used in training."
        )
    last = max(int(name[1:]) for name in training.names if re.fullmatch(r"x\d+", name))
    every = [f"x{position}" for position in range(1, last + 1)]
    unlabelled = [name for name in every if name != training.target]
    # An exposure is the last of the features, wherever its column was.
    layouts = [[name for name in every if name in training.features], unlabelled, every]
    if training.target not in every:
        layouts.append([*every, training.target or f"x{last + 1}"])
    by_width = {len(names): names for names in reversed(layouts)}

    columns = list(sheet.cells.values())
    while len(columns) not in by_width and len(columns) > 1 and is_empty(columns[-1]).all():
        columns.pop()
    names = by_width.get(len(columns))
    # An empty last column is a missing feature, or a stray delimiter after a row with no class.
    doubtful = names is every and every[-1] != training.target and is_empty(columns[-1]).all()
    if names is None or (doubtful and training.target in every):
        problem = "an empty last column" if names else f"{len(columns)} columns"
        raise InputError(
            f"{sheet.source}: with no header and {problem}, it is unclear which column is which. "
            f"Give the columns of the training file, with or without the class, or add a header "
            f"that names {listing(training.features)}."
        )
    if names != every[: len(names)]:
        log.info("%s: no header, so the columns are taken to be %s.", sheet.source, listing(names))
    return replace(sheet, cells=dict(zip(names, columns, strict=True)))
