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
ALMOST_NO_EVENTS = 0.1  # as a sensitivity
# A model that never predicts the event scores well on these, of which the last are scikit-learn's.
FLATTERING = ("accuracy", "specificity", "npv", "accuracy_score", "zero_one_loss", "neg_zero_one_loss")


def rank(intervals: pd.DataFrame, differences: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """The models' `intervals`, best first, each set against the best of the other models.

    A model's lead over the best of the others is its smallest lead over any of them. Likewise each limit
    is the smallest of the pairs' limits. All are NaN unless it met every other model that has a score.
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
    """The simplest of the models whose loss is nearly the lowest, by family and then by number of predictors.

    The best model stays if its family is unknown, or if the metric has no loss. Ties go to the earlier one.
    """
    ranked = scores.sort_values(ascending=not metric.higher_is_better, kind="stable")
    # A model that was fitted elsewhere may be named after its family.
    families = {model: kinds.get(model, model) for model in ranked.index}
    places = {model: SIMPLICITY.index(kind) for model, kind in families.items() if kind in SIMPLICITY}
    if not metric.has_loss or ranked.index[0] not in places:
        return str(ranked.index[0])
    losses = metric.loss(ranked)
    close = [model for model in places if losses[model] <= (1 + NEARLY_AS_GOOD) * losses.iloc[0]]
    return min(close, key=lambda model: (places[model], n_predictors.get(model, 0)))


def finding_few_events(scores: pd.DataFrame) -> list[str]:
    """The models that predict almost none of the events."""
    if "sensitivity" not in scores:
        return []
    return list(scores.index[scores["sensitivity"] < ALMOST_NO_EVENTS])
