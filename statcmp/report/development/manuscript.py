"""The Methods and Results of a paper on a developed model, and its TRIPOD+AI checklist."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp import __version__
from statcmp.evaluation.clinical import BOUNDS, CHOSEN, INTERCEPT, SLOPE
from statcmp.evaluation.designs.base import Cite
from statcmp.evaluation.designs.sites import MIN_SITE_ROWS, SMALLER_SITES, Sites
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.designs.temporal import Temporal
from statcmp.evaluation.development.result import Development
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.summary import METHODS
from statcmp.report.clinical import clinical_methods
from statcmp.report.data_section import (
    count_missing,
    describe_exclusions,
    describe_participants,
    imputation_methods,
)
from statcmp.report.development.effects import describe_contrast
from statcmp.report.development.performance import instability_text, r_squared, why_this_validation
from statcmp.report.development.sentences import (
    MAX_NAMED,
    basis,
    cases,
    describe_tuning,
    is_pooled,
    resamples,
    validated,
    why_not_bootstrap,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import WORKS, Citations, Section, Table, paragraphs
from statcmp.stats.results import ROUNDING_NOISE

WHOLE_PROCEDURE = "Every step of model building, including any imputation, selection and tuning, was repeated"
MAX_IMPORTANT_NAMED = 3  # predictors in a sentence
RATES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}


def methods_section(study: Development) -> Section:
    citations = Citations()
    cite = citations.cite
    return citations.methods_section(
        _describe_development(study, citations),
        _describe_validation(study, cite),
        _describe_further_analyses(study, cite),
    )


def _describe_development(study: Development, citations: Citations) -> Iterator[str]:
    dataset, predictors, size = study.dataset, study.account.predictors, study.sample_size
    yield (
        f"We developed a model for the risk that {dataset.label(dataset.target)} was “{dataset.classes[1]}”, "
        f"from {wording.counted(len(predictors), 'candidate predictor')}: "
        f"{wording.listed(map(dataset.label, predictors), MAX_NAMED)}."
    )
    yield f"The model was {wording.without_folders(_describe_model(study))}."
    if count_missing(dataset, predictors) or count_missing(study.held_out.dataset, predictors):
        yield from _describe_imputation(study, citations)
    parameters = wording.counted(size.parameters, "candidate parameter")
    yield (
        f"With {parameters}, a prevalence of {wording.percent(dataset.y.mean())} and {r_squared(study)}, "
        f"Riley's criteria {citations.cite('riley')} call for at least {size.needed.rows:,} {cases(study)} "
        f"with {size.needed.events:,} events."
    )


def _describe_imputation(study: Development, citations: Citations) -> Iterator[str]:
    impute, inputs = study.settings["impute"], study.account.inputs
    if inputs == "raw" or (inputs == "unfilled" and impute == "mean"):
        yield "Missing values were left to the model's own handling."
        return
    yield imputation_methods(impute, study.settings["n_imputations"], citations)
    if is_pooled(study) and study.selected is not None:
        yield "A term was kept if at least half of the imputations selected it."


def _describe_model(study: Development) -> str:
    """Describe the final model. For a regression, name the estimation used, not every possible fallback."""
    estimator = study.model.estimator_
    if isinstance(estimator, IRLSLogisticRegression) and not study.account.has_search:
        return f"{estimator.describe_terms()}, fitted by {METHODS[estimator.method_]}"
    return study.account.prose


def _describe_validation(study: Development, cite: Cite) -> Iterator[str]:
    plan, dataset = study.held_out.plan, study.dataset
    yield (
        "The final model was fitted to all rows. We assessed discrimination by the area under the ROC curve "
        "(AUC), overall accuracy by the Brier score, calibration by its slope and intercept "
        f"{cite('cox')} and a smoothed curve, and clinical usefulness by net benefit {cite('vickers')}."
    )
    if isinstance(plan, SplitHalf):
        yield from _describe_internal_validation(study, plan, cite)
    elif isinstance(plan, Sites):
        yield from _describe_site_validation(study, plan, cite)
    else:
        yield from _describe_test_set(study, cite)
    if dataset.clusters is not None:
        related = f"Rows of the same {dataset.label(dataset.groups)}" if dataset.groups else "Identical rows"
        yield f"{related} were kept together in every resample, split and interval."
    yield from describe_exclusions(plan)


def _describe_internal_validation(study: Development, plan: SplitHalf, cite: Cite) -> Iterator[str]:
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
            yield f"The bootstrap was not used to correct for optimism, since {why_not_bootstrap(study)}."
    if plan.gives_verdicts:
        yield (
            "The variance of a score was the root mean square of one estimate from the spread between folds "
            f"and one from {plan.n_halvings} random halvings of the data, with {plan.n_half_folds}-fold "
            "cross-validation inside each half (statcmp's modification of Nadeau and Bengio's methods "
            f"{cite('nadeau')}). At a threshold it came from the folds alone. Calibration "
            "had a robust variance that counted each row once, doubled for the slope since the folds share "
            "training rows."
        )


def _describe_site_validation(study: Development, plan: Sites, cite: Cite) -> Iterator[str]:
    yield (
        f"{WHOLE_PROCEDURE} without each of the {plan.n_folds} levels of {plan.column} in turn (internal-"
        f"external cross-validation {cite('debray')}). The sites' scores were pooled by random effects."
    )
    if SMALLER_SITES in plan.sites:
        yield f"Sites of fewer than {MIN_SITE_ROWS} rows counted as one."
    yield from plan.describe_variances(cite, study.held_out.predictions)


def _describe_test_set(study: Development, cite: Cite) -> Iterator[str]:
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


def _describe_further_analyses(study: Development, cite: Cite) -> Iterator[str]:
    yield from clinical_methods(study.held_out)
    if study.importance is not None:
        yield (
            "A predictor's importance was the fall in held-out AUC when its values were permuted "
            f"{cite('breiman')}."
        )
    yield f"The stability of individual risks {cite('riley_collins')} was assessed in {resamples(study)}."
    yield f"Analyses were done with statcmp {__version__}."


def results_section(study: Development) -> Section:
    parts = [
        _describe_samples(study),
        _describe_final_model(study),
        _describe_performance(study),
        _describe_clinical_use(study),
    ]
    return Section("Results", paragraphs(parts))


def _describe_samples(study: Development) -> Iterator[str]:
    predictors, external = study.account.predictors, study.held_out.development is not None
    subject = "The development data" if external else "The analysis"
    yield from describe_participants(study.dataset, predictors, subject)
    size = study.sample_size
    relation = "met" if size.units >= size.needed.rows else "fell short of"
    yield f"The {size.units:,} {cases(study)} {relation} the minimum of {size.needed.rows:,}."
    if external:
        yield from describe_participants(study.held_out.dataset, predictors, "The external test set")
    if study.validation == "time":
        tested = study.held_out.predictions.y
        events = wording.count_and_share(tested.sum(), len(tested))
        yield f"Of the {len(tested):,} later rows, {events} had the event."


def _describe_final_model(study: Development) -> Iterator[str]:
    yield from describe_tuning(study)
    if study.importance is None:
        return
    label = study.dataset.label
    falls = study.importance["estimate"][study.importance["low"] > 0].head(MAX_IMPORTANT_NAMED).to_dict()
    if not falls:
        return
    listed = wording.listed(f"{label(name)} ({wording.fixed(fall)})" for name, fall in falls.items())
    yield f"Permuting a predictor lowered the held-out AUC most for {listed}."
    if study.odds_ratios is not None:
        yield from _describe_odds_ratios(study, study.odds_ratios, list(falls))


def _describe_odds_ratios(study: Development, table: pd.DataFrame, names: list[str]) -> Iterator[str]:
    """Give the named predictors' odds ratios, with intervals only after plain maximum likelihood."""
    # After selection or a penalty, the range of the bootstrap models is no confidence interval.
    method = getattr(study.model.estimator_, "method_", "")
    has_intervals = method == "maximum_likelihood" and study.selected is None
    if not has_intervals:
        table = table.assign(low=np.nan, high=np.nan)
    ratios = [
        f"{wording.with_interval(row['odds_ratio'], row['low'], row['high'], 2)} for "
        f"{study.dataset.label(name)} ({describe_contrast(row)})"
        for name in names
        for row in table[table.index == name].dropna(subset="odds_ratio").to_dict("records")
    ]
    if ratios:
        interval = " (95% bootstrap percentile interval)" if has_intervals else ""
        yield f"In the final model, the odds ratio{interval} was {wording.listed(ratios, len(ratios))}."


def _describe_performance(study: Development) -> Iterator[str]:
    apparent = study.performance["apparent"]
    yield (
        f"The apparent AUC was {wording.fixed(apparent['auc'])} and the apparent Brier score "
        f"{wording.fixed(apparent['brier'])}. {wording.capitalized(basis(study))}, the AUC was "
        f"{validated(study, 'auc', names_interval=True)}, the Brier score {validated(study, 'brier')}, the "
        f"calibration slope {validated(study, SLOPE)} and the calibration intercept "
        f"{validated(study, INTERCEPT)}."
    )
    yield why_this_validation(study)
    if study.held_out.sites is not None:
        low, high = study.held_out.sites[["low", "high"]].iloc[-1]
        yield f"The 95% prediction interval for the AUC at a new site was {wording.interval(low, high)}."
    yield instability_text(study)


def _describe_clinical_use(study: Development) -> Iterator[str]:
    if study.performance["low"]["auc"] > 0.5:  # or any gain in net benefit may be luck
        yield _describe_useful_range(study)
    if study.thresholds is None:
        return
    rule, threshold = _main_threshold(study.thresholds, study.instability.threshold)
    estimate, low, high = (study.thresholds.loc[rule].loc[threshold][bound] for bound in BOUNDS)
    texts = [
        f"{label} {wording.with_interval(estimate[name], low[name], high[name], 2)}"
        for name, label in RATES.items()
        if not np.isnan(estimate[name])
    ]
    if rule == CHOSEN:
        wanted = study.settings["sensitivity"]
        yield f"The final model's threshold for a sensitivity of {wanted:g} was {study.model.threshold:.3g}."
        yield f"Thresholds chosen in the same way gave, on held-out rows, {wording.listed(texts)}."
    else:
        yield f"A threshold of {threshold:g} gave, on held-out rows, {wording.listed(texts)}."
    yield from _describe_subgroups(study)


def _main_threshold(thresholds: pd.DataFrame, main: float) -> tuple[str, float]:
    """Return the rule and threshold to report: that for the wanted sensitivity, or the nearest to `main`."""
    keys = list(thresholds.index.droplevel("metric").unique())
    return min(keys, key=lambda key: (key[0] != CHOSEN, abs(key[1] - main)))


def _describe_useful_range(study: Development) -> str:
    """Give the longest run of thresholds at which the model beats both treating all and treating none."""
    curve = study.decision_curve
    is_useful = curve["held_out"] > curve["treat_all"].clip(lower=0) + ROUNDING_NOISE
    if not is_useful.any():
        return "At no threshold did the held-out net benefit exceed both treating all and treating none."
    runs = (~is_useful).cumsum()[is_useful]
    longest = runs.index[runs == runs.mode()[0]]
    return (
        "The held-out net benefit exceeded that of treating all and of treating none at thresholds from "
        f"{longest[0]:g} to {longest[-1]:g}, of those up to {curve.index[-1]:g} that were examined."
    )


def _describe_subgroups(study: Development) -> Iterator[str]:
    if study.subgroups is None:
        return
    for column, table in study.subgroups.xs("auc", level="metric").groupby("column", sort=False):
        rows = table[["level", "estimate", "low", "high"]].dropna(subset="estimate").to_numpy()
        if texts := [f"{wording.with_interval(*bounds)} for “{level}”" for level, *bounds in rows]:
            yield f"By {study.dataset.label(column)}, the held-out AUC was {wording.listed(texts)}."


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
