"""The end of a run: its front scored again in float64, one member picked, and that one tested."""

from typing import NamedTuple

import numpy as np

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.evolution.archive import non_dominated
from distevo.explanation.background import with_background
from distevo.explanation.intervals import HeldOut, with_intervals
from distevo.methods.review import with_review
from distevo.network.forward import bounded_forward
from distevo.network.loss import WORST_LOSS, Scores, score_outputs
from distevo.network.model import Model, count_parameters
from distevo.network.networks import Networks
from distevo.network.units import OFF, SIGMOID
from distevo.records.networks import count_columns_read, inputs_read, links_of, model_of
from distevo.records.tables import Classes, Front, Record, Selected, Summary, Units, Validation
from distevo.training.dataset import Trial
from distevo.training.metrics import with_test_results
from distevo.training.partition import Partition
from distevo.training.training_set import TrainingSet

_OUTPUTS_AT_ONCE, _CELLS_AT_ONCE = 64, 2**17
_SEEN_ENOUGH = 0.75


class _Evaluation(NamedTuple):
    """Of each network, on one set of rows."""

    loss: Values
    tolerance: Values
    troughs: Values
    peaks: Values
    """(networks, units): each unit's least and greatest activation."""


def _evaluate(
    part: Partition, networks: Networks, limits: Values, rows: TrainingSet
) -> _Evaluation:
    """The loss is that of what the models predict, in the user's units."""
    loss, is_test, rows = part.loss, rows is part.test, rows.take(part.loss.is_defined(rows))
    if len(rows) == 0:
        unknown, no_extremes = np.full(networks.size, np.nan), np.full(limits.shape, np.nan)
        return _Evaluation(unknown, unknown, no_extremes, no_extremes)
    tiled, pieces = loss.tiled(rows, np.float64), []
    stride = max(1, min(_OUTPUTS_AT_ONCE, _CELLS_AT_ONCE // len(rows)) // part.n_outputs)
    for start in range(0, networks.size, stride):
        some, met_bound = slice(start, start + stride), np.zeros(len(rows), bool)
        outputs, extremes = bounded_forward(
            networks.take(some), limits[some], tiled.tiles, met_bound
        )
        losses = score_outputs(loss.as_predicted(outputs, rows), tiled) * loss.unit
        # Test rows decide nothing, so their tolerances would be wasted.
        tolerances = np.full_like(losses, np.nan) if is_test else loss.tolerances(outputs, rows)
        pieces.append((losses, tolerances, extremes[:, :, 0], extremes[:, :, 1]))
    loss.raise_any_error()
    return _Evaluation._make(map(np.concatenate, zip(*pieces, strict=True)))


def _turn_sigmoids(networks: Networks, trained: _Evaluation) -> _Evaluation:
    """Write sigmoid(a) as 1 - sigmoid(-a), in place, where training drives it nearer to 1 than to
    0. What training has not seen then lies above, where a limit can hold it."""
    is_turned = (networks.kinds == SIGMOID) & (trained.troughs > 1 - trained.peaks)
    outgoing = networks.output[:, :, 1 : 1 + networks.kinds.shape[1]]
    networks.output[:, :, 0] += (outgoing * is_turned[:, None]).sum(axis=2)
    outgoing *= 1 - 2 * is_turned[:, None]
    networks.hidden[is_turned] *= -1
    return trained._replace(
        troughs=np.where(is_turned, 1 - trained.peaks, trained.troughs),
        peaks=np.where(is_turned, 1 - trained.troughs, trained.peaks),
    )


def describe_front(
    part: Partition, archive: Networks, complexity: Values | None = None, headroom: float = np.inf
) -> Record:
    """The record of what is left of an archive by its training loss, with no member picked yet.

    Complexity is connections unless given. A unit may rise above its greatest
    value in training by `headroom` times its range there.
    """
    networks = archive.expressed().astype(np.float64)
    connections = count_parameters(networks, part.encoding)
    complexity = connections.astype(np.float64) if complexity is None else complexity
    trained = _evaluate(part, networks, np.full(networks.kinds.shape, np.inf), part.train)
    if trained.loss.min() >= WORST_LOSS * part.loss.unit:
        raise InputError(f"the loss {part.loss.name} is NaN or infinite for every network.")
    kept = non_dominated(Scores(trained.loss, complexity))
    networks, trained = networks.take(kept), _Evaluation._make(a[kept] for a in trained)
    limits = np.full(networks.kinds.shape, np.inf)
    if np.isfinite(headroom):
        trained = _turn_sigmoids(networks, trained)
        allowed = trained.peaks + headroom * (trained.peaks - trained.troughs)
        # A sigmoid can explode too, if training has seen only its foot.
        is_safe = (networks.kinds == OFF) | ((networks.kinds == SIGMOID) & (allowed > _SEEN_ENOUGH))
        limits = np.where(is_safe, np.inf, allowed)
    validated, tested = (_evaluate(part, networks, limits, r) for r in (part.validation, part.test))
    is_on = networks.kinds != OFF
    front = Front(
        train_loss=trained.loss,
        validation_loss=validated.loss,
        test_loss=tested.loss,
        complexity=complexity[kept],
        connections=connections[kept],
        links=networks.n_links,
        hidden=is_on.sum(axis=1),
        inputs_used=count_columns_read(networks.reads, part.encoding),
        tolerance=np.fmin(trained.tolerance, validated.tolerance),
    )
    peaks = np.fmax(trained.peaks, validated.peaks)
    return Record(
        runs=Summary(features=len(part.columns), loss=part.loss.name),
        archive=front,
        units=Units(networks.kinds[is_on], limits[is_on], peaks[is_on]),
        links=links_of(networks),
        inputs=part.encoding,
        classes=Classes(part.loss.classes),
        target=part.loss.target,
        selected=Selected(part.columns),
        validation=Validation(part.validation.rows),
    )


def model_in(part: Partition, record: Record, member: int) -> Model:
    table = part.dataset.features
    return model_of(record, member, table.names, table.levels, part.dataset.classes)


def assess_pick(part: Partition, record: Record, pick: int) -> Record:
    dataset, model, test = part.dataset, model_in(part, record, pick), part.test.rows
    predictions = model.predict(dataset.features, test)
    record = with_test_results(record.picking(pick), dataset, test, predictions, part.loss.classes)
    held_out = [Trial(model, part.validation.rows)]
    return dataset.assess(record, Trial(model, part.train.rows), held_out)


def make_explainable(
    part: Partition, record: Record, held_out: HeldOut | None = None, has_background: bool = True
) -> Record:
    """Add what explanations, intervals and the report on one model need of the data. `held_out`
    predictions are by default the pick's, on the validation rows. A series has its own ways."""
    dataset, model = part.dataset, model_in(part, record, record.runs.model)
    if dataset.is_ordered:
        return record
    if has_background:
        record = with_background(record, part.train, inputs_read(record))
    if model.target is not None:
        if held_out is None and len(rows := part.validation.rows):
            held_out = rows, model.predict(dataset.features, rows)
        record = with_intervals(record, model, dataset, part.train.rows, held_out)
    return with_review(record, part, model) if part.split.is_reviewed and len(part.test) else record


def conclude(part: Partition, archive: Networks, complexity: Values | None = None) -> Record:
    """The record of a search. The pick has the least validation loss (paper F's point p), or
    without validation rows the least training loss."""
    record = describe_front(part, archive, complexity)
    losses = record.archive.validation_loss if len(part.validation) else record.archive.train_loss
    record = assess_pick(part, record, int(losses.argmin()))
    # A study may test millions of these short runs, whose models are seldom used.
    return make_explainable(part, record, has_background=len(part.test) == 0)
