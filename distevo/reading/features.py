"""Rows to predict, coded as the training rows were."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distevo.data.spelling import listing
from distevo.data.table import Levels, Table
from distevo.reading.categories import UNSEEN
from distevo.reading.column import Column
from distevo.reading.dates import holds_dates
from distevo.reading.matching import TrainingColumns, load_matching
from distevo.reading.options import ReadOptions
from distevo.reading.schema import cell_values
from distevo.reading.sheet import Sheet, match_names
from distevo.reading.weights import non_negative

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
    match = load_matching(path, options, columns, training)
    match = match.select(_above_empty_end(match.sheet))
    kept = match_names(options.keep, columns).values()
    exposure = match_names([options.exposure] if options.exposure else [], columns).values()
    values = np.empty((len(columns), len(match.sheet)))
    for row, (name, levels) in zip(values, columns.items(), strict=True):
        column = match.column(name)
        if name in exposure:
            row[:] = non_negative(column, "exposure")
        else:
            row[:] = later_values(column, levels, name in kept)
    return Table(tuple(columns), tuple(columns.values()), values)


def later_values(column: Column, levels: Levels, is_kept: bool) -> NDArray[np.float64]:
    """A column of a later file, coded as in training. New categories are reported."""
    if column.trained and column.trained.is_date is not None:
        is_date = column.trained.is_date
    else:  # Release 0.1 did not record which kept columns were dates, so the cells decide.
        is_date = is_kept and holds_dates(column)
    values = cell_values(column, levels, is_date)
    if levels is not None and (unseen := column.tally(values == UNSEEN)):
        log.warning("%s: %s did not occur in training.", column.place, listing(unseen))
    return values


def _above_empty_end(sheet: Sheet) -> NDArray[np.bool_]:
    """Spreadsheets leave rows of bare delimiters below the data. Those within it are rows."""
    filled = np.flatnonzero(~sheet.empty_rows())
    end = filled[-1] + 1 if len(filled) else len(sheet)
    if end < len(sheet):
        log.info("%s: skipped the empty rows from here on.", sheet.place(end))
    return np.arange(len(sheet)) < end
