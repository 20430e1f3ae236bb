import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from distevo.training.holdout import count_test_rows, draw_test_rows


@given(
    st.lists(st.integers(10, 60), min_size=2, max_size=8),
    st.floats(0.1, 0.9) | st.integers(8, 12),
    st.integers(0, 2**32 - 1),
    st.booleans(),
)
def test_the_rows_are_those_of_train_test_split(counts, size, seed, is_stratified):
    labels = np.random.default_rng(seed).permutation(np.repeat(range(len(counts)), counts))
    rows, strata = 3 * np.arange(len(labels)), labels if is_stratified else None
    n_test = min(count_test_rows(size, len(rows)), len(rows) - len(counts))
    expected = train_test_split(rows, test_size=n_test, stratify=strata, random_state=seed)[1]
    assert sorted(draw_test_rows(rows, n_test, seed, strata)) == sorted(expected)
    assert count_test_rows(size, len(rows)) == len(train_test_split(rows, test_size=size)[1])
