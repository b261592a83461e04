"""An external test set: a second table with the roles of the first."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.audit import audit_cells, rare_classes
from statcmp.data.dataset import Dataset
from statcmp.data.description import describe, describe_outcome
from statcmp.data.external import overlap
from statcmp.data.external.later_table import LaterTable, read_later_table, read_levels, require_columns
from statcmp.data.names import counted
from statcmp.data.prepare import (
    blank_row_findings,
    blank_rows,
    missing_outcome_findings,
    row_flow,
    with_findings,
)
from statcmp.data.provenance import Source
from statcmp.data.reading.encoding import guess_findings
from statcmp.data.roles.assignment import role_table
from statcmp.data.roles.choices import as_declared
from statcmp.data.roles.clusters import find_clusters
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.identifiers import find_patients
from statcmp.data.roles.kinds import kind_of
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding


def prepare_external(dataset: Dataset, data: Any, allow: object = None) -> Dataset:
    """A second table with the roles, classes and event of `dataset`, and clusters of its own.

    Rows that can get no risk, and patients and copied rows that also occur in `dataset`, are left out and
    counted in `flow`. The columns in `allow` are taken as they stand.
    """
    later = read_later_table(describe(dataset, dataset.X), data, allow=allow, others=list(dataset.table))
    whole, source = _declared(dataset, later)
    labelled = whole[whole[dataset.target].notna()]
    is_blank = blank_rows(labelled[[*dataset.X, *dataset.raw_predictors]], dataset.source.substitutions)
    is_refused = (later.reasons != "")[labelled.index]
    table = labelled[~is_blank & ~is_refused]
    y = _classes(dataset, table[dataset.target])
    shared = overlap.find_overlap(dataset, table, y)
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
    grouping, doubts = _patients(dataset, table)
    groups = grouping.column if grouping else None
    found = find_clusters(
        table,
        y,
        grouping,
        is_declared=dataset.choices.groups is not None,
        compared=[name for name in dataset.compared if name in table],
        copies=dataset.copies,
    )
    external = replace(
        dataset,
        X=table[list(dataset.X)].reset_index(drop=True),
        y=y,
        clusters=found.clusters,
        groups=groups,
        patients=found.patients,
        n_copies=found.n_copies,
        rows=table.index.to_numpy() + 1,
        table=table.reset_index(drop=True),
        roles=_role_table(dataset, table, groups),
        flow=row_flow(len(whole), left_out | shared.counts),
        source=replace(source, labels=dataset.source.labels | source.labels, written={}),
    )
    findings = [
        *shared.findings,
        *guess_findings(source.guessed_encoding, table),
        *later.findings(),
        *found.findings,
        *doubts,
        *missing_outcome_findings(dataset.target, len(whole), len(labelled)),
        *blank_row_findings(is_blank),
        *rare_classes(external),
        *audit_cells(external),
    ]
    return with_findings(external, findings)


def _declared(dataset: Dataset, later: LaterTable) -> tuple[pd.DataFrame, Source]:
    """The whole second table, with the first one's declarations applied to its other columns too."""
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
    others, source = as_declared(others, source, replace(dataset.choices, codebook=codebook))
    columns = {name: described[name] if name in described else others[name] for name in later.table}
    return pd.DataFrame(columns, copy=False), source


def _classes(dataset: Dataset, column: pd.Series) -> np.ndarray:
    known, name, labels = list(dataset.class_of), dataset.target, column.cat
    if (unknown := labels.codes >= len(known)).any():
        raise InputError(
            f"The outcome {name!r} has labels in the second table that the first lacks, as in data row "
            f"{unknown.idxmax() + 1:,}. Recode them as {quoted(dataset.classes)}, or list them in `missing`."
        )
    return np.array(list(dataset.class_of.values()))[labels.codes.to_numpy()]


def _patients(dataset: Dataset, table: pd.DataFrame) -> tuple[Grouping | None, list[Finding]]:
    """The first table's grouping, or else a plain one. A doubt is a finding: no parameter could answer it."""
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


def _role_table(dataset: Dataset, table: pd.DataFrame, groups: str | None) -> pd.DataFrame:
    roles = dataset.roles["role"].reindex(table.columns, fill_value="not chosen").to_dict()
    if groups and roles[groups] != "predictor":
        roles[groups] = "groups"
    return role_table(table, table[list(dataset.X)], {str(name): role for name, role in roles.items()})
