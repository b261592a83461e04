"""A second table, read in the terms of the first: new cases to score, or an external test set."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.audit import audit_cells, rare_classes
from statcmp.data.dataset import Dataset
from statcmp.data.external import overlap
from statcmp.data.external.matching import (
    as_known_levels,
    as_levels_of,
    shifted_finding,
    under_names,
    unseen_finding,
)
from statcmp.data.names import counted
from statcmp.data.prepare import missing_outcome_findings, row_flow, with_findings
from statcmp.data.privacy import real_levels
from statcmp.data.provenance import Source
from statcmp.data.reading.encoding import guess_findings
from statcmp.data.roles.assignment import as_numbers, role_table
from statcmp.data.roles.choices import as_declared
from statcmp.data.roles.clusters import find_clusters
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.identifiers import find_patients
from statcmp.data.roles.kinds import kind_of
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding


def align(dataset: Dataset, data: Any) -> pd.DataFrame:
    """The predictors of every row of a second table, typed and spelt as in `dataset.X`.

    A level that `dataset` lacks keeps its own name, after the known levels.

    >>> from statcmp.data.prepare import prepare
    >>> first = pd.DataFrame({"smoker": ["No", "Yes", "Yes"], "ill": [0, 1, 0]})
    >>> align(prepare(first, target="ill"), pd.DataFrame({"Smoker": ["YES ", "former"]}))["smoker"].tolist()
    ['Yes', 'former']
    """
    return _read(dataset, data, list(dataset.X))[0][list(dataset.X)]


def prepare_external(dataset: Dataset, data: Any) -> Dataset:
    """A second table with the roles, classes and event of `dataset`, and clusters of its own.

    Patients and copied rows that also occur in `dataset` are left out, and counted in `flow`.
    """
    whole, source = _read(dataset, data, [*dataset.X, *dataset.raw_predictors, dataset.target])
    table = whole[whole[dataset.target].notna()]
    y = _classes(dataset, table[dataset.target], source)
    shared = overlap.find_overlap(dataset, table, y)
    n_labelled, table, y = len(table), table[~shared.rows], y[~shared.rows]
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
        flow=row_flow(len(whole), {"no outcome": len(whole) - n_labelled} | shared.counts),
        source=replace(source, labels=dataset.source.labels | source.labels, written={}),
    )
    findings = [
        *shared.findings,
        *guess_findings(source.guessed_encoding, table),
        *_differences(dataset.X, external.X),
        *found.findings,
        *doubts,
        *missing_outcome_findings(dataset.target, len(whole), n_labelled),
        *rare_classes(external),
        *audit_cells(external),
    ]
    return with_findings(external, findings)


def _read(dataset: Dataset, data: Any, needed: list[str]) -> tuple[pd.DataFrame, Source]:
    """The second table under the first one's names and declarations."""
    table, source = under_names(data, list(dataset.table.columns), needed)
    codebook = replace(dataset.codebook, missing=dataset.missing_codes)
    table, source = as_declared(table, source, replace(dataset.choices, codebook=codebook))
    return _in_terms_of(dataset, table, source), source


def _in_terms_of(dataset: Dataset, table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """The table with its predictors typed like the first one's; a row keeps its position as index."""
    aligned = {}
    for name in map(str, dataset.X.columns):
        known_codes, own_codes = dataset.source.codes.get(name, {}), source.codes.get(name, {})
        if dataset.X[name].dtype.kind == "f":
            aligned[name] = as_numbers(table[name], own_codes, "Code it in the second table as in the first.")
        else:
            levels = as_known_levels(real_levels(dataset, name), table[name], known_codes, source)
            aligned[name] = levels.cat.rename_categories(dataset.hidden.get(name, {}))
    return pd.DataFrame({name: aligned.get(name, column) for name, column in table.items()}, copy=False)


def _classes(dataset: Dataset, column: pd.Series, source: Source) -> np.ndarray:
    known, name = list(dataset.class_of), dataset.target
    labels = as_levels_of(known, column, dataset.source.codes.get(name, {}), source.codes.get(name, {})).cat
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


def _differences(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[Finding]:
    unseen, shifted = {}, []
    for name, column in second.items():
        if column.dtype.kind != "f":
            if count := (column.cat.codes >= len(first[name].cat.categories)).sum():
                unseen[name] = counted(count, "row")
        elif column.count() and column.dropna().between(first[name].min(), first[name].max()).mean() <= 0.5:
            shifted.append(name)
    if unseen:
        yield unseen_finding(unseen)
    if shifted:
        yield shifted_finding(shifted)
