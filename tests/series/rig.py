"""Series, and runs on them in this process."""

import numpy as np

from distevo.data.table import Table
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.lagging import build_series
from distevo.forecasting.series import SeriesOptions
from tests.making import model_from, perform

SMALL = {
    "pareto-es": {"gen": 100, "epochs": 300},
    "tsea": {"population": 100, "gen": 30},
    "ea": {"population": 100, "gen": 30},
    "mpann": {"gen": 10},
    "backprop": {"epochs": 300},
}


def series_of(y, times=None, others=None, **options):
    columns = {"y": y} | (others or {})
    table = Table(tuple(columns), (None,) * len(columns), np.array([*columns.values()], float))
    return build_series(table, times, SeriesOptions(**options))


def reverting(n, seed=0):
    values = np.random.default_rng(seed).normal(size=n)
    for t in range(1, n):
        values[t] += 0.7 * values[t - 1]
    return values


def fit(series, name="pareto-es", seed=0, **settings):
    """A run's record, and its chosen model."""
    dataset = SeriesDataset.of(series)
    record = perform(dataset, seed=seed, name=name, **SMALL[name] | settings)
    return record, model_from(record, dataset).pruned()
