"""Times a logistic regression pooled over 20 imputations beside R's mice, on one core each.

    python benchmarks/imputation.py [--rounds N]

statcmp does its whole analysis, with the audit and a 10x10 cross-validation. mice imputes, fits and pools.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from r_peer import run_r
from sklearn.datasets import make_classification
from timing import Race, Skipped, print_races, race

import statcmp
from statcmp.models.threads import single_thread

MICE = """
imputed <- mice(d, m = 20, printFlag = FALSE)
fits <- lapply(complete(imputed, "all"), function(one) glm(y ~ ., binomial, one))
mean(summary(pool(fits))$std.error[-1])
"""


def incomplete_table() -> pd.DataFrame:
    """500 rows and 16 predictors, of which five numbers and a category each lack a fifth of their values."""
    X, y = make_classification(500, 16, n_informative=8, n_redundant=0, flip_y=0.1, random_state=0)
    table = pd.DataFrame(X).add_prefix("x")
    table["x5"] = pd.qcut(table["x5"], 3, labels=["low", "middle", "top"])
    is_gap = (np.random.default_rng(0).random(X.shape) < 0.2) & (np.arange(16) < 6)
    return table.mask(is_gap).assign(y=y)


def mean_error(table: pd.DataFrame) -> float:
    options = {"impute": "multiple", "reference": "first", "n_jobs": 1, "progress": False}
    return statcmp.analyse_logistic(table, target="y", **options).coefficients["SE"].iloc[1:].mean()


def races(rounds: int = 3) -> Iterator[Race | Skipped]:
    table = incomplete_table()
    with single_thread():
        mean_error(table)  # imports are left out of the time, as R's are
        yield race(
            "20 imputations, pooled, 500 rows",
            peer=partial(run_r, MICE, ["mice"], d=table),
            own=partial(mean_error, table),
            target=10,
            rounds=rounds,
            measure="mean SE",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    print_races(races(parser.parse_args().rounds))
