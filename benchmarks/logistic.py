"""Times logistic regression with all metrics over 10x10 CV beside a scikit-learn pipeline, on one core each.

    python benchmarks/logistic.py [--rounds N]

statcmp starts from the table, audit included. The peer is given its columns and splits, and has no penalty,
so that both fit the same model. On the separated table statcmp fits Firth's, and the peer its default ridge.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, precision_score, recall_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Race, print_races, race

import statcmp
from statcmp.data.examples import breast_cancer
from statcmp.models.threads import single_thread

SCORING = {
    "auc": "roc_auc",
    "brier": "neg_brier_score",
    "log_loss": "neg_log_loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "sensitivity": "recall",
    "specificity": make_scorer(recall_score, pos_label=0),
    "ppv": "precision",
    "npv": make_scorer(precision_score, pos_label=0),
    "mcc": "matthews_corrcoef",
}


def logistic_race(work: str, X: np.ndarray, y: np.ndarray, penalty: float, rounds: int) -> Race:
    table = pd.DataFrame(X).add_prefix("x").assign(outcome=y)

    def compared() -> statcmp.Comparison:
        return statcmp.compare(
            table, target="outcome", models=["logistic"], test="corrected_t", n_jobs=1, progress=False
        )

    splits = [(fold.train, fold.test) for fold in compared().plan.folds]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=penalty))
    return race(
        work,
        peer=lambda: cross_validate(pipeline, X, y, cv=splits, scoring=SCORING)["test_auc"].mean(),
        own=lambda: compared().scores.loc["logistic", "auc"],
        target=3,
        rounds=rounds,
    )


def races(rounds: int = 3) -> Iterator[Race]:
    X, y = make_classification(500, 16, n_informative=8, n_redundant=0, flip_y=0.1, random_state=0)
    cancer = breast_cancer()
    is_malignant = (cancer.pop("diagnosis") == "malignant").to_numpy(dtype=int)
    with single_thread():
        yield logistic_race("Logistic with all metrics, 10x10 CV, 500 rows", X, y, np.inf, rounds)
        yield logistic_race("The same, separated in every fold", cancer.to_numpy(), is_malignant, 1, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    print_races(races(parser.parse_args().rounds))
