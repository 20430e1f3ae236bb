"""Made-up records, and a plain reading of a results file to compare them with."""

import numpy as np

from distevo.store.format import ORDER, RUNS, TABLES


def record(dataset="d", method="m", repeat=0, fold=0, variant=0):
    """A run whose values, and whose tables' lengths, follow from its identity."""
    identity = dict(zip(ORDER, (dataset, method, repeat, fold, variant), strict=True))
    random = np.random.default_rng([*f"{dataset}/{method}".encode(), repeat, fold, variant])

    def values(dtype, size):
        if dtype == "S":
            return np.array([b"x" * n for n in random.integers(1, 9, size)], "S")
        return random.integers(0, 100, size).astype(dtype)

    made = {f"runs/{name}": values(dtype, 1)[0] for name, dtype in RUNS.items()}
    made |= {f"runs/{name}": "text" for name, dtype in RUNS.items() if dtype == "S"}
    for table, columns in TABLES.items():
        size = random.integers(table == "archive", 6)
        made |= {f"{table}/{name}": values(dtype, size) for name, dtype in columns.items()}
    return made | {f"runs/{name}": value for name, value in identity.items()}


def as_lists(records):
    """What a file of these records must hold, worked out with lists."""
    by_identity = {tuple(each[f"runs/{name}"] for name in ORDER): each for each in records}
    runs = [by_identity[identity] for identity in sorted(by_identity)]
    expected = {
        f"runs/{name}": [
            r[f"runs/{name}"].encode() if dtype == "S" else r[f"runs/{name}"] for r in runs
        ]
        for name, dtype in RUNS.items()
    }
    for table, columns in TABLES.items():
        for name in (f"{table}/{column}" for column in columns):
            expected[name] = [value for run in runs for value in run[name].tolist()]
        lengths = [len(run[name]) for run in runs]
        expected[f"{table}/offsets"] = [sum(lengths[:end]) for end in range(len(runs) + 1)]
    return expected


def holds(file, records):
    return all(file[name][:].tolist() == values for name, values in as_lists(records).items())
