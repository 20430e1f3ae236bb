"""A data set, from a training file and perhaps a test file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distevo.data.limits import check_classes, check_size
from distevo.data.spelling import listing
from distevo.data.table import Levels, Table, Values
from distevo.errors import InputError
from distevo.reading.categories import code, unseen_words
from distevo.reading.column import Column
from distevo.reading.matching import TrainingColumns, load_matching
from distevo.reading.oddities import warn_of_marks, warn_of_outliers
from distevo.reading.options import ReadOptions
from distevo.reading.schema import Schema, cell_values, infer_schema
from distevo.reading.series import read_series
from distevo.reading.sources import keel_partner
from distevo.reading.target import labelled_rows, sort_classes
from distevo.reading.weights import exposed_rows, non_negative, weighted_rows
from distevo.training.dataset import Dataset

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Part:
    """One file's columns under their training names, and the rows of it that are used."""

    columns: Mapping[str, Column]
    rows: NDArray[np.bool_]
    weights: Values | None
    """Those of the rows that are used, if the file has any."""

    @classmethod
    def of(cls, schema: Schema, columns: Mapping[str, Column], labelled: NDArray[np.bool_]) -> Self:
        rows, weight = labelled, columns.get(schema.weight or "")
        if schema.exposure:
            rows = exposed_rows(columns[schema.exposure], columns[schema.target].numbers())
        return cls(columns, rows, non_negative(weight, "weight", rows)[rows] if weight else None)


def read_dataset(
    source: str | Path, options: ReadOptions, test: Path | None = None, seed: int = 0
) -> Dataset:
    """Read a file, `sklearn:NAME` or `openml:ID`, and append the rows of `test`. `seed` is for a
    series' `noise`."""
    schema = infer_schema(source, options)
    if schema.is_series:
        if test is not None:
            raise InputError(
                f"{source}: a series is tested on its last rows. Append those of {test.name}, "
                "and give their number as `test_size`."
            )
        return replace(read_series(schema, options, seed), reading=_recorded(schema))
    _check_learnable(schema)
    _warn_of_oddities(schema)
    classes, levels = schema.classes, dict(schema.features)
    parts = [Part.of(schema, schema.columns, schema.labelled)]
    if test is None and (test := keel_partner(source)):
        log.info("%s: its test rows are those of %s.", source, test.name)
    if test is not None:
        parts.append(_read_test(test, options, schema, classes))
        classes = classes and _add_test_classes(parts[1].columns[schema.target], classes)
        for name, known in levels.items():
            if known is not None:
                levels[name] = tuple(sorted([*known, *unseen_words(parts[1].columns[name], known)]))

    sizes = [int(part.rows.sum()) for part in parts]
    check_size(str(source), sum(sizes), sum(len(known or "1") for known in levels.values()))
    values = np.empty((len(levels), sum(sizes)))
    for row, (name, known) in zip(values, levels.items(), strict=True):
        np.concatenate(_values(parts, name, known, schema.kinds[name] == "date"), out=row)
    labels = np.concatenate(_values(parts, schema.target, classes))
    return Dataset(
        Table(tuple(levels), tuple(levels.values()), values),
        schema.target,
        classes or (),
        labels.astype(np.int32) if classes else labels,
        groups=_groups(parts, schema.group) if schema.group else None,
        n_given_test=sum(sizes[1:]),
        ignored=schema.ignored,
        weights=_weights(parts),
        exposure=schema.exposure,
        reading=_recorded(schema),
    )


def _recorded(schema: Schema) -> dict[str, Any]:
    formats = {n: each.model_dump(exclude_defaults=True) for n, each in schema.formats().items()}
    return {"formats": formats} if formats else {}


def _weights(parts: Sequence[Part]) -> Values | None:
    if (training := parts[0].weights) is None:
        return None
    # A test file with no weights gets the mean, kept within the range despite rounding.
    usual = np.clip(training.mean(), training.min(), training.max())
    weights = np.concatenate(
        [np.full(p.rows.sum(), usual) if p.weights is None else p.weights for p in parts]
    )
    return weights if np.ptp(weights) else None


def _check_learnable(schema: Schema) -> None:
    about = f"{schema.sheet.source}: the target {schema.target!r}"
    if schema.classes is not None and len(schema.classes) < 2:
        raise InputError(
            f"{about} has only one class, {schema.classes[0]!r}. Add rows of another class, or "
            "name another column with `target`."
        )
    if not schema.features.keys() - {schema.exposure}:
        raise InputError(
            f"{about} is the only usable column. List features under `keep` or, if the columns "
            "were not told apart, set `delimiter`. To forecast it, name a column as `time`."
        )


def _warn_of_oddities(schema: Schema) -> None:
    for name in (name for name in schema.features if schema.kinds[name] == "numeric"):
        warn_of_marks(schema.columns[name])
    if schema.classes is None and not warn_of_marks(target := schema.columns[schema.target]):
        warn_of_outliers(target)


def _read_test(path: Path, options: ReadOptions, schema: Schema, classes: Levels) -> Part:
    needed = {**schema.features, schema.target: classes} | (
        {schema.group: None} if schema.group else {}
    )
    training = TrainingColumns(schema.features, schema.target, schema.ignored)
    options = options.model_copy(update={"formats": schema.formats()})
    match = load_matching(path, options, needed, training)
    match = match.select(~match.sheet.empty_rows())
    if schema.weight and schema.weight in match.names:
        match = match.select(weighted_rows(match.column(schema.weight)))
        needed[schema.weight] = None
    columns = {name: match.column(name) for name in needed}
    target = columns[schema.target]
    return Part.of(schema, columns, labelled_rows(target, cell_values(target, classes)))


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
    parts: Sequence[Part], name: str, levels: Levels, is_date: bool = False
) -> list[NDArray[np.float64]]:
    coded = ((cell_values(part.columns[name], levels, is_date), part.rows) for part in parts)
    return [values if rows.all() else values[rows] for values, rows in coded]


def _groups(parts: Sequence[Part], name: str) -> NDArray[np.int32]:
    """Groups, numbered in order of appearance so that their spelling does not matter."""
    numbers: dict[str, int] = {}
    groups = []
    for part in parts:
        column = part.columns[name]
        if (absent := column.rows_with(column.missing_words) & part.rows).any():
            raise column.error(absent, "names no group. Fill it in, or delete the row.")
        codes = np.array([numbers.setdefault(word, len(numbers)) for word in column.words])
        groups.append(codes[column.codes][part.rows])
    return np.unique(np.concatenate(groups), return_inverse=True)[1].astype(np.int32)
