"""Delimited text, as people save it."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_dataset
from tests.reading.tables import CELLS, CLEAN, LABELS, cells, csv_of, labels

HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NUMBERED = [f'"{i}",{line}\n' for i, line in enumerate(BODY.splitlines(), 1)]
MARKED = CLEAN.replace(",,", ",?,")

SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "separate accents": CLEAN.replace("í", "i\u0301", 1),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "sep line": "sep=;\n" + EUROPEAN,
    "pipes": CLEAN.replace(",", "|"),
    "spaces": MARKED.replace(",", "   "),
    "spaces and decimal commas": MARKED.replace(",", " ").replace(".", ","),
    "uneven tabs": MARKED.replace(",", "\t").replace("red\t3", "red\t\t3"),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("red", ' "red" '),
    "title": "Schema of 2024\n\n" + CLEAN,
    "padded title": "Schema,,,\nExported,today,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n  \n,,,\n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "trailing comma in header": f"{HEADER},\n{BODY}",
    "question marks": MARKED,
    "NA": CLEAN.replace(",,", ",NA,"),
    "null": CLEAN.replace(",,", ",<null>,"),
    "write.csv": f'"",{HEADER}\n' + "".join(NUMBERED),
    "write.table": f"{HEADER}\n" + "".join(NUMBERED),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_to_save_gives_the_clean_table(read, form):
    data = read(SAVED[form])
    assert cells(data.features) == CELLS
    assert labels(data) == LABELS
    assert data.digest == read(CLEAN).digest


@pytest.mark.parametrize("text", [BODY, "My data\n" + BODY, BODY.replace("\n", ",\n")])
def test_columns_without_a_header_are_numbered(read, text):
    data = read(text)
    assert cells(data.features) == dict(zip(["x1", "x2", "x3"], CELLS.values(), strict=True))
    assert data.target == "x4"


def test_a_sparse_first_row_is_data_and_not_a_title(read):
    assert cells(read("7,,,,a\n1,2,3,4,b\n5,6,7,8,a\n").features)["x1"] == [7, 1, 5]


def test_tables_of_words_alone_are_told_from_their_headers(read):
    rows = "low,big,yes\nhigh,big,no\nlow,small,no\nhigh,small,yes\n"
    assert read(rows).features.n_rows == 4
    assert read("price,size,sold\n" + rows).features.names == ("price", "size")


def test_numbers_can_be_column_names(read):
    rows = "0.1,0.2,0.3,0.4,a\n0.5,0.6,0.7,0.8,b\n" * 10
    assert read("400,410,420,430,class\n" + rows).features.names == ("400", "410", "420", "430")
    for first in ("400,410,420,430,variety\n", "0,1,2,3,4\n"):
        with pytest.raises(InputError, match=r"line 1: .*`header`"):
            read(first + rows)
        assert read(first + rows, header=True).features.n_rows == 20


def test_semicolons_in_text_do_not_hide_the_commas(read):
    assert cells(read(csv_of(tags=["p;q", "q;r"] * 15)).features)["tags"] == ["p;q", "q;r"] * 15


def test_a_lone_comma_number_needs_the_decimal_option(read):
    text = "a;class\n1,234;x\n5;y\n"
    with pytest.raises(InputError, match=r"line 2, column 'a': '1,234' .*`decimal`"):
        read(text)
    assert cells(read(text, decimal=",").features) == {"a": [1.234, 5]}
    assert cells(read(text, decimal=".").features) == {"a": [1234, 5]}


def test_options_name_the_encoding_and_the_delimiter(read):
    data = read("a:class\n1:да\n2:нет\n".encode("cp1251"), encoding="cp1251", delimiter=":")
    assert data.classes == ("да", "нет")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "1,red,no\n", "line 7: expected 4 cells, as in the header, but found 3"),
        (CLEAN + "1,5,red,2,no\n", "line 7: expected 4 cells, as in the header, but found 5"),
        (CLEAN + '1,red,2,"no\n3,red,2,no\n', "line 7: a quoted cell does not end"),
        (CLEAN + "Total,,1215,\n", "line 7, column 'width': 'Total' .* totals"),
        (f"{HEADER}\ncm,,n,\n{BODY}", "line 2, column 'width': 'cm' is not a plain number"),
        (CLEAN.replace("red", '"r\ned"') + "\nten,red,2,no\n", "line 10, column 'width': 'ten'"),
        (CLEAN.replace("2.25", "inf"), "line 3, column 'width': 'inf' is not finite"),
        (CLEAN.replace("count", "width"), "more than one column is named 'width'"),
        (bytes(range(256)), "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"PAR1\x15 cut short", "not readable as Parquet"),
    ],
)
def test_faults_are_located(read, text, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read(text)


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_dataset(tmp_path / "absent.csv", ReadOptions())


def test_rows_far_below_the_sample_are_read_as_carefully(read):
    numbers = [i / 4 for i in range(1000)]
    assert cells(read(csv_of(a=[*numbers, " N/A "])).features)["a"] == [*numbers, None]
    with pytest.raises(InputError, match="line 1002, column 'a': 'oops'"):
        read(csv_of(a=[*numbers, "oops"]))


ROWS = st.lists(
    st.tuples(
        st.none() | st.floats(allow_nan=False, allow_infinity=False),
        st.sampled_from([None, "red", "a, b", 'say "x"', "p;q", "é"]),
    ),
    min_size=2,
    max_size=7,
)


@settings(max_examples=120)
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_dialect_round_trips(
    tmp_path_factory, rows, delimiter, decimal, quoting, line_end, encoding
):
    rows = [(0.5, "red"), *rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    writer.writerow(["size", "kind", "class"])
    for i, (number, word) in enumerate(rows):
        spelt = "" if number is None else repr(number).replace(".", decimal)
        writer.writerow([spelt, word, i % 2])
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    data = read_dataset(path, ReadOptions())
    assert cells(data.features) == {"size": [r[0] for r in rows], "kind": [r[1] for r in rows]}


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'1a,,;\t \n\n".?', "2.5", "class", "NA", "\0"])).map("".join))
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        data = read_dataset(path, ReadOptions())
    except InputError:
        return
    assert set(data.labels) == set(range(len(data.classes))) or data.labels.dtype == float
