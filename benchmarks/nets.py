"""Times the nets beside MLPClassifier and a plain torch loop, at equal sizes and steps, on one core each.

    python benchmarks/nets.py [--rounds N]

Both sides start from a NumPy table, scale inside each fold, compute in float32 and end with an AUC.
Imports are left out for both.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from plain_torch import PlainTorchClassifier
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Race, Skipped, print_races, race

import statcmp
from statcmp.data.coding import Columns
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.models.folds import Problem
from statcmp.models.threads import single_thread

# In both libraries these give the same number of the same Adam steps.
SHARED = {"hidden_layer_sizes": (32,), "learning_rate": "constant"}
SMALL = {**SHARED, "batch_size": 450, "max_iter": 100, "learning_rate_init": 0.03, "alpha": 4.0}
LARGE = {**SHARED, "batch_size": 200, "max_iter": 10, "learning_rate_init": 0.001, "alpha": 1e-4}


def table(n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(n_rows, width, n_informative=8, flip_y=0.1, random_state=0)
    return X.astype(np.float32), y


def scaled(classifier):
    return make_pipeline(StandardScaler(), classifier)


def never_stopping(settings: dict) -> MLPClassifier:
    return MLPClassifier(**settings, n_iter_no_change=settings["max_iter"])


def cross_validation_races(rounds: int) -> Iterator[Race | Skipped]:
    X, y = table(500, 16)
    plan = plan_splits(y, None, test="corrected_t", seed=0)
    splits = [(fold.train, fold.test) for fold in plan.folds]
    if {len(train) for train, _ in splits} != {SMALL["batch_size"]}:
        raise RuntimeError("The two sides take equal steps only if each training fold is one batch.")

    def peer(classifier) -> float:
        return cross_validate(scaled(classifier), X, y, cv=splits, scoring="roc_auc")["test_score"].mean()

    def own(net) -> float:
        problem = Problem(X.astype(float), Columns.from_numbers(X.shape[1]), y, 2)
        fits = fit_models({"net": net}, problem, plan, n_jobs=1, progress=False)
        return Predictions.from_fits(y, plan.folds, fits).scores("net", plan.n_main, ["auc"])["auc"].mean()

    for name, classifier, net, target in (
        ("Dense net", never_stopping({**SMALL, "shuffle": False}), statcmp.DenseClassifier(**SMALL), 8),
        ("VW net", PlainTorchClassifier("vw"), statcmp.VariableWeightClassifier(), 6),
        ("VB net", PlainTorchClassifier("vb"), statcmp.VariableBiasClassifier(), 6),
    ):
        work = f"{name}, 10x10 CV, 500 rows"
        yield race(work, peer=partial(peer, classifier), own=partial(own, net), target=target, rounds=rounds)


def large_race(rounds: int) -> Race | Skipped:
    X, y = table(120_000, 50)

    def auc(classifier) -> float:
        risks = classifier.fit(X[:100_000], y[:100_000]).predict_proba(X[100_000:])[:, 1]
        return roc_auc_score(y[100_000:], risks)

    peer, own = partial(auc, scaled(never_stopping(LARGE))), partial(auc, statcmp.DenseClassifier(**LARGE))
    return race("One net on 100,000 rows", peer=peer, own=own, target=1.5, rounds=rounds)


def races(rounds: int = 3) -> Iterator[Race | Skipped]:
    # Pays for imports made on first use, such as the optimiser's, before any clock starts.
    PlainTorchClassifier(max_iter=1).fit(*table(50, 16))
    with single_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield from cross_validation_races(rounds)
        yield large_race(rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    print_races(races(parser.parse_args().rounds))
