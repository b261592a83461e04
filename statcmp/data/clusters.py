"""Which rows belong together: those of one patient, and copies of one row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.data.copies import LEAST_Z, Repeats
from statcmp.data.identifiers import has_repeated_stem, names_a_person, stems
from statcmp.data.names import counted
from statcmp.findings import Finding, Severity


@dataclass(frozen=True)
class Grouping:
    """The column that names the patients."""

    column: str
    by_stem: bool

    def keys(self, table: pd.DataFrame) -> pd.Series:
        return stems(table[self.column]) if self.by_stem else table[self.column]

    def patients(self, table: pd.DataFrame) -> np.ndarray:
        """A number for each row's patient; a row that names none is a patient of its own."""
        codes = pd.factorize(self.keys(table))[0]
        return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def grouping_by(table: pd.DataFrame, column: str, y: np.ndarray) -> Grouping:
    return Grouping(column, has_repeated_stem(table[column], y))


def repeated_identifiers(table: pd.DataFrame, identifiers: list[str], y: np.ndarray) -> list[Grouping]:
    """The identifiers that several rows share, the likeliest to name patients first."""
    groupings = [grouping_by(table, column, y) for column in identifiers]
    sizes = {grouping: grouping.patients(table).max() + 1 for grouping in groupings}
    repeated = [grouping for grouping in groupings if sizes[grouping] < len(table)]
    return sorted(repeated, key=lambda grouping: (not names_a_person(grouping.column), sizes[grouping]))


def merged(table: pd.DataFrame, grouping: Grouping | None, copies: Repeats | None) -> np.ndarray | None:
    """Clusters that part neither a patient's rows nor copies; None if every row stands alone."""
    count = len(table)
    clusters = np.arange(count) if grouping is None else grouping.patients(table)
    if copies is not None and grouping is None:
        clusters = copies.patterns
    elif copies is not None:
        from scipy.sparse import coo_array, csgraph

        links = coo_array((np.ones(count, bool), (clusters, count + copies.patterns)), shape=(2 * count,) * 2)
        clusters = csgraph.connected_components(links, directed=False)[1][clusters]
    clusters, distinct = pd.factorize(clusters)
    return clusters if len(distinct) < count else None


def group_findings(table: pd.DataFrame, grouping: Grouping, *, detected: bool) -> list[Finding]:
    name, keys = grouping.column, grouping.keys(table)
    spread = f"{len(table):,} rows come from {counted(grouping.patients(table).max() + 1, 'patient')}"
    remedy = (
        "If the rows are independent, set `groups` to 'none'; if another column names the patients, to it."
    )
    findings = []
    if grouping.by_stem:
        message = f"Without its last part, {name!r} names a patient: {spread}, whose rows were kept together."
        findings.append(Finding("grouped_by_stem", message, remedy))
    elif detected:
        message = f"{name!r} looks like a patient identifier: {spread}, whose rows were kept together."
        findings.append(Finding("grouped_by_identifier", message, remedy))
    if n_missing := int(keys.isna().sum()):
        message = f"{name!r} is missing in {counted(n_missing, 'row')}, each taken as a patient of its own."
        findings.append(Finding("missing_groups", message, "Fill in the identifiers, or remove those rows."))
    return findings


def split_patient_findings(
    table: pd.DataFrame, candidates: list[Grouping], clusters: np.ndarray | None
) -> list[Finding]:
    """Warn of repeated identifiers that the clusters in use cut through."""
    units = pd.Series(np.arange(len(table)) if clusters is None else clusters)
    return [
        Finding(
            "identifier_not_grouped",
            f"{grouping.column!r} looks like an identifier, and rows that share it can fall on both sides "
            "of a split. If they come from one patient, performance is overstated.",
            f"Set `groups` to {grouping.column!r}.",
        )
        for grouping in candidates
        if units.groupby(grouping.patients(table)).nunique().max() > 1
    ]


def keeps_together(repeats: Repeats, copies: str) -> bool:
    return repeats.count > 0 and (copies == "together" or (copies == "auto" and repeats.are_copies))


def copy_findings(repeats: Repeats, copies: str) -> list[Finding]:
    count, total = repeats.count, len(repeats.patterns)
    rows = "1 row is a copy" if count == 1 else f"{count:,} rows are copies"
    if keeps_together(repeats, copies):
        message = (
            f"{rows} of other rows: only {total - count:,} of the {total:,} are distinct. "
            "Copies were kept together, on one side of every split, and count as one case in every interval."
        )
        remedy = "If they are different patients who happen to be alike, set `copies` to 'apart'."
        return [Finding("copied_rows", message, remedy)]
    remedy = "If they are copies, set `copies` to 'together'."
    if repeats.are_copies:
        message = f"{rows} of other rows, but `copies` is 'apart'. Models were tested on rows they had seen."
        return [Finding("copies_split", message, "Leave `copies` at 'auto'.", Severity.CRITICAL)]
    if not repeats.are_excessive:
        return []
    is_unexplained = repeats.z > LEAST_Z
    reason = "equal rows often differ in outcome" if is_unexplained else "chance explains that many"
    message = (
        f"Rows equal to an earlier row: {count:,} of {total:,}. "
        f"They were treated as different patients, since {reason}."
    )
    return [Finding("repeated_rows", message, remedy, Severity.WARNING if is_unexplained else Severity.NOTE)]
