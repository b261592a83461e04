"""Telling copied rows from independent patients who happen to share a row."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

EXCESS_OVER_CHANCE = 1.5
MOST_DISAGREEMENT = 0.1
SHUFFLES = 5


@dataclass(frozen=True)
class Repeats:
    """Rows equal to an earlier row in every compared column."""

    patterns: np.ndarray  # equal rows share a number
    count: int
    by_chance: float = 0.0  # repeats after shuffling each column within class
    disagreement: float = 0.0  # how often equal rows differ in outcome, relative to random pairs

    @property
    def are_excessive(self) -> bool:
        return self.count > EXCESS_OVER_CHANCE * self.by_chance

    @property
    def are_copies(self) -> bool:
        return self.are_excessive and self.disagreement <= MOST_DISAGREEMENT


def value_codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, use_na_sentinel=False)[0]


def patterns_of(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Number the distinct rows of coded columns, stopping as soon as all rows differ."""
    patterns = np.zeros(n_rows, dtype=np.int64)
    for codes in columns:
        patterns, distinct = pd.factorize(patterns * (codes.max() + 1) + codes)
        if len(distinct) == n_rows:
            break
    return patterns


def shuffled_patterns(columns: list[np.ndarray], strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]

    def shuffled(codes: np.ndarray) -> np.ndarray:
        result = np.empty_like(codes)
        for rows in members:
            result[rows] = rng.permutation(codes[rows])
        return result

    return patterns_of(map(shuffled, columns), len(strata))


def find_repeats(table: pd.DataFrame, y: np.ndarray) -> Repeats:
    if table.shape[1] == 0:
        return Repeats(np.arange(len(y)), 0)
    patterns = patterns_of((value_codes(column) for _, column in table.items()), len(y))
    count = int(len(y) - patterns.max() - 1)
    if not count:
        return Repeats(patterns, 0)
    columns = [value_codes(column) for _, column in table.items()]
    rng = np.random.default_rng(0)
    by_chance = np.mean([len(y) - shuffled_patterns(columns, y, rng).max() - 1 for _ in range(SHUFFLES)])
    return Repeats(patterns, count, float(by_chance), _discord(patterns, y) / _discord(0 * patterns, y))


def _discord(patterns: np.ndarray, y: np.ndarray) -> float:
    """The share of pairs of equal rows that differ in outcome."""
    equal, agreeing = np.bincount(patterns), np.bincount(pd.factorize(patterns * (y.max() + 1) + y)[0])
    return float(1 - (agreeing @ (agreeing - 1)) / (equal @ (equal - 1)))


def find_shared(columns: list[np.ndarray], y: np.ndarray, n_first: int) -> tuple[Repeats, np.ndarray]:
    """The same signs for the rows of a second table, from `n_first` on, that equal a row of the first."""

    def in_first(patterns: np.ndarray) -> np.ndarray:
        return np.isin(patterns[n_first:], patterns[:n_first])

    patterns = patterns_of(columns, len(y)) if columns else np.arange(len(y))
    is_equal = in_first(patterns)
    if not is_equal.any():
        return Repeats(patterns, 0), is_equal
    rng = np.random.default_rng(0)
    by_chance = np.mean([in_first(shuffled_patterns(columns, y, rng)).sum() for _ in range(SHUFFLES)])
    return Repeats(
        patterns, int(is_equal.sum()), float(by_chance), _discord(patterns, y) / _discord(0 * patterns, y)
    ), is_equal
