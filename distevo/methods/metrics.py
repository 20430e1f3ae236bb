"""How well predictions fit held-out rows.

These equal scikit-learn's metrics, whose input checks alone outlast a small task.
"""

import numpy as np
from numpy.typing import NDArray

from distevo.methods.record import Arrays, named
from distevo.network.networks import Floats
from distevo.training.dataset import Dataset


def _area_under_roc(scores: Floats, is_positive: NDArray[np.bool_]) -> float:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    negatives, positives = np.sort(scores[~is_positive]), scores[is_positive]
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return beaten.mean() / (2 * len(negatives))


def classification_metrics(labels: NDArray[np.integer], probabilities: Floats) -> dict[str, float]:
    """Means over classes take those that occur in `labels`. AUC is each against the rest."""
    correct = probabilities.argmax(axis=1) == labels
    of_true_class = probabilities[np.arange(len(labels)), labels]
    members = {label: labels == label for label in np.unique(labels)}
    # With two classes both areas are the same, and the second column is the convention.
    ranked = list(members.items())[1 if probabilities.shape[1] == 2 else 0 :]
    areas = [_area_under_roc(probabilities[:, c], rows) for c, rows in ranked if not rows.all()]
    return {
        "accuracy": correct.mean(),
        "balanced_accuracy": float(np.mean([correct[rows].mean() for rows in members.values()])),
        "log_loss": -np.log(np.maximum(of_true_class, np.finfo(np.float64).eps)).mean(),
        "auc": float(np.mean(areas)) if areas else np.nan,
    }


def regression_metrics(targets: Floats, predictions: Floats) -> dict[str, float]:
    errors = predictions - targets
    mse, variance = np.square(errors).mean(), targets.var()
    r2 = 1 - mse / variance if variance else np.nan
    return {"rmse": np.sqrt(mse), "mae": np.abs(errors).mean(), "r2": r2}


def assess_predictions(
    dataset: Dataset, rows: NDArray[np.intp], predictions: Floats, classes: NDArray[np.integer]
) -> Arrays:
    """The tables `test` and `probabilities`, and the metrics in `runs`. A classifier's predictions
    have a column for each of `classes`, those that it was trained on."""
    if len(rows) == 0:
        return {}
    labels = dataset.labels[rows]
    record: Arrays = {"test/row": rows, "test/label": labels, "test/predicted": predictions}
    if dataset.classes:
        probabilities = np.zeros((len(rows), len(dataset.classes)))
        probabilities[:, classes] = predictions
        record["test/predicted"] = probabilities.argmax(axis=1)
        record["probabilities/value"] = probabilities.ravel()
        metrics = classification_metrics(labels, probabilities)
    else:
        metrics = regression_metrics(labels, predictions)
    return record | named("runs", {f"test_{name}": float(v) for name, v in metrics.items()})
