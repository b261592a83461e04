"""Preparing an external test set: a second table with the first one's roles, less the patients they share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.audit import audit_cells, rare_classes
from statcmp.data.dataset import Dataset, Weighting
from statcmp.data.description import describe, describe_outcome
from statcmp.data.external.later_table import LaterTable, read_later_table, read_levels, require_columns
from statcmp.data.names import counted, folded
from statcmp.data.prepare import blank_rows, dropped_row_findings, row_flow, with_findings
from statcmp.data.provenance import Source
from statcmp.data.reading.encoding import guess_findings
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.assignment import role_table
from statcmp.data.roles.choices import apply_declarations
from statcmp.data.roles.copies import find_shared
from statcmp.data.roles.kinds import ColumnKind, kind_of
from statcmp.data.roles.patients import Grouping, find_clusters, find_patients
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding, Severity

MIN_PAIRS_TO_JUDGE = 10
MIN_SIMILARITY_Z = 3.0  # standard deviations above the similarity of random pairs
SAMPLED_PAIRS = 2_000
UNUSED = (ColumnKind.IDENTIFIER, "excluded")


@dataclass(frozen=True)
class Overlap:
    """The external rows that also occur in the first table."""

    rows: np.ndarray  # marks the external rows to leave out
    counts: dict[str, int]  # reason -> rows
    findings: list[Finding]


def prepare_external(dataset: Dataset, data: Any, allow: object = None) -> Dataset:
    """Prepare a second table with the roles, classes and event of `dataset`, and its own clusters.

    Rows that can get no risk, and patients and copied rows that also occur in `dataset`, are left out and
    counted in `flow`. The columns in `allow` are taken as they stand.
    """
    later = read_later_table(describe(dataset, dataset.X), data, allow=allow, others=list(dataset.table))
    whole, source = _declared_table(dataset, later)
    labelled = whole[whole[dataset.target].notna()]
    is_blank = blank_rows(labelled[[*dataset.X, *dataset.raw_predictors]], dataset.source.substitutions)
    is_refused = (later.reasons != "")[labelled.index]
    table = labelled[~is_blank & ~is_refused]
    y = _encode_outcome(dataset, table[dataset.target])
    shared = find_overlap(dataset, table, y)
    table, y = table[~shared.rows], y[~shared.rows]
    left_out = {
        "no outcome": len(whole) - len(labelled),
        "no predictor": int(is_blank.sum()),
        "an implausible value or unknown level": int(is_refused.sum()),
    }
    if len(np.unique(y)) < 2:
        besides = " besides those also in the first table" if shared.rows.any() else ""
        raise InputError(
            f"{source.name!r} has {counted(len(y), 'row')} with an outcome{besides}, and fewer than two "
            "classes. An external test needs other patients, with and without the event."
        )
    grouping, doubts = _external_grouping(dataset, table)
    groups = grouping.column if grouping else None
    found = find_clusters(
        table,
        y,
        grouping,
        is_declared=dataset.choices.groups is not None,
        compared=[name for name in dataset.compared if name in table],
        copies=dataset.copies,
    )
    X = table[list(dataset.X)]
    roles = {name: dataset.roles["role"].get(name, "not chosen") for name in table.columns}
    if groups and roles[groups] != "predictor":
        roles[groups] = "groups"
    external = replace(
        dataset,
        X=X.reset_index(drop=True),
        y=y,
        weights=None,
        weighting=Weighting(),
        clusters=found.clusters,
        groups=groups,
        patients=found.patients,
        n_copies=found.n_copies,
        rows=table.index.to_numpy() + 1,
        table=table.reset_index(drop=True),
        roles=role_table(table, X, roles),
        flow=row_flow(len(whole), left_out | shared.counts),
        source=replace(source, labels=dataset.source.labels | source.labels, written={}),
    )
    findings = [
        *shared.findings,
        *guess_findings(source.guessed_encoding, table),
        *later.findings(),
        *found.findings,
        *doubts,
        *dropped_row_findings(dataset.target, len(whole), is_blank),
        *rare_classes(external),
        *audit_cells(external),
    ]
    return with_findings(external, findings)


def find_overlap(first: Dataset, table: pd.DataFrame, y: np.ndarray) -> Overlap:
    """Find the rows of an external `table` that belong to patients of `first`, or copy its rows."""
    names = [name for name in first.compared if name in table]
    joint = [
        _stack_column(first.X[name] if name in first.X else first.table[name], table[name]) for name in names
    ]
    outcomes = np.concatenate([first.y, y])
    patients, findings = _shared_patients(first, table, [*joint, outcomes])
    repeats, is_equal = find_shared(
        pd.DataFrame(dict(enumerate(joint)), index=range(len(outcomes))), outcomes, len(first.y)
    )
    are_copies = first.copies == "together" or (first.copies == "auto" and repeats.are_copies)
    copied = is_equal & ~patients & are_copies
    if copied.any():
        rows = counted(copied.sum(), "row")
        message = f"Left out of the external table as copies of rows in the first: {rows}."
        findings.append(Finding("shared_rows", message, "Check how the tables were made.", Severity.CRITICAL))
    elif (count := (is_equal & ~patients).sum()) and repeats.are_excessive:
        message = f"Kept as new, though equal to rows of the first table: {counted(count, 'external row')}."
        severity = Severity.CRITICAL if repeats.are_copies else Severity.NOTE
        remedy = "If they are copies, set `copies` to 'together'."
        findings.append(Finding("equal_rows", message, remedy, severity))
    counts = {
        "patient in the first table": int(patients.sum()),
        "copy from the first table": int(copied.sum()),
    }
    return Overlap(patients | copied, counts, findings)


def _stack_column(ours: pd.Series, theirs: pd.Series) -> np.ndarray:
    """Stack a column of both tables as numbers, which are equal where the values mean the same."""
    if ours.dtype.kind in "fi" and theirs.dtype.kind in "fi":
        return np.concatenate([ours, theirs], dtype=float)
    return _stack_keys(ours, theirs)[0]


def _stack_keys(*columns: pd.Series) -> tuple[np.ndarray, pd.Index]:
    parts = [as_categorical(column).cat for column in columns]
    keys = [np.array([*map(folded, part.categories), None], dtype=object)[part.codes] for part in parts]
    codes, distinct = pd.factorize(np.concatenate(keys))
    return np.where(codes < 0, np.nan, codes), pd.Index(distinct, dtype="str")


def _identifiers(first: Dataset) -> list[Grouping]:
    """Return the first table's groups, or else its identifiers, which may recur in another table."""
    if first.groups:
        return [first.choices.groups or Grouping(first.groups)]
    unused = [] if first.choices.independent else first.roles.index[first.roles["role"].isin(UNUSED)]
    return [Grouping(name) for name in unused if kind_of(first.table[name]) == ColumnKind.IDENTIFIER]


def _shared_patients(
    first: Dataset, table: pd.DataFrame, joint: list[np.ndarray]
) -> tuple[np.ndarray, list[Finding]]:
    """Mark the external rows whose identifier occurs in the first table."""
    shared, findings, n_first = np.zeros(len(table), dtype=bool), [], len(first.y)
    for grouping in _identifiers(first):
        name = grouping.column
        if name not in table:
            message = f"The external table has no column {name!r}, so it may hold patients of the first."
            findings.append(Finding("overlap_unchecked", message, "Add the column to have that checked."))
            continue
        keys, distinct = _stack_keys(grouping.keys(first.table), grouping.keys(table))
        row_of = pd.Series(np.arange(n_first), index=keys[:n_first]).groupby(level=0).first()
        partners = row_of.reindex(keys[n_first:]).to_numpy()
        matched = np.flatnonzero(~np.isnan(partners))
        if not len(matched):
            continue
        ours, once = np.unique(partners[matched].astype(np.intp), return_index=True)
        if _are_serial(distinct) and _are_unalike(joint, ours, n_first + matched[once]):
            message = (
                f"{counted(len(ours), 'value')} of {name!r} occur in both tables, but their rows are no more "
                "alike than any others. The tables seem to be numbered separately, so the rows were kept."
            )
            remedy = "If they are the same patients, remove them."
            findings.append(Finding("reused_identifiers", message, remedy))
            continue
        shared[matched] = True
        message = (
            f"Left out of the external table because {name!r} shows them to be in the first: "
            f"{counted(len(ours), 'patient')} with {counted(len(matched), 'row')}."
        )
        remedy = "If they are different people, give them different identifiers."
        findings.append(Finding("shared_patients", message, remedy, Severity.CRITICAL))
    return shared, findings


def _are_serial(keys: pd.Index) -> bool:
    """Tell whether identifiers are serial numbers, which two studies can share by accident."""
    numbers = pd.to_numeric(keys.str.extract(r"^\D*([0-9]{1,15})$", expand=False), errors="coerce")
    return not numbers.hasnans and numbers.max() - numbers.min() < 2 * len(numbers)


def _are_unalike(joint: list[np.ndarray], ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Test by permutation that paired rows are no more alike than random pairs, in any column or all."""
    if len(ours) < MIN_PAIRS_TO_JUDGE:
        return False
    sides = [
        pd.DataFrame([column[rows[:SAMPLED_PAIRS]] for column in joint]).T.rank() for rows in (ours, theirs)
    ]
    a, b = (((side - side.mean()) / side.std()).fillna(0).to_numpy() for side in sides)
    rng = np.random.default_rng(0)
    by_column = np.array([(a * b).sum(axis=0), *((a * rng.permutation(b)).sum(axis=0) for _ in range(100))])
    similarity = np.column_stack([by_column.sum(axis=1), by_column.max(axis=1)])
    observed, permuted = similarity[0], similarity[1:]
    return bool((observed <= permuted.mean(axis=0) + MIN_SIMILARITY_Z * permuted.std(axis=0)).all())


def _declared_table(dataset: Dataset, later: LaterTable) -> tuple[pd.DataFrame, Source]:
    """Return the whole second table, with the first one's declarations applied to every column."""
    target, source = dataset.target, later.source
    require_columns([*dataset.raw_predictors, target], later.table, source)
    described = {
        **dict(later.X.items()),
        target: read_levels(describe_outcome(dataset), later.table[target], source),
    }
    codebook = replace(
        dataset.codebook, missing=dataset.missing_codes, substitutions=dataset.source.substitutions
    )
    others = later.table.drop(columns=list(described))
    others, source = apply_declarations(others, source, replace(dataset.choices, codebook=codebook))
    columns = {name: described[name] if name in described else others[name] for name in later.table}
    return pd.DataFrame(columns, copy=False), source


def _encode_outcome(dataset: Dataset, column: pd.Series) -> np.ndarray:
    known, name, labels = list(dataset.class_of), dataset.target, column.cat
    if (unknown := labels.codes >= len(known)).any():
        raise InputError(
            f"The outcome {name!r} has labels in the second table that the first lacks, as in data row "
            f"{unknown.idxmax() + 1:,}. Recode them as {quoted(dataset.classes)}, or list them in `missing`."
        )
    return np.array(list(dataset.class_of.values()))[labels.codes.to_numpy()]


def _external_grouping(dataset: Dataset, table: pd.DataFrame) -> tuple[Grouping | None, list[Finding]]:
    """Return the first table's grouping, or else an evident one.

    A doubt becomes a finding and not a question, since no parameter could answer it.
    """
    choices = dataset.choices
    if dataset.groups in table:
        return choices.groups or Grouping(str(dataset.groups)), []
    if choices.groups or choices.independent:
        return None, []
    taken = {*dataset.X, dataset.target, *choices.reserved, *choices.not_groups}
    kinds = {name: kind_of(table[name]) for name in table.columns if name not in taken}
    found = find_patients(table, kinds, dataset.target)
    if not isinstance(found, Question):
        return found, []
    message = f"The external table's {found.column!r} may name repeated patients. Intervals ignore that."
    remedy = "Give both tables that column, and name it in `groups`."
    return None, [Finding("external_groups", message, remedy)]
