"""A data set as one run sees it: split, encoded from its training rows, and ready to be scored."""

from typing import Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distevo.data.encoding import fit_encoding
from distevo.data.splits import Split
from distevo.data.table import Dataset
from distevo.errors import InputError
from distevo.evolution.archive import non_dominated
from distevo.methods.metrics import classification_metrics
from distevo.methods.record import Arrays, describe_networks, model_of, named
from distevo.network.loss import Patterns, new_patterns, score_all
from distevo.network.model import tile_rows
from distevo.network.networks import Networks


class Problem:
    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        unit: Literal["product", "sigmoid"],
        columns: NDArray[np.intp] | None = None,
    ) -> None:
        self._dataset = dataset
        self._train, self._test = split.rows(dataset)
        self._columns = np.arange(len(dataset.features.names)) if columns is None else columns
        self._encoding = fit_encoding(dataset.features, self._train, self._columns, unit)
        # A class that only test rows have must not shape the network.
        self._classes, self._labels = np.unique(dataset.labels[self._train], return_inverse=True)
        if len(self._classes) < 2:
            raise InputError("its training rows are all of one class. Give rows of two or more.")
        if len(self._encoding.column) == 0:
            raise InputError("no feature varies among its training rows. Add one that does.")

    @property
    def n_classes(self) -> int:
        return len(self._classes)

    def patterns(self, dtype: DTypeLike) -> Patterns:
        tiles = tile_rows(self._encoding, self._dataset.features, self._train, dtype)
        return new_patterns(tiles, self._labels)

    def conclude(self, archive: Networks) -> Arrays:
        """The record of a search: its front by float64 loss, and the tests of its best member."""
        archive = archive.astype(np.float64)
        scores = score_all(archive, self.patterns(np.float64))
        front = non_dominated(scores)
        record = {
            "archive/train_loss": scores.loss[front],
            "archive/connections": scores.connections[front],
            "classes/label": self._classes,
            "selected/column": self._columns,
            **describe_networks(archive.take(front), self._encoding),
            **named("inputs", self._encoding._asdict()),
        }
        best = len(front) - 1
        sizes = ("train_loss", "connections", "hidden", "inputs_used")
        summary = {name: record[f"archive/{name}"][best].item() for name in sizes}
        summary |= {"model": best, "features": len(self._columns)}
        return record | named("runs", summary) | self._test_member(record, best)

    def _test_member(self, record: Arrays, member: int) -> Arrays:
        if len(self._test) == 0:
            return {}
        table, classes = self._dataset.features, self._dataset.classes
        model = model_of(record, member, table.names, table.levels, classes)
        probabilities = np.zeros((len(self._test), len(classes)))
        probabilities[:, self._classes] = model.probabilities(table, self._test)
        labels = self._dataset.labels[self._test]
        metrics = classification_metrics(labels, probabilities)
        return {
            "test/row": self._test,
            "test/label": labels,
            "test/predicted": probabilities.argmax(axis=1),
            "probabilities/value": probabilities.ravel(),
            **{f"runs/test_{name}": float(value) for name, value in metrics.items()},
        }
