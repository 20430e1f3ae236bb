"""A data set with its splits, and how results on it are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

KEYS = ("dataset", "method", "repeat", "fold")
UNPAIRED = -1
"""The repeat of an outside result that is a mean over unknown splits."""
BASELINES = {
    "persistence_rmse": "persistence",
    "seasonal_naive_rmse": "seasonal naive",
    "autoregression_rmse": "linear autoregression",
}
_RARE = 0.4
"""A class is rare if it has less than this part of an even share of the rows."""


class Majority(NamedTuple):
    """The commonest class, whose share is the accuracy of always answering it."""

    label: str
    share: float


def majority_beside_rare(labels: pd.Series, classes: Sequence[str]) -> Majority | None:
    """None unless one of the `classes` is rare among the `labels`."""
    shares = labels.value_counts(normalize=True).reindex(classes, fill_value=0)
    is_uneven = shares.min() * len(classes) < _RARE
    return Majority(shares.idxmax(), shares.max()) if is_uneven and len(labels) else None


class Metric(NamedTuple):
    column: str
    name: str
    title: str
    scale: float
    """The factor from stored values to those that are shown."""
    format: str

    def oriented(self, scores: Any) -> Any:
        """The scores, with a sign that makes more better."""
        return scores if self is ACCURACY else -scores

    def comparable(self, scores: Any) -> Any:
        """Oriented scores whose differences compare across data sets, whatever their units."""
        return scores if self is ACCURACY else -np.log(np.maximum(scores, np.finfo(float).tiny))


ACCURACY = Metric("test_accuracy", "accuracy", "Test accuracy (%)", 100, ".2f")
RMSE = Metric("test_rmse", "RMSE", "Test RMSE", 1, ".4g")


@dataclass(eq=False)
class DatasetInfo:
    name: str
    data: dict[str, Any]
    """Its description in the stored job."""
    seed: int
    repeats: int

    @property
    def metric(self) -> Metric:
        return ACCURACY if self.data["classes"] else RMSE

    @property
    def n_folds(self) -> int:
        return self.data["folds"]

    def difference_from(self, other: "DatasetInfo") -> str | None:
        """Why the two cannot be paired split by split, if they cannot."""
        if self.data["digest"] != other.data["digest"]:
            return "different data"
        mine, theirs = (each.data["splitting"] | {"seed": each.seed} for each in (self, other))
        for key in ("seed", "split", "test_size", "folds"):
            if mine[key] != theirs[key]:
                return f"different splits (`{key}` is {mine[key]!r} and {theirs[key]!r})"
        return None
