"""What the report on one model needs from the data. Only `distevo fit` pays for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from distevo.data import weighted
from distevo.data.encoding import fit_encoding
from distevo.data.table import Table
from distevo.data.target import NO_ANCHOR
from distevo.evolution.lbfgs import Penalty, refine
from distevo.evolution.surgery import NEW_WEIGHT
from distevo.explanation.background import even_sample
from distevo.explanation.intervals import LEVELS, Calibration
from distevo.network.loss import score_all
from distevo.network.model import Model
from distevo.network.networks import Networks, empty_networks
from distevo.records.tables import BaselineScores, Coverage, Record, Reliance
from distevo.training.metrics import with_test_results
from distevo.training.objective import Objective
from distevo.training.partition import Partition, partition
from distevo.training.training_set import TrainingSet

N_GROUPS = 5
"""Coverage is measured in so many groups of test rows, by prediction."""
_STEPS, _MOST_CELLS, _FEWEST_ROWS = 100, 2**23, 2000
_SHUFFLED_ROWS = 1000


def with_review(record: Record, part: Partition, model: Model) -> Record:
    """Add the baselines' scores, and the coverage of any intervals, on the test rows."""
    rows, dataset, scores = part.test.rows, part.dataset, []
    for name, baseline in _baselines(part, model):
        predictions = baseline.predict(dataset.features, rows)
        summary = with_test_results(Record(), dataset, rows, predictions, part.loss.classes).runs
        tested = ((key, value) for key, value in summary._asdict().items() if "test_" in key)
        scores += [(name, key, value) for key, value in tested if not np.isnan(value)]
    names, keys, values = zip(*scores, strict=True)
    record = record._replace(
        baselines=BaselineScores(np.array(names, "S"), np.array(keys, "S"), np.array(values))
    )
    if model.target is None or len(rows) < N_GROUPS:
        return record
    return record._replace(coverage=_coverage(record, part, model))


def _baselines(part: Partition, model: Model) -> Iterator[tuple[str, Model]]:
    """They have the run's own link and loss. Beside a log link, least squares is tried too."""
    target = model.target
    if target is None or not target.ratio:
        yield "linear", _linear(part, model)
    elif target.anchor != NO_ANCHOR:
        yield "log-linear", _linear(part, model)
    else:
        plain = partition(part.dataset, part.split, Objective(loss="mse"), "standard")
        yield "linear", _linear(plain, replace(model, target=plain.loss.target))
        # One prediction that explodes would make the baseline look worse than it is.
        capped = target._replace(high=part.train.targets.max())
        yield "log-linear", _linear(part, replace(model, target=capped))
    yield "constant", _linear(part, model, is_constant=True)


def _linear(part: Partition, model: Model, is_constant: bool = False) -> Model:
    """Like `model`, but a sum of all the data set's columns, fitted with a ridge penalty."""
    train, columns = part.train, part.dataset.input_columns
    encoding = fit_encoding(train.table, train.rows, train.weights, columns, "standard")
    encoding = encoding.take(slice(1 if is_constant else None))
    n_inputs, none = len(encoding.column), np.zeros(0)
    chosen, weights = weighted.subsample(train.weights, max(_FEWEST_ROWS, _MOST_CELLS // n_inputs))
    rows = replace(train.take(chosen), encoding=encoding, weights=weights, gains=None)
    network = empty_networks(1, n_inputs, 0, part.n_outputs, skips=True)
    network.output[:, :, 1:] = 0 if is_constant else NEW_WEIGHT
    penalty = Penalty(ridge=1 / weighted.effective_size(weights))
    refine(network, part.loss.smooth.tiled(rows), penalty, _STEPS)
    network = network.astype(np.float64)
    return replace(model, encoding=encoding, network=network, limits=none, peaks=none)


def _coverage(record: Record, part: Partition, model: Model) -> Coverage:
    test, calibration, found = part.test, Calibration(model, record.noise, record.errors), []
    groups = np.array_split(np.argsort(record.test.predicted, kind="stable"), N_GROUPS)
    for level in LEVELS:
        lower, upper = calibration.ends(test.table, test.rows, level)
        is_covered, widths = (lower <= test.targets) & (test.targets <= upper), upper - lower
        found += [
            (np.average(is_covered[own], weights=test.weights[own]), np.median(widths[own]))
            for own in groups
        ]
    return Coverage(*np.transpose(found))


def reliance(
    part: Partition, networks: Networks, folds: Sequence[TrainingSet], columns: Sequence[int]
) -> Reliance:
    """Permutation importance: each of `networks` is scored on the fold that it did not train on,
    with each of `columns` shuffled in turn."""
    rises, random = np.zeros((len(columns), len(folds))), np.random.default_rng(0)
    sets = part.encoding.column_sets
    for number, fold in enumerate(folds):
        # A small fold is repeated, so that luck in one shuffle does not decide.
        fold = fold.take(even_sample(fold.weights, _SHUFFLED_ROWS))
        table = Table(
            fold.table.names, fold.table.levels, fold.table.values.take(fold.rows, axis=1)
        )
        rows = replace(fold, table=table, rows=np.arange(len(fold)), weights=np.ones(len(fold)))
        tiled, network = part.loss.smooth.tiled(rows), networks.take([number])
        before = score_all(network, tiled).loss[0]
        for place, column in enumerate(columns):
            inputs = part.encoding.with_factors(np.array([column in each for each in sets]))
            cells, tiles = table.values[column].copy(), tiled.tiles[:, inputs]
            table.values[column] = random.permutation(cells)
            gains = None if rows.gains is None else rows.gains[inputs]
            tiled.tiles[:, inputs] = replace(
                rows, encoding=part.encoding.take(inputs), gains=gains
            ).tiles()
            rises[place, number] = score_all(network, tiled).loss[0] / max(before, 1e-30) - 1
            table.values[column], tiled.tiles[:, inputs] = cells, tiles
    return Reliance(np.repeat(columns, len(folds)), rises.ravel())
