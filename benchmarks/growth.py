"""How time and memory grow with the job, each case a fresh `distevo run` on generated data.

python -m benchmarks.growth [tenfold] [large] [shapes] [cores]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import distevo

BASE = {"rows": 2000, "columns": 10, "population": 200, "gen": 100, "repeats": 5}


def make_data(folder, rows, columns):
    # In another process, as a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as elsewhere:
        return elsewhere.submit(write_data, folder, rows, columns).result()


def write_data(folder, rows, columns):
    """Three classes that follow five of the columns, not linearly."""
    path = Path(folder, f"{rows}x{columns}.parquet")
    if not path.exists():
        random = np.random.default_rng(0)
        x = random.lognormal(0, 0.5, (columns, rows))
        score = np.log(x[0] / x[1]) + np.sin(2 * x[2]) + (x[3] > x[4]) + random.normal(0, 0.3, rows)
        table = pd.DataFrame(x.T).add_prefix("x")
        table.assign(label=np.array(list("abc"))[np.digitize(score, [0.7, 1.6])]).to_parquet(path)
    return path


def launch(*arguments):
    """Elapsed seconds, CPU seconds and peak megabytes."""
    command, start = [sys.executable, "-m", "distevo", *map(str, arguments)], time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(command, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run(folder, rows, columns, repeats=1, workers=2, **method):
    place = Path(tempfile.mkdtemp(dir=folder))
    lines = [f"repeats = {repeats}", "[[data]]", f"path = '{make_data(folder, rows, columns)}'"]
    lines += ["[[method]]", *(f"{key} = {value!r}" for key, value in method.items())]
    (place / "job.toml").write_text("\n".join(lines))
    elapsed, _, megabytes = launch(
        "run", place / "job.toml", "-o", place / "out.h5", "--workers", workers
    )
    return elapsed, megabytes, distevo.load(place / "out.h5").runs


def tenfold(folder):
    def cost(**changes):
        _, megabytes, runs = run(folder, workers=1, name="ea", stall=0, **BASE | changes)
        return runs["cpu_seconds"].sum(), megabytes

    seconds, megabytes = cost()
    print(f"{BASE}: {seconds:.2f} CPU s in tasks, {megabytes:.0f} MB")
    for name, size in BASE.items():
        more_seconds, more_megabytes = cost(**{name: 10 * size})
        print(f"10x {name}: {more_seconds / seconds:.1f}x the time, {more_megabytes:.0f} MB")


def large(folder):
    for rows, columns, name in (
        (1_000_000, 30, "auto"),
        (50_000, 30, "tsea"),
        (200, 10_000, "tseafs"),
    ):
        elapsed, megabytes, runs = run(folder, rows, columns, name=name)
        accuracy, connections = runs.loc[0, ["test_accuracy", "connections"]]
        print(
            f"{name} on {rows:,} x {columns:,}: {elapsed:.0f} s, {megabytes:.0f} MB, "
            f"{accuracy:.1%} with {connections} connections"
        )


def shapes(folder):
    """Tables of awkward shapes, each through `distevo fit`: a held-out run and a refit."""
    random = np.random.default_rng(0)
    x, level = random.normal(size=(20_000, 10)), random.integers(5000, size=20_000)
    effects = random.normal(size=5000)[level]
    levels = pd.DataFrame(x).assign(shop=[f"s{n}" for n in level], y=x[:, 0] * x[:, 1] + effects)
    label = random.integers(100, size=5000)
    points = 1.5 * random.normal(size=(100, 10))[label] + x[:5000]
    classes = pd.DataFrame(points).assign(y=[f"c{n}" for n in label])
    genes = random.normal(size=(100, 20_000))
    wide = pd.DataFrame(genes).assign(y=np.where(genes[:, 0] + genes[:, 1] > 0, "a", "b"))
    for name, table in (("5,000 levels", levels), ("100 classes", classes), ("wide", wide)):
        path, output = Path(folder, "shape.parquet"), Path(folder, f"{name}.h5")
        table.add_prefix("x").to_parquet(path)
        elapsed, _, megabytes = launch("fit", path, "-o", output)
        runs = distevo.load(output).runs.filter(["test_accuracy", "test_r2", "connections"])
        print(f"{name}: {elapsed:.0f} s, {megabytes:.0f} MB", runs.dropna(axis=1, how="all"))


def cores(folder):
    (one, _, first), (two, _, second) = (
        run(folder, 100_000, 30, workers=n, name="auto") for n in (1, 2)
    )
    is_same = first.drop(columns="cpu_seconds").equals(second.drop(columns="cpu_seconds"))
    print(
        f"auto on 100,000 x 30: {one:.1f} s on one core, {two:.1f} s on two, "
        f"{one / two:.2f}x; same bits: {is_same}"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tenfold, large, shapes, cores)}
    with tempfile.TemporaryDirectory() as scratch:
        for wanted in sys.argv[1:] or parts:
            parts[wanted](scratch)
