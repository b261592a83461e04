"""What every report says about its data: the file, rows, columns, missing values and new cases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.imputation.chained import CYCLES, DONORS
from statcmp.data.imputation.rule import MAX_TERMS
from statcmp.data.names import MIN_CELL_COUNT
from statcmp.data.privacy import POOLED, is_yes_or_no
from statcmp.data.ranges import MIN_FOR_THREE_DIGITS, MIN_SUMMARISED, published_centiles
from statcmp.evaluation.designs.base import Design
from statcmp.findings import Finding, Severity
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Citations, Findings, Paragraph, Section, Table

MAX_LEVELS_LISTED = 12
MAX_INCOMPLETE_NAMED = 3  # predictors, in the sentence on missing values


def subtitle(dataset: Dataset) -> str:
    """Name the data, their size and the event, for the line below a report's title."""
    n_rows, counts = len(dataset.y), np.bincount(dataset.y, minlength=len(dataset.classes))
    if dataset.is_binary:
        outcome = f"event “{dataset.classes[1]}” in {wording.count_and_share(counts[1], n_rows)}"
    else:
        outcome = f"{len(counts)} classes"
    predictors = [wording.counted(dataset.X.shape[1], "predictor")] if dataset.X.shape[1] else []
    size = ", ".join([wording.counted(n_rows, "row"), *predictors])
    return f"{dataset.source.name} · {size} · outcome {dataset.label(dataset.target)}, {outcome}"


def findings_block(findings: Sequence[Finding], *severities: Severity) -> list[Block]:
    """Return a block of the findings of these severities, in a list that is empty if there are none."""
    chosen = [finding for severity in severities for finding in findings if finding.severity == severity]
    return [Findings(chosen)] if chosen else []


def data_results(dataset: Dataset) -> dict[str, Any]:
    """Describe a data set for the "data" entry of results.json."""
    return {
        "name": dataset.source.name,
        "sha256": dataset.source.sha256,
        "target": dataset.target,
        "classes": dataset.classes,
        "event": dataset.classes[1] if dataset.is_binary else None,
        "rows": len(dataset.y),
        "predictors": list(dataset.X.columns),
        "groups": dataset.groups,
        "copies": dataset.n_copies,
    }


def data_section(
    dataset: Dataset,
    findings: Sequence[Finding],
    *,
    title: str = "Data",
    prefix: str = "",
    missing: Mapping[str, int] | None = None,
) -> Section:
    """Describe how the file was read, the participant flow, the baseline table and the columns' roles.

    `prefix` goes before the tables' file names. `missing` counts each predictor's missing values before
    incomplete rows were left out.
    """
    blocks: list[Block] = [Paragraph(" ".join(dataset.source.notes))] if dataset.source.notes else []
    if dataset.hidden:
        blocks.append(Paragraph(_describe_hidden_levels(dataset)))
    blocks += findings_block(findings, Severity.NOTE)
    blocks.append(_flow_table(dataset, prefix))
    if dataset.X.shape[1]:
        blocks.append(_baseline_table(dataset, prefix, missing or {}))
    if not prefix:
        blocks.append(_roles_table(dataset))
    return Section(title, blocks)


def validation_data_section(scored: Dataset, development: Dataset | None) -> Section:
    """Describe the data that were scored and, if those are an external test set, the development set too."""
    if development is None:
        return data_section(scored, scored.findings)
    blocks = [
        Paragraph(f"Development set: {development.source.name}", "heading"),
        *data_section(development, development.findings).blocks,
        Paragraph(f"External test set: {scored.source.name}", "heading"),
        *data_section(scored, scored.findings, prefix="external_").blocks,
    ]
    return Section("Data", blocks)


def _describe_hidden_levels(dataset: Dataset) -> str:
    columns = wording.listed(map(dataset.label, dataset.hidden), most=MAX_LEVELS_LISTED)
    is_pooled = any(POOLED in own.values() for own in dataset.hidden.values())
    treated = (
        f"pools a predictor's as “{POOLED}”" if is_pooled else "keeps each apart, as “rare level 1” and so on"
    )
    return (
        f"A level that fewer than {MIN_CELL_COUNT} rows hold, or only one patient, is not named here. "
        f"The analysis {treated}, in {columns}."
    )


def _flow_table(dataset: Dataset, prefix: str) -> Table:
    steps = [(wording.capitalized(step), rows) for step, rows in dataset.flow]
    counts = np.bincount(dataset.y, minlength=len(dataset.classes))
    steps += [
        (f"   with outcome “{name}”", n) for name, n in zip(dataset.classes, counts.tolist(), strict=True)
    ]
    if dataset.clusters is not None:
        steps.append(("Independent clusters among them", len(np.unique(dataset.clusters))))
    frame = pd.DataFrame(steps, columns=["Step", "n"]).set_index("Step")
    return Table(f"{prefix}flow", "Participant flow.", frame)


def _roles_table(dataset: Dataset) -> Table:
    by_role = dataset.roles.groupby(["role", "type"], sort=False, observed=True, dropna=False)
    shown = pd.DataFrame(
        [
            (role, kind, len(group), _list_with_labels(dataset, group.index))
            for (role, kind), group in by_role
        ],
        columns=["Role", "Read as", "n", "Columns"],
    )
    return Table("columns", "The role of each column.", dataset.roles.rename_axis("column"), shown=shown)


def _list_with_labels(dataset: Dataset, names: Iterable[str]) -> str:
    """List columns with their labels, which ties each label to the name that options and findings use."""
    labels = {name: dataset.label(name) for name in names}
    if all(name == label for name, label in labels.items()):
        return ", ".join(labels)
    return "; ".join(name if name == label else f"{name}: {label}" for name, label in labels.items())


def _baseline_table(dataset: Dataset, prefix: str, left_out: Mapping[str, int]) -> Table:
    columns = {f"All (n = {len(dataset.y):,})": np.ones(len(dataset.y), dtype=bool)}
    for position, name in enumerate(dataset.classes):
        members = dataset.y == position
        if members.sum() >= MIN_CELL_COUNT:  # or the column would describe a patient
            columns[f"{name} (n = {members.sum():,})"] = members
    rows = [
        (dataset.label(name), *row)
        for name, values in dataset.X.items()
        for row in _baseline_rows(
            values,
            list(columns.values()),
            dataset.patients,
            dataset.hidden.get(str(name), {}).values(),
            left_out.get(str(name), int(values.isna().sum())),
        )
    ]
    frame = pd.DataFrame(rows, columns=["Predictor", "", *columns, "Missing"], dtype=object)
    note = "Numbers are median (first to third quartile); levels are n (% of the rows with a value)."
    if frame.eq(wording.UNAVAILABLE).any(axis=None):
        note += f" Fewer than {MIN_SUMMARISED} values are not summarised."
    if any(left_out.values()):
        note += " Missing counts the rows that were left out for lack of that value."
    return Table(f"{prefix}baseline", "Predictors by outcome.", frame.set_index(["Predictor", ""]), note=note)


def _baseline_rows(
    values: pd.Series,
    subsets: Sequence[np.ndarray],
    patients: np.ndarray | None,
    hidden: Iterable[str],
    missing: int | None,
) -> Iterator[tuple[Any, ...]]:
    """Yield a predictor's rows of the baseline table: its level, a cell for each subset, and `missing`."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = values.to_numpy()
        present = numbers[~np.isnan(numbers)]
        if not np.isin(present, (0, 1)).all():
            is_whole = bool((present == present.round()).all())
            cells = (
                _format_quartiles(np.where(rows, numbers, np.nan), patients, is_whole) for rows in subsets
            )
            yield "", *cells, missing
            return
        values = values.astype("Int8").astype("category")
    codes, levels = values.cat.codes.to_numpy(), list(map(str, values.cat.categories))
    counts = np.array([np.bincount(codes[subset] + 1, minlength=len(levels) + 1)[1:] for subset in subsets])
    totals = counts.sum(axis=1)
    is_shown = ((counts[0] >= MIN_CELL_COUNT) & ~np.isin(levels, list(hidden))) | is_yes_or_no(levels)
    commonest = np.argsort(-counts[0], kind="stable")
    listed = sorted(commonest[is_shown[commonest]][:MAX_LEVELS_LISTED])
    others = np.setdiff1d(np.flatnonzero(counts[0]), listed)
    for level in listed[1:] if len(listed) == len(levels) == 2 else listed:
        yield levels[level], *map(wording.count_and_share, counts[:, level], totals, strict=True), missing
        missing = None
    if len(others):
        shares = map(wording.count_and_share, counts[:, others].sum(axis=1), totals, strict=True)
        yield wording.counted(len(others), "other level"), *shares, missing


def _format_quartiles(numbers: np.ndarray, patients: np.ndarray | None, is_whole: bool) -> str:
    if not len(present := numbers[~np.isnan(numbers)]):
        return wording.UNAVAILABLE
    quartiles = published_centiles(np.quantile(present, [0.5, 0.25, 0.75]), numbers, patients)
    if np.isnan(quartiles).any():
        return wording.UNAVAILABLE
    is_rough = len(present) < MIN_FOR_THREE_DIGITS
    median, low, high = (_format_quartile(quartile, is_whole, is_rough) for quartile in quartiles)
    return f"{median} ({low} to {high})"


def _format_quartile(value: float, is_whole: bool, is_rough: bool) -> str:
    """Format a quartile without a digit that was rounded off, or a comma in what may be a year."""
    figures = 2 if is_rough and value == float(f"{value:.2g}") else 3
    text = wording.count(value) if is_whole and value.is_integer() else wording.significant(value, figures)
    return text.replace(",", "") if abs(value) < 10_000 else text


def rows_and_events(dataset: Dataset) -> str:
    """Count the rows and events of a binary outcome, to follow a verb such as "included"."""
    n_rows = len(dataset.y)
    return f"{n_rows:,} rows, of which {wording.count_and_share(dataset.y.sum(), n_rows)} had the event"


def count_missing(dataset: Dataset, predictors: Iterable[str]) -> dict[str, int]:
    """Count the missing values of each predictor that has any, the most first."""
    missing = dataset.X.filter(list(predictors)).isna().sum()
    return dict(missing[missing > 0].sort_values(ascending=False, kind="stable"))


def describe_participants(dataset: Dataset, predictors: Iterable[str], subject: str) -> Iterator[str]:
    """Yield a paper's sentences on the rows included and left out, and on their missing values."""
    yield f"{subject} included {rows_and_events(dataset)}."
    for step, n_dropped in dataset.flow[1:-1]:
        yield f"We left out another {n_dropped:,} ({step.partition(': ')[2]})."
    if not (missing := count_missing(dataset, predictors)):
        yield "No predictor had missing values."
        return
    n_rows, n_incomplete = len(dataset.y), dataset.X[list(missing)].isna().any(axis=1).sum()
    shares = [f"{dataset.label(name)} ({wording.percent(n / n_rows)})" for name, n in missing.items()]
    which = ", most often" if len(shares) > MAX_INCOMPLETE_NAMED else ":"
    yield (
        f"At least one predictor was missing in {wording.count_and_share(n_incomplete, n_rows)}{which} "
        f"{wording.listed(shares[:MAX_INCOMPLETE_NAMED])}."
    )


def describe_exclusions(plan: Design) -> list[str]:
    """Return the sentences on the rows or splits that a design left out, which are its lesser findings."""
    return [finding.message for finding in plan.findings if finding.severity != Severity.CRITICAL]


def imputation_methods(impute: str, n_imputations: int, citations: Citations) -> str:
    """Describe the imputation for a model that is refitted in every training set."""
    if impute == "mean":
        return "Missing values were replaced by the mean or the commonest level of the training rows."
    if impute == "regression":
        return f"Missing values were imputed {by_rule(citations)}."
    return (
        f"In each training set, missing values were imputed {by_chains(n_imputations, citations)}, and the "
        f"coefficients were averaged {citations.cite('rubin')}. To predict, they were imputed "
        f"{by_rule(citations)}."
    )


def by_rule(citations: Citations) -> str:
    """Describe regression imputation, to follow "imputed"."""
    return (
        f"from up to {MAX_TERMS} related terms of the other predictors, without the outcome "
        f"{citations.cite('sisk')}, by ridge regression for numbers and linear discriminant analysis for "
        "categories, both fitted to the training rows alone"
    )


def by_chains(n_imputations: int, citations: Citations) -> str:
    """Describe multiple imputation by chained equations, to follow "imputed"."""
    return (
        f"{n_imputations} times by chained equations {citations.cite('van_buuren')} from the other "
        f"predictors and the outcome, assuming them missing at random ({CYCLES} cycles of predictive mean "
        f"matching with {DONORS} donors from a bootstrap sample; categories one level at a time)"
    )


def new_cases_section(scored: pd.DataFrame | None) -> Section:
    """Say how many new cases were scored, and why any were not."""
    if scored is None:
        return Section("New cases", [])
    reasons = scored["not_scored"]
    text = f"Scored {(reasons == '').sum():,} of {wording.counted(len(reasons), 'case')}; see new_cases.csv."
    if unscored := "; ".join(f"{why}, {n:,}" for why, n in reasons[reasons != ""].value_counts().items()):
        text += f" Not scored: {unscored}."
    if "imputed" in scored and (n_imputed := scored["imputed"].sum()):
        text += f" In {n_imputed:,}, a missing value was imputed from the other predictors."
    if n_outside := scored["extrapolated"].sum():
        text += (
            f" In {n_outside:,} of those scored, a number lies outside the range that the model learnt from."
        )
    return Section("New cases", [Paragraph(text)])
