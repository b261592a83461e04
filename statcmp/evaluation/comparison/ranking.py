"""The models in order, with what the verdicts say of each."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from statcmp.stats import Metric

# Families of models, from the simplest to explain, check and use.
SIMPLICITY = (
    *("logistic", "lasso", "ridge", "splines", "naive_bayes", "tree"),
    *("mlp", "dense", "vb", "vw", "random_forest", "boosting"),
)


def rank(intervals: pd.DataFrame, differences: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """`intervals`, by model, with the best first.

    `beaten_by` names the models shown to be better. `most_behind` is the most by which any other may be
    better, by the pairs' intervals; NaN unless there is an interval against every other model.
    """
    ranking = intervals.sort_values("estimate", ascending=not metric.higher_is_better, kind="stable")
    place = {model: at for at, model in enumerate(ranking.index)}
    is_beaten = np.zeros((len(place), len(place)), dtype=bool)  # the row by the column
    ahead = np.full(is_beaten.shape, np.nan)  # how far the column may be above the row
    for pair, is_same in zip(differences.to_dict("records"), never_differ(differences), strict=True):
        a, b = place[pair["model_a"]], place[pair["model_b"]]
        is_beaten[b, a], is_beaten[a, b] = pair["verdict"] == "better", pair["verdict"] == "worse"
        ahead[b, a], ahead[a, b] = (0, 0) if is_same else (pair["high"], -pair["low"])
    least, most = metric.range
    # No model can be further ahead than the end of the scale allows.
    room = most - ranking["low"] if metric.higher_is_better else ranking["high"] - least
    ahead = np.minimum(ahead if metric.higher_is_better else ahead.T, room.fillna(np.inf).to_numpy()[:, None])
    models, is_scored = ranking.index.to_numpy(), ranking["estimate"].notna().to_numpy()
    rivals = is_scored & ~np.eye(len(models), dtype=bool)
    return ranking.assign(
        unbeaten=is_scored & ~is_beaten.any(axis=1),
        beaten_by=[tuple(models[by]) for by in is_beaten & rivals],
        most_behind=[gaps[of].max() if of.any() else np.nan for gaps, of in zip(ahead, rivals, strict=True)],
    )


def never_differ(differences: pd.DataFrame) -> pd.Series:
    """The pairs whose difference is zero in every part of the data, which leaves it no interval."""
    return (differences["pvalue"] == 1) & differences["low"].isna()


def simplest_of(
    models: Collection[str], kinds: Mapping[str, str | None], n_predictors: Mapping[str, int]
) -> str | None:
    """The one of the simplest family and, within it, with the fewest predictors. None if none has one."""
    known = {model: kind for model in models if (kind := kinds.get(model)) in SIMPLICITY}
    return min(known, key=lambda m: (SIMPLICITY.index(known[m]), n_predictors.get(m, 0)), default=None)
