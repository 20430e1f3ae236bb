"""What differs between sites: launchers' variables, and compile caches."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import distevo
from distevo.compiled import compiled_sources
from distevo.runtime.launchers import Launcher, find_launcher
from tests.launching import BIN

STEP = {"SLURM_STEP_NUM_TASKS": "4"}


@pytest.mark.parametrize(
    ("variables", "launcher"),
    [
        ({}, None),
        ({"SLURM_NTASKS": "4"}, None),
        ({"PMI_SIZE": ""}, None),
        ({"PMI_ID": "2"}, Launcher(None, 2)),
        ({"PMIX_RANK": "0"}, Launcher(None, 0)),
        ({"PALS_RANKID": "1"}, Launcher(None, 1)),
        (STEP | {"SLURM_PTY_PORT": "4000", "SLURM_PROCID": "0"}, None),
        (STEP, Launcher(4, None, is_plain_srun=True)),
        (STEP | {"PMI_SIZE": "4", "PMI_RANK": "3"}, Launcher(4, 3)),
        (STEP | {"PMI_SIZE": "1", "PMI_RANK": "0", "MPI_LOCALNRANKS": "1"}, Launcher(1, 0)),
        ({"SLURM_STEP_NUM_TASKS": "1", "PMI_ID": "5"}, Launcher(None, 5)),
    ],
)
def test_a_launcher_is_known_by_its_variables(monkeypatch, variables, launcher):
    monkeypatch.setattr(os, "environ", variables)
    assert find_launcher() == launcher


@pytest.mark.slow
def test_a_launcher_that_exports_no_size_gets_one_study_from_its_ranks(rig, straight):
    assert "Workers: 2." in rig.run(ranks=2, mpiexec=[BIN / "mpiexec", "-pmi-port"])
    assert rig.bits() == straight


def test_a_rank_that_is_alone_in_its_world_is_refused(rig):
    assert "do not match" in rig.run(code=2, env={"PALS_RANKID": "1"})


KERNEL = """
from distevo.compiled import kernel, target_cpu

@kernel
def double(x):
    return 2 * x

print(double(2), sum(double.stats.cache_hits.values()), target_cpu())
"""


@pytest.mark.slow
def test_a_full_damaged_or_shared_cache_costs_only_a_compilation(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)

    def run(limit=resource.RLIM_INFINITY, **variables):
        return subprocess.run(
            [sys.executable, "-B", script],
            env=os.environ | variables | {"NUMBA_CACHE_DIR": str(tmp_path)},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
            capture_output=True,
            text=True,
            check=True,
        )

    assert "Cannot save compiled code" in run(limit=100).stderr
    assert run().stdout.startswith("4 0 ")
    assert run(NUMBA_CPU_NAME="generic").stdout == "4 0 generic\n"
    indexes = list(tmp_path.rglob("*.nbi"))
    assert len(indexes) == 2
    for index in indexes:
        index.write_bytes(index.read_bytes()[:40])
    assert run().stdout.startswith("4 0 ")
    assert run().stdout.startswith("4 1 ")


def test_the_cache_depends_on_every_module_that_compiled_code_can_read():
    package = Path(distevo.__file__).parent
    modules = {str(path.relative_to(package)) for path in compiled_sources()}
    assert {"compiled.py", "network/lanes.py", "network/tiled.py", "data/table.py"} <= modules
    assert not any(module.startswith(("cli", "runtime", "report")) for module in modules)
