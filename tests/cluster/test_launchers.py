"""The mpich wheel and Debian's Open MPI, on one host and on three."""

import os
import re
import subprocess
from pathlib import Path

import h5py
import pytest

from tests.launching import BIN, command, stored_bits

HOSTS = ("h1", "h2", "h3")
LAUNCHERS = {
    "mpich": [BIN / "mpiexec"],
    "openmpi": ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe"],
    "srun": ["srun", "--mpi=none"],
}
ACROSS_HOSTS = {
    "mpich": [
        *("-launcher", "ssh", "-launcher-exec", "/run/on-host", "-hosts", ",".join(HOSTS)),
        *("-genv", "UCX_TLS", "tcp,self"),  # Otherwise it uses shared memory, not the links.
    ],
    "openmpi": ["--mca", "plm_rsh_agent", "/run/on-host", "--host", ",".join(HOSTS)],
}
LIBRARIES = {"mpich": {}, "openmpi": {"MPI4PY_MPIABI": "openmpi"}}


def launch(launcher, library, options, job, output):
    words = [*LAUNCHERS[launcher], *options, *command("run", job, "-o", output)]
    env = os.environ | LIBRARIES[library]
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=120, check=False)


def bytes_sent_to(host):
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.split()[9]) for line in lines if line.split()[0] == f"to-{host}:")


@pytest.mark.parametrize("ranks", ["1", "3"])
@pytest.mark.parametrize("mpi", LIBRARIES)
def test_each_mpi_gives_the_bits_of_a_local_run(mpi, ranks, short, tmp_path):
    done = launch(mpi, mpi, ["-n", ranks], short.job, tmp_path / "out.h5")
    assert done.returncode == 0, done.stderr
    assert f"Workers: {ranks}." in done.stderr
    assert stored_bits(tmp_path / "out.h5") == short.bits


@pytest.mark.parametrize("mpi", LIBRARIES)
def test_three_hosts_get_the_data_over_their_links(mpi, short, tmp_path):
    before = {host: bytes_sent_to(host) for host in HOSTS}
    done = launch(mpi, mpi, [*ACROSS_HOSTS[mpi], "-n", "3"], short.job, tmp_path / "out.h5")
    assert done.returncode == 0, done.stderr
    assert stored_bits(tmp_path / "out.h5") == short.bits
    with h5py.File(tmp_path / "out.h5") as file:
        assert set(file["timings/worker"]) == {b"rank 0", b"rank 1", b"rank 2"}
    data_bytes = 569 * 30 * 8
    for host in HOSTS:  # The workers are sent the data, and the master more than that in results.
        assert bytes_sent_to(host) - before[host] > data_bytes


@pytest.mark.parametrize(
    ("launcher", "library", "message"),
    [
        ("mpich", "openmpi", "do not match"),
        ("srun", "mpich", "do not match"),
        ("openmpi", "mpich", "do not match|unsupported PMI version"),  # The wheel may refuse first.
    ],
)
def test_the_launcher_of_another_mpi_is_refused(launcher, library, message, short, tmp_path):
    done = launch(launcher, library, ["-n", "2"], short.job, tmp_path / "out.h5")
    assert done.returncode != 0
    assert re.search(message, done.stderr), done.stderr
    assert not list(tmp_path.iterdir())
