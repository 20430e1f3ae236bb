"""Terms for a network to read besides its columns: hinges, steps, and products.

They are found by forward selection in a generalised linear model, as in Friedman's MARS (1991). A
term must pass a strict test of significance, since cross-validation later takes the terms as given.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.encoding import (
    ABOVE,
    BELOW,
    CENTRED,
    NUMERIC,
    PLAIN,
    SLOPES,
    STEP,
    Encoding,
    shaped,
)
from distevo.data.table import Values
from distevo.evolution.lbfgs import Penalty, refine
from distevo.network.forward import forward
from distevo.network.networks import Floats, empty_networks
from distevo.network.tiled import columns_in_tiles
from distevo.training.losses import Loss
from distevo.training.training_set import TrainingSet

_KNOTS = 16
_TAIL = 0.01
_LONG_TAIL = 0.25
"""A centred column levels off only if it reaches beyond its bulk by this share of the bulk."""
_NEAR_MEAN = 0.2
"""In standard deviations."""
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.005
"""A term must be other than zero in this many rows, and in this share of them."""
_MOST_COLUMNS, _MOST_PARENTS, _SHORTLIST, _SINGLES = 64, 24, 96, 6
_MOST_FACTORS = 3
_PASSES, _TERMS_PER_PASS = 12, 16
_SIGNIFICANT, _PER_CLASS = 3.5, 2.5
"""The chi-squared that a term must reach with one input, and what each class adds. More
inputs add twice the logarithm of their number, as in Bonferroni's correction."""
_FEW_ROWS = 2500
"""This over the number of rows is added too, as the test is too lenient for few."""
_LEAST_GAIN = 0.001
"""It must also save this share of the loss."""
_PER_KNOT = 4.0
"""The chi-squared by which a term must beat a rival for each knot that it has more, as the best of
many knots also fits some noise."""
_NEARLY_AS_GOOD = 0.6
"""A column joins the shortlist beside its best hinge or step if it has this share of the score."""
MOST_OUTPUTS = 6


class Factor(NamedTuple):
    input: int
    shape: int = PLAIN
    knot: float = 0.0
    ends: tuple[float, float] = (0.0, 0.0)
    """Where a hinge may level off."""


Term = tuple[Factor, ...]
Product = tuple[int, ...]
"""A term as the places of its factors in a `_Basis`."""


def shortest_decimal(low: float, high: float) -> float:
    """A number of few digits from `low` up to, but short of, `high`."""
    for places in range(-int(np.log10(max(abs(low), abs(high)))) - 2, 330):
        for number in (round((low + high) / 2, places), round(low, places)):
            if low <= number < high:
                return number + 0.0
    return low


def _knots(values: Values, fewest: int) -> list[float]:
    """Round numbers near the quantiles, with at least `fewest` values on either side."""
    ordered = np.sort(values)
    ends = np.unique(
        ordered[np.linspace(fewest - 1, len(ordered) - fewest, _KNOTS + 1).astype(int)]
    ).tolist()
    return [*map(shortest_decimal, ends, ends[1:])]


def _centre(values: Values) -> float:
    """A round number near the mean."""
    mean, reach = float(values.mean()), _NEAR_MEAN * float(values.std())
    return shortest_decimal(mean - reach, mean + reach) if reach else mean


def _bulk(values: Values, low: float, high: float) -> tuple[float, float]:
    """Round ends for a range that leaves out only a long tail."""
    first, last = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    margin = (last - first) / 10 or high - low
    first, last = max(low, first - margin), min(high, last + margin)
    return -shortest_decimal(-first, margin - first), shortest_decimal(last, last + margin)


def encoding_of(terms: list[Term], base: Encoding, rows: TrainingSet) -> Encoding:
    """An entry for each factor, standardised on `rows`. The last of a term's is the term."""
    factors = [factor for term in terms for factor in term]
    raw = base.take([factor.input for factor in factors])._replace(
        origin=np.zeros(len(factors)),
        scale=np.ones(len(factors)),
        shape=np.array([factor.shape for factor in factors], np.int8),
        knot=np.array([factor.knot for factor in factors], np.float64),
        times=np.array([place > 0 for term in terms for place in range(len(term))], bool),
    )
    # A product could explode where two columns are both extreme, so its hinges level off. A lone
    # hinge does so before a long tail, whose few rows would otherwise decide its weight.
    is_product = raw.times | np.r_[raw.times[1:], False]
    for index in np.flatnonzero(np.isin(raw.shape, SLOPES)):
        first, last = factors[index].ends
        shape = raw.shape[index]
        reach = _LONG_TAIL * (last - first) * (shape == CENTRED)
        has_tail = (shape != BELOW and last + reach < raw.high[index]) or (
            shape != ABOVE and first - reach > raw.low[index]
        )
        if has_tail or (is_product[index] and shape != CENTRED):
            raw.clip[index], raw.low[index], raw.high[index] = True, first, last
    values = replace(rows, encoding=raw, gains=None).inputs(np.float64).T
    means = np.array([weighted.mean(each, rows.weights) for each in values])
    spreads = np.array([weighted.std(each, rows.weights) or 1.0 for each in values])
    return raw._replace(origin=means, scale=1 / spreads)


def with_monotone_twins(terms: list[Term], is_constrained: NDArray[np.bool_]) -> list[Term]:
    """Hinges of either sign can bend a line any way. Where signs are constrained, that also takes
    their mirror images, and a ramp from each knot to the next."""
    hinges = [
        factor
        for factor, *others in terms
        if not others and is_constrained[factor.input] and factor.shape in (ABOVE, BELOW)
    ]
    mirrored = [hinge._replace(shape=ABOVE + BELOW - hinge.shape) for hinge in hinges]
    rising = sorted({hinge._replace(shape=ABOVE) for hinge in hinges})
    ramps = [
        start._replace(ends=(start.ends[0], end.knot))
        for start, end in pairwise(rising)
        if start.input == end.input and start.ends[0] < end.knot
    ]
    return list(dict.fromkeys([*terms, *((factor,) for factor in mirrored + ramps)]))


def raw_inputs(rows: TrainingSet, encoding: Encoding) -> Values:
    """(inputs, rows): filled, but in the user's units."""
    raw = encoding._replace(
        origin=np.zeros_like(encoding.origin), scale=np.ones_like(encoding.scale)
    )
    return np.ascontiguousarray(replace(rows, encoding=raw, gains=None).inputs(np.float64).T)


class _Fit(NamedTuple):
    """A linear model's gradient and curvature in each output, (outputs, rows)."""

    gradients: Floats
    curvatures: Floats
    loss: float


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-20)


class TermSearch:
    """`design` is (inputs, rows): what the linear model reads before it has any terms."""

    def __init__(self, rows: TrainingSet, loss: Loss, design: Floats) -> None:
        self._rows, self._loss, self._design = rows, loss, design
        self._size = weighted.effective_size(rows.weights)
        self._tiled = loss.lay_out(rows, columns_in_tiles(design))
        self._network = empty_networks(1, 0, 0, loss.n_outputs, skips=True)
        self._fit = self._refit()

    def _refit(self) -> _Fit:
        tiled = self._tiled._replace(tiles=columns_in_tiles(self._design))
        known, self._network = (
            self._network.output,
            empty_networks(1, len(self._design), 0, self._loss.n_outputs, skips=True),
        )
        self._network.output[:] = 1e-4
        self._network.output[:, :, : known.shape[2]] += known
        loss, _ = refine(
            self._network, tiled, Penalty(ridge=0.3 / self._size), 60, 0.1 / self._size
        )
        outputs = forward(self._network, tiled.tiles, len(self._rows))
        gradients, curvatures = self._loss.derivatives(outputs, tiled)
        return _Fit(gradients.astype(np.float32), curvatures.astype(np.float32), loss)

    @property
    def importances(self) -> Values:
        """How much the linear model's outputs vary with each row of its design."""
        return np.linalg.norm(self._network.output[0, :, 1:], axis=0) * self._design.std(axis=1)

    def find(
        self, base: Encoding, inputs: list[int], has_products: bool, is_signed: bool
    ) -> list[Term]:
        """Terms of these `inputs` of the encoding, which come in order of importance. Unless
        `is_signed`, no factor is ever negative, as a monotone constraint needs."""
        inputs = inputs[:_MOST_COLUMNS]
        fewest = max(_FEWEST_ROWS, int(_LEAST_SHARE * len(self._rows)))
        if len(self._rows) < 4 * fewest:
            return []
        basis = _basis(base, inputs, raw_inputs(self._rows, base.take(inputs)), fewest, is_signed)
        found: list[Product] = []
        for number in range(_PASSES):
            parents = _parents(basis, found, number) if has_products else []
            candidates = [each for each in self._shortlist(basis, parents) if each not in found]
            columns = basis.values_of(candidates)
            is_common = np.count_nonzero(columns, axis=1) >= fewest
            n_knots = np.array([*map(basis.count_knots, candidates)], int)
            chosen = np.flatnonzero(is_common)[
                self._select(_standardised(columns[is_common]), n_knots[is_common], len(inputs))
            ]
            found += [candidates[each] for each in chosen]
            if len(chosen) < 2:
                break
            self._design = np.vstack([self._design, _standardised(columns[chosen])])
            self._fit = self._refit()
        return [tuple(basis.factors[each] for each in term) for term in found]

    def _shortlist(self, basis: "_Basis", parents: list[Product]) -> list[Product]:
        """The most promising factors, alone or times a parent, by a score that allows only for the
        parent itself."""
        gradients, curvature = self._fit.gradients, self._fit.curvatures.mean(axis=0)
        weights = basis.values_of([(), *parents])
        curved = np.square(weights) * curvature
        total = curved.sum(axis=1, keepdims=True) + 1e-20
        means = curved @ basis.values.T / total
        variances = curved @ basis.squares.T - np.square(means) * total
        scores = np.zeros_like(means)
        for gradient in gradients:
            scaled = weights * gradient
            scores += np.square(scaled @ basis.values.T - means * scaled.sum(axis=1, keepdims=True))
        scores /= np.maximum(variances, 1e-5 * total)
        for row, parent in enumerate(parents, 1):
            for factor in parent:
                scores[row, basis.inputs == basis.inputs[factor]] = 0
        # Neighbouring knots are much alike, so each input enters only with its best few.
        singles: list[Product] = []
        products: list[tuple[float, Product]] = []
        for each in np.unique(basis.inputs):
            own = np.flatnonzero(basis.inputs == each)
            if len(own) > 1:
                groups = np.array_split(own, min(_SINGLES, len(own)))
                singles += [(int(group[scores[0, group].argmax()]),) for group in groups]
            best = own[scores[1:, own].argmax(axis=1)].tolist()
            products += [
                (scores[row, factor], tuple(sorted((*parent, factor))))
                for row, (parent, bent) in enumerate(zip(parents, best, strict=True), 1)
                for factor in {bent, int(own[0])}
                if scores[row, factor] >= _NEARLY_AS_GOOD * scores[row, bent]
            ]
        ranked = [term for score, term in sorted(products, reverse=True) if score > 0]
        return list(dict.fromkeys([*singles, *ranked[:_SHORTLIST]]))

    def _select(self, columns: Floats, n_knots: NDArray[np.intp], n_inputs: int) -> list[int]:
        """Forward selection by Rao's score test, which allows for the design and for each other."""
        design = np.vstack([np.ones(columns.shape[1], np.float32), self._design])
        both, n = np.vstack([design, columns]), len(design)
        grams, slopes = [], []
        observed, expected = np.zeros(len(columns)), np.zeros(len(columns))
        for gradient, curvature in zip(*self._fit[:2], strict=True):
            scaled = both * np.sqrt(curvature)
            gram, slope = (
                (scaled @ scaled.T).astype(np.float64),
                (both @ gradient).astype(np.float64),
            )
            gram.flat[:: len(gram) + 1] += 1e-4 * curvature.sum()
            explained = np.linalg.solve(gram[:n, :n], gram[:n, n:])
            grams.append(gram[n:, n:] - gram[n:, :n] @ explained)
            slopes.append(slope[n:] - slope[:n] @ explained)
            # The sandwich estimate of variance keeps a few wild rows from deciding the test.
            residuals = np.square(columns - explained.T.astype(np.float32) @ design)
            observed += residuals @ np.square(gradient)
            expected += residuals @ curvature
        dispersion = observed / np.maximum(expected, 1e-20)
        if self._loss.target is None:
            dispersion = np.maximum(dispersion, len(self._rows) / self._size)
        threshold = dispersion * (
            _SIGNIFICANT
            + 2 * np.log(n_inputs)
            + _PER_CLASS * len(self._loss.classes)
            + _FEW_ROWS / self._size
        )
        threshold = np.maximum(
            threshold, 2 * _LEAST_GAIN * max(self._fit.loss, 1e-4) * len(self._rows)
        )
        return _forward_selection(
            np.array(grams), np.array(slopes), threshold, _PER_KNOT * dispersion * n_knots
        )


def _forward_selection(
    grams: Values, slopes: Values, threshold: Values, handicap: Values
) -> list[int]:
    """From each output's Hessian, (outputs, terms, terms), and gradient, (outputs, terms). Of
    the terms that gain more than their threshold, the best after its handicap comes next."""
    chosen: list[int] = []
    while len(chosen) < min(_TERMS_PER_PASS, len(threshold)):
        variances = np.maximum(grams.diagonal(axis1=1, axis2=2), 1e-12)
        gains = (np.square(slopes) / variances).sum(axis=0)
        gains[chosen] = 0
        best = int(np.where(gains > threshold, gains - handicap, -np.inf).argmax())
        if gains[best] <= threshold[best]:
            break
        chosen.append(best)
        shares = grams[:, best] / variances[:, best, None]
        slopes = slopes - shares * slopes[:, best, None]
        grams = grams - shares[:, :, None] * grams[:, None, best]
    return chosen


class _Basis(NamedTuple):
    """All the factors that a term may have."""

    factors: list[Factor]
    inputs: NDArray[np.intp]
    """The input of each."""
    values: Floats
    squares: Floats
    """Both are (factors, rows)."""
    linear: list[int]
    """The place of each input's first factor, which has no bend within its range."""

    def count_knots(self, product: Product) -> int:
        return sum(self.factors[each].shape in (ABOVE, BELOW, STEP) for each in product)

    def values_of(self, products: list[Product]) -> Floats:
        rows = [self.values[list(each)].prod(axis=0) for each in products]
        return np.array(rows, np.float32).reshape(-1, self.values.shape[1])


def _basis(base: Encoding, inputs: list[int], raw: Values, fewest: int, is_signed: bool) -> _Basis:
    factors: list[Factor] = []
    blocks, linear = [], []
    for index, cells in zip(inputs, raw, strict=True):
        linear.append(len(factors))
        if base.level[index] != NUMERIC:
            factors.append(Factor(index))
            blocks.append(cells[None].astype(np.float32))
            continue
        low, width = float(base.low[index]), float(base.high[index] - base.low[index])
        knots = _knots(cells, fewest)
        inner = [knot for knot in knots if knot > low]
        ends = _bulk(cells, low, low + width)
        if is_signed:  # A product of centred columns does not cancel their own effects.
            line, zero = CENTRED, _centre(np.clip(cells, *ends))
        else:
            line, zero = ABOVE, shortest_decimal(low - width / 20, np.nextafter(low, np.inf))
        for shape, places in ((line, [zero]), (ABOVE, inner), (BELOW, inner), (STEP, knots)):
            factors += [Factor(index, shape, knot, ends) for knot in places]
            block = shaped(
                shape,
                (np.array(places)[:, None] - low) / width,
                (np.clip(cells, *ends) - low) / width if shape != STEP else (cells - low) / width,
            )
            blocks.append(block.astype(np.float32))
    values = np.vstack(blocks)
    return _Basis(
        factors, np.array([each.input for each in factors]), values, np.square(values), linear
    )


def _parents(basis: _Basis, found: list[Product], number: int) -> list[Product]:
    """What to multiply by another factor in this pass: the terms so far and their factors, the
    latest first, and the inputs, which take turns."""
    count = _MOST_PARENTS // 2
    linear = [(each,) for each in np.roll(basis.linear, -number * count).tolist()]
    latest = found[::-1]
    extensible = [term for term in latest if len(term) < _MOST_FACTORS]
    known = dict.fromkeys([*extensible[:count], *((each,) for term in latest for each in term)])
    return list(dict.fromkeys([*linear[:count], *known, *linear]))[: _MOST_PARENTS + count]
