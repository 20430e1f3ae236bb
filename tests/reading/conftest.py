import logging

import pytest

from distevo.reading import ReadOptions, read_dataset


@pytest.fixture(autouse=True)
def _notes(caplog):
    caplog.set_level(logging.INFO, "distevo")


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, **options: read_dataset(write(content), ReadOptions(**options))
