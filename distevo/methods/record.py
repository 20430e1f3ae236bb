"""A run's result as flat arrays named `table/column`, and the way from there back to a model.

Networks are kept as lists of links between numbered nodes: 0 is the bias, then come the inputs,
the network's units, and the outputs.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import NO_ANCHOR, Encoding, TargetScale
from distevo.network.model import Model
from distevo.network.networks import OFF, Networks

Arrays = dict[str, Any]
"""Arrays and numbers by name: what tasks return, checkpoints hold and the store takes."""

MODEL_TABLES = ("archive", "units", "links", "inputs", "classes", "target")
"""What `model_of` reads."""


def named(table: str, columns: Mapping[str, Any]) -> Arrays:
    return {f"{table}/{name}": values for name, values in columns.items()}


def columns_of(table: str, arrays: Mapping[str, Any]) -> Arrays:
    prefix = f"{table}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def history_table(stage: str, generations: NDArray[Any], **columns: NDArray[Any]) -> Arrays:
    """Rows of the table `history`. A column that a method has no use for is NaN."""
    absent = dict.fromkeys(
        ("mean_connections", "mean_fitness", "alpha1", "alpha2"), np.full(len(generations), np.nan)
    )
    known = {"stage": np.full(len(generations), stage.encode()), "generation": generations}
    return named("history", absent | known | {name: a.copy() for name, a in columns.items()})


def stacked(table: str, records: Sequence[Mapping[str, Any]]) -> Arrays:
    """One table's rows from all of `records`, in order."""
    names = (f"{table}/{column}" for column in columns_of(table, records[-1]))
    return {name: np.concatenate([record[name] for record in records]) for name in names}


def describe_networks(networks: Networks, encoding: Encoding) -> Arrays:
    """The tables `units` and `links`, and the sizes in `archive`, of expressed networks."""
    hidden, output, kinds, _ = networks
    width, n_inputs, n_units = kinds.shape[1], len(encoding.column), (kinds != OFF).sum(axis=1)
    in_node_order = np.r_[0, 1 + width : 1 + width + n_inputs, 1 : 1 + width]
    weights = np.hstack([np.pad(hidden, ((0, 0), (0, 0), (0, width))), output[:, :, in_node_order]])
    member, node, source = np.nonzero(weights)
    node = np.where(node < width, node, node - width + n_units[member])
    reads = np.zeros((networks.size, 2 + max(encoding.column.max(), encoding.anchor.max())), bool)
    reader, read = np.nonzero(weights[:, :, 1 : 1 + n_inputs].any(axis=1))
    reads[reader, encoding.column[read]] = reads[reader, encoding.anchor[read]] = True
    return {
        "archive/connections": np.bincount(member, minlength=networks.size),
        "archive/hidden": n_units,
        "archive/inputs_used": reads[:, :NO_ANCHOR].sum(axis=1),
        "units/kind": kinds[kinds != OFF],
        "links/source": source.astype(np.int32),
        "links/target": (1 + n_inputs + node).astype(np.int32),
        "links/weight": weights[weights != 0],
    }


def _share_of(member: int, counts: NDArray[np.integer]) -> slice:
    start = counts[:member].sum()
    return slice(start, start + counts[member])


def _network_of(record: Mapping[str, Any], member: int) -> Networks:
    kinds = record["units/kind"][_share_of(member, record["archive/hidden"])]
    links = _share_of(member, record["archive/connections"])
    first_unit = 1 + len(record["inputs/column"])
    n_outputs = max(1, len(record["classes/label"]) - 1)
    weights = np.zeros((len(kinds) + n_outputs, first_unit + len(kinds)))
    targets = record["links/target"][links] - first_unit
    weights[targets, record["links/source"][links]] = record["links/weight"][links]
    hidden = weights[: len(kinds), :first_unit]
    output = weights[len(kinds) :, np.r_[0, first_unit : weights.shape[1], 1:first_unit]]
    return Networks._make(a[None].copy() for a in (hidden, output, kinds, np.zeros(0, np.int8)))


def model_of(
    record: Mapping[str, Any],
    member: int,
    columns: Sequence[str],
    levels: Sequence[Sequence[str] | None],
    classes: Sequence[str],
) -> Model:
    """One member of a run's archive, given the columns and classes of the run's data set."""
    target = {} if classes else columns_of("target", record)
    return Model(
        tuple(columns),
        tuple(None if names is None else tuple(names) for names in levels),
        Encoding(**columns_of("inputs", record)),
        _network_of(record, member),
        tuple(classes[label] for label in record["classes/label"]),
        TargetScale(**{name: cells.item() for name, cells in target.items()}) if target else None,
    )
