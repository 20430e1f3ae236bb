from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import distevo
from distevo.report import statistics
from distevo.report.comparison import Across, Within
from distevo.report.datasets import ACCURACY, BASELINES, RMSE, DatasetInfo
from distevo.report.verdict import verdict_across, verdict_within


def across(rows, metric=ACCURACY):
    means = (pd.Series(row, list("abcd")[: len(row)]) for row in rows)
    comparisons = [
        SimpleNamespace(dataset=SimpleNamespace(name=f"set{n}"), means=each, majority=None)
        for n, each in enumerate(means)
    ]
    return Across(metric, comparisons)


def by_enumeration(differences):
    untied = np.array([each for each in differences if each])
    ranks = stats.rankdata(np.abs(untied))
    sums = np.array(list(product([-1, 1], repeat=len(untied)))) @ ranks
    return np.mean(np.abs(sums) >= abs(np.sign(untied) @ ranks))


def test_wilcoxons_test_is_exact_with_zeros_and_tied_ranks():
    rng = np.random.default_rng(0)
    for _ in range(20):
        differences = np.append(rng.integers(-2, 5, 12), np.zeros(15))
        assert statistics.wilcoxon(differences) == pytest.approx(by_enumeration(differences))
    many = rng.normal(0.1, 1, 200)
    assert statistics.wilcoxon(many) == pytest.approx(stats.wilcoxon(many, method="exact").pvalue)
    signs = np.repeat([1.0, -1.0], [70, 50])
    assert statistics.wilcoxon(signs) == pytest.approx(stats.binomtest(70, 120).pvalue)


def test_tied_data_sets_count_towards_no_minimum():
    comparison = across([[0.9, 0.8, 0.8]] * 5 + [[0.7] * 3] * 22)
    assert comparison.pairs["p"]["a", "b"] == 0.0625
    assert np.isnan(comparison.p)
    verdict = verdict_across(comparison)
    assert verdict.headline.endswith("the difference is not significant.")
    assert "They differ on 5 data sets, too few" in str(verdict)
    assert "too few" not in str(verdict_across(across([[0.9, 0.8]] * 6 + [[0.7] * 2] * 21)))


def test_the_verdict_counts_only_the_data_sets_that_were_won():
    verdict = verdict_across(across([[0.9, 0.8], [0.9, 0.8], [0.7, 0.8]]))
    assert verdict.headline.startswith("a has the best mean rank across 3 data sets, ahead of b")
    assert "beats every other method on 2 of the 3" in str(verdict)


def test_the_verdict_says_when_the_test_favours_the_second():
    verdict = verdict_across(across([[0.81, 0.8]] * 31 + [[0.5, 0.8]] * 29))
    assert verdict.headline.endswith("but b is significantly better when the two are compared.")


def test_errors_in_tiny_units_are_not_ties():
    errors = 1e-15 * np.array([2, 3, 2, 4, 3, 1, 1, 1.5, 1, 2])
    scores = pd.DataFrame({"method": np.repeat(["b", "a"], 5), "repeat": [*range(5)] * 2})
    scores = scores.assign(fold=0, run=0, score=errors, **dict.fromkeys(BASELINES, np.nan))
    pooled = SimpleNamespace(
        by_dataset={"d": scores}, test_labels=lambda s: pd.Series(0, [s["repeat"]])
    )
    dataset = DatasetInfo("d", {"classes": [], "rows": 5, "folds": 1}, 0, 5)
    verdict = verdict_within(Within(pooled, dataset))
    assert verdict.headline.startswith("a did best")
    assert "won 5, tied 0 and lost 0" in str(verdict)


def test_a_worked_example():
    # Ranks by row: 1 2 3, 1 3 2, 1.5 1.5 3, 2 1 3, 1 2 3, 1 2 3. Their sums are 7.5, 11.5 and 17.
    rows = [[9, 8, 7], [9, 6, 7], [8, 8, 1], [5, 6, 4], [9, 5, 3], [7, 2, 1]]
    comparison = across(np.divide(rows, 10))
    np.testing.assert_allclose(comparison.ranks, np.array([7.5, 11.5, 17]) / 6)
    untied = 12 / (6 * 3 * 4) * (7.5**2 + 11.5**2 + 17**2) - 3 * 6 * 4
    assert comparison.chi2 == pytest.approx(untied / (1 - 6 / (6 * 3 * 8)))
    assert comparison.p == pytest.approx(np.exp(-comparison.chi2 / 2))
    assert comparison.critical_difference == pytest.approx(2.344 * np.sqrt(12 / 36), abs=1e-3)
    assert list(comparison.pairs.loc["a", "b"][:3]) == [4, 1, 1]
    assert comparison.pairs["p"]["a", "c"] == 2 / 2**6
    assert "too few for any of so many pairs" in str(verdict_across(comparison))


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
    comparison = across([[0.1 + 0.2, 0.3, 0.3]] * 6)
    assert list(comparison.ranks) == [2, 2, 2]
    assert comparison.p == 1
    assert "share the first rank" in verdict_across(comparison).headline


def test_errors_are_compared_as_ratios_so_units_do_not_matter():
    errors = np.random.default_rng(0).uniform(1, 2, (8, 2)) * [1, 1.4]
    comparison = across(errors * 10.0 ** np.arange(8)[:, None], RMSE)
    assert list(comparison.ranks.index) == ["a", "b"]
    assert comparison.pairs["p"].item() == stats.wilcoxon(*np.log(errors).T).pvalue


def test_bars_join_only_methods_that_do_not_differ():
    noise = np.random.default_rng(1).normal(0, 0.01, (20, 4))
    comparison = across(noise + np.array([0.9, 0.8, 0.8, 0.7]))
    assert comparison.cliques() == [(1, 2)]
    assert verdict_across(comparison).headline.endswith("the difference is significant.")


def test_five_data_sets_give_no_p_value():
    comparison = across([[0.9, 0.8, 0.7]] * 5)
    assert np.isnan([comparison.p, *comparison.pairs["p"]]).all()
    assert "needs 6 or more, not 5" in str(verdict_across(comparison))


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
        assert p == pytest.approx(by_enumeration(totals[first] - totals[second]))
    for (name, first, second), p in tables["accuracy-within"].frame["p"].items():
        plain = stats.ttest_rel(correct[first][name], correct[second][name]).statistic
        t = np.nan_to_num(plain) / np.sqrt(1 + 5 * 15 / 45)
        assert p == pytest.approx(2 * stats.t.sf(abs(t), 4))
