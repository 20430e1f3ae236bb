"""A results file that breaks its format gets one message, whichever version it has."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import distevo
from distevo.errors import DamagedFile
from distevo.store.reader import Reader
from distevo.study.joining import merge_studies
from tests import launching

FORMAT_1 = Path(__file__).parents[1] / "study/version-1/results.h5"


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    merge_studies([FORMAT_1], path := tmp_path_factory.mktemp("upgraded") / "results.h5")
    return path


def replacing(name, make):
    def damage(file):
        values = file[name][()]
        del file[name]
        if (made := make(values, file)) is not None:
            file[name] = made

    return damage


def creating(name, **options):
    def create(values, file):
        file.create_dataset(name, **{"shape": values.shape, "dtype": values.dtype} | options)

    return replacing(name, create)


def setting(name, value, row=0):
    return lambda file: file[name].__setitem__(row, value)


def in_header(change):
    def changed(text, _):
        change(header := json.loads(text))
        return json.dumps(header)

    return replacing("header", changed)


def virtual(values, file):
    layout = h5py.VirtualLayout(values.shape, values.dtype)
    layout[:] = h5py.VirtualSource(FORMAT_1, "links/weight", values.shape)
    file.create_virtual_dataset("links/weight", layout)


FAULTS = {
    "not a column of float64": replacing("inputs/fill", lambda v, _: np.full(len(v), b"exit(1)")),
    "not a column of int32": replacing("links/source", lambda v, _: v[:, None]),
    "not a column of text": replacing("runs/config", lambda v, _: v.astype(object)),
    "differ in length": replacing("links/weight", lambda v, _: v[1:]),
    "lacks `units/kind`": replacing("units/kind", lambda *_: None),
    "lacks `header`": replacing("header", lambda *_: None),
    "stored in another file": creating("runs/config", external=[(__file__, 0, 10_000)]),
    "is stored in another": replacing("links/weight", virtual),
    "`test` is a link": lambda file: (
        file.pop("test"),
        file.update(test=h5py.ExternalLink(FORMAT_1, "test")),
    ),
    "`row` is a link": replacing("test/row", lambda *_: h5py.SoftLink("/validation/row")),
    "declares more values": creating("links/weight", shape=(2**40,), chunks=(1024,)),
    "needs a filter": creating("links/weight", compression="lzf"),
    "no format version": lambda file: file.attrs.update(format_version="one"),
    "`links/offsets` does not fit": setting("links/offsets", 10**9, row=1),
    "`links/source` has a value": setting("links/source", 1000),
    "`links/target` has a value": setting("links/target", 0),
    "`inputs/column` has a value": setting("inputs/column", -3),
    "`inputs/level` has a value": setting("inputs/level", 99),
    "`classes/label` has a value": setting("classes/label", 99),
    "`test/predicted` has a value": setting("test/predicted", np.nan),
    "`runs/model` has a value": setting("runs/model", 1000),
    "does not fit the sizes": setting("archive/connections", 10**9),
    "no known kind": setting("units/kind", 7),
    "a run that its job lacks": setting("runs/repeat", 5, row=-1),
    "out of order": setting("runs/dataset", b"series"),
    "JSONDecodeError": replacing("header", lambda text, _: text[:-1]),
    "`job.seed` of its header": in_header(lambda header: header["job"].pop("seed")),
    "`job.data.classes.target`": in_header(lambda h: h["job"]["data"]["classes"].update(target=3)),
    "KeyError": in_header(lambda header: header["job"]["data"]["series"]["series"].pop("lags")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_file_of_format_1_is_refused(fault, tmp_path):
    with h5py.File(path := shutil.copy(FORMAT_1, tmp_path), "a") as file:
        FAULTS[fault](file)
    with pytest.raises(DamagedFile, match=fault):
        distevo.load(path)


@pytest.mark.parametrize("name", ["links/weight", "runs/test_rmse", "fronts/train_loss", "header"])
def test_a_changed_value_fails_its_checksum(name, upgraded, tmp_path):
    with h5py.File(path := shutil.copy(upgraded, tmp_path), "a") as file:
        file[name][()] = file[name][()].replace(b"0", b"1") if name == "header" else 0
    with pytest.raises(DamagedFile, match=f"`{name}` fails its checksum"):
        distevo.load(path)


def test_an_upgraded_file_holds_the_same_values(upgraded):
    old, new = launching.stored_bits(FORMAT_1), launching.stored_bits(upgraded)
    assert old.items() <= new.items()


def test_the_command_line_gives_one_message_and_exit_2(upgraded, tmp_path):
    (path := tmp_path / "cut.h5").write_bytes(upgraded.read_bytes()[:50_000])
    (message,) = launching.distevo("show", path, code=2).stderr.splitlines()
    assert message.startswith(f"Error: {path} cannot be read as distevo results")


def test_a_reader_finds_its_runs_again_when_its_file_goes_stale(upgraded):
    reader = Reader(upgraded)
    expected = reader.record(3, ["links"])["links/weight"]
    reader.files[0].close()  # Every read now raises, as on NFS once the file has been replaced.
    assert np.array_equal(reader.record(3, ["links"])["links/weight"], expected)
