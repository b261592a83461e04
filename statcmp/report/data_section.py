"""What every report says about its data: the file, rows, columns, missing values and new cases."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Censoring, Dataset
from statcmp.data.imputation.chained import CYCLES, DONORS
from statcmp.data.imputation.rule import MAX_TERMS
from statcmp.data.names import MIN_CELL_COUNT
from statcmp.data.privacy import POOLED
from statcmp.data.provenance import DATAFRAME
from statcmp.evaluation.baseline import MAX_LEVELS_LISTED, summarise_baseline
from statcmp.evaluation.designs.base import Cite, Design
from statcmp.findings import Finding, Severity
from statcmp.report.baseline import baseline_table
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Citations, Findings, Paragraph, Section, Table
from statcmp.report.document.vocabulary import Vocabulary

MAX_INCOMPLETE_NAMED = 3  # predictors, in the sentence on missing values


def subtitle(dataset: Dataset) -> str:
    """Name the data, their size and the event, for the line below a report's title."""
    words, y = Vocabulary(dataset), dataset.cohort.y
    if dataset.is_binary:
        events = f"{y.sum():,}" if words.horizon else wording.count_and_share(y.sum(), len(y))
        outcome = f"{words.event} in {events}"
    else:
        outcome = f"{dataset.label(dataset.target)}, {len(dataset.classes)} classes"
    predictors = [wording.counted(dataset.X.shape[1], "predictor")] if dataset.X.shape[1] else []
    return subtitle_of(dataset, ", ".join([words.count(len(y)), *predictors]), outcome)


def subtitle_of(dataset: Dataset, size: str, outcome: str) -> str:
    file = "" if dataset.source.name == DATAFRAME else f"{dataset.source.name} · "
    return f"{file}{size} · outcome {outcome}"


def findings_block(findings: Sequence[Finding], *severities: Severity) -> list[Block]:
    """Return a block of the findings of these severities, in a list that is empty if there are none."""
    chosen = [finding for severity in severities for finding in findings if finding.severity == severity]
    return [Findings(chosen)] if chosen else []


def data_results(dataset: Dataset) -> dict[str, Any]:
    """Describe a data set for the "data" entry of results.json."""
    weighting, censoring = dataset.weighting, dataset.weighting.censoring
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
        "sample_weight": weighting.column,
        "prevalence": weighting.prevalence,
        "followup": censoring and censoring.column,
        "horizon": censoring and censoring.horizon,
        "censored": censoring and int(censoring.is_censored.sum()),
    }


def data_section(
    dataset: Dataset,
    findings: Sequence[Finding],
    *,
    title: str = "Data",
    prefix: str = "",
    baseline: Sequence[Table] | None = None,
) -> Section:
    """Describe how the file was read, the participant flow, the baseline table and the columns' roles.

    `prefix` goes before the tables' file names. It marks a second data set with the first one's columns,
    whose roles are not repeated. `baseline` replaces the table of the predictors by outcome.
    """
    blocks: list[Block] = [Paragraph(" ".join(dataset.source.notes))] if dataset.source.notes else []
    if dataset.hidden:
        blocks.append(Paragraph(_describe_hidden_levels(dataset)))
    blocks += findings_block(findings, Severity.NOTE)
    blocks.append(_flow_table(dataset, prefix))
    if censoring := dataset.weighting.censoring:
        blocks.append(_followup_table(dataset, censoring, prefix))
    blocks += baseline_blocks(dataset, prefix) if baseline is None else baseline
    if not prefix:
        blocks.append(_roles_table(dataset))
    return Section(title, blocks)


def _outcome_groups(dataset: Dataset) -> pd.Categorical:
    """Group the cohort by outcome, with any patients who were censored before the horizon apart."""
    codes, names = dataset.cohort.y, Vocabulary(dataset).classes
    if (censoring := dataset.weighting.censoring) and censoring.is_censored.any():
        codes, names = np.where(censoring.is_censored, 2, codes), [*names, "Censored"]
    return pd.Categorical.from_codes(codes, pd.Index(names))


def baseline_blocks(dataset: Dataset, prefix: str = "") -> list[Table]:
    """Return Table 1 by outcome, in a list that is empty if there is no predictor."""
    cohort, words = dataset.cohort, Vocabulary(dataset)
    groups = _outcome_groups(dataset)
    baseline = summarise_baseline(cohort.X, groups, patients=cohort.patients, hidden=cohort.hidden)
    by = f"outcome at {words.horizon}" if words.horizon else dataset.label(dataset.target)
    caption = f"Characteristics by {by}{'' if dataset.weights is None else ', unweighted'}."
    return (
        [baseline_table(baseline, dataset.label, caption, name=f"{prefix}baseline")] if len(baseline) else []
    )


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
    treated = f"pooled as “{POOLED}”" if is_pooled else "kept apart, as “rare level 1” and so on"
    return (
        f"A level that fewer than {MIN_CELL_COUNT} rows hold, or only one patient, is not named here. "
        f"In {columns}, such levels are {treated}."
    )


def _flow_table(dataset: Dataset, prefix: str) -> Table:
    cohort = dataset.cohort
    steps = [(wording.capitalized(step), rows) for step, rows in cohort.flow]
    steps += [(f"   {name}", n) for name, n in _outcome_groups(dataset).value_counts().items()]
    if cohort.clusters is not None:
        steps.append(("Independent clusters among them", len(np.unique(cohort.clusters))))
    frame = pd.DataFrame(steps, columns=["Step", "n"]).set_index("Step")
    return Table(f"{prefix}flow", "Participant flow.", frame)


def _followup_table(dataset: Dataset, censoring: Censoring, prefix: str) -> Table:
    counts = censoring.counts
    shown = counts if counts["competing"].any() else counts.drop(columns="competing")
    shown = shown.rename(index="{:,.6g}".format, columns=lambda name: name.replace("_", " ").capitalize())
    shown = shown.rename_axis(dataset.label(censoring.column))
    caption = "Numbers still at risk at each time, and how follow-up had ended by then."
    return Table(f"{prefix}followup", caption, counts, shown=shown)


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


def count_missing(dataset: Dataset, predictors: Iterable[str]) -> dict[str, int]:
    """Count the missing values of each predictor that has any, the most first."""
    missing = dataset.X.filter(list(predictors)).isna().sum()
    return dict(missing[missing > 0].sort_values(ascending=False, kind="stable"))


def describe_participants(
    dataset: Dataset, predictors: Iterable[str], subject: str, citation: str = ""
) -> Iterator[str]:
    """Yield a paper's sentences on who was included and left out, and on their missing values."""
    cohort = dataset.cohort
    yield f"{subject} included {Vocabulary(dataset).sample_and_events}{citation}."
    yield from describe_losses(dataset)
    if not (missing := count_missing(cohort, predictors)):
        yield f"No predictor had missing values{' in those included' if cohort.flow[1:-1] else ''}."
        return
    n_rows, n_incomplete = len(cohort.y), cohort.X[list(missing)].isna().any(axis=1).sum()
    shares = [f"{dataset.label(name)} ({wording.percent(n / n_rows)})" for name, n in missing.items()]
    which = ", most often" if len(shares) > MAX_INCOMPLETE_NAMED else ":"
    yield (
        f"At least one predictor was missing in {wording.count_and_share(n_incomplete, n_rows)}{which} "
        f"{wording.listed(shares[:MAX_INCOMPLETE_NAMED])}."
    )


def describe_losses(dataset: Dataset) -> Iterator[str]:
    """Yield sentences on those who were censored before any horizon, and on those who were left out."""
    if censoring := dataset.weighting.censoring:
        n_at_risk, n_competing = censoring.counts[["at_risk", "competing"]].iloc[-1]
        competing = f", {n_competing:,} had had a competing event" if n_competing else ""
        risk = "" if dataset.weighting.prevalence else f"; the estimated risk was {dataset.prevalence:.1%}"
        yield (
            f"By then, {censoring.is_censored.sum():,} had been censored{competing} and {n_at_risk:,} were "
            f"still at risk{risk}."
        )
    for step, n_dropped in dataset.cohort.flow[1:-1]:
        yield f"We left out another {n_dropped:,} ({step.partition(': ')[2]})."


def weighting_methods(dataset: Dataset, cite: Cite) -> Iterator[str]:
    """Yield the Methods' sentences on the weights for censoring, sampling and prevalence."""
    weighting, words = dataset.weighting, Vocabulary(dataset)
    if (censoring := weighting.censoring) and censoring.is_censored.any():
        within = " within each site or period" if censoring.strata.any() else ""
        yield (
            f"Each {words.unit} whose outcome at {words.horizon} was known was weighted by the inverse of "
            f"the Kaplan-Meier probability of remaining uncensored{within} {cite('gerds')}, which assumes "
            "that censoring was unrelated to risk."
        )
    if censoring and censoring.counts["competing"].any():
        yield "A competing event counted as no event, so a risk is a cumulative incidence."
    if weighting.column:
        yield (
            f"{words.units.capitalize()} were weighted by {dataset.label(weighting.column)}, as sampling "
            "weights. No allowance was made for survey strata."
        )
    if weighting.prevalence:
        yield f"Cases and controls were weighted to a prevalence of {100 * weighting.prevalence:.3g}%."
    if dataset.weights is not None:
        yield "Every fit, measure and interval used the weights, which were taken as known."


def describe_clusters(dataset: Dataset) -> Iterator[str]:
    if dataset.clusters is not None:
        kind = (
            f"Records of the same {dataset.label(dataset.groups)}" if dataset.groups else "Identical records"
        )
        yield f"{kind} were kept together in every resample, split and interval."


def describe_exclusions(plan: Design) -> list[str]:
    """Return the messages of the design's non-critical findings, which describe excluded rows or splits."""
    return [finding.message for finding in plan.findings if finding.severity != Severity.CRITICAL]


def imputation_methods(impute: str, n_imputations: int, citations: Citations) -> str:
    """Describe the imputation for a model that is refitted in every training set."""
    if impute == "mean":
        return "Missing values were replaced by the mean or the commonest level of the training data."
    if impute == "regression":
        return f"Missing values were imputed {describe_regression_imputation(citations)}."
    return (
        f"In each training set, missing values were imputed {describe_mice(n_imputations, citations)}, and "
        f"the coefficients were averaged {citations.cite('rubin')}. To predict, they were imputed "
        f"{describe_regression_imputation(citations)}."
    )


def describe_regression_imputation(citations: Citations) -> str:
    """Describe regression imputation, to follow "imputed"."""
    return (
        f"from up to {MAX_TERMS} related terms of the other predictors, without the outcome "
        f"{citations.cite('sisk')}, by ridge regression for numbers and linear discriminant analysis for "
        "categories, both fitted to the training data alone"
    )


def describe_mice(n_imputations: int, citations: Citations) -> str:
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
