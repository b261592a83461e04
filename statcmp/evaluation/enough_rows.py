"""Whether a table is large enough for its predictors, by Riley's criteria."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import entr

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted
from statcmp.data.units import Units
from statcmp.findings import Finding
from statcmp.stats.study_size import USUAL_SHARE_EXPLAINED, largest_cox_snell, sample_size

MOST_EXPLAINED = 0.99  # a perfect model has no sample size


def parameters_of(X: pd.DataFrame) -> int:
    return sum(1 if x.dtype.kind == "f" else max(x.nunique() - 1, 0) for _, x in X.items())


def nagelkerke(log_loss: float, y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The share of the largest Cox-Snell R² that predictions with this log loss reach."""
    without_model = entr(np.bincount(y, weights) / (len(y) if weights is None else weights.sum())).sum()
    gain = np.maximum(without_model - log_loss, 0)
    return float(np.expm1(-2 * gain) / np.expm1(-2 * without_model))


def few_rows(dataset: Dataset, parameters: int, validated: float = np.nan) -> Iterator[Finding]:
    """`few_events` for a table whose rows are cases."""
    n_units = len(Units.of(dataset.y, dataset.clusters).strata)
    return few_events(parameters, np.bincount(dataset.y).min() / len(dataset.y), n_units, validated)


def few_events(
    parameters: int, prevalence: float, n_cases: float, validated: float = np.nan
) -> Iterator[Finding]:
    """`validated` is a Nagelkerke R² on unseen rows. With more classes, `prevalence` is the rarest one's.

    An R² near zero would ask for any number of rows, so the customary one is the least that is assumed.
    """
    if not parameters:
        return
    if validated > USUAL_SHARE_EXPLAINED:
        explained, basis = min(validated, MOST_EXPLAINED), "the validated"
    else:
        explained, basis = USUAL_SHARE_EXPLAINED, "an assumed"
    cox_snell = explained * largest_cox_snell(prevalence)
    needed = sample_size(parameters=parameters, prevalence=prevalence, cox_snell=cox_snell).rows
    if n_cases < needed:
        yield Finding(
            "few_events",
            f"A regression with {counted(parameters, 'predictor parameter')} needs at least {needed:,} "
            f"independent cases by Riley's criteria, at {basis} Nagelkerke R² of {explained:.2f}, and this "
            f"table has {n_cases:,.0f}. Expect unstable risks.",
            "Choose fewer `predictors` on clinical grounds, or collect more cases.",
        )
