"""Random networks, and the five structural mutations. Each changes one network in place.

They keep these invariants: the units that are on come first, and the rest have no links; each of
those units has an input and feeds an output; each output has a bias and is fed by a unit; a
product unit has no bias.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from distevo.compiled import branchy_step, inline
from distevo.evolution.draws import Stream, below, bits, uniform
from distevo.network.links import count_links
from distevo.network.networks import Floats, Networks
from distevo.network.units import HAS_BIAS, OFF

ADD_NODE, DELETE_NODE, ADD_LINKS, DELETE_LINKS, FUSE_NODES = range(5)

NEW_WEIGHT_LIMIT = 5.0
_LEAST_WEIGHT = 1e-7
# The most links that one mutation adds or deletes, as a share of those in the layer.
_HIDDEN_SHARE, _OUTPUT_SHARE = 0.30, 0.05
_GRAIN = np.float32(2**-23)
"""A new link's weight is a multiple of this in (0, 1]."""
_MOST_TRIES = 25
_FUSED_SHARES = np.array([0, 1, 0.5, 0.5], np.float32)


@inline
def present(weight: float) -> float:
    """Keep a weight off zero, so that a link goes only when a mutation deletes it."""
    return weight if abs(weight) >= _LEAST_WEIGHT else math.copysign(_LEAST_WEIGHT, weight)


@inline
def units_on(network: Networks) -> int:
    count = 0
    for kind in network.kinds:
        count += kind != OFF
    return count


@inline
def _fewest_units(network: Networks) -> int:
    return max(1, len(network.kinds) // 3)


@inline
def _new_weight(stream: Stream) -> float:
    return present(NEW_WEIGHT_LIMIT * (2 * uniform(stream) - 1))


@inline
def _link_at_random(weights: Floats, n_sources: int, stream: Stream) -> None:
    for _ in range(1 + below(stream, n_sources)):
        weights[1 + below(stream, n_sources)] = _new_weight(stream)


@inline
def _switch_on(network: Networks, unit: int, kind: int, stream: Stream) -> None:
    network.kinds[unit] = kind
    _link_at_random(network.hidden[unit], network.hidden.shape[1] - 1, stream)
    if HAS_BIAS[kind]:
        network.hidden[unit, 0] = _new_weight(stream)


@inline
def _remove_unit(network: Networks, unit: int, last: int) -> None:
    hidden, output, kinds, _ = network
    for source in range(hidden.shape[1]):
        hidden[unit, source] = hidden[last, source]
        hidden[last, source] = 0
    for node in range(len(output)):
        output[node, 1 + unit] = output[node, 1 + last]
        output[node, 1 + last] = 0
    kinds[unit] = kinds[last]
    kinds[last] = OFF


@inline
def count_connections(network: Networks) -> int:
    """By the invariants, every link has an effect."""
    return count_links(network.hidden) + count_links(network.output)


@inline
def _n_targets(layer: Floats, source: int) -> int:
    count = 0
    for node in range(len(layer)):
        count += layer[node, source] != 0
    return count


@inline
def _has_other_source(weights: Floats, source: int) -> bool:
    return count_links(weights[1:]) > (source > 0) & (weights[source] != 0)


@branchy_step
def randomise(network: Networks, kind: int, stream: Stream) -> None:
    """Overwrite a network with a random one that uses at most half of its units."""
    hidden, output, kinds, _ = network
    hidden[:] = 0
    output[:] = 0
    kinds[:] = OFF
    fewest = _fewest_units(network)
    n_units = fewest + below(stream, max(1, len(kinds) // 2) - fewest + 1)
    for unit in range(n_units):
        _switch_on(network, unit, kind, stream)
    for node in range(len(output)):
        _link_at_random(output[node], n_units, stream)
        output[node, 0] = _new_weight(stream)
    for unit in range(n_units):
        if _n_targets(output, 1 + unit) == 0:
            output[below(stream, len(output)), 1 + unit] = _new_weight(stream)


@inline
def _add_node(network: Networks, kind: int, stream: Stream) -> bool:
    unit, n_outputs = units_on(network), len(network.output)
    if unit == len(network.kinds):
        return False
    _switch_on(network, unit, kind, stream)
    wanted = 1 + below(stream, n_outputs)
    for node in range(n_outputs):  # Selection sampling picks `wanted` distinct outputs.
        if below(stream, n_outputs - node) < wanted:
            network.output[node, 1 + unit] = _new_weight(stream)
            wanted -= 1
    return True


@inline
def _delete_node(network: Networks, stream: Stream) -> bool:
    n_units = units_on(network)
    if n_units <= _fewest_units(network):
        return False
    unit = below(stream, n_units)
    for node in range(len(network.output)):
        if not _has_other_source(network.output[node], 1 + unit):
            return False
    _remove_unit(network, unit, n_units - 1)
    return True


@inline
def _fuse_nodes(network: Networks, stream: Stream) -> bool:
    hidden, output = network.hidden, network.output
    n_units = units_on(network)
    if n_units <= _fewest_units(network):
        return False
    kept = below(stream, n_units)
    gone = (kept + 1 + below(stream, n_units - 1)) % n_units
    fused, other, tosses = hidden[kept], hidden[gone], np.uint64(0)
    for source in range(len(fused)):
        # A shared link gets the mean, and any other is kept or lost by a toss. This is arithmetic,
        # as no CPU could foresee the branches.
        tosses = tosses >> np.uint64(1) if source % 64 else bits(stream, 64)
        a, b = fused[source], other[source]
        case = np.uint64(2 * (abs(a * b) > 0)) + (tosses & np.uint64(1))
        fused[source] = (a + b) * _FUSED_SHARES[case]
    if not _has_other_source(fused, 0):
        source = len(other) - 1
        while other[source] == 0:
            source -= 1
        fused[source] = other[source]
    for node in range(len(output)):
        if output[node, 1 + gone] != 0:
            output[node, 1 + kept] = present(output[node, 1 + kept] + output[node, 1 + gone])
    _remove_unit(network, gone, n_units - 1)
    return True


@inline
def _change_layer(
    layer: Floats, n_sources: int, feeds_outputs: np.bool_, adding: bool, stream: Stream
) -> bool:
    """Add or delete a batch of links in a layer of shape (nodes, 1 + sources or more)."""
    n_links, n_biases, fewest = 0, _n_targets(layer, 0), n_sources
    for node in range(len(layer)):
        count = count_links(layer[node, 1:])
        n_links, fewest = n_links + count, min(fewest, count)
    share = _OUTPUT_SHARE if feeds_outputs else _HIDDEN_SHARE
    wanted = 1 + below(stream, max(1, int(share * (n_links + n_biases))))
    wanted = min(wanted, len(layer) * n_sources - n_links if adding else n_links)
    changed = 0
    while changed < wanted:
        node, source = below(stream, len(layer)), 1 + below(stream, n_sources)
        weight = layer[node, source]
        if adding:
            layer[node, source] += (
                np.float32((weight == 0) * (1 + np.int64(bits(stream, 23)))) * _GRAIN
            )
        else:
            is_needed = changed + 1 >= fewest and not _has_other_source(layer[node], source)
            if is_needed | (feeds_outputs and (_n_targets(layer, source) == 1) & (weight != 0)):
                break
            layer[node, source] = 0
        changed += (weight == 0) == adding
    return changed > 0


@inline
def _change_links(network: Networks, adding: bool, stream: Stream) -> bool:
    hidden, output = network.hidden, network.output
    n_units = units_on(network)
    into_units = _change_layer(hidden[:n_units], hidden.shape[1] - 1, np.False_, adding, stream)
    return _change_layer(output, n_units, np.True_, adding, stream) or into_units


@inline
def apply_operator(operator: int, network: Networks, kind: int, stream: Stream) -> bool:
    """Apply one mutation, unless it would break an invariant. New units are of `kind`."""
    if operator == ADD_NODE:
        return _add_node(network, kind, stream)
    if operator == DELETE_NODE:
        return _delete_node(network, stream)
    if operator == FUSE_NODES:
        return _fuse_nodes(network, stream)
    return _change_links(network, operator == ADD_LINKS, stream)


@inline
def mutate_structure(network: Networks, kind: int, temperature: float, stream: Stream) -> None:
    """Try each operator in turn with probability `temperature`; if none applies, draw one."""
    draw, chance = int(np.int64(bits(stream, 60))), int(temperature * 2**12)
    waiting, applied = 0, False
    for operator in range(FUSE_NODES + 1):  # Bits in place of branches, which no CPU could foresee.
        waiting |= (draw >> 12 * operator & 2**12 - 1 < chance) << operator
    for _ in range(_MOST_TRIES):
        if waiting:
            operator = trailing_zeros(waiting)  # type: ignore[call-arg]
            waiting &= waiting - 1
        elif applied:
            break
        else:
            operator = below(stream, FUSE_NODES + 1)
        applied |= apply_operator(operator, network, kind, stream)
