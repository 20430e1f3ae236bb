"""`distevo submit`, and its script under bash with stand-ins for SLURM's commands.

tests/cluster/ runs the same script on a real SLURM."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from distevo.cli import app
from distevo.errors import InputError
from tests.launching import distevo

SCRIPTS = Path(__file__).parents[1] / "slurm"
JOB = 'data = [{ path = "sklearn:iris" }]\nmethod = [{ name = "ea" }]\n'
AWKWARD = """a b 'c' "d" $HOME $(touch ran) `touch ran` %j %(setup)s #e \\f; é"""


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    """Puts a command on PATH. It records its arguments in NAME.args, and then runs `code`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    Path("bin").mkdir()
    Path("job.toml").write_text(JOB)

    def install(name, code=""):
        path = Path("bin", name)
        path.write_text(f'#!/bin/bash\nprintf "%s\\n" "$@" >{name}.args\n{code}\n')
        path.chmod(0o755)

    install("sbatch", "cat >submitted; echo Submitted batch job 7")
    install("scontrol")
    install("squeue")
    install("srun")
    install("sleep", "exec /bin/sleep 0.1")
    return install


def arguments_of(name):
    path = Path(f"{name}.args")
    return path.read_text().splitlines() if path.exists() else None


def submit(*options, job="job.toml", output="out.h5"):
    words = ["submit", job, "-o", output, *options]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def execute(script, *arguments, restarts=0, **variables):
    Path("script").write_text(script)
    env = os.environ | {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": str(restarts)} | variables
    return subprocess.run(["bash", "script", *arguments], env=env, timeout=60).returncode


def directives(script):
    return [line.split(" ", 1)[1] for line in script.splitlines() if line.startswith("#SBATCH")]


def test_the_plain_scripts_come_from_the_template():
    batches = runpy.run_path(str(SCRIPTS / "generate.py"))["SCRIPTS"]
    found = {path.name: path.read_text() for path in SCRIPTS.glob("*.sbatch")}
    assert found == {name: batch.script().text for name, batch in batches.items()}, (
        "slurm/generate.py"
    )


def test_a_plain_script_passes_its_arguments_on():
    assert execute((SCRIPTS / "mpich.sbatch").read_text(), AWKWARD, "-o", "x") == 0
    assert arguments_of("srun") == ["--mpi=pmi2", "distevo", "run", AWKWARD, "-o", "x"]


def test_sbatch_gets_the_script_that_a_dry_run_prints():
    options = "--nodes=2", "--tasks=6", "--time=1-12", "--partition=p", "--account=a"
    options += "--sbatch=--mem=8G", "--sbatch=--comment=it's a\\b #c"
    script = submit(*options, "--dry-run")
    assert arguments_of("sbatch") is None
    assert submit(*options) == "Submitted batch job 7\n"
    assert Path("submitted").read_text() == script
    assert arguments_of("sbatch") == [*directives(script)[:-1], "--comment=it's a\\b #c"]
    assert directives(script) == [
        *("--signal=B:USR1@60", "--requeue", "--no-kill", "--open-mode=append"),
        "--job-name=distevo-out",
        *("--nodes=2", "--ntasks=6", "--time=1-12", "--partition=p", "--account=a", "--mem=8G"),
        r"""'--comment=it'"'"'s a\\b #c'""",
    ]


def test_awkward_paths_stay_text(tmp_path):
    Path(AWKWARD).mkdir()
    Path("job.toml").rename(job := f"{AWKWARD}/job.toml")
    assert execute(submit("--data-dir", AWKWARD, "--dry-run", job=job, output=f"{AWKWARD}.h5")) == 0
    folder = str(tmp_path / AWKWARD)
    assert arguments_of("srun") == [
        *("--mpi=pmi2", sys.executable, "-m", "distevo", "run", f"{folder}/job.toml"),
        *("--output", f"{folder}.h5", "--data-dir", folder),
    ]
    assert not Path("ran").exists()


def test_a_site_chooses_its_setup_launcher_and_program(stand_in):
    stand_in("mpirun", 'exit "$CODE"')
    site = "--launcher=mpirun --tag '$a b'", "--program=apptainer exec x.sif distevo"
    assert execute(submit(*site, "--setup=export CODE=$((1 + 1))", "--dry-run")) == 2
    assert arguments_of("mpirun")[:6] == ["--tag", "$a b", "apptainer", "exec", "x.sif", "distevo"]


def test_a_failed_setup_starts_no_ranks():
    assert execute(submit("--setup=false", "--dry-run")) == 1
    assert arguments_of("srun") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time=soon"], "--time is 'soon'"),
        (["--nodes=3", "--tasks=2"], "at least 3"),
        (["--partition=a\n#SBATCH --exclusive"], "line break"),
        (["--data-dir=a\r\nb"], "line break"),
        (["-o", "caf\udce9/out.h5"], "not UTF-8"),
        (["-o", "job.toml/out.h5"], "Cannot write"),
        (["-o", "job.toml"], "job.toml"),
        (["--sbatch=--mem 8G"], "--name=value"),
        (["--sbatch=--array=1-4"], "one job"),
        (["--launcher=srun '"], "No closing quotation"),
        (["--program="], "--program is empty"),
    ],
)
def test_bad_options_are_refused_before_sbatch(options, message):
    with pytest.raises(InputError, match=message):
        submit(*options)
    assert arguments_of("sbatch") is None


def test_a_bad_job_exits_2_before_sbatch():
    Path("job.toml").write_text(JOB.replace("sklearn:iris", "absent.csv"))
    assert "absent.csv" in distevo("submit", "job.toml", "-o", "out.h5", code=2).stderr
    assert arguments_of("sbatch") is None


def test_a_refusing_or_missing_sbatch_is_explained(stand_in, monkeypatch):
    stand_in("sbatch", "exit 1")
    with pytest.raises(InputError, match="sbatch exited with 1"):
        submit()
    monkeypatch.setenv("PATH", "nowhere")
    with pytest.raises(InputError, match="Cannot run sbatch"):
        submit()


def step(on_warning):
    """A job step that has its batch shell warned, and runs `on_warning` when that is passed on."""
    return f"trap '{on_warning}' USR1; kill -USR1 $PPID; while :; do /bin/sleep 0.02; done"


@pytest.mark.parametrize(
    ("srun", "restarts", "code", "is_requeued"),
    [
        pytest.param(step("exit 75"), 0, 75, True, id="saved"),
        pytest.param(step("exit 137"), 1, 75, True, id="saved, and another rank killed"),
        pytest.param(step("exit 75"), 2, 75, False, id="no requeues left"),
        pytest.param(step("exit 0"), 0, 0, False, id="done after the warning"),
        pytest.param(step("exit 1"), 0, 1, False, id="failed after the warning"),
        pytest.param(step("exit 2"), 0, 2, False, id="refused after the warning"),
        pytest.param(step("kill $PPID; exit 75"), 0, 75, False, id="cancelled after the warning"),
        pytest.param("kill $PPID; exit 75", 0, 75, False, id="cancelled"),
        pytest.param("kill $PPID; exit 137", 0, 137, False, id="cancelled and killed"),
    ],
)
def test_only_a_warned_and_unfinished_job_is_requeued(stand_in, srun, restarts, code, is_requeued):
    stand_in("srun", srun)
    assert execute(submit("--max-requeues=2", "--dry-run"), restarts=restarts) == code
    assert arguments_of("scontrol") == (["requeue", "Incomplete", "7"] if is_requeued else None)


def test_a_step_that_ignores_the_warning_is_killed_and_requeued(stand_in):
    stand_in("srun", step(":"))
    stand_in("sleep")
    assert execute(submit("--dry-run")) == 75
    assert arguments_of("scontrol") == ["requeue", "Incomplete", "7"]


@pytest.mark.parametrize(("n_deaths", "code"), [(2, 0), (3, 137)])
def test_a_step_whose_rank_dies_is_started_again_a_bounded_number_of_times(
    stand_in, n_deaths, code
):
    stand_in("sleep")
    stand_in("srun", f"echo >>starts; (($(wc -l <starts) > {n_deaths})) || exit 137")
    assert execute(submit("--max-restarts=2", "--dry-run")) == code
    assert len(Path("starts").read_text()) == 3


def test_a_restart_asks_only_for_the_nodes_that_are_left(stand_in):
    stand_in("sleep")
    stand_in("squeue", "echo n1,n10")
    stand_in("scontrol", 'tr , "\\n" <<<"$3"')
    stand_in("srun", "echo $SLURM_NNODES $SLURM_NTASKS $SLURM_TASKS_PER_NODE >>starts")
    sizes = {"SLURM_NNODES": "3", "SLURM_NTASKS": "11", "SLURM_TASKS_PER_NODE": "4(x2),3"}
    assert execute(submit("--dry-run"), SLURM_JOB_NODELIST="n1,n2,n10", **sizes) == 0
    assert Path("starts").read_text().splitlines() == ["3 11 4(x2),3", "2 7 4,3"]


def test_shards_are_an_array_and_a_merge_that_waits_for_it(stand_in, tmp_path):
    stand_in("sbatch", "cat >>submitted; echo Submitted batch job 7")
    stand_in("distevo")
    submit("--shards=3", "--program=distevo", "--sbatch=--ntasks-per-node=9", output=AWKWARD)
    assert arguments_of("sbatch")[1:] == [
        *("--nodes=1", "--ntasks=1", "--time=1:00:00", "--dependency=afterany:7")
    ]
    _, array, merge = Path("submitted").read_text().split("#!/bin/bash")
    assert "--array=0-2" in directives(array)
    shards = [f"{tmp_path / AWKWARD}.shards/{number}-of-3.h5" for number in range(3)]
    assert execute(array, SLURM_ARRAY_TASK_ID="1") == execute(merge) == 0
    assert arguments_of("srun")[-4:] == ["--shard", "1/3", "--output", shards[1]]
    assert arguments_of("distevo") == ["merge", *shards, "--output", str(tmp_path / AWKWARD)]
