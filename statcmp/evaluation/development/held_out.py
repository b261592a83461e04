"""Performance on rows that the fit had not seen: in cross-validation, by site, later, or external."""

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical.calibration import INTERCEPT, SLOPE
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.optimism import SCORES


def held_out_risks(validation: Comparison) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The outcome, the risk and the independent unit of each prediction."""
    stored = validation.predictions
    [output] = stored.models.values()
    return stored.y, output.values[:, 1], stored.units(validation.dataset.clusters)


def held_out_performance(validation: Comparison) -> pd.DataFrame:
    """Estimate, low and high by metric."""
    scores = validation.intervals.droplevel("model").loc[list(SCORES)]
    calibration = validation.calibration.droplevel(["model", "class"]).loc[[SLOPE, INTERCEPT]]
    return pd.concat([scores, calibration])
