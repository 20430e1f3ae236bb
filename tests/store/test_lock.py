import errno
import logging
import socket
import time
from pathlib import Path
from unittest.mock import patch

import pytest

from distevo.errors import InputError
from distevo.store import lock
from distevo.store.lock import is_held, locking


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.h5"


def test_a_live_lock_is_seen_and_refuses_others_until_it_is_released(output):
    with locking(output) as check:
        assert is_held(output)
        with pytest.raises(InputError, match="Another run"), locking(output):
            pass
        check()
    assert not is_held(output)
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize("is_whole", [True, False], ids=["from another host", "half written"])
def test_a_dead_lock_expires(output, monkeypatch, caplog, is_whole):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2.0)
    monkeypatch.setattr(lock, "_HEARTBEATS_SECONDS", 0.1)
    caplog.set_level(logging.INFO, "distevo")
    marker = output.with_name("out.h5.lock")
    with locking(output):
        text = marker.read_text()
    assert socket.gethostname() in text
    marker.write_text(text.replace(socket.gethostname(), "elsewhere") if is_whole else "")
    assert not is_held(output)
    with locking(output) as check:
        check()
    assert "Waiting up to 2 s" in caplog.text


def test_an_output_that_cannot_be_made_is_bad_input(output):
    output.touch()
    with pytest.raises(InputError, match="Choose another output"), locking(output / "below.h5"):
        pass


def test_a_failed_read_or_a_second_link_does_not_lose_the_lock(output):
    with locking(output) as check:
        marker = output.with_name("out.h5.lock")
        reads = [OSError(errno.ESTALE, "Stale file handle"), marker.read_bytes()]
        with patch.object(Path, "read_bytes", side_effect=reads) as read:
            check()
        assert read.call_count == 2
        output.with_name("backup").hardlink_to(marker)
        time.sleep(1.5)
        check()
        assert is_held(output)
