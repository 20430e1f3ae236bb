from typing import NamedTuple

import h5py
import numpy as np
import pytest

from distevo.arrays import flatten, unflatten
from distevo.store.format import write_records
from tests.store.records import record


class Leaf(NamedTuple):
    values: np.ndarray
    count: int = 0


class Tree(NamedTuple):
    first: Leaf
    others: list[Leaf]
    last: Leaf | None = None


@pytest.mark.parametrize("last", [None, Leaf(np.ones(2), 7)])
@pytest.mark.parametrize("n_others", [0, 11])
def test_a_tree_comes_back_from_arrays_as_a_file_gives_them(last, n_others):
    tree = Tree(Leaf(np.zeros(0)), [Leaf(np.arange(3), n) for n in range(n_others)], last)
    stored = {name: np.array(value) for name, value in flatten(tree).items()}
    restored = unflatten(Tree, stored | {"timings/stage": np.zeros(1)})
    np.testing.assert_equal(restored, tree)
    assert type(restored.first.count) is int


def test_the_store_refuses_a_misspelt_column(tmp_path):
    with (
        h5py.File(tmp_path / "out.h5", "w") as file,
        pytest.raises(KeyError, match="runs/test_acuracy"),
    ):
        write_records(file, [record() | {"runs/test_acuracy": 1.0}])
