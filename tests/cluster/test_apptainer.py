"""The recipes of docs/container.md, with the real Apptainer and the image of `make test-docker`."""

import os
import shlex
import subprocess

import pytest

import distevo
from tests.cluster.jobs import submit
from tests.launching import stored_bits

# As root, Apptainer makes a user namespace only on request. For any other user it always does.
EXEC = ["apptainer", "exec", "--userns", "--bind", "/run/tmp"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    sif = tmp_path_factory.mktemp("image") / "distevo.sif"
    uncompressed = ["--mksquashfs-args", "-noD -noF"]
    archive = f"docker-archive:{os.environ['ARCHIVE']}"
    subprocess.run(
        ["apptainer", "build", "--disable-cache", *uncompressed, sif, archive], check=True
    )
    return sif


def test_one_container_and_one_for_each_rank_give_the_same_bits(image, write_job, tmp_path):
    job, program = write_job(repeats=6, gen=20), [*EXEC, str(image)]
    inside = [*program, "mpiexec", "-n", "2", "distevo", "run", job, "-o", tmp_path / "one.h5"]
    subprocess.run(inside, check=True, timeout=600)
    words = f"--program={shlex.join([*program, 'distevo'])}", "--max-restarts=0"
    batch = submit(job, tmp_path / "each.h5", *words, ranks=3)
    batch.ends_as("COMPLETED")
    assert "Workers: 3." in batch.log
    assert distevo.load(tmp_path / "each.h5").is_complete
    assert stored_bits(tmp_path / "each.h5") == stored_bits(tmp_path / "one.h5")
