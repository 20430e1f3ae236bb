"""A printed formula, worked through as a reader would."""

import json
import math
import re
from functools import cache

import mpmath
import numpy as np

from tests.export.models import raw_rows

QUOTED = r'"(?:[^"\\]|\\.)*"'
NAME = rf"{QUOTED}|(?<![\w.])[^\W\d]\w*(?:\[t(?:-\d+)?\])?"
TERM = (
    rf"(?P<lookup>(?:effect|factor)\d*)\((?P<key>{NAME})\)"
    rf"|\[(?P<column>{NAME})(?: = (?P<level>{QUOTED})| is missing)\]|P\({QUOTED}\)|{NAME}"
)
LABEL = rf"{QUOTED}|missing|anything else"
FUNCTIONS = {
    # On paper, the odds of a class do not overflow.
    "exp": mpmath.exp,
    "mpf": mpmath.mpf,
    "ln": math.log,
    "sigmoid": lambda a: 1 / (1 + mpmath.exp(-a)),
    "sqrt": math.sqrt,
    "max": max,
    "clip": np.clip,
    "None": None,
}


def _unquoted(name):
    return json.loads(name) if name.startswith('"') else name


def _must_be_positive(found):
    """Whether a name stands under a power that is negative or not whole."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    return before.endswith(("/ ", "sqrt(")) or re.match(r"\^(\(|-?\d+\.)", after)


def as_text(latex):
    """The equations of a LaTeX formula whose names need no escapes."""
    body = latex.partition("\\begin{align*}\n")[2].partition("\n\\end{align*}")[0]
    for pattern, plain in (
        (r" \\\\\n  &\\quad \{\}( \\qquad)?", ""),
        (r" \\\\|&", ""),
        (r" \\cdot 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\cdot", "*"),
        (r"-?\\infty", "None"),
        (r"``|''", '"'),
        (r"(?:\\text|\\operatorname|_)\{(.*?)\}", r"\1"),
        (r"\\sqrt\{(.*?)\}", r"sqrt(\1)"),
        (r"\^\{(\d+/\d+|[^{}]* \* [^{}]*)\}", r"^(\1)"),
        (r"\(([\d.]+e-?\d+)\)\^", r"\1^"),
        (r"\^\{(.*?)\}", r"^\1"),
        (r"\\(exp|ln|max)", r"\1"),
    ):
        body = re.sub(pattern, plain, body)
    return body


@cache
def _lookups(*tables):
    """For a lookup's name and its column, the number for each label."""
    found = {}
    for table in tables:
        head, *lines = table.splitlines()
        column = re.match(NAME, head)[0]
        names = head.removeprefix(column).split()
        numbers = []
        for line in lines:
            numbers = re.sub(LABEL, "", line).replace(",", "").split() or numbers
            for name, number in zip(names, numbers, strict=True):
                for label in re.findall(LABEL, line):
                    assert label not in found.setdefault((name, column), {})
                    found[name, column][label] = number
    return found


def by_hand(text, row):
    """Each left side's value. A missing cell is filled in from the tables below the equations."""
    equations, *tables, notes = text.split("\n\n")
    fills = dict(re.findall(rf"(?m)^({NAME})  .*?({QUOTED}|\S+)$", notes))
    least = dict(re.findall(rf"(?m)^({NAME})  +(\S+) +\S+ +\S+$", notes))
    remarks, values = " ".join(notes.split()), {}

    def cell(name):
        value = row[_unquoted(name)]
        return fills.get(name) if value is None or value != value else value

    def number(found):
        if found["lookup"]:
            numbers, value = (
                _lookups(*tables)[found["lookup"], found["key"]],
                row[_unquoted(found["key"])],
            )
            label = "missing" if value is None else json.dumps(value, ensure_ascii=False)
            return f"({numbers.get(label, numbers['anything else'])})"
        if found["level"]:
            is_level = cell(found["column"]) == found["level"]
            return str(
                float(is_level or row[_unquoted(found["column"])] == _unquoted(found["level"]))
            )
        if found["column"]:
            value = row[_unquoted(found["column"])]
            return str(float(value is None or value != value))
        if found[0] in FUNCTIONS:
            return found[0]
        if found[0] in values:
            return repr(values[found[0]])
        value = cell(found[0])
        is_low = "too low" in remarks and _must_be_positive(found) and float(value) <= 0
        return f"({least[found[0]] if is_low and float(least[found[0]]) > 0 else value})"

    for line in equations.replace("\n    ", " ").splitlines():
        left, right = re.fullmatch(rf"(P\({QUOTED}\)|{NAME}) = (.*)", line).groups()
        code = re.sub(TERM, number, right).replace("^", "**")
        values[left] = mpmath.mpf(eval(code, dict(FUNCTIONS)))
    if "A negative result counts as 0" in remarks:
        values[left] = max(values[left], 0)
    return {left: float(value) for left, value in values.items()}


def assert_formula_is_the_model(text, model, table):
    """To 1% of each prediction or, where they reach zero, of their spread. Returns the worst."""
    expected, worked = model.predict(table), [by_hand(text, row) for row in raw_rows(table)]
    if model.classes:
        keys = [f"P({json.dumps(label, ensure_ascii=False)})" for label in model.classes]
        found = [[values[key] for key in keys] for values in worked]
        # The formula's 1 - P loses the digits of a tiny probability.
        sizes = np.maximum(expected, 1e-12)
    else:
        found = [[*values.values()][-1] for values in worked]
        has_one_sign = expected.min() > 0 or expected.max() < 0
        sizes = (
            np.abs(expected) if has_one_sign else np.maximum(model.target.scale, np.abs(expected))
        )
    worst = np.max(np.abs(found - expected) / sizes)
    assert worst <= 0.01, text
    return worst
