import logging

import pytest

from distevo.reading import ReadOptions, read_dataset, read_features
from tests.reading.tables import cells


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


@pytest.fixture
def predict(write):
    def predict(training, text, needed=None, **options):
        data = read_dataset(write(training), ReadOptions(**options))
        options = ReadOptions(**options, **data.reading)
        levels = dict(zip(data.features.names, data.features.levels, strict=True))
        columns = {name: levels[name] for name in needed or levels}
        others = {"target": data.target, "ignored": data.ignored}
        return cells(read_features(write(text, "new.csv"), columns, options, [*levels], **others))

    return predict
