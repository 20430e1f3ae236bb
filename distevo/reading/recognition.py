"""Whether a training file holds series or independent rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.forecasting.calendar import Times
from distevo.reading import dates
from distevo.reading.column import Column
from distevo.reading.keys import MOSTLY_DISTINCT, find_arrangement, groups_of
from distevo.reading.kinds import is_quantity
from distevo.reading.sheet import Kind
from distevo.reading.time_parts import split_times
from distevo.reading.timing import is_named_time, read_times, with_day_order

log = logging.getLogger(__name__)

_FREE = (None, "identifier")
"""The reasons to ignore a column that leave it free to be a time, or to name series."""


class SeriesColumns(NamedTuple):
    time: tuple[Column, ...]
    """The coarsest first. With none, rows are consecutive steps."""
    by: tuple[str, ...]
    is_clear: bool = False
    """Whether nearly every row has a time to itself in its series, and most steps have a row."""
    is_dated: bool = False
    """Whether the times are dates, and not years or other numbers."""


@dataclass(frozen=True, eq=False)
class Recognition:
    columns: Mapping[str, Column]
    kinds: Mapping[str, Kind]
    reasons: Mapping[str, str | None]
    """Why each column that may have a role is ignored, if it is."""
    times: Sequence[str]
    """The columns that could be the time by themselves."""

    def without_times(self, usable: list[str]) -> list[str]:
        """Of the columns that could be the target, those that are not the time of the others."""
        choices = list(self._split_times())
        if len(usable) == 2 and list(self.times) == usable[-1:]:
            choices.append((self.columns[usable[-1]],))
        for parts in choices:
            others = [name for name in usable if all(name != part.name for part in parts)]
            is_in_the_way = others and others[-1] != usable[-1]
            if is_in_the_way and (series := self._arranged(parts, ())) and series.is_clear:
                return others
        return usable

    def series_of(self, target: Column) -> SeriesColumns | None:
        """It is a series if the options say so, or if there is only the target's past to learn
        from. So is a quantity with a row for each date, as columns of the same day may give it
        away."""
        options, source = target.options, target.sheet.source
        is_barred = options.task == "classification" or options.group
        if options.asks_for_series and is_barred:
            raise InputError(
                f"{source}: a series has no classes or groups. Remove `task` and `group`."
            )
        if not options.asks_for_series and (is_barred or self.kinds[target.name] != "numeric"):
            return None
        by = tuple(dict.fromkeys(target.sheet.find(name, "by") for name in options.by))
        is_bare = not self._others(self.times) and all(self.reasons[name] for name in self.times)
        if options.asks_for_series or is_bare:
            return self._best_arranged(by) or SeriesColumns(self._fallback_time(source, by), by)
        if options.task or options.exposure or len(target.distinct_values) <= 2:
            return None
        if not (series := self._best_arranged(by)):
            return None
        if series.is_clear and self._is_meant_as_series(series, target):
            return series
        if series.is_clear or series.is_dated or series.by:
            _advise(series, target)
        return None

    def _others(self, taken: Sequence[str]) -> list[str]:
        """The columns that there would be to learn from, if none were ignored."""
        return [
            name
            for name, why in self.reasons.items()
            if name not in taken
            and why not in ("listed under drop", "weight", "exposure")
            and (why, self.kinds[name]) != ("identifier", "numeric")
        ]

    def _is_meant_as_series(self, series: SeriesColumns, target: Column) -> bool:
        others = self._others([*(part.name for part in series.time), *series.by])
        if not series.by:
            return not others or (is_quantity(target) and series.is_dated)
        if target.options.weight or not is_quantity(target):
            return False
        # Years, with or without months, are common among the features of independent rows.
        has_year = len(series.time) > 1 and self.reasons[series.time[0].name] != "date"
        if series.is_dated and not has_year:
            return True
        keys, features = ([self.columns[name] for name in each] for each in (series.by, others))
        return all(groups_of([*keys, each]).max() == groups_of(keys).max() for each in features)

    def _whole_times(self) -> Sequence[str]:
        """With none that seldom repeat, as in a long file, any that are named like time."""
        free = (name for name, why in self.reasons.items() if not why)
        return self.times or [name for name in free if is_named_time(self.columns[name])]

    def _split_times(self) -> Iterator[tuple[Column, ...]]:
        """Those in which each part tells apart many rows that the coarser ones do not."""
        named = [name for name, why in self.reasons.items() if why == "time"]
        dated = [name for name, why in self.reasons.items() if why == "date"]
        dated = [name for name in named if self.kinds[name] == "date"] or dated
        free = [
            self.columns[name]
            for name, why in self.reasons.items()
            if why == "time" or (why in _FREE and name not in self.columns[name].options.keep)
        ]
        for parts in split_times(free, self.columns[dated[0]] if dated else None):
            n_coarse, n_fine = (1 + groups_of(each).max() for each in (parts[:-1], parts))
            if n_fine > 1.5 * n_coarse and {part.name for part in parts}.issuperset(named):
                yield with_day_order(parts[0]), *parts[1:]

    def _best_arranged(self, by: tuple[str, ...]) -> SeriesColumns | None:
        """The first time under which the rows are clearly series or, failing that, could be."""
        choices, doubtful = list(self._split_times()), None
        if len(whole := self._whole_times()) == 1:
            choices.append((with_day_order(self.columns[whole[0]]),))
        for parts in choices:
            if (found := self._arranged(parts, by)) and found.is_clear:
                return found
            doubtful = doubtful or found
        return doubtful

    def _arranged(self, parts: tuple[Column, ...], by: tuple[str, ...]) -> SeriesColumns | None:
        if (times := _probable_times(parts)) is None:  # A cell may be mistyped.
            is_distinct = groups_of(parts).max() > MOSTLY_DISTINCT * len(parts[0].sheet)
            is_dated = len(parts) > 1 or self.reasons[parts[0].name] == "date"
            return SeriesColumns(parts, by, False, is_dated) if is_distinct else None
        taken = [part.name for part in parts]
        keys = by or [n for n, why in self.reasons.items() if why in _FREE and n not in taken]
        found = find_arrangement(times, [self.columns[name] for name in keys], self.kinds)
        return found and SeriesColumns(
            parts, by or found.by, found.is_clear, times.dtype.kind == "M"
        )

    def _fallback_time(self, source: str, by: tuple[str, ...]) -> tuple[Column, ...]:
        """For rows that must be series and do not look it. Reading them says what is wrong."""
        if parts := next(self._split_times(), None):
            return parts
        if len(times := self._whole_times() if by else self.times) > 1:
            raise InputError(f"{source}: the time could be {listing(times)}. Name it with `time`.")
        return tuple(with_day_order(self.columns[name]) for name in times)


def _probable_times(parts: Sequence[Column]) -> Times | None:
    """Dates that leave the order of day and month open count too, so that reading asks for it."""
    first, *finer = parts
    if dates.leaves_order_open(first):
        first = replace(first, options=first.options.model_copy(update={"day_first": True}))
    with suppress(InputError):
        return read_times([first, *finer]).times
    return None


def _advise(series: SeriesColumns, target: Column) -> None:
    time = [part.name for part in series.time]
    remedy = f"{listing(series.by)} as `by`" if series.by else f"{time[0]!r} as `time`"
    log.warning(
        "%s: it could be a series by %s, but is read as independent rows. To forecast it, give %s.",
        *(target.sheet.source, listing([*series.by, *time]), remedy),
    )
