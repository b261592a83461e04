"""The models in order, with what the verdicts say of each, and the choice among them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from statcmp.stats import Metric

# Families of models, from the simplest to explain, check and use.
SIMPLICITY = (
    *("logistic", "lasso", "ridge", "splines", "naive_bayes", "tree"),
    *("mlp", "dense", "vb", "vw", "random_forest", "boosting"),
)
NEARLY_AS_GOOD = 0.02  # as a share of the lowest loss


def rank(intervals: pd.DataFrame, differences: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """The models' `intervals`, best first, each set against the best of the other models.

    A model's lead over that best is the least of its leads over them, and so are its limits. They are NaN
    unless the model was compared with every other that has a score.
    """
    ranking = intervals.sort_values("estimate", ascending=not metric.higher_is_better, kind="stable")
    place = {model: at for at, model in enumerate(ranking.index)}
    is_beaten = np.zeros((len(place), len(place)), dtype=bool)  # the row by the column
    leads = np.full((*is_beaten.shape, 3), np.nan)  # of the row over the column, with its limits
    for pair, is_same in zip(differences.to_dict("records"), never_differ(differences), strict=True):
        a, b = place[pair["model_a"]], place[pair["model_b"]]
        is_beaten[b, a], is_beaten[a, b] = pair["verdict"] == "better", pair["verdict"] == "worse"
        gap, low, high = (0, 0, 0) if is_same else (pair["difference"], pair["low"], pair["high"])
        a, b = (a, b) if metric.higher_is_better else (b, a)
        leads[a, b], leads[b, a] = (gap, low, high), (-gap, -high, -low)
    models, is_scored = ranking.index.to_numpy(), ranking["estimate"].notna().to_numpy()
    rivals = is_scored & ~np.eye(len(models), dtype=bool)
    least = np.where(
        rivals.any(axis=1)[:, None], leads.min(axis=1, where=rivals[..., None], initial=np.inf), np.nan
    )
    return ranking.assign(
        unbeaten=is_scored & ~is_beaten.any(axis=1),
        beaten_by=[tuple(models[by]) for by in is_beaten & rivals],
        most_behind=-least[:, 1],
        lead=least[:, 0],
        lead_low=least[:, 1],
        lead_high=least[:, 2],
    )


def never_differ(differences: pd.DataFrame) -> pd.Series:
    """The pairs whose difference is zero in every part of the data, which leaves it no interval."""
    return (differences["pvalue"] == 1) & differences["low"].isna()


def recommend(
    scores: pd.Series, metric: Metric, kinds: Mapping[str, str | None], n_predictors: Mapping[str, int]
) -> str:
    """The simplest of the models whose loss is nearly the lowest; without a loss, the best.

    Simplicity goes by family, with an unknown one last, and then by the number of predictors. A model
    that was fitted elsewhere is of the family that it is named after, if any.
    """
    ranked = scores.sort_values(ascending=not metric.higher_is_better, kind="stable")
    if not metric.has_loss:
        return str(ranked.index[0])
    losses = metric.loss(ranked)
    places = {kind: place for place, kind in enumerate(SIMPLICITY)}
    close = losses.index[losses <= (1 + NEARLY_AS_GOOD) * losses.iloc[0]]
    return min(close, key=lambda m: (places.get(kinds.get(m, m) or "", len(places)), n_predictors.get(m, 0)))
