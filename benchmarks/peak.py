"""The share of one core's float32 multiply-adds that the scoring kernel reaches.

python -m benchmarks.peak DATA_DIR

The peak is measured, on independent chains in registers. The kernel is credited with one
multiply-add for each connection and seven for each exponential, on a final population.
"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.keel import JOBS
from distevo.compiled import kernel
from distevo.evolution.search import Search
from distevo.methods.ea import EA
from distevo.network.lanes import LANES, load, multiply_add, total
from distevo.network.loss import score_all
from distevo.reading import ReadOptions, read_dataset
from distevo.training.splits import Split, Splitting

STEPS = 3_000_000


def spinner(n_chains):
    """One chain fills 256-bit units, and more would spill. Wider units need three."""

    @kernel
    def spin(start):
        a, b, c, factor = load(start, 0), load(start, 1), load(start, 2), load(start, 3)
        for _ in range(STEPS):
            a = multiply_add(a, factor, 1)
            if n_chains == 3:
                b, c = multiply_add(b, factor, 1), multiply_add(c, factor, 1)
        return total(a + b + c)

    return spin


def least_seconds(function, *arguments):
    seconds = []
    for _ in range(20):
        start = time.thread_time()
        function(*arguments)
        seconds.append(time.thread_time() - start)
    return min(seconds)


if __name__ == "__main__":
    start = np.full((4, LANES), 0.5, np.float32)
    peak = max(n * STEPS * LANES / least_seconds(spinner(n), start) for n in (1, 3))
    print(f"peak: {peak / 1e9:.0f} billion multiply-adds a second")
    for name, (neu, gen, _) in JOBS.items():
        dataset = read_dataset(Path(sys.argv[1], f"{name}.csv"), ReadOptions(target="class"))
        method = EA(name="ea", neu=neu, gen=gen, stall=0)
        part = method.partition(dataset, Split(Splitting(), 0))
        tiled = part.loss.tiled(part.train)
        search = Search(method, 0, tiled, part.n_outputs)
        search.advance(lambda: False)
        networks, (_, connections) = search.population
        in_softmax = 1 if part.n_outputs == 1 else part.n_outputs + 1
        exponentials = np.count_nonzero(networks.kinds) + networks.size * in_softmax
        work = len(part.train) * (connections.sum() + 7 * exponentials)
        print(f"{name}: {work / least_seconds(score_all, networks, tiled) / peak:.0%} of the peak")
