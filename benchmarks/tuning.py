"""Are the named models fair opponents? Each one's log loss beside a generous grid search of its family.

    python benchmarks/tuning.py FOLDER [--tables NAME] [--families NAME ...] [--store FOLDER]

FOLDER holds the UCI files named in tuning_tables.py. The grid searches take about 20 minutes of one core.
Each is stored as it ends, so a second run fits only statcmp's side; delete the store after changing a grid
or a table. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from tuning_peers import grid_search
from tuning_tables import DEVELOPMENT, FRESH, HELD_OUT, LATEST, STRAIGHT

from statcmp.models.catalog import build
from statcmp.models.folds import Fold, Problem
from statcmp.models.threads import single_thread

TABLES = {"held-out": HELD_OUT, "fresh": FRESH, "latest": LATEST, "development": DEVELOPMENT}
FAMILIES = ["ridge", "lasso", "splines", "dense", "vb", "vw", "boosting", "random_forest", "tree"]
MAX_MEAN_EXCESS, MAX_EXCESS = 2, 8  # per cent of the peer's log loss
MAX_AUC_LOST = 0.005


def stored_search(family: str, problem: Problem, fold: Fold, file: Path) -> tuple[np.ndarray, float]:
    """The peer's probabilities and CPU seconds."""
    if not file.exists():
        start = time.process_time()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            probabilities = grid_search(family, problem, fold)
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_name("unfinished.npz")
        np.savez(unfinished, probabilities=probabilities, seconds=time.process_time() - start)
        unfinished.replace(file)
    with np.load(file) as stored:
        return stored["probabilities"], float(stored["seconds"])


def contest(name: str, family: str, problem: Problem, folds: list[Fold], store: Path) -> dict:
    searches = [
        stored_search(family, problem, fold, store / f"{name}, {family}, {position}.npz")
        for position, fold in enumerate(folds)
    ]
    model, start = build(family, {}), time.process_time()
    fits = model.predict_folds(problem, folds)
    seconds = time.process_time() - start
    truth, classes = np.concatenate([problem.y[fold.test] for fold in folds]), range(problem.n_classes)
    return {
        "table": name,
        "family": family,
        "own": log_loss(truth, np.vstack([fit.probabilities for fit in fits]), labels=classes),
        "peer": log_loss(truth, np.vstack([probabilities for probabilities, _ in searches]), labels=classes),
        "own seconds": seconds,
        "peer seconds": sum(seconds for _, seconds in searches),
    }


def mean_auc(family: str, problem: Problem, folds: list[Fold]) -> float:
    fits = zip(folds, build(family, {}).predict_folds(problem, folds), strict=True)
    return float(
        np.mean([roc_auc_score(problem.y[fold.test], fit.probabilities[:, 1]) for fold, fit in fits])
    )


def report_contests(contests: pd.DataFrame) -> dict[str, bool]:
    contests["excess"] = 100 * (contests["own"] / contests["peer"] - 1)
    excess = contests.pivot_table("excess", "table", "family", sort=False)
    seconds = contests.groupby("family")[["peer seconds", "own seconds"]].sum().T
    summary = pd.concat([excess, excess.agg(["mean", "max"]), seconds])[excess.columns]
    print(f"Log loss above the grid search's, %\n{summary.round(1).to_string()}\n", flush=True)
    met = {}
    for family, own in excess.items():
        met[f"{family} within {MAX_MEAN_EXCESS}% on average"] = own.mean() <= MAX_MEAN_EXCESS
        met[f"{family} nowhere over {MAX_EXCESS}% above"] = own.max() <= MAX_EXCESS
    return met


def report_straight_truths(folder: Path) -> dict[str, bool]:
    tables = {name: table.load(folder) for name, table in STRAIGHT.items()}
    aucs = pd.DataFrame(
        {
            family: {name: mean_auc(family, *tables[name]) for name in tables}
            for family in ("ridge", "splines")
        }
    )
    aucs["lost"] = aucs["ridge"] - aucs["splines"]
    aucs.loc["mean"] = aucs.mean()
    print(f"AUC where the truth is linear\n{aucs.round(4).to_string()}\n")
    return {f"splines lose at most {MAX_AUC_LOST} AUC": aucs.loc["mean", "lost"] <= MAX_AUC_LOST}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", choices=TABLES, default="held-out")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--store", type=Path, default=Path("out/tuning"))
    arguments = parser.parse_args()
    contests = []
    build("dense", {})  # imports torch, whose threads must be limited too
    with single_thread():
        for name, table in TABLES[arguments.tables].items():
            problem, folds = table.load(arguments.folder)
            contests += [
                contest(name, family, problem, folds, arguments.store) for family in arguments.families
            ]
            print(f"Done: {name}", file=sys.stderr, flush=True)
        met = report_contests(pd.DataFrame(contests))
        if "splines" in arguments.families:
            met |= report_straight_truths(arguments.folder)
    missed = [target for target, is_met in met.items() if not is_met]
    print(*(f"MISSED: {target}" for target in missed), f"{len(met) - len(missed)} targets met", sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
