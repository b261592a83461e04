"""The logistic regression's methods, as a manuscript would give them."""

from collections.abc import Iterator
from itertools import chain

from statcmp import __version__
from statcmp.evaluation.logistic.matched import MatchedAnalysis
from statcmp.evaluation.logistic.result import Associations, LogisticAnalysis
from statcmp.models.logistic.estimator import REMOVAL_TESTS
from statcmp.report.data_section import describe_mice, describe_regression_imputation
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Section
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.logistic import equation, splines

MAX_NAMED = 20


def methods_section(analysis: LogisticAnalysis | MatchedAnalysis) -> Section:
    citations = Citations()
    model = chain(_terms(analysis, citations), _missing_values(analysis, citations))
    if isinstance(analysis, MatchedAnalysis):
        return citations.methods_section(model, _conditional_estimates(analysis, citations))
    model = chain(model, _selection(analysis))
    return citations.methods_section(
        model, _estimates(analysis, citations), _performance(analysis, citations)
    )


def _missing_values(analysis: Associations, citations: Citations) -> Iterator[str]:
    if analysis.dataset.X.isna().any(axis=None):
        yield f"Missing values were imputed {describe_mice(analysis.n_pooled, citations)}."
        if isinstance(analysis, LogisticAnalysis) and analysis.complete_fit is not None:
            yield "The model was also fitted to the complete cases."
    elif analysis.cases.n_dropped:
        yield f"{Vocabulary(analysis.dataset).units.capitalize()} with a missing predictor were left out."
    elif analysis.n_pooled:
        yield f"The data held {analysis.n_pooled} imputed versions."


def _terms(analysis: Associations, citations: Citations) -> Iterator[str]:
    dataset, design = analysis.dataset, analysis.solution.design
    names = [analysis.label(name) for name in design.formula.names]
    predictors, interactions = names[: dataset.X.shape[1]], names[dataset.X.shape[1] :]
    if dataset.is_binary:
        kind = "logistic" if analysis.cases.matched is None else "conditional logistic"
        subject = f"the odds of {Vocabulary(dataset).event} by {kind} regression"
    else:
        subject = (
            f"{dataset.label(dataset.target)}, against “{dataset.classes[0]}”, by multinomial logistic "
            "regression"
        )
    yield f"We modelled {subject} on {wording.listed(predictors, MAX_NAMED) or 'a constant alone'}."
    if len(names) > 1:
        yield (
            "Crude odds ratios came from each predictor alone, and adjusted ones from one model of all terms."
        )
    if interactions:
        kind = "interaction" if len(interactions) == 1 else "interactions"
        yield f"We added the {kind} {wording.listed(interactions, MAX_NAMED)}."
    if len(analysis.joint_tests):
        yield (
            "A predictor in an interaction was tested jointly with it, and its odds ratio is given at each "
            "level, or at the quartiles, of the other."
        )
    if curved := [names[source] for source in design.spline_knots]:
        yield (
            f"For {wording.listed(curved, MAX_NAMED)} we used restricted cubic splines with "
            f"{design.formula.n_knots} knots at Harrell's centiles {citations.cite('harrell_rms')}."
        )
        if analysis.basis != "none":
            yield f"Their non-linear terms were tested together by the {splines.test_name(analysis)} test."


def _selection(analysis: LogisticAnalysis) -> Iterator[str]:
    if (model := analysis.model).selection != "enter":
        kept = f", always keeping {wording.listed(map(analysis.label, model.keep))}" if model.keep else ""
        yield (
            f"Terms were chosen by {model.selection} stepwise selection{kept}: they entered at "
            f"p < {model.p_enter:g} by the score test, and left at p > {model.p_remove:g} by the "
            f"{REMOVAL_TESTS[model.removal]} test."
        )


def _conditional_estimates(analysis: MatchedAnalysis, citations: Citations) -> Iterator[str]:
    yield (
        f"Estimates, crude ones too, maximise the exact likelihood conditional on the sets of "
        f"{analysis.dataset.label(analysis.matched)} {citations.cite('breslow')}. Odds ratios have 95% Wald "
        "intervals. P-values are two-sided and not adjusted for their number."
    )
    yield f"The analysis used statcmp {__version__}, with the fits by statsmodels."


def _estimates(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    model = analysis.model
    reason = "Because of separation, estimates" if model.separated_ else "Estimates"
    if model.method_ == "firth":
        yield f"{reason} are by Firth's penalised likelihood {citations.cite('firth', 'heinze')}."
    elif model.method_ == "ridge":
        yield f"{reason} have a ridge penalty: a standard normal prior on the standardised slopes."
    else:
        yield "Estimates are by maximum likelihood (iteratively reweighted least squares)."
    if analysis.basis != "none":
        yield f"Odds ratios have 95% {equation.interval_name(analysis)} intervals."
    if analysis.n_pooled:
        yield (
            f"Estimates and tests were pooled over the {analysis.n_pooled} imputations by Rubin's rules "
            f"{citations.cite('rubin')}, with Barnard and Rubin's degrees of freedom "
            f"{citations.cite('barnard')}. Several coefficients were tested together by the D1 statistic, "
            f"with Reiter's degrees of freedom {citations.cite('reiter')} where those are defined."
        )
    yield from _dependence(analysis, citations)
    yield "P-values are two-sided and not adjusted for their number."


def _dependence(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    dataset, dependence = analysis.dataset, analysis.cases.dependence
    if analysis.is_clustered:
        column = dataset.label(str(dataset.groups))
        yield f"Records with the same {column} formed {dependence.n_groups:,} clusters."
        if not analysis.model.separated_:
            yield (
                f"Variances are sandwich estimates {citations.cite('liang')} with the CR2 correction for few "
                f"clusters, and tests have Satterthwaite's degrees of freedom {citations.cite('bell')}."
            )
        elif analysis.basis != "none":
            yield "The records of a cluster were taken as perfectly correlated, which is cautious."
    if dependence.copies is not None:
        yield f"Variances were widened for the {dataset.n_copies:,} records that are copies of others."
    elif dataset.n_copies and not analysis.is_clustered:
        yield f"Records that are copies of others ({dataset.n_copies:,}) were counted as separate patients."
    if analysis.is_adjusted and analysis.basis in ("profile", "penalised"):
        yield f"Profile statistics were divided by their design effects {citations.cite('rao')}."


def _performance(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    folds = analysis.cross_validation
    if analysis.hosmer_lemeshow is not None and not analysis.is_adjusted:
        yield f"Fit was checked by the Hosmer–Lemeshow test {citations.cite('hosmer')}."
    if folds is not None:
        repeated = "" if analysis.model.selection == "enter" else ", repeating the selection in each fold"
        design = f"{folds.n_repeats} × {folds.n_folds}-fold"
        yield f"Performance was estimated by stratified {design} cross-validation{repeated}."
        if analysis.dataset.clusters is not None:
            yield "No fold split a cluster or parted copies."
    if analysis.is_imputed:
        rule = describe_regression_imputation(citations)
        yield f"To compute risks, missing values were instead imputed once, {rule}."
    elif analysis.n_pooled:
        yield "Fit and performance are those in the first imputed version."
    by_statsmodels = "" if analysis.model.results_ is None else ", with the final fit by statsmodels"
    yield f"The analysis used statcmp {__version__}{by_statsmodels}."
