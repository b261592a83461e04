"""Single imputation by regression on a few terms of the other columns, in a rule short enough to print.

The outcome is not used, since it is unknown when a risk is predicted (Sisk et al. 2023).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from statcmp.data.names import MIN_CELL_COUNT
from statcmp.data.ranges import MIN_SUMMARISED, nearly_empty, rounded_mean, rounded_range

MAX_TERMS = 10
MAX_LEVELS_AS_TERMS = 20
RELATED_BELOW_P = 0.05
A_NUMBER = -1  # in place of a level's position


@dataclass(frozen=True)
class ImputingRegression:
    """The regression that imputes one column. A term is a number, or the indicator of a level.

    A score is `intercepts + coefficients @ (terms - centers)`, without the terms that are missing too.
    A number has one score, held between `low` and `high`. A category takes the level that scores highest.
    """

    column: int
    outputs: np.ndarray  # positions of the levels seen in training; empty for a number
    sources: np.ndarray  # each term's column
    levels: np.ndarray  # each term's level, or A_NUMBER
    centers: np.ndarray
    intercepts: np.ndarray  # one for each score
    coefficients: np.ndarray  # scores by terms
    low: float
    high: float

    def predict(self, values: np.ndarray) -> np.ndarray:
        terms = np.nan_to_num(_terms(values, self.sources, self.levels) - self.centers)
        scores = self.intercepts + terms @ self.coefficients.T
        if len(self.outputs):
            return self.outputs[scores.argmax(axis=1)]
        return scores[:, 0].clip(self.low, self.high)


@dataclass(frozen=True)
class Rule:
    """An imputing regression for every column that varies in the training rows, even a complete one."""

    regressions: tuple[ImputingRegression, ...]

    @classmethod
    def learn(cls, values: np.ndarray, is_categorical: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Fit the regressions to encoded training rows, in which a row of weight k counts as k rows."""
        varying = varying_columns(values)
        if not len(varying):
            return cls(())
        weights = np.ones(len(values)) if weights is None else weights
        terms = Terms.from_values(values, varying, is_categorical, weights)
        return cls(tuple(_regress(values, at, is_categorical[at], terms, weights) for at in varying.tolist()))

    def completed(self, values: np.ndarray) -> np.ndarray:
        """Return encoded rows with missing values imputed. A level unseen in training counts as missing."""
        known = values.copy()
        for regression in self.regressions:
            if len(regression.outputs):
                cells = known[:, regression.column]
                cells[~np.isin(cells, regression.outputs)] = np.nan
        gaps, completed = np.isnan(known), known.copy()
        has_gaps = gaps.any(axis=0)
        for regression in self.regressions:
            if has_gaps[regression.column]:
                rows = gaps[:, regression.column]
                completed[rows, regression.column] = regression.predict(known[rows])
        return completed


@dataclass(frozen=True)
class Terms:
    """The candidate terms: numbers, and indicators of the frequent levels other than the commonest."""

    sources: np.ndarray
    levels: np.ndarray
    centers: np.ndarray
    scales: np.ndarray
    standardised: np.ndarray  # rows by terms, 0 where missing
    is_rare: np.ndarray  # a level of so few rows that its coefficient would give away their values

    @classmethod
    def from_values(
        cls, values: np.ndarray, varying: np.ndarray, is_categorical: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Build and standardise the terms of the `varying` columns of encoded rows."""
        by_column = [
            _frequent_levels(values[:, at], weights)[1:] if is_categorical[at] else [A_NUMBER]
            for at in varying
        ]
        sources, levels = np.repeat(varying, list(map(len, by_column))), np.concatenate(by_column)
        terms = _terms(values, sources, levels)
        is_known = ~np.isnan(terms)
        cell_weights = is_known * weights[:, None]

        def mean(cells: np.ndarray) -> np.ndarray:
            return np.nansum(cells * cell_weights, axis=0) / cell_weights.sum(axis=0)

        centers, row_shares = mean(terms), np.nanmean(terms, axis=0)
        for at in nearly_empty(terms):
            cells = terms[is_known[:, at], at]
            centers[at], row_shares[at] = rounded_mean(cells, weights[is_known[:, at]]), rounded_mean(cells)
        is_rare = (levels != A_NUMBER) & (row_shares * len(values) < MIN_CELL_COUNT)
        terms -= centers
        spread = np.nanmax(np.abs(terms), axis=0)
        terms /= spread  # first, so that squares neither overflow nor vanish
        deviations = np.sqrt(mean((terms - mean(terms)) ** 2))
        return cls(sources, levels, centers, spread * deviations, np.nan_to_num(terms / deviations), is_rare)

    def standardise(self, cells: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the standardised terms at the positions `own` for these values of their column."""
        levels = self.levels[own]
        terms = cells[:, None] if levels[0] == A_NUMBER else cells[:, None] == levels
        return (terms - self.centers[own]) / self.scales[own]


def varying_columns(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))


def _frequent_levels(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the most frequent levels of an encoded column, the commonest first."""
    is_known = ~np.isnan(cells)
    levels, codes = np.unique(cells[is_known].astype(np.intp), return_inverse=True)
    totals = np.bincount(codes, weights[is_known])
    return levels[np.argsort(-totals, kind="stable")][: 1 + MAX_LEVELS_AS_TERMS]


def _terms(values: np.ndarray, sources: np.ndarray, levels: np.ndarray) -> np.ndarray:
    cells = values[:, sources]
    return np.where((levels == A_NUMBER) | np.isnan(cells), cells, cells == levels)


def _regress(
    values: np.ndarray, column: int, is_categorical: bool, terms: Terms, weights: np.ndarray
) -> ImputingRegression:
    """Regress one column on the terms of the others, in the rows where it is known."""
    is_known = ~np.isnan(values[:, column])
    # A term that is mostly missing along with the column would seldom be there to help.
    gap_weights = weights[~is_known]
    absent = (gap_weights @ np.isnan(values[~is_known]))[terms.sources]
    usable = (terms.sources != column) & (2 * absent <= gap_weights.sum()) & ~terms.is_rare
    cells, X, weights = values[is_known, column], terms.standardised[is_known], weights[is_known]
    means = weights @ X / weights.sum()
    X -= means
    X *= np.sqrt(weights)[:, None]  # so that plain sums of squares are weighted ones
    outputs = np.empty(0, dtype=np.intp)
    if is_categorical:
        outputs, codes = np.unique(cells.astype(np.intp), return_inverse=True)
        chosen, intercepts, slopes = _discriminant(X, codes, weights, usable)
    else:
        chosen, intercepts, slopes = _ridge(X, cells, weights, usable & (len(cells) >= MIN_SUMMARISED))
    low, high = rounded_range(cells)
    return ImputingRegression(
        column=column,
        outputs=outputs,
        sources=terms.sources[chosen],
        levels=terms.levels[chosen],
        centers=terms.centers[chosen],
        intercepts=intercepts - slopes @ means[chosen],
        coefficients=slopes / terms.scales[chosen],
        low=low,
        high=high,
    )


def _ridge(
    X: np.ndarray, cells: np.ndarray, weights: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Fit a ridge regression, and return the terms chosen, the intercept and the slopes.

    `X` is centred, and its rows are multiplied by the square roots of their weights.
    """
    spread = np.ptp(cells)
    y = (cells - cells @ weights / weights.sum()) / spread * np.sqrt(weights)
    products = y @ X
    chosen = _most_related(X, weights.sum(), products**2 / (y @ y), 1, usable)
    slopes = np.linalg.solve(_penalised_gram(X[:, chosen]), products[chosen]) * spread
    return chosen, np.array([rounded_mean(cells, weights)]), slopes[None]


def _discriminant(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Fit Fisher's linear discriminant, with `X` and the result as in `_ridge`.

    Regressing the levels' indicators instead would never choose a middle level.
    """
    totals, n_rows, roots = np.bincount(codes, weights), np.bincount(codes), np.sqrt(weights)
    centroids = sparse.csr_array((roots / totals[codes], (codes, np.arange(len(codes))))) @ X
    chosen = _most_related(X, totals.sum(), totals @ centroids**2, len(totals) - 1, usable)
    centroids = centroids[:, chosen]
    within = _penalised_gram(X[:, chosen] - roots[:, None] * centroids[codes]) / totals.sum()
    slopes = np.linalg.solve(within, centroids.T).T
    intercepts = np.log(totals / totals.sum()) - (slopes * centroids).sum(axis=1) / 2
    intercepts[n_rows < min(MIN_CELL_COUNT, int(n_rows.max()))] = -np.inf  # a rare level is never imputed
    return chosen, intercepts, np.where(n_rows[:, None] < MIN_CELL_COUNT, 0, slopes)


def _most_related(X: np.ndarray, n: float, explained: np.ndarray, df: int, usable: np.ndarray) -> np.ndarray:
    """Choose the terms most related to a column, by n R², which is about chi-squared on `df`.

    `explained` is the part of each term's sum of squares that the column explains.
    """
    totals = np.einsum("ij,ij->j", X, X)
    statistics = np.divide(n * explained, totals, out=np.zeros(len(totals)), where=usable & (totals > 1e-9))
    best = np.argsort(-statistics.round(6), kind="stable")[:MAX_TERMS]
    return np.sort(best[statistics[best] > chdtri(df, RELATED_BELOW_P)])


def _penalised_gram(X: np.ndarray) -> np.ndarray:
    """Return XᵀX plus a ridge of the number of terms, as if they explained half of the variance."""
    return X.T @ X + X.shape[1] * np.eye(X.shape[1])
