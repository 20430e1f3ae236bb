"""Time `read_dataset` against `pandas.read_csv` on a generated CSV file.

python -m benchmarks.reading [--rows 1000000] [--columns 30] [--repeats 3]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from distevo.reading import ReadOptions, read_dataset


def write_table(path: Path, rows: int, columns: int, mixed: bool) -> None:
    """Numbers with six decimals and a class. A mixed table has NA cells and nominal columns."""
    rng = np.random.default_rng(0)
    table = {}
    for i in range(columns - 1):
        nominal = mixed and i % 5 == 4
        cells = rng.choice(list("abcdef"), rows) if nominal else rng.normal(size=rows).round(6)
        absent = rng.random(rows) < (0.02 if mixed else 0)
        table[f"f{i}"] = pa.array(cells, mask=absent).cast(pa.string()).fill_null("NA")
    table["class"] = rng.choice(["yes", "no"], rows)
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def seconds(read: Callable[[], object]) -> tuple[float, float]:
    """Elapsed and CPU time, which differ as Arrow parses on every core."""
    elapsed, cpu = time.perf_counter(), time.process_time()
    read()
    return time.perf_counter() - elapsed, time.process_time() - cpu


def compare(path: Path, repeats: int) -> None:
    readers = (lambda: pd.read_csv(path), lambda: read_dataset(path, ReadOptions()))
    best = np.min([[seconds(read) for read in readers] for _ in range(repeats)], axis=0)
    for clock, (theirs, ours) in zip(("elapsed", "CPU"), best.T, strict=True):
        print(f"  {clock}: pandas {theirs:.2f} s, distevo {ours:.2f} s, ratio {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for kind in ("numeric", "mixed"):
            write_table(path, arguments.rows, arguments.columns, kind == "mixed")
            print(f"{kind}, {path.stat().st_size / 1e6:.0f} MB")
            compare(path, arguments.repeats)


if __name__ == "__main__":
    main()
