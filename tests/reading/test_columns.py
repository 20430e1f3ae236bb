"""Kinds and roles of columns, classes and limits."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from distevo.data import limits
from distevo.errors import InputError
from distevo.reading import ReadOptions
from tests.reading.tables import CLEAN, cells, csv_of, labels

N = range(60)


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("patientId", [i // 2 * 7 for i in N], "identifier"),
        ("Sample code number", [i * 37 for i in N], "identifier"),
        ("n", [60 - i for i in N], "identifier"),
        ("name", [f"S{i}" for i in N], "identifier"),
        ("remark", [f"seen on day {i}" for i in N], "free text"),
        ("when", [f"2024-01-{i % 9 + 1:02}" for i in N], "date"),
        ("when", [f"{i % 9 + 1}.01.2024" for i in N], "date"),
        ("when", [f"{i % 9 + 1} Jan 2024" for i in N], "date"),
        ("visit_date", [45000 + i % 9 for i in N], "date"),
        ("area", [200_000 + i * 37 for i in N], None),
        ("acid", [i * 37 for i in N], None),
        ("refractive index", [1 + i / 100 for i in N], None),
        ("age", ["10-19", "20-29", "30-39"] * 20, None),
        ("doors", ["2", "3", "4", "5more"] * 15, None),
    ],
)
def test_what_is_ignored(read, caplog, name, column, reason):
    text = csv_of(**{name: column})
    assert read(text).ignored == ({name: reason} if reason else {})
    assert (f"ignored {name!r} ({reason})" in caplog.text) == bool(reason)
    assert name in read(text, keep=name, day_first=True).features.names


@pytest.mark.parametrize("form", ["{} kg", "${}k", "<{}", "({})", "{}-"])
def test_numbers_with_other_units_are_reported_and_not_ignored(read, form):
    with pytest.raises(InputError, match=r"line 2, column 'a': .* not a plain number"):
        read(csv_of(a=[form.format(i / 4) for i in N]))


def test_a_stray_word_has_three_remedies(read):
    text = csv_of(a=[1, 2, 3, 4] * 5 + ["unknown"])
    with pytest.raises(InputError, match=r"line 22, column 'a': 'unknown'.*`missing`.*`nominal`"):
        read(text)
    assert cells(read(text, missing="unknown").features)["a"][-2:] == [4, None]
    assert read(text, nominal="A").features.levels[1] == ("1", "2", "3", "4", "unknown")
    assert read(text, drop="a").ignored == {"a": "listed under drop"}


def test_a_number_can_mark_missing_cells(read):
    data = read(csv_of(a=[1, -999, "-999.0", "NA"]), missing=[-999])
    assert cells(data.features)["a"] == [1, None, None, None]


def test_nominal_numbers_keep_their_spelling(read):
    data = read(csv_of(zip=["007", "7", "1.10", "1.1"]), nominal="zip")
    assert cells(data.features)["zip"] == ["007", "7", "1.10", "1.1"]


def test_none_is_a_category_and_na_can_be(read, caplog):
    text = csv_of(region=["EU", "NA", "None", "EU"])
    assert cells(read(text).features)["region"] == ["EU", None, "None", "EU"]
    assert "'NA' is read as missing" in caplog.text
    assert cells(read(text, missing=[]).features)["region"] == ["EU", "NA", "None", "EU"]


def test_only_rare_respellings_are_merged(read, caplog):
    data = read(csv_of(sex=["male"] * 9 + ["Male"], gene=["AA"] * 9 + ["aa"]))
    assert data.features.levels[1:] == (("male",), ("AA", "aa"))
    assert cells(data.features)["sex"] == ["male"] * 10
    assert "'Male' is read as 'male'" in caplog.text


@pytest.mark.parametrize(
    "dates",
    [
        ("1970-01-02", "1970-02-13"),
        ("02/01/1970", "13/02/1970"),
        ("1/2/1970", "2/13/1970"),
        ("2 Jan 1970", "1970-02-13T01:00+01:00"),
    ],
)
def test_kept_dates_are_days(read, dates):
    assert cells(read(csv_of(day=dates), keep="day").features)["day"] == [1, 43]


def test_ambiguous_dates_need_an_option(read):
    text = csv_of(day=["02/01/1970", "03/01/1970"])
    with pytest.raises(InputError, match="`day_first`"):
        read(text, keep="day")
    assert cells(read(text, keep="day", day_first=False).features)["day"] == [31, 59]


def test_the_default_target(read):
    assert read("Label,a\nx,1\ny,2\n").target == "Label"
    assert read("a,kind,id\n1,x,7\n2,y,8\n").target == "kind"
    with pytest.raises(InputError, match="could be any of 'label', 'class'"):
        read("a,label,class\n1,x,p\n2,y,q\n")


def test_names_in_options_are_matched_loosely(read):
    assert read(CLEAN, target="COLOUR").target == "colour"
    with pytest.raises(InputError, match=r"`target` names 'color'.*Did you mean 'colour'"):
        read(CLEAN, target="color")


@pytest.mark.parametrize(
    ("column", "classes"),
    [
        (["10", "9", "-1", "+1"], ("-1", "+1", "9", "10")),
        (["1", "1.0", "1", "02"], ("1", "02")),
        (["hid", "hId"] * 3, ("hId", "hid")),
        (["None", "mild"], ("None", "mild")),
        (["NA", "EU"] * 3, ("EU", "NA")),
        ([*range(40)] * 3, tuple(map(str, range(40)))),
    ],
)
def test_classes_are_sorted_and_keep_their_spelling(read, column, classes):
    data = read(csv_of(classes=column))
    assert (data.classes, len(data.labels)) == (classes, len(column))


def test_rows_without_a_target_are_counted(read, caplog):
    data = read(csv_of(classes=["a", "", "b", "?", "NA"]))
    assert (labels(data), cells(data.features)) == (["a", "b"], {"x": [0, 0.25]})
    assert "left out 3 of 5 rows with no target 'class', the first at line 3" in caplog.text
    assert "If 'NA' is a class" in caplog.text


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a", "a"], "only one class"),
        (["", ""], "is empty"),
        ([i / 7 for i in N], "is continuous"),
        ([100 + i % 30 * 3 for i in N], "is continuous"),
        ([f"S{i}" for i in N], "too many for classes"),
        (["yes", "no"] * 9 + ["Yes"], "line 20, column 'class': 'Yes' looks like a slip for 'yes'"),
    ],
)
def test_targets_that_are_not_classes(read, column, message):
    with pytest.raises(InputError, match=message):
        read(csv_of(classes=column), target="class", task="classification")


def test_the_group_column_is_no_feature(read):
    data = read(csv_of(speaker=["z", "k", "z", "m"]), group="Speaker")
    assert (data.groups.tolist(), data.features.names) == ([0, 1, 0, 2], ("x",))
    with pytest.raises(InputError, match=r"line 3, column 'speaker'.*names no group"):
        read(csv_of(speaker=["z", ""]), group="speaker")


def test_the_size_limit_counts_one_hot_columns(read, monkeypatch):
    text = csv_of(town=[f"t{i % 20}" for i in N])
    monkeypatch.setattr(limits, "MAX_CELLS", 60 * 21)
    assert read(text).features.n_rows == 60
    monkeypatch.setattr(limits, "MAX_CELLS", 60 * 21 - 1)
    with pytest.raises(InputError, match="60 rows x 21 encoded columns is over the limit"):
        read(text)


def test_a_vast_sparse_file_is_refused_before_it_is_expanded(read):
    header = "".join(f"@attribute a{i} real\n" for i in range(20_000))
    with pytest.raises(InputError, match="30,000 rows x 20,000 encoded columns"):
        read(f"@relation vast\n{header}@data\n" + "{}\n" * 30_000)


def test_the_class_limit(read):
    with pytest.raises(InputError, match="1,001 classes, over the limit"):
        read(csv_of(classes=[f"c{i}" for i in range(1001)] * 3))


@pytest.mark.parametrize("bad", [{"targt": "a"}, {"delimiter": ";;"}, {"encoding": "klingon"}])
def test_bad_options_are_refused(bad):
    with pytest.raises(ValidationError):
        ReadOptions(**bad)


def test_the_options_load_no_heavy_library():
    code = "import sys; from distevo.reading import ReadOptions; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "sklearn"}.intersection(loaded)


@pytest.mark.parametrize("option", ["keep", "numeric"])
def test_times_and_durations_that_are_asked_for_are_hours(predict, option):
    training = "Wait,class\n" + "".join(f"0{i % 9}:{i:02}:00,{'ab'[i % 2]}\n" for i in N)
    later = 'wait\n9:30\n12:15 AM\n12:15 pm\n9:30 p.m.\n36:00:36\n"1 day, 0:06:00"\n2.5\n'
    (found,) = predict(training, later, **{option: ["WAIT"]}).values()
    assert found == pytest.approx([9.5, 0.25, 12.25, 21.5, 36.01, 24.1, 2.5])
