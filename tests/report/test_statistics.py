from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import distevo
from distevo.report import statistics
from distevo.report.comparison import Across
from distevo.report.subject import ACCURACY, RMSE
from distevo.report.verdict import judge_across


def across(rows, metric=ACCURACY):
    means = (pd.Series(row, list("abcd")[: len(row)]) for row in rows)
    contests = [
        SimpleNamespace(subject=SimpleNamespace(name=f"set{n}"), means=each)
        for n, each in enumerate(means)
    ]
    return Across(metric, contests)


def test_a_worked_example():
    # Ranks by row: 1 2 3, 1 3 2, 1.5 1.5 3, 2 1 3, 1 2 3, 1 2 3. Their sums are 7.5, 11.5 and 17.
    rows = [[9, 8, 7], [9, 6, 7], [8, 8, 1], [5, 6, 4], [9, 5, 3], [7, 2, 1]]
    contest = across(np.divide(rows, 10))
    np.testing.assert_allclose(contest.ranks, np.array([7.5, 11.5, 17]) / 6)
    untied = 12 / (6 * 3 * 4) * (7.5**2 + 11.5**2 + 17**2) - 3 * 6 * 4
    assert contest.chi2 == pytest.approx(untied / (1 - 6 / (6 * 3 * 8)))
    assert contest.p == pytest.approx(np.exp(-contest.chi2 / 2))
    assert contest.critical_difference == pytest.approx(2.344 * np.sqrt(12 / 36), abs=1e-3)
    assert list(contest.pairs.loc["a", "b"][:3]) == [4, 1, 1]
    assert contest.pairs["p"]["a", "c"] == 2 / 2**6
    assert "too few for any of so many pairs" in str(judge_across(contest))


def test_the_critical_difference_is_the_range_of_normals_that_one_in_twenty_exceeds():
    n, k, normal = 27, 8, stats.norm
    width = statistics.critical_difference(n, k) / np.sqrt(k * (k + 1) / (12 * n))
    z = np.linspace(-9, 9, 2001)
    density = k * normal.pdf(z) * (normal.cdf(z + width) - normal.cdf(z)) ** (k - 1)
    assert integrate.trapezoid(density, z) == pytest.approx(0.95)


def test_holm_steps_down_and_counts_only_the_tests_made():
    adjusted = statistics.holm([0.04, np.nan, 0.01, 0.03, 0.6, 0.7])
    np.testing.assert_allclose(adjusted, [0.12, np.nan, 0.05, 0.12, 1, 1])


def test_rounding_errors_break_no_tie():
    contest = across([[0.1 + 0.2, 0.3, 0.3]] * 6)
    assert list(contest.ranks) == [2, 2, 2]
    assert contest.p == 1
    assert "share the first rank" in judge_across(contest).headline


def test_errors_are_compared_as_ratios_so_units_do_not_matter():
    errors = np.random.default_rng(0).uniform(1, 2, (8, 2)) * [1, 1.4]
    contest = across(errors * 10.0 ** np.arange(8)[:, None], RMSE)
    assert list(contest.ranks.index) == ["a", "b"]
    assert contest.pairs["p"].item() == stats.wilcoxon(*np.log(errors).T).pvalue


def test_bars_join_only_methods_that_do_not_differ():
    noise = np.random.default_rng(1).normal(0, 0.01, (20, 4))
    contest = across(noise + np.array([0.9, 0.8, 0.8, 0.7]))
    assert contest.cliques() == [(1, 2)]
    assert judge_across(contest).headline.endswith("the difference is significant.")


def test_five_data_sets_give_no_p_value():
    contest = across([[0.9, 0.8, 0.7]] * 5)
    assert np.isnan([contest.p, *contest.pairs["p"]]).all()
    assert "needs 6 or more, not 5" in str(judge_across(contest))


def test_a_reports_p_values_are_scipys(six_sets, report):
    runs = distevo.load(six_sets).runs
    least = runs.loc[runs.groupby(["dataset", "method", "repeat"])["train_loss"].idxmin()]
    splits = least.pivot(index=["dataset", "repeat"], columns="method", values="test_accuracy")
    correct = (15 * splits).round()  # whole numbers, whose ties are exact
    totals, tables = correct.groupby("dataset").sum(), report.tables
    friedman = stats.friedmanchisquare(*totals.to_numpy().T)
    assert tables["accuracy-friedman"].frame["p"].item() == pytest.approx(friedman.pvalue)
    pairs = tables["accuracy-across"].frame
    assert {frozenset(pair) for pair in pairs.index} == set(map(frozenset, combinations(totals, 2)))
    for (first, second), p in pairs["p"].items():
        assert p == pytest.approx(stats.wilcoxon(totals[first], totals[second]).pvalue)
    for (name, first, second), p in tables["accuracy-within"].frame["p"].items():
        plain = stats.ttest_rel(correct[first][name], correct[second][name]).statistic
        t = np.nan_to_num(plain) / np.sqrt(1 + 5 * 15 / 45)
        assert p == pytest.approx(2 * stats.t.sf(abs(t), 4))
