import json
import math
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from distevo import InputError
from distevo.data.encoding import TargetScale, fit_encoding
from distevo.data.table import Table
from distevo.export import export
from distevo.network.model import Model
from distevo.network.networks import PRODUCT, SIGMOID, Networks
from tests.export.models import models, raw_rows

QUOTED = r'"(?:[^"\\]|\\.)*"'
NAME = rf"{QUOTED}|(?<![\w.])[^\W\d]\w*(?:\[t(?:-\d+)?\])?"


def by_hand(text, row):
    """Work through the printed equations, as a reader would. Returns each left side's value."""
    values = {}

    def unquoted(name):
        return json.loads(name) if name.startswith('"') else name

    def number(found):
        if found["column"]:
            return str(float(row[unquoted(found["column"])] == unquoted(found["level"])))
        if found[0] in ("exp", "ln", "sigmoid"):
            return found[0]
        return f"({values[found[0]] if found[0] in values else row[unquoted(found[0])]!r})"

    pattern = rf"\[(?P<column>{NAME}) = (?P<level>{QUOTED})\]|P\({QUOTED}\)|{NAME}"
    functions = {"exp": np.exp, "ln": math.log, "sigmoid": lambda a: 1 / (1 + np.exp(-a))}
    for line in text.partition("\n\n")[0].replace("\n    ", " ").splitlines():
        left, right = re.fullmatch(rf"(P\({QUOTED}\)|{NAME}) = (.*)", line).groups()
        values[left] = float(eval(re.sub(pattern, number, right).replace("^", "**"), functions))
    return values


def errors_of(model, table, **options):
    """In probability, or in SDs of the target; for a trending series, of its change."""
    text, expected = export(model, **options), model.predict(table)
    worked = [by_hand(text, row) for row in raw_rows(table)]
    if model.classes:
        keys = [f"P({json.dumps(label, ensure_ascii=False)})" for label in model.classes]
        return np.abs([[values[key] for key in keys] for values in worked] - expected)
    anchors = model.target.anchors(table, np.arange(table.n_rows))
    got, exact = (model.target.to_outputs(y, anchors) for y in ([w["y"] for w in worked], expected))
    return np.abs(got - exact) / np.maximum(1, np.abs(exact))


def test_the_printed_formula_is_the_model():
    worst, n_checked = 0, 0
    for model, table in models():
        table = replace(table, values=table.values[:, :12].copy())
        # The equations leave the clamp to the table, and huge outputs have no useful digits.
        if np.abs(model.outputs(table)).max() < 50:
            with np.errstate(over="ignore"):
                worst, n_checked = max(worst, errors_of(model, table).max()), n_checked + 1
    print(f"{n_checked} formulas: at most {worst:.2g}")
    assert n_checked > 160
    assert worst < 0.015


def regression(hidden, output, kind, scaling):
    values = np.random.default_rng(0).uniform(0.5, 3, (5, 50))
    table = Table(tuple(f"x{n}" for n in range(1, 6)), (None,) * 5, values)
    encoding = fit_encoding(table, np.arange(50), np.arange(5), scaling)
    arrays = np.array([hidden], float), np.array([[[*output, 0, 0, 0, 0, 0]]], float)
    network = Networks(*arrays, np.full((1, len(hidden)), kind, np.int8), np.zeros((1, 0), np.int8))
    return Model(table.names, table.levels, encoding, network, (), TargetScale(0.0, 4.0)), table


def test_a_power_law_reads_as_one():
    model, _ = regression(
        [[0, 2.0003, 0, 0.9998, 0, -0.5001]], [0, 3.02 / 4 / 2**2.5], PRODUCT, "product"
    )
    unshifted = {"origin": np.zeros(5), "offset": np.zeros(5), "scale": np.full(5, 2.0)}
    model = replace(model, encoding=model.encoding._replace(**unshifted))
    text = export(model, target="force")
    assert text.startswith("h1 = 3.02 * x1^2.00 * x3^1.00 * x5^-0.50\nforce = h1\n\nRounded to 3 ")
    assert re.findall(r"(?m)^x\d", text) == ["x1", "x3", "x5"]
    assert r"3.02 \cdot \text{x1}^{2.00} \cdot \text{x3}^{1.00}" in export(model, "latex")


@pytest.mark.parametrize(("kind", "scaling"), [(PRODUCT, "product"), (SIGMOID, "standard")])
def test_large_weights_that_cancel_get_more_digits(kind, scaling):
    twins = [[0.1, 1.23456, 0, 0.54321, 0, 0], [0.1, 1.23478, 0, 0.54309, 0, 0]]
    model, table = regression(twins, [0, 12345.678, -12345.111], kind, scaling)
    assert errors_of(model, table).max() < 0.01 < 0.1 < errors_of(model, table, digits=3).max()


def test_a_clamp_that_can_be_reached_is_listed():
    model, _ = regression([[0, 100, 0, 0, 0, 0]], [0, 0.25], PRODUCT, "product")
    assert re.search(r"(?m)^h1 +8\.7\d*e-27 +1\.14\d*e26$", export(model))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    body = "\n".join(export(model, "latex") for model, _ in models())
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "all.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_names_stay_text():
    model, _ = regression([[0, 1, 1, 1, 1, 0]], [0, 1], SIGMOID, "sigmoid")
    model = replace(model, columns=("h1", "a\n\x1b[2J", r"50% \end{x}$", 'é "b"', "unused"))
    text, latex = export(model), export(model, "latex")
    assert all(name in text for name in ('"h1"', r'"a\n\x1b[2J"', r'"é \"b\""'))
    assert r"\text{``50\% \textbackslash{}end\{x\}\$''}" in latex
    assert "unused" not in text + latex


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "java"}, "no format 'java'"),
        ({"digits": 0}, "from 1 to 17"),
        ({"format": "c", "prefix": "a b"}, "no C identifier"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        export(models()[0][0], **options)


def test_a_logarithm_with_its_own_range_is_listed_apart():
    model, _ = regression([[0, 1, 1, 0, 0, 0]], [0, 1], PRODUCT, "product")
    model.encoding.column[1], model.encoding.log[1], model.encoding.high[1] = 0, False, 9
    assert re.search(r"(?m)^x1 +\S+ +9 .*\nx1 in a power or ln +\S+ +2\.9", export(model))


def test_a_huge_power_is_taken_of_a_ratio():
    model, _ = regression([[0, 300, 0, 0, 0, 0]], [0, 0.25], PRODUCT, "product")
    years = {"low": 1990, "high": 2020, "fill": 2003, "origin": 0, "offset": 0, "scale": 1 / 2000}
    encoding = model.encoding._replace(**{name: np.full(5, 1.0 * x) for name, x in years.items()})
    assert export(replace(model, encoding=encoding)).startswith("h1 = 1.00 * (x1 / 2000)^300.00\n")
