"""The Hosmer–Lemeshow test, with SPSS's groups."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from statcmp import printout
from statcmp.errors import InputError, require
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import check_row_order, floats
from statcmp.stats.inputs import events

TIED = 1e-12  # relative: equal rows can get risks that differ in the last bit


@dataclass(frozen=True, repr=False)
class HosmerLemeshow(Printable):
    """`groups` has a row per group of rising risk: cases, observed and expected events and non-events."""

    statistic: float
    df: int
    pvalue: float
    groups: pd.DataFrame

    def _printout(self) -> Printout:
        title = f"Hosmer-Lemeshow test of fit: {printout.chi_square(self.statistic, self.df, self.pvalue)}"
        return Printout(title, self.groups[["cases", "observed_events", "expected_events"]])


def hosmer_lemeshow(
    y: ArrayLike, risk: ArrayLike, *, weights: ArrayLike | None = None, n_groups: int = 10
) -> HosmerLemeshow:
    """Hosmer and Lemeshow's (1980) test that a model's fitted risks match the events, for independent cases.

    χ² = Σ (O − E)² / (E (1 − E / n)) over G groups of rising risk, on G − 2 df; p is NaN if G < 3.
    As in SPSS, groups aim at n / `n_groups` cases, rounded, and the last takes the rest. Tied cases stay
    together, in the group that would hold at least half of them. `weights` are frequencies.

    >>> risk = np.repeat([0.1, 0.5, 0.9], 10)
    >>> y = np.repeat([1, 0, 1, 0, 1, 0], [2, 8, 5, 5, 8, 2])
    >>> result = hosmer_lemeshow(y, risk)
    >>> round(result.statistic, 3), result.df
    (2.222, 1)
    """
    require(isinstance(n_groups, Integral) and n_groups >= 3, "n_groups", n_groups, "a count of 3 or more")
    check_row_order(y, risk, weights)
    y, risk = events(y).astype(float), floats(risk, "risk")
    cases = np.ones(y.shape) if weights is None else floats(weights, "weights")
    if not y.shape == risk.shape == cases.shape:
        raise InputError("y, risk and weights must each hold one value for every row.")
    if not ((risk >= 0) & (risk <= 1) & (cases > 0)).all():
        raise InputError("risk must lie between 0 and 1, and weights must be positive.")
    order = np.argsort(risk)
    y, risk, cases = y[order], risk[order], cases[order]
    starts = _group_starts(risk, cases, n_groups)
    per_case = {
        "cases": 1,
        "observed_non_events": 1 - y,
        "expected_non_events": 1 - risk,
        "observed_events": y,
        "expected_events": risk,
    }
    groups = pd.DataFrame(
        {name: np.add.reduceat(cases * values, starts) for name, values in per_case.items()},
        index=pd.RangeIndex(1, len(starts) + 1, name="group"),
    )
    variances = groups["expected_events"] * groups["expected_non_events"] / groups["cases"]
    # A group that is certain and right gives 0/0, which the sum skips.
    statistic = float(((groups["observed_events"] - groups["expected_events"]) ** 2 / variances).sum())
    df = max(len(groups) - 2, 0)
    return HosmerLemeshow(statistic, df, float(chdtrc(df, statistic)) if df else np.nan, groups)


def _group_starts(risk: np.ndarray, cases: np.ndarray, n_groups: int) -> np.ndarray:
    """The first row of each group, for rows sorted by risk."""
    # Rows of equal risk form a block, which joins the group that would hold its middle.
    ties = np.flatnonzero(np.diff(risk, prepend=-1) > TIED * risk)
    sizes = np.add.reduceat(cases, ties)
    before, total = np.cumsum(sizes) - sizes, cases.sum()
    target = np.floor(total / n_groups + 0.5)
    firsts = [0]
    while len(firsts) < n_groups:
        fitting = int(np.searchsorted(before + sizes / 2, before[firsts[-1]] + target, side="right"))
        following = max(fitting, firsts[-1] + 1)
        if following == len(ties) or total - before[following] < target / 2:
            break
        firsts.append(following)
    return ties[firsts]
