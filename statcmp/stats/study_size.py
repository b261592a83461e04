"""How many rows it takes to develop a model of risk."""

from dataclasses import dataclass
from math import ceil, exp, inf, log, log1p

import pandas as pd

from statcmp.errors import require
from statcmp.printout import Printable, Printout
from statcmp.stats.results import check_share

SHRINKAGE = 0.9
OPTIMISM = 0.05  # in Nagelkerke's R²
RISK_MARGIN = 0.05
USUAL_SHARE_EXPLAINED = 0.15  # of the largest R²: Riley's advice where nothing better is known


@dataclass(frozen=True, repr=False)
class SampleSize(Printable):
    """The sample size needed to develop a model, which is the most that any of three aims asks for.

    Parameters
    ----------
    rows, events : int
        The number of rows needed, and of events expected among them.
    for_shrinkage : int
        The rows at which the coefficients need shrinking by at most a tenth.
    for_optimism : int
        The rows at which the apparent Nagelkerke R² is too high by at most 0.05.
    for_overall_risk : int
        The rows at which the overall risk is known to within 0.05.
    cox_snell : float
        The Cox-Snell R² that was assumed.
    """

    rows: int
    events: int
    for_shrinkage: int
    for_optimism: int
    for_overall_risk: int
    cox_snell: float

    def _printout(self) -> Printout:
        aims = {
            "Little shrinkage": self.for_shrinkage,
            "Little optimism": self.for_optimism,
            "A precise overall risk": self.for_overall_risk,
        }
        title = f"At least {self.rows:,} rows are needed, with about {self.events:,} events"
        table = pd.Series(aims).rename_axis("Aim").to_frame("Rows")
        return Printout(title, table, [f"This assumes a Cox-Snell R² of {self.cox_snell:.3f}."])


def largest_cox_snell(prevalence: float) -> float:
    return 1 - exp(2 * (prevalence * log(prevalence) + (1 - prevalence) * log1p(-prevalence)))


def sample_size(*, parameters: int, prevalence: float, cox_snell: float | None = None) -> SampleSize:
    """Compute Riley's minimum sample size for developing a model of a binary outcome.

    Parameters
    ----------
    parameters : int
        The number of candidate coefficients, without the intercept.
    prevalence : float
        The share of rows that are events.
    cox_snell : float, optional
        The R² that the model is expected to reach on new rows; by default 15% of the largest that the
        prevalence allows.

    Returns
    -------
    SampleSize
        The rows needed, overall and for each aim.

    References
    ----------
    .. [1] Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a clinical
       prediction model. BMJ 2020;368:m441.

    Examples
    --------
    >>> sample_size(parameters=24, prevalence=0.174, cox_snell=0.288).rows
    662
    """
    require(1 <= parameters < inf, "parameters", parameters, "1 or more")
    check_share("prevalence", prevalence)
    largest = largest_cox_snell(prevalence)
    r2 = USUAL_SHARE_EXPLAINED * largest if cox_snell is None else cox_snell
    require(0 < r2 < largest, "cox_snell", r2, f"between 0 and {largest:.3f} at this prevalence")

    def rows_for(shrinkage: float) -> int:
        return ceil(parameters / ((shrinkage - 1) * log1p(-r2 / shrinkage)))

    aims = (
        rows_for(SHRINKAGE),
        rows_for(r2 / (r2 + OPTIMISM * largest)),
        ceil((1.96 / RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)),
    )
    return SampleSize(max(aims), ceil(max(aims) * prevalence), *aims, r2)
