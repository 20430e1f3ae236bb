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
from distevo.methods.baselines import ABSENT
from distevo.report import overview
from distevo.report.comparison import Across, Within
from distevo.report.detail import detail
from distevo.report.evidence import Evidence
from distevo.report.exhibits import Chart, Exhibit, Formula, Section, Table
from distevo.report.figures.style import STYLE, looks_of, rendered
from distevo.report.subject import ACCURACY, RMSE
from distevo.report.timeline import timelines
from distevo.report.verdict import Verdict, counted, judge_across, judge_within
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
        self._evidence = evidence = Evidence(list(map(Path, results)), list(map(Path, others)))
        self._method, self._digits = method, digits
        self.scores = evidence.scores[["dataset", "method", "repeat", "fold", "score"]]
        """What is compared: a test accuracy or RMSE for each split."""
        networks = evidence.scores["method"][evidence.scores["model"] != ABSENT].unique()
        if method is not None and method not in networks:
            raise InputError(
                f"there is no network of the method {method!r} to show. "
                f"Methods with networks: {listing(networks) or 'none'}."
            )
        if digits is not None and not 1 <= digits <= _MOST_DIGITS:
            raise InputError(f"`digits` is {digits}. Give from 1 to {_MOST_DIGITS}.")
        tested = self.scores.dropna()["dataset"].unique()
        self._within = {name: Within(evidence, evidence.subjects[name]) for name in tested}
        self._across = [
            Across(metric, contests)
            for metric in (ACCURACY, RMSE)
            if (contests := [each for each in self._within.values() if each.metric is metric])
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        """One for the classifications, and one for the regressions and forecasts."""
        untested = Verdict("There are no test scores.", ["No finished run held any rows out."])
        return list(map(judge_across, self._across)) or [untested]

    @property
    def partial(self) -> list[str]:
        """A sentence for each unfinished study."""
        return [
            f"{name} has {len(study.runs):,} of its {counted(study.job['runs'], 'run')}."
            for name, study in zip(self._evidence.sources, self._evidence.studies, strict=False)
            if not study.is_complete
        ]

    @property
    def tables(self) -> dict[str, Table]:
        return {each.name: each for each in self._exhibits if isinstance(each, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        return {each.name: each.figure for each in self._exhibits if isinstance(each, Chart)}

    @property
    def _exhibits(self) -> Iterator[Exhibit]:
        return (exhibit for section in self._sections for exhibit in section.exhibits)

    @cached_property
    def _sections(self) -> list[Section]:
        evidence, looks = self._evidence, looks_of(self._evidence.methods)
        with matplotlib.rc_context(STYLE):
            sections = [overview.comparison(evidence, each, looks) for each in self._across]
            sections += [overview.costs(evidence), timelines(evidence, looks)]
            for name in evidence.by_dataset:
                exhibits = detail(
                    evidence, evidence.subjects[name], looks, self._method, self._digits
                )
                verdict = [str(judge_within(self._within[name]))] if name in self._within else []
                sections.append(Section(name, list(exhibits), verdict))
        taken: set[tuple[bool, str]] = set()
        for section in sections:
            section.exhibits = [_with_file_name(exhibit, taken) for exhibit in section.exhibits]
        return [section for section in sections if section.exhibits or section.paragraphs]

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
            evidence=self._evidence,
            sections=self._sections,
            digits=self._digits,
            version=version("distevo"),
        )

    def save(self, path: Location) -> None:
        """Write the page."""
        write_outputs({Path(path): self.html().encode()}, self._evidence.paths)

    def save_assets(self, folder: Location, figures: Literal["pdf", "svg"] = "pdf") -> None:
        """Write each table as CSV and LaTeX, each formula as LaTeX, and each figure."""
        files: dict[str, bytes] = {}
        for each in self._exhibits:
            if isinstance(each, Chart):
                files[f"{each.name}.{figures}"] = rendered(each.figure, figures)
            elif isinstance(each, Formula):
                files[f"{each.name}.tex"] = each.latex.encode()
            elif isinstance(each, Table):
                files[f"{each.name}.csv"] = each.csv().encode()
                files[f"{each.name}.tex"] = each.latex(self._digits).encode()
        placed = {Path(folder, name): content for name, content in files.items()}
        write_outputs(placed, self._evidence.paths)


def _with_file_name(exhibit: Exhibit, taken: set[tuple[bool, str]]) -> Exhibit:
    """Renamed so that any file system keeps it apart from the others, and inside its folder."""
    stem, is_chart = (
        re.sub(r"[\W_]+", "-", exhibit.name)[-60:].strip("-"),
        isinstance(exhibit, Chart),
    )
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if (is_chart, name.casefold()) not in taken)
    taken.add((is_chart, name.casefold()))
    return replace(exhibit, name=name)


def _data_uri(content: str | bytes, kind: str) -> str:
    raw = content.encode() if isinstance(content, str) else content
    return f"data:{kind};base64,{b64encode(raw).decode()}"
