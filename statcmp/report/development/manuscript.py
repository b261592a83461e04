"""The Methods and Results of a paper on a developed model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp import __version__
from statcmp.evaluation.designs.base import Cite
from statcmp.evaluation.designs.sites import MIN_SITE_ROWS, SMALLER_SITES, Sites
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.designs.temporal import Temporal
from statcmp.evaluation.development.result import Development
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.summary import METHODS
from statcmp.models.penalised import PenalisedLogisticRegression
from statcmp.report import single_model as shared
from statcmp.report.clinical import clinical_methods
from statcmp.report.data_section import (
    count_missing,
    describe_clusters,
    describe_exclusions,
    describe_participants,
    imputation_methods,
    weighting_methods,
)
from statcmp.report.development.effects import describe_contrast
from statcmp.report.development.performance import instability_text, r_squared, why_this_validation
from statcmp.report.development.sentences import (
    basis,
    describe_tuning,
    is_pooled,
    resamples,
    shrinkage,
    why_not_bootstrap,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Section, paragraphs
from statcmp.report.document.paper import see
from statcmp.report.document.vocabulary import Vocabulary

MAX_IMPORTANT_NAMED = 3  # predictors in a sentence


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
    words, names = Vocabulary(dataset), wording.listed(map(dataset.label, predictors), shared.MAX_NAMED)
    kind = "predictor" if study.selected is None else "candidate predictor"
    yield (
        f"We {'updated' if study.update else 'developed'} a model for the risk of {words.event}, from "
        f"{wording.counted(len(predictors), kind)}: {names}."
    )
    yield f"The model was {wording.without_folders(_describe_model(study))}."
    if count_missing(dataset, predictors) or count_missing(study.held_out.dataset, predictors):
        yield from _describe_imputation(study, citations)
    yield from weighting_methods(dataset, citations.cite)
    parameters = wording.counted(size.parameters, "candidate parameter")
    yield (
        f"With {parameters}, {wording.percent(dataset.y.mean())} events among the known outcomes and "
        f"{r_squared(study)}, Riley's criteria {citations.cite('riley')} call for at least "
        f"{size.needed.rows:,} {words.clusters} with {size.needed.events:,} events."
    )


def _describe_imputation(study: Development, citations: Citations) -> Iterator[str]:
    impute, inputs = study.settings["impute"], study.account.inputs
    if study.update or inputs == "raw" or (inputs == "unfilled" and impute == "mean"):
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
    if isinstance(estimator, PenalisedLogisticRegression) and not study.account.has_search:
        return estimator.describe()
    return study.account.prose


def _repeated(study: Development) -> str:
    """Name the steps that every resample repeated, as the start of a sentence."""
    has_run = {
        "imputation": count_missing(study.dataset, study.account.predictors) and not study.update,
        "selection": study.selected is not None,
        "tuning": study.model.chosen_.keys() - {"selected"},
    }
    steps = wording.listed(step for step, ran in has_run.items() if ran)
    return f"Model building, with its {steps}, was repeated" if steps else "The model was refitted"


def _describe_validation(study: Development, cite: Cite) -> Iterator[str]:
    plan, dataset = study.held_out.plan, study.dataset
    yield f"The final model was fitted to all {Vocabulary(dataset).units}."
    yield shared.measures_methods(cite)
    if isinstance(plan, SplitHalf):
        yield from _describe_internal_validation(study, plan, cite)
    elif isinstance(plan, Sites):
        yield from _describe_site_validation(study, plan, cite)
    else:
        yield from _describe_test_set(study, cite)
    yield from describe_clusters(dataset)
    yield from describe_exclusions(plan)


def _describe_internal_validation(study: Development, plan: SplitHalf, cite: Cite) -> Iterator[str]:
    folds = f"{plan.phrase}, stratified by outcome"
    if study.validation == "bootstrap":
        yield (
            f"{_repeated(study)} in each of {resamples(study)}, and the mean optimism was subtracted from "
            f"the apparent performance {cite('harrell')}. The widths of the confidence intervals (CI), the "
            f"curves and the performance at thresholds came from {folds}, which likewise repeated every "
            "step."
        )
    else:
        yield f"{_repeated(study)} in {folds}."
        if not study.trusts_bootstrap:
            yield f"The bootstrap was not used to correct for optimism, since {why_not_bootstrap(study)}."
    if plan.gives_verdicts:
        yield (
            "The variance of a score was the root mean square of one estimate from the spread between folds "
            f"and one from {plan.n_halvings} random halvings of the data, with {plan.n_half_folds}-fold "
            "cross-validation inside each half (statcmp's modification of Nadeau and Bengio's methods "
            f"{cite('nadeau')}). At a threshold it came from the folds, and was at least the binomial one. "
            "Calibration had a robust variance, doubled for the slope since the folds share training data."
        )


def _describe_site_validation(study: Development, plan: Sites, cite: Cite) -> Iterator[str]:
    yield (
        f"{_repeated(study)} without each of the {plan.n_folds} levels of {plan.column} in turn (internal-"
        f"external cross-validation {cite('debray')}). The sites' scores were pooled by random effects."
    )
    if SMALLER_SITES in plan.sites:
        yield f"Sites of fewer than {Vocabulary(study.dataset).count(MIN_SITE_ROWS)} counted as one."
    yield from plan.describe_variances(cite, study.held_out.predictions)


def _describe_test_set(study: Development, cite: Cite) -> Iterator[str]:
    plan = study.held_out.plan
    if isinstance(plan, Temporal):
        yield (
            f"{_repeated(study)} on the {len(plan.folds[0].train):,} earlier "
            f"{Vocabulary(study.dataset).units}, and that model was validated on {plan.phrase}, "
            f"{plan.chosen}."
        )
    else:
        yield f"The final model was validated, unchanged, on {plan.phrase}."
    if plan.gives_verdicts:
        yield shared.interval_methods(cite)


def _describe_further_analyses(study: Development, cite: Cite) -> Iterator[str]:
    yield from shared.threshold_methods(study)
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
        shared.describe_clinical_use(study),
    ]
    return Section("Results", paragraphs(parts))


def _describe_samples(study: Development) -> Iterator[str]:
    predictors, external = study.account.predictors, study.held_out.development is not None
    subject = "The development data" if external else "The analysis"
    yield from describe_participants(study.dataset, predictors, subject, see("baseline"))
    size, words = study.sample_size, Vocabulary(study.dataset)
    relation = "met" if size.units >= size.needed.rows else "fell short of"
    known = " whose outcome was known" if words.horizon else ""
    yield f"The {size.units:,} {words.clusters}{known} {relation} the minimum of {size.needed.rows:,}."
    if external:
        tested, table = study.held_out.dataset, see("external_baseline")
        yield from describe_participants(tested, predictors, "The external test set", table)
    if study.validation == "time":
        later = study.held_out.predictions.y
        events = wording.count_and_share(later.sum(), len(later))
        yield f"Of the {len(later):,} later {words.units}{known}, {events} had the event."


def _describe_final_model(study: Development) -> Iterator[str]:
    if study.is_regression and study.model.is_storable:
        yield f"The final model is given in full{see('odds_ratios', 'nomogram', 'equation')}."
    yield from describe_tuning(study)
    if study.importance is None:
        return
    label = study.dataset.label
    falls = study.importance["estimate"][study.importance["low"] > 0].head(MAX_IMPORTANT_NAMED).to_dict()
    if not falls:
        return
    listed = wording.listed(f"{label(name)} ({wording.fixed(fall)})" for name, fall in falls.items())
    yield f"Permuting a predictor lowered the held-out AUC most for {listed}{see('importance')}."
    if study.odds_ratios is not None:
        yield from _describe_odds_ratios(study, study.odds_ratios, list(falls))


def _describe_odds_ratios(study: Development, table: pd.DataFrame, names: list[str]) -> Iterator[str]:
    """Give the named predictors' odds ratios, with intervals only after plain maximum likelihood."""
    # After selection or a penalty, the range of the bootstrap models is no confidence interval.
    has_intervals = not shrinkage(study) and study.selected is None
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
        kind = "shrunken odds ratio" if shrinkage(study) else "odds ratio"
        yield f"In the final model, the {kind}{interval} was {wording.listed(ratios, len(ratios))}."


def _describe_performance(study: Development) -> Iterator[str]:
    apparent = study.performance["apparent"]
    yield (
        f"The apparent AUC was {wording.fixed(apparent['auc'])} and the apparent Brier score "
        f"{wording.fixed(apparent['brier'])}. {wording.capitalized(basis(study))}, "
        f"{shared.describe_estimates(study)}."
    )
    yield why_this_validation(study)
    yield from shared.describe_robustness(study)
    yield instability_text(study)
