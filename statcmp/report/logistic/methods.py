"""The logistic regression's methods, as a manuscript would give them."""

from collections.abc import Iterator

from statcmp import __version__
from statcmp.evaluation.logistic.result import LogisticAnalysis
from statcmp.models.logistic.estimator import REMOVAL_TESTS
from statcmp.report.data_section import describe_mice, describe_regression_imputation
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Paragraph, Section
from statcmp.report.logistic import equation, splines

MAX_NAMED = 20


def methods_section(analysis: LogisticAnalysis) -> Section:
    citations = Citations()
    parts = (_cases, _terms, _estimates, _performance)
    paragraphs = [Paragraph(" ".join(part(analysis, citations))) for part in parts]
    return Section("Methods", [*paragraphs, *citations.blocks()])


def _cases(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    cases, dataset = analysis.cases, analysis.dataset
    n_cases, n_rows = wording.count(cases.weights.sum()), len(set(dataset.rows)) + cases.n_dropped
    if analysis.is_imputed:
        n_incomplete = int(dataset.X.isna().any(axis=1).sum())
        yield (
            f"We analysed all {n_cases} cases, of which {wording.count_and_share(n_incomplete, n_rows)} "
            f"lacked at least one predictor ({_gaps(analysis)})."
        )
        yield f"Missing values were imputed {describe_mice(analysis.n_pooled, citations)}."
    elif cases.n_dropped:
        yield (
            f"Of {wording.counted(n_rows, 'row')} with an outcome, we left out "
            f"{wording.count_and_share(cases.n_dropped, n_rows)} that lacked at least one predictor "
            f"({_gaps(analysis)}), and analysed {n_cases} complete cases."
        )
    elif analysis.n_pooled:
        yield f"We analysed {n_cases} cases in each of {analysis.n_pooled} imputed versions of the data."
    else:
        yield f"We analysed {n_cases} cases, none of which lacked a predictor."
    if n_unknown := dict(dataset.flow).get("Left out: no outcome"):
        yield f"We had first left out {wording.counted(n_unknown, 'row')} without an outcome."


def _gaps(analysis: LogisticAnalysis) -> str:
    by_count = sorted(analysis.cases.missing.items(), key=lambda gap: -gap[1])
    return wording.listed(f"{analysis.label(name)} in {count:,}" for name, count in by_count if count)


def _terms(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    dataset, model = analysis.dataset, analysis.model
    design, outcome = model.solution_.design, dataset.label(dataset.target)
    names = [analysis.label(name) for name in design.formula.names]
    predictors, interactions = names[: dataset.X.shape[1]], names[dataset.X.shape[1] :]
    if dataset.is_binary:
        subject = f"the odds of {outcome} “{dataset.classes[1]}” by logistic regression"
    else:
        subject = f"{outcome}, against “{dataset.classes[0]}”, by multinomial logistic regression"
    yield f"We modelled {subject} on {wording.listed(predictors, MAX_NAMED) or 'a constant alone'}."
    if interactions:
        kind = "interaction" if len(interactions) == 1 else "interactions"
        yield f"We added the {kind} {wording.listed(interactions, MAX_NAMED)}."
    if model.knots_:
        yield (
            f"For {wording.listed(map(analysis.label, model.knots_), MAX_NAMED)} we used restricted cubic "
            f"splines with {model.n_knots} knots at Harrell's centiles {citations.cite('harrell_rms')}."
        )
        if analysis.basis != "none":
            yield f"Their non-linear terms were tested together by the {splines.test_name(analysis)} test."
    if model.selection != "enter":
        kept = f", always keeping {wording.listed(map(analysis.label, model.keep))}" if model.keep else ""
        yield (
            f"Terms were chosen by {model.selection} stepwise selection{kept}: they entered at "
            f"p < {model.p_enter:g} by the score test, and left at p > {model.p_remove:g} by the "
            f"{REMOVAL_TESTS[model.removal]} test."
        )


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
        yield f"Rows with the same {column} formed {dependence.n_groups:,} clusters."
        if not analysis.model.separated_:
            yield (
                f"Variances are sandwich estimates {citations.cite('liang')} with the CR2 correction for few "
                f"clusters, and tests have Satterthwaite's degrees of freedom {citations.cite('bell')}."
            )
        elif analysis.basis != "none":
            yield "The rows of a cluster were taken as perfectly correlated, which is cautious."
    if dependence.copies is not None:
        yield f"Variances were widened for the {dataset.n_copies:,} rows that are copies of others."
    elif dataset.n_copies and not analysis.is_clustered:
        yield f"Rows that are copies of others ({dataset.n_copies:,}) were counted as separate cases."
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
