"""Performance on rows that the fit had not seen: in cross-validation, by site, later, or external."""

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.optimism import INTERCEPT, SCORES, SLOPE
from statcmp.evaluation.engine.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.designs.sites import FEWEST_SITES, Sites, overlap_factor
from statcmp.stats.pooling import random_effects
from statcmp.stats.results import Estimate
from statcmp.stats.risk import calibration

LIMITS = ["estimate", "low", "high"]


def held_out_risks(validation: Comparison) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The outcome, the risk and the independent unit of each prediction."""
    stored = validation.predictions
    [output] = stored.models.values()
    return stored.y, output.values[:, 1], stored.units(validation.dataset.clusters)


def held_out_performance(validation: Comparison) -> pd.DataFrame:
    """Estimate, low and high by metric."""
    y, risk, units = held_out_risks(validation)
    overall = calibration(y, risk, clusters=units)
    slope, intercept = overall.slope, overall.intercept
    if isinstance(validation.plan, Sites):
        sites = (validation.predictions.folds == site for site in range(validation.plan.n_folds))
        by_site = [
            calibration(y[at], risk[at], clusters=None if units is None else units[at]) for at in sites
        ]
        slope = _pooled([site.slope for site in by_site], slope)
        intercept = _pooled([site.intercept for site in by_site], intercept)
    table = pd.concat(
        [
            validation.intervals.droplevel("model").loc[list(SCORES)],
            pd.DataFrame([vars(slope), vars(intercept)], [SLOPE, INTERCEPT]),
        ]
    )
    table = table[LIMITS].rename_axis("metric")
    if isinstance(validation.plan, CrossValidation):
        table = _with_shared_training(table)
    if not validation.plan.gives_verdicts:
        table[["low", "high"]] = np.nan
    return table


def _with_shared_training(table: pd.DataFrame) -> pd.DataFrame:
    """Each row also trains the models that predict the others.

    That up to doubles the variance of the slope, and of an AUC that may be no better than chance.
    """
    wider = table.sub(table["estimate"], axis=0).mul(np.sqrt(2)).add(table["estimate"], axis=0)
    wider.loc["auc"] = wider.loc["auc"].clip(0, 1)
    doubled = [SLOPE, "auc"] if wider["low"]["auc"] <= 0.5 else [SLOPE]
    return pd.concat([table.drop(index=doubled), wider.loc[doubled]]).loc[table.index]


def _pooled(by_site: list[Estimate], overall: Estimate) -> Estimate:
    """If too few sites give an estimate, there is only that of all rows together, without an interval."""
    known = [site for site in by_site if np.isfinite(site.standard_error)]
    if len(known) < FEWEST_SITES:
        return Estimate(overall.estimate)
    pooled = random_effects(
        [site.estimate for site in known],
        [site.standard_error**2 for site in known],
        inflation=overlap_factor(len(known), may_guess=False),
    )
    return Estimate(pooled.difference, pooled.low, pooled.high)
