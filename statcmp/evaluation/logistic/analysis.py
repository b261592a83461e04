"""`analyse_logistic`: every table of SPSS's logistic regression, from one table of cases."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from statcmp.data.dataset import Dataset
from statcmp.data.names import find, listed, match, match_all
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.errors import InputError
from statcmp.evaluation.curves import record_from_probabilities
from statcmp.evaluation.logistic import model_tables
from statcmp.evaluation.logistic.cases import Cases, read_cases, reference_levels, tabulate_baseline
from statcmp.evaluation.logistic.caveats import caveats, pooled_findings
from statcmp.evaluation.logistic.classification import Classification, cross_validate
from statcmp.evaluation.logistic.coefficients import Inference, Labels
from statcmp.evaluation.logistic.matched import MatchedAnalysis, analyse_matched
from statcmp.evaluation.logistic.model_tables import ModelTables, SignificanceTables
from statcmp.evaluation.logistic.parameters import LogisticSettings
from statcmp.evaluation.logistic.pooled import PooledFits, check_poolable, count_versions, imputed_versions
from statcmp.evaluation.logistic.result import LogisticAnalysis, column_names
from statcmp.evaluation.new_cases import score_new_cases
from statcmp.evaluation.reportable import analysis
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation, made_alike
from statcmp.models.logistic.solution import MAX_COEFFICIENTS
from statcmp.models.splines import MIN_VALUES

type Data = pd.DataFrame | str | Path


@analysis("logistic", LogisticSettings)
def analyse_logistic(
    data: Data, *, settings: LogisticSettings, progress: bool = True
) -> LogisticAnalysis | MatchedAnalysis:
    """Fit a binary or multinomial logistic regression, and give the tables of SPSS's procedure.

    Incomplete rows are dropped, unless `impute` or `pool` is set. If the classes are separated, the fit
    is Firth's or, with more than two classes, a ridge. The whole procedure is also cross-validated.

    Parameters
    ----------
    data : DataFrame or path
        The table, with a row for each case, or for several if `weights` or `trials` counts them.
    progress : bool, default True
        Whether to show a progress bar during slow steps.

    Returns
    -------
    LogisticAnalysis or MatchedAnalysis
        The fitted `model`, with `odds_ratios`, `crude`, `coefficients`, `terms`, `summary`, `casewise` and
        SPSS's other tables. It displays its odds ratios, and has `plot`, `report` and `save`. With
        `matched` it has the odds ratios and their tests, but no model of risk.

    Raises
    ------
    InputError
        If a setting does not fit the table, if over half of the cases or of a class are incomplete, or
        if the model has more coefficients than can be estimated.

    References
    ----------
    .. [1] Hosmer DW, Lemeshow S. Goodness of fit tests for the multiple logistic regression model.
       Commun Stat Theory Methods 1980;9:1043–69.
    .. [2] Heinze G, Schemper M. A solution to the problem of separation in logistic regression.
       Stat Med 2002;21:2409–19.
    .. [3] Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with
       multi-stage samples. Surv Methodol 2002;28:169–81.
    .. [4] Rubin DB. Multiple Imputation for Nonresponse in Surveys. New York: Wiley; 1987.

    Examples
    --------
    >>> table = pd.DataFrame({"exposed": ["no", "yes"], "ill": [5, 15], "n": [20, 20]})
    >>> result = analyse_logistic(table, target="ill", trials="n", reference="first")
    >>> result.coefficients["odds_ratio"].round(2).tolist()
    [0.33, 9.0]
    """
    if settings.pool:
        versions = _read_stacked_versions(data, settings)
        cases = versions[0]
    else:
        cases, versions = read_cases(data, settings), []
    model = _specify_model(cases.dataset, settings)
    if cases.matched is not None:
        return analyse_matched(cases, model, settings)
    if not settings.pool and cases.dataset.X.isna().any(axis=None):
        pooled = _analyse_versions(
            cases, model, list(imputed_versions(cases, model, settings)), settings, progress
        )
        with suppress(InputError):  # too few cases are complete
            complete = read_cases(data, settings.model_copy(update={"impute": "none"}))
            return replace(pooled, complete_fit=_fit(clone(model), complete, model.knots_))
        return pooled
    if versions:
        return _analyse_versions(cases, model, versions, settings, progress)
    return _tabulate(cases, model, Inference(_fit(model, cases), settings.intervals), settings, progress)


def _read_stacked_versions(data: Data, settings: LogisticSettings) -> list[Cases]:
    table, source = typed_table(data)
    data = with_source(table, source) if isinstance(data, str | Path) else data  # read a file once
    numbers = range(1, count_versions(table) + 1)
    return [read_cases(data, settings.model_copy(update={"imputation": number})) for number in numbers]


def _analyse_versions(
    cases: Cases,
    model: IRLSLogisticRegression,
    versions: Sequence[Cases],
    settings: LogisticSettings,
    progress: bool,
) -> LogisticAnalysis:
    """Fit every imputed version, and give the first one's tables with the estimates and tests pooled."""
    estimations = [_fit(model, versions[0])]
    estimations += [_fit(clone(model), version, model.knots_) for version in versions[1:]]
    check_poolable(estimations)
    rule = replace(Problem.from_dataset(cases.dataset), impute="regression").learn_coding().rule
    estimations = model.pool(made_alike(estimations, firth=model.firth), rule)
    first = _tabulate(cases, model, Inference(estimations[0], "wald", is_pooled=True), settings, progress)
    result = PooledFits(estimations).tables(first)
    spss = result.spss and PooledFits([fit.as_independent() for fit in estimations]).tables(result.spss)
    others = (finding for finding in result.findings if finding.code != "single_imputation")
    findings = (*pooled_findings(cases, settings, result.coefficients, len(versions)), *others)
    return replace(result, fits=tuple(estimations), spss=spss, n_pooled=len(versions), findings=findings)


def _specify_model(dataset: Dataset, settings: LogisticSettings) -> IRLSLogisticRegression:
    levels = reference_levels(dataset, settings)
    return IRLSLogisticRegression(
        selection=settings.selection,
        removal=settings.removal,
        p_enter=settings.p_enter,
        p_remove=settings.p_remove,
        keep=_match_terms(settings.keep, dataset),
        interactions=_match_terms(settings.interactions, dataset),
        splines=_match_splines(settings.splines, dataset),
        n_knots=settings.n_knots,
        reference=settings.reference,
        reference_levels={name: level for name, level in levels.items() if name != dataset.target},
        firth=settings.firth,
    )


def _fit(
    model: IRLSLogisticRegression, cases: Cases, knots: Mapping[str, np.ndarray] | None = None
) -> Estimation:
    dataset = cases.dataset
    estimation = model.fit_in_detail(
        dataset.X,
        pd.Series(dataset.y, name=dataset.target),
        cases.weights,
        cases.dependence.groups,
        copies=cases.dependence.copies,
        class_names=dataset.classes,
        knots=knots,
    )
    if estimation.solution.too_wide:
        raise InputError(
            f"{len(estimation.solution.beta):,} coefficients are too many: there are "
            f"{cases.weights.sum():,.0f} cases, and the limit on any table is {MAX_COEFFICIENTS:,}. "
            "Choose fewer `predictors`, or merge levels."
        )
    if cases.dependence.n_groups == 1:
        raise InputError("All rows form one cluster, so nothing can be tested. Check `groups`.")
    model.hidden_levels_ = dataset.hidden
    return estimation


def _tabulate(
    cases: Cases,
    model: IRLSLogisticRegression,
    inference: Inference,
    settings: LogisticSettings,
    progress: bool,
) -> LogisticAnalysis:
    estimation, solution = inference.estimation, inference.estimation.solution
    dataset, threshold, tables = cases.dataset, settings.threshold, ModelTables(estimation)
    fitted, label = model.predict_proba(dataset.X), Labels.from_design(dataset, solution.design)
    baseline, baseline_by = tabulate_baseline(cases, settings)
    scored = None
    if settings.new_cases is not None:
        terms = (solution.design.formula.terms[term] for term in solution.terms)
        used = dataset.X.iloc[:, sorted(set().union(*terms))]
        imputes = bool(dataset.X.isna().any(axis=None))
        scored = score_new_cases(
            model, dataset, used, settings.new_cases, threshold, allow=settings.allow, imputes=imputes
        )

    tests, spss = SignificanceTables.from_inference(inference, cases, model, fitted, progress), None
    if cases.dependence.copies is not None:
        as_in_spss = replace(inference, estimation=estimation.as_independent())
        spss = SignificanceTables.from_inference(as_in_spss, cases, model, fitted, progress)
    collinearity, has_history = model_tables.collinearity(estimation), model.method_ == "maximum_likelihood"
    folds = cross_validate(
        model, cases, threshold=threshold, seed=settings.seed, n_jobs=settings.n_jobs, progress=progress
    )
    apparent = record_from_probabilities(dataset.y, fitted, threshold, cases.weights)
    return LogisticAnalysis(
        **vars(tests),
        cases=cases,
        fits=(estimation,),
        model=model,
        label=label,
        basis=inference.basis,
        threshold=threshold,
        spss=spss,
        baseline=baseline,
        baseline_by=baseline_by,
        summary=tables.summary(),
        steps=tables.steps(threshold),
        iterations=tables.iterations(column_names(tests.coefficients)) if has_history else None,
        collinearity=collinearity,
        apparent=Classification(apparent, dataset.classes, threshold),
        cross_validation=folds,
        fitted=fitted,
        casewise=model_tables.casewise(cases, estimation, fitted, threshold),
        new_cases=scored,
        findings=tuple(caveats(cases, inference, collinearity, label)),
    )


def _match_terms(names: Sequence[Any] | None, dataset: Dataset) -> list[str]:
    """Return predictors, or products such as `age*sex`, under the names that they have in the table."""
    known = list(dataset.X)
    return [
        find(name, known)
        or "*".join(match("predictor", part.strip(), known) for part in str(name).split("*"))
        for name in listed(names)
    ]


def _match_splines(names: Sequence[Any] | None, dataset: Dataset) -> list[str]:
    splines = list(dict.fromkeys(match_all("predictor", listed(names), list(dataset.X))))
    for name in splines:
        if dataset.X[name].dtype.kind == "f" and (count := dataset.X[name].nunique()) < MIN_VALUES:
            raise InputError(
                f"{name!r} has {count} distinct values, and a spline needs {MIN_VALUES}. "
                "Name it in `categorical` instead."
            )
    return splines
