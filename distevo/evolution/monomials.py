"""Sums of monomials, such as `a * b^2 / c + d`, fitted by weighted least squares.

The exponents of positive columns are real numbers until they are snapped to simple ones. Those of a
column that has both signs are whole.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import SIMPLE_EXPONENTS
from distevo.data.table import Values

_TRIED = np.array([0, 1, 2, 3, 4, -1, -2, -3, 0.5, -0.5])
"""The exponents that a new monomial is built from."""
_MOST_STEPS = 25
_SNAP = 12.0
"""An exponent is snapped if that raises chi-squared by less, as a true one does in 99.95%."""
_WIDEST = 0.1
"""An exponent with a greater standard error says too little to be taken for a fraction."""
_LARGEST_LOG = 200.0


class Monomials(NamedTuple):
    exponents: Values
    """(monomials, columns)"""
    is_free: NDArray[np.bool_]
    """Which of them are still fitted."""
    coefficients: Values
    error: float
    """The weighted sum of squared residuals."""

    @property
    def n_parameters(self) -> int:
        return len(self.coefficients) + int(self.is_free.sum())


class MonomialFit:
    """`columns` is (columns, rows), each of about the size 1."""

    def __init__(self, columns: Values, targets: Values, weights: Values) -> None:
        self._is_positive, self._is_negative = columns.min(axis=1) > 0, (columns < 0) * 1.0
        self._logs = np.log(np.maximum(np.abs(columns), 1e-100))
        self._roots = np.sqrt(weights)
        self._targets = targets * self._roots
        is_whole, has_zero = _TRIED % 1 == 0, (columns == 0).any(axis=1)
        allowed = (is_whole | self._is_positive[:, None]) & ((_TRIED >= 0) | ~has_zero[:, None])
        self._moves = np.nonzero(allowed)

    def error_of(self, predictions: Values) -> float:
        return float(np.square(self._targets - self._roots * predictions).sum())

    def empty(self) -> Monomials:
        none = np.zeros((0, len(self._logs)))
        return Monomials(none, none > 0, np.zeros(0), float(self._targets @ self._targets))

    def _values(self, exponents: Values) -> Values:
        """(monomials, rows), times the square roots of the weights."""
        values = np.exp(np.minimum(exponents @ self._logs, _LARGEST_LOG)) * self._roots
        if self._is_positive.all():
            return values
        return values * (1 - 2 * ((exponents % 2 == 1) @ self._is_negative % 2))

    def solved(self, exponents: Values, is_free: NDArray[np.bool_]) -> Monomials:
        values = self._values(exponents)
        sizes = np.linalg.norm(values, axis=1) + 1e-150
        scaled = values / sizes[:, None]
        coefficients = np.linalg.lstsq(scaled @ scaled.T, scaled @ self._targets)[0] / sizes
        residuals = self._targets - coefficients @ values
        return Monomials(exponents, is_free, coefficients, float(residuals @ residuals))

    def _normal_equations(self, law: Monomials) -> tuple[Values, Values]:
        """In the logarithms of the coefficients, and then the free exponents."""
        terms = self._values(law.exponents) * law.coefficients[:, None]
        which, column = np.nonzero(law.is_free)
        jacobian = np.vstack([terms, terms[which] * self._logs[column]])
        matrix = jacobian @ jacobian.T
        matrix.flat[:: len(matrix) + 1] += 1e-12 * matrix.diagonal() + 1e-300
        return matrix, jacobian @ (self._targets - terms.sum(axis=0))

    def optimised(self, law: Monomials) -> Monomials:
        """Levenberg-Marquardt steps on the free exponents, with the coefficients solved exactly."""
        damping = 1e-4
        for _ in range(_MOST_STEPS if law.is_free.any() else 0):
            (matrix, gradient), earlier = self._normal_equations(law), law.error
            while law.error == earlier and damping < 1e3:
                step = np.linalg.solve(matrix + damping * np.diag(matrix.diagonal()), gradient)
                exponents = law.exponents.copy()
                exponents[law.is_free] += np.clip(step[len(exponents) :], -1, 1)
                trial = self.solved(exponents, law.is_free)
                law, damping = (
                    (trial, damping / 10) if trial.error < earlier else (law, damping * 10)
                )
            if earlier - law.error < 0.1 * law.error / len(self._targets):
                break
        return law

    def _best_addition(self, others: Values, start: Values) -> Values:
        """Coordinate descent from `start`, for the monomial that adds most to the `others`."""
        basis = np.linalg.qr(self._values(others).T)[0]
        residuals = self._targets - basis @ (basis.T @ self._targets)
        (column, place), best = self._moves, -1.0
        while True:
            candidates = np.tile(start, (len(column), 1))
            candidates[np.arange(len(column)), column] = _TRIED[place]
            values = self._values(candidates)
            squares = np.einsum("ij,ij->i", values, values)
            unexplained = squares - np.square(values @ basis).sum(axis=1)
            gains = np.square(values @ residuals) / (np.abs(unexplained) + 1e-9 * squares + 1e-300)
            if not gains.max() > 1.001 * best:
                return start
            start, best = candidates[gains.argmax()], gains.max()

    def grown(self, law: Monomials) -> Monomials:
        """With one more monomial, which starts as 1 or as one of the others."""
        found = []
        for start in [np.zeros(len(self._logs)), *law.exponents]:
            exponents = np.vstack([law.exponents, self._best_addition(law.exponents, start)])
            # No gradient reaches the exponents of signed columns, so they are searched again.
            for index in range(0 if self._is_positive.all() else len(exponents)):
                exponents[index] = self._best_addition(
                    np.delete(exponents, index, 0), exponents[index]
                )
            is_free = np.tile(self._is_positive, (len(exponents), 1))
            found.append(self.optimised(self.solved(exponents, is_free)))
        return min(found, key=lambda each: each.error)

    def shrunk(self, law: Monomials) -> Monomials:
        """Without the monomial that is missed least."""
        rests = (np.arange(len(law.exponents)) != index for index in range(len(law.exponents)))
        found = (self.optimised(self.solved(law.exponents[r], law.is_free[r])) for r in rests)
        return min(found, key=lambda each: each.error)

    def snapped(self, law: Monomials, variance: float) -> Monomials:
        """With its exponents set to simple ones where the data cannot tell the difference, the
        surest first. `variance` is that of the noise in a row of weight 1."""
        is_settled = ~law.is_free
        while (is_open := law.is_free & ~is_settled).any():
            variances = np.ones_like(law.exponents)
            inverse = np.linalg.pinv(self._normal_equations(law)[0], 1e-15, hermitian=True)
            variances[law.is_free] = (
                variance * np.abs(inverse.diagonal()[len(variances) :]) + 1e-300
            )
            nearest, costs = _nearest_simple(law.exponents, variances)
            # Those that are known closely can all go at once.
            chosen = is_open & (costs < _SNAP / 2) & (variances < _WIDEST**2 / 4)
            if not chosen.any() or not self._can_snap(law, chosen, nearest, variance):
                chosen = np.zeros_like(is_open)
                chosen.flat[np.where(is_open, costs + variances, np.inf).argmin()] = True
                if costs[chosen][0] > 4 * _SNAP:
                    break
            law = self._can_snap(law, chosen, nearest, variance) or law
            is_settled |= chosen
        return law

    def _can_snap(
        self, law: Monomials, chosen: NDArray[np.bool_], simple: Values, variance: float
    ) -> Monomials | None:
        trial = self.optimised(
            self.solved(np.where(chosen, simple, law.exponents), law.is_free & ~chosen)
        )
        return (
            trial if trial.error - law.error < variance * (_SNAP + 2 * (chosen.sum() - 1)) else None
        )


def _nearest_simple(exponents: Values, variances: Values) -> tuple[Values, Values]:
    """The likeliest simple exponent for each, and Wald's chi-squared for it. Zero is the likeliest
    beforehand, and then whole numbers and halves."""
    simple = SIMPLE_EXPONENTS
    costs = np.square(exponents[..., None] - simple) / variances[..., None]
    prior = 2.0 * (simple != 0) + 4.0 * (simple % 1 != 0) + 4.0 * (simple % 0.5 != 0)
    is_vague = (variances[..., None] > _WIDEST**2 / 10) & (simple % 0.5 != 0)
    best = np.where(is_vague, np.inf, costs + prior).argmin(axis=-1)
    return simple[best], np.take_along_axis(costs, best[..., None], -1)[..., 0]
