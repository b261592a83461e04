"""How sharp the default verdict is, and how good the advice, on small tables drawn from large real ones.

    python benchmarks/verdicts.py [--development] [--tables N] [--metric NAME] [--store FOLDER]

Each table's predictions are stored when it is first fitted, so a changed rule is judged without refitting.
The truth is a model's mean score on new rows, over the tables of one population and size. The oracle's
intervals are those that the true spread of the estimates would give, for all pairs together.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from populations import DEVELOPMENT, HELD_OUT, LEARNERS, N_FITS_ON_NEW_ROWS, Draw

from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge_models
from statcmp.stats import METRICS

SCORED = ("auc", "log_loss")
CLEARLY_WORSE = 0.02  # in AUC


def judged(draw: Draw, metric: str | None, store: Path) -> dict | None:
    if (stored := draw.predictions(store)) is None:
        return None
    plan, predictions, new = stored
    metrics = {name: METRICS[name] for name in (*SCORED, metric or "auc")}
    criteria = Criteria(metric, None, None, metrics)
    result = judge_models(plan.evidence(predictions, criteria.scoring), plan, list(LEARNERS), criteria)
    truth = {
        model: {
            m: by_fit[:-1].mean() for m, by_fit in new.scores(model, N_FITS_ON_NEW_ROWS + 1, metrics).items()
        }
        for model in LEARNERS
    }
    return {"result": result, "truth": pd.DataFrame(truth).T}


def summary(tables: list[dict]) -> dict[str, float]:
    results = [table["result"] for table in tables]
    truth, pairs = sum(table["truth"] for table in tables) / len(tables), results[0].differences
    deciding = truth[results[0].metric]
    gaps = deciding[pairs["model_a"]].to_numpy() - deciding[pairs["model_b"]].to_numpy()
    estimate, low, high = np.stack([r.differences[["difference", "low", "high"]] for r in results]).transpose(
        2, 0, 1
    )
    is_covered = ~((gaps < low) | (high < gaps))
    is_nested = pairs["model_a"].isin(["ridge"]) & pairs["model_b"].isin(["splines"])
    auc_lost = truth["auc"].max() - truth["auc"]
    is_beaten = pd.DataFrame([~result.ranking["unbeaten"] for result in results])
    advice = [result.recommended for result in results if result.recommended]
    own = np.stack([result.ranking.loc[deciding.index, ["estimate", "low", "high"]] for result in results])
    own_errors = own - deciding.to_numpy()[:, None]
    return {
        "tables": len(tables),
        "width": np.nanmean(high - low) / oracle_width(estimate - gaps),
        "joint coverage": is_covered.all(axis=1).mean(),
        "without ridge-splines": is_covered[:, ~is_nested].all(axis=1).mean(),
        "own width": np.nanmean(own[..., 2] - own[..., 1])
        / 3.92
        / np.sqrt((own_errors[..., 0] ** 2).mean(axis=0)).mean(),
        "own coverage": np.mean(own_errors[..., 1] * own_errors[..., 2] <= 0),
        "worse ruled out": is_beaten[auc_lost.index[auc_lost >= CLEARLY_WORSE]].mean(axis=None),
        "best unbeaten": 1 - is_beaten[auc_lost.idxmin()].mean(),
        "advised": len(advice) / len(tables),
        "AUC lost": auc_lost[advice].mean(),
        "log loss lost": truth["log_loss"][advice].mean() / truth["log_loss"].min() - 1,
    }


def oracle_width(errors: np.ndarray) -> float:
    """The mean width of normal intervals that hold together, given the tables' errors in every pair."""
    spread = np.sqrt(np.mean(errors**2, axis=0))
    draws = np.random.default_rng(0).normal(size=(20_000, len(errors))) @ errors / np.sqrt(len(errors))
    return 2 * np.quantile(np.abs(draws / spread).max(axis=1), 0.95) * spread.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--development", action="store_true", help="the populations that chose the method")
    parser.add_argument("--tables", type=int, default=30, help="of each size; half as many of 2,000 rows")
    parser.add_argument("--metric", choices=list(METRICS))
    parser.add_argument("--store", type=Path, default="out/populations")
    arguments, rows = parser.parse_args(), {}
    for population in DEVELOPMENT if arguments.development else HELD_OUT:
        for n_rows in population.sizes:
            draws = (Draw(population, n_rows, at) for at in range(arguments.tables // (1 + (n_rows > 1000))))
            tables = Parallel(-1)(delayed(judged)(draw, arguments.metric, arguments.store) for draw in draws)
            rows[population.name, n_rows] = summary(list(filter(None, tables)))
            print(population.name, n_rows, file=sys.stderr)
    table = pd.DataFrame(rows).T
    table.loc[("All", ""), :] = table.apply(np.average, weights=table["tables"])
    table.loc[("All", ""), "tables"] = table["tables"][:-1].sum()
    print(table.round(3).to_string())
