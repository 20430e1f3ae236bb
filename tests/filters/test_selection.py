import csv
import tracemalloc
from itertools import product
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distevo.data.filters import FilterName, select_columns
from distevo.data.filters.binning import discretise
from distevo.data.filters.search import best_first
from distevo.errors import InputError
from distevo.reading import ReadOptions, read_dataset
from tests.filters import reference
from tests.filters.reference import random_problem, table_of

FILTERS = get_args(FilterName)
every_filter = pytest.mark.parametrize("name", FILTERS)
seeds = st.integers(0, 10**6)


def select(name, table, labels):
    labels = np.asarray(labels, np.int32)
    return select_columns(name, table, labels, np.arange(len(labels))).tolist()


@pytest.mark.parametrize(("name", "evaluator"), [("cfs", "Cfs"), ("cns", "Consistency")])
def test_selects_the_same_columns_as_weka(shared, name, evaluator):
    with (shared / "peers" / "weka-selected.csv").open() as file:
        runs = [run for run in csv.DictReader(file) if run["evaluator"].startswith(evaluator)]
    assert len(runs) == 27
    for run in runs:
        path = shared / "data" / "classification" / f"{run['dataset']}.csv"
        data = read_dataset(path, ReadOptions(target="class"))
        names = [data.features.names[i] for i in select(name, data.features, data.labels)]
        assert names == run["selected"].split("|"), run["dataset"]


@settings(max_examples=40)
@given(seeds)
def test_ranking_filters_equal_their_definitions(seed):
    table, labels = random_problem(seed)
    data = discretise(table, labels, np.arange(len(labels)))
    expected = {
        "cfs-birs": reference.birs(reference.merit, data),
        "cns-birs": reference.birs(reference.consistency, data),
        "fcbf": reference.fcbf(data),
    }
    for name, columns in expected.items():
        if np.ptp(data.codes[columns], axis=1).any():  # otherwise the fallback decides
            assert select(name, table, labels) == columns


@pytest.mark.parametrize(("plateau", "expected"), [(4, 6), (5, 1)])
def test_best_first_gives_up_after_five_steps_without_gain(plateau, expected):
    by_size = [0.5] + [0.500001 + 1e-6 * step for step in range(plateau)] + [1.0] * 10
    found = best_first(lambda subset, rest: np.full(len(rest), by_size[len(subset)]), np.arange(9))
    assert found == tuple(range(expected))


def test_consistency_finds_columns_that_matter_only_together():
    columns = np.array(list(product([0, 1], repeat=4))).T
    assert select("cns", table_of(columns, nominal=range(4)), columns[1] ^ columns[3]) == [1, 3]


@settings(max_examples=40)
@given(seeds)
def test_other_rows_and_row_order_change_nothing(seed):
    table, labels = random_problem(seed)
    generator = np.random.default_rng(seed)
    rows = generator.permutation(3 * len(labels))[: len(labels)]
    # The given rows use even levels and classes only; the others bring the odd ones.
    values = generator.integers(300, size=(len(table.names), 3 * len(labels))).astype(float)
    classes = generator.integers(9, size=3 * len(labels), dtype=np.int32)
    values[:, rows], classes[rows] = 2 * table.values, 2 * labels
    larger = table_of(values, nominal=range(1, len(values), 2))
    for name in FILTERS:
        selected = select_columns(name, larger, classes, np.sort(rows))
        assert selected.dtype == np.intp
        assert selected.tolist() == select(name, table, labels)


@every_filter
@pytest.mark.parametrize("labels", [[0, 1] * 4, [0] * 8], ids=["no signal", "one class"])
def test_falls_back_on_a_column_that_varies(name, labels):
    table = table_of([[np.nan] * 8, [7] * 8, range(8), range(8)])
    assert select(name, table, labels) == [2]


@every_filter
def test_one_row_still_gives_a_column(name):
    assert select(name, table_of([[1], [np.nan]], nominal=[1]), [0]) == [0]


@every_filter
def test_finds_one_column_among_thousands(name):
    labels = np.arange(200) % 2
    values = np.random.default_rng(0).normal(size=(3000, 200))
    values[1234] += 20 * labels
    selected = select(name, table_of(values), labels)
    assert 1234 in selected
    assert len(selected) < 30


@every_filter
def test_memory_does_not_grow_with_the_square_of_the_levels(name):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=5000)
    values = np.array([generator.permutation(5000), generator.permutation(5000), labels], float)
    values[0, 0] = np.nan
    table = table_of(values, nominal=range(3))
    select(name, table, labels)  # compile
    tracemalloc.start()
    select(name, table, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000  # the table of joint counts would take 200 MB


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match=r"no filter 'relief'.*cfs, cns"):
        select("relief", table_of([[1, 2]]), [0, 1])
    with pytest.raises(InputError, match="at least one row"):
        select("cfs", table_of([[]]), [])
