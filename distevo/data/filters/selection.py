"""Each filter as a score and a search."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from distevo.data.filters.binning import Binned, discretise
from distevo.data.filters.cfs import Correlations
from distevo.data.filters.consistency import consistencies, majority_share
from distevo.data.filters.fcbf import fcbf
from distevo.data.filters.search import Subset, best_first, birs
from distevo.data.filters.uncertainty import relevances
from distevo.data.table import Table


def _cfs(data: Binned) -> Subset:
    correlations = Correlations(data)
    return correlations.add_locally_predictive(best_first(correlations.merits, data.columns))


def _cns(data: Binned) -> Subset:
    return best_first(partial(consistencies, data), data.columns, majority_share(data))


_FILTERS: dict[str, Callable[[Binned], Subset]] = {
    "cfs": _cfs,
    "cns": _cns,
    "cfs-birs": lambda data: birs(Correlations(data).merits, data.columns),
    "cns-birs": lambda data: birs(partial(consistencies, data), data.columns),
    "fcbf": fcbf,
}


def select(
    name: str, table: Table, labels: NDArray[np.int32], rows: NDArray[np.integer]
) -> NDArray[np.intp]:
    """Run a filter. If it finds nothing that varies, keep the most relevant column that does."""
    data = discretise(table, labels, rows)
    selected = np.array(sorted(_FILTERS[name](data)), dtype=np.intp)
    if np.ptp(data.codes[selected], axis=1).any():
        return selected
    varies = [
        np.fmax.reduce(column[rows]) > np.fmin.reduce(column[rows]) for column in table.values
    ]
    return np.argmax(np.where(varies, relevances(data), -1.0), keepdims=True)
