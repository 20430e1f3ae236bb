import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from distevo import InputError
from distevo.data.encoding import fit_encoding
from distevo.data.table import Table
from distevo.data.target import TargetScale
from distevo.export import export
from distevo.network.model import Model
from distevo.network.networks import Networks
from distevo.network.units import OFF, PRODUCT, SIGMOID
from tests.export.models import N_EVOLVED, models, raw_rows
from tests.export.reading import assert_formula_is_the_model, by_hand


def errors_of(model, table, **options):
    """In SDs of the target."""
    text = export(model, **options)
    worked = [by_hand(text, row)["y"] for row in raw_rows(table)]
    return np.abs(worked - model.predict(table)) / model.target.scale


def test_the_printed_formula_is_the_model_on_every_training_row():
    errors = [
        assert_formula_is_the_model(export(model), model, table)
        for model, table in models()[:N_EVOLVED]
    ]
    print(f"{len(errors)} formulas: at most {max(errors):.2g}")


def test_with_all_digits_it_is_the_model_far_outside_the_training_range_too():
    for model, table in models()[:N_EVOLVED:3]:
        far, is_numeric = table.values[:, :6].copy(), [levels is None for levels in table.levels]
        widths = np.nanmax(table.values, axis=1) - np.nanmin(table.values, axis=1)
        far[is_numeric] += np.outer(widths[is_numeric], np.geomspace(0.5, 5, 6))
        far = replace(table, values=far)
        assert_formula_is_the_model(export(model, digits=17), model, far)


def regression(hidden, output, kind, scaling):
    values = np.random.default_rng(0).uniform(0.5, 3, (5, 50))
    table = Table(tuple(f"x{n}" for n in range(1, 6)), (None,) * 5, values)
    encoding = fit_encoding(table, np.arange(50), np.ones(50), np.arange(5), scaling)
    arrays = np.array([hidden], float), np.array([[[*output, 0, 0, 0, 0, 0]]], float)
    network = Networks(*arrays, np.full((1, len(hidden)), kind, np.int8), np.zeros((1, 0), np.int8))
    limits, peaks, target = (
        np.full(len(hidden), np.inf),
        np.full(len(hidden), np.nan),
        TargetScale(0.0, 4.0),
    )
    encoding.clip[:] = False
    return Model(table.names, table.levels, encoding, network, limits, peaks, (), target), table


def test_a_power_law_reads_as_one():
    model, _ = regression([[0] * 6], [0, 0], OFF, "product")
    model.network.output[0, 0, 2:] = np.array([2.0003, 0, 0.9998, 0, -0.5001]) / 4
    unshifted = {"origin": np.zeros(5), "offset": np.zeros(5), "scale": np.full(5, 2.0)}
    target = TargetScale(np.log(3.02 / 2**2.5), 4.0, ratio=True)
    model = replace(
        model, encoding=model.encoding._replace(**unshifted), target=target, tolerance=0.01
    )
    text = export(model, target="force")
    assert text.startswith("force = 3.02 * x1^2.00 * x3^1.00 * x5^-0.50\n\nRounded to 3 ")
    assert re.findall(r"(?m)^x\d", text) == ["x1", "x3", "x5"]
    assert r"3.02 \cdot \text{x1}^{2.00} \cdot \text{x3}^{1.00}" in export(model, "latex")


@pytest.mark.parametrize(("kind", "scaling"), [(PRODUCT, "product"), (SIGMOID, "standard")])
def test_large_weights_that_cancel_get_more_digits(kind, scaling):
    twins = [[0.1, 1.23456, 0, 0.54321, 0, 0], [0.1, 1.23478, 0, 0.54309, 0, 0]]
    model, table = regression(twins, [0, 12345.678, -12345.111], kind, scaling)
    assert errors_of(model, table).max() < 0.01 < 0.1 < errors_of(model, table, digits=3).max()


def test_a_clamp_that_can_be_reached_stands_in_the_formula():
    model, _ = regression([[0, 100, 0, 0, 0, 0]], [0, 0.25], PRODUCT, "product")
    assert re.search(r"(?s)^h1 = clip\(.*, 0, 1\.14\d*e26\)\n", export(model))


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


def test_a_column_is_clipped_once_unless_its_inputs_have_different_ranges():
    model, _ = regression([[0, 1, 1, 1, 0, 0]], [0, 1], PRODUCT, "product")
    model.encoding.column[1], model.encoding.log[1], model.encoding.high[1] = 0, False, 9
    model.encoding.clip[:] = True
    text = export(model)
    assert re.match(r"x3 = clip\(x3, 0\.5\d*, 2\.9\d*\)\nh1 = ", text)
    assert len(set(re.findall(r"clip\(x1, \S+ (\S+?)\)", text))) == 2


def test_a_huge_power_is_taken_of_a_ratio():
    model, _ = regression([[0, 300, 0, 0, 0, 0]], [0, 0.25], PRODUCT, "product")
    years = {"low": 1990, "high": 2020, "fill": 2003, "origin": 0, "offset": 0, "scale": 1 / 2000}
    encoding = model.encoding._replace(**{name: np.full(5, 1.0 * x) for name, x in years.items()})
    assert export(replace(model, encoding=encoding)).startswith("h1 = 1.00 * (x1 / 2000)^300.00\n")
