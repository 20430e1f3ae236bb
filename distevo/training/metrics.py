"""How well predictions fit held-out rows, each of which counts by its weight.

These equal scikit-learn's metrics, whose input checks alone outlast a small task.
"""

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Rows, Values
from distevo.data.weighted import mean
from distevo.records.tables import Probabilities, Record, Summary, Tested
from distevo.training.dataset import Dataset


def _area_under_roc(scores: Values, is_positive: NDArray[np.bool_], weights: Values) -> float:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    negatives = np.flatnonzero(~is_positive)[np.argsort(scores[~is_positive], kind="stable")]
    below = np.r_[0, np.cumsum(weights[negatives])]
    ends = (scores[negatives].searchsorted(scores[is_positive], end) for end in ("left", "right"))
    return mean(np.add(*map(below.take, ends)), weights[is_positive]) / (2 * below[-1])


def score_classes(
    summary: Summary, labels: NDArray[np.integer], probabilities: Values, weights: Values
) -> Summary:
    """Means over classes take those that occur in `labels`. AUC is each against the rest."""
    correct = probabilities.argmax(axis=1) == labels
    of_true_class = probabilities[np.arange(len(labels)), labels]
    members = {label: labels == label for label in np.unique(labels)}
    recalls = [mean(correct[rows], weights[rows]) for rows in members.values()]
    # With two classes both areas are the same, and the second column is the convention.
    ranked = list(members.items())[1 if probabilities.shape[1] == 2 else 0 :]
    areas = [_area_under_roc(probabilities[:, c], at, weights) for c, at in ranked if not at.all()]
    return summary._replace(
        test_accuracy=mean(correct, weights),
        test_balanced_accuracy=float(np.mean(recalls)),
        test_log_loss=-mean(np.log(np.maximum(of_true_class, np.finfo(np.float64).eps)), weights),
        test_auc=float(np.mean(areas)) if areas else np.nan,
    )


def score_numbers(
    summary: Summary, targets: Values, predictions: Values, weights: Values
) -> Summary:
    errors, deviations = predictions - targets, targets - mean(targets, weights)
    mse, variance = mean(np.square(errors), weights), mean(np.square(deviations), weights)
    return summary._replace(
        test_rmse=float(np.sqrt(mse)),
        test_mae=mean(np.abs(errors), weights),
        test_r2=1 - mse / variance if variance else np.nan,
    )


def with_test_results(
    record: Record, dataset: Dataset, rows: Rows, predictions: Values, classes: NDArray[np.integer]
) -> Record:
    """A classifier's predictions have a column for each of `classes`, those that it learnt."""
    if len(rows) == 0:
        return record
    labels, weights = dataset.labels[rows], dataset.weights_of(rows)
    if not dataset.classes:
        summary = score_numbers(record.runs, labels, predictions, weights)
        return record._replace(runs=summary, test=Tested(rows, labels, predictions))
    probabilities = np.zeros((len(rows), len(dataset.classes)))
    probabilities[:, classes] = predictions
    return record._replace(
        runs=score_classes(record.runs, labels, probabilities, weights),
        test=Tested(rows, labels, probabilities.argmax(axis=1)),
        probabilities=Probabilities(probabilities.ravel()),
    )
