"""How wide the intervals of `develop` are, and how often they hold, on small tables drawn from real ones.

    python benchmarks/intervals.py [--development] [--tables N] [--rows N]

The truth is what the final model does on up to 20,000 other rows. An interval's needed width is 3.92 times
the root mean square error of its estimate, over the tables of one population and model. The subgroups are
the thirds of the first number, cut alike in every table. To save time there are 30 resamples.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from populations import DEVELOPMENT, HELD_OUT, Population

from statcmp import develop
from statcmp.evaluation.clinical import usual_thresholds
from statcmp.stats import calibration, calibration_curve, score_folds

MODELS = ("logistic", "splines")
N_NEW_ROWS = 20_000
BOUNDS = ["estimate", "low", "high"]


def true_scores(y: np.ndarray, risk: np.ndarray, threshold: float) -> dict[str, float]:
    fit, scores = (
        calibration(y, risk),
        score_folds(y, risk, np.zeros_like(y), threshold=threshold),
    )
    return {name: value[0] for name, value in scores.items()} | {
        "calibration_slope": fit.slope.estimate,
        "calibration_intercept": fit.intercept.estimate,
        "observed_over_expected": fit.observed_over_expected.estimate,
    }


def trial(population: Population, model: str, n_rows: int, number: int) -> list[tuple]:
    """Each interval of one study: its part of the report, its place there, its metric, bounds and truth."""
    pilot, (table, new) = population.draw(0, 0)[1], population.draw(n_rows, number, N_NEW_ROWS)
    thresholds, first = usual_thresholds(pilot["y"].mean())[::2], pilot.select_dtypes("number").columns[0]
    cuts = np.unique(pilot[first].quantile([1 / 3, 2 / 3]))
    table, new = (rows.assign(part=np.digitize(rows[first], cuts, right=True)) for rows in (table, new))
    numbers = list(table.select_dtypes("number").columns.drop(["y", "part"]))
    study = develop(
        table,
        target="y",
        model=model,
        numeric=numbers,
        copies="apart",
        groups="none",
        exclude="part",
        subgroup="part",
        threshold=thresholds[1],
        thresholds=thresholds,
        resamples=30,
        seed=number,
        n_jobs=1,
        progress=False,
    )
    y, risk = new["y"].to_numpy(), np.asarray(study.model.risk(new))
    truths = {threshold: true_scores(y, risk, threshold) for threshold in thresholds}
    overall = study.performance.rename(columns={"validated": "estimate"})[BOUNDS]
    rows = [("overall", 0, m, *bounds, truths[thresholds[0]][m]) for m, bounds in overall.iterrows()]
    for (_, threshold, metric), bounds in study.thresholds[BOUNDS].iterrows():
        rows.append(("threshold", threshold, metric, *bounds, truths[threshold][metric]))
    for level, own in study.subgroups.groupby("level"):
        within = new["part"] == int(level)
        truth = true_scores(y[within], risk[within], thresholds[1])
        rows += [("subgroup", level, m, *bounds, truth[m]) for (_, m), bounds in own[BOUNDS].iterrows()]
    true_curve, curve = calibration_curve(y, risk), study.calibration.loc["held_out"]
    for threshold in thresholds:
        band = study.decision_curve.loc[threshold, ["held_out", "low", "high"]]
        rows.append(("curve", threshold, "net_benefit", *band, truths[threshold]["net_benefit"]))
        points = [(curve, "observed"), (curve, "low"), (curve, "high"), (true_curve, "observed")]
        rows.append(
            (
                "curve",
                threshold,
                "calibration",
                *(np.interp(threshold, c["predicted"], c[n]) for c, n in points),
            )
        )
    return [(population.name, model, *row) for row in rows]


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.dropna().eval("width = high - low").eval("square = (estimate - truth) ** 2")
    trials["covered"] = trials["truth"].between(trials["low"], trials["high"])
    cells = trials.groupby(["part", "metric", "population", "model", "place"], sort=False)
    cells = cells[["width", "square", "covered"]].mean().eval("ratio = width / 3.92 / square ** 0.5")
    by_metric = cells.groupby(["part", "metric"], sort=False)
    return by_metric.agg(width=("ratio", "median"), widest=("ratio", "max"), covered=("covered", "mean"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--development", action="store_true", help="the populations that chose the methods")
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--rows", type=int, default=700)
    arguments = parser.parse_args()
    studies = Parallel(-1)(
        delayed(trial)(population, model, arguments.rows, number)
        for population in (DEVELOPMENT if arguments.development else HELD_OUT)
        if population.predictors
        for model in MODELS
        for number in range(arguments.tables)
    )
    columns = ["population", "model", "part", "place", "metric", *BOUNDS, "truth"]
    print(
        summary(pd.DataFrame([row for rows in studies for row in rows], columns=columns)).round(3).to_string()
    )
