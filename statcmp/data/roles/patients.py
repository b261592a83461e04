"""Which rows belong to one patient, and so must stay on one side of every split.

A repeated identifier with an unambiguous name is grouped by. Any weaker sign of clustering raises a question.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array, csgraph

from statcmp.data.names import counted, find, match
from statcmp.data.reading.column_types import is_mixed
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.copies import copy_findings, find_repeats
from statcmp.data.roles.kinds import (
    ID_NAME,
    MANY_VALUES,
    MIN_PATIENTS,
    PATIENT_NAME,
    PERSON,
    QUANTITY_NAME,
    ColumnKind,
    count_runs,
    has_fractions,
    holds_digits,
    kind_of,
    names_patients,
    value_counts,
    words,
)
from statcmp.data.roles.questions import Question
from statcmp.errors import quoted
from statcmp.findings import Finding, Severity

# A last part: what follows a separator, be it a date or a file's name, or letters after a number.
LAST_PART = (
    r"^(.*\S)[-_./ #]\d{4}-\d\d-\d\d$|^(.*\S)[-_./ #][^\W_]+\.[A-Za-z]{3,4}$"
    r"|^(.*\S)[-_./ #][^\W_]+$|^(.*\d)[A-Za-z]{1,2}\d{0,2}$"
)
GROUPS_SUFFIX = re.compile(r"(?i)(?P<column>.+):\s*(?:(?P<fill>fill)|stem(?P<cuts>[1-9]?))")

SAMPLED_ROWS, SAMPLED_PAIRS, SAMPLED_COLUMNS = 20_000, 2_000, 50
MAX_DISTANCE_RATIO = 0.5  # rows that share a value differ by less than this part of what other rows do
MIN_Z = 5
INDIVIDUAL = f"{PERSON}|animal|mouse|rat|donor"
CLUSTER_NAME = re.compile(
    rf"({INDIVIDUAL}|case|child|family|household|litter|cluster"
    r"|hospital|clinic|cent(re|er)|site)( ?(id|no|nr|number|code|name))?|(full |last |sur)?name|pid"
)
NOTABLE_SHARE = 0.05  # of rows that are blank, or that repeat a value
MIN_INDIVIDUALS = 4
MANY_LABELS = 50  # so many labels are seldom the levels of a predictor
SMALL_SHARE, LARGE_SHARE = 1 / 4, 2 / 3  # of the columns in which a cluster's rows are alike
MAX_CUTS = 3

NOTABLE_BLANKS = 0.25
MIN_SETS, MATCHED_SHARE = 10, 0.9


@dataclass(frozen=True)
class Grouping:
    """The column that identifies patients, and how to read it: `id`, `id:stem` or `id:fill`."""

    column: str
    cuts: int = 0  # the last parts of each value that name a visit, not the patient
    fills: bool = False  # a blank stands for the value above it

    @classmethod
    def parse(cls, given: object, names: Collection[str]) -> Self:
        parts = None if find(given, names) else GROUPS_SUFFIX.fullmatch(str(given))
        if parts is None:
            return cls(match("column", given, names))
        column = match("column", parts["column"], names)
        return cls(column, fills=True) if parts["fill"] else cls(column, int(parts["cuts"] or 1))

    @property
    def suffix(self) -> str:
        if self.cuts:
            return ":stem" if self.cuts == 1 else f":stem{self.cuts}"
        return ":fill" if self.fills else ""

    def __str__(self) -> str:
        return self.column + self.suffix

    def keys(self, table: pd.DataFrame) -> pd.Series:
        """Return each row's patient identifier. `apply_declarations` has already filled any blanks."""
        return _stems(table[self.column], self.cuts) if self.cuts else table[self.column]

    def patients(self, table: pd.DataFrame, *, fold_case: bool = False) -> np.ndarray:
        """Number the rows' patients. A row without an identifier is a patient of its own."""
        codes, distinct = pd.factorize(self.keys(table))
        if fold_case and distinct.dtype.kind not in "fi":
            alike = pd.factorize(distinct.astype("str").str.lower().str.lstrip("0"))[0]
            codes = np.append(alike, -1)[codes]
        return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)

    def repeats_in(self, table: pd.DataFrame) -> bool:
        """Tell whether any patient has several rows."""
        return bool(self.patients(table, fold_case=True).max() + 1 < len(table))


def _stems(column: pd.Series, cuts: int) -> pd.Series:
    """Cut the last `cuts` parts off each identifier. One without parts stays whole."""
    labels = as_categorical(column).cat
    stem = labels.categories
    for _ in range(cuts):
        stem = stem.str.replace(LAST_PART, r"\1\2\3\4", regex=True)
    cells = stem.array.take(labels.codes.to_numpy(np.intp), allow_fill=True)
    return pd.Series(cells, index=column.index, name=column.name)


class RowSimilarity:
    """Tests of whether the rows that share a column's value resemble each other as one patient's do.

    Rows that tie in a measurement resemble each other too, but they also resemble the rows of adjacent
    values. A patient's rows do not resemble those of the next patient in the numbering.
    """

    def __init__(self, table: pd.DataFrame, target: str | None = None) -> None:
        self.table, self.target = table.iloc[:SAMPLED_ROWS], target

    @cached_property
    def _ranks(self) -> pd.DataFrame:
        """The columns' ranks, less any that may number the rows and so look alike in a sorted file."""
        ranks = {}
        for name, column in self.table.iloc[:, :SAMPLED_COLUMNS].items():
            codes, values = pd.factorize(column, sort=True)
            if has_fractions(column) or len(values) < len(column):
                ranks[name] = pd.Series(codes).rank().to_numpy(np.float32)
        return pd.DataFrame(ranks)

    def by_column(self, column: pd.Series) -> np.ndarray:
        """Tell, for each other column, whether the rows that share a value of `column` are alike in it."""
        own, rng = pd.factorize(column.iloc[:SAMPLED_ROWS], sort=True)[0], np.random.default_rng(0)
        order = np.lexsort([rng.random(len(own)), own])  # the file's order would make ties look alike
        rows = order[own[order] >= 0][:SAMPLED_PAIRS]
        if self._ranks.empty:
            return np.zeros(0, dtype=bool)
        others = self._ranks.to_numpy()[rows][:, self._ranks.columns != column.name]
        gaps, is_tie = np.abs(np.diff(others, axis=0)), np.diff(own[rows]) == 0
        within, between = gaps[is_tie & gaps.any(axis=1)], gaps[~is_tie]  # copies are alike under any column
        if min(len(within), len(between) + 1) < MANY_VALUES:
            return np.zeros(0, dtype=bool)
        at_random = np.abs(others - rng.permutation(others)).mean(axis=0)
        near, far = within.mean(axis=0), between.mean(axis=0)
        error = gaps.std(axis=0) * np.sqrt(1 / len(within) + 1 / len(between))
        return (
            (far > MAX_DISTANCE_RATIO * at_random)
            & (near < MAX_DISTANCE_RATIO * far)
            & (far - near > MIN_Z * error)
        )

    def may_share_outcome(self, column: pd.Series) -> bool:
        """Tell whether rows that share a value agree in outcome otherwise than by chance.

        If they do not, to within a standard error, then splitting them across folds cannot flatter a model.
        """
        if self.target is None:
            return True
        own = pd.factorize(column.iloc[:SAMPLED_ROWS])[0]
        y, own = pd.factorize(self.table[self.target])[0][own >= 0], own[own >= 0]
        sizes = np.bincount(own)
        for label in np.unique(y):
            residuals = (y == label) - np.mean(y == label)
            products = np.sum(np.bincount(own, residuals) ** 2) - np.sum(residuals**2)
            if abs(products) >= residuals.var() * np.sqrt(2 * sizes @ (sizes - 1)):
                return True
        return False


def find_patients(
    table: pd.DataFrame, undeclared: Mapping[str, ColumnKind], target: str | None
) -> Grouping | Question | None:
    """Return the evident grouping, the question that would settle it, or None if rows are independent."""
    similarity = RowSimilarity(table, target)
    identifiers = [name for name, kind in undeclared.items() if kind == ColumnKind.IDENTIFIER]
    plain = [Grouping(name) for name in identifiers if names_patients(table[name])]
    repeated = [
        by for by in plain if by.repeats_in(table) and not blank_identifier_question(table[by.column])
    ]
    if not repeated:
        for name in filter(_is_named, undeclared):
            question = blank_identifier_question(table[name])
            if question and (Grouping(name) in plain or similarity.by_column(table[name].ffill()).any()):
                return question
        suspects = list(_suspected_clusters(table, undeclared, similarity))
        return cluster_question(table, suspects) if suspects else None
    patients = repeated[0].patients(table)
    named = dict.fromkeys([*plain, *(Grouping(x) for x in identifiers if ID_NAME.fullmatch(words(x)))])
    rivals = [grouping for grouping in named if is_split(grouping.patients(table), patients)]
    return cluster_question(table, [repeated[0], *rivals]) if rivals else repeated[0]


def is_split(patients: np.ndarray, clusters: np.ndarray) -> bool:
    """Tell whether the rows of some patient lie in different clusters."""
    return bool(pd.Series(clusters).groupby(patients).nunique().max() > 1)


def blank_identifier_question(column: pd.Series) -> Question | None:
    """Ask whether a blank identifier stands for the patient above it, as it often does in sheets."""
    name, share = str(column.name), column.isna().mean()
    if share <= NOTABLE_SHARE:
        return None
    alone = "none" if column.dropna().is_unique else name
    return Question(
        name,
        f"{name!r} is blank in {share:.0%} of the rows. If a blank stands for the patient above it, set "
        f"`groups` to {name + ':fill'!r}. If each such row is another patient, set it to {alone!r}.",
        f"Set the role to groups:fill, or to {'excluded' if alone == 'none' else 'groups'}.",
    )


def are_matched_sets(sets: pd.Series, outcome: pd.Series) -> bool:
    """Tell whether nearly every one of many sets holds just one case, and at least one control."""
    is_case = outcome == outcome.value_counts().loc[lambda counts: counts > 0].idxmin()
    if sets[is_case][:MIN_SETS].nunique() < MIN_SETS - 1:  # most columns fail here, and cheaply
        return False
    counts = is_case.groupby(sets, observed=True).agg(["sum", "size"])
    return bool(((counts["sum"] == 1) & (counts["size"] > 1)).mean() >= MATCHED_SHARE)


def matched_question(table: pd.DataFrame, names: Iterable[str], target: str | None) -> Question | None:
    """Ask about the first of these columns whose values look like matched sets."""
    if target is None or table[target].nunique() != 2:
        return None
    for name in names:
        if not has_fractions(table[name][:100]) and are_matched_sets(table[name], table[target]):
            return Question(
                name,
                f"Does {name!r} name matched sets? Its values each hold one case, with its controls. For "
                f"odds ratios, set `matched` to {name!r} (in logistic). To compare or develop models, set "
                "`groups` to it. If the rows are independent, set `groups` to 'none'.",
                "Set the role to groups, or to excluded and name the column in `matched`.",
            )
    return None


def cluster_question(table: pd.DataFrame, candidates: list[Grouping]) -> Question:
    """Ask whether one of the candidates identifies patients or clusters."""
    first, *others = candidates
    spread = f"{len(table):,} rows share {first.keys(table).nunique():,} values of {first.column!r}"
    if first.cuts:
        spread += " once their last part is cut off" if first.cuts == 1 else f" less {first.cuts} last parts"
    also = f" Other candidates: {quoted(others)}." if others else ""
    column, as_predictor = table[first.column], ""
    if not first.cuts and kind_of(column) == ColumnKind.IDENTIFIER and not names_patients(column):
        as_predictor = f" To predict from {first.column!r}, name it in `categorical` or `numeric` instead."
    return Question(
        first.column,
        f"Do several rows come from one patient or cluster? {spread}.{also} If so, set `groups` to "
        f"{str(first)!r}{' or another' if others else ''}. If the rows are independent, set it to 'none'."
        f"{as_predictor}",
        f"Set the role of one column to groups{first.suffix}, or of each to predictor or excluded.",
        tuple(grouping.column for grouping in others),
    )


def _suspected_clusters(
    table: pd.DataFrame, undeclared: Mapping[str, ColumnKind], similarity: RowSimilarity
) -> Iterator[Grouping]:
    """Yield the columns that are named like clusters, then those that behave like them."""
    names = [
        name
        for name, kind in undeclared.items()
        if kind in (ColumnKind.MEASURE, ColumnKind.IDENTIFIER)
        or (kind == ColumnKind.FREE_TEXT and _is_named(name))
        if not has_fractions(table[name])
    ]
    named = [name for name in names if _is_named_cluster(table[name])]
    yield from map(Grouping, named)
    for name in names:
        if name not in named and _acts_as_cluster(table[name], similarity):
            yield Grouping(name)
    yield from suspected_stems(
        similarity, (name for name in names if undeclared[name] == ColumnKind.IDENTIFIER)
    )


def _is_named(name: str) -> bool:
    return any(pattern.fullmatch(words(name)) for pattern in (PATIENT_NAME, ID_NAME, CLUSTER_NAME))


def _is_named_cluster(column: pd.Series) -> bool:
    """Tell whether a column is named like a cluster. A vague name needs more distinct values."""
    name = words(column.name)
    if not _is_named(name):
        return False
    n_values, n_rows = column.nunique(), column.count()
    if PATIENT_NAME.fullmatch(name) and not re.fullmatch(PERSON, name):
        return n_values < n_rows
    if ID_NAME.fullmatch(name):
        return MIN_PATIENTS <= n_values < n_rows
    min_values = MIN_INDIVIDUALS if re.fullmatch(INDIVIDUAL, name) else MANY_VALUES
    return min_values <= n_values < (1 - NOTABLE_SHARE) * n_rows


def _acts_as_cluster(column: pd.Series, similarity: RowSimilarity) -> bool:
    """Tell whether a column's values are distributed like cluster labels, with similar rows in each."""
    if is_mixed(column) or QUANTITY_NAME.search(words(column.name)):
        return False
    counts = value_counts(column)
    if not MANY_VALUES <= len(counts) < (1 - NOTABLE_SHARE) * counts.sum():
        return False
    is_numeric = column.dtype.kind in "fi"
    are_labels = not is_numeric or (column.min() in (0, 1) and column.max() <= len(counts))
    come_in_runs = count_runs(column) - 1 < (1 + NOTABLE_SHARE) * len(counts)
    # In a panel, the values' counts are more even than a Poisson distribution's.
    is_panel = are_labels and counts.mean() >= 2 and counts.var() < counts.mean() / 2
    has_many_labels = are_labels and len(counts) >= MANY_LABELS
    if is_panel and come_in_runs:
        return True
    if not (is_panel or counts.nunique() == 1 or similarity.may_share_outcome(column)):
        return False
    # The more a column looks like an identifier, the fewer others need bear it out.
    are_alike = similarity.by_column(column)
    if len(counts) <= counts.mean():  # few and large, as the levels of a predictor are
        return are_alike.sum() >= max(2, LARGE_SHARE * len(are_alike))
    if has_many_labels and is_numeric and come_in_runs:
        return True
    if is_panel or (has_many_labels and come_in_runs):
        return bool(are_alike.any())
    if come_in_runs:
        return are_alike.sum() >= 2
    share = SMALL_SHARE if has_many_labels else LARGE_SHARE
    return are_alike.sum() >= max(2, share * len(are_alike))


def suspected_stems(similarity: RowSimilarity, identifiers: Iterable[str]) -> Iterator[Grouping]:
    """Yield groupings by the stem of identifiers such as `S01_3`, if rows with one stem are alike."""
    table = similarity.table
    for name in identifiers:
        if table[name].dtype.kind in "fi" or not holds_digits(table[name]):
            continue
        found, n_values = [], table[name].nunique()
        for grouping in (Grouping(name, cuts) for cuts in range(1, MAX_CUTS + 1)):
            stems = grouping.keys(table)
            if MANY_VALUES <= stems.nunique() < n_values and similarity.by_column(stems).any():
                found, n_values = [grouping], stems.nunique()
        yield from found


@dataclass(frozen=True)
class Clustering:
    """The clusters of a table's rows, with the findings about them."""

    clusters: np.ndarray | None  # None if every row stands alone
    patients: np.ndarray | None  # before copies are merged in
    n_copies: int
    findings: list[Finding]


def find_clusters(
    table: pd.DataFrame,
    y: np.ndarray,
    grouping: Grouping | None,
    *,
    is_declared: bool,
    compared: list[str],
    copies: str,
) -> Clustering:
    """Form clusters from the patients of `grouping` and the rows that are copies on `compared`."""
    patients = grouping.patients(table, fold_case=not is_declared) if grouping else None
    repeats = find_repeats(table[compared], y, table.drop(columns=compared))
    together = repeats.count > 0 and (copies == "together" or (copies == "auto" and repeats.are_copies))
    clusters = _merge_clusters(patients, repeats.patterns if together else None, len(y))
    findings = copy_findings(repeats, together)
    if grouping and patients is not None:
        findings += _group_findings(table, grouping, patients, is_declared)
    n_copies = repeats.count if together else 0
    return Clustering(clusters if clusters.max() + 1 < len(y) else None, patients, n_copies, findings)


def _merge_clusters(patients: np.ndarray | None, patterns: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return the smallest clusters that split neither a patient's rows nor a set of copies."""
    if patients is None:
        return np.arange(n_rows) if patterns is None else patterns
    if patterns is not None:
        links = coo_array((np.ones(n_rows, bool), (patients, n_rows + patterns)), shape=(2 * n_rows,) * 2)
        patients = csgraph.connected_components(links, directed=False)[1][patients]
    return pd.factorize(patients)[0]


def _group_findings(
    table: pd.DataFrame, grouping: Grouping, patients: np.ndarray, is_declared: bool
) -> Iterator[Finding]:
    name, n_patients = grouping.column, patients.max() + 1
    if not is_declared:
        yield Finding(
            "grouped_by_identifier",
            f"{name!r} names the patients: {len(table):,} rows come from {counted(n_patients, 'patient')}, "
            "whose rows were kept together.",
            "If that is wrong, set `groups` to the column that names the patients, or to 'none'.",
        )
    elif surplus := n_patients - grouping.patients(table, fold_case=True).max() - 1:
        yield Finding(
            "groups_spelt_alike",
            f"In {name!r}, {counted(surplus, 'value')} would equal another but for capitals or leading "
            "zeros. Each was taken as a patient of its own.",
            "If they name the same patients, spell them alike: until then performance is overstated.",
            Severity.CRITICAL,
        )
    if n_missing := table[name].isna().sum():
        yield Finding(
            "missing_groups",
            f"{name!r} is missing in {counted(n_missing, 'row')}, each taken as a patient of its own.",
            f"Fill it in. If a blank stands for the patient above it, set `groups` to {name + ':fill'!r}.",
            Severity.CRITICAL if n_missing > NOTABLE_BLANKS * len(table) else Severity.WARNING,
        )
    if n_patients == len(table):
        for stem in suspected_stems(RowSimilarity(table), [name]):
            yield Finding(
                "stems_not_grouped",
                f"{name!r} joins no rows, but rows whose values differ only at the end are alike. If they "
                "come from one patient, performance is overstated.",
                f"Set `groups` to {str(stem)!r}.",
                Severity.CRITICAL,
            )


def split_identifier_findings(
    table: pd.DataFrame, identifiers: list[str], clusters: np.ndarray | None
) -> Iterator[Finding]:
    """Report the repeated identifiers that the user chose not to group by."""
    for name in identifiers:
        if is_split(Grouping(name).patients(table), np.arange(len(table)) if clusters is None else clusters):
            yield Finding(
                "identifier_not_grouped",
                f"{name!r} looks like an identifier, and rows that share it can fall on both "
                "sides of a split. If they come from one patient, performance is overstated.",
                f"Set `groups` to {name!r}.",
            )
