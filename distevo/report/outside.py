"""Results that were computed elsewhere, from a table with the column names of `show --csv`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from distevo.data.spelling import listing
from distevo.data.table import Values
from distevo.errors import InputError
from distevo.reading import ReadOptions
from distevo.reading.column import Column
from distevo.reading.layout import Known
from distevo.reading.sheet import match_names
from distevo.reading.sources import load_sheet
from distevo.report.datasets import ACCURACY, KEYS, RMSE, UNPAIRED, DatasetInfo

_NAMES = (*KEYS, ACCURACY.column, RMSE.column)


def read_outside(path: Path, datasets: Mapping[str, DatasetInfo]) -> tuple[pd.DataFrame, list[str]]:
    """The `KEYS` and `score` of each row, and the names of data sets that the studies lack."""
    columns = _columns(path)
    names = _words(columns["dataset"])
    found = {theirs: own for own, theirs in match_names(datasets, set(names)).items()}
    if not found:
        raise InputError(
            f"{path}: none of its data sets, {listing(set(names))}, is among those of the "
            f"results, {listing(datasets)}. Spell them alike."
        )
    rows = pd.DataFrame({"dataset": pd.Series(names).map(found)})
    rows = rows.assign(method=_words(columns["method"]), repeat=UNPAIRED, fold=0, score=np.nan)
    numbers = {name: _numbers(columns[name]) for name in columns.keys() - KEYS[:2]}
    for name in found.values():
        own = (rows["dataset"] == name).to_numpy()
        for key, values in _checked(path, datasets[name], own, columns, numbers).items():
            rows.loc[own, key] = values
    rows = rows.dropna()
    if rows.empty:
        raise InputError(f"{path}: it has no score for any data set of the results.")
    if (repeated := rows.duplicated(list(KEYS))).any():
        raise InputError(
            f"{columns['method'].sheet.place(repeated.idxmax())}: an earlier row has the same "
            "data set, method and split. Give one row each, numbered in `repeat` and `fold`."
        )
    return rows, sorted(set(names) - found.keys())


def _columns(path: Path) -> dict[str, Column]:
    options = ReadOptions(header=True)
    sheet = load_sheet(path, options, Known(_NAMES))
    sheet, found = sheet.select(~sheet.empty_rows()), match_names(_NAMES, sheet.cells)
    if not found.keys() >= {"dataset", "method"}:
        raise InputError(
            f"{path}: outside results need the columns 'dataset', 'method', and "
            f"{ACCURACY.column!r} or {RMSE.column!r}. It has {listing(sheet.cells)}."
        )
    return {name: Column(sheet, theirs, options) for name, theirs in found.items()}


def _words(column: Column) -> list[str]:
    if (blank := column.rows_with([""])).any():
        raise column.error(blank, "is no name. Fill it in.")
    return [column.words[code] for code in column.codes]


def _numbers(column: Column) -> Values:
    try:
        return column.numbers()
    except InputError:  # Its remedies may be options that a report does not have.
        bad = column.text_rows | np.isinf(column.values)
        bad = bad if bad.any() else column.rows_with([w for w in column.words if "," in w])
        if not bad.any():
            raise
        raise column.error(bad, "is not a plain number. Write it as in 0.95 or 1250.") from None


def _checked(
    path: Path,
    dataset: DatasetInfo,
    own: np.ndarray,
    columns: Mapping[str, Column],
    numbers: Mapping[str, Values],
) -> dict[str, Values]:
    """The scores and splits in the rows `own`, which are of one data set."""
    metric, counts = dataset.metric.column, {"repeat": dataset.repeats, "fold": dataset.n_folds}
    is_paired = "repeat" in columns or "fold" in columns
    needed = [metric, *(key for key, count in counts.items() if is_paired and count > 1)]
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"{path}: its rows of {dataset.name!r} need a column {absent[0]!r}.")
    most, span = (1, "from 0 to 1") if dataset.metric is ACCURACY else (np.inf, "0 or more")
    if (bad := own & ((numbers[metric] < 0) | (numbers[metric] > most))).any():
        raise columns[metric].error(bad, f"should be {span}.")
    checked = {"score": numbers[metric][own]} | (
        {"repeat": np.zeros(own.sum())} if is_paired else {}
    )
    for key in sorted(counts.keys() & columns.keys()):
        if (bad := own & ~np.isin(numbers[key], range(counts[key]))).any():
            known = f"The results number them from 0 to {counts[key] - 1}."
            raise columns[key].error(bad, f"is no {key} of {dataset.name!r}. {known}")
        checked[key] = numbers[key][own]
    return checked
