"""Performance on rows that the fit had not seen: in cross-validation, by site, later, or external."""

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical.estimates import estimates_frame
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.optimism import INTERCEPT, SCORES, SLOPE
from statcmp.evaluation.engine.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.designs.sites import FEWEST_SITES, Sites, overlap_factor
from statcmp.stats.pooling import random_effects
from statcmp.stats.results import Estimate
from statcmp.stats.risk import calibration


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
    elif isinstance(validation.plan, CrossValidation):
        slope = _with_shared_training(slope)
    table = pd.concat(
        [
            validation.intervals.droplevel("model").loc[list(SCORES)],
            estimates_frame([slope, intercept], pd.Index([SLOPE, INTERCEPT])),
        ]
    )
    if not validation.plan.gives_verdicts:
        table[["low", "high"]] = np.nan
    return table.rename_axis("metric")


def _with_shared_training(slope: Estimate) -> Estimate:
    """Each row also trains the models that predict the others, which up to doubles the slope's variance."""
    reach = np.sqrt(2) * (slope.high - slope.estimate)
    return Estimate(slope.estimate, slope.estimate - reach, slope.estimate + reach)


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
