"""The calibration of held-out risks, with the intervals that fit the design."""

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.clinical.estimates import estimates_frame
from statcmp.evaluation.engine.designs.base import Design
from statcmp.evaluation.engine.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.designs.sites import FEWEST_SITES, Sites, overlap_factor
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.stats.pooling import random_effects
from statcmp.stats.results import Estimate
from statcmp.stats.risk import calibration
from statcmp.stats.risk_curves import calibration_curve

SLOPE, INTERCEPT, RATIO = "calibration_slope", "calibration_intercept", "observed_over_expected"
MOST_CLASSES = 9
TOLERANCE = 0.9  # the least slope that Riley's criteria accept; it serves for the odds as a whole too


def calibration_table(plan: Design, stored: Predictions, dataset: Dataset) -> pd.DataFrame:
    """Estimate, low and high by model, class and metric, from the main folds' predictions of some rows.

    The class is the event, or each of the commonest classes against the rest. Only models with risks appear.
    """
    commonest = np.argsort(-np.bincount(stored.y), kind="stable")[:MOST_CLASSES]
    events = [1] if dataset.is_binary else sorted(commonest)
    units, share = stored.units(dataset.clusters), len(np.unique(stored.rows)) / len(dataset.y)
    estimates: dict[tuple[str, str, str], Estimate] = {}
    for model, output in stored.models.items():
        for event in events if output.kind == "probabilities" else ():
            is_event, risk = stored.y == event, output.values[:, event]
            fit = calibration(is_event, risk, clusters=stored.folds if isinstance(plan, Sites) else units)
            own = {SLOPE: fit.slope, INTERCEPT: fit.intercept, RATIO: fit.observed_over_expected}
            if isinstance(plan, Sites):
                # Only the slope is pooled. A site without events has no intercept, yet must count towards it.
                own[SLOPE] = _pooled_slope(is_event, risk, units, stored.folds) or Estimate(
                    fit.slope.estimate
                )
            elif isinstance(plan, CrossValidation):
                own[SLOPE] = _with_shared_training(fit.slope, share)
            estimates |= {(model, dataset.classes[event], name): value for name, value in own.items()}
    index = pd.MultiIndex.from_tuples(list(estimates), names=["model", "class", "metric"])
    table = estimates_frame(list(estimates.values()), index)
    has_few_sites = isinstance(plan, Sites) and len(np.unique(stored.folds)) < FEWEST_SITES
    return table if plan.gives_verdicts and not has_few_sites else table.assign(low=np.nan, high=np.nan)


def held_out_curve(plan: Design, y: np.ndarray, risk: np.ndarray, units: np.ndarray | None) -> pd.DataFrame:
    """The calibration curve. In cross-validation its band has twice the variance, as the slope has."""
    curve = calibration_curve(y, risk, clusters=units)
    if isinstance(plan, CrossValidation):
        for limit in ("low", "high"):
            curve[limit] = (curve["observed"] + np.sqrt(2) * (curve[limit] - curve["observed"])).clip(0, 1)
    return curve


def calibration_faults(table: pd.DataFrame) -> list[str]:
    """The ways in which risks were shown to be wrong, by enough to matter. `table` has a row per metric."""
    slope, intercept = table.loc[SLOPE], table.loc[INTERCEPT]
    faults = {
        "only 0 or 1": np.isnan(intercept["estimate"]),
        "too extreme": slope["high"] < 1 and slope["estimate"] < TOLERANCE,
        "too moderate": slope["low"] > 1 and slope["estimate"] > 1 / TOLERANCE,
        "too high": intercept["high"] < 0 and intercept["estimate"] < np.log(TOLERANCE),
        "too low": intercept["low"] > 0 and intercept["estimate"] > -np.log(TOLERANCE),
    }
    return [fault for fault, is_shown in faults.items() if is_shown]


def _with_shared_training(slope: Estimate, share: float) -> Estimate:
    """The slope of this `share` of the table's rows, with 1 + `share` times the variance.

    The slope sums over pairs of rows, one tested and one learnt from. In cross-validation two rows that are
    both among those scored meet twice, once in each role, which the robust variance counts as independent.
    """
    reach = np.sqrt(1 + share) * (slope.high - slope.estimate)
    return Estimate(slope.estimate, slope.estimate - reach, slope.estimate + reach)


def _pooled_slope(
    is_event: np.ndarray, risk: np.ndarray, units: np.ndarray | None, sites: np.ndarray
) -> Estimate | None:
    """The random-effects mean of the sites' slopes; None if too few sites give one."""
    slopes = [
        calibration(is_event[at], risk[at], clusters=None if units is None else units[at]).slope
        for at in (sites == site for site in np.unique(sites))
    ]
    known = [slope for slope in slopes if np.isfinite(slope.standard_error)]
    if len(known) < FEWEST_SITES:
        return None
    pooled = random_effects(
        [slope.estimate for slope in known],
        [slope.standard_error**2 for slope in known],
        inflation=overlap_factor(len(known), may_guess=False),
    )
    return Estimate(pooled.difference, pooled.low, pooled.high)
