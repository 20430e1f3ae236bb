"""Hall's correlation-based selection: columns close to the class and far from each other."""

import numpy as np
from numpy.typing import NDArray

from distevo.data.filters.binning import Binned, Floats
from distevo.data.filters.search import Subset, ranking
from distevo.data.filters.uncertainty import relevances, uncertainties

_NEGLIGIBLE = 1e-6


class Correlations:
    """The SU of each column with the class, and with the columns that a search has reached."""

    def __init__(self, data: Binned) -> None:
        self._data = data
        self._relevances = relevances(data)
        self._redundancies: dict[int, Floats] = {}

    def merits(self, subset: Subset, candidates: NDArray[np.intp]) -> Floats:
        """Sum of SU with the class / sqrt(sum of SU over all ordered pairs), for each extension."""
        members = list(subset)
        redundancy = sum(map(self._redundancy, subset), np.zeros_like(self._relevances))
        relevance = self._relevances[members].sum() + self._relevances[candidates]
        return relevance / np.sqrt(redundancy[members].sum() + 2 * redundancy[candidates] + 1)

    def add_locally_predictive(self, subset: Subset) -> Subset:
        """Add, best first, each column that no selected one is closer to than the class is."""
        closest = np.zeros_like(self._relevances)
        for column in subset:
            closest = np.maximum(closest, self._redundancy(column))
        for column in ranking(self._relevances):
            if closest[column] <= self._relevances[column] and column not in subset:
                subset = (*subset, column)
                closest = np.maximum(closest, self._redundancy(column))
        return subset

    def _redundancy(self, column: int) -> Floats:
        """The SU of one column with every column."""
        data, known = self._data, self._redundancies
        if column not in known:
            line = np.ones_like(self._relevances)
            line[list(known)] = [other[column] for other in known.values()]
            new = np.delete(data.columns, [*known, column])
            line[new] = uncertainties(data, data.codes[column], new)
            # Weka's rule: it keeps constant columns out, and exactly independent ones with them.
            known[column] = np.where(line < _NEGLIGIBLE, 1.0, line)
        return known[column]
