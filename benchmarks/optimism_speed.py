"""Times 500 bootstrap validations of a logistic regression beside R's rms::validate, and ten times the rows.

    python benchmarks/optimism_speed.py [--rounds N]

One core each. The first race is like for like: drawing, refitting and scoring the samples. The second sets
all of `develop` against the same peer: it also audits the table, cross-validates 10 x 10 and in halves, and
gives thresholds, effects, importance and instability.
"""

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from r_peer import run_r
from sklearn.datasets import make_classification
from timing import Race, Skipped, print_races, race

import statcmp
from statcmp.data.units import Units
from statcmp.evaluation.development.optimism import optimisms
from statcmp.evaluation.development.refitting import Refitter
from statcmp.evaluation.development.resampling import Bootstraps, risks_of
from statcmp.models.threads import single_thread

SAMPLES = 500
IN_RMS = f"validate(lrm(y ~ ., d, x = TRUE, y = TRUE), B = {SAMPLES})['Dxy', 'index.corrected'] / 2 + 0.5"

develop = partial(statcmp.develop, target="y", n_jobs=1, progress=False)


def made_up_table(n_rows: int) -> pd.DataFrame:
    X, y = make_classification(n_rows, 16, n_informative=8, n_redundant=0, flip_y=0.1, random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def races(rounds: int = 3) -> Iterator[Race | Skipped]:
    table = made_up_table(500)
    study = develop(table, model="logistic")
    [spec], y = study.held_out.fitted.specs.values(), study.dataset.y

    def bootstrap() -> float:
        plan = Bootstraps.draw(Units.from_outcome(y, None), SAMPLES, np.arange(len(y)), seed=0)
        risks = risks_of(Refitter(spec, n_jobs=1, cache=None, progress=False).fits(plan, spec.problem))
        return study.performance["apparent"]["auc"] - optimisms(y, risks, plan.folds)["auc"].mean()

    def whole() -> float:
        return develop(table, model="logistic", resamples=SAMPLES).performance["validated"]["auc"]

    peer = partial(run_r, IN_RMS, ["rms"], d=table)
    with single_thread():
        yield race(
            f"{SAMPLES} bootstrap validations, 500 rows", peer=peer, own=bootstrap, target=5, rounds=rounds
        )
        yield race("The same, with all else that develop does", peer=peer, own=whole, target=1, rounds=rounds)


def cost(table: pd.DataFrame, model: str) -> np.ndarray:
    """CPU seconds, and the peak of traced memory in MB, at a fixed number of fits."""
    run = partial(develop, table, model=model, repeats=1, resamples=50)
    start = time.process_time()
    run()
    seconds = time.process_time() - start
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def print_growth(n_rows: int = 6_000) -> None:
    print(f"\n| Model | {n_rows:,} rows | {10 * n_rows:,} rows | Ratios (target 12) |\n|---|--:|--:|--:|")
    for model in ("logistic", "splines"):
        small, large = (cost(made_up_table(rows), model) for rows in (n_rows, 10 * n_rows))
        cells = [f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (small, large)]
        print(f"| {model} | {' | '.join(cells)} | {', '.join(f'{ratio:.1f}' for ratio in large / small)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    print_races(races(parser.parse_args().rounds))
    with single_thread():
        print_growth()
