"""Turning a table and the user's declarations into an audited `Dataset`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.audit import audit
from statcmp.data.dataset import Dataset
from statcmp.data.names import counted, match_labels
from statcmp.data.parameters import Roles
from statcmp.data.privacy import hide_rare_levels
from statcmp.data.provenance import Source
from statcmp.data.reading.substitutions import BLANK, Substitutions, as_if_blank
from statcmp.data.roles.assignment import RoleAssignment, left_out_findings, role_table
from statcmp.data.roles.choices import Choices, read_declared
from statcmp.data.roles.copies import compared_columns
from statcmp.data.roles.kinds import ColumnKind
from statcmp.data.roles.outcome import OutcomeClasses, suggest_outcomes
from statcmp.data.roles.patients import find_clusters, split_identifier_findings
from statcmp.data.roles.questions import Question, raise_open_questions
from statcmp.declarations import declared
from statcmp.errors import InputError
from statcmp.findings import Finding, Severity

Reserved = Mapping[Any, str] | Sequence[object] | str | None
NOTABLE_LOSS = 0.05


@declared(Roles)
def prepare(
    data: Any,
    *,
    settings: Roles,
    reserved: Reserved = (),
    questions: Sequence[Question] = (),
    raw: bool = False,
) -> Dataset:
    """Give each column its role, find the rows that belong together, and audit the result.

    What is declared is final. Any doubt that could change an answer is raised as `OpenQuestions`.

    Parameters
    ----------
    data : str, Path, DataFrame or ndarray
        A file's path, a pandas or polars DataFrame, or an array. It is not modified.
    reserved : list or dict, optional
        Columns with another job, which stay in `table` but are neither predictors nor groups. A mapping
        names each one's job for the table of roles, as in `{"wt": "weights"}`.
    questions : sequence of Question, optional
        The caller's own questions, to be asked together with the table's.
    raw : bool, default False
        Whether some model takes columns as they are, text and dates too. See `Dataset.raw_predictors`.

    Returns
    -------
    Dataset
        The predictors, outcome and clusters of the rows to analyse, with the audit's findings.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> data = prepare(breast_cancer(), target="diagnosis")
    >>> data.classes, data.X.shape
    (('benign', 'malignant'), (569, 30))
    """
    all_rows, source, choices = declared_table(data, **settings.part(Roles), reserved=reserved)
    assignment = RoleAssignment(all_rows, source, choices, settings.positive, settings.imputation, raw)
    raise_open_questions([*assignment.questions(), *questions])
    outcome = assignment.outcome
    assert isinstance(outcome, OutcomeClasses) and choices.target is not None
    table, grouping, raw_predictors = assignment.table, assignment.grouping, assignment.raw_predictors
    y, X = outcome.encode(table[choices.target]), assignment.predictor_table()
    is_blank = blank_rows(table[[*X, *raw_predictors]], source.substitutions)
    if is_blank.any():
        table, y, X = table[~is_blank], y[~is_blank], X[~is_blank]
    if not (counts := np.bincount(y, minlength=len(outcome.classes))).all():
        raise InputError(f"No row with the outcome {outcome.classes[counts.argmin()]!r} has a predictor.")
    measures = [
        name
        for name, kind in assignment.kinds.items()
        if kind == ColumnKind.MEASURE or name in raw_predictors
    ]
    compared = compared_columns(table[measures], y, choices.exclude)
    found = find_clusters(
        table, y, grouping, is_declared=choices.groups is not None, compared=compared, copies=settings.copies
    )
    n_rows = len(assignment.version_rows)
    left_out = {
        "another imputed version": len(all_rows) - n_rows,
        "no outcome": n_rows - len(is_blank),
        "no predictor": int(is_blank.sum()),
    }
    dataset = Dataset(
        X=X.reset_index(drop=True),
        y=y,
        classes=outcome.classes,
        target=choices.target,
        clusters=found.clusters,
        groups=grouping.column if grouping else None,
        n_copies=found.n_copies,
        rows=table.index.to_numpy() + 1,
        table=table.reset_index(drop=True),
        roles=role_table(table, X, assignment.roles),
        flow=row_flow(len(all_rows), left_out),
        source=replace(source, written={}),
        findings=(),
        class_of=outcome.class_of,
        patients=found.patients,
        raw_predictors=tuple(raw_predictors),
        choices=_with_reference_levels(choices, X, y, outcome, source),
        compared=tuple(compared),
        copies=settings.copies,
        settings=settings,
    )
    dataset = hide_rare_levels(dataset)
    findings = [
        *assignment.encoding_findings(),
        *found.findings,
        *split_identifier_findings(table, assignment.identifiers, found.clusters),
        *dropped_row_findings(choices.target, n_rows, is_blank),
        *assignment.imputation_findings(),
        *audit(dataset),
        *(left_out_findings(dataset.roles) if choices.predictors != [] else ()),
    ]
    return with_findings(dataset, findings)


@declared(Roles)
def declared_table(
    data: Any, *, settings: Roles, reserved: Reserved = ()
) -> tuple[pd.DataFrame, Source, Choices]:
    """Return the typed table with the declarations applied, its source, and the declarations."""
    table, source, choices = read_declared(data, settings, reserved)
    if choices.target is None:
        raise InputError(
            f"Name the outcome column with `target`, or in a codebook. {suggest_outcomes(table)}"
        )
    return table, source, choices


def _with_reference_levels(
    choices: Choices, X: pd.DataFrame, y: np.ndarray, outcome: OutcomeClasses, source: Source
) -> Choices:
    """Keep those of the codebook's reference levels that apply, spelt as in the data."""
    levels = {str(name): x.value_counts(sort=False) for name, x in X.select_dtypes("category").items()}
    if len(outcome.classes) > 2:
        levels[str(choices.target)] = pd.Series(np.bincount(y), outcome.classes)
    matched = {}
    for name, level in choices.codebook.reference_levels.items():
        if name in levels:
            codes = {code: own for code, own in source.codes.get(name, {}).items() if own in levels[name]}
            matched[name] = match_labels(f"reference of {name!r}", [level], levels[name], codes)[0]
        elif name in X:
            raise InputError(f"The codebook gives {name!r} a reference. Set its type to categorical too.")
    return replace(choices, codebook=replace(choices.codebook, reference_levels=matched))


def row_flow(n_read: int, left_out: dict[str, int]) -> tuple[tuple[str, int], ...]:
    """Return the steps from the rows read to the rows analysed, given the rows left out by reason."""
    steps = [(f"Left out: {reason}", count) for reason, count in left_out.items() if count]
    return (("Rows read", n_read), *steps, ("Rows analysed", n_read - sum(left_out.values())))


def blank_rows(predictors: pd.DataFrame, substitutions: Substitutions) -> np.ndarray:
    """Mark the rows that have none of the predictors. Imputing would make each an average patient.

    Where a blank has a value in every predictor, as among tick boxes, a blank row is a real patient.
    """
    by_name = {str(name): substitutions.get(str(name), {}) for name in predictors}
    is_blank = np.full(len(predictors), not all(own.get(BLANK) for own in by_name.values()))
    for name, column in predictors.items():
        if not (is_blank := is_blank & as_if_blank(column, by_name[str(name)]).to_numpy()).any():
            break
    return is_blank


def dropped_row_findings(target: str, n_read: int, is_blank: np.ndarray) -> Iterator[Finding]:
    """Report the rows without an outcome or any predictor. `is_blank` covers those with an outcome."""
    for code, lacking, count, total in (
        ("missing_outcome", f"an outcome in {target!r}", n_read - len(is_blank), n_read),
        ("no_predictors", "any predictor", int(is_blank.sum()), len(is_blank)),
    ):
        if count:
            message = f"Left out for lack of {lacking}: {counted(count, 'row')} of {total:,}."
            severity = Severity.WARNING if count / total > NOTABLE_LOSS else Severity.NOTE
            yield Finding(code, message, "Check that these patients are like the others.", severity)


def with_findings(dataset: Dataset, findings: Iterable[Finding]) -> Dataset:
    """Return the data set with these findings, the most severe first."""
    return replace(dataset, findings=tuple(sorted(findings, key=lambda finding: finding.severity)))
