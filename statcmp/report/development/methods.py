"""The Methods of a paper, which say exactly what ran, and the TRIPOD+AI checklist."""

from collections.abc import Iterator

import pandas as pd

from statcmp import __version__
from statcmp.evaluation.designs.base import Cite
from statcmp.evaluation.designs.sites import MIN_SITE_ROWS, SMALLER_SITES, Sites
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.designs.temporal import Temporal
from statcmp.evaluation.development.result import Development
from statcmp.findings import Severity
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.summary import METHODS
from statcmp.report.clinical import clinical_methods
from statcmp.report.data_section import imputation_methods
from statcmp.report.development.performance import r_squared
from statcmp.report.development.sentences import (
    MAX_NAMED,
    against_bootstrap,
    cases,
    gaps,
    is_pooled,
    paragraphs,
    resamples,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import WORKS, Citations, Section, Table

WHOLE_PROCEDURE = "Every step of model building, including any imputation, selection and tuning, was repeated"


def methods_section(study: Development) -> Section:
    citations = Citations()
    cite = citations.cite
    parts = [_building(study, citations), _validating(study, cite), _describing(study, cite)]
    return Section("Methods", [*paragraphs(parts), *citations.blocks()])


def _building(study: Development, citations: Citations) -> Iterator[str]:
    dataset, predictors, size = study.dataset, study.account.predictors, study.sample_size
    yield (
        f"We developed a model for the risk that {dataset.label(dataset.target)} was “{dataset.classes[1]}”, "
        f"from {wording.counted(len(predictors), 'candidate predictor')}: "
        f"{wording.listed(map(dataset.label, predictors), MAX_NAMED)}."
    )
    yield f"The model was {wording.without_folders(_model(study))}."
    if any(len(gaps(study, own)) for own in (dataset, study.held_out.dataset)):
        yield from _imputing(study, citations)
    parameters = wording.counted(size.parameters, "candidate parameter")
    yield (
        f"With {parameters}, a prevalence of {wording.percent(dataset.y.mean())} and {r_squared(study)}, "
        f"Riley's criteria {citations.cite('riley')} call for at least {size.needed.rows:,} {cases(study)} "
        f"with {size.needed.events:,} events."
    )


def _imputing(study: Development, citations: Citations) -> Iterator[str]:
    impute, inputs = study.settings["impute"], study.account.inputs
    if inputs == "raw" or (inputs == "unfilled" and impute == "mean"):
        yield "Missing values were left to the model's own handling."
        return
    yield imputation_methods(impute, study.settings["n_imputations"], citations)
    if is_pooled(study) and study.selected is not None:
        yield "A term was kept if at least half of the imputations selected it."


def _model(study: Development) -> str:
    """A regression's account lists all its fallbacks, but a paper names the one that was used."""
    estimator = study.model.estimator_
    if isinstance(estimator, IRLSLogisticRegression) and not study.account.has_search:
        return f"{estimator.describe_terms()}, fitted by {METHODS[estimator.method_]}"
    return study.account.prose


def _validating(study: Development, cite: Cite) -> Iterator[str]:
    plan, dataset = study.held_out.plan, study.dataset
    yield (
        "The final model was fitted to all rows. We assessed discrimination by the area under the ROC curve "
        "(AUC), overall accuracy by the Brier score, calibration by its slope and intercept "
        f"{cite('cox')} and a smoothed curve, and clinical usefulness by net benefit {cite('vickers')}."
    )
    if isinstance(plan, SplitHalf):
        yield from _internally(study, plan, cite)
    elif isinstance(plan, Sites):
        yield from _by_site(study, plan, cite)
    else:
        yield from _on_test_set(study, cite)
    if dataset.clusters is not None:
        related = f"Rows of the same {dataset.label(dataset.groups)}" if dataset.groups else "Identical rows"
        yield f"{related} were kept together in every resample, split and interval."
    yield from (finding.message for finding in plan.findings if finding.severity != Severity.CRITICAL)


def _internally(study: Development, plan: SplitHalf, cite: Cite) -> Iterator[str]:
    folds = f"{plan.phrase}, stratified by outcome"
    if study.validation == "bootstrap":
        yield (
            f"{WHOLE_PROCEDURE} in each of {resamples(study)}, and the mean optimism was subtracted from the "
            f"apparent performance {cite('harrell')}. The widths of the confidence intervals (CI), the "
            f"curves and the performance at thresholds came from {folds}, which likewise repeated every step."
        )
    else:
        yield f"{WHOLE_PROCEDURE} in {folds}."
        if not study.trusts_bootstrap:
            yield f"The bootstrap was not used to correct for optimism, since {against_bootstrap(study)}."
    if plan.gives_verdicts:
        yield (
            "The variance of a score was the root mean square of one estimate from the spread between folds "
            f"and one from {plan.n_halvings} random halvings of the data, with {plan.n_half_folds}-fold "
            "cross-validation inside each half (statcmp's modification of Nadeau and Bengio's methods "
            f"{cite('nadeau')}). At a threshold it came from the folds alone. Calibration "
            "had a robust variance that counted each row once, doubled for the slope since the folds share "
            "training rows."
        )


def _by_site(study: Development, plan: Sites, cite: Cite) -> Iterator[str]:
    yield (
        f"{WHOLE_PROCEDURE} without each of the {plan.n_folds} levels of {plan.column} in turn (internal-"
        f"external cross-validation {cite('debray')}). The sites' scores were pooled by random effects."
    )
    if SMALLER_SITES in plan.sites:
        yield f"Sites of fewer than {MIN_SITE_ROWS} rows counted as one."
    yield from plan.describe_variances(cite, study.held_out.predictions)


def _on_test_set(study: Development, cite: Cite) -> Iterator[str]:
    plan = study.held_out.plan
    if isinstance(plan, Temporal):
        yield (
            f"{WHOLE_PROCEDURE} on the {len(plan.folds[0].train):,} earlier rows, and that model was "
            f"validated on {plan.phrase}, {plan.chosen}."
        )
    else:
        yield f"The final model was validated, unchanged, on {plan.phrase}."
    if plan.gives_verdicts:
        yield (
            f"Intervals were DeLong's {cite('delong')} for the AUC and Wald's for calibration; the others "
            f"used bootstrap standard errors {cite('efron')}."
        )


def _describing(study: Development, cite: Cite) -> Iterator[str]:
    yield from clinical_methods(study.held_out)
    if study.importance is not None:
        yield (
            "A predictor's importance was the fall in held-out AUC when its values were permuted "
            f"{cite('breiman')}."
        )
    yield f"The stability of individual risks {cite('riley_collins')} was assessed in {resamples(study)}."
    yield f"Analyses were done with statcmp {__version__}."


def tripod_section(study: Development) -> Section:
    by_subgroup = "Thresholds and subgroups" if study.subgroups is not None else ""
    specification = "The model" if study.model.is_storable else ""
    rows = [
        ("1–6", "Aims, data sources, participants", "", "All"),
        ("7", "Data preparation", "Data; Methods", "What was done before the file was read"),
        ("8, 9", "Outcome and predictors", "Data", "Definitions, timing, blinding, choice of candidates"),
        ("10", "Sample size", "Stability and sample size", "How the size came about"),
        ("11", "Missing data", "Data; Methods", "Why values were missing"),
        ("12", "Model building, validation", "Methods", "Why this model, and any others tried"),
        ("13", "Class imbalance", "", "Any weighting or resampling; statcmp adds none"),
        ("14", "Fairness", by_subgroup, "Which subgroups matter"),
        ("15", "Output and thresholds", "Thresholds and subgroups", "The clinical case for a threshold"),
        ("16", "Development against test data", "Data", "Differences in setting and eligibility"),
        ("17–19", "Ethics, open science, patients' part", "Reproducing this report", "The rest"),
        ("20, 21", "Flow and characteristics", "Data; Results", "Exclusions before the file was made"),
        ("22", "The full model", specification, "Where others can get it"),
        ("23", "Performance with intervals", "Answer; Performance; Results", ""),
        ("24–27", "Updating, meaning, limits, use", "", "All"),
    ]
    frame = pd.DataFrame(rows, columns=["Items", "Subject", "In this report", "Only the author can tell"])
    note = f"A guide for filling in the checklist, not a statement of compliance. {WORKS['tripod']}"
    caption = "Where the items of TRIPOD+AI are answered."
    return Section("Reporting", [Table("tripod", caption, frame.set_index("Items"), note=note)])
