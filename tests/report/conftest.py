import json

import numpy as np
import pandas as pd
import pytest

import distevo

ODD = "<script>a&b_c 5% $\\x^$"
EA = {"name": "ea", "population": 10, "gen": 4}


def study_of(folder, data, methods, name="out.h5", **top):
    """Run a job, given as Python values."""

    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    keys = top | {"data": data, "method": methods}
    (folder / "job.toml").write_text("\n".join(f"{k} = {toml(v)}" for k, v in keys.items()))
    distevo.run(folder / "job.toml", folder / name, workers=1)
    return folder / name


def write_classes(path, seed=0, columns=("a", "b", "c"), classes=("no", "yes")):
    values = np.random.default_rng(seed).uniform(1, 2, (60, 4))
    frame = pd.DataFrame(values[:, :3], columns=columns)
    labels = np.where(values[:, 0] + 0.6 * values[:, 3] > 2.4, *classes)
    frame.assign(target=labels).to_csv(path, index=False)
    return {"path": str(path)}


@pytest.fixture(scope="session")
def six_sets(tmp_path_factory):
    """Enough data sets and splits for every test. The first has awkward names throughout."""
    folder = tmp_path_factory.mktemp("six")
    odd = write_classes(folder / "odd.csv", 9, (ODD, "=b()", "_c"), (f"{ODD}!", "@no"))
    data = [odd | {"name": ODD}, *(write_classes(folder / f"set{n}.csv", n) for n in range(5))]
    edd = EA | {"name": "edd", "vary": {"neu": [1, 2], "alpha2": [1.0, 1.5]}}
    methods = [edd, EA | {"label": f"=_{ODD}"}, {"name": "logistic"}]
    return study_of(folder, data, methods, repeats=5)


@pytest.fixture(scope="session")
def report(six_sets):
    return distevo.Report(six_sets)
