"""The SPSS-style perceptron against a grid search over MLPClassifier's hidden units, on five tables.

Usage: python benchmarks/spss_mlp.py [--peer-folds N] [--jobs N] [--data FOLDER]

Both sides get the same 10x10 splits and the same cores. The peer's time is scaled up from the first folds,
on which both are scored. FOLDER holds four UCI files (numbers 45, 174, 225 and 529); a table whose file is
absent is skipped.
"""

import argparse
import os
import warnings
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import Race, Timed, print_races, timed

from statcmp import SPSSMLPClassifier
from statcmp.data.dataset import Dataset
from statcmp.data.examples import breast_cancer
from statcmp.data.prepare import prepare
from statcmp.data.reading import read_table
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.models.folds import Problem
from statcmp.models.threads import single_thread

TARGET = 60
# File: its header row, the outcome's position, and the event's labels.
UCI_FILES = {
    "processed.cleveland.data": (0, -1, [1, 2, 3, 4]),
    "ilpd.csv": (0, -1, 1),
    "sylhet.csv": (1, -1, "Positive"),
    "parkinsons.data": (1, 17, 1),
}
GROUPS = {"parkinsons.data": "name:stem"}


def tables(folder: Path) -> Iterator[Dataset]:
    yield prepare(breast_cancer(), target="diagnosis")
    for name, (header, outcome, positive) in UCI_FILES.items():
        if (folder / name).exists():
            table = read_table(folder / name, header=header)
            groups = GROUPS.get(name)
            yield prepare(table, target=table.columns[outcome], positive=positive, groups=groups)


def grid_search() -> Pipeline:
    coding = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
    )
    grid = {"hidden_layer_sizes": [(units,) for units in range(1, 11)]}
    return make_pipeline(coding, GridSearchCV(MLPClassifier(random_state=0), grid, cv=3, scoring="roc_auc"))


def run(dataset: Dataset, peer_folds: int, jobs: int) -> Race:
    plan = plan_splits(dataset.y, dataset.clusters, test="corrected_t", seed=0)
    splits = [(fold.train, fold.test) for fold in plan.folds[:peer_folds]]

    def peer(n_folds: int = peer_folds) -> float:
        return cross_val_score(
            grid_search(), dataset.X, dataset.y, cv=splits[:n_folds], scoring="roc_auc", n_jobs=jobs
        ).mean()

    def own() -> float:
        fits = fit_models(
            {"mlp": SPSSMLPClassifier()}, Problem.from_dataset(dataset), plan, n_jobs=jobs, progress=False
        )
        scores = Predictions.from_fits(dataset.y, plan.folds, fits).scores("mlp", plan.n_main, ["auc"])
        return scores["auc"][:peer_folds].mean()

    work = f"SPSS-style MLP, 10x10 CV, {dataset.source.name}; peer timed on {len(splits)} folds"
    # Each side starts its workers before it is timed.
    peer(jobs)
    by_peer = timed(peer).scaled(len(plan.folds) / len(splits))
    own()
    return Race(work, TARGET, "AUC", by_peer, timed(own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-folds", type=int, default=10, help="of the 100")
    parser.add_argument("--jobs", type=int, default=1, help="cores for each side")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    options = parser.parse_args()
    # The peer warns in every fit that reaches its 200 epochs; its workers read the variable.
    os.environ["PYTHONWARNINGS"] = "ignore::UserWarning"
    warnings.simplefilter("ignore", UserWarning)
    with single_thread():
        datasets = list(tables(options.data))
        races = [run(dataset, options.peer_folds, options.jobs) for dataset in datasets]
    means = (Timed(*side) for side in np.mean([(astuple(r.peer), astuple(r.own)) for r in races], axis=0))
    print_races([*races, Race(f"Mean of {len(races)} tables", TARGET, "AUC", *means)])


if __name__ == "__main__":
    main()
