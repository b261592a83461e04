"""From each pair's test to a table of verdicts that allows for the number of pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from statcmp.evaluation.engine.evidence import Pair
from statcmp.stats import Difference, Estimate, Metric, detectable_difference
from statcmp.stats.loss_ratio import LossRatio, fieller_interval
from statcmp.stats.metrics import metrics_of
from statcmp.stats.results import ROUNDING_NOISE, critical_t
from statcmp.stats.simultaneous import ALPHA, Simultaneous, bonferroni, max_t

NO_VERDICT = "no verdict"
NO_RATIO = (np.nan, np.nan, np.nan)
COLUMNS = [
    *("model_a", "model_b", "difference", "low", "high", "pvalue", "pvalue_adjusted", "verdict"),
    *("confidence_level", "adjustment", "detectable", "size_needed"),
    *("ratio", "ratio_low", "ratio_high", "non_inferior"),
]


def pairs_of(models: Sequence[str], reference: str | None) -> list[Pair]:
    if reference is None:
        return list(combinations(models, 2))
    return [(model, reference) for model in models if model != reference]


def adjust(results: Sequence[Difference], deviations: np.ndarray | None) -> Simultaneous:
    """By max-t if `deviations` show how the pairs go together, and otherwise by Bonferroni's rule."""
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
    """A row per pair. The intervals hold together, and exclude zero exactly where the adjusted test rejects.

    `size` is that of the study, in the unit in which `size_needed` is to be given. The models' own `scores`
    give the ratios of their losses.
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
        ratio = _ratio(result, scores[a], scores[b], (low, high), level, measure) if scores else NO_RATIO
        non_inferior = None if margin is None or np.isnan(least_gain) else bool(least_gain > -margin)
        tested = (a, b, result.difference, low, high, result.pvalue, pvalue, verdict)
        rows.append((*tested, level, family.method, detectable, np.ceil(size * growth), *ratio, non_inferior))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"non_inferior": "boolean"})


def _ratio(
    result: Difference, a: Estimate, b: Estimate, limits: tuple[float, float], level: float, metric: Metric
) -> tuple[float, float, float]:
    """The ratio of the two losses and its limits, if neither is zero and the difference is theirs."""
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
    """How many times larger a study must be to detect `margin`, or else the gap seen."""
    if margin is None:
        return (detectable / gap) ** 2 if gap > ROUNDING_NOISE else np.nan
    # Its interval must also be narrow enough to leave out zero or the margin, were the gap to stay.
    return max(detectable / margin, reach / max(gap, margin - gap)) ** 2
