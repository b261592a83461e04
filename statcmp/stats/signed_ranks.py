"""Wilcoxon's signed-rank test of two methods over independent tables, with the interval that goes with it."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import nan, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from statcmp.printout import Printout
from statcmp.stats.arrays import floats
from statcmp.stats.results import Difference, check_share, critical_t

DECIMALS = 12  # scores that differ only by rounding are ties
MOST_EXACT = 50


@dataclass(frozen=True, repr=False)
class SignedRanks(Difference):
    """`difference` is Hodges and Lehmann's estimate, and `statistic` the sum of the positive ranks.

    `standard_error` is read back from the 95% interval, and serves only to say what could be detected.
    """

    averages: np.ndarray = field(compare=False)  # of every two differences, in order
    n_tables: int

    def interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """NaN if the tables are too few to reach that confidence."""
        check_share("confidence_level", confidence_level)
        n_outside = _most_in_a_tail(self.n_tables, (1 - confidence_level) / 2)
        if n_outside < 0:
            return nan, nan
        return float(self.averages[n_outside]), float(self.averages[-1 - n_outside])

    def _printout(self) -> Printout:
        return self._as_row("Wilcoxon's signed-rank test, a - b", test={"Rank sum": self.statistic})


def signed_ranks(differences: ArrayLike) -> SignedRanks:
    """Wilcoxon's (1945) test that the differences, one for each table, lie evenly about zero.

    Differences of zero take no part in the test, but count in the estimate and its interval.

    >>> result = signed_ranks([0.01, 0.02, 0.03, 0.05, 0.08, 0.13])
    >>> result.difference, result.pvalue, result.low
    (0.05, 0.03125, 0.01)
    """
    values = floats(differences, "differences").round(DECIMALS)
    untied = values[values != 0]
    ranks = stats.rankdata(np.abs(untied))
    statistic = float(ranks[untied > 0].sum())
    first, second = np.triu_indices(len(values))
    averages = np.sort((values[first] + values[second]) / 2).round(DECIMALS)
    pvalue = _pvalue(statistic, ranks)
    n = len(values)
    result = SignedRanks(float(np.median(averages)), pvalue, statistic, n - 1, nan, averages, n)
    return replace(result, standard_error=(result.high - result.low) / (2 * critical_t(0.05, n - 1)) or nan)


def _pvalue(statistic: float, ranks: np.ndarray) -> float:
    smaller = min(statistic, ranks.sum() - statistic)
    if len(ranks) > MOST_EXACT:
        tail = stats.norm.cdf(smaller + 0.5, ranks.sum() / 2, sqrt((ranks**2).sum() / 4))
    else:
        # Tied ranks end in a half.
        tail = _null_shares(tuple(np.sort(2 * ranks).astype(int)))[: round(2 * smaller) + 1].sum()
    return float(min(2 * tail, 1))


@lru_cache(maxsize=64)
def _null_shares(ranks: tuple[int, ...]) -> np.ndarray:
    """The chance of each sum of the ranks that get a plus, when signs fall at random."""
    shares = np.ones(1)
    for rank in ranks:
        shares = (np.pad(shares, (0, rank)) + np.pad(shares, (rank, 0))) / 2
    return shares


def _most_in_a_tail(n: int, tail: float) -> int:
    """The largest rank sum that is at most this likely to be reached from below; -1 if none is."""
    if n > MOST_EXACT:
        spread = sqrt(n * (n + 1) * (2 * n + 1) / 24)
        return max(int(np.floor(stats.norm.ppf(tail, n * (n + 1) / 4, spread) - 0.5)), -1)
    return int(np.searchsorted(_null_shares(tuple(range(1, n + 1))).cumsum(), tail, side="right")) - 1
