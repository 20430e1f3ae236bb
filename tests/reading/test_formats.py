"""ARFF, KEEL, workbooks, Parquet, named sources and the public sample files."""

import csv
from urllib.error import URLError

import openpyxl
import pandas as pd
import pytest
import sklearn.datasets
from sklearn.utils import Bunch

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_dataset
from distevo.reading.schema import infer_schema
from tests.reading.tables import CELLS, CLEAN, LABELS, cells, labels

ARFF = r"""% it's a comment
@RELATION 'a test'
@attribute 'pay %' NUMERIC  % so is this
@attribute region {NA, 'south, far', "it's", 'a \'b\''}
@attribute	class{0,1}
@DATA
1.5,NA,0
?, 'south, far' ,1,
{0 2, 1 'south, far', 2 1}
{}
{1 ?}
3	"it's"	1
4,'a \'b\'',0
"""
KEEL = """@relation fold
@attribute a real[0.0, 9.0]
@attribute spare integer [0, 9]
@attribute kind {x, y, z}
@attribute b {p, q}
@inputs A, b
@outputs kind
@data
"""
FRAME = pd.DataFrame(CELLS | {"class": LABELS})


def test_arff_dense_and_sparse_rows(read):
    data = read(ARFF)
    assert cells(data.features) == {
        "pay %": [1.5, None, 2, 0, 0, 3, 4],
        "region": ["NA", "south, far", "south, far", "NA", None, "it's", "a 'b'"],
    }
    assert labels(data) == list("0110010")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,NA", "expected 3 values"),
        ("1,NA,0,{2}", "remove row weights"),
        ("1,north,0", "'north' is not among the declared values"),
        ("1,NA,2", "'2' is not among the declared values"),
        ("one,NA,0", "'one' is not a plain number"),
        ("1,'south,0", "quote"),
        ("{3 1}", "indexes from 0 to 2"),
        ("{0 1}, {5}", "no weight"),
    ],
)
def test_a_malformed_arff_row_is_reported_with_its_line(read, row, message):
    with pytest.raises(InputError, match=f"line 14.*{message}"):
        read(ARFF + row)


def test_an_unknown_attribute_type_is_reported(read):
    with pytest.raises(InputError, match="line 3: cannot read"):
        read(ARFF.replace("NUMERIC", "relational"))


def test_a_keel_fold_finds_its_test_file(write):
    train = write(KEEL + "1.0, 1, x, p\n<null>, 2, y, q\n", "set-10-1tra.dat")
    write(KEEL + "3.0, 3, z, <null>\n4, 4, x, q\n", "set-10-1tst.dat")
    data = read_dataset(train, ReadOptions())
    assert cells(data.features) == {"a": [1, None, 3, 4], "b": ["p", "q", None, "q"]}
    assert (labels(data), data.n_given_test) == (["x", "y", "z", "x"], 2)
    assert data.ignored == {"spare": "not an input"}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def test_a_workbook_with_notes_a_title_and_a_margin(tmp_path):
    rows = [[*CELLS, "class"], *zip(*CELLS.values(), LABELS, strict=True)]
    table = [[], [None, "Schema"], [], *([None, *row] for row in rows)]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=table)
    for options in (ReadOptions(), ReadOptions(decimal=",")):
        data = read_dataset(path, options)
        assert (cells(data.features), labels(data)) == (CELLS, LABELS)

    path = workbook(path, good=table, bad=[*table, [None, "ten", "red", 1, "no"]])
    with pytest.raises(InputError, match=r"several sheets.*`sheet`.*'good', 'bad'"):
        read_dataset(path, ReadOptions())
    with pytest.raises(InputError, match="row 10, column 'width': 'ten'"):
        read_dataset(path, ReadOptions(sheet="Bad"))


def test_parquet_gives_the_same_data_set_as_csv(read, tmp_path):
    frame = FRAME.astype({"colour": "category", "count": "Int64"}).set_axis([9, 4, 7, 1, 2])
    frame.assign(tags=[[1]] * 5).to_parquet(tmp_path / "a.parquet")
    assert read_dataset(tmp_path / "a.parquet", ReadOptions()).digest == read(CLEAN).digest


def test_bundled_sets_have_their_class_names():
    data = read_dataset("sklearn:iris", ReadOptions())
    assert data.classes == ("setosa", "versicolor", "virginica")
    assert data.features.values[:, 0].tolist() == [5.1, 3.5, 1.4, 0.2]
    with pytest.raises(InputError, match="Choose from 'iris'"):
        read_dataset("sklearn:boston", ReadOptions())


def test_openml_uses_the_declared_target(monkeypatch):
    def fetch(data_id, as_frame):
        if data_id != 37:
            raise URLError("no route")
        frame = FRAME.rename(columns={"class": "answer"}).astype({"answer": "category"})
        return Bunch(frame=frame.iloc[:, ::-1], target_names=["answer"])

    monkeypatch.setattr(sklearn.datasets, "fetch_openml", fetch)
    data = read_dataset("openml:37", ReadOptions())
    assert (cells(data.features), labels(data)) == (CELLS, LABELS)
    with pytest.raises(InputError, match=r"openml:38: could not fetch.*no route"):
        read_dataset("openml:38", ReadOptions())


def test_public_files_read_as_expected(shared):
    folder = shared / "data" / "formats"
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        target = row["target"] or f"x{int(row['target_index']) + 1}"
        found = infer_schema(folder / row["file"], ReadOptions(target=target))
        names = list(found.columns)
        assert (
            found.labelled.sum(),
            len(found.features) + len(found.ignored),
            names.index(found.target),
            len(found.classes or ()),
            found.missing_cells(),
        ) == tuple(
            int(row[key] or 0)
            for key in ("rows", "feature_columns", "target_index", "classes", "missing_cells")
        ), row["file"]
        assert {names[int(i)] for i in row["id_column_indexes"].split()} <= set(found.ignored)


def test_public_classification_sets_agree_with_pandas(shared):
    for path in sorted((shared / "data" / "classification").glob("*.csv")):
        frame = pd.read_csv(
            path,
            dtype={"class": str},
            keep_default_na=False,
            na_values=[""],
        )
        data = read_dataset(path, ReadOptions())
        assert labels(data) == frame.pop("class").tolist(), path.name
        expected = frame.astype(object).where(frame.notna(), None).to_dict("list")
        assert data.features.names == tuple(expected), path.name
        for name, column in cells(data.features).items():
            # Older versions of pandas round the last digit differently.
            assert column == expected[name] or column == pytest.approx(expected[name]), path.name
