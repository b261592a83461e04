"""What acting on a model would do at several thresholds, and what one model adds to another."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical.estimates import Tested, intervals_of

RATES = ("sensitivity", "specificity", "ppv", "npv")
ROUND_RISKS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FIXED, CHOSEN = "fixed", "chosen"


def usual_thresholds(prevalence: float) -> list[float]:
    """Five round risks about the prevalence, where a model can change the most decisions.

    >>> usual_thresholds(0.08)
    [0.02, 0.05, 0.1, 0.2, 0.3]
    """
    middle = np.abs(np.subtract(ROUND_RISKS, prevalence)).argmin().clip(2, len(ROUND_RISKS) - 3)
    return list(ROUND_RISKS[middle - 2 : middle + 3])


def threshold_table(
    tested: Tested, thresholds: Sequence[float], cutoffs: Mapping[str, np.ndarray]
) -> pd.DataFrame | None:
    """Estimate, low and high by model, rule, threshold and metric.

    The rule is "fixed", or "chosen" for the `cutoffs` of each fold, whose median is then the threshold.
    Those say nothing of what a false alarm costs, so they have no net benefit.
    """
    tables = {}
    metrics = [*RATES, "net_benefit"]
    at_thresholds = {risk: tested.at(risk).evidence(metrics) for risk in thresholds if tested.risks}
    for model in tested.risks:
        for threshold, evidence in at_thresholds.items():
            tables[model, FIXED, threshold] = intervals_of(evidence, [model], metrics).loc[model]
        if model in cutoffs:
            median = float(np.median(cutoffs[model][: tested.plan.n_main]))
            tables[model, CHOSEN, median] = _at_chosen(tested.only(model), model, cutoffs[model], median)
    return pd.concat(tables, names=["model", "rule", "threshold"]) if tables else None


def _at_chosen(tested: Tested, model: str, cutoffs: np.ndarray, median: float) -> pd.DataFrame:
    """Choosing pins the mean sensitivity, but not that of the one threshold which will be used."""
    chosen, fixed = (
        intervals_of(classified.evidence(RATES), [model], RATES).loc[model]
        for classified in (tested.classified({model: cutoffs}), tested.at(median))
    )
    return chosen.assign(
        low=np.fmin(chosen["low"], fixed["low"]), high=np.fmax(chosen["high"], fixed["high"])
    )


def added_value(tested: Tested, base: str | None, thresholds: Sequence[float]) -> pd.DataFrame | None:
    """Each model less `base` in AUC, Brier score and each threshold's net benefit. Nothing is adjusted."""
    models = [model for model in tested.risks if model != base]
    if base is None or base not in tested.risks or not models:
        return None
    overall = tested.evidence(["auc", "brier"])
    measures = [("auc", np.nan, overall), ("brier", np.nan, overall)]
    measures += [("net_benefit", risk, tested.at(risk).evidence(["net_benefit"])) for risk in thresholds]
    rows = []
    for model in models:
        for metric, threshold, evidence in measures:
            gain = evidence.difference(model, base, metric)
            rows.append((model, metric, threshold, gain.difference, gain.low, gain.high, gain.pvalue))
    return pd.DataFrame(rows, columns=["model", "metric", "threshold", "difference", "low", "high", "pvalue"])
