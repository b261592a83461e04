"""Fit a logistic model by maximum likelihood, or by Firth's method or ridge where that has no solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.likelihood import Likelihood, logits
from statcmp.models.logistic.penalties import Firth
from statcmp.models.logistic.ridge import LargeRidge, Ridge
from statcmp.models.logistic.selection import Submodels
from statcmp.models.logistic.separation import supremum_quasi_newton
from statcmp.models.logistic.significance import pseudo_inverse
from statcmp.stats.newton import maximise

Method = Literal["maximum_likelihood", "firth", "ridge"]

# Past this the information matrix is too slow to form and to factor.
MAX_COEFFICIENTS = 1500
LARGE_RIDGE_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Solution:
    """A fitted logistic model: its design, terms and coefficients. It holds no training rows."""

    design: DesignMatrix
    terms: tuple[int, ...]
    columns: np.ndarray  # the design's columns that have coefficients
    beta: np.ndarray  # on the standardised columns
    method: Method
    separated: tuple[str, ...] = ()  # the terms that separate the classes
    too_wide: bool = False  # whether the columns are too many for maximum likelihood

    def logits(self, values: np.ndarray) -> np.ndarray:
        return logits(self.design.transform(values)[:, self.columns], self.beta)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return softmax(self.logits(values), axis=1)

    @property
    def column_names(self) -> list[str]:
        return [self.design.names[column] for column in self.columns]

    def slopes(self) -> pd.DataFrame:
        """Return the slopes in the data's own units, by class and column, with 0 for those left out."""
        design = self.design
        by_column = np.zeros((len(design.term_of_column), len(self.beta) // len(self.columns)))
        by_column[self.columns] = self.unstandardise(self.beta).reshape(-1, len(self.columns)).T
        invariant_terms = np.setdiff1d(np.arange(len(design.formula.terms)), design.term_of_column)
        names = [*design.names, *(design.formula.names[term] for term in invariant_terms)]
        slopes = pd.DataFrame(np.pad(by_column, ((0, len(invariant_terms)), (0, 0))).T, columns=names)
        # In formula order, without the intercept.
        return slopes.iloc[
            :, np.argsort(np.concatenate([design.term_of_column, invariant_terms]), kind="stable")[1:]
        ]

    @property
    def term_names(self) -> tuple[str, ...]:
        return tuple(self.design.formula.names[term] for term in self.terms)

    @property
    def aliased(self) -> tuple[str, ...]:
        """The names of the columns that repeat earlier ones, and of the terms that never vary."""
        design = self.design
        dropped = sorted(set(design.columns_of(self.terms).tolist()) - set(self.columns.tolist()))
        invariant_terms = (
            design.formula.names[term] for term in self.terms if term not in design.term_of_column
        )
        return (*(design.names[column] for column in dropped), *invariant_terms)

    def unstandardise(self, matrix: np.ndarray) -> np.ndarray:
        """Convert coefficients, or the rows of a matrix indexed by them, from the standardised scale."""
        by_class = matrix.reshape(len(self.beta) // len(self.columns), len(self.columns), -1)
        return (self.design.unscaling(self.columns) @ by_class).reshape(matrix.shape)

    def refine_with_covariance(self, likelihood: Likelihood) -> tuple[Self, np.ndarray]:
        """Refine the coefficients to full precision, and return them with their model-based covariance."""
        if self.method == "ridge":
            return self, pseudo_inverse(
                np.asarray(Ridge.from_standard_prior(likelihood)(self.beta).curvature)
            )
        objective = Firth.from_likelihood(likelihood) if self.method == "firth" else likelihood
        beta = maximise(objective, self.beta).beta
        return replace(self, beta=beta), pseudo_inverse(likelihood.information(beta))


def is_too_wide(likelihood: Likelihood, width: int) -> bool:
    n_cases = max(likelihood.weights.sum(), len(likelihood.y))
    return width > n_cases or width * (likelihood.n_classes - 1) > MAX_COEFFICIENTS


def solve(submodels: Submodels, terms: Sequence[int], *, firth: bool = False) -> Solution:
    """Fit these terms. `firth` asks for Firth's fit even without separation."""
    design, terms = submodels.design, tuple(terms)
    columns = design.columns_of(terms)
    separated = [term for term in design.separating if term in terms]
    too_wide = is_too_wide(submodels.likelihood, len(columns))
    if not too_wide:
        columns = submodels.columns(terms)
    likelihood = submodels.likelihood.on(columns)
    if not (separated or too_wide):
        best = supremum_quasi_newton(likelihood, submodels.moments[np.ix_(columns, columns)])
        if best.direction is not None:
            separated = _terms_along(best.direction, design.term_of_column[columns])
        elif not firth:
            return Solution(design, terms, columns, best.point.beta, "maximum_likelihood")
    names = tuple(design.formula.names[term] for term in separated)
    beta, method = fit_penalised(likelihood, too_wide)
    return Solution(design, terms, columns, beta, method, names, too_wide)


def fit_penalised(likelihood: Likelihood, too_wide: bool = False) -> tuple[np.ndarray, Method]:
    """Return finite coefficients where maximum likelihood has none, and the method that gave them."""
    if too_wide or likelihood.n_classes > 2:
        return _fit_ridge(likelihood), "ridge"
    return Firth.from_likelihood(likelihood).maximum(), "firth"


def _terms_along(direction: np.ndarray, term_of_column: np.ndarray) -> list[int]:
    """Return the terms that take part in a separating direction."""
    loadings = np.abs(direction).reshape(-1, len(term_of_column)).max(axis=0)[1:]
    return np.unique(term_of_column[1:][loadings > 1e-6 * loadings.max()]).tolist()


def _fit_ridge(likelihood: Likelihood) -> np.ndarray:
    ridge, start = Ridge.from_standard_prior(likelihood), np.zeros(likelihood.size)
    if likelihood.size <= MAX_COEFFICIENTS:
        return maximise(ridge, start).beta
    return LargeRidge(likelihood, n_whitened=1).solve(ridge.penalties, start, LARGE_RIDGE_TOLERANCE)
