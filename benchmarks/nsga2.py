"""Networks scored in a CPU second by `pareto-es` and by pymoo's NSGA-II, on the laser.

python -m benchmarks.nsga2 SERIES_DIR
"""

import sys
import time
from pathlib import Path

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from benchmarks.keel import time_distevo
from distevo.methods.pareto import ParetoEs
from distevo.reading import ReadOptions, read_dataset
from distevo.runtime.warmup import warm_up
from distevo.training.splits import Split, Splitting


class Forecasting(Problem):
    """Training error against squared weights, for a whole population in one matrix product."""

    def __init__(self, inputs, targets):
        super().__init__(n_var=421, n_obj=2, xl=-5.0, xu=5.0)
        self.inputs, self.targets = np.vstack([inputs, np.ones(len(targets))]), targets

    def _evaluate(self, x, out):
        units = 1 / (1 + np.exp(-x[:, :410].reshape(-1, 41) @ self.inputs))
        outputs = (x[:, None, 410:420] @ units.reshape(len(x), 10, -1))[:, 0] + x[:, 420:]
        out["F"] = np.c_[np.square(outputs - self.targets).mean(axis=1), np.square(x).sum(axis=1)]


def main():
    dataset = read_dataset(Path(sys.argv[1], "santafe-laser.csv"), ReadOptions(lags=40))
    split = Split(Splitting(test_size=9093, validation_rows="random"), seed=0)
    method = ParetoEs(name="pareto-es", complexity="squared-weights")
    warm_up([method.minimal()])
    seconds, record = time_distevo(dataset, split, method)
    ours = record["runs/evaluations"] / seconds

    rows = method.partition(dataset, split).train.rows
    problem = Forecasting(dataset.features.values[:, rows] / 255, dataset.labels[rows] / 255)
    start = time.process_time()
    result = minimize(problem, NSGA2(pop_size=100), ("n_gen", 300), seed=0)
    theirs = result.algorithm.evaluator.n_eval / (time.process_time() - start)

    print(f"pymoo: {theirs:,.0f} networks a CPU second, all of 421 connections")
    print(
        f"pareto-es: {ours:,.0f}, or {ours / theirs:.1f}x, over a whole run, seed and tests too; "
        f"their mean size is {np.nanmean(record['history/mean_connections']):.0f} connections, "
        f"and its front has {len(record['archive/hidden']):,} networks"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
