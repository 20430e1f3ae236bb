"""Wide files, which have a column for each time, as long ones, which have a row for each."""

import logging
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from distevo.reading import names
from distevo.reading.dates import is_time_text
from distevo.reading.sheet import Sheet
from distevo.reading.time_parts import MONTHS, unit_of

log = logging.getLogger(__name__)

TARGET = "value"
_FEWEST_TIMES = 8
_SUMMARIES = frozenset(["total", "sum", "annual", "ann", "mean", "average", "avg"])


def _time_name(heading: str) -> str | None:
    """What to call a column that holds such headings."""
    if heading.lower()[:3] in MONTHS and heading.rstrip(".").isalpha():
        return "month"
    if re.fullmatch(r"(?i:Q|Qtr) ?[1-4]", heading):
        return "quarter"
    if re.fullmatch(r"(1[6-9]|20)\d\d", heading):
        return "year"
    return "date" if is_time_text(heading) else None


def stacked(sheet: Sheet) -> tuple[Sheet, str] | None:
    """If its last columns, but for totals, are headed by times: a sheet with a row for each of
    their cells, and the name of its column of times."""
    headings = [name for name in sheet.cells if _SUMMARIES.isdisjoint(names.words(name))]
    if not headings or not (time := _time_name(headings[-1])):
        return None
    times = [name for name in headings if _time_name(name) == time]
    others = [name for name in headings if name not in times]
    if time in ("month", "quarter"):
        is_whole = len(times) == (12 if time == "month" else 4)
        is_wide = is_whole and "year" in map(unit_of, others)
    else:
        is_wide = len(times) >= _FEWEST_TIMES
    if not is_wide or {time, TARGET}.intersection(others):
        return None
    log.info(
        "%s: the columns %r to %r are read as one, %r, with a row for each %s. To read the file "
        "as it stands, name a `target`.",
        *(sheet.source, times[0], times[-1], TARGET, time),
    )
    rows, places = np.divmod(np.arange(len(sheet) * len(times)), len(times))
    values = pa.chunked_array([sheet.cells[n].cast(pa.string()).combine_chunks() for n in times])
    cells = {name: sheet.cells[name].take(rows) for name in others}
    cells[time] = pa.chunked_array([times]).take(places)
    cells[TARGET] = values.take(places * len(sheet) + rows)
    return replace(sheet, cells=cells, lines=sheet.lines[rows]), time
