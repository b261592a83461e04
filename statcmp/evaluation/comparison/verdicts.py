"""From each pair's test to verdicts, the ranking and the recommended model, overall and by site."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from statcmp.evaluation.designs.base import MIN_UNITS_FOR_VERDICT, Pair
from statcmp.evaluation.designs.sites import MEANS_OVER_ROWS, MIN_SITE_ROWS, BySite
from statcmp.stats import Difference, Estimate, Metric, detectable_difference
from statcmp.stats.decisions import ALPHA, Simultaneous, bonferroni, max_t
from statcmp.stats.metrics import metrics_of
from statcmp.stats.paired_cv import LossRatio, fieller_interval
from statcmp.stats.pooling import Pooled
from statcmp.stats.results import ROUNDING_NOISE, critical_t, on_logit_scale

NO_VERDICT = "no verdict"
NO_RATIO = (np.nan, np.nan, np.nan)
COLUMNS = [
    *("model_a", "model_b", "difference", "low", "high", "pvalue", "pvalue_adjusted", "verdict"),
    *("confidence_level", "adjustment", "detectable", "size_needed"),
    *("ratio", "ratio_low", "ratio_high", "non_inferior"),
]
# Families of models, from the simplest to explain, check and use.
SIMPLICITY = (
    *("existing", "logistic", "lasso", "ridge", "splines", "naive_bayes", "tree"),
    *("mlp", "dense", "vb", "vw", "random_forest", "boosting"),
)
NEARLY_AS_GOOD = 0.02  # as a share of the lowest loss
ALMOST_NO_EVENTS = 0.1  # as a sensitivity
# A model that never predicts the event scores well on these, of which the last are scikit-learn's.
FLATTERING = ("accuracy", "specificity", "npv", "accuracy_score", "zero_one_loss", "neg_zero_one_loss")
POOLED, NEW_SITE = "Pooled", "A new site"
UNBOUNDED = (-np.inf, np.inf)
UNKNOWN = Difference.from_t(np.nan, np.nan, np.nan)


def pairs_of(models: Sequence[str], reference: str | None) -> list[Pair]:
    """List the pairs to test: all of them, or each model against the reference."""
    if reference is None:
        return list(combinations(models, 2))
    return [(model, reference) for model in models if model != reference]


def adjust(results: Sequence[Difference], deviations: np.ndarray | None) -> Simultaneous:
    """Adjust the tests by max-t if `deviations` give their correlations, and otherwise by Bonferroni."""
    pvalues = [result.pvalue for result in results]
    if deviations is None:
        return bonferroni(pvalues)
    return max_t(pvalues, deviations, min(result.error_df for result in results))


def verdict_table(
    results: Mapping[Pair, Difference],
    metric: str | Metric,
    margin: float | None,
    deviations: np.ndarray | None = None,
    size: float = np.nan,
    scores: Mapping[str, Estimate] | None = None,
) -> pd.DataFrame:
    """Tabulate each pair's test and verdict, adjusted for the number of pairs.

    The intervals hold together, and exclude zero exactly where the adjusted test rejects. `size` is that of
    the study, in the unit in which `size_needed` is to be given. The models' own `scores` give the ratios of
    their losses.
    """
    family, [measure] = adjust(list(results.values()), deviations), metrics_of([metric])
    level, span, rows = family.confidence_level, np.ptp(measure.range), []
    for ((a, b), result), pvalue in zip(results.items(), family.adjusted, strict=True):
        low, high = np.clip(result.interval(level), -span, span)
        if pvalue >= ALPHA:
            # McNemar's exact test is a little more cautious than the score interval that goes with it.
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        gain, least_gain = (
            (result.difference, low) if measure.higher_is_better else (-result.difference, -high)
        )
        verdict = _verdict(gain, low, high, pvalue, margin)
        detectable = detectable_difference(result, alpha=1 - level)
        growth = (
            _growth(abs(gain), (high - low) / 2, detectable, margin) if verdict == "inconclusive" else np.nan
        )
        ratio = _loss_ratio(result, scores[a], scores[b], (low, high), level, measure) if scores else NO_RATIO
        non_inferior = None if margin is None or np.isnan(least_gain) else bool(least_gain > -margin)
        tested = (a, b, result.difference, low, high, result.pvalue, pvalue, verdict)
        rows.append((*tested, level, family.method, detectable, np.ceil(size * growth), *ratio, non_inferior))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"non_inferior": "boolean"})


def _loss_ratio(
    result: Difference, a: Estimate, b: Estimate, limits: tuple[float, float], level: float, metric: Metric
) -> tuple[float, float, float]:
    """Return the ratio of two losses and its limits, if neither is zero and `result` is their difference."""
    if not (metric.has_loss and np.isclose(a.estimate - b.estimate, result.difference)):
        return NO_RATIO
    a, b = (replace(score, estimate=metric.loss(score.estimate)) for score in (a, b))
    if min(a.estimate, b.estimate) <= ROUNDING_NOISE:
        return NO_RATIO
    if isinstance(result, LossRatio):
        return a.estimate / b.estimate, *result.ratio_interval(level)
    gap = (-limits[1], -limits[0]) if metric.higher_is_better else limits
    return a.estimate / b.estimate, *fieller_interval(a, b, gap, critical_t(1 - level, result.error_df))


def _verdict(gain: float, low: float, high: float, pvalue: float, margin: float | None) -> str:
    if np.isnan(pvalue):
        return NO_VERDICT
    if margin is not None and -margin < low and high < margin:
        return "equivalent"
    if pvalue >= ALPHA or gain == 0:
        return "inconclusive"
    return "better" if gain > 0 else "worse"


def _growth(gap: float, reach: float, detectable: float, margin: float | None) -> float:
    """Estimate how many times larger a study must be to detect `margin`, or else the gap seen."""
    if margin is None:
        return (detectable / gap) ** 2 if gap > ROUNDING_NOISE else np.nan
    # Its interval must also be narrow enough to leave out zero or the margin, were the gap to stay.
    return max(detectable / margin, reach / max(gap, margin - gap)) ** 2


def rank(intervals: pd.DataFrame, differences: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Sort the models' `intervals`, best first, and set each against the best of the other models.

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
    others = is_scored & ~np.eye(len(models), dtype=bool)
    least = np.where(
        others.any(axis=1)[:, None], leads.min(axis=1, where=others[..., None], initial=np.inf), np.nan
    )
    return ranking.assign(
        unbeaten=is_scored & ~is_beaten.any(axis=1),
        beaten_by=[tuple(models[by]) for by in is_beaten & others],
        most_behind=-least[:, 1],
        lead=least[:, 0],
        lead_low=least[:, 1],
        lead_high=least[:, 2],
    )


def never_differ(differences: pd.DataFrame) -> pd.Series:
    """Mark the pairs whose difference is zero in every part of the data, which leaves it no interval."""
    return (differences["pvalue"] == 1) & differences["low"].isna()


def recommend(
    scores: pd.Series, metric: Metric, kinds: Mapping[str, str | None], n_predictors: Mapping[str, int]
) -> str:
    """Choose the simplest model whose loss is nearly the lowest: by family, then by number of predictors.

    The best model stays if its family is unknown, or if the metric has no loss. Ties go to the earlier one.
    """
    ranked = scores.sort_values(ascending=not metric.higher_is_better, kind="stable")
    # A model of saved predictions has no known kind, but may be named after its family.
    families = {model: kinds.get(model, model) for model in ranked.index}
    places = {model: SIMPLICITY.index(kind) for model, kind in families.items() if kind in SIMPLICITY}
    if not metric.has_loss or ranked.index[0] not in places:
        return str(ranked.index[0])
    losses = metric.loss(ranked)
    close = [model for model in places if losses[model] <= (1 + NEARLY_AS_GOOD) * losses.iloc[0]]
    return min(close, key=lambda model: (places[model], n_predictors.get(model, 0)))


def finding_few_events(scores: pd.DataFrame) -> list[str]:
    """List the models that predict almost none of the events."""
    if "sensitivity" not in scores:
        return []
    return list(scores.index[scores["sensitivity"] < ALMOST_NO_EVENTS])


def site_scores(evidence: BySite, metric: str) -> pd.DataFrame:
    bounds = evidence.scoring.metrics[metric].range
    tables = {
        model: _site_table(
            evidence, evidence.estimates(model, metric), evidence.pooled_score(model, metric), bounds, metric
        )
        for model in evidence.predictions.models
    }
    return pd.concat(tables, names=["model"])


def site_differences(evidence: BySite, pairs: Sequence[Pair], metric: str) -> pd.DataFrame | None:
    tables = {}
    for pair in pairs:
        by_site = [Estimate(d.difference, d.low, d.high) for d in evidence.differences(*pair, metric)]
        tables[pair] = _site_table(evidence, by_site, evidence.difference(*pair, metric), UNBOUNDED, metric)
    return pd.concat(tables, names=["model_a", "model_b"]) if tables else None


def _site_table(
    evidence: BySite,
    by_site: Sequence[Estimate],
    pooled: Difference,
    bounds: tuple[float, float],
    metric: str,
) -> pd.DataFrame:
    """Tabulate the sites' results, their pooled value and the prediction for a new site.

    `kind` is "site", "pooled" or "prediction". The intervals are at 95%, each on its own.
    """
    summaries = {(POOLED, "pooled"): pooled, (NEW_SITE, "prediction"): UNKNOWN}
    weights = np.full(len(by_site), np.nan)
    if isinstance(pooled, Pooled):
        summaries[NEW_SITE, "prediction"] = pooled.at_new_site
        weights[[not np.isnan(site.estimate) for site in by_site]] = pooled.weights
    rows: list[tuple] = []
    for (at, test_set), own, weight in zip(evidence.test_sets.items(), by_site, weights, strict=True):
        y = test_set.predictions.y
        events = y.sum() if test_set.predictions.is_binary else np.nan
        if metric not in MEANS_OVER_ROWS and evidence.units_per_class[at].min() < MIN_UNITS_FOR_VERDICT:
            own = Estimate(np.nan)  # it counts in the pooling, but alone it would mislead
        if len(y) >= MIN_SITE_ROWS:
            rows.append(
                (evidence.plan.sites[at], "site", own.estimate, own.low, own.high, len(y), events, weight)
            )
    for (name, kind), summary in summaries.items():
        own = on_logit_scale(summary, bounds)
        rows.append((name, kind, own.estimate, own.low, own.high, np.nan, np.nan, np.nan))
    columns = ["site", "kind", "estimate", "low", "high", "rows", "events", "weight"]
    return pd.DataFrame(rows, columns=columns).set_index("site")
