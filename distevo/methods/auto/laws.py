"""Laws: a sum of a few monomials takes the student's place if the data cannot tell them apart."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from distevo.data import weighted
from distevo.data.encoding import NUMERIC, PLAIN, POWER, Encoding, join_encodings
from distevo.data.table import Rows, Values
from distevo.data.target import NO_ANCHOR
from distevo.evolution.monomials import MonomialFit, Monomials
from distevo.methods.auto.constraints import Constraints, levelled
from distevo.methods.auto.readability import MOST_CANCELLING, Readability
from distevo.methods.auto.refit import precisions
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace
from distevo.methods.auto.terms import Factor, encoding_of, raw_inputs
from distevo.network.forward import forward
from distevo.network.model import count_parameters
from distevo.network.networks import Floats, Networks, empty_networks
from distevo.training.losses import Loss
from distevo.training.objective import Objective
from distevo.training.partition import Partition, partition
from distevo.training.regression import SquaredError, Tweedie
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet

_MOST_MONOMIALS, _MOST_COLUMNS, _SEARCHED_ROWS = 4, 12, 2000
_MOST_NOISE, _MOST_NOISE_TO_UNLINK = 0.5, 0.1
"""A law is sought only if the student leaves less than this share of the loss. It may be a sum in
place of a log link only with less still, as noise hides the difference from an exponential."""
_HOPELESS = 0.8
"""The search ends when another monomial leaves more than this share of the error."""
_PER_PARAMETER, _ALLOWANCE = 7.0, 10.0
"""In chi-squared: what a parameter is expected to gain by fitting noise, when it is chosen from
many, and how far a law may fall short of the student besides."""
_EXPONENT_PLACES, _NEARLY_ZERO, _LOGARITHM = 4, 0.2, 1e-4
"""Beside a constant, a power as small as the last stands for a logarithm."""
_MOST_DECADES = 90
"""A coefficient further from 1 means that the products would be clipped as huge."""


class Law(NamedTuple):
    part: Partition
    """The run's own, or one under the identity link, which a sum needs."""
    terms: Encoding
    network: Networks
    """It reads only the terms."""

    def among(self, space: SearchSpace, students: Networks) -> tuple[SearchSpace, Networks]:
        """The space with the law's terms, and in it the students of its link and then the law."""
        students = students.take(slice(None if self.part is space.part else 0))
        part, extra = (
            self.part.encoded_by(join_encodings(space.part.encoding, self.terms)),
            len(self.terms.column),
        )
        everything = replace(part.train, gains=np.r_[space.everything.gains, np.ones(extra)])
        shape = students.size + 1, part.n_inputs, students.kinds.shape[1], 1
        networks = empty_networks(*shape, skips=True).astype(np.float64)
        networks.hidden[:-1, :, :-extra], networks.output[:-1, :, :-extra] = students[:2]
        networks.kinds[:-1] = students.kinds
        networks.output[-1, 0, np.r_[0, -extra:0]] = self.network.output[0, 0]
        return replace(space, part=part, everything=everything), networks


class _Comparison(NamedTuple):
    """Monomials beside the student, on rows that are weighted by the variance of their noise."""

    fit: MonomialFit
    student_error: float
    size: float
    """The effective number of rows."""

    @classmethod
    def on(cls, rows: TrainingSet, columns: Values, student: Networks, loss: Loss) -> Self:
        means = loss.predictions(forward(student, rows.tiles(), len(rows)), rows)
        weights = rows.weights * precisions(rows, means)
        fit = MonomialFit(columns, rows.targets, weights)
        # Exact data have only the noise of float32, in which the student was trained.
        error = max(fit.error_of(means), 1e-14 * float(weights @ np.square(means)))
        return cls(fit, error, weighted.effective_size(rows.weights))

    def is_as_good(self, law: Monomials, n_saved: int) -> bool:
        """Whether the law is as good as the student, which has `n_saved` more parameters. If
        that is negative, the law must make up for its own."""
        allowed = _ALLOWANCE + _PER_PARAMETER * n_saved
        return bool(law.error <= self.student_error * np.exp(min(allowed / self.size, 0.5)))

    def simplified(self, law: Monomials) -> Monomials:
        """With its exponents snapped, or else rounded."""
        variance = max(law.error, 1e-10 * self.student_error) / max(1, self.size - law.n_parameters)
        law = self.fit.snapped(self._with_logarithm(law, variance), variance)
        exponents = np.where(law.is_free, law.exponents.round(_EXPONENT_PLACES), law.exponents)
        return self.fit.solved(exponents, law.is_free)

    def _with_logarithm(self, law: Monomials, variance: float) -> Monomials:
        """Two monomials that hardly vary may be imitating a constant and a logarithm."""
        is_flat = np.abs(law.exponents).max(axis=1) < _NEARLY_ZERO
        if is_flat.sum() != 2:
            return law
        exponents, is_free = law.exponents * ~is_flat[:, None], law.is_free & ~is_flat[:, None]
        trials = []
        for column in np.flatnonzero(law.is_free[is_flat].any(axis=0)):
            trial = exponents.copy()
            trial[is_flat.argmax(), column] = _LOGARITHM
            trials.append(self.fit.optimised(self.fit.solved(trial, is_free)))
        best = min(trials, key=lambda each: each.error, default=law)
        allowed = _ALLOWANCE + 2 * (law.n_parameters - best.n_parameters)
        return best if best.error < law.error + allowed * variance else law


def find_law(
    space: SearchSpace, student: Networks, held_out: Floats, settings: AutoSettings, split: Split
) -> Law | None:
    """It is fitted to all the training rows, in the numeric columns that the student reads.
    `held_out` has the teacher's cross-validated outputs."""
    loss, encoding = space.part.loss, space.part.encoding
    if not isinstance(loss, SquaredError | Tweedie) or loss.target.anchor != NO_ANCHOR:
        return None
    read = np.isin(encoding.column, encoding.column[encoding.with_factors(student.reads[0])])
    inputs = np.flatnonzero(read & space.plain_view & (encoding.level == NUMERIC))
    (noise,) = space.losses(forward(student, space.tiles, len(space.sample))[None])
    if not 0 < len(inputs) <= _MOST_COLUMNS or noise > _MOST_NOISE:
        return None
    searched = np.unique(np.linspace(0, len(space.sample) - 1, _SEARCHED_ROWS).astype(int))
    sample, n_parameters = space.sample.take(searched), int(count_parameters(student, encoding)[0])
    sizes = np.abs(raw_inputs(sample, encoding.take(inputs))).mean(axis=1)

    def compare_on(rows: TrainingSet) -> _Comparison:
        columns = raw_inputs(rows, encoding.take(inputs)) / sizes[:, None]
        return _Comparison.on(rows, columns, student, loss)

    may_unlink = settings.loss is None and settings.link == "auto" and noise < _MOST_NOISE_TO_UNLINK
    first = last = compare_on(sample)
    law = _search(first, _MOST_MONOMIALS if may_unlink or not loss.target.ratio else 1)
    if not first.is_as_good(law, max(0, n_parameters - len(law.coefficients))):
        return None
    if len(sample) < len(space.everything):
        last = compare_on(space.everything)
        law = last.fit.optimised(last.fit.solved(law.exponents, law.is_free))
    law = last.simplified(law)
    # A student with many parameters leaves much room, but a true law is as good as the teacher.
    teacher_error = first.fit.error_of(loss.predictions(held_out[:, searched], sample))
    lead = first.size * np.log(teacher_error / (first.fit.solved(*law[:2]).error + 1e-300))
    # A simple exponent is no parameter to a reader, but it too was chosen to fit the noise.
    n_chosen = sum(1 if _is_linear(row) else 1 + len(row[row != 0]) for row in law.exponents)
    if lead < -_ALLOWANCE or not (
        _is_simpler(law, n_parameters) and last.is_as_good(law, n_parameters - n_chosen)
    ):
        return None
    part = space.part
    if loss.target.ratio and len(law.coefficients) > 1:
        part = partition(part.dataset, split, Objective(loss="mse"), "standard")
    if (found := _as_law(law, sizes, inputs, space, part)) is None:
        return None
    terms = levelled(found.terms, space.directions)
    values = replace(sample, encoding=terms, gains=None).inputs().T
    cancels = Readability(terms, values).cancelling(found.network) > MOST_CANCELLING
    _, breaches = Constraints.on(terms, space.directions, not settings.interactions).breaches(
        found.network
    )
    is_refused = breaches.any() or (cancels and lead < _ALLOWANCE)
    return None if is_refused else found._replace(terms=terms)


def _is_linear(exponents: Values) -> bool:
    """Whether a monomial is a constant, a column or its logarithm."""
    return sorted(exponents[exponents != 0]) in ([], [1], [_LOGARITHM])


def _is_simpler(law: Monomials, n_parameters: int) -> bool:
    """Whether it is a law at all, and plainer than a student of so many parameters."""
    exponents = law.exponents
    # Free powers of the same columns can imitate any curve, and fail beyond the data.
    is_series = law.is_free.any() and len(np.unique(exponents != 0, axis=0)) < len(exponents)
    # A monomial that hardly varies does little but cancel the constant.
    is_flat = law.is_free.any(axis=1) & (np.abs(exponents).max(axis=1) < _NEARLY_ZERO / 2)
    if is_series or (is_flat.any() and len(exponents) > 1) or not exponents.any():
        return False
    return law.n_parameters + all(map(_is_linear, exponents)) <= n_parameters


def _search(comparison: _Comparison, most: int) -> Monomials:
    """Add monomials while each gains significantly, and then drop those that no longer do."""
    fit, student_error, size = comparison

    def gain(before: Monomials, after: Monomials) -> float:
        floor = 1e-10 * student_error
        return size * np.log(max(before.error, floor) / max(after.error, floor))

    law = fit.grown(fit.empty())
    significant = _ALLOWANCE + 2.5 * law.n_parameters
    while len(law.coefficients) < most and law.n_parameters < size / 4:
        more = fit.grown(law)
        is_hopeless = more.error > max(_HOPELESS * law.error, student_error / _HOPELESS)
        if is_hopeless or gain(law, more) < significant:
            break
        law = more
    while len(law.coefficients) > 2 and gain(fewer := fit.shrunk(law), law) < significant:
        law = fewer
    return law


def _as_law(
    law: Monomials, sizes: Values, inputs: Rows, space: SearchSpace, part: Partition
) -> Law | None:
    """The law's columns are the encoding's `inputs`, each divided by its size."""
    exponents, is_log = law.exponents, (law.exponents == _LOGARITHM) & ~law.is_free
    with np.errstate(all="ignore"):
        coefficients = law.coefficients / np.prod(sizes**exponents, axis=1)
    if not (np.abs(np.log10(np.abs(coefficients) + 1e-300)) < _MOST_DECADES).all():
        return None
    is_constant, target = ~exponents.any(axis=1), part.loss.target
    assert target is not None
    terms = [
        tuple(
            Factor(int(index), POWER, power)
            for index, power in zip(inputs, row, strict=True)
            if power
        )
        for row in np.where(is_log, 1.0, exponents)[~is_constant].tolist()
    ]
    encoding = encoding_of(terms, space.part.encoding, space.sample)
    network = empty_networks(1, len(encoding.column), 0, 1, skips=True).astype(np.float64)
    last = np.cumsum([len(term) for term in terms]) - 1
    constant, coefficients = coefficients[is_constant].sum(), coefficients[~is_constant]
    encoding.origin[last] = 0
    if (is_log := is_log.any(axis=1)[~is_constant]).any():
        # For a small p, c x^p is c + c p ln(x).
        constant += coefficients[is_log].sum()
        coefficients = np.where(is_log, _LOGARITHM * coefficients, coefficients)
        encoding.log[last[is_log]], encoding.scale[last[is_log]] = True, 1
        encoding.shape[last[is_log]], encoding.knot[last[is_log]] = PLAIN, 0
    if target.ratio:
        # The score is the logarithm of the one monomial, whose scale takes its coefficient.
        if coefficients[0] <= 0 or encoding.low.min() <= 0:
            return None
        encoding.log[last], encoding.scale[last] = True, coefficients / np.exp(target.origin)
        network.output[0, 0, 1 + last] = 1 / target.scale
        return Law(part, encoding, network)
    network.output[0, 0, 1 + last] = coefficients / encoding.scale[last] / target.scale
    if constant:
        network.output[0, 0, 0] = (constant - target.origin) / target.scale
    else:
        # The first term's origin cancels the target's, so that the network needs no bias.
        encoding.origin[last[0]] = target.origin / coefficients[0]
    return Law(part, encoding, network)
