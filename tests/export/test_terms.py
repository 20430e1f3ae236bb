"""Hinges, steps, powers and their products. `test_agreement` has them in the exact exports."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy

import distevo
from distevo import EvoNetRegressor
from distevo.data.encoding import ABOVE, BELOW, CENTRED, PLAIN, POWER, SLOPES, STEP
from distevo.data.table import Table
from distevo.export import export, to_sympy
from distevo.export.description import describe
from tests.export.models import N_WITH_TERMS, raw_rows, sum_of, term_model, trying_rows
from tests.export.reading import as_text, assert_formula_is_the_model, by_hand
from tests.export.test_agreement import compiled, in_c, in_onnx, in_python, needs_gcc


@pytest.fixture(scope="module")
def term_models():
    return [*map(term_model, range(N_WITH_TERMS))]


def test_the_random_models_have_every_shape_alone_and_in_a_product(term_models):
    found = {
        (entry.shape, entry.times, entry.clip)
        for model, _ in term_models
        for entry in describe(model).inputs
    }
    kinds = [(shape, False) for shape in range(6)] + [(shape, True) for shape in SLOPES]
    assert found == {(shape, times, clip) for shape, clip in kinds for times in (False, True)}


def test_the_printed_formula_is_the_model_on_every_training_row(term_models):
    errors = [assert_formula_is_the_model(export(m), m, table) for m, table in term_models]
    print(f"{len(errors)} formulas with terms: at most {max(errors):.2g}")


def test_with_all_digits_it_is_the_model_on_odd_rows_too(term_models):
    for number, (model, table) in enumerate(term_models):
        rows = trying_rows(table, number)
        # The formula does not mention the bounds that only prevent an overflow.
        sizes = np.abs(rows.values)
        rows.values[(sizes == 1e200) | (sizes == 1e-200)] = -1
        if not model.classes:
            rows = replace(rows, values=rows.values[:, model.predict(rows) < 1e300])
        assert_formula_is_the_model(export(model, digits=17), model, rows)


def test_the_latex_says_what_the_text_says(term_models):
    for model, _ in term_models:
        levels = tuple(each and tuple("pqrs"[: len(each)]) for each in model.levels)
        classes = tuple("uvw"[: len(model.classes)])
        plain = replace(model, columns=tuple("abcdegk"), levels=levels, classes=classes)
        equations = re.sub(r"\n +", " ", export(plain).partition("\n\n")[0])
        assert as_text(export(plain, "latex")) == equations


@pytest.mark.parametrize(
    ("term", "printed"),
    [
        ([("age", ABOVE, 40)], "2.00 * max(age - 40, 0)"),
        ([("v", BELOW, -1.5)], "2.00 * max(-1.5 - v, 0)"),
        ([("age", STEP, 40), ("sex", PLAIN, 0)], '2.00 * (age > 40) * [sex = "F"]'),
        ([("age", ABOVE, 40, 25, 70)], "2.00 * clip(age - 40, 0, 30)"),
        ([("age", ABOVE, 15, 25, 70)], "2.00 * clip(age - 15, 10, 55)"),
        ([("age", BELOW, 75, 25, 70)], "2.00 * clip(75 - age, 5, 50)"),
        ([("age", CENTRED, 40), ("v", CENTRED, 0)], "2.00 * (age - 40) * v"),
        (
            [("age", CENTRED, 40, 25, 70), ("v", CENTRED, -1)],
            "2.00 * clip(age - 40, -15, 30) * (v + 1)",
        ),
        ([("age", POWER, -0.5), ("v", POWER, 2)], "2.00 * v^2 / sqrt(age)"),
        ([("age", POWER, -1)], "2.00 / age"),
        ([("age", POWER, 2 / 3), ("v", POWER, 1)], "2.00 * age^(2/3) * v"),
        ([("age", POWER, 1.2345)], "2.00 * age^1.2345"),
    ],
)
def test_a_term_reads_as_a_person_would_write_it(term, printed):
    model, table = sum_of(term)
    text = export(model)
    assert text.startswith(f"y = {printed}\n")
    assert_formula_is_the_model(text, model, table)


def test_where_a_hinge_levels_off_is_not_called_the_training_range():
    hinge = [("age", ABOVE, 40, 25, 70), ("v", STEP, 0)]
    assert re.search(r"(?m)^age +50$", export(sum_of(hinge)[0]))
    assert re.search(r"(?m)^age +20 +80 +50$", export(sum_of(hinge, [("age", STEP, 30)])[0]))


def test_a_fill_is_not_rounded_across_a_knot():
    model, _ = sum_of([("age", STEP, 50)])
    model.encoding.fill[:] = 50.0001
    assert by_hand(export(model), {"age": None})["y"] == 2


def test_a_law_keeps_its_ceiling():
    model, table = sum_of([("v", POWER, 2)])
    model = replace(model, target=model.target._replace(low=0.0, high=1.0))
    assert_formula_is_the_model(export(model), model, table)


def test_sympy_keeps_a_hinges_ends_without_the_guards_and_has_its_slopes():
    model, table = sum_of([("age", ABOVE, 40, 25, 70), ("v", STEP, 0)])
    (age, v), (ages, vs, _) = sympy.symbols("age v"), table.values
    plain = to_sympy(model, guards=False)
    values, slopes = sympy.lambdify([age, v], [plain, plain.diff(v)], "numpy")(ages, vs)
    assert values == pytest.approx(model.predict(table))
    assert slopes == 0
    assert [float(plain.diff(age).subs({age: x, v: 1})) for x in (30, 50, 75)] == [0, 2, 0]


def assert_exports_agree(model, table, folder):
    rows, source = raw_rows(table), export(model, "c")
    for values, _ in (
        in_python(model, rows),
        in_onnx(model, rows),
        in_c(compiled([source], folder), "model", source, model, rows),
    ):
        assert values == pytest.approx(model.predict(table), rel=1e-9)


@needs_gcc
@pytest.mark.parametrize("exponent", [-1, -2])
def test_a_divisor_of_both_signs_may_be_zero(exponent, tmp_path):
    model, table = sum_of([("v", POWER, exponent)])
    assert model.encoding.fill[0] == 0
    assert_formula_is_the_model(export(model), model, table)
    assert "A negative divisor is held within its range" in export(model)
    table.values[1, :5] = 0, -0.0, -50, 1e-200, np.nan
    assert_exports_agree(model, table, tmp_path)


def assert_fit_is_exported(estimator, frame, folder):
    estimator.save(folder / "model.h5")
    model = distevo.load(folder / "model.h5").model()
    table = Table(model.columns, model.levels, frame[list(model.columns)].to_numpy().T.copy())
    assert model.predict(table) == pytest.approx(estimator.predict(frame))
    assert_formula_is_the_model(estimator.formula(), model, table)
    assert_exports_agree(model, table, folder)
    function = sympy.lambdify(sympy.symbols(model.columns), estimator.sympy(), "numpy")
    assert function(*table.values) == pytest.approx(model.predict(table))


@needs_gcc
def test_a_fitted_law(tmp_path):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"m": random.uniform(1, 5, 300), "v": random.uniform(-3, 3, 300)})
    energy = frame["m"] * frame["v"] ** 2 / 2 * random.normal(1, 0.01, 300)
    estimator = EvoNetRegressor(effort=0.1, random_state=0).fit(frame, energy)
    assert re.match(r"\w+ = 0\.(499|50[01])\d* \* m \* v\^2\n", estimator.formula())
    far = pd.DataFrame({"m": [0.1, 20, 50, np.nan], "v": [-30, 12, -4, 5]})
    assert estimator.predict(far[:3]) == pytest.approx([45, 1440, 400], rel=0.01)
    assert_fit_is_exported(estimator, far, tmp_path)


@needs_gcc
def test_a_fitted_threshold(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.integers(18, 80, 600), "bmi": random.normal(27, 4, 600)})
    cost = 10 + 8 * (frame["age"] > 50) + 0.2 * frame["bmi"] + random.normal(0, 0.5, 600)
    estimator = EvoNetRegressor(effort=0.1, random_state=0).fit(frame, cost)
    assert "(age > 50)" in estimator.formula()
    odd = pd.DataFrame({"age": [5, 50, 50.01, 110, np.nan], "bmi": [12, 25, np.nan, 60, 30]})
    assert_fit_is_exported(estimator, odd, tmp_path)
