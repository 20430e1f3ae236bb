"""What a report shows. Text is held as it is, and escaped as each format is written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from distevo.export.notation import latex_text
from distevo.export.spreadsheet import defused_frame

COUNT = ",.0f"
_ROWS_ON_A_PAGE = 40


def number(value: float, format: str, digits: int | None = None) -> str:
    """`digits` replaces the precision of any format but a count's. NaN is empty."""
    if np.isnan(value):
        return ""
    if digits is not None and format != COUNT:
        format = re.sub(r"\d+", str(digits), format)
    if format.endswith("f"):
        return f"{value:{format}}"
    text = f"{value:#{format}}".replace(".e", "e") if value else "0"
    return f"{float(text):.0f}" if re.search(r"e\+0|\.$", text) else text


class Cell(NamedTuple):
    value: str
    sd: str
    is_best: bool

    def latex(self) -> str:
        value, sd = (
            re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text.replace(",", "{,}"))
            for text in (self.value, self.sd)
        )
        value = rf"\mathbf{{{value}}}" if self.is_best else value
        return "--" if not self.value else rf"${value} \pm {sd}$" if sd else f"${value}$"


@dataclass(frozen=True, eq=False)
class Element:
    name: str
    """The stem of its files' names."""
    title: str
    note: str


@dataclass(frozen=True, eq=False)
class Table(Element):
    frame: pd.DataFrame
    """Numbers at full precision. The index holds the labels."""
    formats: str | Mapping[str, str]
    """One format for all columns, or one for each."""
    sd: pd.DataFrame | None = None
    best: pd.DataFrame | None = None
    """It has the shape of `frame`, as `sd` does. Cells that are true are set in bold."""

    @property
    def headings(self) -> tuple[list[str], list[str]]:
        """The headings of the label columns, and those of the number columns."""
        return list(self.frame.index.names), list(self.frame.columns)

    def rows(self, digits: int | None = None) -> Iterator[tuple[list[str], list[Cell]]]:
        values, given = self.frame.to_numpy(float), self.formats
        formats = [given if isinstance(given, str) else given[name] for name in self.frame]
        sds = np.nan * values if self.sd is None else self.sd.to_numpy(float)
        bests = np.zeros(values.shape, bool) if self.best is None else self.best.to_numpy()
        for labels, *row in zip(self.frame.index, values, sds, bests, strict=True):
            cells = [
                Cell(number(value, form, digits), number(sd, form, digits), is_best)
                for value, sd, is_best, form in zip(*row, formats, strict=True)
            ]
            yield list(map(str, labels if isinstance(labels, tuple) else [labels])), cells

    def csv(self) -> str:
        sd = [] if self.sd is None else [self.sd.add_suffix(" SD")]
        flat = pd.concat([self.frame, *sd], axis=1).reset_index(allow_duplicates=True)
        return defused_frame(flat).to_csv(index=False, lineterminator="\n")

    def latex(self, digits: int | None = None) -> str:
        """The table as LaTeX. It needs booktabs and, if it is longer than a page, longtable."""
        labels, numbers = self.headings
        kind = "tabular" if len(self.frame) <= _ROWS_ON_A_PAGE else "longtable"
        body = (
            " & ".join([*map(latex_text, names), *map(Cell.latex, cells)]) + r" \\"
            for names, cells in self.rows(digits)
        )
        lines = [
            f"% {latex_text(self.title)}",
            rf"\begin{{{kind}}}{{{'l' * len(labels)}{'r' * len(numbers)}}}",
            r"\toprule",
            " & ".join(map(latex_text, labels + numbers)) + r" \\",
            r"\midrule" + r"\endhead" * (kind == "longtable"),
            *body,
            r"\bottomrule",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True, eq=False)
class Chart(Element):
    figure: Figure


@dataclass(frozen=True, eq=False)
class Formula(Element):
    text: str
    latex: str


@dataclass
class Section:
    title: str
    elements: list[Element]
    paragraphs: list[str] = field(default_factory=list)
