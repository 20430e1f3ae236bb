"""Yu and Liu's fast correlation-based filter."""

from distevo.data.filters.binning import Binned
from distevo.data.filters.search import Subset, ranking
from distevo.data.filters.uncertainty import relevances, uncertainties

_TOLERANCE = 1e-8


def fcbf(data: Binned) -> Subset:
    """Go down the ranking; each survivor removes the columns as close to it as to the class."""
    relevance = relevances(data)
    subset: Subset = ()
    waiting = ranking(relevance)
    while waiting.size:
        survivor, waiting = waiting[0], waiting[1:]
        subset = (*subset, survivor)
        redundancy = uncertainties(data, data.codes[survivor], waiting)
        waiting = waiting[redundancy < relevance[waiting] - _TOLERANCE]
    return subset
