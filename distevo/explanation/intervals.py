"""Prediction intervals for a regression on independent rows.

Errors are differences of a power of the target, divided by what `noise` expects of their size.
Their quantiles among rows of like prediction give an interval's ends, which can so be lopsided.
"""

import numpy as np
import scipy  # It loads `special`, which is slow, only on first use.

from distevo.data import weighted
from distevo.data.encoding import HUGE
from distevo.data.table import Rows, Table, Values
from distevo.data.target import TargetScale
from distevo.errors import InputError
from distevo.explanation.background import even_sample
from distevo.explanation.noise import fit_noise, scales
from distevo.explanation.terms import inputs_of
from distevo.network.model import Model
from distevo.records.tables import ABSENT, ErrorQuantiles, Noise, Record
from distevo.training.dataset import Dataset

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_TAILS = (1 - np.array(LEVELS)) / 2
_MOST_ROWS, _MOST_CELLS = 4000, 2**19
_ROWS_IN_A_GROUP, _MOST_GROUPS = 200, 8
_LARGEST_LOG = 700
_SEARCH_FACTOR = 4
"""A parameter that was chosen from many overfits at most as much as this many fixed ones."""
_HEAVY_TAIL = 4
"""The degrees of freedom of the t distribution that extends a tail beyond the errors seen."""

HeldOut = tuple[Rows, Values]
"""Rows, and their predictions by models that did not learn from them."""


def _power_for(targets: Values, target: TargetScale) -> float:
    """Under a log link, errors are those of the logarithms, or with zeros those of the roots."""
    return 1.0 if not target.ratio else 0.0 if targets.min() > 0 else 0.5


def _transformed(values: Values, power: float) -> Values:
    return values**power if power else np.log(np.maximum(values, np.finfo(float).tiny))


def _restored(values: Values, power: float) -> Values:
    if power == 0:
        return np.exp(np.minimum(values, _LARGEST_LOG))
    return values if power == 1 else np.maximum(values, 0) ** (1 / power)


def with_intervals(
    record: Record, model: Model, dataset: Dataset, rows: Rows, held_out: HeldOut | None
) -> Record:
    """Calibrate the run's model on the `rows` that made it. Their errors show the shape of the
    noise, and the errors that are `held_out` how much larger it is for new rows."""
    target, table, weights = model.target, dataset.features, dataset.weights_of(rows)
    assert target is not None
    n_rows = weighted.effective_size(weights)
    rows = rows[even_sample(weights, min(round(n_rows), _MOST_ROWS))]
    targets, predictions = dataset.labels[rows], _predict(model.pruned(), table, rows)
    power = _power_for(targets, target)
    fitted = _transformed(predictions, power)
    errors = _transformed(targets, power) - fitted
    plain = np.flatnonzero(~model.encoding.is_term)
    some = slice(_MOST_CELLS // (1 + len(plain)))
    inputs = inputs_of(model.encoding.take(plain), table, rows[some])
    is_least = targets <= (0 if target.ratio else target.low)
    # If most targets are zero, so is the median, and distances from it say nothing of the others.
    centre = np.median(errors if is_least.all() else errors[~is_least])
    noise = fit_noise(np.abs(errors - centre)[some], fitted[some], inputs)
    noise = noise._replace(input=np.r_[plain, ABSENT][noise.input])
    errors /= _scales(model, noise, table, rows, fitted)
    errors *= _optimism(model, dataset, n_rows, np.abs(targets - predictions).mean(), held_out)
    # With endless errors for targets on a bound, an interval reaches it wherever enough of them do.
    errors[is_least] = -HUGE
    errors[targets >= target.high] = HUGE
    centres, lower, upper = _quantiles_by_prediction(errors, fitted)
    shared = (np.full(len(centres), each) for each in (power, record.runs.model))
    return record._replace(noise=noise, errors=ErrorQuantiles(centres, lower, upper, *shared))


def _predict(model: Model, table: Table, rows: Rows) -> Values:
    return model.predict(table.select(model.columns), rows)


def _scales(model: Model, noise: Noise, table: Table, rows: Rows, fitted: Values) -> Values:
    """The table needs only the columns that the noise follows."""
    sources, is_input = np.tile(fitted, (len(noise.input), 1)), noise.input != ABSENT
    encoding = model.encoding.take(noise.input[is_input])
    places = [table.names.index(model.columns[column]) for column in encoding.column]
    sources[is_input] = inputs_of(encoding._replace(column=np.array(places, np.int64)), table, rows)
    return scales(noise, sources)


def _optimism(
    model: Model, dataset: Dataset, n_rows: float, mean_error: float, held_out: HeldOut | None
) -> float:
    """How much larger errors are on new rows. The held-out predictions may be another model's, so
    they count only as far as the number of parameters can explain."""

    def expected(n_parameters: float) -> float:
        """The root of Akaike's final prediction error, over the training error."""
        share = min(n_parameters / n_rows, 0.95)
        return float(np.sqrt((1 + share) / (1 - share)))

    if held_out is None:
        return expected(model.n_connections)
    rows, predictions = held_out
    new = weighted.mean(np.abs(dataset.labels[rows] - predictions), dataset.weights_of(rows))
    most = expected(_SEARCH_FACTOR * model.n_connections)
    return max(1, min(new, most * mean_error) / mean_error) if mean_error else 1


def _quantiles_by_prediction(errors: Values, fitted: Values) -> tuple[Values, Values, Values]:
    """For each group of rows and each level: the group's prediction, and the errors at the ends."""
    count = min(max(1, len(errors) // _ROWS_IN_A_GROUP), _MOST_GROUPS)
    marks = np.quantile(fitted, np.linspace(0, 1, 2 * count + 1), method="nearest")
    centres, groups = np.unique(marks[1::2], return_index=True)
    members = ((marks[2 * g] <= fitted) & (fitted <= marks[2 * g + 2]) for g in groups)
    ends = [(_lower_ends(errors[own]), -_lower_ends(-errors[own])) for own in members]
    lower, upper = np.hstack(ends)
    return np.repeat(centres, len(LEVELS)), lower, upper


def _lower_ends(errors: Values) -> Values:
    """A new error falls below the kth least of n with the chance k / (n + 1)."""
    median, *ends = np.quantile(errors, [0.5, *_TAILS], method="weibull")
    seen = min(1 / (len(errors) + 1), 0.25)
    stretch = np.maximum(
        scipy.special.stdtrit(_HEAVY_TAIL, _TAILS) / scipy.special.stdtrit(_HEAVY_TAIL, seen), 1
    )
    return ends + (stretch - 1) * (ends - median) * (abs(median) < HUGE)


class Calibration:
    """What gives the intervals of a run. `whole` is its calibrated member, before it is pruned."""

    def __init__(self, whole: Model, noise: Noise, errors: ErrorQuantiles) -> None:
        self._whole, self._model, self._noise, self._errors = whole, whole.pruned(), noise, errors
        noisy = whole.encoding.column[noise.input[noise.input != ABSENT]]
        self.columns = {*self._model.columns, *(whole.columns[column] for column in noisy)}

    def ends(
        self, table: Table, rows: Rows, level: float, predictions: Values | None = None
    ) -> tuple[Values, Values]:
        """The table must have the `columns`. The `predictions` are the calibrated member's."""
        if not LEVELS[0] <= level <= LEVELS[-1]:
            raise InputError(f"the level is {level:g}. Give one from {LEVELS[0]} to {LEVELS[-1]}.")
        target = self._model.target
        predictions = _predict(self._model, table, rows) if predictions is None else predictions
        assert target is not None
        power = self._errors.power[0]
        fitted, centres = _transformed(predictions, power), self._errors.prediction[:: len(LEVELS)]
        scale = _scales(self._whole, self._noise, table, rows, fitted)

        def end(quantiles: Values) -> Values:
            # Between the levels, errors go as a normal distribution's quantiles.
            wanted, known = -scipy.special.ndtri((1 - level) / 2), -scipy.special.ndtri(_TAILS)
            by_group = [np.interp(wanted, known, q) for q in quantiles.reshape(len(centres), -1)]
            moved = fitted + scale * np.interp(fitted, centres, by_group)
            return target.bounded(_restored(moved, power))

        lower, upper = end(self._errors.lower), end(self._errors.upper)
        return np.minimum(lower, predictions), np.maximum(upper, predictions)
