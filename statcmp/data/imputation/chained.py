"""Multiple imputation by chained equations (van Buuren 2007), with the outcome among the predictors.

Each draw is the observed value of a donor, a row with a similar prediction (predictive mean matching). The
regression and the donors come from a bootstrap sample of the observed rows, which reflects the uncertainty
about both.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dposv

from statcmp.data.coding import Columns
from statcmp.data.derived import derived_columns, fill_from_dependencies
from statcmp.data.imputation.rule import Terms, varying_columns
from statcmp.errors import InputError

# Each column that has a spline or an interaction in the analysis, with the columns that it interacts with.
Partners = Mapping[int, Collection[int]]

CYCLES = 10
DONORS = 5
MIN_DONORS_PER_CLASS = 20
MAX_LEVELS = 50
MAX_TERMS = 100
ROWS_PER_TERM = 10  # with fewer, the outcome's slope is mostly noise, which the draws pass on to the analysis
RIDGE = 0.01  # on standardised terms: enough only to make collinear ones solvable
BETWEEN_CLASSES = 1000.0  # an offset so large that donors match only within their class


def impute_chained(
    values: np.ndarray, columns: Columns, y: np.ndarray, n_imputations: int, seed: int, partners: Partners
) -> Iterator[np.ndarray]:
    """Yield `n_imputations` completed copies of encoded rows.

    A constant column keeps its missing values, since no model uses it. A derived column is left out of the
    chain and recomputed afterwards: as a predictor it would reproduce its sources' current values exactly,
    and they would never change.
    """
    values = fill_from_dependencies(values, columns)
    varying = np.setdiff1d(varying_columns(values), derived_columns(columns))
    incomplete = varying[np.isnan(values[:, varying]).any(axis=0)].tolist()
    if not incomplete:
        yield from [values] * n_imputations
        return
    terms = Terms.from_values(values, varying, columns.is_categorical, np.ones(len(values)))
    # An indicator for each class stands for both the constant and the outcome.
    design = np.hstack([terms.standardised, y[:, None] == np.unique(y)])
    models = [
        ConditionalModel.for_column(values, columns, column, terms, y, partners.get(column))
        for column in incomplete
    ]
    for rng in np.random.default_rng(seed).spawn(n_imputations):
        completed = values.copy()
        current = design.copy()
        for _ in range(CYCLES if len(models) > 1 else 1):
            for model in models:
                rows = model.missing_rows
                completed[rows, model.column] = drawn = model.draw(current, rng)
                current[rows[:, None], model.design_columns] = terms.standardise(drawn, model.design_columns)
        yield fill_from_dependencies(completed, columns)


class ChainRows(NamedTuple):
    """The predictors and the outcome classes of some donors or recipients."""

    X: np.ndarray
    classes: np.ndarray

    def take(self, rows: np.ndarray) -> ChainRows:
        return ChainRows(self.X.take(rows, axis=0), self.classes[rows])


@dataclass(frozen=True)
class ConditionalModel:
    """The imputation model of one incomplete column.

    An additive model would flatten the analysis's splines and interactions. If the analysis gives this column
    a spline, donors come from the recipient's outcome class. If it gives it an interaction, the regression
    also has partner × class terms (Tilling et al. 2016).
    """

    column: int
    observed_rows: np.ndarray
    missing_rows: np.ndarray
    observed_values: np.ndarray
    levels: np.ndarray | None  # most frequent first
    design_columns: np.ndarray
    predictors: np.ndarray
    partner_terms: np.ndarray
    classes: np.ndarray  # of all rows, from 0; all 0 for a column with neither spline nor interaction

    @classmethod
    def for_column(
        cls,
        values: np.ndarray,
        columns: Columns,
        column: int,
        terms: Terms,
        y: np.ndarray,
        partners: Collection[int] | None,
    ) -> Self:
        is_missing = np.isnan(values[:, column])
        cells = values[~is_missing, column]
        labels, classes = np.unique(y, return_inverse=True)
        design_columns = np.flatnonzero(terms.sources == column)
        others = np.flatnonzero(terms.sources != column)
        if len(others) > (max_terms := min(len(cells) // ROWS_PER_TERM, MAX_TERMS)):
            relatedness = np.abs(terms.standardised[:, design_columns].T @ terms.standardised).max(axis=0)
            others = others[np.argsort(-relatedness[others], kind="stable")[:max_terms]]
        return cls(
            column=column,
            observed_rows=np.flatnonzero(~is_missing),
            missing_rows=np.flatnonzero(is_missing),
            observed_values=cells,
            levels=_levels(cells, columns.names[column]) if columns.is_categorical[column] else None,
            design_columns=design_columns,
            predictors=np.concatenate([others, len(terms.sources) + np.arange(len(labels))]),
            partner_terms=np.flatnonzero(np.isin(terms.sources, list(partners or ()))),
            classes=np.zeros_like(classes) if partners is None else classes,
        )

    def draw(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a value for each of the column's missing cells."""
        X = design.take(self.predictors, axis=1)
        if len(self.partner_terms):
            partners = design[:, self.partner_terms]
            later = range(1, self.classes.max() + 1)
            X = np.hstack([X, *(partners * (self.classes == label)[:, None] for label in later)])
        rows = ChainRows(X, self.classes)
        sample = rng.integers(len(self.observed_rows), size=len(self.observed_rows))
        donors, cells = rows.take(self.observed_rows[sample]), self.observed_values[sample]
        recipients = rows.take(self.missing_rows)
        if self.levels is None:
            return cells[_match(donors, cells, recipients, rng)]
        # Nominal levels are drawn one at a time: this level against all rarer ones, as a binary match.
        drawn = np.empty(len(self.missing_rows))
        undecided = np.arange(len(self.missing_rows))
        for level in self.levels:
            drawn[undecided] = level
            has_level = cells == level
            if has_level.all() or not len(undecided):
                break
            if has_level.any():
                matches = _match(donors, has_level * 1.0, recipients.take(undecided), rng)
                undecided = undecided[~has_level[matches]]
                donors, cells = donors.take(np.flatnonzero(~has_level)), cells[~has_level]
        return drawn


def _levels(cells: np.ndarray, name: str) -> np.ndarray:
    levels, counts = np.unique(cells, return_counts=True)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{name!r} has missing values and {len(levels):,} levels, but multiple imputation takes at most "
            f"{MAX_LEVELS}. Merge levels, or name it in `exclude`."
        )
    return levels[np.argsort(-counts, kind="stable")]


def _match(
    donors: ChainRows, cells: np.ndarray, recipients: ChainRows, rng: np.random.Generator
) -> np.ndarray:
    """Draw for each recipient one of the donors whose predictions are nearest to its own."""
    gram = donors.X.T @ donors.X
    gram.flat[:: len(gram) + 1] += RIDGE
    centred = cells - cells.mean()
    # The predictions are scaled to about ±1, so that BETWEEN_CLASSES dominates them.
    slopes = dposv(gram, centred @ donors.X)[1] / (np.abs(centred).max() or 1)
    fitted, wanted = donors.X @ slopes, recipients.X @ slopes
    if np.bincount(donors.classes, minlength=recipients.classes.max() + 1).min() >= MIN_DONORS_PER_CLASS:
        fitted += BETWEEN_CLASSES * donors.classes
        wanted += BETWEEN_CLASSES * recipients.classes
    order = fitted.argsort()
    fitted = fitted[order].round(9)  # so that equal rows tie
    # The nearest donors are consecutive in this order. Their window shifts at the midpoints of its ends.
    size = min(DONORS, len(fitted))
    starts = ((fitted[:-size] + fitted[size:]) / 2).searchsorted(wanted)
    chosen = fitted[starts + rng.integers(size, size=len(starts))]
    # With only categories to go by, hundreds may tie, and the same few must not serve every recipient.
    first, end = fitted.searchsorted(chosen), fitted.searchsorted(chosen, side="right")
    return order[first + (rng.random(len(first)) * (end - first)).astype(np.intp)]
