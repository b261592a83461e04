"""Columns that others determine exactly, as two pressures do their difference, or a hospital its region.

The effect of such a column cannot be estimated. Imputation would hide the dependency, so it is looked for in
the observed values.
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


def find_identities(values: np.ndarray, columns: Columns) -> tuple[Identity, ...]:
    """Find the exact linear dependencies among encoded rows.

    The later column counts as derived, unless it has more levels. A dependency is looked for in a sample of
    rows, and then confirmed in all rows that have its columns.
    """
    widths = np.array([len(levels) - 1 if levels else 1 for levels in columns.levels], dtype=int)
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
    counts = Counter(columns.names.index(identity.derived[0]) for identity in columns.identities)
    return [at for at, count in counts.items() if count >= len(columns.levels[at] or ()) - 1]


def deduced(values: np.ndarray, columns: Columns) -> np.ndarray:
    """Return encoded rows with those missing values filled that follow from the identities."""
    values = values.copy()
    for identity in columns.identities:
        for term, solved in _solve_for_missing(identity, values, columns).items():
            if term[1] is None:
                cells = values[:, columns.names.index(term[0])]
                np.copyto(cells, solved, where=np.isnan(cells))
    for at in derived_columns(columns):
        if levels := columns.levels[at]:
            own = (identity for identity in columns.identities if identity.derived[0] == columns.names[at])
            indicators = np.full((len(values), len(levels)), 0.5)  # the level without a term wins over zeros
            for identity in own:
                solved = _solve_for_missing(identity, values, columns)[identity.derived]
                indicators[:, levels.index(identity.derived[1])] = solved
            np.copyto(values[:, at], indicators.argmax(axis=1), where=~np.isnan(indicators).any(axis=1))
    return values


def describe_identities(columns: Columns, label: Callable[[str], str]) -> str:
    """Return a sentence for each derived column that names the columns which determine it."""
    sources: dict[str, list[str]] = {}
    for identity in columns.identities:
        sources.setdefault(identity.derived[0], []).extend(identity.names)
    whole = {columns.names[at] for at in derived_columns(columns)}
    sentences = [
        f"{'' if name in whole else 'A level of '}{label(name)!r} is determined exactly by "
        f"{quoted(label(other) for other in columns.names if other in own and other != name)}."
        for name, own in sources.items()
    ]
    more = len(sentences) - MAX_DESCRIBED
    return " ".join([*sentences[:MAX_DESCRIBED], *([f"Others determine {more:,} more."] if more > 0 else [])])


def independent(moments: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return those of `columns` that are no linear combination of earlier ones.

    `moments` holds the mean cross products of the design's columns.
    """
    block = moments[np.ix_(columns, columns)]
    root, failed = dpotrf(block)
    if not failed and root.diagonal().min() ** 2 > REDUNDANT:
        return columns
    lower = np.zeros_like(block)
    for at in range(len(block)):
        remainder = block[at:, at] - lower[at:, :at] @ lower[at, :at]
        if remainder[0] > REDUNDANT:
            lower[at:, at] = remainder / np.sqrt(remainder[0])
    return columns[lower.diagonal() > 0]


def _solve_for_missing(identity: Identity, values: np.ndarray, columns: Columns) -> dict[Term, np.ndarray]:
    """Solve an identity for each term in the rows where it alone is missing; other rows get NaN."""
    cells, weights = _term_values(values, columns, list(identity.weights)), list(identity.weights.values())
    gaps, remainders = np.isnan(cells), identity.constant - np.nan_to_num(cells) @ weights
    solved = np.where(gaps & (gaps.sum(axis=1) == 1)[:, None], remainders[:, None] / weights, np.nan)
    return dict(zip(identity.weights, solved.T, strict=True))


def _observed_together(gaps: np.ndarray, widths: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Yield, for each column, the columns that are most often observed together with it.

    A derived column's sources are among them. Columns are added while half of its rows stay complete, and
    then while just enough rows do.
    """
    for is_gap in {column.tobytes(): column for column in gaps.T}.values():
        own = gaps[~is_gap]
        order = np.argsort(own.sum(axis=0), kind="stable")
        n_complete = (~np.logical_or.accumulate(own[:, order], axis=1)).sum(axis=0)
        is_enough = n_complete >= np.cumsum(widths[order]) + MIN_SPARE_ROWS
        for is_added in (is_enough & (2 * n_complete >= len(own)), is_enough):
            if is_added.sum() > 1:
                yield tuple(sorted(order[is_added].tolist()))


def _identities_among(
    values: np.ndarray, columns: Columns, positions: Sequence[int] | np.ndarray
) -> Iterator[Identity]:
    """Yield the identities among these columns, in the rows where all are observed."""
    values = values[~np.isnan(values[:, positions]).any(axis=1)]
    terms: list[Term] = []
    for at in positions:
        name, levels, present = columns.names[at], columns.levels[at], np.unique(values[:, at])
        if len(present) > 1:
            terms += [(name, levels[int(code)]) for code in present[1:]] if levels else [(name, None)]
    if len(terms) < 2:
        return
    cells = _term_values(values, columns, terms)
    means, spreads = cells.mean(axis=0), np.ptp(cells, axis=0)
    cells = (cells - means) / spreads  # first, so that squares neither overflow nor vanish
    correlations, scales = np.corrcoef(cells.T), cells.std(axis=0) * spreads
    kept = independent(correlations, np.arange(len(terms)))
    for last in np.setdiff1d(np.arange(len(terms)), kept):
        earlier = kept[kept < last]
        slopes = np.linalg.solve(correlations[np.ix_(earlier, earlier)], correlations[earlier, last])
        is_source = np.abs(slopes) > NEGLIGIBLE_WEIGHT
        own = np.append(earlier[is_source], last)
        weights = np.append(slopes[is_source], -1) * scales[last] / scales[own]
        yield Identity(
            dict(zip([terms[at] for at in own], weights.tolist(), strict=True)), float(weights @ means[own])
        )


def _term_values(values: np.ndarray, columns: Columns, terms: Sequence[Term]) -> np.ndarray:
    """Return the terms' values as a matrix of rows by terms, with NaN where a column is missing."""
    cells = np.empty((len(values), len(terms)), order="F")
    for at, (name, level) in enumerate(terms):
        column = values[:, source := columns.names.index(name)]
        if level is not None:
            column = np.where(np.isnan(column), np.nan, column == (columns.levels[source] or ()).index(level))
        cells[:, at] = column
    return cells
