"""Rows to predict, coded as the training rows were."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from distevo.data.reading.categories import UNSEEN
from distevo.data.reading.column import Column
from distevo.data.reading.matching import TrainingColumns, load_matching
from distevo.data.reading.options import ReadOptions
from distevo.data.reading.sheet import Sheet, match_names
from distevo.data.reading.spelling import listing
from distevo.data.reading.survey import Levels, cell_values
from distevo.data.table import Table

log = logging.getLogger(__name__)


def read_features(
    path: Path,
    columns: Mapping[str, Levels],
    options: ReadOptions,
    training_columns: Sequence[str],
    *,
    target: str | None = None,
    ignored: Collection[str] = (),
) -> Table:
    """One row for each row of the file. A category that is not among its levels is coded -1.

    `columns` are the features needed, with their training levels, and `training_columns` are all
    the features of the training set. Its `target` and `ignored` names complete the layout that a
    file with no header is matched against.
    """
    training = TrainingColumns(training_columns, target or options.target, ignored)
    sheet, found = load_matching(path, options, columns, training)
    sheet = _without_empty_end(sheet)
    kept = match_names(options.keep, columns).values()
    values = np.empty((len(columns), len(sheet)))
    for row, (name, levels) in zip(values, columns.items(), strict=True):
        column = Column(sheet, found[name], options)
        row[:] = cell_values(column, levels, may_be_date=name in kept)
        if levels is not None and (unseen := column.tally(row == UNSEEN)):
            log.warning("%s, column %r: %s did not occur in training.", path, name, listing(unseen))
    return Table(tuple(columns), tuple(columns.values()), values)


def _without_empty_end(sheet: Sheet) -> Sheet:
    """Spreadsheets leave rows of bare delimiters below the data. Those within it keep their place."""
    filled = np.flatnonzero(~sheet.empty_rows())
    if not len(filled) or filled[-1] == len(sheet) - 1:
        return sheet
    log.info("%s: skipped the empty rows from here on.", sheet.place(filled[-1] + 1))
    return sheet.select(np.arange(len(sheet)) <= filled[-1])
