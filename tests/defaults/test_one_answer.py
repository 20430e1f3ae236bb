"""One row gets one answer, from the estimators, the commands, the printed text and every export."""

import pickle
import shutil
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy
from scipy import sparse

import distevo
from distevo import EvoNetClassifier, EvoNetRegressor
from distevo.export import export
from tests.export.reading import by_hand
from tests.export.test_agreement import compiled, in_c, in_onnx, in_python

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

QUICK = {"effort": 0.1, "random_state": 0}


def everywhere(model, frame, folder):
    """A regression's predictions by every route but the text."""
    rows = [
        {
            name: None if cell != cell and frame[name].dtype.kind != "f" else cell
            for name, cell in row.items()
        }
        for row in frame.to_dict("records")
    ]
    model.save(folder / "model.h5")
    frame.assign(unused=0).to_csv(folder / "rows.csv", index=False)
    source, symbols = export(model.model_, "c"), [*map(sympy.Symbol, frame.columns)]
    with warnings.catch_warnings(action="ignore"):
        return {
            "estimator": model.predict(frame),
            "command": distevo.load(folder / "model.h5").predict(folder / "rows.csv")["prediction"],
            "python": in_python(model.model_, rows)[0],
            "c": in_c(compiled([source], folder), "model", source, model.model_, rows)[0],
            "onnx": in_onnx(model.model_, rows)[0],
            "sympy": sympy.lambdify(symbols, model.sympy())(*(frame[n].to_numpy() for n in frame)),
        }


def random_table(seed):
    """Rows of some kind of target, with gaps, and the target's mean."""
    random = np.random.default_rng(seed)
    a, b = random.lognormal(0, random.uniform(0.3, 2), 300), random.normal(size=300)
    kind, has_gap = random.choice(["red", "green", "blue"], 300), random.random(300) < 0.15
    gapped = random.choice(["c", "kind"])
    level = 1 + ((kind == "red") & ~(has_gap & (gapped == "kind"))) + has_gap
    mean, noisy = [
        (a**1.5 * level, lambda m: m * random.gamma(50, 0.02, 300)),
        (3 * b + 2 * level + np.log(a), lambda m: m + random.normal(0, 0.3, 300)),
        (np.exp(1 + b / 2) * level, random.poisson),
        (50 + 5 * np.tanh(b) * level, lambda m: m + random.normal(0, 0.3, 300)),
    ][seed % 4]
    frame = pd.DataFrame(
        {"a": a, "b": b, "c": random.normal(size=300), "kind": kind.astype(object)}
    )
    frame.loc[has_gap, gapped] = np.nan
    return frame, mean, noisy(mean) * 1.0


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(s, marks=pytest.mark.slow) for s in range(4, 24))]
)
def test_units_change_no_error_and_every_route_agrees(seed, tmp_path):
    frame, mean, y = random_table(seed)
    factors = 10 ** np.random.default_rng(seed).uniform(-9, 9, 4)
    scaled, unit = frame.assign(**frame[["a", "b", "c"]] * factors[:3]), factors[3]

    def error(model, rows, unit):
        """In units of the noise."""
        return np.abs(model.predict(rows) / unit - mean).mean() / np.abs(y - mean).mean()

    # Knots are round numbers, so other units are another search. Where two searches differ, more
    # seeds tell their own scatter from an effect of the units.
    errors = []
    for state in range(5):
        plain = EvoNetRegressor(random_state=state).fit(frame, y)
        model = EvoNetRegressor(random_state=state).fit(scaled, y * unit)
        errors.append([error(plain, frame, 1), error(model, scaled, unit)])
        if np.ptp(errors[0]) < 0.15:
            break
    assert np.ptp(np.median(errors, axis=0)) < 0.15
    assert np.median(errors, axis=0).max() < 0.8
    expected = model.predict(scaled)
    for route, found in everywhere(model, scaled, tmp_path).items():
        assert np.asarray(found) == pytest.approx(expected, rel=1e-9), route
    rows = scaled.astype(object).where(scaled.notna(), None).to_dict("records")
    printed = [by_hand(model.formula(), row)["y"] for row in rows]
    crosses_zero = expected.min() <= 0 <= expected.max()
    assert printed == pytest.approx(expected, rel=0.01, abs=0.01 * crosses_zero * (y * unit).std())


SPELLINGS = {
    "yes": ["Yes", " YES ", "yes.", "\u00a0yes\t", "\uff59es"],
    "Café au lait": ["CAFÉ  AU LAIT", "cafe\u0301 au lait"],
    "Straße": ["STRASSE", "straße"],
    "Ελλάδα": ["ΕΛΛΆΔΑ"],
    "it's": ["It\u2019s"],
    "00420": ["420", "420.0"],
    "True": ["1", "1.0", "TRUE", "true"],
    "False": ["0", "false "],
    "AA": [" AA"],
    "aa": ["aa "],
    None: ["", " ", "?", " NA", "#DIV/0!"],
    "new": ["Aa", "yess", "4200", "2"],
}


def test_a_category_is_one_in_every_spelling(tmp_path):
    known = [level for level in SPELLINGS if level != "new"]
    training = pd.DataFrame({"word": pd.Series(known * 30, dtype=object)})
    model = EvoNetRegressor(effort=0.5, random_state=0).fit(training, [*range(len(known))] * 30)
    usual = [level for level, others in SPELLINGS.items() for _ in others]
    others = pd.DataFrame(
        {"word": [word for each in SPELLINGS.values() for word in each]}, dtype=object
    )
    with pytest.warns(UserWarning, match="'word': 'new' did not occur in training"):
        expected = model.predict(pd.DataFrame({"word": usual}, dtype=object))
    assert len(set(expected.round(1))) >= len(known)
    for route, found in everywhere(model, others, tmp_path).items():
        assert np.asarray(found) == pytest.approx(expected), route


@pytest.mark.parametrize("cells", [["yes", None], [1.0, np.nan], ["a", "b", None]])
@pytest.mark.parametrize("settings", [QUICK, {"method": "tseafs", "gen": 20, "random_state": 0}])
def test_that_a_cell_is_missing_is_information(cells, settings):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.normal(size=120), "box": cells * (120 // len(cells))})
    if settings is not QUICK and len(cells) == 3:
        frame["box"] = frame["box"].replace("b", "a")
    model = EvoNetClassifier(**settings).fit(frame, is_blank := frame["box"].isna())
    assert (model.predict(frame) == is_blank).all()


def test_the_formula_says_that_a_number_is_missing():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"income": random.normal(50, 9, 200)}).mask(random.random((200, 1)) < 0.3)
    model = EvoNetRegressor(**QUICK).fit(frame, frame["income"].fillna(-30))
    assert "* [income is missing]" in model.formula()
    assert model.predict(pd.DataFrame({"income": [np.nan, 50]})) == pytest.approx(
        [-30, 50], abs=0.1
    )


@pytest.fixture(scope="module")
def members():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=200),
            "member": random.random(200) < 0.5,
            "zone": pd.Categorical(random.choice(["1", "2", "3"], 200)),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 900, 200), "D"),
        }
    )
    y = frame["size"] + 5 * frame["member"] - 3 * (frame["zone"] == "2") + frame["joined"].dt.year
    return frame, y.to_numpy(), EvoNetRegressor(**QUICK).fit(frame, y.to_numpy())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_frames_keep_their_names_and_types(members, convert):
    frame, y, expected = members
    model = EvoNetRegressor(**QUICK).fit(convert(frame), y)
    assert model.formula() == expected.formula()
    assert model.feature_names_in_.tolist() == list(frame)
    assert np.array_equal(model.predict(convert(frame.iloc[:, ::-1])), expected.predict(frame))


def test_types_and_the_order_of_columns_may_change(members):
    frame, _, model = members
    for other in (
        frame.astype({"member": int, "zone": float}),
        frame.astype({"member": str}),
        frame.iloc[:, [2, 0, 3, 1]],
    ):
        assert np.array_equal(model.predict(other), model.predict(frame))


def test_columns_that_are_labelled_by_numbers_are_matched_by_label():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)))
    model = EvoNetRegressor(**QUICK).fit(frame, 5 * frame[0])
    assert np.array_equal(model.predict(frame[[1, 0]]), model.predict(frame))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_one(form):
    X = (np.random.default_rng(0).random((100, 6)) < 0.3) * 1.0
    dense, model = (EvoNetRegressor(**QUICK).fit(each, X @ np.arange(6)) for each in (X, form(X)))
    assert np.array_equal(model.predict(form(X)), dense.predict(X))


def test_numpy_numbers_are_settings(members):
    frame, y, _ = members
    settings = {"gen": np.int64(3), "population": np.int32(20), "n_jobs": np.int64(1)}
    model = EvoNetRegressor(
        "edd", vary={"neu": np.arange(1, 3)}, random_state=np.uint8(3), **settings
    )
    assert model.fit(frame, y).seed_ == 3


def test_a_pickle_from_another_version_warns(members, monkeypatch):
    frame, _, model = members
    pickled = pickle.dumps(model)
    with warnings.catch_warnings(action="error"):
        pickle.loads(pickled)
    monkeypatch.setattr(distevo, "__version__", "9.0")
    with pytest.warns(UserWarning, match=r"pickled by distevo 0\.\d.*this is 9\.0"):
        assert np.array_equal(pickle.loads(pickled).predict(frame), model.predict(frame))
