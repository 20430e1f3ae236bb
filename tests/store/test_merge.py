import io
from unittest.mock import patch

import h5py
from hypothesis import given, settings
from hypothesis import strategies as st

from distevo.store.format import VERSION, write_header, write_records
from distevo.store.layout import check_layout
from distevo.store.merge import Source, merge_runs
from tests.store.records import holds, record

NAMES, NUMBERS = st.sampled_from(["a", "ab", "B", "é"]), st.sampled_from([0, 2, 10])
IDENTITIES = st.tuples(NAMES, st.sampled_from(["ea", "edd"]), NUMBERS, st.just(0), NUMBERS)


def file_of(records):
    write_records(file := h5py.File(io.BytesIO(), "w"), records)
    return file


@settings(max_examples=12)
@given(st.lists(IDENTITIES, max_size=12, unique=True), st.sampled_from([2, 7, 1000]), st.data())
def test_merging_gives_each_run_once_and_in_order(identities, rows_at_once, data):
    """Each run is in any of three files, and may be in several, as after a kill in compaction."""
    records = [record(*identity) for identity in identities]
    homes = [data.draw(st.sets(st.integers(0, 2), min_size=1)) for _ in records]
    files = [
        file_of([each for each, home in zip(records, homes, strict=True) if number in home])
        for number in range(3)
    ]
    merged = h5py.File(io.BytesIO(), "w")
    with (
        patch("distevo.store.format._ROWS_AT_ONCE", rows_at_once),
        patch.multiple("distevo.store.columns", _CHUNK_ROWS=5, _LEAST_COMPRESSED_BYTES=16),
    ):
        merge_runs(list(map(Source, files)), merged, compress=True)
    assert holds(merged, records)
    write_header(merged, {})
    check_layout(merged, VERSION)
    direct = file_of(records)
    for name in ("runs/dataset", "history/stage", "links/weight"):
        assert merged[name].dtype == direct[name].dtype
