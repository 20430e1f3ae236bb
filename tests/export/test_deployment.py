"""SQL in three databases, and the workbook in LibreOffice. With -s, it prints the worst gaps."""

import io
import sqlite3
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from distevo import EvoNetClassifier, InputError
from distevo.cli import app
from distevo.data.categories import match_words
from distevo.data.encoding import ABOVE, PLAIN, POWER, fit_encoding
from distevo.data.spelling import BLANKS, NA_WORDS, tidy
from distevo.data.table import Table
from distevo.data.target import TargetScale
from distevo.export import export
from distevo.export.description import describe
from distevo.network.model import Model
from distevo.network.networks import empty_networks
from tests.export import engines
from tests.export.engines import needs_libreoffice, recalculated
from tests.export.models import models, raw_rows, sum_of, trying_rows
from tests.export.test_agreement import assert_agreement

slow = pytest.mark.slow


@pytest.fixture(scope="module", params=["sqlite", "duckdb", pytest.param("postgresql", marks=slow)])
def database(request):
    with getattr(engines, request.param)() as execute:
        yield request.param, execute


def split(model, rows):
    """A result's numbers, and its labels."""
    if not model.classes:
        return np.array([row[0] for row in rows], float), None
    return np.array([row[1:] for row in rows], float), [row[0] for row in rows]


def in_sql(execute, model, rows, types=None, **options):
    kinds = ("DOUBLE PRECISION" if levels is None else "TEXT" for levels in model.levels)
    types = dict(zip(model.columns, kinds, strict=True)) | (types or {})
    cells = [[row[name] for name in types] for row in rows]
    return split(model, execute(export(model, "sql", **options), types, cells)[1])


def in_workbooks(folder, cases, **options):
    """For each pair of a model and rows."""
    books = [(export(model, "xlsx", rows=len(rows), **options), rows) for model, rows in cases]
    for (model, _), (_, *rows) in zip(cases, recalculated(folder, books), strict=True):
        first = len(describe(model).columns)
        yield split(model, [row[first : first + 1 + len(model.classes)] for row in rows])


@pytest.mark.parametrize("step", [29, pytest.param(1, marks=slow)])
def test_sql(database, step):
    name, execute = database
    assert_agreement(name, lambda _, m, rows: in_sql(execute, m, rows), cases=models()[::step])


def linear_model(table, classes=()):
    """Every number and category of `table` has a weight of its own."""
    rows = np.arange(table.n_rows)
    encoding = fit_encoding(table, rows, rows + 1.0, np.arange(len(table.names)), "standard")
    network = empty_networks(1, len(encoding.column), 0, max(1, len(classes) - 1), skips=True)
    network = network.astype(np.float64)
    network.output[:] = np.random.default_rng(0).normal(size=network.output.shape)
    none, target = np.zeros(0), None if classes else TargetScale(0.0, 1.0)
    return Model(table.names, table.levels, encoding, network, none, none, classes, target)


class Case(NamedTuple):
    model: Model
    rows: list[dict]
    table: Table
    """The rows as `predict` reads them."""
    types: dict[str, str] | None = None

    def check(self, values, labels):
        expected = self.model.predict(self.table)
        assert values == pytest.approx(expected, rel=1e-9, abs=1e-12), self.rows
        assert not labels or labels == [self.model.classes[k] for k in expected.argmax(axis=1)]


def category_case(levels, cells, kind="TEXT"):
    table = Table(("c",), (levels,), np.array([[*range(len(levels)), np.nan]]))
    words = ["" if cell is None else tidy(str(cell)) for cell in cells]
    read = replace(table, values=np.array([match_words(words, levels, BLANKS | NA_WORDS)]))
    return Case(linear_model(table), [{"c": cell} for cell in cells], read, {"c": kind})


def number_case(cells, values, kind, ends=(0, 7)):
    table = Table(("n",), (None,), np.array([[*ends, np.nan]]))
    read = replace(table, values=np.array([values], float))
    return Case(linear_model(table), [{"n": cell} for cell in cells], read, {"n": kind})


HOSTILE = (
    *("'); DROP TABLE data; --", '" FROM data; --', "=1+1", '")&1/0&("', "@SUM(1)", "a\\", "*"),
    *("%s ?1 :x $1", "<r><t>&</t></r>", "prediction", "x1", "\u00e9" * 40, "\u00e9" * 40 + "s"),
)


def hostile_case():
    """As columns, categories and classes."""
    names, levels = HOSTILE[:-1], (*HOSTILE, "long " * 80 + "end")
    values = np.random.default_rng(0).integers(len(levels), size=(len(names), 30)) * 1.0
    table = Table(names, (levels, None) * (len(names) // 2), values)
    return Case(linear_model(table, (*HOSTILE, "X1")), raw_rows(table), table)


def extreme_cases():
    """Where a database would stop at an overflow, an underflow or a division by zero."""
    sizes = [0, 1e-300, 1e-160, 1e-60, 3, 1e60, 1e99, 1e300]
    pairs = np.array([(a, b, 1) for a in sizes for b in {*sizes, *np.negative(sizes) + 0.0}])
    for term in (
        [("v", POWER, -1)],
        [("age", POWER, 3), ("v", POWER, 2)],
        [("age", POWER, -0.5), ("v", PLAIN, 0)],
        [("age", ABOVE, 0), ("v", POWER, 3)],
    ):
        model, table = sum_of(term)
        for each in (model, replace(model, classes=("a", "b"), target=None)):
            rows = replace(table, values=pairs.T.copy())
            yield Case(each, raw_rows(rows), rows)


def many_classes(count):
    table = Table(("a", "b"), (None, None), np.array([[0, 1, 900, np.nan], [1, 0, -900, 2]]))
    model = linear_model(table, tuple(f"class {number}" for number in range(count)))
    model.network.output[:] *= 300
    return Case(model, raw_rows(table), table)


def special_cases():
    levels = ("yes", "Café au lait", "Straße", "Ελλάδα", "Москва", "it's", "00420", "A1", "1.5")
    levels += ("True", "False", "AA", "aa", "na", "NULL", "서울", "10", "a*")
    cells = [
        *levels,
        *(
            "Yes",
            " YES ",
            "yes.",
            "\u00a0yes\t",
            "yes\r\n",
            "\ufeffyes",
            "CAFÉ   AU LAIT",
            "STRASSE",
        ),
        *(
            "cafe\u0301 au lait",
            "ΕΛΛΆΔΑ",
            "Москва".upper(),
            "It\u2019s",
            "420",
            "420.",
            "0420.000",
            "1",
        ),
        *("1.0", "TRUE", "true.", "0", "0.00", "00", "false ", " AA", "aa ", "Na", "a1.0", "10,0"),
        *(None, "", " ", "?", " NA", "#DIV/0!", "null"),
        *("Aa", "yess", "4200", "42", "2", ".", "0yes", "1.50", "100", "ab", "caféaulait", "#1"),
    ]
    yield category_case(levels, cells)
    yield category_case(("False", "True"), [True, False, None], "BOOLEAN")
    yield category_case(("1", "02", "10"), [1, 2, 10, 100, None], "INTEGER")
    yield category_case(("1", "2.5", "10"), [1.0, 2.5, 10.0, 0.0], "DOUBLE PRECISION")
    yield category_case(("1", "2", "10"), [1, 2, 10, 3], "DECIMAL(9, 4)")
    yield number_case([1, 5, None, 2**31 - 1], [1, 5, np.nan, 2**31 - 1], "INTEGER")
    yield number_case([True, False, None], [1, 0, np.nan], "BOOLEAN", ends=(0, 1))
    texts = [" 2.5 ", "-1e-3", "TRUE", "", "?", "NA", "none", "#N/A"]
    yield number_case(texts, [2.5, -1e-3, 1, *[np.nan] * 5], "TEXT")
    yield hostile_case()
    yield many_classes(300)
    yield from extreme_cases()


def marked_case():
    table = Table(("n", "c"), (None, ("a", "b")), np.array([[1, 2, np.nan], [0, 1, np.nan]]))
    rows = [{"n": -999.0, "c": "-"}, {"n": 1.0, "c": "NA"}]
    return Case(
        linear_model(table), rows, replace(table, values=np.array([[np.nan, 1], [np.nan, -1]]))
    )


def test_sql_on_spellings_types_names_and_extremes(database):
    _, execute = database
    for case in special_cases():
        case.check(*in_sql(execute, case.model, case.rows, case.types))
    case = marked_case()
    case.check(*in_sql(execute, case.model, case.rows, missing=["-999", "-"]))


@slow
@needs_libreoffice
def test_workbook(tmp_path):
    chosen, special = models()[::7], list(special_cases())
    cases = [(model, raw_rows(trying_rows(table, n))) for n, (model, table) in enumerate(chosen)]
    found = list(in_workbooks(tmp_path, cases + [case[:2] for case in special]))
    assert_agreement("LibreOffice", lambda number, *_: found[number], cases=chosen)
    for case, results in zip(special, found[len(chosen) :], strict=True):
        case.check(*results)


@slow
@needs_libreoffice
def test_a_workbook_knows_the_users_marks_and_shows_an_error_for_other_text(tmp_path):
    model, rows, table, _ = marked_case()
    content = export(model, "xlsx", missing=["-999", "-"], rows=3)
    ((_, *found),) = recalculated(tmp_path, [(content, [*rows, {"n": "tall", "c": "a"}])])
    assert [row[2] for row in found] == [*map(pytest.approx, model.predict(table)), "#VALUE!"]


@pytest.mark.parametrize("cell", ["tall", "12 kg", "2020-01-31"])
def test_text_that_is_no_number_gets_no_prediction(database, cell):
    name, execute = database
    model, rows, _, types = number_case([cell], [0], "TEXT")
    if name == "sqlite":
        assert execute(export(model, "sql"), types, [[cell]])[1] == [(None,)]
    else:
        with pytest.raises(Exception, match=cell):
            in_sql(execute, model, rows, types)


def test_a_column_that_the_table_lacks_is_an_error(database):
    model = number_case([], [], "").model
    with pytest.raises(Exception, match=r"source\.n|named \"n\""):
        database[1](export(model, "sql"), {"other": "INTEGER"}, [[1]])


@pytest.mark.parametrize(
    ("option", "table"), [("step1", "step1"), ('a"; --', 'a"; --'), ('"a.b"', "a.b"), ("{}.t", "t")]
)
def test_the_table_is_named_and_its_keys_are_passed_on(database, option, table):
    name, execute = database
    model = replace(many_classes(3).model, classes=("Prediction", "id", "ID"))
    option = option.format("public" if name == "postgresql" else "main")
    query = export(model, "sql", table=option, keep=["key's", "a"])
    types = {"b": "INTEGER", "a": "INTEGER", "key's": "TEXT"}
    names, rows = execute(f"SELECT * FROM ({query}) AS scored", types, [[1, 2, "k"]], table)
    assert names == ["key's", "a", "prediction", "Prediction_2", "id", "ID_2"]
    assert rows[0][:2] == ("k", 2)


def test_a_workbook_holds_the_users_words_only_as_text():
    model = hostile_case().model
    book = openpyxl.load_workbook(io.BytesIO(content := export(model, "xlsx", rows=1)))
    headings, cells = book["data"].rows
    assert [cell.value for cell in headings[: len(model.columns)]] == list(model.columns)
    others = [cell for name in ("formula", "words") for row in book[name].rows for cell in row]
    assert {cell.data_type for cell in (*headings, *others)} <= {"s", "n"}
    formulas = " ".join(cell.value for cell in cells if cell.data_type == "f")
    assert not [word for word in HOSTILE if len(word) > 2 and word in formulas]
    assert export(model, "xlsx", rows=1) == content


def test_what_a_format_cannot_hold_is_refused():
    with pytest.raises(InputError, match=r"4,0\d\d columns in SQL, over the limit of 1,600"):
        export(many_classes(1000).model, "sql")
    model, _ = sum_of([("age", PLAIN, 0)], [("v", PLAIN, 0)])
    for columns, message in ((("V", "v", "s"), "'V' and 'v' for one"), (("", "v", "s"), "a name")):
        with pytest.raises(InputError, match=message):
            export(replace(model, columns=columns), "sql")
    with pytest.raises(InputError, match="no name of a table"):
        export(model, "sql", table="a..b")
    with pytest.raises(InputError, match="a whole number from 1 to"):
        export(model, "xlsx", rows=10**6)
    values = np.random.default_rng(0).normal(size=(4200, 3))
    wide = linear_model(Table(tuple(map(str, range(4200))), (None,) * 4200, values))
    with pytest.raises(InputError, match="columns in a workbook, over the limit of 16,384"):
        export(wide, "xlsx")


def test_the_command_writes_what_the_estimator_gives(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.normal(50, 9, 200), "smokes": random.random(200) < 0.5})
    is_ill = frame["age"] + 20 * frame["smokes"] + random.normal(0, 5, 200) > 60
    estimator = EvoNetClassifier(effort=0.01, random_state=0).fit(frame, is_ill)
    estimator.save(results := tmp_path / "model.h5")
    query, book = tmp_path / "query.sql", tmp_path / "book.xlsx"
    for flags in (f"sql --table people --keep age -o {query}", f"xlsx --rows 2 -o {book}"):
        assert CliRunner().invoke(app, f"export {results} --format {flags}").exit_code == 0
    assert book.read_bytes() == estimator.export("xlsx", rows=2)
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("people", connection)
        found = pd.read_sql(query.read_text(encoding="utf-8"), connection)
    assert list(found) == ["age", "prediction", "False", "True"]
    assert found[["False", "True"]].to_numpy() == pytest.approx(estimator.predict_proba(frame))
