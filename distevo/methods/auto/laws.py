"""Laws: a sum of a few monomials takes the student's place if the data cannot tell them apart."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distevo.data import weighted
from distevo.data.encoding import NUMERIC, POWER, Encoding, join_encodings
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.evolution.monomials import MonomialFit, Monomials
from distevo.methods.auto.refit import precisions
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.space import SearchSpace
from distevo.methods.auto.terms import Factor, encoding_of, raw_inputs
from distevo.network.forward import forward
from distevo.network.model import count_parameters
from distevo.network.networks import Networks, empty_networks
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
_EXPONENT_PLACES = 4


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


def find_law(
    space: SearchSpace, student: Networks, settings: AutoSettings, split: Split
) -> Law | None:
    """It is fitted to all the training rows, in the numeric columns that the student reads."""
    loss, encoding = space.part.loss, space.part.encoding
    if not isinstance(loss, SquaredError | Tweedie) or loss.target.anchor != NO_ANCHOR:
        return None
    read = np.isin(encoding.column, encoding.column[encoding.with_factors(student.reads[0])])
    inputs = np.flatnonzero(read & space.plain_view & (encoding.level == NUMERIC))
    outputs = forward(student, space.tiles, len(space.sample))
    (noise,) = space.losses(outputs[None])
    if not 0 < len(inputs) <= _MOST_COLUMNS or noise > _MOST_NOISE:
        return None
    sample = space.sample.take(
        np.unique(np.linspace(0, len(space.sample) - 1, _SEARCHED_ROWS).astype(int))
    )
    n_parameters = int(count_parameters(student, encoding)[0])
    sizes = np.abs(raw_inputs(sample, encoding.take(inputs))).mean(axis=1)

    def fit_to(rows: TrainingSet) -> tuple[MonomialFit, float]:
        """The fit, and the student's error. Rows are weighted by the variance of their noise."""
        means = loss.predictions(forward(student, rows.tiles(), len(rows)), rows)
        weights = rows.weights * precisions(rows, means)
        columns = raw_inputs(rows, encoding.take(inputs)) / sizes[:, None]
        # Exact data have only the noise of float32, in which the student was trained.
        error = max(weights @ np.square(rows.targets - means), 1e-14 * weights @ np.square(means))
        return MonomialFit(columns, rows.targets, weights), float(error)

    def is_as_good(law: Monomials, error: float, size: float) -> bool:
        allowed = _ALLOWANCE + _PER_PARAMETER * max(0, n_parameters - law.n_parameters)
        return law.error <= error * np.exp(min(allowed / size, 0.5))

    may_unlink = settings.loss is None and settings.link == "auto" and noise < _MOST_NOISE_TO_UNLINK
    may_be_a_sum = not loss.target.ratio or may_unlink
    fit, error = fit_to(sample)
    size = weighted.effective_size(sample.weights)
    law = _search(fit, size, error, _MOST_MONOMIALS if may_be_a_sum else 1)
    if not is_as_good(law._replace(is_free=law.is_free & False), error, size):
        return None
    if len(sample) < len(space.everything):
        (fit, error), size = (
            fit_to(space.everything),
            weighted.effective_size(space.everything.weights),
        )
        law = fit.optimised(fit.solved(law.exponents, law.is_free))
    law = fit.snapped(law, max(law.error, 1e-10 * error) / max(1, size - law.n_parameters))
    exponents = np.where(law.is_free, law.exponents.round(_EXPONENT_PLACES), law.exponents)
    law = fit.solved(exponents, law.is_free)
    is_linear = all(sorted(row[row != 0]) in ([], [1]) for row in exponents)
    # Free powers of the same columns can imitate any curve, and fail beyond the data.
    is_series = law.is_free.any() and len(np.unique(exponents != 0, axis=0)) < len(exponents)
    is_too_large = law.n_parameters > (settings.max_connections or np.inf)
    if (
        is_series
        or is_too_large
        or not is_as_good(law, error, size)
        or law.n_parameters > n_parameters
    ):
        return None
    if (is_linear and law.n_parameters == n_parameters) or not exponents.any():
        return None
    coefficients = law.coefficients / np.prod(sizes**exponents, axis=1)
    part = space.part
    if loss.target.ratio and len(coefficients) > 1:
        part = partition(part.dataset, split, Objective(loss="mse"), "standard")
    return _as_law(exponents, coefficients, inputs, space, part)


def _search(fit: MonomialFit, size: float, student_error: float, most: int) -> Monomials:
    """Add monomials while each gains significantly, and then drop those that no longer do."""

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
    exponents: Values, coefficients: Values, inputs: np.ndarray, space: SearchSpace, part: Partition
) -> Law | None:
    is_constant, target = ~exponents.any(axis=1), part.loss.target
    assert target is not None
    terms = [
        tuple(
            Factor(int(index), POWER, power)
            for index, power in zip(inputs, row, strict=True)
            if power
        )
        for row in exponents[~is_constant].tolist()
    ]
    encoding = encoding_of(terms, space.part.encoding, space.sample)
    network = empty_networks(1, len(encoding.column), 0, 1, skips=True).astype(np.float64)
    last = np.cumsum([len(term) for term in terms]) - 1
    constant, coefficients = coefficients[is_constant].sum(), coefficients[~is_constant]
    encoding.origin[last] = 0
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
