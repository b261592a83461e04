"""Tests of fitted models' predicted labels on one test set: McNemar's and Cochran's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import copysign, inf, nan, sqrt
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import bisect
from scipy.special import bdtr, chdtrc

from statcmp import printout
from statcmp.errors import InputError, quoted, unknown_name
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import check_row_order
from statcmp.stats.inputs import column, robust_units, row_weights
from statcmp.stats.results import ROUNDING_NOISE, Difference, check_share, critical_t, two_sided_p

Method = Literal["exact", "mid_p", "chi_square"]


@dataclass(frozen=True, repr=False)
class McNemar(Difference):
    """McNemar's test. `difference` is a's accuracy less b's, with Tango's (1998) score interval.

    `statistic` is chi-square on 1 degree of freedom, or for the binomial methods the smaller discordant
    count. The score interval exists even if the models never disagree.
    """

    both_correct: int
    only_a_correct: int
    only_b_correct: int
    both_wrong: int
    method: str  # as asked for, or "obuchowski" with clusters or weights
    design_effect: float  # the factor by which clusters and weights inflate the variance
    discordant: tuple[float, float]  # `only_a_correct` and `only_b_correct`, at weights with a mean of 1

    @property
    def error_df(self) -> float:
        return inf

    def interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        check_share("confidence_level", confidence_level)
        critical = critical_t(1 - confidence_level, inf)

        def limit(end: float) -> float:
            if self.difference == end:
                return end
            return bisect(lambda value: min(abs(self._score(value)) - critical, 1), self.difference, end)

        return limit(-1.0), limit(1.0)

    def pvalue_against(self, value: float) -> float:
        return two_sided_p(self._score(value), inf)

    def _score(self, value: float) -> float:
        """Compute Tango's z for the hypothesis that the true difference is `value`."""
        if value == self.difference:
            return 0.0
        b, c = self.discordant
        n = self.both_correct + self.only_a_correct + self.only_b_correct + self.both_wrong
        linear = (2 * n - b + c) * value - b - c
        only_b = (sqrt(max(linear**2 + 8 * n * c * value * (1 - value), 0)) - linear) / (4 * n)
        variance = n * (2 * only_b + value * (1 - value)) * self.design_effect
        excess = b - c - n * value
        return excess / sqrt(variance) if variance > 0 and abs(value) < 1 else copysign(inf, excess)

    def _printout(self) -> Printout:
        counts = (
            f"Only a was right in {self.only_a_correct:,} rows, only b in {self.only_b_correct:,}, "
            f"both in {self.both_correct:,} and neither in {self.both_wrong:,}."
        )
        title = f"McNemar's test ({self.method}) of two accuracies, a - b"
        return self._as_row(title, counts, test={"Statistic": self.statistic})


def mcnemar(
    y: ArrayLike,
    predicted_a: ArrayLike,
    predicted_b: ArrayLike,
    *,
    method: Method = "exact",
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> McNemar:
    """Test whether two fitted models are equally accurate on one test set, by McNemar's test.

    Only the rows that one model alone gets right count: b for the first model and c for the second. With
    `clusters` or `weights`, whatever the method, the test is Obuchowski's [2]_: ((K - 1)/K) (Σe)²/Σe², where
    e is the weighted b - c in each of K independent units. The interval is then widened by the same design
    effect.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The observed labels, in any coding.
    predicted_a, predicted_b : array_like of shape (n_rows,)
        Each model's labels, coded like `y`.
    method : {"exact", "mid_p", "chi_square"}, default "exact"
        The binomial test of b in b + c; the same less the observed count's probability; or
        (abs(b - c) - 1)²/(b + c), as in R and SPSS. With b = c, p is 1 in every variant.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.

    Returns
    -------
    McNemar
        The `Difference` in accuracy, a - b, with Tango's interval [3]_. Its `both_correct`, `only_a_correct`,
        `only_b_correct` and `both_wrong` count rows, whatever their weights.

    References
    ----------
    .. [1] McNemar Q. Note on the sampling error of the difference between correlated proportions or
       percentages. Psychometrika 1947;12:153–7.
    .. [2] Obuchowski NA. On the comparison of correlated proportions for clustered data. Stat Med
       1998;17:1495–507.
    .. [3] Tango T. Equivalence test and confidence interval for the difference in proportions for the
       paired-sample design. Stat Med 1998;17:891–908.

    Examples
    --------
    >>> result = mcnemar([1] * 6, [1, 1, 1, 1, 0, 0], [1, 0, 0, 0, 1, 0])
    >>> result.only_a_correct, result.only_b_correct, round(result.pvalue, 3)
    (3, 1, 0.625)
    """
    if method not in get_args(Method):
        raise unknown_name("method", method, get_args(Method))
    check_row_order(y, predicted_a, predicted_b, clusters, weights)
    right_a, right_b = _correct(y, {"predicted_a": predicted_a, "predicted_b": predicted_b}).T
    n, cells = len(right_a), 2 * right_a + right_b
    units, weights = _two_or_more_units(clusters, weights, n), row_weights(weights, n)
    both_wrong, only_b, only_a, both_correct = np.bincount(cells, minlength=4).tolist()
    _, c, b, _ = np.bincount(cells, weights, minlength=4).clip(max=n).tolist()
    if units is None:
        statistic, pvalue, df = _independent_test(only_a, only_b, method)
        design_effect = 1.0
    else:
        statistic, design_effect = _obuchowski(right_a - right_b, weights, units)
        pvalue, df = float(chdtrc(1, statistic)), 1.0
    return McNemar(
        difference=(b - c) / n,
        pvalue=pvalue,
        statistic=statistic,
        df=df,
        standard_error=sqrt(design_effect * max(b + c - (b - c) ** 2 / n, 0)) / n or nan,
        both_correct=both_correct,
        only_a_correct=only_a,
        only_b_correct=only_b,
        both_wrong=both_wrong,
        method=method if units is None else "obuchowski",
        design_effect=design_effect,
        discordant=(b, c),
    )


def _independent_test(b: int, c: int, method: Method) -> tuple[float, float, float]:
    """Return McNemar's statistic, p-value and degrees of freedom for independent rows."""
    if method == "chi_square":
        statistic = 0.0 if b == c else (abs(b - c) - 1) ** 2 / (b + c)
        return statistic, float(chdtrc(1, statistic)), 1.0
    fewer = min(b, c)
    up_to = bdtr(fewer, b + c, 0.5)
    below = bdtr(fewer - 1, b + c, 0.5) if fewer else 0
    pvalue = 1 if b == c else min(1, 2 * up_to if method == "exact" else up_to + below)
    return float(fewer), float(pvalue), nan


def _obuchowski(gains: np.ndarray, weights: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """Return Obuchowski's chi-square and the design effect. A row's gain is 1, 0 or -1."""
    by_unit = np.bincount(units, weights * gains)
    variance = float(by_unit @ by_unit) * len(by_unit) / (len(by_unit) - 1)
    if variance < ROUNDING_NOISE**2:
        # Nothing shows how alike a cluster's rows are, so the interval assumes that they are copies.
        return 0.0, float((np.bincount(units, weights) ** 2).sum() / len(units))
    return float(by_unit.sum() ** 2 / variance), variance / float(weights @ np.abs(gains))


@dataclass(frozen=True, repr=False)
class CochranQ(Printable):
    """Cochran's Q, which is chi-square on `df` degrees of freedom, and each model's accuracy."""

    statistic: float
    pvalue: float
    df: float
    accuracies: tuple[float, ...]

    def _printout(self) -> Printout:
        models = pd.RangeIndex(1, len(self.accuracies) + 1, name="Model")
        title = (
            f"Cochran's Q test of equal accuracy: {printout.chi_square(self.statistic, self.df, self.pvalue)}"
        )
        return Printout(title, pd.DataFrame({"Accuracy": self.accuracies}, models))


def cochran_q(
    y: ArrayLike,
    predictions: pd.DataFrame | Mapping[str, ArrayLike] | Iterable[ArrayLike],
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> CochranQ:
    """Test whether several fitted models are equally accurate on one test set, by Cochran's Q.

    With x the right answers less each row's mean over the k models, Q = (k - 1) Σ(column sum)²/Σx². With
    `clusters` or `weights`, x is first weighted and summed within each of the K independent units, and Q is
    scaled by (K - 1)/K. For two models that is Obuchowski's test.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The observed labels, in any coding.
    predictions : list, dict or pandas.DataFrame
        A sequence or column of labels for each model, coded like `y`.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.

    Returns
    -------
    CochranQ
        The `statistic`, `df` and `pvalue`, and the models' `accuracies`.

    References
    ----------
    .. [1] Cochran WG. The comparison of percentages in matched samples. Biometrika 1950;37:256–66.

    Examples
    --------
    >>> round(cochran_q([1] * 4, [[1, 1, 1, 1], [1, 0, 0, 0], [1, 1, 0, 0]]).pvalue, 3)
    0.097
    """
    named = predictions.items() if isinstance(predictions, pd.DataFrame | Mapping) else enumerate(predictions)
    columns = {f"predictions[{name!r}]": labels for name, labels in named}
    if len(columns) < 2:
        raise InputError(f"Cochran's Q needs the predictions of two or more models, not {len(columns)}.")
    check_row_order(y, *columns.values(), clusters, weights)
    correct = _correct(y, columns)
    units, weights = _two_or_more_units(clusters, weights, len(correct)), row_weights(weights, len(correct))
    centred = weights[:, None] * (correct - correct.mean(axis=1, keepdims=True))
    scale = df = len(columns) - 1.0
    if units is not None:
        centred = np.column_stack([np.bincount(units, model) for model in centred.T])
        scale *= 1 - 1 / len(centred)
    spread = (centred**2).sum()
    statistic = float(scale * (centred.sum(axis=0) ** 2).sum() / spread) if spread > ROUNDING_NOISE else 0.0
    accuracies = np.average(correct, axis=0, weights=weights)
    return CochranQ(statistic, float(chdtrc(df, statistic)), df, tuple(accuracies.tolist()))


def _correct(y: ArrayLike, predictions: Mapping[str, ArrayLike]) -> np.ndarray:
    """Return an array of rows by models that is 1 where the label is right."""
    y = column(y, "y")
    classes = set(pd.unique(y).tolist())
    correct = []
    for name, given in predictions.items():
        predicted = column(given, name, len(y))
        if _is_another_coding(set(pd.unique(predicted).tolist()), classes):
            raise InputError(f"{name} must hold labels like those of y ({quoted(sorted(classes, key=str))}).")
        correct.append(predicted == y)
    return np.column_stack(correct).astype(np.intp)


def _is_another_coding(labels: set[object], classes: set[object]) -> bool:
    """Tell whether `labels` are scores or recoded classes, not just classes that the test set lacks."""
    unknown = labels - classes
    if any(isinstance(label, float) and not label.is_integer() for label in unknown):
        return True
    if {isinstance(label, str) for label in unknown} - {isinstance(label, str) for label in classes}:
        return True
    # As many labels as classes, but not the same ones: 0/1 against 1/2, or "Yes" against "yes".
    return bool(unknown) and len(classes) > 1 and (unknown == labels or len(labels) == len(classes))


def _two_or_more_units(
    clusters: ArrayLike | None, weights: ArrayLike | None, n_rows: int
) -> np.ndarray | None:
    units = robust_units(clusters, weights, n_rows)
    if units is not None and units.max() == 0:
        raise InputError("All rows are in one cluster; a test needs two or more.")
    return units
