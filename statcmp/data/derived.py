"""Exact linear dependencies among predictors, such as pulse pressure = systolic − diastolic.

The effect of a derived column cannot be estimated. Imputation would hide the dependency, so it is looked
for in the observed values.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf

from statcmp.data.coding import NEGLIGIBLE_WEIGHT, Columns, Identity, Term
from statcmp.errors import quoted

REDUNDANT = 1e-8  # 1 - R² on the earlier columns; SPSS's EPS
MIN_SPARE_ROWS = 10  # beyond one for each term, or any column would fit the others exactly
MAX_COLUMNS, MAX_LEVELS, MAX_ROWS_SEARCHED = 200, 200, 2000
MAX_DESCRIBED = 6


def find_linear_dependencies(values: np.ndarray, columns: Columns) -> tuple[Identity, ...]:
    """Find the exact linear dependencies among encoded rows.

    Of the columns in a dependency, the one with the fewest levels counts as derived; on a tie, the last. A
    dependency is looked for in a sample of rows, and then confirmed in all rows that have its columns. A
    table of more than `MAX_COLUMNS` columns is not searched.
    """
    widths = _widths(columns)
    order = np.argsort(-widths, kind="stable")
    order = order[widths[order] < MAX_LEVELS]
    if not 1 < len(order) <= MAX_COLUMNS:
        return ()
    sample = values[np.random.default_rng(0).permutation(len(values))[:MAX_ROWS_SEARCHED]]
    groups = dict.fromkeys(_observed_together(np.isnan(sample[:, order]), widths[order]))
    found = (
        identity for group in groups for identity in _identities_among(sample, columns, order[list(group)])
    )
    confirmed: dict[Term, Identity] = {}
    for names in dict.fromkeys(tuple(identity.names) for identity in found):
        for identity in _identities_among(values, columns, [columns.names.index(name) for name in names]):
            if len(identity.names) == len(names):
                confirmed.setdefault(identity.derived, identity)
    return tuple(confirmed.values())


def derived_columns(columns: Columns) -> list[int]:
    """Return the positions of the columns that others determine wholly, not just in some levels."""
    counts = Counter(columns.names.index(identity.derived.column) for identity in columns.identities)
    widths = _widths(columns)
    return [at for at, count in counts.items() if count >= widths[at]]


def _widths(columns: Columns) -> np.ndarray:
    """Return each column's number of terms."""
    return np.array([len(levels) - 1 if levels else 1 for levels in columns.levels], dtype=int)


def fill_from_dependencies(values: np.ndarray, columns: Columns) -> np.ndarray:
    """Return encoded rows with those missing values filled that follow from the identities."""
    values = values.copy()
    for identity in columns.identities:
        for term, solved in _solve_for_missing(identity, values, columns).items():
            if term.level is None:
                cells = values[:, columns.names.index(term.column)]
                np.copyto(cells, solved, where=np.isnan(cells))
    for at in derived_columns(columns):
        if levels := columns.levels[at]:
            # The reference level has no indicator. At 0.5 it wins argmax exactly when all the others are 0.
            indicators = np.full((len(values), len(levels)), 0.5)
            for identity in columns.identities:
                if identity.derived.column == columns.names[at]:
                    solved = _solve_for_missing(identity, values, columns)[identity.derived]
                    indicators[:, levels.index(identity.derived.level)] = solved
            np.copyto(values[:, at], indicators.argmax(axis=1), where=~np.isnan(indicators).any(axis=1))
    return values


def describe_identities(columns: Columns, label: Callable[[str], str]) -> str:
    """Return a sentence for each derived column that names the columns which determine it."""
    sources: dict[str, list[str]] = {}
    for identity in columns.identities:
        sources.setdefault(identity.derived.column, []).extend(identity.names)
    whole = {columns.names[at] for at in derived_columns(columns)}
    sentences = [
        f"{'' if name in whole else 'A level of '}{label(name)!r} is determined exactly by "
        f"{quoted(label(other) for other in columns.names if other in involved and other != name)}."
        for name, involved in sources.items()
    ]
    more = len(sentences) - MAX_DESCRIBED
    return " ".join([*sentences[:MAX_DESCRIBED], *([f"Others determine {more:,} more."] if more > 0 else [])])


def independent_columns(moments: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return those of `columns` that are no linear combination of earlier ones.

    `moments` holds the mean cross products of the design's columns.
    """
    block = moments[np.ix_(columns, columns)]
    root, failed = dpotrf(block)
    if not failed and root.diagonal().min() ** 2 > REDUNDANT:
        return columns
    # Cholesky again, skipping each column whose pivot is below the tolerance.
    lower = np.zeros_like(block)
    for at in range(len(block)):
        remainder = block[at:, at] - lower[at:, :at] @ lower[at, :at]
        if remainder[0] > REDUNDANT:
            lower[at:, at] = remainder / np.sqrt(remainder[0])
    return columns[lower.diagonal() > 0]


def _solve_for_missing(identity: Identity, values: np.ndarray, columns: Columns) -> dict[Term, np.ndarray]:
    """Solve an identity for each term in the rows where it alone is missing; other rows get NaN."""
    cells = _term_values(values, columns, list(identity.weights))
    weights = list(identity.weights.values())
    is_missing = np.isnan(cells)
    remainders = identity.constant - np.nan_to_num(cells) @ weights
    solved = np.where(
        is_missing & (is_missing.sum(axis=1) == 1)[:, None], remainders[:, None] / weights, np.nan
    )
    return dict(zip(identity.weights, solved.T, strict=True))


def _observed_together(is_missing: np.ndarray, widths: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Yield two sets of columns for each missingness pattern, among which to look for dependencies.

    Columns are added from least to most missing. One set is the largest that keeps half the rows complete,
    and the other the largest that keeps `MIN_SPARE_ROWS` more rows than terms.
    """
    for pattern in {
        column.tobytes(): column for column in is_missing.T
    }.values():  # one column for each pattern
        rows = is_missing[~pattern]
        order = np.argsort(rows.sum(axis=0), kind="stable")
        n_complete = (~np.logical_or.accumulate(rows[:, order], axis=1)).sum(axis=0)
        is_enough = n_complete >= np.cumsum(widths[order]) + MIN_SPARE_ROWS
        for is_added in (is_enough & (2 * n_complete >= len(rows)), is_enough):
            if is_added.sum() > 1:
                yield tuple(sorted(order[is_added].tolist()))


def _identities_among(
    values: np.ndarray, columns: Columns, positions: Sequence[int] | np.ndarray
) -> Iterator[Identity]:
    """Yield the identities among these columns, in the rows where all are observed."""
    values = values[~np.isnan(values[:, positions]).any(axis=1)]
    terms: list[Term] = []
    for at in positions:
        name, levels = columns.names[at], columns.levels[at]
        if len(present := np.unique(values[:, at])) > 1:
            terms += [Term(name, levels[int(code)]) for code in present[1:]] if levels else [Term(name, None)]
    if len(terms) < 2:
        return
    cells = _term_values(values, columns, terms)
    means, spreads = cells.mean(axis=0), np.ptp(cells, axis=0)
    cells = (cells - means) / spreads  # first, so that squares neither overflow nor vanish
    correlations, scales = np.corrcoef(cells.T), cells.std(axis=0) * spreads
    kept = independent_columns(correlations, np.arange(len(terms)))
    for last in np.setdiff1d(np.arange(len(terms)), kept):
        earlier = kept[kept < last]
        slopes = np.linalg.solve(correlations[np.ix_(earlier, earlier)], correlations[earlier, last])
        is_source = np.abs(slopes) > NEGLIGIBLE_WEIGHT
        involved = np.append(earlier[is_source], last)
        weights = np.append(slopes[is_source], -1) * scales[last] / scales[involved]
        by_term = dict(zip([terms[at] for at in involved], weights.tolist(), strict=True))
        yield Identity(by_term, float(weights @ means[involved]))


def _term_values(values: np.ndarray, columns: Columns, terms: Sequence[Term]) -> np.ndarray:
    """Return the terms' values as a matrix of rows by terms, with NaN where a column is missing."""
    cells = np.empty((len(values), len(terms)), order="F")
    for at, (name, level) in enumerate(terms):
        column = values[:, source := columns.names.index(name)]
        if level is not None:
            column = np.where(np.isnan(column), np.nan, column == (columns.levels[source] or ()).index(level))
        cells[:, at] = column
    return cells
