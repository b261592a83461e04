"""From encoded rows to a standardised design."""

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
from statcmp.models.logistic.separation import separates_alone
from statcmp.models.logistic.sparse_design import MIN_SPARSE_COLUMNS, sparse_columns
from statcmp.models.penalised.splines import bend_terms, place_knots

CONSTANT = "const"
MAX_CASES_FOR_KNOTS = 1_000_000


class ColumnFactor(NamedTuple):
    source: int  # the predictor
    level: object | None
    bend: int  # from 1; 0 for a line or an indicator


@dataclass(frozen=True)
class DesignMatrix:
    """The columns of a model as learnt from training rows. Column 0 is the constant."""

    formula: Formula
    coding: Coding  # unscaled, with an indicator for every level
    bending: np.ndarray  # the coding's columns that have a spline. Their bends follow its columns
    knots: np.ndarray  # a row for each of them
    factors: tuple[tuple[int, ...], ...]  # the coded columns that each column multiplies
    owners: np.ndarray  # each column's term; -1 for the constant
    references: Mapping[int, object]  # predictor -> its reference level
    center: np.ndarray
    scale: np.ndarray
    separating: tuple[int, ...] = ()  # terms that separate the classes without help

    @classmethod
    def learn(
        cls, formula: Formula, problem: Problem, weights: np.ndarray, copies: np.ndarray | None = None
    ) -> tuple[Self, Likelihood]:
        """The design of these rows, and their likelihood under it."""
        coding = problem.learn_coding(indicators="all", rescale="none", weights=weights)
        contrasts, references = _contrasts(formula, coding)
        bending, knots = _splines(formula, coding, problem.observed, weights)
        for bend, source in enumerate(np.repeat(coding.sources[bending], formula.n_knots - 2), coding.width):
            contrasts[source].append(bend)
        by_term = [list(product(*(contrasts[source] for source in term))) for term in formula.terms]
        factors = ((), *(column for columns in by_term for column in columns))
        owners = np.repeat(np.arange(-1, len(by_term)), [1, *map(len, by_term)])

        coded = coding.transform(problem.values)
        X = _multiply(_with_bends(coded, bending, knots), factors)
        separating = set(coding.sources[separates_alone(coded, problem.y, problem.n_classes)].tolist())
        center, scale = _standardise(X, weights)
        design = cls(
            formula,
            coding,
            bending,
            knots,
            factors,
            owners,
            references,
            center,
            scale,
            tuple(sorted(separating)),
        )
        return design, Likelihood(X, problem.y, problem.n_classes, weights, problem.clusters, copies)

    def coded(self, values: np.ndarray) -> np.ndarray:
        """The columns that `factors` multiply: the coding's, and then the bends."""
        return _with_bends(self.coding.transform(values), self.bending, self.knots)

    @cached_property
    def parts(self) -> list[ColumnFactor]:
        """What each of the coded columns is."""
        coding, bends = self.coding, range(1, self.knots.shape[1] - 1)
        sources = coding.sources.tolist()
        lines = [ColumnFactor(source, level, 0) for source, level in zip(sources, coding.levels, strict=True)]
        return lines + [
            ColumnFactor(sources[column], None, bend) for column in self.bending for bend in bends
        ]

    @cached_property
    def spline_knots(self) -> dict[int, np.ndarray]:
        """By predictor."""
        return dict(zip(self.coding.sources[self.bending].tolist(), self.knots, strict=True))

    def has_spline(self, column: int) -> bool:
        """Whether the column is part of a curve, so that its coefficient means nothing alone."""
        return any(self.parts[factor].source in self.spline_knots for factor in self.factors[column])

    def raw_columns(self, values: np.ndarray) -> np.ndarray:
        """The columns in the data's own units."""
        return _multiply(self.coded(values), self.factors)

    def transform(self, values: np.ndarray) -> np.ndarray:
        X = self.raw_columns(values)
        X -= self.center
        X /= self.scale
        return X

    def columns_of(self, terms: Sequence[int]) -> np.ndarray:
        """The constant and these terms' columns."""
        wanted = np.zeros(len(self.formula.terms) + 1, dtype=bool)
        wanted[[-1, *terms]] = True
        return np.flatnonzero(wanted[self.owners])

    @cached_property
    def names(self) -> list[str]:
        """One for each column. A name that is taken, as by a predictor called const, gains a prime."""
        coded, names = self.coding.names, {CONSTANT: None}
        coded += [
            self.coding.columns.names[part.source] + "'" * part.bend for part in self.parts[len(coded) :]
        ]
        for column in self.factors[1:]:
            name = "*".join(coded[factor] for factor in column)
            while name in names:
                name += "′"
            names[name] = None
        return list(names)

    @cached_property
    def identities(self) -> np.ndarray:
        """The table's identities, as columns of weights: sums that only imputed cells can make vary."""
        names, identities = self.coding.columns.names, self.coding.columns.identities
        weights = np.zeros((len(self.factors), len(identities)))
        for column, factors in enumerate(self.factors if identities else ()):
            if len(factors) == 1 and not (part := self.parts[factors[0]]).bend:
                name, reference = names[part.source], self.references.get(part.source)
                weights[column] = [identity.contrast(name, part.level, reference) for identity in identities]
        return weights * self.scale[:, None]

    def unscaling(self, columns: np.ndarray) -> np.ndarray:
        """The matrix that turns one class's coefficients on these columns into the data's own units."""
        matrix = np.diag(1 / self.scale[columns])
        matrix[0] -= self.center[columns] / self.scale[columns]
        return matrix


def _contrasts(formula: Formula, coding: Coding) -> tuple[list[list[int]], dict[int, object]]:
    """Each predictor's coded columns without its reference level, and those levels."""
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
    """The coded columns that bend, and their knots. One with too few distinct values stays straight."""
    if not formula.splines:
        return np.empty(0, dtype=np.intp), np.empty((0, formula.n_knots))
    if formula.knots is not None:
        names = [coding.columns.names[source] for source in coding.numeric]
        shared = [column for column, name in enumerate(names) if name in formula.knots]
        knots = np.array([formula.knots[names[column]] for column in shared]).reshape(-1, formula.n_knots)
        return np.array(shared, dtype=np.intp), knots
    asked = np.flatnonzero(np.isin(coding.numeric, formula.splines))
    cases = np.ceil(weights / max(weights.sum() / MAX_CASES_FOR_KNOTS, 1)).astype(np.intp)
    bending, knots = place_knots(np.repeat(values[:, coding.numeric[asked]], cases, axis=0), formula.n_knots)
    return asked[bending], knots


def _with_bends(lines: np.ndarray, bending: np.ndarray, knots: np.ndarray) -> np.ndarray:
    if not len(bending):
        return lines
    return np.hstack([lines, bend_terms(lines[:, bending], knots).reshape(-1, len(lines)).T])


def _multiply(coded: np.ndarray, factors: Sequence[tuple[int, ...]]) -> np.ndarray:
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
