"""These tests run inside sandbox.sh, which `make test-cluster` starts."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.launching import distevo, stored_bits

JOB = """
repeats = {repeats}
data = [{{ path = "sklearn:breast_cancer" }}]
method = [{{ name = "tsea", gen = {gen}, stall = 0 }}]
"""


class Study(NamedTuple):
    job: Path
    bits: dict
    """Of a local run on threads."""


@pytest.fixture(scope="session", autouse=True)
def _sandbox():
    # The tests cancel jobs and kill ranks: never on a site's own cluster.
    if os.environ.get("SLURM_CONF") != "/run/slurm/slurm.conf" or os.uname().nodename != "head":
        pytest.exit("Run these tests with `make test-cluster`.", returncode=2)


@pytest.fixture(scope="session")
def write_job(tmp_path_factory):
    def write(repeats, gen):
        job = tmp_path_factory.mktemp("job") / "job.toml"
        job.write_text(JOB.format(repeats=repeats, gen=gen))
        return job

    return write


def _run_locally(job):
    distevo("run", job, "-o", job.with_suffix(".h5"))
    return Study(job, stored_bits(job.with_suffix(".h5")))


@pytest.fixture(scope="session")
def short(write_job):
    """It also fills the compile cache."""
    return _run_locally(write_job(repeats=6, gen=20))


@pytest.fixture(scope="session")
def long(write_job):
    """Long enough to be signalled on the way."""
    return _run_locally(write_job(repeats=4, gen=500))
