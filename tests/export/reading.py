"""A printed formula, worked through as a reader would."""

import json
import math
import re

import numpy as np

from tests.export.models import raw_rows

QUOTED = r'"(?:[^"\\]|\\.)*"'
NAME = rf"{QUOTED}|(?<![\w.])[^\W\d]\w*(?:\[t(?:-\d+)?\])?"
TERM = rf"\[(?P<column>{NAME})(?: = (?P<level>{QUOTED})| is missing)\]|P\({QUOTED}\)|{NAME}"
FUNCTIONS = {
    "exp": np.exp,
    "ln": math.log,
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "clip": np.clip,
    "None": None,
}


def _unquoted(name):
    return json.loads(name) if name.startswith('"') else name


def by_hand(text, row):
    """Each left side's value. A missing cell is filled in from the table below the equations."""
    equations, _, notes = text.partition("\n\n")
    fills = dict(re.findall(rf"(?m)^({NAME})  .*?({QUOTED}|\S+)$", notes))
    values = {}

    def cell(name):
        value = row[_unquoted(name)]
        return fills.get(name) if value is None or value != value else value

    def number(found):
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
        return f"({values[found[0]] if found[0] in values else cell(found[0])})"

    for line in equations.replace("\n    ", " ").splitlines():
        left, right = re.fullmatch(rf"(P\({QUOTED}\)|{NAME}) = (.*)", line).groups()
        with np.errstate(over="ignore"):
            values[left] = float(
                eval(re.sub(TERM, number, right).replace("^", "**"), dict(FUNCTIONS))
            )
    return values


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
