"""The measures of complexity that a front can trade against loss (paper F, section 4).

All but connections count only the links that have an effect, and no biases.
"""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel, step
from distevo.network.networks import Networks, member
from distevo.network.units import OFF

Complexity = Literal["squared-weights", "weights", "hidden", "inputs"]
SQUARED_WEIGHTS, WEIGHTS, HIDDEN, INPUTS = range(4)
MEASURES = {name: number for number, name in enumerate(get_args(Complexity))}


@step
def complexity_of(network: Networks, measure: int, sums: NDArray[np.float64]) -> float:
    """The network has switches and no skip links. `sums` is scratch, one entry per input."""
    hidden, output, kinds, switches = network
    squared = measure == SQUARED_WEIGHTS
    n_live, into_outputs = 0, 0.0
    sums[:] = 0
    for unit in range(len(kinds)):
        outgoing = 0.0
        for node in range(len(output)):
            weight = np.float64(output[node, 1 + unit])
            outgoing += weight * weight if squared else weight != 0
        if kinds[unit] != OFF and outgoing > 0:
            n_live, into_outputs = n_live + 1, into_outputs + outgoing
            incoming = hidden[unit, 1:]
            for source in range(len(incoming)):
                weight = np.float64(incoming[source])
                sums[source] += weight * weight if squared else weight != 0
    into_units, n_inputs = 0.0, 0
    for source in range(len(switches)):
        into_units += sums[source] * switches[source]
        n_inputs += sums[source] * switches[source] > 0
    if measure in (HIDDEN, INPUTS):
        return float(n_live if measure == HIDDEN else n_inputs)
    return into_units + into_outputs


@kernel
def complexities(networks: Networks, measure: int) -> NDArray[np.float64]:
    sums = np.zeros(networks.switches.shape[1])
    values = np.zeros(len(networks.kinds))
    for index in range(len(values)):
        values[index] = complexity_of(member(networks, index), measure, sums)
    return values
