"""The inputs that `auto` chooses from: each column standardised, and the logarithms of some."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from distevo.data.encoding import NO_ANCHOR, NUMERIC, Encoding
from distevo.data.table import Rows, Table, Values
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.problem import Problem
from distevo.network.loss import score_all
from distevo.network.model import softmax, tile_rows
from distevo.network.networks import Floats, Networks, empty_networks
from distevo.network.tiled import TiledSet, columns_in_tiles
from distevo.training.dataset import Dataset
from distevo.training.splits import Split

LEAST_PROBABILITY = 5e-5
_MARGIN = 0.25
"""How far a regression may extrapolate: a series sets records, and a law holds beyond its data."""
_FLAT = 1e-3
"""A logarithm that varies less is as good as a straight line."""
_SKEWED = 1.0
"""A column that is not positive gets a shifted logarithm only if it is more skewed than this."""


def _logarithm(cells: Values) -> tuple[float, float, float] | None:
    """The origin and scale of a column's centred logarithm, and the factor to standardise it."""
    cells = cells[np.isfinite(cells)]
    low, high = cells.min(), cells.max()
    if ((cells == low) | (cells == high)).all():
        return None
    origin = 0.0  # unshifted where it can be, so that a product unit is a power law
    if low <= 0:
        scaled = (cells - cells.mean()) / (high - low)
        if np.mean(scaled**3) <= _SKEWED * scaled.std() ** 3:
            return None
        origin = low - np.quantile(cells[cells > low] - low, 0.25)
    logs = np.log(cells - origin)
    return (origin, np.exp(-logs.mean()), 1 / logs.std()) if logs.std() > _FLAT else None


def _with_margin(encoding: Encoding) -> Encoding:
    """Numeric inputs clipped to a wider range than that of training, by a share of it each way."""
    low, high, origin = encoding.low, encoding.high, encoding.origin
    margin = _MARGIN * (high - low) * (encoding.level == NUMERIC)
    with np.errstate(all="ignore"):
        factor = ((high - origin) / (low - origin)) ** _MARGIN
        return encoding._replace(
            low=np.where(encoding.log, origin + (low - origin) / factor, low - margin),
            high=np.where(encoding.log, origin + (high - origin) * factor, high + margin),
        )


class RichProblem(Problem):
    """Its networks see standardised logarithms, so that one penalty suits all weights. The factors
    that do this are folded into the weights at the end, and are no part of the model."""

    def __init__(self, dataset: Dataset, split: Split, settings: AutoSettings) -> None:
        super().__init__(dataset, split, settings, "standard")
        plain, values = self.encoding, dataset.features.values
        numeric = np.flatnonzero((plain.level == NUMERIC) & (plain.anchor == NO_ANCHOR))
        found = {i: log for i in numeric if (log := _logarithm(values[plain.column[i], self.seen]))}
        origin, scale, gain = np.reshape(list(found.values()), (-1, 3)).T
        logs = plain.take(list(found))._replace(
            origin=origin, scale=scale, log=np.ones(len(found), bool)
        )
        self.encoding = Encoding._make(map(np.concatenate, zip(plain, logs, strict=True)))
        if self.target is not None:
            self.encoding = _with_margin(self.encoding)
        self._gain = np.r_[np.ones(len(plain.column)), gain]
        self.plain_view: NDArray[np.bool_] = ~self.encoding.log
        """An input for each column, as it is."""
        self.log_view: NDArray[np.bool_] = ~np.isin(np.arange(self.n_inputs), list(found))
        """An input for each column: its logarithm, where it has one."""
        self.n_units = min(24, 6 + 2 * self.n_outputs)
        """In a network that is not yet pruned."""
        self.most_rows = settings.most_rows(len(plain.column), self.n_outputs)
        self.sample = self.seen
        """The rows that the search looks at."""
        if len(self.seen) > self.most_rows:
            order = np.argsort(split.dealt(dataset, self.seen), kind="stable")
            self.sample = np.sort(
                self.seen[order[np.arange(self.most_rows) * len(order) // self.most_rows]]
            )

    def blank(self, n_units: int) -> Networks:
        return empty_networks(1, self.n_inputs, n_units, self.n_outputs, skips=True)

    def within_reason(self, outputs: Floats) -> Floats:
        """A regression's outputs, no further from the labels' range than that is wide."""
        if self.target is None:
            return outputs
        labels = self.labels(self.sample)
        span = np.ptp(labels)
        return np.clip(outputs, labels.min() - span, labels.max() + span, dtype=outputs.dtype)

    def loss_of(self, outputs: Floats) -> float:
        """The run's loss on the sample, had a network given these outputs, (outputs, rows)."""
        if self.target is None:  # so that no single row decides between two families
            logs = np.log(np.maximum(softmax(outputs), LEAST_PROBABILITY)).T
            outputs = logs[:-1] - logs[-1]
        n_outputs, tiled = len(outputs), self._judge
        echo = empty_networks(1, n_outputs, 0, n_outputs, skips=True)
        echo.output[0, :, 1:] = np.eye(n_outputs)
        loss = score_all(echo, tiled._replace(tiles=columns_in_tiles(outputs))).loss[0]
        self.check()
        return loss

    @cached_property
    def _judge(self) -> TiledSet:
        return self.patterns(self.sample)

    def standard_tiles(self, table: Table, rows: Rows) -> Floats:
        return self._standardise(tile_rows(self.encoding, table, rows, np.float32))

    def standard_patterns(self, rows: Rows, smooth: bool = True) -> TiledSet:
        tiled = self.patterns(rows, smooth=smooth)
        self._standardise(tiled.tiles)
        return tiled

    def unstandardised(self, networks: Networks) -> Networks:
        """Networks that were trained on standard tiles, made to read the encoding itself."""
        plain = networks.expressed().astype(np.float64)
        plain.hidden[:, :, 1:] *= self._gain
        plain.output[:, :, -self.n_inputs :] *= self._gain
        return plain

    def _standardise(self, tiles: Floats) -> Floats:
        tiles *= self._gain.astype(np.float32)[:, None]
        return tiles
