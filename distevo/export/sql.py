"""One SELECT that SQLite, DuckDB and PostgreSQL all read alike."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Literal

from distevo.data.categories import BOOLEANS
from distevo.errors import InputError
from distevo.export.arithmetic import translate
from distevo.export.description import Description
from distevo.export.dialect import Cases, Dialect, distinct_names
from distevo.export.notation import joined_lines

MOST_COLUMNS = 1600
"""PostgreSQL's limit, which is the lowest of the three."""
_LONGEST_NAME = 63
"""PostgreSQL reads only this many bytes of a name."""
_FENCE = "LIMIT 9223372036854775807 OFFSET 0"
_HEAD = """\
-- A model exported by distevo {version}, for SQLite 3.35 or later, DuckDB and PostgreSQL.
-- The LIMITs drop no row. They keep a planner from computing a column once for each of its uses.
-- Some strings hold a tab, a line break or an invisible space, which are padding in a category.
"""
_TABLE_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|([^.]+)')


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the null character in {text!r}. Rename it.")
    return mark + text.replace(mark, 2 * mark) + mark


def _identifier(name: str) -> str:
    if not name:
        raise InputError("SQL cannot read a column without a name. Name it.")
    return _quoted(name, '"')


def _table_parts(table: str) -> list[str]:
    """A schema, if any, and a name. A dot between double quotes is part of a name."""
    parts = list(_TABLE_PART.finditer(table))
    if not parts or ".".join(part[0] for part in parts) != table:
        raise InputError(f"{table!r} is no name of a table. Give NAME or SCHEMA.NAME.")
    return [part[2] or part[1].replace('""', '"') for part in parts]


def _double(code: str) -> str:
    return f"CAST({code} AS DOUBLE PRECISION)"


class _Sql(Dialect):
    """A column stands in the first stage that follows all that it reads. Only stage 0 reads the
    user's table, so no name of the user's can meet one of ours."""

    line_break = "\n      "
    replace_function = "REPLACE"

    def __init__(self) -> None:
        super().__init__()
        self.stages: dict[int, list[str]] = defaultdict(list)
        self._stage_of: dict[str, int] = {}
        self.unreadable: list[str] = []
        """For each numeric column, the condition that it holds text which is no number."""

    def source(self, column: str) -> str:
        # SQLite would read a name that is not qualified, and that the table lacks, as a string.
        name = f"x{len(self.stages[0]) + 1}"
        self.stages[0].append(f"source.{_identifier(column)} AS {name}")
        self._stage_of[name] = 0
        return name

    def _add_column(self, code: str, name: str) -> str:
        read = (self._stage_of.get(word, 0) for word in re.findall(r"\b[a-z]\d+\b", code))
        self._stage_of[name] = stage = 1 + max(read, default=0)
        self.stages[stage].append(f"{code} AS {name}")
        return name

    def number(self, value: float) -> str:
        # Without an exponent, DuckDB reads a decimal, which it may not turn into the nearest float.
        digits = repr(float(value) + 0.0).removesuffix(".0")
        return digits if "e" in digits else f"{digits}e0"

    def text(self, value: str) -> str:
        return _quoted(value, "'")

    def choose(self, cases: Cases, otherwise: str) -> str:
        arms = [*(f"WHEN {test} THEN {value}" for test, value in cases), f"ELSE {otherwise} END"]
        return "CASE " + self.line_break.join(joined_lines(arms, 80))

    def joined(self, word: Literal["AND", "OR"], *conditions: str) -> str:
        return f" {word} ".join(conditions)

    def flag(self, condition: str) -> str:
        return _double(self.choose([(condition, "1")], "0"))

    def is_missing(self, number_cell: str) -> str:
        return f"{number_cell} IS NULL"

    def number_cell(
        self, column: str, name: str, words: Sequence[str], marks: Sequence[float], is_flag: bool
    ) -> str:
        cell = self.source(column)
        text = self.store(f"LOWER(TRIM(CAST({cell} AS TEXT)))")
        # PostgreSQL casts a Boolean only by way of text, where SQLite keeps only 15 digits.
        number = _double(text if is_flag else cell)
        # A spreadsheet's errors all start with #. A NaN's text is among the words.
        words = [*(word for word in words if not word.startswith("#")), "-nan"]
        cases = [(f"{self.is_among(text, words)} OR SUBSTR({text}, 1, 1) = '#'", "NULL")]
        cases += [(f"{text} = '{word}'", digit) for word, digit in BOOLEANS.items()]
        cases += [(f"{number} = {self.number(mark)}", "NULL") for mark in marks]
        value = self.store(self.choose(cases, number), name)
        # SQLite casts any text to a number, where the others raise an error.
        digits = self.replaced(f"LTRIM({text}, '+-')", {"e-": "", "e+": ""})
        rest = self.is_among(f"LTRIM({digits}, '0123456789.e')", ["", "inf", "infinity", *BOOLEANS])
        self.unreadable.append(f"{value} IS NOT NULL AND NOT {rest}")
        return value

    def text_cell(self, column: str) -> str:
        return f"COALESCE(CAST({self.source(column)} AS TEXT), '')"

    def trimmed(self, text: str, has_spaces: bool) -> str:
        # Each space gets a mark, and a mark before a space goes with that space.
        squeezing = {" ": " \u2423", "\u2423 ": "", "\u2423": ""} if has_spaces else {}
        return f"TRIM({self.replaced(text, squeezing)})"

    def without_zeros(self, text: str, side: Literal["left", "right"]) -> str:
        return f"{side[0].upper()}TRIM({text}, '0')"

    def is_among(self, text: str, words: Sequence[str]) -> str:
        lines = joined_lines([f"{self.text(word)}," for word in words], 80)
        return f"{text} IN ({self.line_break.join(lines)[:-1]})"

    def position(self, spellings: Mapping[str, Mapping[str, int]]) -> str:
        words = defaultdict(list)
        for text, positions in spellings.items():
            for word, position in positions.items():
                words[position, text].append(word)
        cases = [(self.is_among(text, words[at, text]), str(at)) for at, text in sorted(words)]
        return self.choose(cases, "-1")


def _check_letter_case(columns: Sequence[str]) -> None:
    seen: dict[bytes, str] = {}
    for column in columns:
        if (twin := seen.setdefault(column.encode().lower(), column)) != column:
            raise InputError(
                f"SQLite and DuckDB take the columns {twin!r} and {column!r} for one. "
                "Rename one of them, and fit again."
            )


def sql_query(model: Description, table: str, keep: Sequence[str]) -> str:
    parts, write = _table_parts(table), _Sql()
    _check_letter_case(list(model.columns))
    kept = [*map(write.source, keep)]
    results = translate(model, write)
    values = [*map(_double, results.values)]
    if model.classes:
        tests = (f"{odds} = 1" for odds in results.odds)
        *cases, (_, last) = zip(tests, map(write.text, model.classes), strict=True)
        values.insert(0, write.choose(cases, last))
    if write.unreadable:
        is_unreadable = write.store(write.choose([(test, "1") for test in write.unreadable], "0"))
        values = [f"CASE WHEN {is_unreadable} = 0 THEN {value} END" for value in values]
    if (count := max(len(kept + values), sum(map(len, write.stages.values())))) > MOST_COLUMNS:
        raise InputError(
            f"this model needs {count:,} columns in SQL, over the limit of {MOST_COLUMNS:,}. "
            "Choose a smaller one with --model, or export it as Python, C or ONNX."
        )

    names = distinct_names(["prediction", *model.classes, *keep], _LONGEST_NAME)
    outputs = [f"{v} AS {_identifier(n)}" for v, n in zip(values + kept, names, strict=True)]
    # A stage must not hide the user's table.
    step = "stage" if parts[-1].lower().startswith("step") else "step"
    source, stages = ".".join(map(_identifier, parts)) + " AS source", []
    for number in range(1 + max(write.stages, default=0)):
        columns = ["*", *write.stages[number]] if number else write.stages[0] or ["1 AS one"]
        listed, fence = ",\n    ".join(columns), f" {_FENCE}" * (number > 0)
        stages.append(f"{step}{number} AS (\n  SELECT {listed}\n  FROM {source}{fence}\n)")
        source = f"{step}{number}"
    head = _HEAD.format(version=version("distevo"))
    listed = ",\n  ".join(outputs[len(values) :] + outputs[: len(values)])
    return f"{head}WITH {', '.join(stages)}\nSELECT {listed}\nFROM {source}\n"
