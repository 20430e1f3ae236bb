import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import patch

import h5py
import numpy as np
import pytest

from distevo.errors import StorageError
from distevo.store import reader
from distevo.store.files import committed_files, parts_folder
from distevo.store.reader import Reader
from distevo.store.writer import CHECKPOINT_SECONDS, COMMIT_SECONDS, Writer, writing
from tests.store.records import holds, record


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.h5"


@pytest.fixture(autouse=True)
def _allow_made_up_records(monkeypatch):
    monkeypatch.setattr(reader, "check_contents", lambda file: None)


@contextmanager
def begun(output):
    with writing(output) as writer:
        writer.begin({})
        yield writer


def commit(writer, repeats):
    for repeat in repeats:
        writer.finish(record(repeat=repeat), f"a-{repeat}-0")
        writer.flush()


def repeats_in(output):
    with closing(Reader(output)) as study:
        return study.column("repeat").tolist()


def test_compaction_keeps_the_files_few_and_every_run_readable(output):
    with patch("distevo.store.writer.FAN_IN", 3), begun(output) as writer:
        for repeat in range(12):
            commit(writer, [repeat])
            assert repeats_in(output) == list(range(repeat + 1))
            assert len(list(parts_folder(output).iterdir())) <= 4
        writer.conclude()
        writer.remove_parts()
    assert list(output.parent.iterdir()) == [output]
    with h5py.File(output) as file:
        assert holds(file, [record(repeat=repeat) for repeat in range(12)])


@pytest.mark.parametrize("cut", [False, True])
def test_a_merge_sets_aside_a_part_of_its_own_launch_that_has_since_changed(output, cut):
    with begun(output) as writer:
        commit(writer, range(3))
        with h5py.File(part := committed_files(output)[-1]) as file:
            offset = file["archive/train_loss"].id.get_offset()
        stored = part.read_bytes()
        part.write_bytes(stored[:offset] + (b"" if cut else b"?" + stored[offset + 1 :]))
        writer.conclude()
        assert writer.has_lost_runs
    with h5py.File(output) as file:
        assert holds(file, [record(repeat=repeat) for repeat in range(2)])


def test_a_reader_misses_nothing_when_a_merge_overtakes_it(output):
    with begun(output) as writer:
        commit(writer, range(3))
        open_results, has_merged = reader.open_results, []

        def merge_then_open(path):
            if not has_merged:
                has_merged.append(True)
                writer.conclude()
                writer.remove_parts()
            return open_results(path)

        with patch.object(reader, "open_results", merge_then_open):
            assert repeats_in(output) == [0, 1, 2]


def test_a_checkpoint_comes_back_whole_is_replaced_and_goes_with_its_run(output):
    state = {
        "history": np.zeros(2, "i4, f8"),
        "history/a.b": np.float32([np.nan]),
        "round": 3,
        "loss": "mse",
    }
    with begun(output) as writer:
        writer.save("a-0-0", {"result 1": state})
        writer.flush()
        writer.save(
            "a-0-0", {"milestone": state, "timings": {}, "state 2/3": {"none": np.zeros(0)}}
        )
    with begun(output) as writer:
        restored = writer.restore("a-0-0")
        assert writer.restore("a-1-0") is None
        commit(writer, [0])
    assert restored.keys() == {"milestone", "timings", "state 2/3"}
    for name, value in (state | {"loss": b"mse"}).items():
        assert np.asarray(restored["milestone"][name]).tobytes() == np.asarray(value).tobytes()
    assert not list(parts_folder(output).glob("run-*"))


def test_records_are_committed_soon_and_checkpoints_later_however_often_they_change(output):
    now = 0.0
    thread = ThreadPoolExecutor(1)
    writer = Writer(output, lambda: None, thread, clock=lambda: now)
    writer.begin({})
    writer.finish(record(), "finished")
    for now in range(int(CHECKPOINT_SECONDS + COMMIT_SECONDS)):
        writer.save("b-0-0", {"milestone": {"round": now}})
        writer.tick()
        thread.submit(int).result()
        assert repeats_in(output) == [0] * (now >= COMMIT_SECONDS)
        assert (writer.restore("b-0-0") is not None) == (now >= CHECKPOINT_SECONDS)


@contextmanager
def files_limited_to(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_disk_that_fills_at_any_point_of_the_final_merge_damages_nothing(output):
    with begun(output) as writer:
        commit(writer, range(2))
        writer.conclude()
        before = {path: path.read_bytes() for path in committed_files(output)}
        for limit in np.linspace(0, output.stat().st_size - 1, 12, dtype=int):
            with pytest.raises(StorageError, match="File too large"), files_limited_to(limit):
                writer.conclude()
            left = [output, *parts_folder(output).iterdir()]
            assert {path: path.read_bytes() for path in left} == before


def test_a_disk_too_full_for_the_lock_is_a_storage_error(output):
    with pytest.raises(StorageError, match="make room"), files_limited_to(0), writing(output):
        pass
    assert not list(output.parent.iterdir())


def test_a_master_that_has_lost_its_lock_commits_nothing(output):
    with begun(output) as first:
        output.with_name("out.h5.lock").unlink()
        with begun(output) as second:
            commit(second, [1])
            with pytest.raises(StorageError, match="lost its lock"):
                commit(first, [2])
    assert repeats_in(output) == [1]
