"""Which rows train and which test."""

import math
import warnings
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from distevo.data.table import Rows
from distevo.errors import InputError
from distevo.training.dataset import Dataset
from distevo.training.holdout import count_test_rows, draw_test_rows


class Splitting(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    split: Literal["holdout", "fixed", "kfold", "chronological"] | None = None
    """A new hold-out for each repeat, the same one for all, a new set of folds for each, or the
    last rows. By default "holdout". Rows in order of time are never shuffled: they are tested on
    their last rows or, in folds, on consecutive blocks after the rows that train."""
    test_size: Annotated[float, Field(ge=0, lt=1)] | Annotated[int, Field(ge=1)] = 0.25
    """A share of the rows, or a count."""
    folds: int = Field(10, ge=2)
    validation_rows: Literal["random", "last"] | None = None
    """By default "last" where the split is chronological."""

    @property
    def n_folds(self) -> int:
        return self.folds if self.split == "kfold" else 1


class Split(NamedTuple):
    splitting: Splitting
    seed: int
    repeat: int = 0
    fold: int = 0
    is_reviewed: bool = False
    """Whether its run also measures what the report on one model shows."""

    @property
    def random_state(self) -> int:
        return self.seed + (0 if self.splitting.split == "fixed" else self.repeat)

    def rows(self, dataset: Dataset) -> tuple[Rows, Rows]:
        """The training rows and the test rows, each in the order of the file."""
        is_test = np.zeros(len(dataset.labels), bool)
        try:
            is_test[self._test_rows(dataset)] = True
        except ValueError as error:
            remedy = "`folds`" if self.splitting.split == "kfold" else "`test_size`"
            reason = str(error).rstrip(".")
            raise InputError(f"its rows cannot be split. {reason}. Change {remedy}.") from error
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        return (train[train < test[0]] if dataset.is_ordered and len(test) else train), test

    def set_aside(self, dataset: Dataset, rows: Rows, share: float) -> tuple[Rows, Rows]:
        """Training rows divided into those that train, and a `share` that validate."""
        if share == 0:
            return rows, rows[:0]
        if self.validates_on_last(dataset):
            is_aside = np.arange(len(rows)) >= len(rows) - math.ceil(share * len(rows))
        else:
            places = self.stratified_order(dataset, rows)
            is_aside = np.floor(share * (places + 1)) > np.floor(share * places)
        if is_aside.all() or not is_aside.any():
            raise InputError("its training rows are too few to validate on. Set `validation` to 0.")
        return rows[~is_aside], rows[is_aside]

    def stratified_order(self, dataset: Dataset, rows: Rows, shuffle: int = 0) -> Rows:
        """Each row's place in a random order that keeps classes apart, so that every nth place
        makes a stratified sample. The rows of a group share one place."""
        random = np.random.default_rng([self.seed, self.repeat, self.fold, shuffle])
        if dataset.groups is not None:
            groups = np.unique(dataset.groups[rows], return_inverse=True)[1]
            return random.permutation(groups.max() + 1)[groups]
        strata = dataset.labels[rows] if dataset.classes else np.zeros(len(rows))
        return np.lexsort((random.random(len(rows)), strata)).argsort()

    def validates_on_last(self, dataset: Dataset) -> bool:
        return (self.splitting.validation_rows or self._is_chronological(dataset)) in ("last", True)

    def _is_chronological(self, dataset: Dataset) -> bool:
        return dataset.is_ordered or self.splitting.split == "chronological"

    def _test_rows(self, dataset: Dataset) -> Rows:
        labels, groups = dataset.labels, dataset.groups
        rows, size = np.arange(len(labels)), self.splitting.test_size
        if dataset.n_given_test:
            return rows[-dataset.n_given_test :]
        if self.splitting.split == "kfold":
            return self._fold(dataset, rows)
        if size == 0:
            return rows[:0]
        if self._is_chronological(dataset):
            return rows[-count_test_rows(size, len(rows)) :]
        if groups is not None:
            names = np.unique(groups).astype(np.intp)
            tested = draw_test_rows(names, count_test_rows(size, len(names)), self.random_state)
            return rows[np.isin(groups, tested)]
        if not dataset.classes:
            return draw_test_rows(rows, count_test_rows(size, len(rows)), self.random_state)
        # A class of one row cannot be on both sides, so it trains.
        rows = rows[np.bincount(labels)[labels] > 1]
        n_test = count_test_rows(size, len(rows))
        has_room = min(n_test, len(rows) - n_test) >= len(np.unique(labels[rows]))
        return draw_test_rows(rows, n_test, self.random_state, labels[rows] if has_room else None)

    def _fold(self, dataset: Dataset, rows: Rows) -> Rows:
        from sklearn import model_selection as sk  # It is slow to load.

        if dataset.is_ordered:
            blocks = sk.TimeSeriesSplit(self.splitting.folds).split(rows)
            return next(islice(blocks, self.fold, None))[1]
        plain, grouped = (
            (sk.StratifiedKFold, sk.StratifiedGroupKFold)
            if dataset.classes
            else (sk.KFold, sk.GroupKFold)
        )
        folding = plain if dataset.groups is None else grouped
        folds = folding(self.splitting.folds, shuffle=True, random_state=self.random_state)
        # A class may have fewer rows than there are folds.
        with warnings.catch_warnings(action="ignore"):
            return next(islice(folds.split(rows, dataset.labels, dataset.groups), self.fold, None))[
                1
            ]
