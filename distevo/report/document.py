"""`distevo.Report`: the sections put together, and written as a page and as files."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import count, islice
from os import PathLike
from pathlib import Path
from typing import Literal

import jinja2
import matplotlib
from matplotlib.figure import Figure

from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.records.tables import ABSENT
from distevo.report import overview
from distevo.report.comparison import Across, Within
from distevo.report.datasets import ACCURACY, RMSE
from distevo.report.detail import detail
from distevo.report.elements import Chart, Element, Formula, Section, Table
from distevo.report.figures.style import STYLE, Styles, rendered, styles_of
from distevo.report.one_model import OneModel, has_one_model
from distevo.report.pooling import PooledResults
from distevo.report.timeline import timelines
from distevo.report.verdict import Verdict, counted, verdict_across, verdict_within
from distevo.store.files import write_outputs

Location = str | PathLike[str]
_MOST_DIGITS = 17


class Report:
    """A report on results files, and on tables of `outside` results.

    `method` is the one whose models are shown, by default whichever has the least validation or
    training loss. `digits` is the precision of tables and formulas.
    """

    def __init__(
        self,
        *results: Location,
        outside: Location | Iterable[Location] = (),
        method: str | None = None,
        digits: int | None = None,
    ) -> None:
        others = [outside] if isinstance(outside, str | PathLike) else outside
        self._pooled = pooled = PooledResults(list(map(Path, results)), list(map(Path, others)))
        self._method, self._digits = method, digits
        self.scores = pooled.scores[["dataset", "method", "repeat", "fold", "score"]]
        """What is compared: a test accuracy or RMSE for each split."""
        networks = pooled.scores["method"][pooled.scores["model"] != ABSENT].unique()
        if method is not None and method not in networks:
            raise InputError(
                f"there is no network of the method {method!r} to show. "
                f"Methods with networks: {listing(networks) or 'none'}."
            )
        if digits is not None and not 1 <= digits <= _MOST_DIGITS:
            raise InputError(f"`digits` is {digits}. Give from 1 to {_MOST_DIGITS}.")
        is_one = len(pooled.paths) == 1 and has_one_model(pooled.studies[0])
        self._model = OneModel(pooled.studies[0]) if is_one else None
        tested = self.scores.dropna()["dataset"].unique()
        self._within = {name: Within(pooled, pooled.datasets[name]) for name in tested}
        self._across = [
            Across(metric, comparisons)
            for metric in (ACCURACY, RMSE)
            if (comparisons := [each for each in self._within.values() if each.metric is metric])
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        """One for the classifications, and one for the regressions and forecasts. The output of
        `distevo fit` has one about its model."""
        if self._model is not None:
            return [self._model.verdict]
        untested = Verdict("There are no test scores.", ["No finished run held any rows out."])
        return list(map(verdict_across, self._across)) or [untested]

    @property
    def partial(self) -> list[str]:
        """A sentence for each unfinished study."""
        return [
            f"{name} has {len(study.runs):,} of its {counted(study.job['runs'], 'run')}."
            for name, study in zip(self._pooled.sources, self._pooled.studies, strict=False)
            if not study.is_complete
        ]

    @property
    def tables(self) -> dict[str, Table]:
        return {each.name: each for each in self._elements if isinstance(each, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        return {each.name: each.figure for each in self._elements if isinstance(each, Chart)}

    @property
    def _elements(self) -> Iterator[Element]:
        return (element for section in self._sections for element in section.elements)

    @cached_property
    def _sections(self) -> list[Section]:
        pooled, styles = self._pooled, styles_of(self._pooled.methods)
        with matplotlib.rc_context(STYLE):
            sections = [overview.scores_section(pooled, each, styles) for each in self._across]
            sections += [overview.costs(pooled), timelines(pooled, styles)]
            details = {name: self._detail(name, styles) for name in pooled.by_dataset}
            if self._model is None:
                sections += details.values()
            else:
                own = details.pop(self._model.dataset)
                own.title = "Its network and front"
                own.elements = [each for each in own.elements if not isinstance(each, Formula)]
                for other in details.values():
                    other.title, other.paragraphs = "A held-out model", []
                sections = [*self._model.sections(self._digits), own, *details.values(), *sections]
        taken: set[tuple[bool, str]] = set()
        for section in sections:
            section.elements = [_with_file_name(element, taken) for element in section.elements]
        return [section for section in sections if section.elements or section.paragraphs]

    def _detail(self, name: str, styles: Styles) -> Section:
        pooled = self._pooled
        elements = detail(pooled, pooled.datasets[name], styles, self._method, self._digits)
        verdict = [str(verdict_within(self._within[name]))] if name in self._within else []
        return Section(name, list(elements), verdict)

    def html(self) -> str:
        """One page that needs nothing else."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("distevo.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"uri": _data_uri, "rendered": rendered, "head": islice}
        return templates.get_template("page.html.jinja").render(
            report=self,
            pooled=self._pooled,
            sections=self._sections,
            digits=self._digits,
            version=version("distevo"),
        )

    def save(self, path: Location) -> None:
        """Write the page."""
        write_outputs({Path(path): self.html().encode()}, self._pooled.paths)

    def save_assets(self, folder: Location, figures: Literal["pdf", "svg"] = "pdf") -> None:
        """Write each table as CSV and LaTeX, each formula as LaTeX, and each figure."""
        files: dict[str, bytes] = {}
        for each in self._elements:
            if isinstance(each, Chart):
                files[f"{each.name}.{figures}"] = rendered(each.figure, figures)
            elif isinstance(each, Formula):
                files[f"{each.name}.tex"] = each.latex.encode()
            elif isinstance(each, Table):
                files[f"{each.name}.csv"] = each.csv().encode()
                files[f"{each.name}.tex"] = each.latex(self._digits).encode()
        placed = {Path(folder, name): content for name, content in files.items()}
        write_outputs(placed, self._pooled.paths)


def _with_file_name(element: Element, taken: set[tuple[bool, str]]) -> Element:
    """Rename it so that any file system keeps it apart from the others, and inside its folder."""
    stem, is_chart = (
        re.sub(r"[\W_]+", "-", element.name)[-60:].strip("-"),
        isinstance(element, Chart),
    )
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if (is_chart, name.casefold()) not in taken)
    taken.add((is_chart, name.casefold()))
    return replace(element, name=name)


def _data_uri(content: str | bytes, kind: str) -> str:
    raw = content.encode() if isinstance(content, str) else content
    return f"data:{kind};base64,{b64encode(raw).decode()}"
