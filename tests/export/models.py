"""Random and evolved models, and rows that try every rule of their encodings."""

from dataclasses import replace
from functools import cache

import numpy as np

from distevo.data.encoding import (
    ABOVE,
    BELOW,
    CENTRED,
    NUMERIC,
    PLAIN,
    POWER,
    STEP,
    Encoding,
    fit_encoding,
    join_encodings,
)
from distevo.data.table import Table
from distevo.data.target import Anchoring, TargetScale, relative
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.series import Lag, Series
from distevo.network.model import Model, tile_rows
from distevo.network.networks import Networks, empty_networks
from distevo.network.units import SIGMOID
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
N_WITH_TERMS = 60
"""This many were given hinges, steps, powers and products, and they come last."""
WHOLE, OTHER_EXPONENTS = (1, 2, 3, 4), (-1, -2, 0.5, -0.5, 1.5, 1 / 3, -2 / 3, 1.2345, -0.8765)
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


def _factor(random, entry, cells):
    """One entry in a random shape. A hinge may level off, on either side of its knot."""
    (column,), (low,), (high,) = entry.column, entry.low, entry.high
    if entry.level[0] != NUMERIC:
        return entry
    # Column 4 hardly varies for its size, so that its powers would only measure rounding.
    others = [] if column == 4 else [PLAIN, POWER, POWER]
    entry.shape[0] = random.choice([ABOVE, BELOW, CENTRED, STEP, *others])
    if entry.shape[0] == POWER:
        entry.knot[0] = random.choice(WHOLE + OTHER_EXPONENTS * int(low > 0))
    elif entry.shape[0] != PLAIN:
        # A row that is tried, or a missing cell, lies exactly on the knot.
        entry.knot[0] = random.choice([*cells[:6], entry.fill[0]])
        if entry.shape[0] != STEP and random.random() < 0.6:
            entry.clip[0] = True
            entry.low[0], entry.high[0] = low + (high - low) * random.uniform([0, 0.6], [0.3, 1])
    return entry


def _term(random, plain, table):
    """A product of up to three factors that varies on the training rows, standardised."""
    chosen = random.choice(len(plain.column), random.integers(1, 4), replace=False)
    term = join_encodings(
        *(_factor(random, plain.take([i]), table.values[plain.column[i]]) for i in chosen)
    )
    term.times[1:], term.origin[:], term.scale[:] = True, 0, 1
    values = tile_rows(term, table, ROWS, np.float64)[:, -1]
    if values.min() == values.max():
        return _term(random, plain, table)
    term.origin[-1], term.scale[-1] = values.mean(), 1 / values.std()
    return term


def term_model(seed):
    """Terms with skip links, as `auto` has them, and a sigmoid unit that reads some too."""
    random = np.random.default_rng([1, seed])
    table, n_classes = training_table(random), random.choice([0, 0, 0, 2, 3])
    plain = fit_encoding(table, ROWS, np.ones(len(ROWS)), np.arange(7), "standard")
    encoding = join_encodings(*(_term(random, plain, table) for _ in range(random.integers(1, 7))))
    n_units, is_last = seed % 2, ~np.r_[encoding.times[1:], False]
    network = empty_networks(1, len(is_last), n_units, max(1, n_classes - 1), skips=True)
    network = network.astype(np.float64)
    network.kinds[:] = SIGMOID
    for weights in network[:2]:
        weights[:] = random.normal(0, 0.5, weights.shape)
        weights[:, :, -len(is_last) :] *= is_last
    classes = tuple(map(str, random.choice(AWKWARD, n_classes, replace=False)))
    target = None if classes else _target(random, table, Anchoring())
    limits, peaks = np.full(n_units, np.inf), np.ones(n_units)
    model = Model(table.names, table.levels, encoding, network, limits, peaks, classes, target)
    if target and not target.ratio and (least := model.predict(table).min()) > 0:
        model = replace(model, tolerance=0.01 * min(least, target.scale))  # A fit records this.
    return model, table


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
    """260 pairs of a model and its training table."""
    evolved = list(evolved_models())
    assert len(evolved) >= N_EVOLVED
    drawn = map(random_model, range(200 - len(evolved)))
    return [*evolved, *drawn, *map(term_model, range(N_WITH_TERMS))]


def sum_of(*terms):
    """Twice each term, which lists its factors: a column, a shape, a knot and any ends."""
    values = np.array([np.linspace(20, 80, 60), np.tile([-3, -1, 1, 3], 15), ROWS % 3 == 0])
    table = Table(("age", "v", "sex"), (None, None, ("M", "F")), values)
    plain = fit_encoding(table, ROWS, np.ones(len(ROWS)), np.arange(3), "standard")
    factors = [factor for term in terms for factor in term]
    encoding = plain.take([table.names.index(name) for name, *_ in factors])
    encoding.origin[:], encoding.scale[:], encoding.fill[:] = 0, 1, encoding.fill.round(9)
    encoding.times[:] = [place > 0 for term in terms for place in range(len(term))]
    for index, (_, shape, knot, *ends) in enumerate(factors):
        encoding.shape[index], encoding.knot[index] = shape, knot
        if ends:
            encoding.clip[index], (encoding.low[index], encoding.high[index]) = True, ends
    network = empty_networks(1, len(factors), 0, 1, skips=True).astype(np.float64)
    network.output[0, 0, np.cumsum([len(term) for term in terms])] = 2
    none, target = np.zeros(0), TargetScale(0.0, 1.0)
    return Model(table.names, table.levels, encoding, network, none, none, (), target), table
