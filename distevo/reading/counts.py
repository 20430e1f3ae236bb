"""Whether a target of small whole numbers counts something, or numbers classes."""

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.reading import names
from distevo.reading.column import Column

_SIGNIFICANCE = 0.001
_LONG_TAIL = 8
"""With this many different values, the shape of the frequencies is hard to mistake."""
_MISFIT_PER_ROW = 0.03
"""Real counts follow no model exactly, so a long tail may have this much more deviance."""


def holds_counts(column: Column) -> bool:
    """The name decides if it says either, and otherwise the frequencies do."""
    distinct = column.distinct_values
    if len(distinct) < 3 or distinct[0] < 0 or not column.is_whole:
        return False
    if (is_count := names.is_count(column.name)) or names.is_class(column.name):
        return is_count
    values, frequencies = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    # Counts thin out towards their largest value, while classes just end.
    if frequencies[-1] > max(5 if len(values) > 3 else 2, 0.03 * frequencies.sum()):
        return False
    # Some counts start at 1, as the nights of a stay do.
    starts_at_one = values[0] == 1 and len(values) >= _LONG_TAIL
    return _is_poisson(values, frequencies) or (
        starts_at_one and _is_poisson(values - 1, frequencies)
    )


def _is_poisson(values: Values, frequencies: NDArray[np.intp]) -> bool:
    """Whether a mixture of Poisson distributions passes a G-test, and fits better than equally
    common classes do. Counts that depend on features are such a mixture, and so are overdispersed
    and zero-inflated ones."""
    from scipy.special import chdtri, gammaln, xlogy  # SciPy is slow to load

    rows, span = frequencies.sum(), values[-1] - values[0] + 1
    shares = frequencies / rows
    means = np.union1d(values, np.linspace(0, np.sqrt(values[-1]), 40) ** 2)
    if len(values) == 3:  # A mixture would fit almost any three falling frequencies.
        means = np.array([shares @ values])
    densities = np.exp(xlogy(values, means[:, None]) - means[:, None] - gammaln(values + 1))
    densities = np.maximum(densities, np.finfo(float).tiny)
    mixture = np.full(len(means), 1 / len(means))
    for _ in range(500):  # These are the steps of the EM algorithm.
        mixture *= densities @ (shares / (mixture @ densities))
    likelihood = frequencies @ np.log(mixture @ densities)
    deviance = 2 * (frequencies @ np.log(shares) - likelihood)
    cells = min(span, 3 * len(values))
    limit = chdtri(cells - 2, _SIGNIFICANCE)
    limit += _MISFIT_PER_ROW * rows * (len(values) >= _LONG_TAIL)
    # Chance alone gains more over equal frequencies where there are more of them.
    gain = likelihood + rows * np.log(span)
    return bool(deviance < limit and gain > 2 + cells / 4)
