"""Patients and rows that an external table shares with the one that the models learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted, folded
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.copies import find_shared
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.kinds import Kind, kind_of
from statcmp.findings import Finding, Severity

FEWEST_PAIRS_TO_JUDGE = 10
LIKENESS_BEYOND_CHANCE = 3.0  # standard deviations
SAMPLED_PAIRS = 2_000
UNUSED = (Kind.IDENTIFIER, "excluded")


@dataclass(frozen=True)
class Overlap:
    rows: np.ndarray  # marks the external rows to leave out
    counts: dict[str, int]  # reason -> rows
    findings: list[Finding]


def find_overlap(first: Dataset, table: pd.DataFrame, y: np.ndarray) -> Overlap:
    """Compare the rows of `table`, whose predictors are already spelt as in `first`."""
    names = [name for name in first.compared if name in table]
    joint = [_joined(first.X[name] if name in first.X else first.table[name], table[name]) for name in names]
    outcomes = np.concatenate([first.y, y])
    patients, findings = _shared_patients(first, table, [*joint, outcomes])
    repeats, is_equal = find_shared(
        pd.DataFrame(dict(enumerate(joint)), index=range(len(outcomes))), outcomes, len(first.y)
    )
    are_copies = first.copies == "together" or (first.copies == "auto" and repeats.are_copies)
    copied = is_equal & ~patients & are_copies
    if copied.any():
        message = (
            f"Left out of the external table as copies of rows in the first: {counted(copied.sum(), 'row')}."
        )
        findings.append(Finding("shared_rows", message, "Check how the tables were made.", Severity.CRITICAL))
    elif (count := (is_equal & ~patients).sum()) and repeats.are_excessive:
        message = f"Kept as new, though equal to rows of the first table: {counted(count, 'external row')}."
        severity = Severity.CRITICAL if repeats.are_copies else Severity.NOTE
        findings.append(
            Finding("equal_rows", message, "If they are copies, set `copies` to 'together'.", severity)
        )
    counts = {
        "patient in the first table": int(patients.sum()),
        "copy from the first table": int(copied.sum()),
    }
    return Overlap(patients | copied, counts, findings)


def _joined(ours: pd.Series, theirs: pd.Series) -> np.ndarray:
    """Both tables' values as numbers, equal where they mean the same."""
    if ours.dtype.kind in "fi" and theirs.dtype.kind in "fi":
        return np.concatenate([ours, theirs], dtype=float)
    return _joined_keys(ours, theirs)[0]


def _joined_keys(*columns: pd.Series) -> tuple[np.ndarray, pd.Index]:
    parts = [as_categorical(column).cat for column in columns]
    keys = [np.array([*map(folded, part.categories), None], dtype=object)[part.codes] for part in parts]
    codes, distinct = pd.factorize(np.concatenate(keys))
    return np.where(codes < 0, np.nan, codes), pd.Index(distinct, dtype="str")


def _identifiers(first: Dataset) -> list[Grouping]:
    """The first table's groups, or else its identifiers, which need not repeat there to recur in another."""
    if first.groups:
        return [first.choices.groups or Grouping(first.groups)]
    unused = [] if first.choices.independent else first.roles.index[first.roles["role"].isin(UNUSED)]
    return [Grouping(name) for name in unused if kind_of(first.table[name]) == Kind.IDENTIFIER]


def _shared_patients(
    first: Dataset, table: pd.DataFrame, joint: list[np.ndarray]
) -> tuple[np.ndarray, list[Finding]]:
    shared, findings, n_first = np.zeros(len(table), dtype=bool), [], len(first.y)
    for grouping in _identifiers(first):
        name = grouping.column
        if name not in table:
            message = f"The external table has no column {name!r}, so it may hold patients of the first."
            findings.append(Finding("overlap_unchecked", message, "Add the column to have that checked."))
            continue
        keys, distinct = _joined_keys(grouping.keys(first.table), grouping.keys(table))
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
            findings.append(
                Finding("reused_identifiers", message, "If they are the same patients, remove them.")
            )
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
    """Numbers counted off from a start, which two studies can share by accident."""
    numbers = pd.to_numeric(keys.str.extract(r"^\D*([0-9]{1,15})$", expand=False), errors="coerce")
    return not numbers.hasnans and numbers.max() - numbers.min() < 2 * len(numbers)


def _are_unalike(joint: list[np.ndarray], ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether paired rows are no closer in rank than rows paired at random, in any column or overall."""
    if len(ours) < FEWEST_PAIRS_TO_JUDGE:
        return False
    sides = [
        pd.DataFrame([column[rows[:SAMPLED_PAIRS]] for column in joint]).T.rank() for rows in (ours, theirs)
    ]
    a, b = (((side - side.mean()) / side.std()).fillna(0).to_numpy() for side in sides)
    rng = np.random.default_rng(0)
    by_column = np.array([(a * b).sum(axis=0), *((a * rng.permutation(b)).sum(axis=0) for _ in range(100))])
    likeness = np.column_stack([by_column.sum(axis=1), by_column.max(axis=1)])
    return bool(
        (likeness[0] <= likeness[1:].mean(axis=0) + LIKENESS_BEYOND_CHANCE * likeness[1:].std(axis=0)).all()
    )
