import numpy as np
import pytest

from distevo.data.encoding import fit_encoding
from distevo.data.target import Anchoring
from distevo.network.model import tile_rows
from tests.making import classification, model_from, perform, table_of

NAN = np.nan


def encoded(table, training_rows, scaling, **options):
    columns = np.arange(len(table.names))
    encoding = fit_encoding(
        table, np.arange(training_rows), np.ones(training_rows), columns, scaling, **options
    )
    tiles = tile_rows(encoding, table, np.arange(table.n_rows), np.float64)
    return tiles[0, :, : table.n_rows]


def test_numbers_are_filled_scaled_and_clipped_by_the_training_rows():
    table = table_of([[10, 30, NAN, 14, -1e6, 1e300], [7, 7, 7, 7, 1, 2], [NAN] * 5 + [1]])
    share = np.array([[0, 1, 0.4, 0.2, 0, 1], [0, 0, 1, 0, 0, 0]])
    np.testing.assert_allclose(encoded(table, 4, "product"), np.log(1 + share), atol=1e-15)
    np.testing.assert_allclose(encoded(table, 4, "sigmoid"), 0.1 + 0.8 * share)


def test_categories_become_indicators_and_an_unseen_one_sets_none():
    levels = (("a", "b", "c", "only in test"), ("no", "yes"))
    table = table_of([[0, 1, 1, 2, NAN, 3, -1], [1, 1, 0, 1, NAN, 0, -1]], levels)
    expected = [[1, 0, 0, 0, 0, 0, 0], [0, 1, 1, 0, 1, 0, 0], [0, 0, 0, 1, 0, 0, 0]]
    expected += [[0, 0, 1, 0, 0, 1, 0]]
    np.testing.assert_allclose(encoded(table, 4, "product"), np.log(2) * np.array(expected))


def test_a_missing_cell_is_a_category_where_training_has_one():
    levels = (("a", "b"), ("yes",), None)
    table = table_of([[0, 1, NAN, -1], [NAN, 0, 0, -1], [1, NAN, 1, -2]], levels)
    expected = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 1, 0], [0, 1, 0, 0]]
    np.testing.assert_allclose(encoded(table, 3, "product"), np.log(2) * np.array(expected))


def test_a_standardised_number_is_clipped_only_if_it_is_huge():
    table = table_of([[1, 3, -50, 1e50, np.inf, -1e200]])
    np.testing.assert_allclose(encoded(table, 2, "standard"), [[-1, 1, -52, 1e50, 1, -1]])


def test_anchored_columns_are_taken_relative_to_the_anchor():
    table = table_of([[1, 10, 100, 0], [2, 40, 300, -5]])
    ratios = np.log([2, 4, 3, 24 ** (1 / 3)])  # the last is undefined, and gets the mean
    found = encoded(table, 3, "sigmoid", anchoring=Anchoring(0, (0, 1), ratio=True))
    np.testing.assert_allclose(found, [0.1 + 0.8 * (ratios - ratios[0]) / np.log(2)])


@pytest.mark.parametrize("unit", ["product", "sigmoid"])
def test_every_member_gives_probabilities_on_any_input_and_pruning_changes_none(unit):
    dataset = classification()
    record = perform(dataset, name="ea", unit=unit, population=40, gen=15)
    wild = np.random.default_rng(0).choice([-1e6, -np.inf, 0, 2, 1e6, NAN], (5, 300))
    table = table_of(wild, dataset.features.levels)
    for member in range(len(record["archive/hidden"])):
        model = model_from(record, dataset, member)
        probabilities, small = model.predict(table), model.pruned()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        np.testing.assert_array_equal(small.predict(table.select(small.columns)), probabilities)
        assert len(small.columns) == record["archive/inputs_used"][member]
        assert small.n_connections == record["archive/connections"][member]
