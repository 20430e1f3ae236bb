"""Which rows train and which test."""

import warnings
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)

from distevo.data.table import Dataset
from distevo.errors import InputError

Rows = NDArray[np.intp]


class Splitting(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    split: Literal["holdout", "fixed", "kfold"] = "holdout"
    """A new hold-out for each repeat, the same one for all, or a new set of folds for each."""
    test_size: float = Field(0.25, ge=0, lt=1)
    folds: int = Field(10, ge=2)

    @property
    def n_folds(self) -> int:
        return self.folds if self.split == "kfold" else 1


class Split(NamedTuple):
    splitting: Splitting
    seed: int
    repeat: int = 0
    fold: int = 0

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
            raise InputError(f"its rows cannot be split. {error} Change {remedy}.") from error
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def _test_rows(self, dataset: Dataset) -> Rows:
        labels, groups = dataset.labels, dataset.groups
        rows, size = np.arange(len(labels)), self.splitting.test_size
        if dataset.n_given_test:
            return rows[-dataset.n_given_test :]
        if self.splitting.split == "kfold":
            folding = StratifiedKFold if groups is None else StratifiedGroupKFold
            folds = folding(self.splitting.folds, shuffle=True, random_state=self.random_state)
            with warnings.catch_warnings(action="ignore"):  # a class with fewer rows than folds
                return next(islice(folds.split(rows, labels, groups), self.fold, None))[1]
        if size == 0:
            return rows[:0]
        if groups is not None:
            shuffle = GroupShuffleSplit(1, test_size=size, random_state=self.random_state)
            return next(shuffle.split(rows, groups=groups))[1]
        # A class of one row cannot be on both sides, so it trains.
        rows = rows[np.bincount(labels)[labels] > 1]
        return train_test_split(
            rows, test_size=size, stratify=labels[rows], random_state=self.random_state
        )[1]
