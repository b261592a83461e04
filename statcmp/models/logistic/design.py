"""The standardised design matrix of a logistic model, learnt from encoded training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from statcmp.data.coding import Coding
from statcmp.models.folds import Problem
from statcmp.models.logistic.formula import Formula
from statcmp.models.logistic.likelihood import Likelihood, chunks
from statcmp.models.logistic.separation import separating_columns
from statcmp.models.logistic.sparse_design import MIN_SPARSE_COLUMNS, sparse_columns
from statcmp.models.splines import append_nonlinear_terms, place_knots

CONSTANT = "const"


class ColumnFactor(NamedTuple):
    """What a coded column holds: a number, the indicator of a level, or a non-linear spline term."""

    source: int  # the predictor's position
    level: object | None
    nonlinear: int  # which non-linear term, from 1; 0 for a linear term or an indicator


@dataclass(frozen=True)
class DesignMatrix:
    """The columns of a model as learnt from training rows. Column 0 is the constant."""

    formula: Formula
    coding: Coding  # unscaled, with an indicator for every level
    spline_columns: np.ndarray  # the coding's columns that have a spline
    knots: np.ndarray  # a row for each of them
    factors: tuple[tuple[int, ...], ...]  # the coded columns that each column multiplies
    term_of_column: np.ndarray  # each column's term; -1 for the constant
    references: Mapping[int, object]  # predictor -> its reference level
    center: np.ndarray
    scale: np.ndarray
    separating: tuple[int, ...] = ()  # terms that separate the classes without help

    @classmethod
    def learn(
        cls, formula: Formula, problem: Problem, weights: np.ndarray, copies: np.ndarray | None = None
    ) -> tuple[Self, Likelihood]:
        """Learn the design of these rows, and return it with their likelihood."""
        coding = problem.learn_coding(indicators="all", rescale="none", weights=weights)
        contrasts, references = _contrasts(formula, coding)
        spline_columns, knots = _splines(formula, coding, problem.observed, weights)
        nonlinear_sources = np.repeat(coding.sources[spline_columns], formula.n_knots - 2)
        for column, source in enumerate(nonlinear_sources, coding.width):
            contrasts[source].append(column)
        by_term = [list(product(*(contrasts[source] for source in term))) for term in formula.terms]
        factors = ((), *(column for columns in by_term for column in columns))
        term_of_column = np.repeat(np.arange(-1, len(by_term)), [1, *map(len, by_term)])

        coded = coding.transform(problem.values)
        X = _multiply(append_nonlinear_terms(coded, spline_columns, knots), factors)
        separating = set(coding.sources[separating_columns(coded, problem.y, problem.n_classes)].tolist())
        center, scale = _standardise(X, weights)
        design = cls(
            formula,
            coding,
            spline_columns,
            knots,
            factors,
            term_of_column,
            references,
            center,
            scale,
            tuple(sorted(separating)),
        )
        return design, Likelihood(X, problem.y, problem.n_classes, weights, problem.clusters, copies)

    @cached_property
    def parts(self) -> list[ColumnFactor]:
        """The columns that `factors` multiply: the coding's, and then the non-linear spline terms."""
        coding, nonlinear = self.coding, range(1, self.knots.shape[1] - 1)
        sources = coding.sources.tolist()
        linear = [
            ColumnFactor(source, level, 0) for source, level in zip(sources, coding.levels, strict=True)
        ]
        return linear + [
            ColumnFactor(sources[column], None, at) for column in self.spline_columns for at in nonlinear
        ]

    @cached_property
    def spline_knots(self) -> dict[int, np.ndarray]:
        """The knots of each spline, by its predictor's position."""
        return dict(zip(self.coding.sources[self.spline_columns].tolist(), self.knots, strict=True))

    def has_spline(self, column: int) -> bool:
        """Return whether the column is part of a curve, so that its coefficient means nothing alone."""
        return any(self.parts[factor].source in self.spline_knots for factor in self.factors[column])

    def raw_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the columns of encoded rows in the data's own units."""
        coded = append_nonlinear_terms(self.coding.transform(values), self.spline_columns, self.knots)
        return _multiply(coded, self.factors)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return the standardised columns of encoded rows."""
        X = self.raw_columns(values)
        X -= self.center
        X /= self.scale
        return X

    def columns_of(self, terms: Sequence[int]) -> np.ndarray:
        """Return the positions of the constant and of these terms' columns."""
        wanted = np.zeros(len(self.formula.terms) + 1, dtype=bool)
        wanted[[-1, *terms]] = True
        return np.flatnonzero(wanted[self.term_of_column])

    @cached_property
    def names(self) -> list[str]:
        """The columns' names. One that is taken, as by a predictor called const, gains a prime."""
        coded, names = self.coding.names, {CONSTANT: None}
        coded += [
            self.coding.columns.names[part.source] + "'" * part.nonlinear for part in self.parts[len(coded) :]
        ]
        for column in self.factors[1:]:
            name = "*".join(coded[factor] for factor in column)
            while name in names:
                name += "′"
            names[name] = None
        return list(names)

    @cached_property
    def identities(self) -> np.ndarray:
        """The combinations of columns that are constant but for imputed cells, as columns of weights."""
        names, identities = self.coding.columns.names, self.coding.columns.identities
        weights = np.zeros((len(self.factors), len(identities)))
        for column, factors in enumerate(self.factors if identities else ()):
            if len(factors) == 1 and not (part := self.parts[factors[0]]).nonlinear:
                name, reference = names[part.source], self.references.get(part.source)
                weights[column] = [identity.contrast(name, part.level, reference) for identity in identities]
        return weights * self.scale[:, None]

    def unscaling(self, columns: np.ndarray) -> np.ndarray:
        """Return the matrix that turns one class's coefficients on these columns into the data's units."""
        matrix = np.diag(1 / self.scale[columns])
        matrix[0] -= self.center[columns] / self.scale[columns]
        return matrix


def _contrasts(formula: Formula, coding: Coding) -> tuple[list[list[int]], dict[int, object]]:
    """Return each predictor's coded columns without its reference level, and those levels."""
    contrasts: list[list[int]] = [[] for _ in coding.columns.names]
    for column, source in enumerate(coding.sources.tolist()):
        contrasts[source].append(column)
    levels, references = coding.levels, {}
    for source in coding.columns.categorical.tolist():
        if present := [levels[column] for column in contrasts[source]]:
            chosen = formula.reference_levels.get(source)
            at = present.index(chosen) if chosen in present else {"first": 0, "last": -1}[formula.reference]
            references[source] = present[at]
            del contrasts[source][at]
    return contrasts, references


def _splines(
    formula: Formula, coding: Coding, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coded columns that get a spline, and their knots. One with few values stays linear."""
    if not formula.splines:
        return np.empty(0, dtype=np.intp), np.empty((0, formula.n_knots))
    if formula.knots is not None:
        names = [coding.columns.names[source] for source in coding.numeric]
        shared = [column for column, name in enumerate(names) if name in formula.knots]
        knots = np.array([formula.knots[names[column]] for column in shared]).reshape(-1, formula.n_knots)
        return np.array(shared, dtype=np.intp), knots
    asked = np.flatnonzero(np.isin(coding.numeric, formula.splines))
    curved, knots = place_knots(values[:, coding.numeric[asked]], formula.n_knots, weights)
    return asked[curved], knots


def _multiply(coded: np.ndarray, factors: Sequence[tuple[int, ...]]) -> np.ndarray:
    """Return a constant, and then for each tuple in `factors` the product of those coded columns."""
    X = np.empty((len(coded), len(factors)), order="F")
    X[:, 0] = 1
    first = [column[0] for column in factors[1:]]
    for rows in chunks(*X.shape):
        X[rows, 1:] = coded[rows, first]
    for position, column in enumerate(factors):
        for factor in column[1:]:
            X[:, position] *= coded[:, factor]
    return X


def _standardise(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardise all but the constant in place. Any other column that never varies becomes zero.

    The indicators of many rare levels are only scaled, so that they keep their zeros.
    """
    shares, lowest = weights / weights.sum(), X.min(axis=0)
    spread, means = X.max(axis=0) - lowest, shares @ X
    is_centred = spread > 0
    if X.shape[1] >= MIN_SPARSE_COLUMNS:
        is_centred &= ~sparse_columns(lowest < X)
    center = np.where(is_centred, means, lowest)
    center[0] = 0
    X -= center
    spread[spread == 0] = 1
    X /= spread  # first, so that squares neither overflow nor vanish
    variance = np.einsum("ij,ij,i->j", X, X, shares) - np.square((means - center) / spread)
    deviation = np.sqrt(variance, where=variance > 0, out=np.ones_like(variance))
    deviation[0] = 1
    X /= deviation
    return center, spread * deviation
