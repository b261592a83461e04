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
READING = re.compile(r"(?i)(?P<column>.+):\s*(?:(?P<fill>fill)|stem(?P<cuts>[1-9]?))")

SAMPLED_ROWS, SAMPLED_PAIRS, SAMPLED_COLUMNS = 20_000, 2_000, 50
CLOSER = 0.5  # rows that share a value differ by less than this part of what other rows do
MIN_Z = 5
INDIVIDUAL = f"{PERSON}|animal|mouse|rat|donor"
CLUSTER_NAME = re.compile(
    rf"({INDIVIDUAL}|case|child|family|household|litter|cluster"
    r"|hospital|clinic|cent(re|er)|site)( ?(id|no|nr|number|code|name))?|(full |last |sur)?name|pid"
)
NOTABLE_SHARE = 0.05  # of rows that are blank, or that repeat a value
MIN_INDIVIDUALS = 4
CROWD = 50  # so many labels are seldom the levels of a predictor
SOME_COLUMNS, MAX_COLUMNS = 1 / 4, 2 / 3  # shares of the columns in which a cluster's rows are alike
MAX_CUTS = 3

NOTABLE_BLANKS = 0.25


@dataclass(frozen=True)
class Grouping:
    """As `groups` gives it: `id`, or `id:stem` for `S01_3`, or `id:fill` for a name above blanks."""

    column: str
    cuts: int = 0  # the last parts of each value that name a visit, not the patient
    fills: bool = False  # a blank stands for the value above it

    @classmethod
    def parse(cls, given: object, names: Collection[str]) -> Self:
        parts = None if find(given, names) else READING.fullmatch(str(given))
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
        """Each row's patient. Blanks are filled as the table is read, before any row is left out."""
        return _stems(table[self.column], self.cuts) if self.cuts else table[self.column]

    def patients(self, table: pd.DataFrame, *, fold_case: bool = False) -> np.ndarray:
        """A number for each row's patient; a row that names none is a patient of its own."""
        codes, distinct = pd.factorize(self.keys(table))
        if fold_case and distinct.dtype.kind not in "fi":
            alike = pd.factorize(distinct.astype("str").str.lower().str.lstrip("0"))[0]
            codes = np.append(alike, -1)[codes]
        return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)

    def repeats_in(self, table: pd.DataFrame) -> bool:
        return bool(self.patients(table, fold_case=True).max() + 1 < len(table))


def _stems(column: pd.Series, cuts: int) -> pd.Series:
    """Each identifier without its last `cuts` parts. One that has no parts stays whole."""
    labels = as_categorical(column).cat
    stem = labels.categories
    for _ in range(cuts):
        stem = stem.str.replace(LAST_PART, r"\1\2\3\4", regex=True)
    cells = stem.array.take(labels.codes.to_numpy(np.intp), allow_fill=True)
    return pd.Series(cells, index=column.index, name=column.name)


class Likeness:
    """Rows of one patient resemble each other, but not the rows of the next patient in the numbering.

    The rows of a measurement's ties resemble each other too, but so do those of adjacent values.
    """

    def __init__(self, table: pd.DataFrame, target: str | None = None) -> None:
        self.table, self.target = table.iloc[:SAMPLED_ROWS], target

    @cached_property
    def _ranks(self) -> pd.DataFrame:
        """A column that may only number the rows is left out, since a sorted file makes it alike."""
        ranks = {}
        for name, column in self.table.iloc[:, :SAMPLED_COLUMNS].items():
            codes, values = pd.factorize(column, sort=True)
            if has_fractions(column) or len(values) < len(column):
                ranks[name] = pd.Series(codes).rank().to_numpy(np.float32)
        return pd.DataFrame(ranks)

    def by_column(self, column: pd.Series) -> np.ndarray:
        """For each other column, whether the rows that share a value of `column` are alike in it."""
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
        strangers = np.abs(others - rng.permutation(others)).mean(axis=0)
        near, far = within.mean(axis=0), between.mean(axis=0)
        error = gaps.std(axis=0) * np.sqrt(1 / len(within) + 1 / len(between))
        return (far > CLOSER * strangers) & (near < CLOSER * far) & (far - near > MIN_Z * error)

    def may_share_outcome(self, column: pd.Series) -> bool:
        """False only if rows of one value agree in outcome as any rows do, to within a standard error.

        Then a row tells nothing of the others' outcomes, and splitting them could not flatter a model.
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
    """The grouping that is plain, or the question that would settle it, or None if rows stand alone."""
    likeness = Likeness(table, target)
    identifiers = [name for name, kind in undeclared.items() if kind == ColumnKind.IDENTIFIER]
    plain = [Grouping(name) for name in identifiers if names_patients(table[name])]
    repeated = [by for by in plain if by.repeats_in(table) and not blanks_question(table[by.column])]
    if not repeated:
        for name in filter(_is_named, undeclared):
            question = blanks_question(table[name])
            if question and (Grouping(name) in plain or likeness.by_column(table[name].ffill()).any()):
                return question
        suspects = list(_suspects(table, undeclared, likeness))
        return which_question(table, suspects) if suspects else None
    patients = repeated[0].patients(table)
    named = dict.fromkeys([*plain, *(Grouping(x) for x in identifiers if ID_NAME.fullmatch(words(x)))])
    rivals = [grouping for grouping in named if is_split(grouping.patients(table), patients)]
    return which_question(table, [repeated[0], *rivals]) if rivals else repeated[0]


def is_split(patients: np.ndarray, clusters: np.ndarray) -> bool:
    """Whether the rows of some patient lie in different clusters."""
    return bool(pd.Series(clusters).groupby(patients).nunique().max() > 1)


def blanks_question(column: pd.Series) -> Question | None:
    """Sheets often name a patient in the first of their rows only."""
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


def which_question(table: pd.DataFrame, candidates: list[Grouping]) -> Question:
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


def _suspects(
    table: pd.DataFrame, undeclared: Mapping[str, ColumnKind], likeness: Likeness
) -> Iterator[Grouping]:
    """Columns named like clusters come first, then those that behave like them."""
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
        if name not in named and _acts_as_cluster(table[name], likeness):
            yield Grouping(name)
    yield from stems_alike(likeness, (name for name in names if undeclared[name] == ColumnKind.IDENTIFIER))


def _is_named(name: str) -> bool:
    return any(pattern.fullmatch(words(name)) for pattern in (PATIENT_NAME, ID_NAME, CLUSTER_NAME))


def _is_named_cluster(column: pd.Series) -> bool:
    """The vaguer a name, the more values it needs: `hospital` may count stays."""
    name = words(column.name)
    if not _is_named(name):
        return False
    n_values, n_rows = column.nunique(), column.count()
    if PATIENT_NAME.fullmatch(name) and not re.fullmatch(PERSON, name):
        return n_values < n_rows
    if ID_NAME.fullmatch(name):
        return MIN_PATIENTS <= n_values < n_rows
    fewest = MIN_INDIVIDUALS if re.fullmatch(INDIVIDUAL, name) else MANY_VALUES
    return fewest <= n_values < (1 - NOTABLE_SHARE) * n_rows


def _acts_as_cluster(column: pd.Series, likeness: Likeness) -> bool:
    if is_mixed(column) or QUANTITY_NAME.search(words(column.name)):
        return False
    counts = value_counts(column)
    if not MANY_VALUES <= len(counts) < (1 - NOTABLE_SHARE) * counts.sum():
        return False
    is_numeric = column.dtype.kind in "fi"
    are_labels = not is_numeric or (column.min() in (0, 1) and column.max() <= len(counts))
    come_in_runs = count_runs(column) - 1 < (1 + NOTABLE_SHARE) * len(counts)
    # Shares of the rows that are more even than chance gives, as in a panel.
    is_panel = are_labels and counts.mean() >= 2 and counts.var() < counts.mean() / 2
    is_crowd = are_labels and len(counts) >= CROWD
    if is_panel and come_in_runs:
        return True
    if not (is_panel or counts.nunique() == 1 or likeness.may_share_outcome(column)):
        return False
    # The more a column looks like an identifier, the fewer others need bear it out.
    are_alike = likeness.by_column(column)
    if len(counts) <= counts.mean():  # few and large, as the levels of a predictor are
        return are_alike.sum() >= max(2, MAX_COLUMNS * len(are_alike))
    if is_crowd and is_numeric and come_in_runs:
        return True
    if is_panel or (is_crowd and come_in_runs):
        return bool(are_alike.any())
    if come_in_runs:
        return are_alike.sum() >= 2
    share = SOME_COLUMNS if is_crowd else MAX_COLUMNS
    return are_alike.sum() >= max(2, share * len(are_alike))


def stems_alike(likeness: Likeness, identifiers: Iterable[str]) -> Iterator[Grouping]:
    """Identifiers such as `S01_3`, whose rows are alike once the visit is cut off."""
    table = likeness.table
    for name in identifiers:
        if table[name].dtype.kind in "fi" or not holds_digits(table[name]):
            continue
        found, n_values = [], table[name].nunique()
        for grouping in (Grouping(name, cuts) for cuts in range(1, MAX_CUTS + 1)):
            stems = grouping.keys(table)
            if MANY_VALUES <= stems.nunique() < n_values and likeness.by_column(stems).any():
                found, n_values = [grouping], stems.nunique()
        yield from found


@dataclass(frozen=True)
class Clustering:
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
    """Merge the patients of `grouping` with the rows that are copies on the `compared` columns."""
    patients = grouping.patients(table, fold_case=not is_declared) if grouping else None
    repeats = find_repeats(table[compared], y, table.drop(columns=compared))
    together = repeats.count > 0 and (copies == "together" or (copies == "auto" and repeats.are_copies))
    clusters = _merged(patients, repeats.patterns if together else None, len(y))
    findings = copy_findings(repeats, together)
    if grouping and patients is not None:
        findings += _group_findings(table, grouping, patients, is_declared)
    n_copies = repeats.count if together else 0
    return Clustering(clusters if clusters.max() + 1 < len(y) else None, patients, n_copies, findings)


def _merged(patients: np.ndarray | None, patterns: np.ndarray | None, n_rows: int) -> np.ndarray:
    """The smallest clusters that part neither a patient's rows nor copies."""
    if patients is None:
        return np.arange(n_rows) if patterns is None else patterns
    if patterns is not None:
        from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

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
        for stem in stems_alike(Likeness(table), [name]):
            yield Finding(
                "stems_not_grouped",
                f"{name!r} joins no rows, but rows whose values differ only at the end are alike. If they "
                "come from one patient, performance is overstated.",
                f"Set `groups` to {str(stem)!r}.",
                Severity.CRITICAL,
            )


def split_identifiers(
    table: pd.DataFrame, identifiers: list[str], clusters: np.ndarray | None
) -> Iterator[Finding]:
    """Repeated identifiers that the user chose not to group by."""
    for name in identifiers:
        if is_split(Grouping(name).patients(table), np.arange(len(table)) if clusters is None else clusters):
            yield Finding(
                "identifier_not_grouped",
                f"{name!r} looks like an identifier, and rows that share it can fall on both "
                "sides of a split. If they come from one patient, performance is overstated.",
                f"Set `groups` to {name!r}.",
            )
