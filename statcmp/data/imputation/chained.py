"""Multiple imputation by chained equations (van Buuren 2007), with the outcome among the predictors.

Every draw is an observed value of a row with a like prediction (predictive mean matching). The regression
and the donors come from a bootstrap sample of the observed rows, which carries the uncertainty about both.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv

from statcmp.data.coding import Columns
from statcmp.data.imputation.rule import Terms, varying_columns
from statcmp.errors import InputError

CYCLES = 10
DONORS = 5
MOST_LEVELS = 50
MOST_TERMS = 100
RIDGE = 0.01  # on standardised terms: enough only to make collinear ones solvable


def imputations(
    values: np.ndarray, columns: Columns, y: np.ndarray, count: int, seed: int
) -> Iterator[np.ndarray]:
    """Completed copies of encoded rows. A column that does not vary keeps its gaps: no model uses it."""
    varying = varying_columns(values)
    incomplete = varying[np.isnan(values[:, varying]).any(axis=0)].tolist()
    if not incomplete:
        yield from [values] * count
        return
    terms = Terms.of(values, varying, columns.is_categorical)
    # The constant and the outcome, as an indicator for each class.
    design = np.hstack([terms.standardised, y[:, None] == np.unique(y)])
    equations = [Equation.of(values, columns, column, terms, design.shape[1]) for column in incomplete]
    for rng in np.random.default_rng(seed).spawn(count):
        completed, own = values.copy(), design.copy()
        for _ in range(CYCLES if len(equations) > 1 else 1):
            for equation in equations:
                drawn = equation.draw(own, rng)
                completed[equation.gaps, equation.column] = drawn
                own[equation.gaps[:, None], equation.own_terms] = terms.of_cells(drawn, equation.own_terms)
        yield completed


@dataclass(frozen=True)
class Equation:
    """One incomplete column, with the columns of the design that predict it."""

    column: int
    known: np.ndarray  # rows
    gaps: np.ndarray
    cells: np.ndarray  # of the known rows
    levels: np.ndarray | None  # most frequent first
    own_terms: np.ndarray
    predictors: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, columns: Columns, column: int, terms: Terms, width: int) -> Self:
        is_gap = np.isnan(values[:, column])
        known, levels = np.flatnonzero(~is_gap), None
        cells = values[known, column]
        if columns.is_categorical[column]:
            levels, counts = np.unique(cells, return_counts=True)
            levels = levels[np.argsort(-counts, kind="stable")]
            if len(levels) > MOST_LEVELS:
                raise InputError(
                    f"{columns.names[column]!r} has gaps and {len(levels):,} levels, but multiple imputation "
                    f"takes at most {MOST_LEVELS}. Merge levels, or name it in `exclude`."
                )
        own, others = np.flatnonzero(terms.sources == column), np.flatnonzero(terms.sources != column)
        if len(others) > MOST_TERMS:
            relatedness = np.abs(terms.standardised[:, own].T @ terms.standardised).max(axis=0)
            others = others[np.argsort(-relatedness[others], kind="stable")[:MOST_TERMS]]
        predictors = np.concatenate([others, np.arange(len(terms.sources), width)])
        return cls(column, known, np.flatnonzero(is_gap), cells, levels, own, predictors)

    def draw(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A value for each gap."""
        sample = rng.integers(len(self.known), size=len(self.known))
        X = design.take(self.predictors, axis=1)
        donors, takers, cells = (
            X.take(self.known[sample], axis=0),
            X.take(self.gaps, axis=0),
            self.cells[sample],
        )
        if self.levels is None:
            return cells[_match(donors, cells, takers, rng)]
        # Levels have no order to match on. So each in turn is set against all those that follow it.
        drawn, undecided = np.empty(len(takers)), np.arange(len(takers))
        for level in self.levels:
            has_level = cells == level
            if has_level.all():
                drawn[undecided] = level
                break
            if has_level.any():
                is_drawn = has_level[_match(donors, has_level * 1.0, takers[undecided], rng)]
                drawn[undecided[is_drawn]] = level
                undecided, donors, cells = undecided[~is_drawn], donors[~has_level], cells[~has_level]
        return drawn


def _match(donors: np.ndarray, cells: np.ndarray, takers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each taker, one of the donors whose predictions are nearest to its own."""
    gram = donors.T @ donors
    gram.flat[:: len(gram) + 1] += RIDGE
    centred = cells - cells.mean()
    slopes = dposv(gram, centred @ donors)[1] / (np.abs(centred).max() or 1)
    fitted, wanted = (donors @ slopes).round(10), takers @ slopes  # rounded, so that equal rows tie
    order = fitted.argsort()
    fitted = fitted[order]
    # The nearest donors are a run, which moves on whenever the next one is nearer than its first.
    size = min(DONORS, len(fitted))
    starts = ((fitted[:-size] + fitted[size:]) / 2).searchsorted(wanted)
    chosen = fitted[starts + rng.integers(size, size=len(starts))]
    # With only categories to go by, hundreds may tie, and the same few must not serve every taker.
    first, end = fitted.searchsorted(chosen), fitted.searchsorted(chosen, side="right")
    return order[first + (rng.random(len(first)) * (end - first)).astype(np.intp)]
