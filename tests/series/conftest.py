import pytest

from distevo.reading import ReadOptions, read_dataset


@pytest.fixture
def read(tmp_path):
    def read(lines, seed=0, **options):
        path = tmp_path / "data.csv"
        path.write_text("\n".join(lines) + "\n")
        return read_dataset(path, ReadOptions(**options), seed=seed)

    return read
