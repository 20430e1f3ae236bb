"""Every exact export gives what `predict` gives. Run with -s to see the worst differences."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pytest
import sympy

from distevo.export import export, to_sympy
from distevo.export.symbolic import Category
from tests.export.models import models, random_model, raw_rows, trying_rows

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def assert_agreement(name, results, bound=1e-9, cases=None):
    """`results(number, model, rows)` gives predictions, and for classes the labels too."""
    worst = 0
    for number, (model, table) in enumerate(cases or models()):
        table = trying_rows(table, number)
        expected = model.predict(table)
        values, labels = results(number, model, raw_rows(table))
        # A regression's values have any size, so its bound is relative above 1.
        error = np.max(np.abs(values - expected) / np.maximum(1, np.abs(expected)))
        assert error <= bound, number
        if model.classes and labels is not None:
            chosen = expected[np.arange(len(expected)), [*map(model.classes.index, labels)]]
            assert chosen == pytest.approx(expected.max(axis=1))
        worst = max(worst, error)
    print(f"{name}: at most {worst:.1e}")


def module_of(model, **options):
    namespace = {}
    exec(export(model, "python", **options), namespace)
    return namespace


def in_python(model, rows, **options):
    module = module_of(model, **options)
    rows = [{name: row[name] for name in module["COLUMNS"]} for row in rows]
    predictions = [module["predict"](row) for row in rows]
    if model.classes:
        return np.array([module["predict_proba"](row) for row in rows]), predictions
    return np.array(predictions), None


def compiled(sources, folder):
    (folder / "models.c").write_text("".join(sources), encoding="ascii")
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC models.c -o models.so -lm"
    subprocess.run(["gcc", *flags.split()], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "models.so"))


def in_c(library, prefix, source, model, rows):
    declared = re.findall(r'(double |char \*)(in_\w+); /\* "(.*)" \*/', source)
    kinds = [ctypes.c_double if kind == "double " else ctypes.c_char_p for kind, _, _ in declared]
    names = [
        name.encode().decode("unicode_escape").encode("latin1").decode() for *_, name in declared
    ]
    fields = [(field, kind) for (_, field, _), kind in zip(declared, kinds, strict=True)]
    row_type = type("Row", (ctypes.Structure,), {"_fields_": fields})
    cells = ([row[name] for name in names] for row in rows)
    structs = [row_type(*(c.encode() if isinstance(c, str) else c for c in row)) for row in cells]
    predict = library[f"{prefix}_predict"]
    predict.restype = ctypes.c_char_p if model.classes else ctypes.c_double
    predictions = [predict(ctypes.byref(struct)) for struct in structs]
    if not model.classes:
        return np.array(predictions), None
    probabilities = np.empty((len(rows), len(model.classes)))
    for struct, row in zip(structs, probabilities, strict=True):
        library[f"{prefix}_predict_proba"](ctypes.byref(struct), np.ctypeslib.as_ctypes(row))
    return probabilities, [label.decode() for label in predictions]


def in_onnx(model, rows, **options):
    content = export(model, "onnx", **options)
    onnx.checker.check_model(content, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
    feed = {
        each.name: np.array([row[each.name] or "" for row in rows], object)
        if each.type == "tensor(string)"
        else np.array([row[each.name] for row in rows])
        for each in session.get_inputs()
    }
    results = session.run(None, feed)
    return results[-1], results[0]


def test_python():
    assert_agreement("Python", lambda _, model, rows: in_python(model, rows))


@needs_gcc
def test_c(tmp_path):
    sources = [export(model, "c", prefix=f"m{n}") for n, (model, _) in enumerate(models())]
    assert {found for s in sources for found in re.findall("#include.*", s)} == {
        "#include <math.h>"
    }
    library = compiled(sources, tmp_path)
    assert_agreement("C", lambda n, model, rows: in_c(library, f"m{n}", sources[n], model, rows))


def test_onnx():
    assert_agreement("ONNX", lambda _, model, rows: in_onnx(model, rows), bound=1e-5)


def _listed(model):
    exported = to_sympy(model)
    return sympy.Tuple(*map(exported.get, model.classes)) if model.classes else exported


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.slow)])
def test_sympy_through_lambdify(step):
    def results(_, model, rows):
        # Even with `dummify`, SymPy would let a symbol called exp hide the function.
        dummies = {sympy.Symbol(name): sympy.Dummy() for name in model.columns}
        exported = _listed(model).xreplace(dummies)
        function = sympy.lambdify([*dummies.values()], exported, "numpy", docstring_limit=0)
        return np.array([function(*row.values()) for row in rows], float), None

    assert_agreement("SymPy, lambdify", results, cases=models()[::step])


@pytest.mark.parametrize("step", [33, pytest.param(1, marks=pytest.mark.slow)])
def test_sympy_through_substitution(step):
    def symbolic(cell):
        if isinstance(cell, str):
            return Category(cell)
        return sympy.nan if cell is None else sympy.Float(cell)

    def results(_, model, rows):
        # In float64: with exponents of 1e8, SymPy's longer numbers show `predict`'s own rounding.
        exported = _listed(model)
        exported = exported.xreplace({x: symbolic(float(x)) for x in exported.atoms(sympy.Float)})
        cells = ({sympy.Symbol(name): symbolic(c) for name, c in row.items()} for row in rows)
        return np.array([exported.xreplace(row) for row in cells], float), None

    assert_agreement("SymPy, substitution", results, cases=models()[::step])


def test_sympy_has_the_same_slopes_with_and_without_guards():
    model, table = next(pair for pair in models() if pair[0].target and pair[0].n_connections > 5)
    row = {
        sympy.Symbol(k): Category(v) if isinstance(v, str) else v
        for k, v in raw_rows(table)[3].items()
    }
    guarded, plain = to_sympy(model), to_sympy(model, guards=False)
    assert not {type(f).__name__ for f in plain.atoms(sympy.Function)} & {
        "Clip",
        "ClipOutside",
        "Fill",
    }
    numeric = [symbol for symbol in plain.free_symbols if isinstance(row[symbol], float)]
    first, second = ([float(f.diff(x).subs(row)) for x in numeric] for f in (guarded, plain))
    assert first == pytest.approx(second, rel=1e-4)
    assert any(first)


def full_model():
    """A classifier that reads every column."""
    model, table = next(pair for pair in map(random_model, range(99)) if pair[0].classes)
    model.network.output[:] = np.linspace(0.1, 0.5, model.network.output.shape[2])
    model.network.kinds[:] = 0
    return model, table


@needs_gcc
def test_the_users_marks_are_missing_values(tmp_path):
    model, table = full_model()
    expected = model.predict(trying_rows(table))[-1:]
    row = {
        name: "-" if levels else -999.0
        for name, levels in zip(table.names, table.levels, strict=True)
    }
    missing = ["-999", "-"]
    source = export(model, "c", missing=missing)
    for values, _ in (
        in_python(model, [row], missing=missing),
        in_onnx(model, [row], missing=missing),
        in_c(compiled([source], tmp_path), "model", source, model, [row]),
    ):
        assert values == pytest.approx(expected, abs=1e-12)


def test_python_reads_the_text_of_a_csv_row():
    model, table = full_model()
    predict_proba, row = module_of(model)["predict_proba"], raw_rows(table)[0]
    assert predict_proba({name: f" {cell} " for name, cell in row.items()}) == predict_proba(row)
    for mark in ("", "?", "NA", np.nan):
        assert predict_proba(dict.fromkeys(row, mark)) == predict_proba(dict.fromkeys(row))
    with pytest.raises(ValueError, match="'tall' is not a number"):
        predict_proba(row | {table.names[0]: "tall"})
    with pytest.raises(KeyError):
        predict_proba({})


def test_python_takes_a_sum_of_thousands_of_terms():
    model, table = full_model()
    n_units = 4000
    network = model.network._replace(
        hidden=np.zeros((1, n_units, model.network.hidden.shape[2])),
        output=np.full((1, len(model.classes) - 1, n_units + model.network.hidden.shape[2]), 1e-4),
        kinds=np.ones((1, n_units), np.int8),
    )
    wide = replace(model, network=network, limits=np.full(n_units, np.inf), peaks=np.ones(n_units))
    assert in_python(wide, raw_rows(table)[:2])[0] == pytest.approx(wide.predict(table)[:2])
