"""Several files, outside results and unfinished studies."""

import numpy as np
import pandas as pd
import pytest

from distevo import InputError, Report
from distevo.methods import baselines
from distevo.report.timeline import usage, without_breaks
from tests.report.conftest import EA, study_of, write_classes

SVC = {"name": "svc"}


@pytest.fixture
def data(tmp_path):
    return [write_classes(tmp_path / "set.csv")]


def test_files_are_paired_on_the_splits_that_they_share(tmp_path, data):
    first = study_of(tmp_path, data, [EA, SVC], "first.h5", repeats=6)
    second = study_of(tmp_path, data, [SVC], "second.h5", repeats=5)
    tables = Report(first, second, first).tables
    assert tables["accuracy-splits"].frame.loc["set"].to_dict() == {
        "ea": 6,
        "svc (first.h5)": 6,
        "svc (second.h5)": 5,
    }
    pair = tables["accuracy-within"].frame.loc["set", "svc (first.h5)", "svc (second.h5)"]
    assert list(pair) == [0, 5, 0, 1, 1]


@pytest.mark.parametrize(
    ("rows", "top", "cause"),
    [(1, {}, "different data"), (0, {"seed": 1}, "`seed`"), (0, {"test_size": 0.5}, "`test_size`")],
)
def test_a_name_with_other_data_or_splits_is_refused(tmp_path, data, rows, top, cause):
    first = study_of(tmp_path, data, [SVC], "first.h5")
    second = study_of(tmp_path, [write_classes(tmp_path / "set.csv", rows)], [SVC], **top)
    with pytest.raises(InputError, match=cause):
        Report(first, second)


@pytest.mark.parametrize(
    ("top", "cause"),
    [({"repeats": 4}, "splits, not 4"), ({"repeats": 6, "split": "fixed"}, "same test rows")],
)
def test_too_few_or_identical_splits_give_no_p_value(tmp_path, data, top, cause):
    (verdict,) = Report(study_of(tmp_path, data, [EA, SVC], **top)).verdicts
    assert cause in str(verdict)
    assert "p =" not in str(verdict)


@pytest.mark.parametrize("methods", [[EA, SVC], [SVC]])
def test_an_unfinished_study_is_marked_and_lists_its_failures(tmp_path, data, methods, monkeypatch):
    work = baselines.Learn.work

    def failing(task, *rest):
        return work(task, *rest) if task.run.method == "warm-up" else {}["<b>lost"]

    monkeypatch.setattr(baselines.Learn, "work", failing)
    with pytest.raises(RuntimeError):
        study_of(tmp_path, data, methods)
    page = Report(tmp_path / "out.h5").html()
    assert f"Partial report.</strong> out.h5 has {len(methods) - 1} of its {len(methods)}" in page
    assert "<li>set, svc, , repeat 0, fold 0</li>" in page
    assert "&lt;b&gt;lost" in page


def test_outside_splits_are_paired_like_a_studys_own(tmp_path, six_sets, report):
    copy = report.scores.query("method == 'edd'").rename(columns={"score": "Test Accuracy"})
    copy.assign(method="copy")[::-1].to_csv(tmp_path / "o.csv", sep=";", decimal=",", index=False)
    scores = Report(six_sets, outside=tmp_path / "o.csv").scores
    wide = scores.pivot(index=["dataset", "repeat", "fold"], columns="method", values="score")
    pd.testing.assert_series_equal(wide["copy"], wide["edd"], check_names=False)


def test_outside_means_are_ranked_but_not_paired(tmp_path, six_sets):
    (tmp_path / "o.csv").write_text("dataset,method,test_accuracy\nSet1,C4.5,1\nother,C4.5,0.5\n")
    report = Report(six_sets, outside=[tmp_path / "o.csv"])
    (verdict,) = report.verdicts
    assert verdict.headline == "C4.5 did best on set1; the difference is untested."
    assert "Left out, as they lack a method's results" in str(verdict)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset,C4.5\nset1,0.9", "need the columns"),
        ("dataset,method,test_rmse\nset1,m,0.9", "need a column 'test_accuracy'"),
        ("dataset,method,test_accuracy\niris,m,0.9", "none of its data sets"),
        ("dataset,method,test_accuracy\nset1,m,95.1", "line 2.*from 0 to 1"),
        ("dataset,method,test_accuracy\nset1,m,0.9 ± 0.1", "line 2.*not a plain number"),
        ("dataset,method,test_accuracy\nset1,,0.9", "line 2.*no name"),
        ("dataset,method,test_accuracy\nset1,m,", "no score"),
        ("dataset,method,test_accuracy\nset1,m,0.9\nset1,m,0.8", "line 3: an earlier row"),
        ("dataset,method,repeat,test_accuracy\nset1,m,5,0.9", "line 2.*from 0 to 4"),
    ],
)
def test_bad_outside_results_are_explained(tmp_path, six_sets, text, cause):
    (tmp_path / "o.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        Report(six_sets, outside=tmp_path / "o.csv")


def test_efficiency_leaves_out_the_break_before_a_resume():
    slices = pd.DataFrame(
        {"worker": list("aba"), "start_seconds": [50, 51, 900], "wall_seconds": [4, 1, 2]}
    )
    np.testing.assert_allclose(list(usage(without_breaks(slices)).values()), [2, 6, 7, 70])
