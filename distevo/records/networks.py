"""Networks as the tables of a record, and the way from there back to a model.

A network is kept as a list of links between numbered nodes: 0 is the bias, then come the inputs,
the network's units, and the outputs.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import Encoding
from distevo.data.target import NO_ANCHOR
from distevo.network.model import Model
from distevo.network.networks import Networks
from distevo.network.units import OFF
from distevo.records.tables import Front, Links, Record, Summary, Units

MODEL_TABLES = ("archive", "units", "links", "inputs", "classes", "target")
"""What `model_of` reads."""


def links_of(networks: Networks) -> Links:
    """The networks must be in the form that `Networks.expressed` gives."""
    hidden, output, kinds, _ = networks
    width, n_inputs, n_units = kinds.shape[1], hidden.shape[2] - 1, (kinds != OFF).sum(axis=1)
    in_node_order = np.r_[0, 1 + width : 1 + width + n_inputs, 1 : 1 + width]
    weights = np.hstack([np.pad(hidden, ((0, 0), (0, 0), (0, width))), output[:, :, in_node_order]])
    is_link, node = weights != 0, np.arange(weights.shape[1])
    sources = np.broadcast_to(np.arange(weights.shape[2], dtype=np.int32), weights.shape)
    targets = 1 + n_inputs + np.where(node < width, node, node - width + n_units[:, None])
    counts = np.count_nonzero(is_link, axis=2).ravel()
    return Links(sources[is_link], targets.astype(np.int32).repeat(counts), weights[is_link])


def count_columns_read(inputs: NDArray[np.bool_], encoding: Encoding) -> NDArray[np.intp]:
    """For each row of marks on the inputs: how many columns they read, their anchors included."""
    member, used = np.nonzero(encoding.with_factors(inputs))
    # The extra, last column takes the marks of `NO_ANCHOR`.
    reads = np.zeros((len(inputs), 2 + max(encoding.column.max(), encoding.anchor.max())), bool)
    reads[member, encoding.column[used]] = reads[member, encoding.anchor[used]] = True
    return reads[:, :NO_ANCHOR].sum(axis=1)


def inputs_read(record: Record) -> NDArray[np.bool_]:
    """Which inputs any member of the front has a link from."""
    assert record.inputs is not None
    return np.isin(np.arange(1, 1 + len(record.inputs.column)), record.links.source)


def _rows_of(member: int, counts: NDArray[np.integer]) -> slice:
    start = counts[:member].sum()
    return slice(start, start + counts[member])


def _network_of(
    links: Links, kinds: NDArray[np.integer], n_inputs: int, n_outputs: int
) -> Networks:
    first_unit = 1 + n_inputs
    weights = np.zeros((len(kinds) + n_outputs, first_unit + len(kinds)))
    weights[links.target - first_unit, links.source] = links.weight
    hidden = weights[: len(kinds), :first_unit]
    output = weights[len(kinds) :, np.r_[0, first_unit : weights.shape[1], 1:first_unit]]
    return Networks._make(a[None].copy() for a in (hidden, output, kinds, np.zeros(0, np.int8)))


def only_member(record: Record, member: int) -> Record:
    """What it takes to predict and forecast with one member of a run's front."""
    archive = record.archive
    return Record(
        Summary(model=0),
        Front._make(a[member : member + 1] for a in archive),
        Units._make(a[_rows_of(member, archive.hidden)] for a in record.units),
        Links._make(a[_rows_of(member, archive.links)] for a in record.links),
        record.inputs,
        target=record.target,
        intervals=record.intervals,
        corridor=record.corridor,
    )


def model_of(
    record: Record,
    member: int,
    columns: Sequence[str],
    levels: Sequence[Sequence[str] | None],
    classes: Sequence[str],
) -> Model:
    """One member of a run's front, given the columns and classes of the run's data set."""
    assert record.inputs is not None
    units = _rows_of(member, record.archive.hidden)
    links = Links._make(a[_rows_of(member, record.archive.links)] for a in record.links)
    shape = len(record.inputs.column), max(1, len(record.classes.label) - 1)
    return Model(
        tuple(columns),
        tuple(None if names is None else tuple(names) for names in levels),
        record.inputs,
        _network_of(links, record.units.kind[units], *shape),
        np.array(record.units.limit[units]),
        np.array(record.units.peak[units]),
        tuple(classes[label] for label in record.classes.label),
        record.target,
        float(record.archive.tolerance[member]),
    )
