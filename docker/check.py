"""Inside the container: run a study under mpiexec and alone, and check the results."""

import os
import subprocess
import sys
from pathlib import Path

import distevo

JOB = """
repeats = 3
data = [{ path = "sklearn:wine" }]
method = [{ name = "edd", gen = 20 }, { name = "tsea", gen = 20 }, { name = "tseafs", gen = 20 }]
"""
N_RUNS = 3 * (8 + 1 + 1)


def cache() -> dict[Path, int]:
    files = Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")
    return {path: path.stat().st_mtime_ns for path in files}


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=300, check=False)
    sys.stderr.write(done.stderr)
    done.check_returncode()
    return done.stderr


def main() -> None:
    built = cache()
    Path("job.toml").write_text(JOB)
    log = run("mpiexec", "-n", "3", "distevo", "run", "job.toml", "-o", "ranks.h5")
    run("distevo", "run", "job.toml", "-o", "alone.h5", "--workers", "1")
    run(sys.executable, Path(__file__).with_name("fill_cache.py"))
    ranks, alone = (
        distevo.load(name).runs.filter(regex="(?<!_seconds)$") for name in ("ranks.h5", "alone.h5")
    )
    checks = {
        "the user is not root": os.getuid() != 0,
        "three ranks worked": "Workers: 3." in log,
        f"all {N_RUNS} runs finished": len(ranks) == N_RUNS,
        "the mean test accuracy is over 85%": ranks["test_accuracy"].mean() > 0.85,
        "three ranks and one give the same results": ranks.equals(alone),
        "no method needed compiling": bool(built) and cache() == built and "Compiling" not in log,
    }
    for claim, holds in checks.items():
        print("ok  " if holds else "FAIL", claim)
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
