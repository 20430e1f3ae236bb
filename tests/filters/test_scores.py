import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distevo.data.filters.binning import discretise
from distevo.data.filters.cfs import Correlations
from distevo.data.filters.consistency import consistencies, majority_share
from distevo.data.filters.uncertainty import relevances, uncertainties
from tests.filters import reference
from tests.filters.reference import random_problem, table_of

problems = st.integers(0, 10**6).map(random_problem)


def binned(table, labels):
    return discretise(table, np.asarray(labels, np.int32), np.arange(len(labels)))


@given(problems)
def test_bins_follow_the_recursive_mdl_rule(problem):
    table, labels = problem
    values = table.values[0]
    known = ~np.isnan(values)
    cuts = reference.mdl_cuts(values[known], labels[known])
    expected = np.where(known, np.digitize(values, cuts) + 1, 0)
    assert binned(table, labels).codes[0].tolist() == expected.tolist()


def test_more_classes_than_three_to_their_number_can_hold():
    labels = np.repeat(np.arange(700), 8)
    assert binned(table_of([labels]), labels).codes[0].tolist() == (labels + 1).tolist()


def test_extreme_and_neighbouring_values_are_cut_apart():
    labels = np.repeat(np.arange(4), 20)
    values = np.array([-np.inf, 1, np.nextafter(1, 2), np.inf])[labels]
    assert binned(table_of([values]), labels).codes[0].tolist() == (labels + 1).tolist()


def test_uncertainty_of_a_copy_an_independent_column_and_half_the_information():
    columns = [[0, 0, 1, 1, 2, 2, 3, 3], [0, 1] * 4, [0] * 4 + [1] * 4, [np.nan] * 8]
    data = binned(table_of(columns, nominal=range(4)), columns[0])
    assert relevances(data) == pytest.approx([1, 0, 2 / 3, 0])


@given(problems)
def test_uncertainty_equals_that_of_the_full_table(problem):
    data = binned(*problem)
    for x in (data.labels, *data.codes[:2]):
        expected = [reference.uncertainty(x, y) for y in data.codes]
        assert uncertainties(data, x, data.columns) == pytest.approx(expected, abs=1e-9)


@given(problems, st.integers(0, 4))
def test_subset_scores_equal_their_definitions(problem, size):
    data = binned(*problem)
    subset, others = tuple(data.columns[:size]), data.columns[size:]
    merits = [reference.merit(data, [*subset, column]) for column in others]
    shares = [reference.consistency(data, [*subset, column]) for column in others]
    assert Correlations(data).merits(subset, others) == pytest.approx(merits, abs=1e-8)
    assert consistencies(data, subset, others).tolist() == shares
    assert majority_share(data) == reference.consistency(data, [])
