"""The figures of Table 1: each variable summarised in all rows and in each group of them.

A variable is first tallied, as groups by distinct values, so a row that counts many cases is no special case.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from statcmp.data.names import MIN_CELL_COUNT, counted
from statcmp.data.privacy import is_yes_or_no
from statcmp.data.ranges import MIN_FOR_THREE_DIGITS, published_centiles

ALL = ""  # the group of all rows, whose name no level can have
MAX_LEVELS_LISTED = 12
MAX_SKEWNESS = 1  # of a number that is given as mean and SD
MIN_DISTINCT = 10  # a number with fewer distinct values is taken for a score, and given as median and IQR
MIN_EXPECTED = 5  # in every cell, for the chi-squared test
N_RANDOM_TABLES = 9999
FIGURES = ["n", "missing", "count", "mean", "sd", "median", "q1", "q3", "smd", "pvalue"]


def summarise_baseline(
    X: pd.DataFrame,
    groups: pd.Categorical,
    *,
    counts: np.ndarray | None = None,
    patients: np.ndarray | None = None,
    hidden: Mapping[str, Mapping[str, str]] | None = None,
    tests: bool = False,
) -> pd.DataFrame:
    """Summarise each column of `X`, with a row for each variable, level and group.

    `counts` gives the cases in each row; `patients` and `hidden` are a `Dataset`'s. A group so small that
    it would describe a patient counts only in `ALL`. `summary` says whether to quote the `count` of `n`,
    the mean or the median. `smd`, and with `tests` the `pvalue` and its `test`, stand in the rows of `ALL`.
    """
    counts = np.ones(len(X)) if counts is None else counts
    members = {ALL: np.arange(len(X))}
    for code, group in enumerate(groups.categories):
        rows = np.flatnonzero(groups.codes == code)
        if counts[rows].sum() >= MIN_CELL_COUNT and (patients is None or np.ptp(patients[rows]) > 0):
            members[str(group)] = rows
    sample = _Sample(members, counts, patients, tests)
    records = [
        {"variable": name, **record}
        for name, values in X.items()
        for record in sample.summarise(values, (hidden or {}).get(str(name), {}).values())
    ]
    keys = ["variable", "level", "group"]
    table = pd.DataFrame(records, columns=[*keys, "summary", *FIGURES, "test"])
    return table.astype(dict.fromkeys(FIGURES, float)).set_index(keys)


@dataclass(frozen=True)
class _Sample:
    members: Mapping[str, np.ndarray]  # the rows of each group, `ALL` first
    counts: np.ndarray
    patients: np.ndarray | None
    tests: bool

    def summarise(self, values: pd.Series, hidden: Collection[str]) -> Iterator[dict[str, Any]]:
        if isinstance(values.dtype, pd.CategoricalDtype):
            return self._levels(values.cat.codes.to_numpy(), list(map(str, values.cat.categories)), hidden)
        numbers = values.to_numpy(dtype=float)
        codes, distinct = pd.factorize(numbers, sort=True)
        if np.isin(distinct, (0, 1)).all():
            return self._levels(codes, [f"{value:.0f}" for value in distinct], hidden)
        return self._numbers(numbers, codes, distinct)

    def _tally(self, codes: np.ndarray, n_values: int) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """Count each group's cases at each value, and start each group's record. Code −1 is missing."""
        tallies = np.array(
            [np.bincount(codes[rows] + 1, self.counts[rows], n_values + 1) for rows in self.members.values()]
        )
        records = [
            {"level": "", "group": group, "n": tally[1:].sum(), "missing": tally[0]}
            for group, tally in zip(self.members, tallies, strict=True)
        ]
        return tallies[:, 1:], records

    def _levels(
        self, codes: np.ndarray, levels: list[str], hidden: Collection[str]
    ) -> Iterator[dict[str, Any]]:
        tallies, records = self._tally(codes, len(levels))
        table = tallies[1:, tallies[1:].any(axis=0)]
        if len(table) > 1 and table.any(axis=1).all():
            shares = table / table.sum(axis=1, keepdims=True)
            records[0]["smd"] = _smd([(p[1:], np.diag(p[1:]) - np.outer(p[1:], p[1:])) for p in shares])
            if self.tests and table.shape[1] > 1:
                records[0] |= _test_independence(table)
        is_shown = ((tallies[0] >= MIN_CELL_COUNT) & ~np.isin(levels, list(hidden))) | is_yes_or_no(levels)
        commonest = np.argsort(-tallies[0], kind="stable")
        listed = sorted(commonest[is_shown[commonest]][:MAX_LEVELS_LISTED])
        by_level = {levels[code]: tallies[:, code] for code in listed}
        if len(others := np.setdiff1d(np.flatnonzero(tallies[0]), listed)):
            by_level[counted(len(others), "other level")] = tallies[:, others].sum(axis=1)
        for level, counts in by_level.items():
            for record, count in zip(records, counts, strict=True):
                yield record | {"level": level, "summary": "count", "count": count}

    def _numbers(
        self, numbers: np.ndarray, codes: np.ndarray, distinct: np.ndarray
    ) -> Iterator[dict[str, Any]]:
        tallies, records = self._tally(codes, len(distinct))
        for record, rows, tally in zip(records, self.members.values(), tallies, strict=True):
            record |= self._describe(numbers, rows, distinct, tally)
        overall, *groups = records
        is_symmetric = False
        if len(distinct) >= MIN_DISTINCT and overall["n"] >= MIN_FOR_THREE_DIGITS:
            centred = distinct - np.average(distinct, weights=tallies[0])
            second, third = (np.average(centred**power, weights=tallies[0]) for power in (2, 3))
            is_symmetric = abs(third) <= MAX_SKEWNESS * second**1.5
        if len(groups) > 1 and all("mean" in group for group in groups):
            means, sds = (np.array([group[key] for group in groups]) for key in ("mean", "sd"))
            overall["smd"] = _smd(list(zip(means[:, None], sds[:, None, None] ** 2, strict=True)))
            if self.tests and is_symmetric and sds.all():
                overall |= _test_means(means, sds, tallies[1:].sum(axis=1))
            elif self.tests and tallies[1:].any(axis=0).sum() > 1:
                overall |= _test_ranks(tallies[1:])
        return (record | {"summary": "mean" if is_symmetric else "median"} for record in records)

    def _describe(
        self, numbers: np.ndarray, rows: np.ndarray, distinct: np.ndarray, tally: np.ndarray
    ) -> dict[str, float]:
        """Return a group's mean, SD and rounded quartiles, or nothing if its values are too few."""
        if not (n := tally.sum()):
            return {}
        positions = (n - 1) * np.array([0.5, 0.25, 0.75])
        neighbours = [np.floor(positions), np.ceil(positions)]
        below, above = distinct[np.searchsorted(tally.cumsum(), neighbours, side="right")]
        # The rules of rounding ask only whether a value is common, so a large count need not be spelt out.
        rows = np.repeat(rows, np.minimum(self.counts[rows], MIN_FOR_THREE_DIGITS).astype(int))
        patients = None if self.patients is None else self.patients[rows]
        median, q1, q3 = published_centiles(below + positions % 1 * (above - below), numbers[rows], patients)
        if np.isnan(median):
            return {}
        mean = tally @ distinct / n if np.count_nonzero(tally) > 1 else median
        sd = np.sqrt(tally @ (distinct - mean) ** 2 / (n - 1))
        return {"mean": mean, "sd": sd, "median": median, "q1": q1, "q3": q3}


def _smd(moments: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return the absolute standardised difference, averaged over the pairs of groups as R's tableone does.

    Each group gives its means and covariance. With several levels this is Yang and Dalton's (2012) distance.
    """
    distances = []
    for (first, first_covariance), (second, second_covariance) in combinations(moments, 2):
        difference, covariance = first - second, (first_covariance + second_covariance) / 2
        scaled = np.linalg.lstsq(covariance, difference, rcond=1e-12)[0]
        overlaps = np.allclose(covariance @ scaled, difference)  # fails if the groups share no value
        distances.append(np.sqrt(abs(difference @ scaled)) if overlaps else np.inf)
    return float(np.mean(distances))


def _test_means(means: np.ndarray, sds: np.ndarray, sizes: np.ndarray) -> dict[str, Any]:
    # Imported here, since statsmodels is slow to load and most reports test nothing.
    from statsmodels.stats.oneway import anova_generic

    name = "Welch's t-test" if len(means) == 2 else "Welch's analysis of variance"
    return {"test": name, "pvalue": anova_generic(means, sds**2, sizes, use_var="unequal").pvalue}


def _test_ranks(table: np.ndarray) -> dict[str, Any]:
    """Test a table of groups by ordered values. The variance of the mid-ranks allows for ties."""
    ties, n = table.sum(axis=0), table.sum()
    ranks = ties.cumsum() - ties / 2 - n / 2
    statistic = (n - 1) * ((table @ ranks) ** 2 / table.sum(axis=1)).sum() / (ties @ ranks**2)
    name = "the Mann–Whitney test" if len(table) == 2 else "the Kruskal–Wallis test"
    return {"test": name, "pvalue": stats.chi2.sf(statistic, len(table) - 1)}


def _test_independence(table: np.ndarray) -> dict[str, Any]:
    pearson, table = stats.chi2_contingency(table, correction=False), table.astype(int)
    if pearson.expected_freq.min() >= MIN_EXPECTED:
        return {"test": "the chi-squared test", "pvalue": pearson.pvalue}
    if table.shape == (2, 2):
        return {"test": "Fisher's exact test", "pvalue": stats.fisher_exact(table).pvalue}
    null = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0)
    n_as_rare = (null.logpmf(null.rvs(N_RANDOM_TABLES)) <= null.logpmf(table) + 1e-7).sum()
    return {"test": "Fisher's test by simulation", "pvalue": (n_as_rare + 1) / (N_RANDOM_TABLES + 1)}
