"""What `auto` searches in: standardised columns, their logarithms, and a sample of rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from distevo.data import weighted
from distevo.data.encoding import NUMERIC, Encoding, join_encodings
from distevo.data.table import Rows, Values
from distevo.data.target import NO_ANCHOR
from distevo.evolution.surgery import NEW_WEIGHT, add_unit
from distevo.methods.auto.budget import Budget, budget_for
from distevo.methods.auto.constraints import Constraints, directions_of, levelled
from distevo.methods.auto.readability import Readability
from distevo.methods.auto.screening import screen
from distevo.methods.auto.settings import AutoSettings
from distevo.methods.auto.terms import MOST_OUTPUTS, TermSearch, encoding_of, with_monotone_twins
from distevo.methods.recent import Recent
from distevo.network.loss import score_outputs
from distevo.network.networks import Floats, Networks, empty_networks
from distevo.training.dataset import Dataset
from distevo.training.losses import Loss
from distevo.training.partition import Partition, partition
from distevo.training.regression import Regression, without_outliers
from distevo.training.splits import Split
from distevo.training.training_set import TrainingSet

Shared = TypeVar("Shared")

_FEWEST_FOR_UNITS, _CELLS_FOR_UNITS = 20, 60_000
"""Units read at least this many inputs, and more as long as the sample has no more cells."""
_NUMERIC_BONUS = 0.1
_MOST_ROWS_FOR_TERMS, _MOST_ROWS_TO_READ = 6000, 2000
_FLAT = 0.02
"""A logarithm that varies less is as good as a straight line, and would read as year^24."""
_SKEWED = 1.0
"""A column that is not positive gets a shifted logarithm only if it is more skewed than this."""


def _logarithm(cells: Values, weights: Values, low: float) -> tuple[float, float, float] | None:
    """The origin and scale of a column's centred logarithm, and the gain that standardises it.
    `low` is its least value in training."""
    cells, weights = cells[is_known := np.isfinite(cells)], weights[is_known]
    if len(cells) == 0 or ((cells == cells.min()) | (cells == cells.max())).all():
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
    budget: Budget
    held_out: NDArray[np.bool_]
    """(repeats, folds, rows): the rows of the sample that each fold holds out."""
    screened: NDArray[np.bool_]
    """(repeats, folds, inputs): the inputs that each fold may read."""
    plain_view: NDArray[np.bool_]
    """An input for each column, as it is."""
    log_view: NDArray[np.bool_]
    """An input for each column: its logarithm, where it has one."""
    terms: NDArray[np.bool_]
    """The hinges, steps and products, which only skip links read."""
    for_units: NDArray[np.bool_]
    """The inputs that hidden units may read."""
    directions: Values
    """Those of the monotone constraints, by column."""
    constraints: Constraints
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def n_units(self) -> int:
        """How many units a network has before it is pruned."""
        return min(24, 6 + 2 * self.part.n_outputs)

    @cached_property
    def effective_size(self) -> float:
        return weighted.effective_size(self.sample.weights)

    @cached_property
    def tiles(self) -> Floats:
        """The sample's inputs."""
        return self.sample.tiles()

    @cached_property
    def inputs(self) -> Floats:
        """The sample's inputs, (rows, inputs)."""
        return self.tiles.transpose(0, 2, 1).reshape(-1, self.part.n_inputs)[: len(self.sample)]

    @property
    def is_for_reading(self) -> bool:
        """Whether readability is paid for. The lags of a series cancel each other by nature."""
        return not self.part.dataset.has_lags

    @cached_property
    def readability(self) -> Readability:
        return Readability(
            self.part.encoding, self.inputs[:: -(-len(self.sample) // _MOST_ROWS_TO_READ)].T.copy()
        )

    def once(self, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """What `compute` gives, which the tasks of a run can then share."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def add_unit(
        self,
        network: Networks,
        unit: int,
        kind: int,
        inputs: NDArray[np.bool_],
        random: np.random.Generator,
        size: float,
    ) -> None:
        """A random unit that keeps to the constraints, on those of `inputs` that units may read."""
        inputs, encoding = inputs & self.for_units, self.part.encoding
        if self.constraints.columns is not None:
            # A category needs no unit, as its direct effect can take any values.
            numbers = np.flatnonzero(inputs & (encoding.level == NUMERIC))
            inputs = np.isin(np.arange(len(inputs)), random.permutation(numbers)[:1])
        if inputs.any():
            add_unit(network, unit, kind, inputs, random, size)
            self.constraints.turn_signs(network, unit)

    def random_network(
        self,
        n_places: int,
        kinds: list[int],
        inputs: NDArray[np.bool_],
        skips: NDArray[np.bool_],
        random: np.random.Generator,
    ) -> Networks:
        """With a unit on `inputs` for each of `kinds`, and links from `skips`."""
        network = empty_networks(1, self.part.n_inputs, n_places, self.part.n_outputs, skips=True)
        for unit, kind in enumerate(kinds):
            self.add_unit(network, unit, kind, inputs, random, 0.5 / np.sqrt(len(kinds)))
        network.output[0, :, -len(inputs) :] = NEW_WEIGHT * (
            skips & ~np.isnan(self.constraints.signs)
        )
        return network

    def losses(self, outputs: Floats, loss: Loss | None = None) -> Values:
        """For each set of `outputs`, (sets, outputs, rows): its loss on the sample."""
        loss = loss or self.part.loss
        if loss.target is None:
            outputs = np.stack([loss.tamed(each, self.sample) for each in outputs])
        tiled = loss.lay_out(self.sample, self.tiles)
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


_spaces = Recent[SearchSpace]()


def _key(dataset: Dataset, split: Split, settings: AutoSettings) -> Hashable:
    values = {name: getattr(settings, name) for name in AutoSettings.model_fields}
    loss = values.pop("loss")
    return dataset.digest, split, getattr(loss, "function", loss), repr(values)


def search_space(dataset: Dataset, split: Split, settings: AutoSettings) -> SearchSpace:
    return _spaces.get(_key(dataset, split, settings), lambda: _build(dataset, split, settings))


def forget_space(dataset: Dataset, split: Split, settings: AutoSettings) -> None:
    _spaces.forget(_key(dataset, split, settings))


def _build(dataset: Dataset, split: Split, settings: AutoSettings) -> SearchSpace:
    part = partition(dataset, split, settings, "standard")
    most_rows = settings.most_rows(part.n_inputs, part.n_outputs)
    sample, loss = _sample(part.train, dataset, split, most_rows), part.loss.student
    if part.loss.is_robust and isinstance(part.loss, Regression):
        sample_for_terms = replace(sample, targets=without_outliers(sample.targets, sample.weights))
    else:
        sample_for_terms = sample
    budget = budget_for(settings, len(sample), bool(dataset.classes))
    held_out = np.array(
        [_assign_folds(sample, dataset, split, budget.n_folds, n) for n in range(budget.n_repeats)]
    )
    kept, relevance, by_fold = screen(
        part.train, sample_for_terms, loss, np.concatenate(held_out), settings.most_inputs
    )
    plain = _with_round_fills(part.encoding.take(kept))
    logs, sources, gain = _logarithms(plain, part.train, sample)
    directions = directions_of(dataset, settings.monotone_constraints or {})
    base, gains = join_encodings(plain, levelled(logs, directions)), np.r_[np.ones(len(kept)), gain]
    sources = np.r_[np.arange(len(kept)), sources]

    rows = replace(sample_for_terms, encoding=base, gains=gains)
    rows = _sample(rows, dataset, split, _MOST_ROWS_FOR_TERMS)
    search = TermSearch(rows, loss, np.ascontiguousarray(rows.inputs().T))
    importances = np.bincount(sources, search.importances) + relevance
    # A number may matter in ways that no straight line shows.
    order = np.argsort(-importances - _NUMERIC_BONUS * (plain.level == NUMERIC), kind="stable")
    # Among lags, which are all much alike, terms only fit noise that the units would pass over.
    has_terms = part.n_outputs <= MOST_OUTPUTS and not dataset.has_lags
    found = (
        search.find(plain, order.tolist(), settings.interactions, not directions.any())
        if has_terms
        else []
    )
    found = with_monotone_twins(found, directions[plain.column] != 0)
    terms = encoding_of(found, plain, sample) if found else plain.take([])

    part = part.encoded_by(join_encodings(base, terms))
    gains = np.r_[gains, np.ones(len(terms.column))]
    everything, sample = (
        replace(r, encoding=part.encoding, gains=gains) for r in (part.train, sample)
    )

    def marks(places: Any) -> NDArray[np.bool_]:
        return np.isin(np.arange(part.n_inputs), places)

    screened = np.pad(by_fold[:, sources], ((0, 0), (0, len(terms.column))), constant_values=True)
    n_read = max(_FEWEST_FOR_UNITS, settings.scaled(_CELLS_FOR_UNITS / len(sample)))
    return SearchSpace(
        part,
        everything,
        sample,
        most_rows,
        budget,
        held_out,
        screened.reshape(*held_out.shape[:2], -1),
        plain_view=marks(np.arange(len(kept))),
        log_view=marks(np.arange(len(sources))) & ~marks(sources[len(kept) :]),
        terms=marks(len(sources) + np.cumsum([len(term) for term in found]) - 1),
        for_units=marks(np.flatnonzero(np.isin(sources, order[:n_read]))),
        directions=directions,
        constraints=Constraints.on(part.encoding, directions, not settings.interactions),
    )


def _assign_folds(
    rows: TrainingSet, dataset: Dataset, split: Split, n_folds: int, repeat: int
) -> list[NDArray[np.bool_]]:
    """For each fold, which rows it holds out. Each repeat has other folds."""
    count = len(rows)
    if split.validates_on_last(dataset):
        # Neighbours in time are much alike, so the folds are blocks.
        places = (np.arange(count) + repeat * count // (2 * n_folds)) % count * n_folds // count
    else:
        places = split.stratified_order(dataset, rows.rows, 1 + repeat) % n_folds
    return [places == fold for fold in np.unique(places)]


def _with_round_fills(encoding: Encoding) -> Encoding:
    """A fill may fall on either side of a knot, so a formula must be able to print it exactly."""
    places = 3 - np.floor(np.log10(encoding.high - encoding.low)).astype(int)
    rounded = np.array([*map(round, encoding.fill.tolist(), places.tolist())])
    return encoding._replace(fill=np.where(rounded > encoding.low, rounded, encoding.fill))


def _logarithms(
    plain: Encoding, rows: TrainingSet, sample: TrainingSet
) -> tuple[Encoding, Rows, Values]:
    """The inputs that are logarithms, the places of their plain twins, and their gains."""
    values = rows.table.values
    found = {
        index: logarithm
        for index in np.flatnonzero((plain.level == NUMERIC) & (plain.anchor == NO_ANCHOR))
        if (
            logarithm := _logarithm(
                values[plain.column[index], sample.rows], sample.weights, plain.low[index]
            )
        )
    }
    sources, (origin, scale, gain) = (
        np.array(list(found), np.intp),
        np.reshape(list(found.values()), (-1, 3)).T,
    )
    logs = plain.take(sources)._replace(
        origin=origin.copy(), scale=scale.copy(), log=np.ones(len(found), bool)
    )
    return logs, sources, gain


def _sample(rows: TrainingSet, dataset: Dataset, split: Split, size: int) -> TrainingSet:
    """A stratified sample, in which heavier rows are likelier."""
    if len(rows) <= size:
        return rows
    order = np.argsort(split.stratified_order(dataset, rows.rows), kind="stable")
    chosen, weights = weighted.subsample(rows.weights[order], size)
    return replace(rows.take(order[chosen]), weights=weights).take(np.argsort(order[chosen]))
