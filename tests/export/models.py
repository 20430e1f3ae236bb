"""Random and evolved models, and rows that try every rule of their encodings."""

from dataclasses import replace
from functools import cache

import numpy as np

from distevo.data.encoding import NUMERIC, Encoding, fit_encoding
from distevo.data.table import Table
from distevo.data.target import Anchoring, TargetScale, relative
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.series import Lag, Series
from distevo.network.model import Model
from distevo.network.networks import Networks
from distevo.training.dataset import Dataset
from distevo.training.splits import Splitting
from tests.making import model_from, perform

AWKWARD = (
    *("a b", "a_b", "it's", 'say "hi"', "class", "double", "*/ x /*", "50% #1 & $2", "back\\"),
    *("naïve", "=1+1", "??/", "two\nlines", "{{ x }}", "'''", "h1", "exp", "prediction", "Concat2"),
    *("1", "x^2 ~ <y>", "NAN"),
)
ROWS = np.arange(60)
N_EVOLVED = 60
"""At least this many of `models()` were evolved, and they come first."""
METHODS = (
    {"name": "ea", "population": 40, "gen": 30},
    {"name": "ea", "population": 40, "gen": 30, "unit": "sigmoid"},
    {"name": "auto", "effort": 0.01},
    {"name": "auto", "effort": 0.01, "ensemble": True},
)


def training_table(random):
    """Columns of many sizes: three positive ones that can be anchored, two more, two nominal."""
    names = tuple(map(str, random.choice(AWKWARD, 7, replace=False)))
    levels = [tuple(sorted(map(str, random.choice(AWKWARD, n, replace=False)))) for n in (2, 4)]
    values = np.vstack(
        [
            random.lognormal(random.normal(0, 4), 0.5, (3, len(ROWS))),
            random.normal(0, 10 ** random.uniform(-6, 6), len(ROWS)),
            random.uniform(1e9, 1e9 + 5, len(ROWS)),
            *(random.integers(len(each), size=len(ROWS)) for each in levels),
        ]
    )
    values[[3, 6], -3:] = np.nan
    return Table(names, (None,) * 5 + tuple(levels), values)


def _encoding(random, table, anchoring):
    """Every column twice, in two scalings; some positive ones by their unshifted logarithm."""
    pair = (
        fit_encoding(table, ROWS, np.ones(len(ROWS)), np.arange(7), scaling, anchoring)
        for scaling in random.choice(["product", "sigmoid", "standard"], 2, replace=False)
    )
    encoding = Encoding._make(map(np.concatenate, zip(*pair, strict=True)))
    can = encoding.log & (encoding.low > 0) & (encoding.level == NUMERIC)
    unshifted = can & (random.random(len(can)) < 0.5)
    encoding.origin[unshifted] = encoding.offset[unshifted] = 0
    encoding.scale[unshifted] = 1 / encoding.fill[unshifted]
    encoding.clip[unshifted] = random.random() < 0.5
    return encoding


def random_model(seed):
    random = np.random.default_rng(seed)
    table, n_classes = training_table(random), random.choice([0, 0, 2, 3, 4])
    is_anchored = n_classes == 0 and seed % 3
    anchoring = Anchoring(0, (0, 1, 2), seed % 3 == 2) if is_anchored else Anchoring()
    encoding = _encoding(random, table, anchoring)
    n_inputs, n_units = len(encoding.column), random.integers(5)
    density, size = random.choice([0, 0.1, 0.1, 0.2, 0.3]), random.choice([1, 1, 3, 40])

    def weights(*shape, density):
        return random.normal(size=shape) * (random.random(shape) < density)

    output = weights(1, max(1, n_classes - 1), 1 + n_units + n_inputs, density=0.8)
    output[:, :, 1 + n_units :] *= random.random(n_inputs) < density / 2
    hidden = size * weights(1, n_units, 1 + n_inputs, density=density)
    kinds = random.choice(3, (1, n_units), p=[0.1, 0.5, 0.4]).astype(np.int8)
    network = Networks(hidden, output, kinds, np.zeros((1, 0), np.int8))
    classes = tuple(map(str, random.choice(AWKWARD, n_classes, replace=False)))
    target = None if classes else _target(random, table, anchoring)
    limits = np.where((kinds[0] == 1) & (random.random(n_units) < 0.5), 3.0, np.inf)
    unknown = np.full(n_units, np.nan)
    return Model(
        table.names, table.levels, encoding, network, limits, unknown, classes, target
    ), table


def _target(random, table, anchoring):
    ratio = anchoring.ratio or (not anchoring.columns and random.random() < 0.5)
    plain = TargetScale(0.0, 1.0, anchoring.anchor, ratio, float(table.values[1, -1]))
    values = relative(table.values[1], plain.offsets(table, ROWS), ratio)
    low = float(random.choice([0, -np.inf]))
    return plain._replace(origin=float(values.mean()), scale=float(values.std()), low=low)


def _datasets(random):
    table = training_table(random)
    score = table.values[0] / table.values[1] + table.values[5]
    thirds = np.searchsorted(np.quantile(score, [1 / 3, 2 / 3]), score).astype(np.int32)
    yield Dataset(table, "y", AWKWARD[:3], thirds)
    yield Dataset(table, "y", AWKWARD[3:5], np.sign(thirds))
    yield Dataset(table, "y", (), score)
    counts = random.poisson(2 * table.values[0] / table.values[1]) * 1.0
    yield Dataset(table, "y", (), counts, exposure=table.names[2])
    values = np.exp(np.cumsum(random.normal(0.02, 0.1, (1, 80)), axis=1))
    for trend in ("additive", "multiplicative"):
        lags = tuple(Lag(0, steps) for steps in (1, 2, 3))
        yield SeriesDataset.of(Series(Table(("y",), (None,), values), lags, trend=trend))


def evolved_models():
    """The largest members of fronts, four from each run."""
    for dataset in _datasets(np.random.default_rng(0)):
        for settings in METHODS:
            yield from _front(dataset, settings)


def _front(dataset, settings):
    record = perform(dataset, splitting=Splitting(test_size=0), **settings)
    for member in range(len(record["archive/train_loss"]))[-4:]:
        yield model_from(record, dataset, member), dataset.features


def trying_rows(table, seed=0):
    """Training rows, and some with missing cells, unseen categories, zeros and far values."""
    random = np.random.default_rng(seed)
    values = table.values[:, :24].copy()
    for cells, levels in zip(values, table.levels, strict=True):
        odd = [np.nan, -1] if levels else [np.nan, 0, -1e6, 1e6, 1e-200, 1e200]
        cells[6:] = np.where(random.random(18) < 0.4, random.choice(odd, 18), cells[6:])
    values[:, -1] = np.nan
    return replace(table, values=values)


def raw_rows(table):
    """A dict for each row, as a user would write it."""

    def raw(cell, levels):
        return cell if levels is None else None if np.isnan(cell) else (*levels, "new")[int(cell)]

    rows = (map(raw, row.tolist(), table.levels) for row in table.values.T)
    return [dict(zip(table.names, row, strict=True)) for row in rows]


@cache
def models():
    """200 pairs of a model and its training table."""
    evolved = list(evolved_models())
    assert len(evolved) >= N_EVOLVED
    return evolved + [random_model(seed) for seed in range(200 - len(evolved))]
