"""One or many series on one calendar, laid end to end."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distevo.data.table import Rows, Values
from distevo.forecasting.calendar import Steps
from distevo.forecasting.series import MAX_HORIZON, TARGET, Series
from distevo.records.tables import Members, Past, Record

SEPARATOR = "\x1f"
"""It joins the cells that name a series."""
_LEAST_MEMORY, _CYCLES_REMEMBERED = 240, 6


class Origins(NamedTuple):
    """Where forecasts start: in which series, and at which of its steps."""

    member: Rows
    step: Steps

    def take(self, which: Any) -> "Origins":
        return Origins(self.member[which], self.step[which])


def printed(name: bytes) -> str:
    """The name of a series, for a message."""
    return name.decode().replace(SEPARATOR, ", ")


def first_rows(lengths: NDArray[np.integer]) -> Rows:
    """Of stretches that are laid end to end."""
    return lengths.cumsum(dtype=np.intp) - lengths


def ranges(counts: NDArray[np.integer]) -> Origins:
    """For each member in turn, the steps from 0 up to its count."""
    member = np.repeat(np.arange(len(counts)), counts)
    return Origins(member, np.arange(len(member)) - first_rows(counts)[member])


@dataclass(frozen=True, eq=False)
class Panel:
    series: Series
    """What its members share, and their variables end to end. Each member has a target value."""
    members: Members

    @classmethod
    def of(cls, series: Series) -> "Panel":
        length, zero = np.array([series.variables.n_rows]), np.zeros(1, np.intp)
        return cls(series, Members(length, np.zeros(1, "S1"), zero, zero, np.zeros(1)))

    @classmethod
    def stored(cls, tail: Series, record: Record) -> "Panel":
        values = record.past.value.reshape(len(tail.variables.names), -1)
        names = np.asarray(record.series.name)
        names = names if names.dtype.kind == "S" else np.char.encode(names, "utf-8")
        series = replace(tail, variables=replace(tail.variables, values=values))
        return cls(series, record.series._replace(name=names))

    def __len__(self) -> int:
        return len(self.members.length)

    @cached_property
    def firsts(self) -> Rows:
        """Each member's first row."""
        return first_rows(self.members.length)

    @cached_property
    def _recorded(self) -> Rows:
        return np.flatnonzero(~np.isnan(self.series.variables.values[TARGET]))

    def recorded_before(self, origins: Origins) -> Rows:
        """How many target values each origin's series has before it."""
        firsts = self.firsts[origins.member]
        steps = np.clip(origins.step, 0, self.members.length[origins.member])
        return self._recorded.searchsorted(firsts + steps) - self._recorded.searchsorted(firsts)

    def after_value(self, member: Rows, counts: Rows) -> Origins:
        """The steps that follow so many target values of these members."""
        firsts = self.firsts[member]
        rows = self._recorded[self._recorded.searchsorted(firsts) + counts - 1]
        return Origins(member, rows + 1 - firsts)

    @cached_property
    def counts(self) -> Rows:
        """Each member's number of target values."""
        return self.recorded_before(Origins(np.arange(len(self)), self.members.length))

    @cached_property
    def ends(self) -> Origins:
        """The step after each member's last target value."""
        return self.after_value(np.arange(len(self)), self.counts)

    @property
    def memory(self) -> int:
        """How many steps back a forecast looks."""
        cycles = _CYCLES_REMEMBERED * max(self.series.seasons, default=0)
        return max(_LEAST_MEMORY, cycles, self.series.reach)

    def read(self, variable: int, member: Rows, steps: Steps) -> Values:
        """`steps` has a column for each of `member`. Outside a series, its values are NaN."""
        is_within = (steps >= 0) & (steps < self.members.length[member])
        rows = self.firsts[member] + steps * is_within
        return np.where(is_within, self.series.variables.values[variable, rows], np.nan)

    def following(self, origins: Origins, horizon: int, ends: Steps) -> Values:
        """(horizon, origins): the targets from each origin on, or NaN from its member's end."""
        steps = origins.step + np.arange(horizon)[:, None]
        return self.read(TARGET, origins.member, np.where(steps < ends[origins.member], steps, -1))

    def member(self, number: int) -> Series:
        """One of the series, by itself."""
        first, members, whole = self.firsts[number], self.members, self.series
        part = whole.part(slice(first, first + members.length[number]))
        calendar = whole.calendar.from_step(int(members.start[number]))
        calendar = calendar._replace(first=calendar.first + float(members.shift[number]))
        return replace(part, calendar=calendar, by=())

    def name(self, number: int) -> str:
        return printed(self.members.name[number])

    def keys(self) -> pd.DataFrame:
        """For each of several series, its cells in the columns that name them."""
        by = self.series.by
        cells = [name.decode().split(SEPARATOR, len(by) - 1) for name in self.members.name]
        return pd.DataFrame(cells, columns=list(by))

    def tables(self, tail: Series) -> tuple[Members, Past]:
        """All that forecasts from the ends need, on the calendar of the stored `tail`."""
        ends, members = self.ends.step, self.members
        skipped = np.maximum(ends - self.memory, 0)
        lengths = np.minimum(members.length, ends + MAX_HORIZON) - skipped
        kept = ranges(lengths)
        rows = (self.firsts + skipped)[kept.member] + kept.step
        starts = members.start + skipped - self.series.calendar.step_of(tail.calendar)
        past = Past(self.series.variables.values[:, rows].ravel())
        return members._replace(length=lengths, start=starts), past
