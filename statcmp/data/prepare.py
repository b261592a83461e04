"""From a table and the user's choices to an audited data set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from statcmp.data import clusters, roles
from statcmp.data.audit import audit
from statcmp.data.column_types import is_mixed, mixed_cells_error
from statcmp.data.copies import find_repeats
from statcmp.data.dataset import Dataset
from statcmp.data.identifiers import Kind
from statcmp.data.names import counted
from statcmp.data.outcome import read_outcome
from statcmp.data.reading import typed_table
from statcmp.errors import unknown_name
from statcmp.findings import Finding, Severity

Names = Sequence[object] | str | None
COPIES = ("auto", "together", "apart")
NOTABLE_LOSS = 0.05


def prepare(
    data: pd.DataFrame | str | Path,
    *,
    target: object,
    positive: object = None,
    groups: object = None,
    predictors: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    copies: str = "auto",
    reserved: Names = (),
) -> Dataset:
    """Give each column its role, find the rows that belong together, and audit the result.

    Parameters
    ----------
    data : a DataFrame, which is not modified, or a file's path.
    target : the outcome column. Rows without an outcome are left out and counted.
    positive : the event's label or labels; all other labels form the second class.
    groups : the column that names the patients, or "none" if rows are independent. By default a
        repeated identifier is looked for.
    predictors, exclude : the columns to use, and not to use. By default all are used but identifiers,
        row numbers, free text, dates and constants. `predictors=[]` asks for none.
    categorical : columns whose numbers are codes.
    copies : keep equal rows "together" or "apart" in splits; "auto" tells copies from chance.
    reserved : columns with another job, such as weights: kept in `table`, but not predictors.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> data = prepare(breast_cancer(), target="diagnosis")
    >>> data.classes, data.X.shape
    (('benign', 'malignant'), (569, 30))
    """
    if copies not in COPIES:
        raise unknown_name("value of `copies`", copies, COPIES)
    whole, source = typed_table(data)
    choices = roles.Choices.of(
        list(whole.columns),
        target,
        groups,
        predictors,
        exclude=exclude,
        categorical=categorical,
        reserved=reserved,
    )
    target, is_declared = choices.target, choices.target in choices.categorical
    if is_mixed(whole[target]) and not is_declared and positive is None:
        raise mixed_cells_error(target, whole[target], "name the column in `categorical`")
    table = whole[whole[target].notna()] if whole[target].hasnans else whole
    outcome = read_outcome(
        table[target], positive, source.codes.get(target, {}), declared_categorical=is_declared
    )
    y = outcome.encode(table[target])

    kinds = roles.column_kinds(table, choices)
    X = roles.predictor_table(table, roles.choose_predictors(kinds, choices), choices.categorical)
    identifiers = [name for name, kind in kinds.items() if kind == Kind.IDENTIFIER]
    candidates = clusters.repeated_identifiers(table, identifiers, y)
    grouping = _grouping(table, choices, candidates, y)
    compared = [name for name, kind in kinds.items() if kind == Kind.MEASURE]
    repeats = find_repeats(table[compared], y)
    together = clusters.keeps_together(repeats, copies)
    units = clusters.merged(table, grouping, repeats if together else None)

    dataset = Dataset(
        X=X.reset_index(drop=True),
        y=y,
        classes=outcome.classes,
        target=target,
        clusters=units,
        groups=grouping.column if grouping else None,
        n_copies=repeats.count if together else 0,
        rows=table.index.to_numpy() + 1,
        table=table.reset_index(drop=True),
        roles=roles.role_table(table, X, kinds, choices, grouping.column if grouping else None),
        flow=row_flow(len(whole), {"no outcome": len(whole) - len(table)}),
        source=source,
        findings=(),
        class_of=outcome.class_of,
        groups_by_stem=bool(grouping and grouping.by_stem),
        compared=tuple(compared),
        copies=copies,
        independent=choices.independent,
    )
    findings = [
        *clusters.copy_findings(repeats, copies),
        *(clusters.group_findings(table, grouping, detected=choices.groups is None) if grouping else ()),
        *clusters.split_patient_findings(table, candidates, units),
        *missing_outcome_findings(target, len(whole), len(table)),
        *audit(dataset),
        *(roles.left_out_findings(dataset.roles) if choices.predictors != [] else ()),
    ]
    return with_findings(dataset, findings)


def _grouping(
    table: pd.DataFrame, choices: roles.Choices, candidates: list[clusters.Grouping], y: np.ndarray
) -> clusters.Grouping | None:
    if choices.groups is not None:
        return clusters.grouping_by(table, choices.groups, y)
    return candidates[0] if candidates and not choices.independent else None


def row_flow(n_read: int, left_out: dict[str, int]) -> tuple[tuple[str, int], ...]:
    steps = [(f"Left out: {reason}", count) for reason, count in left_out.items() if count]
    return (("Rows read", n_read), *steps, ("Rows analysed", n_read - sum(left_out.values())))


def missing_outcome_findings(target: str, n_read: int, n_kept: int) -> list[Finding]:
    if n_kept == n_read:
        return []
    severity = Severity.WARNING if n_read - n_kept > NOTABLE_LOSS * n_read else Severity.NOTE
    message = (
        f"Left out for lack of an outcome in {target!r}: {counted(n_read - n_kept, 'row')} of {n_read:,}."
    )
    return [Finding("missing_outcome", message, "Check that these patients are like the others.", severity)]


def with_findings(dataset: Dataset, findings: Iterable[Finding]) -> Dataset:
    return replace(dataset, findings=tuple(sorted(findings, key=lambda finding: finding.severity)))
