"""Time the feature filters: beside Weka on data files, and alone on large generated tables.

python -m benchmarks.filters weka /usr/share/java/weka.jar DATA.csv...
python -m benchmarks.filters scale
"""

import subprocess
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median
from typing import get_args

import numpy as np
import typer

from distevo.data.filters import FilterName, select_columns
from distevo.data.table import Table
from distevo.reading import ReadOptions, read_dataset
from distevo.training.dataset import Dataset

REPEATS = 30
EVALUATORS: dict[FilterName, str] = {"cfs": "CfsSubsetEval", "cns": "ConsistencySubsetEval"}

# Only the selecting thread is timed, so the JIT compiler and the garbage collector are free too.
WEKA_TIMER = """
import java.lang.management.ManagementFactory;
import weka.attributeSelection.*;

public class Timer {
    public static void main(String[] args) throws Exception {
        var data = new weka.core.Instances(new java.io.FileReader(args[0]));
        data.setClassIndex(data.numAttributes() - 1);
        var clock = ManagementFactory.getThreadMXBean();
        for (int repeat = 0; repeat < Integer.parseInt(args[2]); repeat++) {
            var selection = new AttributeSelection();
            selection.setEvaluator(ASEvaluation.forName(args[1], null));
            selection.setSearch(new BestFirst());
            long start = clock.getCurrentThreadCpuTime();
            selection.SelectAttributes(data);
            System.out.print((clock.getCurrentThreadCpuTime() - start) / 1e9);
            for (int column : selection.selectedAttributes())
                if (column != data.classIndex()) System.out.print(" " + column);
            System.out.println();
        }
    }
}
"""

app = typer.Typer(help=__doc__)


def write_arff(dataset: Dataset, path: Path) -> None:
    """Give Weka the table as distevo parsed it, with numbers for names and levels."""
    table = dataset.features
    with path.open("w") as file:
        print("@relation data", file=file)
        for position, levels in enumerate([*table.levels, dataset.classes]):
            kind = "numeric" if levels is None else str(set(range(len(levels))))
            print(f"@attribute x{position} {kind}", file=file)
        print("@data", file=file)
        for row in np.vstack([table.values, dataset.labels]).T:
            print(",".join(f"{cell:.17g}" for cell in row).replace("nan", "?"), file=file)


def run_weka(jar: Path, name: FilterName, dataset: Dataset) -> tuple[list[float], list[int]]:
    """The CPU seconds of each repeat in one JVM, and the selected columns."""
    with tempfile.TemporaryDirectory() as folder:
        timer, arff = Path(folder, "Timer.java"), Path(folder, "data.arff")
        timer.write_text(WEKA_TIMER)
        write_arff(dataset, arff)
        evaluator = f"weka.attributeSelection.{EVALUATORS[name]}"
        command = ["java", "-cp", str(jar), str(timer), str(arff), evaluator, str(REPEATS)]
        lines = [line.split() for line in subprocess.check_output(command).splitlines()]
    return [float(line[0]) for line in lines], sorted(map(int, lines[0][1:]))


@app.command()
def weka(jar: Path, files: list[Path], target: str = "class") -> None:
    """CPU time of the selection alone, with start-up and file loading set aside on both sides."""
    print("| data | filter | Weka, first ms | Weka, warm ms | distevo ms | ratio to warm | same |")
    print("|---|---|--:|--:|--:|--:|---|")
    for file in files:
        data = read_dataset(file, ReadOptions(target=target))
        rows = np.arange(data.features.n_rows)
        for name in EVALUATORS:
            select = partial(select_columns, name, data.features, data.labels, rows)
            seconds, selected = run_weka(jar, name, data)
            same = "yes" if selected == select().tolist() else "no"
            warm = median(seconds[REPEATS // 2 :])
            ours = median(timeit.repeat(select, timer=time.process_time, repeat=REPEATS, number=1))
            times = " | ".join(f"{1000 * value:.1f}" for value in (seconds[0], warm, ours))
            print(f"| {file.stem} | {name} | {times} | {ours / warm:.2f} | {same} |", flush=True)


def time_generated(name: FilterName, n_rows: int, n_columns: int, n_informative: int) -> str:
    """Two classes and normal columns, the informative ones half a deviation apart."""
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=n_rows, dtype=np.int32)
    values = generator.normal(size=(n_columns, n_rows))
    values[:n_informative] += 0.5 * labels
    table = Table(tuple(map(str, range(n_columns))), (None,) * n_columns, values)
    start = time.process_time()
    selected = select_columns(name, table, labels, np.arange(n_rows))
    return f"{time.process_time() - start:.1f} ({len(selected)})"


@app.command()
def scale() -> None:
    """CPU seconds, and in brackets the number of columns selected, on tall and on wide tables."""
    names = get_args(FilterName)
    for name in names:
        time_generated(name, 200, 10, 5)  # compile
    print("| rows | columns | informative |", " | ".join(names), "|")
    print("|--:" * (3 + len(names)) + "|")
    for n_rows, n_columns in [(100_000, 1_000), (200, 10_000)]:
        for n_informative in (20, n_columns):
            shape = n_rows, n_columns, n_informative
            cells = [f"{n:,}" for n in shape] + [time_generated(name, *shape) for name in names]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    app()
