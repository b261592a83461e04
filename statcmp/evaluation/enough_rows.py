"""Whether a table is large enough for its predictors, by Riley's criteria."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import entr

from statcmp.data.names import counted
from statcmp.findings import Finding
from statcmp.stats.study_size import USUAL_SHARE_EXPLAINED, SampleSize, largest_cox_snell, sample_size

MAX_EXPLAINED = 0.99  # a perfect model has no sample size

Basis = Literal["anticipated", "validated", "assumed"]


@dataclass(frozen=True)
class StudySize:
    """Riley's sample size beside the cases at hand. `basis` tells where its R² came from."""

    needed: SampleSize
    basis: Basis
    nagelkerke: float
    parameters: int
    units: int  # independent rows or clusters at hand

    @classmethod
    def by_riley(
        cls, parameters: int, prevalence: float, units: int, validated: float, cox_snell: float | None = None
    ) -> Self:
        """Compute the sample size at an anticipated `cox_snell`, or else at a `validated` Nagelkerke R².

        An R² near zero would ask for any number of rows, so the customary one is the least that is assumed.
        """
        largest = largest_cox_snell(prevalence)
        basis: Basis
        if cox_snell is not None:
            basis, explained = "anticipated", cox_snell / largest
        elif validated > USUAL_SHARE_EXPLAINED:
            basis, explained = "validated", min(validated, MAX_EXPLAINED)
        else:
            basis, explained = "assumed", USUAL_SHARE_EXPLAINED
        cox_snell = cox_snell or explained * largest
        needed = sample_size(parameters=parameters, prevalence=prevalence, cox_snell=cox_snell)
        return cls(needed, basis, explained, parameters, units)

    def findings(self) -> Iterator[Finding]:
        if self.units < self.needed.rows:
            article = "an" if self.basis == "assumed" else "the"
            yield Finding(
                "few_events",
                f"A regression with {counted(self.parameters, 'predictor parameter')} needs at least "
                f"{self.needed.rows:,} independent cases by Riley's criteria, at {article} {self.basis} "
                f"Nagelkerke R² of {self.nagelkerke:.2f}, and this table has {self.units:,}. Expect unstable "
                "risks.",
                "Choose fewer `predictors` on clinical grounds, or collect more cases.",
            )


def parameters_of(X: pd.DataFrame) -> int:
    """Count the coefficients, but for the intercept, that a plain regression on `X` has."""
    return sum(1 if x.dtype.kind == "f" else max(x.nunique() - 1, 0) for _, x in X.items())


def null_log_loss(y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the log loss of giving every row the classes' shares as its risks."""
    return float(entr(np.bincount(y, weights) / (len(y) if weights is None else weights.sum())).sum())


def nagelkerke(log_loss: float, y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Convert a log loss to Nagelkerke's R², the share of the largest Cox-Snell R² that is reached."""
    without_model = null_log_loss(y, weights)
    gain = np.maximum(without_model - log_loss, 0)
    return float(np.expm1(-2 * gain) / np.expm1(-2 * without_model))
