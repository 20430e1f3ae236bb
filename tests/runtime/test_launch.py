"""Starting: on any number of ranks, with or without MPI, and with or without a compile cache."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest

import distevo
from tests.launching import command
from tests.runtime.rig import JOB, N_RUNS, ending

THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@pytest.fixture
def default_threads(monkeypatch):
    for name in THREAD_COUNTS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def no_mpi(tmp_path):
    return {"MPI4PY_LIBMPI": str(tmp_path / "no-such-library.so")}


def workers_of(output):
    with h5py.File(output) as file:
        return set(file["timings/worker"][:].astype(str))


@pytest.mark.usefixtures("default_threads")
@pytest.mark.parametrize("ranks", [1, 2, pytest.param(5, marks=pytest.mark.slow)])
def test_ranks_slices_and_delays_change_no_bits(rig, straight, ranks):
    log = rig.run("hurry delay count_threads", ranks=ranks)
    assert rig.bits() == straight
    assert len(workers_of(rig.output)) == ranks
    assert [path.name for path in rig.folder.glob("out*")] == ["out.h5"]
    for threads in map(json.loads, set(rig.notes("threads"))):
        assert len(threads) > 1
        assert set(threads.values()) == {1}
    assert re.search(r"^\d+ of 12 runs, 0:00:\d\d so far, about [\d:]+ left$", log, re.MULTILINE)
    assert "\x1b" not in log


@pytest.mark.usefixtures("default_threads")
def test_without_a_launcher_it_needs_no_mpi_and_keeps_a_users_threads(rig, straight, no_mpi):
    rig.run("hurry delay count_threads", env=no_mpi | {"NUMBA_NUM_THREADS": "3"})
    assert rig.bits() == straight
    assert {json.loads(note)["numba"] for note in rig.notes("threads")} == {3}


@pytest.mark.usefixtures("default_threads")
def test_importing_sets_no_thread_count_and_loads_no_mpi():
    script = "import os, sys, distevo.cli; distevo.run; print(*os.environ, *sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "distevo.runtime.launch" in names
    assert not {*THREAD_COUNTS, "mpi4py"} & set(names)


def test_a_launcher_of_another_mpi_is_explained_before_anything_is_written(rig):
    assert "do not match" in rig.run(code=2, env={"SLURM_STEP_NUM_TASKS": "4"})
    assert not list(rig.folder.glob("out*"))


def test_a_launcher_without_a_library_is_explained(rig, no_mpi):
    assert "finds no MPI library" in rig.run(code=2, env=no_mpi | {"PMI_SIZE": "2"})


def test_a_bad_job_is_reported_once_and_ends_every_rank(rig):
    rig.edit("gen =", "gens =")
    assert rig.run(ranks=2, code=2).count("unknown key `gens`") == 1


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ranks_wait_cheaply_for_a_20_mb_result(rig):
    rig.job.write_text(JOB[JOB.index("[[data]]") : JOB.index("[[method]]")] + "[[method]]\n")
    rig.edit("[[method]]", '[[method]]\nname = "ea"')
    with rig.held("hold=0 enlarge_results=2500000", ranks=3, n_held=1) as process:
        before = [cpu_seconds(rig.pid(rank)) for rank in range(3)]
        time.sleep(5)
        assert max(cpu_seconds(rig.pid(rank)) - before[rank] for rank in range(3)) < 0.5
        (rig.folder / "release").touch()
        assert ending(process)[0] == 0
    assert workers_of(rig.output) <= {"rank 1", "rank 2"}
    with h5py.File(rig.output) as file:
        assert np.array_equal(file["probabilities/value"], np.arange(2_500_000))


def test_a_terminal_gets_a_bar_and_its_cursor_back(rig):
    screen, terminal = pty.openpty()
    words, shown = command("run", rig.job, "-o", rig.output), b""
    with subprocess.Popen(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:  # EIO marks the end
            while piece := stream.read(4096):
                shown += piece
    assert process.returncode == 0
    assert re.search(rf"(━|-{{5}}).* {N_RUNS} of {N_RUNS} runs, .* left", shown.decode())
    assert shown.rindex(b"\x1b[?25l") < shown.rindex(b"\x1b[?25h") < shown.index(b"Done")


@pytest.mark.slow
def test_eight_ranks_compile_once_on_a_cold_cache(rig, straight):
    log = rig.run(ranks=8, env={"NUMBA_CACHE_DIR": str(rig.folder / "cache")})
    assert log.count("Compiling") == 1
    assert rig.bits() == straight


@pytest.mark.slow
def test_a_read_only_install_runs_without_a_home(rig, straight, monkeypatch):
    package = rig.folder / "site" / "distevo"
    shutil.copytree(distevo.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each cache would go stops even root, whom permissions do not.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert "Compiling" in rig.run(env={"PYTHONPATH": str(package.parent), "HOME": os.devnull})
    assert rig.bits() == straight
