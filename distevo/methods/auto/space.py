"""What `auto` searches in: standardised columns, their logarithms, and a sample of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.encoding import NUMERIC, Encoding
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.methods.auto.settings import AutoSettings
from distevo.network.loss import score_outputs
from distevo.network.networks import Floats, Networks, empty_networks
from distevo.network.tiled import columns_in_tiles
from distevo.training.dataset import Dataset
from distevo.training.losses import Loss
from distevo.training.partition import Partition, partition
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet

_FLAT = 1e-3
"""A logarithm that varies less is as good as a straight line."""
_SKEWED = 1.0
"""A column that is not positive gets a shifted logarithm only if it is more skewed than this."""


def _logarithm(cells: Values, weights: Values) -> tuple[float, float, float] | None:
    """The origin and scale of a column's centred logarithm, and the gain that standardises it."""
    cells, weights = cells[is_known := np.isfinite(cells)], weights[is_known]
    low, high = cells.min(), cells.max()
    if ((cells == low) | (cells == high)).all():
        return None
    # A positive column is not shifted, so that a product unit is a power law.
    origin = 0.0
    if low <= 0:
        scaled = (cells - weighted.mean(cells, weights)) / weighted.std(cells, weights)
        if weighted.mean(scaled**3, weights) <= _SKEWED:
            return None
        origin = low - np.quantile(cells[cells > low] - low, 0.25)
    logs = np.log(cells - origin)
    spread = weighted.std(logs, weights)
    return (origin, np.exp(-weighted.mean(logs, weights)), 1 / spread) if spread > _FLAT else None


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Its networks see standardised logarithms, so that one penalty suits all weights. The gains
    that do this are folded into the weights at the end."""

    part: Partition
    everything: TrainingSet
    """All the training rows, with the gains."""
    sample: TrainingSet
    """Those of them that the search looks at."""
    most_rows: int
    log_view: NDArray[np.bool_]
    """An input for each column: its logarithm, where it has one."""

    @property
    def plain_view(self) -> NDArray[np.bool_]:
        """An input for each column, as it is."""
        return ~self.part.encoding.log

    @property
    def n_units(self) -> int:
        """How many units a network has before it is pruned."""
        return min(24, 6 + 2 * self.part.n_outputs)

    @cached_property
    def effective_size(self) -> float:
        return weighted.effective_size(self.sample.weights)

    def blank(self, n_units: int) -> Networks:
        return empty_networks(1, self.part.n_inputs, n_units, self.part.n_outputs, skips=True)

    def losses(self, outputs: Floats, loss: Loss | None = None) -> Values:
        """For each set of `outputs`, (sets, outputs, rows): its loss on the sample."""
        loss = loss or self.part.loss
        if loss.target is None:
            outputs = np.stack([loss.tamed(each, self.sample) for each in outputs])
        tiled = loss.lay_out(self.sample, columns_in_tiles(np.zeros((0, len(self.sample)))))
        outputs = loss.as_predicted(outputs, self.sample)
        found = np.concatenate([score_outputs(each[None], tiled) for each in outputs])
        loss.raise_any_error()
        return found

    def without_gains(self, networks: Networks) -> Networks:
        """Networks that were trained here, made to read the encoding itself."""
        plain, gains = networks.expressed().astype(np.float64), self.everything.gains
        assert gains is not None
        plain.hidden[:, :, 1:] *= gains
        plain.output[:, :, -self.part.n_inputs :] *= gains
        return plain


def search_space(dataset: Dataset, split: Split, settings: AutoSettings) -> SearchSpace:
    part = partition(dataset, split, settings, "standard")
    plain, values, rows = part.encoding, dataset.features.values, part.train
    found = {
        index: logarithm
        for index in np.flatnonzero((plain.level == NUMERIC) & (plain.anchor == NO_ANCHOR))
        if (logarithm := _logarithm(values[plain.column[index], rows.rows], rows.weights))
    }
    origin, scale, gain = np.reshape(list(found.values()), (-1, 3)).T
    logs = plain.take(list(found))._replace(
        origin=origin, scale=scale, log=np.ones(len(found), bool)
    )
    part = part.encoded_by(Encoding._make(map(np.concatenate, zip(plain, logs, strict=True))))
    everything = replace(part.train, gains=np.r_[np.ones(len(plain.column)), gain])
    most_rows = settings.most_rows(len(plain.column), part.n_outputs)
    log_view = ~np.isin(np.arange(part.n_inputs), list(found))
    return SearchSpace(
        part, everything, _sample(everything, dataset, split, most_rows), most_rows, log_view
    )


def _sample(rows: TrainingSet, dataset: Dataset, split: Split, size: int) -> TrainingSet:
    """A stratified sample, in which heavier rows are likelier."""
    if len(rows) <= size:
        return rows
    order = np.argsort(split.stratified_order(dataset, rows.rows), kind="stable")
    chosen, weights = weighted.subsample(rows.weights[order], size)
    return replace(rows.take(order[chosen]), weights=weights).take(np.argsort(order[chosen]))
