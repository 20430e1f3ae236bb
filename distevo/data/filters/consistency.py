"""Liu and Setiono's consistency: the share of rows in the largest class of rows that look alike."""

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.data.filters.binning import Binned, Codes, Counts, Floats
from distevo.data.filters.search import Subset


def majority_share(data: Binned) -> float:
    """The consistency of the empty subset."""
    return float(np.bincount(data.labels).max() / len(data.labels))


def consistencies(data: Binned, subset: Subset, candidates: NDArray[np.intp]) -> Floats:
    """The consistency of each extension of a subset. Missing is a value like any other."""
    keys = data.codes[list(subset)]
    order = np.lexsort((data.labels, *keys))
    keys, labels = keys[:, order], data.labels[order]
    # A group is the rows that agree on the subset, and a run is one class within a group.
    new_group = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0))
    new_run = new_group | np.append(True, labels[1:] != labels[:-1])
    groups, runs = np.cumsum(new_group), np.cumsum(new_run)
    mixed = np.bincount(groups[new_run])[groups] > 1  # the others stay pure, whatever is added
    outvoted = _outvoted(
        order[mixed], groups[mixed], runs[mixed], data.codes, data.offsets, candidates
    )
    return (len(order) - outvoted) / len(order)


@kernel
def _outvoted(
    rows: Counts, groups: Counts, runs: Counts, codes: Codes, offsets: Counts, columns: Counts
) -> Counts:
    """How many rows are outside their group's largest class, once each column splits the groups."""
    result = np.zeros(len(columns), np.intp)
    for position, column in enumerate(columns):
        # Each code remembers where it was last met, so no count has to be cleared between groups.
        state = np.zeros((4, offsets[column + 1] - offsets[column]), np.intp)
        last_group, last_run, count, largest = state[0], state[1], state[2], state[3]
        values, outvoted = codes[column], 0
        for k in range(len(rows)):
            code = values[rows[k]]
            in_run = count[code] * (last_run[code] == runs[k]) + 1
            to_beat = largest[code] * (last_group[code] == groups[k])
            outvoted += in_run <= to_beat
            count[code], largest[code] = in_run, max(in_run, to_beat)
            last_run[code], last_group[code] = runs[k], groups[k]
        result[position] = outvoted
    return result
