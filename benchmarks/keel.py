"""`ea` beside KEEL's NNEP and a batched NumPy evaluation, in CPU seconds on the same splits.

    python -m benchmarks.keel DATA_DIR [--keel PATH]

PATH is an installed KEEL: a jar, a folder of classes and jars, or a Java class path.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from distevo.methods.base import Run
from distevo.methods.ea import EA
from distevo.reading import ReadOptions, read_dataset
from distevo.runtime.memory import run_in_memory
from distevo.runtime.scheduler import Graph
from distevo.runtime.warmup import warm_up
from distevo.training.splits import Split, Splitting

# neu, gen, and the most mean training loss that counts as no worse than KEEL's: its mean on
# splits 0 to 11, plus two standard errors of a difference.
JOBS = {
    "pima": (4, 120, 0.464),
    "ionosphere": (4, 300, 0.121),
    "balance": (5, 150, 0.131),
    "newthyroid": (3, 300, 0.021),
    "waveform": (3, 50, 0.715),
}
REFINED = {"population": 10, "gen": 10, "refine": 30}
"""The same for every job: a small population, each network taking L-BFGS steps."""
KEEL_MAIN = "keel.Algorithms.Neural_Networks.NNEP_Clas.KEELWrapperClas"


def time_distevo(dataset, split, method):
    """The CPU seconds of a whole run, from splitting the rows to testing, and its record."""
    start = time.process_time()
    (record,) = run_in_memory([Graph("", dataset, method.plan(Run(split, method.name, 0)), {})])
    return time.process_time() - start, record


def numpy_rate(dataset, split, neu, size=1000):
    """Networks a CPU second when NumPy scores a whole population at once, and mutates nothing."""
    train, _ = split.rows(dataset)
    values, labels = dataset.features.values[:, train], dataset.labels[train]
    low, span = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
    logs = np.log1p((values - low) / np.where(span, span, 1))
    random = np.random.default_rng(0)
    hidden = random.normal(size=(size * neu, len(values)))
    output = random.normal(size=(size, len(dataset.classes) - 1, neu))
    seconds = []
    for _ in range(3):
        start = time.process_time()
        outputs = output @ np.exp(hidden @ logs).reshape(size, neu, -1) + 1
        outputs = np.concatenate([outputs, np.zeros_like(outputs[:, :1])], axis=1)
        outputs -= outputs.max(axis=1, keepdims=True)
        of_true_class = outputs[:, labels, np.arange(len(labels))]
        (np.log(np.exp(outputs).sum(axis=1)) - of_true_class).mean(axis=1)
        seconds.append(time.process_time() - start)
    return size / min(seconds)


def write_keel_data(path, dataset, rows):
    values = dataset.features.values
    names = [f"x{number}" for number in range(len(values))]
    lines = ["@relation data"]
    lines += [
        f"@attribute {n} real [{v.min()}, {v.max()}]" for n, v in zip(names, values, strict=True)
    ]
    lines += [f"@attribute class {{{', '.join(f'c{c}' for c in range(len(dataset.classes)))}}}"]
    lines += [f"@inputs {', '.join(names)}", "@outputs class", "@data"]
    lines += [", ".join([*map(str, values[:, row]), f"c{dataset.labels[row]}"]) for row in rows]
    path.write_text("\n".join(lines) + "\n")


def time_keel(class_path, dataset, split, neu, gen):
    """CPU seconds, and the least training loss that it logs.

    A one-generation run is taken off. That sets aside the JVM and the loading of data and, in
    KEEL's favour, its 10,000 first networks.
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in zip(("train", "test"), split.rows(dataset), strict=True):
            write_keel_data(Path(folder, f"{name}.dat"), dataset, rows)
        seconds = []
        for generations in (1, gen):
            Path(folder, "config").write_text(
                'algorithm = NNEP\ninputData = "train.dat" "train.dat" "test.dat"\n'
                f'outputData = "a" "b" "c"\nseed = {split.repeat + 1}\nHidden_nodes = {neu}\n'
                f"Transfer = Product_Unit\nGenerations = {generations}\n"
            )
            # The serial collector is the one that costs KEEL the least CPU.
            java = ["java", "-XX:+UseSerialGC", "-Xmx1g", "-cp", class_path, KEEL_MAIN, "config"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            log = subprocess.run(
                java, cwd=folder, capture_output=True, check=True, timeout=900
            ).stdout
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    best_fitness = float(re.findall(rb"Best: \d+ \( (\S+) /", log)[-1])
    return seconds[1] - seconds[0], 1 / best_fitness - 1


def class_path_of(keel):
    jars = map(str, sorted(Path(keel).rglob("*.jar"))) if Path(keel).is_dir() else []
    entries = [*keel.split(os.pathsep), *jars]
    return os.pathsep.join(str(Path(entry).resolve()) for entry in entries)


def measure(name, arguments):
    """Means over the splits."""
    neu, gen, limit = JOBS[name]
    dataset = read_dataset(arguments.data_dir / f"{name}.csv", ReadOptions(target="class"))
    plain = EA(name="ea", neu=neu, gen=gen, stall=0, **dict(arguments.set))
    refined = plain.changed(**REFINED)
    warm_up([refined.minimal()])
    rows = []
    for repeat in range(arguments.splits):  # by turns, so that all see the same load
        split, row = Split(Splitting(), arguments.seed, repeat), {"limit": limit}
        for label, method in (("refined", refined), ("ea", plain)):
            row[f"{label} s"], record = time_distevo(dataset, split, method)
            row[f"{label} loss"] = record["runs/train_loss"]
        row["networks/s"] = record["runs/evaluations"] / row["ea s"]
        if arguments.keel:
            class_path = class_path_of(arguments.keel)
            row["KEEL s"], row["KEEL loss"] = time_keel(class_path, dataset, split, neu, gen)
        rows.append(row)
    means = pd.DataFrame(rows).mean()
    means["over NumPy"] = means["networks/s"] / numpy_rate(dataset, split, neu)
    return means


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--keel")
    parser.add_argument("--splits", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", nargs=2, action="append", default=[], metavar=("SETTING", "WORD"))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        table = pd.DataFrame({name: measure(name, arguments) for name in JOBS}).T
    for label in ("ea", "refined"):
        over = table.index[table[f"{label} loss"] > table["limit"]]
        print(f"{label}: over the loss limit on {', '.join(over) or 'no job'}")
        if arguments.keel:
            ratios = table[f"{label} ratio"] = table["KEEL s"] / table[f"{label} s"]
            print(f"{label}: {gmean(ratios):.1f}x less CPU than KEEL, as a geometric mean")
    print(markdown(table, ".4g"))


if __name__ == "__main__":
    main()
