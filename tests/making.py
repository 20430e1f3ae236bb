"""Small data sets, networks and runs for tests."""

import numpy as np

from distevo.arrays import unflatten
from distevo.autoforecast.method import for_dataset
from distevo.data.table import Table
from distevo.forecasting.series import SeriesOptions
from distevo.methods.base import Run
from distevo.methods.following import followed
from distevo.network.networks import empty_networks
from distevo.records.networks import model_of
from distevo.records.tables import Record
from distevo.study.job import make_method
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting


def table_of(values, levels=None):
    names = tuple(f"x{number + 1}" for number in range(len(values)))
    return Table(names, levels or (None,) * len(values), np.array(values, float))


def classification(n_rows=150, n_classes=3, seed=0):
    """Classes that follow a product of two columns, among noise, a category and missing cells."""
    random = np.random.default_rng(seed)
    values = random.uniform(1, 3, (5, n_rows))
    score = values[0] / values[1] + random.normal(0, 0.03, n_rows)
    labels = np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)
    values[3] = random.integers(3, size=n_rows)
    values[2:, random.random(n_rows) < 0.1] = np.nan
    table = table_of(values, (None, None, None, ("a", "b", "c"), None))
    return Dataset(table, "y", tuple("pqrstu"[:n_classes]), labels.astype(np.int32))


def regression(n_rows=200, noise=0.3, seed=0):
    random = np.random.default_rng(seed)
    values = random.uniform(-1, 1, (4, n_rows))
    targets = 50 + 10 * np.tanh(2 * values[0]) - 4 * values[1] + random.normal(0, noise, n_rows)
    return Dataset(table_of(values), "y", (), targets)


def random_networks(random, size, n_inputs, n_units, n_outputs, scale=1.0):
    """Of every form: both kinds of unit, units and inputs that are off, skips and absent links."""
    networks = empty_networks(size, n_inputs, n_units, n_outputs, skips=True, switches=True)
    for weights in (networks.hidden, networks.output):
        weights[:] = random.normal(0, scale, weights.shape) * (random.random(weights.shape) < 0.7)
    networks.kinds[:] = random.integers(3, size=networks.kinds.shape)
    networks.switches[:] = random.random(networks.switches.shape) < 0.8
    return networks


def perform(dataset, should_pause=lambda: False, splitting=None, seed=0, **table):
    """One run's record, with no scheduler: each task is taken up again until it is done."""
    method = for_dataset(make_method(table), dataset, SeriesOptions())
    plan = method.plan(Run(Split(splitting or Splitting(), seed), method.name, 0))
    return followed(plan, dataset, should_pause)


def model_from(record, dataset, member=None):
    table, member = dataset.features, record["runs/model"] if member is None else member
    return model_of(unflatten(Record, record), member, table.names, table.levels, dataset.classes)


def assert_same_records(first, second, but=()):
    names = [name for name in first if not name.startswith(tuple(but))]
    assert names == [name for name in second if not name.startswith(tuple(but))]
    for name in names:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)
