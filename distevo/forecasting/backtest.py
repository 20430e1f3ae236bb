"""Forecasts from past origins: rows to learn from, errors to choose on, and intervals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # It loads `special`, which is slow, only on first use.

from distevo.data.table import Rows, Table, Values
from distevo.forecasting.calendar import Steps
from distevo.forecasting.calibration import conformal_width, interval_table
from distevo.forecasting.outlook import (
    FARTHEST,
    Outlook,
    outlooks,
    span_of,
)
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.recursion import LEVELS
from distevo.forecasting.windows import mean_of, ratio, zero_filled
from distevo.network.model import Model
from distevo.records.tables import Intervals

_FEWEST_BEFORE = 6
"""Origins with fewer values before them teach nothing about those with more."""
_SPANS_LEARNT = 9
_STEPS_PER_ORIGIN = 3
_MOST_CELLS, _FEWEST_ORIGINS, _MOST_ORIGINS = 1_000_000, 300, 4000
"""Each origin costs its whole window, so long windows get fewer origins."""
_PRIOR_ERRORS, _HEAVY_TAILS = 20, 1.07
"""An interval starts from the normal one, widened by this, and worth so many errors."""
_FEWEST_ERRORS = 5
"""A step with fewer has the interval of the step before."""
_SIGNIFICANT = 2
_GAIN_OF_FULL_TRUST = 0.015
"""A whole correction must save this share of the error that half of it leaves."""


class Stretch(NamedTuple):
    """Of each series, the values after the first `since` and up to the first `until`."""

    panel: Panel
    since: Rows
    until: Rows

    @classmethod
    def before(cls, panel: Panel, step: int | None) -> "Stretch":
        """All the values before a step of the calendar."""
        steps = panel.ends.step if step is None else step - panel.members.start
        counts = panel.recorded_before(panel.ends._replace(step=steps))
        return cls(panel, np.minimum(counts, 1), counts)

    @property
    def ends(self) -> Steps:
        """The step after each series' last value."""
        return self.panel.after_value(self.panel.ends.member, self.until).step * (self.until > 0)

    def split(self, share: float) -> tuple["Stretch", "Stretch"]:
        """The earlier values, and a later share, which is a whole horizon if that leaves half."""
        least = np.minimum(span_of(self.panel.series) + 2, self.until // 2)
        cut = self.until - np.maximum(least, (share * self.until).astype(np.intp))
        return self._replace(until=cut), self._replace(since=cut)

    def origins(self, most: int = _MOST_ORIGINS) -> Origins:
        """One before each value, or a fixed sample of those."""
        cost = min(self.panel.memory, max(1, self.until.max()))
        most = max(_FEWEST_ORIGINS, most * min(_MOST_CELLS // cost, _MOST_ORIGINS) // _MOST_ORIGINS)
        totals = (sizes := np.maximum(self.until - self.since, 0)).cumsum()
        drawn = np.sort(np.random.default_rng(0).choice(totals[-1], min(most, totals[-1]), False))
        member = totals.searchsorted(drawn, "right")
        return self.panel.after_value(member, self.since[member] + drawn - (totals - sizes)[member])

    def trials(self, origins: Origins) -> Iterator[tuple[Outlook, Values]]:
        """Outlooks, each with the values that followed."""
        span, ends = span_of(self.panel.series), self.ends
        for places, outlook in outlooks(self.panel, origins, span):
            yield outlook, self.panel.following(origins.take(places), span, ends)


def is_sparse(training: Stretch) -> bool:
    """Whether so many values are zero that their median is a useless forecast of them."""
    origins = training.origins()
    values = training.panel.following(origins, 1, training.ends)
    return bool(len(origins.step) and np.mean(values == 0) > 0.25)


def _in_spreads(outlook: Outlook, actual: Values, forecasts: Values) -> Values:
    has_spread = outlook.spread > 1e-9 * np.abs(outlook.smoothed)
    return ratio(actual - forecasts, outlook.spread * has_spread, np.nan)


def examples(training: Stretch, n_rows: int) -> tuple[Table, Values]:
    """The inputs, and the corrections that would have been right, at a sample of the recent origins
    and steps. They are in order of series and origin."""
    panel, n_origins = training.panel, n_rows // _STEPS_PER_ORIGIN
    span, season = span_of(panel.series), panel.series.season or 0
    least = np.clip(training.until // 2, _FEWEST_BEFORE, max(_FEWEST_BEFORE, season + 3))
    recent = training.until - max(_SPANS_LEARNT * span, n_origins // len(panel))
    origins = training._replace(since=np.maximum(least, recent)).origins(n_origins)
    share, random = n_rows / max(1, len(origins.step)), np.random.default_rng(0)
    inputs, pieces = Table((), (), np.zeros((0, 0))), []
    for outlook, actual in training.trials(origins):
        right, inputs = _in_spreads(outlook, actual, outlook.smoothed).ravel(), outlook.inputs
        rows = np.flatnonzero(~np.isnan(right))
        # Early steps are drawn more often, as a formula would otherwise give them up for the many.
        turns = random.exponential(size=len(rows)) * np.sqrt(1 + rows // actual.shape[1])
        rows = rows[np.argsort(turns)[: round(share * actual.shape[1])]]
        rows = rows[np.lexsort((rows, rows % actual.shape[1]))]
        pieces.append(np.vstack([inputs.values[:, rows], right[rows]]))
    values = np.ascontiguousarray(np.hstack(pieces)) if pieces else np.zeros((1, 0))
    return replace(inputs, values=values[:-1]), np.clip(values[-1], -FARTHEST, FARTHEST)


def _n_independent(origins: Origins, horizon: int) -> int:
    """Forecasts from within half a horizon share most of their errors, and so count as one."""
    stretches = origins.step // -(-horizon // 2)
    return len(np.unique(origins.member << 32 | stretches))


def evidence(errors: Values, rival: Values, origins: Origins, power: int) -> tuple[float, float]:
    """The loss that these errors save beside a rival's, over the mean of the two, and its t
    statistic. Each step counts alike. Both sets are (horizon, origins)."""
    is_known = ~np.isnan(errors + rival)
    ours, theirs = (np.where(is_known, np.abs(each) ** power, np.nan) for each in (errors, rival))
    usual = mean_of((ours + theirs) / 2, axis=1)[:, None]
    gains = mean_of(ratio(theirs - ours, usual, np.nan))
    if len(gains := gains[~np.isnan(gains)]) < 2:
        return 0.0, 0.0
    error = gains.std() / np.sqrt(min(_n_independent(origins, len(errors)), len(gains)))
    return float(gains.mean()), float(gains.mean() / max(error, 1e-12))


def _improves(errors: Values, rival: Values, origins: Origins, power: int, least: float) -> bool:
    """Whether the gain over the horizon is clear, and not paid for at the first step."""
    gain, t = evidence(errors, rival, origins, power)
    first = evidence(errors[:1], rival[:1], origins, power)
    return gain > least and t > _SIGNIFICANT and (first[0] > -gain or first[1] > -_SIGNIFICANT)


class Verdict(NamedTuple):
    trust: float
    """The share of the correction to make."""
    intervals: Intervals
    error: float
    """The mean loss, in spreads."""


def judge(held_out: Stretch, model: Model | None, power: int, is_demanded: bool) -> Verdict:
    """Try a formula that has not seen these values. Half its correction is usually best, as much
    of what it learnt was common to all series for a while, and does not last."""
    origins, span = held_out.origins(), span_of(held_out.panel.series)
    trusts, pieces = (0.0,) if model is None else (0.0, 0.5, 1.0), []
    for outlook, actual in held_out.trials(origins):
        pieces.append([_in_spreads(outlook, actual, outlook.corrected(model, t)) for t in trusts])
    errors = np.concatenate([np.zeros((len(trusts), span, 0)), *pieces], axis=2)
    errors, best = np.clip(errors, -FARTHEST, FARTHEST), 0
    if model is not None and is_demanded:
        best = 2
    elif model is not None and _improves(errors[1], errors[0], origins, power, 0):
        best = 1 + _improves(errors[2], errors[1], origins, power, power * _GAIN_OF_FULL_TRUST)
    sizes = np.abs(errors[best])
    loss = float(zero_filled(mean_of(sizes.reshape(-1, 1) ** power))[0])
    return Verdict(trusts[best], _intervals(sizes, origins), loss)


def _intervals(errors: Values, origins: Origins) -> Intervals:
    """Conformal quantiles of the errors in spreads, drawn towards normal ones if they are few."""
    widths = np.tile(
        _HEAVY_TAILS * scipy.special.ndtri((1 + np.array(LEVELS)) / 2), (len(errors), 1)
    )
    for step, (found, width) in enumerate(zip(errors, widths, strict=True), 1):
        if (is_known := ~np.isnan(found)).sum() < _FEWEST_ERRORS:
            width[:] = widths[max(0, step - 2)]
            continue
        count = _n_independent(origins.take(is_known), step)
        seen = np.array([conformal_width(found[is_known], level) for level in LEVELS])
        width += (seen - width) * count / (count + _PRIOR_ERRORS)
    return interval_table(widths.T)
