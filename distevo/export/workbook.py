"""A workbook with live formulas. A row holds its inputs, its prediction and all the steps between,
so it can be filled down. The user's names and categories stand in cells, and only as text."""

import io
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Any, Literal
from zipfile import ZipFile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from distevo.data.categories import BOOLEANS
from distevo.errors import InputError
from distevo.export.arithmetic import translate
from distevo.export.description import Description
from distevo.export.dialect import Cases, Dialect, distinct_names
from distevo.export.formula import formula
from distevo.export.notation import Notation

MOST_COLUMNS, _LONGEST_FORMULA, _LONGEST_TEXT = 16_384, 8_192, 32_767
"""Excel's limits."""
_MOST_FORMULAS = 1_000_000
_USUAL_FORMULAS, _USUAL_ROWS = 100_000, 1_000
_ROW = "\0"
"""In a formula, this stands for the number of its row."""
_DATA_SHEET = "xl/worksheets/sheet1.xml"
_ABOUT = """\
A model exported by distevo {version}. Enter rows under the headings of the sheet "data".
An empty cell is a missing value. For more rows, fill the last row down.
The hidden columns there, and the sheet "words", hold the model exactly. Rounded, it is:
"""


class _Formulas(Dialect):
    line_break = " "
    replace_function = "SUBSTITUTE"

    def __init__(self, inputs: Sequence[str], n_outputs: int) -> None:
        super().__init__()
        self._inputs = {name: xl_col_to_name(at) + _ROW for at, name in enumerate(inputs)}
        self._first_step = len(inputs) + n_outputs
        self.steps: dict[str, str] = {}
        self.words: list[tuple[str, int]] = []
        """The rows of the sheet "words"."""
        self._ranges: dict[tuple[tuple[str, int], ...], tuple[str, str]] = {}

    def _add_column(self, code: str, name: str) -> str:
        self.steps[name] = code
        return xl_col_to_name(self._first_step + len(self.steps) - 1) + _ROW

    def listed(self, numbers: Mapping[str, int]) -> tuple[str, str]:
        """The ranges that hold these words and their numbers."""
        if (rows := tuple(numbers.items())) not in self._ranges:
            first, last = len(self.words) + 1, len(self.words) + len(rows)
            self.words += rows
            self._ranges[rows] = f"words!$A${first}:$A${last}", f"words!$B${first}:$B${last}"
        return self._ranges[rows]

    def number(self, value: float) -> str:
        return repr(float(value) + 0.0).removesuffix(".0").upper()

    def text(self, value: str) -> str:
        if len(value) == 1 and value < " ":
            return f"CHAR({ord(value)})"
        return '"' + value.replace('"', '""') + '"'

    def choose(self, cases: Cases, otherwise: str) -> str:
        return (
            "".join(f"IF({test}, {value}, " for test, value in cases) + otherwise + ")" * len(cases)
        )

    def joined(self, word: Literal["AND", "OR"], *conditions: str) -> str:
        return f"{word}({', '.join(conditions)})" if len(conditions) > 1 else conditions[0]

    def flag(self, condition: str) -> str:
        return self.choose([(condition, "1")], "0")

    def is_missing(self, number_cell: str) -> str:
        return f"ISTEXT({number_cell})"

    def number_cell(
        self, column: str, name: str, words: Sequence[str], marks: Sequence[float], is_flag: bool
    ) -> str:
        cell = self._inputs[column]
        text = f"LOWER(TRIM({cell}))"
        cases = [
            (f"ISERROR({cell})", '""'),
            (self.joined("OR", f"ISNUMBER({cell})", f"ISLOGICAL({cell})"), f"{cell} * 1"),
            (self.is_among(text, words), '""'),
            *((f'{text} = "{word}"', digit) for word, digit in BOOLEANS.items()),
        ]
        # Other text gives #VALUE!, which reaches the prediction.
        code = self.choose(cases, f"VALUE({cell})")
        if marks:
            value = self.store(code)
            is_marked = self.joined("OR", *(f"{value} = {self.number(mark)}" for mark in marks))
            code = self.choose([(is_marked, '""')], value)
        return self.store(code, name)

    def text_cell(self, column: str) -> str:
        # As text, a Boolean would be in the language of the spreadsheet.
        cell = self._inputs[column]
        cases = [(f"ISERROR({cell})", '""'), (f"ISLOGICAL({cell})", f'IF({cell}, "True", "False")')]
        return self.choose(cases, f'{cell} & ""')

    def trimmed(self, text: str, has_spaces: bool) -> str:
        return f"TRIM({text})"

    def without_zeros(self, text: str, side: Literal["left", "right"]) -> str:
        """Up to 31 of them. A tab, which tidy text never holds, marks the end."""
        order = 1 if side == "left" else -1
        text = " & ".join(["CHAR(9)", text][::order])
        for count in (16, 8, 4, 2, 1):
            zeros = " & ".join(["CHAR(9)", self.text("0" * count)][::order])
            text = f"SUBSTITUTE({text}, {zeros}, CHAR(9))"
        return f'SUBSTITUTE({text}, CHAR(9), "")'

    def is_among(self, text: str, words: Sequence[str]) -> str:
        # MATCH and COUNTIF would ignore the letter case, and take * and ? for wildcards.
        tests = [f'{text} = ""'] * ("" in words)
        if others := dict.fromkeys(filter(None, words), 1):
            tests.append(f"SUMPRODUCT(EXACT({text}, {self.listed(others)[0]}) * 1) > 0")
        return self.joined("OR", *tests)

    def position(self, spellings: Mapping[str, Mapping[str, int]]) -> str:
        found = []
        for text, positions in spellings.items():
            words, numbers = self.listed({word: at + 1 for word, at in positions.items()})
            found.append(f"SUMPRODUCT(EXACT({text}, {words}) * {numbers})")
        return f"MAX({', '.join(found)}) - 1"


def _checked_rows(rows: int | None, formulas: Sequence[str], texts: Sequence[str]) -> int:
    advice = "Choose a smaller one with --model, or export it as Python, C or ONNX."
    if len(texts) > MOST_COLUMNS:
        raise InputError(
            f"this model needs {len(texts):,} columns in a workbook, over the limit of "
            f"{MOST_COLUMNS:,}. {advice}"
        )
    if max(len(code.replace(_ROW, "1048576")) for code in formulas) >= _LONGEST_FORMULA:
        raise InputError(f"this model needs a formula that is too long for a workbook. {advice}")
    most = _MOST_FORMULAS // len(formulas)
    if rows is None:
        return min(_USUAL_ROWS, _USUAL_FORMULAS // len(formulas))
    if not (isinstance(rows, int) and 1 <= rows <= most):
        raise InputError(
            f"`rows` is {rows!r}. For this model give a whole number from 1 to {most:,}, and fill "
            "the last row down for more."
        )
    return rows


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"{text[:40]!r}... is too long for a cell of a workbook. Shorten it.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take it for markup of its own, and copy it into the file unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)


def _write_data(
    book: Any, model: Description, headings: Sequence[str], formulas: Sequence[str], rows: int
) -> None:
    sheet, n_inputs = book.add_worksheet("data"), len(model.columns)
    n_shown = n_inputs + 1 + len(model.classes)
    # In a cell for text, what is typed is not made into a date, a number or a formula.
    as_text = book.add_format({"num_format": "@"})
    styles = [
        book.add_format({"bold": True, "bottom": 1, "num_format": "@", "bg_color": colour})
        for colour in ("#FFF2CC", "#DDEBF7")
    ]
    for at, heading in enumerate(headings):
        _write_text(sheet, 0, at, heading, styles[at >= n_inputs])
    for at, heading in enumerate(headings[:n_shown]):
        is_nominal = at < n_inputs and model.columns[heading] is not None
        sheet.set_column(
            at, at, min(max(len(heading) + 2, 12), 40), as_text if is_nominal else None
        )
    if len(headings) > n_shown:
        sheet.set_column(n_shown, len(headings) - 1, options={"hidden": True, "level": 1})
    for at, code in enumerate(formulas, start=n_inputs):
        # Without a stored value, a spreadsheet computes the formula when it opens the file.
        sheet.write_formula(1, at, f"={code}", None, "")
    if n_inputs:
        is_unused = f"=COUNTA($A2:${xl_col_to_name(n_inputs - 1)}2) = 0"
        faint = book.add_format({"font_color": "#BFBFBF"})
        rule = {"type": "formula", "criteria": is_unused, "format": faint}
        sheet.conditional_format(1, n_inputs, rows, n_shown - 1, rule)
    sheet.freeze_panes(1, 0)


def _filled_down(content: io.BytesIO, rows: int) -> bytes:
    """The workbook with its one row of formulas repeated. XlsxWriter would parse each copy."""
    filled = io.BytesIO()
    with ZipFile(content) as source, ZipFile(filled, "w") as target:
        for member in source.infolist():
            part = source.read(member)
            if member.filename == _DATA_SHEET:
                head, row, tail = re.split(r'(<row r="2".*</row>)', part.decode(), flags=re.DOTALL)
                head = re.sub(r'(<dimension ref="A1:[A-Z]+)2', rf"\g<1>{1 + rows}", head)
                pieces = re.sub(r'(<(?:row|c) r="[A-Z]*)2', rf"\1{_ROW}", row).split(_ROW)
                copies = (str(number).join(pieces) for number in range(2, 2 + rows))
                part = "".join([head, *copies, tail]).encode()
            target.writestr(member, part)
    return filled.getvalue()


def workbook(model: Description, rows: int | None) -> bytes:
    n_inputs, n_classes = len(model.columns), len(model.classes)
    write = _Formulas(list(model.columns), 1 + n_classes)
    formulas = translate(model, write).values
    if n_classes:
        labels, _ = write.listed({label: at for at, label in enumerate(model.classes)})
        chances = ":".join(xl_col_to_name(n_inputs + at) + _ROW for at in (1, n_classes))
        formulas.insert(0, f"INDEX({labels}, MATCH(MAX({chances}), {chances}, 0))")
    formulas += write.steps.values()
    own = ["prediction", *model.classes, *(f"({name})" for name in write.steps)]
    headings = [*model.columns, *distinct_names([*model.columns, *own], _LONGEST_TEXT)[n_inputs:]]
    rows = _checked_rows(rows, formulas, headings)

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        # With a fixed date, one model always gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        _write_data(book, model, headings, formulas, rows)
        about, fixed = book.add_worksheet("formula"), book.add_format({"font_name": "Courier New"})
        text = _ABOUT.format(version=version("distevo")) + "\n" + formula(model, Notation())
        for row, line in enumerate(text.splitlines()):
            _write_text(about, row, 0, line[:_LONGEST_TEXT], fixed)
        words = book.add_worksheet("words")
        for row, (word, number) in enumerate(write.words):
            _write_text(words, row, 0, word)
            words.write_number(row, 1, number)
    return _filled_down(content, rows)
