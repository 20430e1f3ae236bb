"""A run's result as flat arrays named `table/column`, and the way from there back to a model.

Networks are kept as lists of links between numbered nodes: 0 is the bias, then come the inputs,
the network's units, and the outputs.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import Encoding
from distevo.network.model import Model
from distevo.network.networks import OFF, Networks

Arrays = dict[str, Any]
"""Arrays and numbers by name: what tasks return, checkpoints hold and the store takes."""


def named(table: str, columns: Mapping[str, Any]) -> Arrays:
    return {f"{table}/{name}": values for name, values in columns.items()}


def columns_of(table: str, arrays: Mapping[str, Any]) -> Arrays:
    prefix = f"{table}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def describe_networks(networks: Networks, encoding: Encoding) -> Arrays:
    """The tables `units` and `links`, and the sizes in `archive`. The units that are on must come
    first in each network, and the others have no links."""
    hidden, output, kinds = networks
    n_inputs, n_units = len(encoding.column), (kinds != OFF).sum(axis=1)
    member1, unit, source1 = np.nonzero(hidden)
    member2, node, source2 = np.nonzero(output)
    order = np.argsort(np.r_[member1, member2], kind="stable")
    reads = np.zeros((networks.size, 1 + encoding.column.max(initial=0)), bool)
    reads[member1[source1 > 0], encoding.column[source1[source1 > 0] - 1]] = True
    return {
        "archive/hidden": n_units,
        "archive/inputs_used": reads.sum(axis=1),
        "units/kind": kinds[kinds != OFF],
        "links/source": np.r_[source1, np.where(source2 > 0, n_inputs + source2, 0)][order],
        "links/target": 1 + n_inputs + np.r_[unit, n_units[member2] + node][order],
        "links/weight": np.r_[hidden[hidden != 0], output[output != 0]][order],
    }


def _share_of(member: int, counts: NDArray[np.integer]) -> slice:
    start = counts[:member].sum()
    return slice(start, start + counts[member])


def network_of(record: Mapping[str, Any], member: int) -> Networks:
    """One member of a run's archive, as a batch of one in float64."""
    kinds = record["units/kind"][_share_of(member, record["archive/hidden"])]
    links = _share_of(member, record["archive/connections"])
    first_unit = 1 + len(record["inputs/column"])
    n_outputs = len(record["classes/label"]) - 1
    weights = np.zeros((len(kinds) + n_outputs, first_unit + len(kinds)))
    targets = record["links/target"][links] - first_unit
    weights[targets, record["links/source"][links]] = record["links/weight"][links]
    into_units, into_outputs = weights[: len(kinds)], weights[len(kinds) :]
    output = np.hstack([into_outputs[:, :1], into_outputs[:, first_unit:]])
    return Networks(into_units[None, :, :first_unit].copy(), output[None], kinds[None].copy())


def model_of(
    record: Mapping[str, Any],
    member: int,
    columns: Sequence[str],
    levels: Sequence[Sequence[str] | None],
    classes: Sequence[str],
) -> Model:
    """One member of a run's archive, given the columns and classes of the run's data set."""
    return Model(
        tuple(columns),
        tuple(None if names is None else tuple(names) for names in levels),
        Encoding(**columns_of("inputs", record)),
        network_of(record, member),
        tuple(classes[label] for label in record["classes/label"]),
    )
