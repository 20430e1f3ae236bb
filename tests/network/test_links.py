import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distevo.compiled import kernel
from distevo.network.links import GROUP, append_links, count_links


@kernel
def count_and_list(weights, switched_off, sources):
    return count_links(weights), append_links(weights, switched_off, sources, 3)


@given(st.integers(0, 300), st.sampled_from([np.float32, np.float64]), st.integers(0, 2**32))
def test_links_are_counted_and_listed_as_numpy_does(size, dtype, seed):
    random = np.random.default_rng(seed)
    # The cells beyond the row are links too, and must not be seen.
    weights = np.ones(size + GROUP, dtype)[:size]
    weights[:] = random.normal(size=size) * (random.random(size) < random.random())
    is_off, sources = random.random(size) < 0.2, np.zeros(3 + size + GROUP, np.uint32)
    count, end = count_and_list(weights, np.packbits(is_off, bitorder="little"), sources)
    assert count == np.count_nonzero(weights)
    assert list(sources[:end]) == [0, 0, 0, *np.flatnonzero((weights != 0) & ~is_off)]
