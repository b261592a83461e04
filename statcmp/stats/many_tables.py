"""Methods scored on many tables: Wilcoxon's signed-rank test, and Friedman's test with its post-hoc tests."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations
from math import factorial, nan, prod, sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from statcmp import printout
from statcmp.errors import InputError, quoted
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import floats
from statcmp.stats.decisions import holm
from statcmp.stats.results import Difference, check_share, critical_t

DECIMALS = 12  # scores that differ only by rounding are ties
MAX_EXACT = 50


@dataclass(frozen=True, repr=False)
class SignedRanks(Difference):
    """The result of Wilcoxon's signed-rank test.

    `difference` is Hodges and Lehmann's estimate, and `statistic` the sum of the positive ranks.
    `standard_error` is read back from the 95% interval, and serves only to say what could be detected.
    """

    averages: np.ndarray = field(compare=False)  # Walsh averages: the sorted means of every two differences
    n_tables: int

    def interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return the Hodges–Lehmann interval, which is NaN if the tables are too few for that confidence."""
        check_share("confidence_level", confidence_level)
        n_outside = _critical_rank_sum(self.n_tables, (1 - confidence_level) / 2)
        if n_outside < 0:
            return nan, nan
        return float(self.averages[n_outside]), float(self.averages[-1 - n_outside])

    def _printout(self) -> Printout:
        return self._as_row("Wilcoxon's signed-rank test, a - b", test={"Rank sum": self.statistic})


def signed_ranks(differences: ArrayLike) -> SignedRanks:
    """Test whether the differences, one for each table, lie evenly about zero (Wilcoxon 1945).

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
    if len(ranks) > MAX_EXACT:
        tail = stats.norm.cdf(smaller + 0.5, ranks.sum() / 2, sqrt((ranks**2).sum() / 4))
    else:
        # Tied ranks end in a half.
        tail = _null_distribution(tuple(np.sort(2 * ranks).astype(int)))[: round(2 * smaller) + 1].sum()
    return float(min(2 * tail, 1))


@lru_cache(maxsize=64)
def _null_distribution(ranks: tuple[int, ...]) -> np.ndarray:
    """Return the probability of each sum of the positive ranks, when signs fall at random."""
    shares = np.ones(1)
    for rank in ranks:
        shares = (np.pad(shares, (0, rank)) + np.pad(shares, (rank, 0))) / 2
    return shares


def _critical_rank_sum(n: int, tail: float) -> int:
    """Return the largest rank sum whose lower tail probability is at most `tail`, or -1 if there is none."""
    if n > MAX_EXACT:
        spread = sqrt(n * (n + 1) * (2 * n + 1) / 24)
        return max(int(np.floor(stats.norm.ppf(tail, n * (n + 1) / 4, spread) - 0.5)), -1)
    return int(np.searchsorted(_null_distribution(tuple(range(1, n + 1))).cumsum(), tail, side="right")) - 1


@dataclass(frozen=True, repr=False)
class Friedman(Printable):
    """Friedman's tie-corrected chi-square, with effect sizes and pairwise tests.

    `pairs` has the columns model_a, model_b, difference (the median of a - b), rank_difference,
    pvalue (Wilcoxon), pvalue_adjusted (Holm) and pvalue_nemenyi.
    """

    statistic: float
    pvalue: float
    df: float
    mean_ranks: pd.Series  # 1 is best
    kendalls_w: float  # 0 if the tables do not agree on an order, 1 if all do
    iman_davenport: float  # F, on `df` and `df` × (tables - 1) degrees of freedom
    iman_davenport_pvalue: float
    critical_difference: float  # Nemenyi's, in mean rank
    pairs: pd.DataFrame

    def _printout(self) -> Printout:
        title = f"Friedman's test of equal ranks: {printout.chi_square(self.statistic, self.df, self.pvalue)}"
        ranks = self.mean_ranks.sort_values(kind="stable").rename_axis("Model").to_frame("Mean rank")
        note = (
            f"Kendall's W is {self.kendalls_w:.2f}, and Nemenyi's critical difference "
            f"{self.critical_difference:.2f}. The tests of pairs are in .pairs."
        )
        return Printout(title, ranks, [note])


def friedman(scores: pd.DataFrame, *, higher_is_better: bool = True, alpha: float = 0.05) -> Friedman:
    """Test whether k methods rank alike over N independent tables, by Friedman's test.

    Kendall's W is χ²/(N (k - 1)), and Iman and Davenport's F is (N - 1) W/(1 - W) [2]_. Of the pairwise tests
    prefer Wilcoxon's with Holm's adjustment: Nemenyi's answer for a pair depends on the other methods in the
    list [3]_.

    Parameters
    ----------
    scores : pandas.DataFrame
        A row for each table and a column for each method. Folds of one table are not independent and do not
        qualify.
    higher_is_better : bool, default True
        Whether the highest score gets rank 1.
    alpha : float, default 0.05
        The level of Nemenyi's critical difference.

    Returns
    -------
    Friedman
        The test, with `mean_ranks`, `kendalls_w`, `iman_davenport`, `critical_difference` and `pairs`.

    References
    ----------
    .. [1] Friedman M. The use of ranks to avoid the assumption of normality implicit in the analysis of
       variance. J Am Stat Assoc 1937;32:675–701.
    .. [2] Demšar J. Statistical comparisons of classifiers over multiple data sets. J Mach Learn Res
       2006;7:1–30.
    .. [3] Benavoli A, Corani G, Mangili F. Should we really use post-hoc tests based on mean-ranks? J Mach
       Learn Res 2016;17(5):1–10.

    Examples
    --------
    >>> scores = pd.DataFrame({"a": [0.9, 0.8, 0.7], "b": [0.8, 0.7, 0.6], "c": [0.7, 0.75, 0.5]})
    >>> round(friedman(scores).pvalue, 3)
    0.097
    """
    check_share("alpha", alpha)
    scores = _numeric_scores(pd.DataFrame(scores))
    n, k = scores.shape
    ranks = scores.round(DECIMALS).rank(axis=1, ascending=not higher_is_better)
    centred = ranks.to_numpy() - (k + 1) / 2
    total = (centred**2).sum()
    w = float((centred.sum(axis=0) ** 2).sum() / (n * total)) if total else 0.0
    statistic = n * (k - 1) * w
    f, f_pvalue = _iman_davenport(w, ranks)
    rank_error = np.sqrt(k * (k + 1) / (12 * n))
    return Friedman(
        statistic=statistic,
        pvalue=float(stats.chi2.sf(statistic, k - 1)),
        df=k - 1.0,
        mean_ranks=ranks.mean(),
        kendalls_w=w,
        iman_davenport=f,
        iman_davenport_pvalue=f_pvalue,
        critical_difference=float(stats.studentized_range.ppf(1 - alpha, k, np.inf) * rank_error),
        pairs=_pairs(scores, ranks.mean(), rank_error),
    )


def _numeric_scores(scores: pd.DataFrame) -> pd.DataFrame:
    if min(scores.shape) < 2 or scores.columns.has_duplicates:
        raise InputError("Friedman's test needs two or more tables (rows) and distinct methods (columns).")
    numbers = scores.apply(pd.to_numeric, errors="coerce").astype(float)
    incomplete = numbers.columns[~np.isfinite(numbers).all()]
    if len(incomplete):
        raise InputError(f"Every method needs a score on every table; {quoted(incomplete)} lack some.")
    return numbers


def _iman_davenport(w: float, ranks: pd.DataFrame) -> tuple[float, float]:
    n, k = ranks.shape
    if w < 1:
        f = (n - 1) * w / (1 - w)
        return f, float(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))
    # F is infinite, but p is not 0: it is the chance that all tables repeat the first one's order.
    same_order = prod(map(factorial, ranks.iloc[0].value_counts())) / factorial(k)
    return np.inf, same_order ** (n - 1)


def _pairs(scores: pd.DataFrame, mean_ranks: pd.Series, rank_error: float) -> pd.DataFrame:
    rows = []
    for a, b in combinations(scores.columns, 2):
        differences = (scores[a] - scores[b]).round(DECIMALS)
        pvalue = signed_ranks(differences).pvalue
        rows.append((a, b, differences.median(), mean_ranks[a] - mean_ranks[b], pvalue))
    pairs = pd.DataFrame(rows, columns=["model_a", "model_b", "difference", "rank_difference", "pvalue"])
    ranges = pairs["rank_difference"].abs() / rank_error
    return pairs.assign(
        pvalue_adjusted=holm(pairs["pvalue"]),
        pvalue_nemenyi=stats.studentized_range.sf(ranges, len(mean_ranks), np.inf),
    )
