"""A data set, from a training file and perhaps a test file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distevo.data.limits import check_classes, check_size
from distevo.data.spelling import listing
from distevo.data.table import Table
from distevo.errors import InputError
from distevo.forecasting.dataset import SeriesDataset
from distevo.reading.categories import code, unseen_words
from distevo.reading.column import Column
from distevo.reading.matching import TrainingColumns, load_matching
from distevo.reading.options import ReadOptions
from distevo.reading.series import read_series
from distevo.reading.sources import keel_partner
from distevo.reading.survey import Levels, Survey, cell_values, survey
from distevo.reading.target import labelled_rows, sort_classes
from distevo.training.dataset import Dataset

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Part:
    """One file's columns under their training names, and which of its rows have a target."""

    columns: Mapping[str, Column]
    labelled: NDArray[np.bool_]


def read_dataset(
    source: str | Path, options: ReadOptions, test: Path | None = None, seed: int = 0
) -> Dataset:
    """Read a file, `sklearn:NAME` or `openml:ID`, and append the rows of `test`. `seed` is for a
    series' `noise`."""
    found = survey(source, options)
    if found.is_series:
        if test is not None:
            raise InputError(
                f"{source}: a series is tested on its last rows. Append those of {test.name}, "
                "and give their number as `test_size`."
            )
        return SeriesDataset.of(read_series(found, options, seed), found.ignored)
    _check_learnable(found)
    classes, levels = found.classes, dict(found.features)
    parts = [_Part(found.columns, found.labelled)]
    if test is None and (test := keel_partner(source)):
        log.info("%s: its test rows are those of %s.", source, test.name)
    if test is not None:
        parts.append(_read_test(test, options, found, classes))
        classes = classes and _add_test_classes(parts[1].columns[found.target], classes)
        for name, known in levels.items():
            if known is not None:
                levels[name] = tuple(sorted([*known, *unseen_words(parts[1].columns[name], known)]))

    sizes = [int(part.labelled.sum()) for part in parts]
    check_size(str(source), sum(sizes), sum(len(known or "1") for known in levels.values()))
    values = np.empty((len(levels), sum(sizes)))
    for row, (name, known) in zip(values, levels.items(), strict=True):
        np.concatenate(_values(parts, name, known, found.kinds[name] == "date"), out=row)
    labels = np.concatenate(_values(parts, found.target, classes))
    return Dataset(
        Table(tuple(levels), tuple(levels.values()), values),
        found.target,
        classes or (),
        labels.astype(np.int32) if classes else labels,
        groups=_groups(parts, found.group) if found.group else None,
        n_given_test=sum(sizes[1:]),
        ignored=found.ignored,
    )


def _check_learnable(found: Survey) -> None:
    about = f"{found.sheet.source}: the target {found.target!r}"
    if found.classes is not None and len(found.classes) < 2:
        raise InputError(
            f"{about} has only one class, {found.classes[0]!r}. Add rows of another class, or "
            "name another column with `target`."
        )
    if not found.features:
        raise InputError(
            f"{about} is the only usable column. List features under `keep` or, if the columns "
            "were not told apart, set `delimiter`."
        )


def _read_test(path: Path, options: ReadOptions, found: Survey, classes: Levels) -> _Part:
    needed = {**found.features, found.target: classes} | (
        {found.group: None} if found.group else {}
    )
    training = TrainingColumns(found.features, found.target, found.ignored)
    match = load_matching(path, options, needed, training)
    match = match.select(~match.sheet.empty_rows())
    columns = {name: match.column(name) for name in needed}
    target = columns[found.target]
    return _Part(columns, labelled_rows(target, cell_values(target, classes)))


def _add_test_classes(column: Column, classes: tuple[str, ...]) -> tuple[str, ...]:
    source, new = column.sheet.source, unseen_words(column, classes)
    if new and not (code(column, classes) >= 0).any():
        raise InputError(
            f"{source}: its classes, {listing(new)}, are not those of the training file, "
            f"{listing(classes)}. Spell them alike in both."
        )
    if new:
        log.warning("%s: the training file has no rows of class %s.", source, listing(new))
    check_classes(source, column.name, len(classes) + len(new))
    return sort_classes([*classes, *new])


def _values(
    parts: Sequence[_Part], name: str, levels: Levels, is_date: bool = False
) -> list[NDArray[np.float64]]:
    coded = ((cell_values(part.columns[name], levels, is_date), part.labelled) for part in parts)
    return [values if labelled.all() else values[labelled] for values, labelled in coded]


def _groups(parts: Sequence[_Part], name: str) -> NDArray[np.int32]:
    """Groups, numbered in order of appearance so that their spelling does not matter."""
    numbers: dict[str, int] = {}
    groups = []
    for part in parts:
        column = part.columns[name]
        if (absent := column.rows_with(column.missing_words) & part.labelled).any():
            raise column.error(absent, "names no group. Fill it in, or delete the row.")
        codes = np.array([numbers.setdefault(word, len(numbers)) for word in column.words])
        groups.append(codes[column.codes][part.labelled])
    return np.unique(np.concatenate(groups), return_inverse=True)[1].astype(np.int32)
