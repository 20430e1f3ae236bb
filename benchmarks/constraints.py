"""What true constraints cost `auto`: its test error with them over that without, on generated data.

python -m benchmarks.constraints [SEEDS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.tables import markdown
from distevo import EvoNetClassifier, EvoNetRegressor

CONSTRAINTS = {"a": 1, "b": -1, "c": 1}
TRUTHS = {
    "linear": lambda x: x.a - x.b + x.c / 2 + x.d,
    "curves": lambda x: 3 * np.log(x.a) + 4 / x.b + np.tanh(3 * x.c) + np.sin(2 * x.d),
    "steps and ramps": lambda x: np.clip(2 * x.a, 4, 7) - 2 * (x.b > 3) + np.maximum(x.c, 0) + x.d,
    "products": lambda x: 2 * x.a / x.b + x.c * (x.kind == "p") + x.d**2 / 2,
    "saturation": lambda x: 6 * expit(x.a - x.b + x.c) + x.d * (x.kind == "q"),
}


def error_ratio(truth, has_classes, seed, n_train=2000, n_test=20_000):
    random, n = np.random.default_rng(seed), n_train + n_test
    X = pd.DataFrame(
        {"a": random.uniform(1, 5, n), "b": random.uniform(1, 5, n)}
        | {name: random.normal(size=n) for name in "cde"}
        | {"kind": random.choice(list("pqr"), n)}
    )
    score = truth(X) - truth(X).mean()
    y = score > random.logistic(size=n) if has_classes else score + random.normal(0, 0.5, n)

    def error(constraints):
        kind = EvoNetClassifier if has_classes else EvoNetRegressor
        model = kind(monotone_constraints=constraints, random_state=seed)
        model.fit(X[:n_train], y[:n_train])
        if has_classes:
            return log_loss(y[n_train:], model.predict_proba(X[n_train:]))
        return root_mean_squared_error(y[n_train:], model.predict(X[n_train:]))

    return error(CONSTRAINTS) / error(None)


if __name__ == "__main__":
    seeds = range(int([*sys.argv, 3][1]))
    costs = {
        measure: {
            name: 100 * np.mean([error_ratio(truth, has_classes, seed) - 1 for seed in seeds])
            for name, truth in TRUTHS.items()
        }
        for measure, has_classes in (("RMSE, % more", False), ("Log loss, % more", True))
    }
    print(markdown(pd.DataFrame(costs), ".2f"))
