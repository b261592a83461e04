"""Do variable weights beat ordinary nets? `python benchmarks/variable_weights.py [--race]`.

It runs the study on thirteen real tables, and writes reports/study_variable_weights.html. With `--race` it
sets the study's time beside that of a joblib script that tunes the same families. That script is handed the
coded tables and the splits. It fits every 29th split, and its time is scaled up to all of them.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from plain_models import tuned
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from variable_weights_tables import study_tables

import statcmp
from statcmp.report.writers.html import page

MODELS = ["vw", "vb", "dense", "splines", "boosting"]
REPORT = Path(__file__).resolve().parents[1] / "reports" / "study_variable_weights.html"
STEP = 29  # so that the splits fitted come from every place in a repeat


def plain_loss(model: str, X: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    warnings.simplefilter("ignore")
    filled = X.fillna(X.iloc[train].mean()).to_numpy()
    scaled = StandardScaler().fit(filled[train]).transform(filled)
    fitted = tuned(len(train), seed=0)[model].fit(scaled[train], y[train])
    return log_loss(y[test], fitted.predict_proba(scaled[test]), labels=[0, 1])


def race(suite: statcmp.Benchmark, seconds: float) -> None:
    calls, own, n_fits = [], [], 0
    for result in suite.results.values():
        X, plan = pd.get_dummies(result.dataset.X, dtype=float), result.plan
        n_fits += len(MODELS) * len(plan.folds)
        for model in MODELS:
            losses = result.fold_scores.loc[model, "log_loss"].to_numpy()
            for at in range(0, len(plan.folds), STEP):
                fold = plan.folds[at]
                calls.append(delayed(plain_loss)(model, X, result.dataset.y, fold.train, fold.test))
                own.append((model, losses[at] if at < plan.n_main else np.nan))
    Parallel(n_jobs=-1)(calls[:4])  # starts the workers
    started = perf_counter()
    losses = pd.DataFrame(own, columns=["model", "statcmp"]).assign(script=Parallel(n_jobs=-1)(calls))
    peer = (perf_counter() - started) * n_fits / len(calls)
    print(f"Script {peer:,.0f} s, statcmp {seconds:,.0f} s: {peer / seconds:.1f}x. Mean held-out log loss:")
    print(losses.dropna().groupby("model").mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--race", action="store_true")
    arguments, tables, started = parser.parse_args(), study_tables(), perf_counter()
    suite = statcmp.benchmark(tables, models=MODELS)
    REPORT.write_text(page(suite.report()._repr_html_()), encoding="utf-8")
    seconds = perf_counter() - started
    print(suite.report())
    if arguments.race:
        race(suite, seconds)
