"""When each task ran and where, and how busy that kept the workers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from distevo.report.elements import COUNT, Chart, Element, Section, Table
from distevo.report.figures import summary
from distevo.report.figures.style import Styles
from distevo.report.pooling import PooledResults
from distevo.study.results import Study

_BREAK_SECONDS = 10
"""When no worker computes for so long, the study is taken to have been stopped and resumed."""
_COLUMNS = [f"timings/{name}" for name in ("worker", "start_seconds", "wall_seconds")]
_FORMATS = {"workers": COUNT, "seconds": ".3g", "busy seconds": ".3g", "efficiency (%)": ".1f"}


def without_breaks(slices: pd.DataFrame) -> pd.DataFrame:
    """Add each slice's `launch`, and its `start` and `end` on a clock that skips the breaks."""
    slices = slices.sort_values("start_seconds")
    start, wall = slices["start_seconds"], slices["wall_seconds"]
    idle = (start - (start + wall).cummax().shift()).fillna(0)
    is_break = idle > _BREAK_SECONDS
    start = start - start.iloc[0] - (idle * is_break).cumsum()
    return slices.assign(launch=is_break.cumsum(), start=start, end=start + wall)


def usage(slices: pd.DataFrame) -> dict[str, float]:
    launches = slices.groupby("launch")
    spans, workers = launches["end"].max() - launches["start"].min(), launches["worker"].nunique()
    busy = slices["wall_seconds"].sum()
    values = workers.max(), spans.sum(), busy, 100 * busy / (spans * workers).sum()
    return dict(zip(_FORMATS, values, strict=True))


def _slices(study: Study, scores: pd.DataFrame) -> pd.DataFrame:
    records = study.records(study.runs.index, _COLUMNS)
    methods = study.runs["method"].map(dict(zip(scores["label"], scores["method"], strict=True)))
    slices = pd.DataFrame(
        {name.partition("/")[2]: np.concatenate([r[name] for r in records]) for name in _COLUMNS}
    )
    counts = [len(record[_COLUMNS[0]]) for record in records]
    return without_breaks(slices.assign(method=np.repeat(methods.to_numpy(), counts)))


def _elements(pooled: PooledResults, styles: Styles) -> Iterator[Element]:
    usages = {}
    for source, scores in pooled.scores.groupby("source"):
        if source < len(pooled.studies):
            name, slices = pooled.sources[source], _slices(pooled.studies[source], scores)
            usages[name] = usage(slices)
            note = f"Parallel efficiency: {usages[name]['efficiency (%)']:.1f}%."
            note += " Breaks between launches are cut out." * bool(slices["launch"].any())
            figure = summary.timeline(slices, styles)
            yield Chart(f"timeline-{name}", f"The tasks of {name}", note, figure)
    if usages:
        note = (
            "Efficiency is the share of the workers' time spent in the tasks of finished runs, "
            "from the first task's start to the last one's end. It omits workers that got no task."
        )
        frame = pd.DataFrame(usages).T.rename_axis("file")
        yield Table("efficiency", "Parallel efficiency", note, frame, _FORMATS)


def timelines(pooled: PooledResults, styles: Styles) -> Section:
    return Section("Timeline", list(_elements(pooled, styles)))
