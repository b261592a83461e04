"""Which rows belong together: those of one patient, and copies of one row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.data.names import counted
from statcmp.data.roles.copies import copy_findings, find_repeats
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.identifiers import Likeness, is_split, stems_alike
from statcmp.findings import Finding, Severity

NOTABLE_BLANKS = 0.25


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
    return Clustering(
        clusters if clusters.max() + 1 < len(y) else None,
        patients,
        repeats.count if together else 0,
        findings,
    )


def _merged(patients: np.ndarray | None, patterns: np.ndarray | None, n_rows: int) -> np.ndarray:
    """The smallest clusters that part neither a patient's rows nor copies."""
    if patients is None:
        return np.arange(n_rows) if patterns is None else patterns
    if patterns is not None:
        from scipy.sparse import coo_array, csgraph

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
