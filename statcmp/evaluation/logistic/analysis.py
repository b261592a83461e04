"""`analyse_logistic`: every table of SPSS's logistic regression, from one table of cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from statcmp.data.dataset import Dataset
from statcmp.data.names import find, listed, match, match_all
from statcmp.data.privacy import real_levels, shown_level
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.errors import InputError
from statcmp.evaluation.curves import record_from_probabilities
from statcmp.evaluation.engine.fitting import problem_of
from statcmp.evaluation.logistic import model_tables
from statcmp.evaluation.logistic.cases import Cases, read_cases
from statcmp.evaluation.logistic.caveats import caveats
from statcmp.evaluation.logistic.classification import Classification, cross_validate
from statcmp.evaluation.logistic.coefficients import Inference, Labels
from statcmp.evaluation.logistic.model_tables import ModelTables, SignificanceTables
from statcmp.evaluation.logistic.pooled import (
    Pool,
    check_poolable,
    count_versions,
    imputed_versions,
    pooled_findings,
)
from statcmp.evaluation.logistic.result import LogisticAnalysis, column_names
from statcmp.evaluation.new_cases import scored_cases
from statcmp.evaluation.parameters.logistic import LogisticSettings
from statcmp.evaluation.reportable import analysis
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation, made_alike
from statcmp.models.logistic.solution import MAX_COEFFICIENTS, Solution
from statcmp.models.splines import MIN_VALUES

Data: TypeAlias = pd.DataFrame | str | Path


@analysis("logistic", LogisticSettings)
def analyse_logistic(data: Data, *, settings: LogisticSettings, progress: bool = True) -> LogisticAnalysis:
    """Fit a binary or multinomial logistic regression to a table: its complete rows, unless it imputes.

    Examples
    --------
    >>> table = pd.DataFrame({"exposed": ["no", "yes"], "ill": [5, 15], "n": [20, 20]})
    >>> result = analyse_logistic(table, target="ill", trials="n", reference="first")
    >>> result.coefficients["odds_ratio"].round(2).tolist()
    [0.33, 9.0]
    """
    if settings.pool:
        first, *others = _stacked_versions(data, settings)
        return _pooled(*first, [first[0], *(cases for cases, _ in others)], settings, progress)
    cases, model = _read(data, settings)
    if cases.dataset.X.isna().any(axis=None):
        return _pooled(cases, model, list(imputed_versions(cases, model, settings)), settings, progress)
    return _analysis(cases, model, Inference(_fit(model, cases), settings.intervals), settings, progress)


def _stacked_versions(
    data: Data, settings: LogisticSettings
) -> Iterator[tuple[Cases, IRLSLogisticRegression]]:
    table, source = typed_table(data)
    data = with_source(table, source) if isinstance(data, str | Path) else data  # read a file once
    for number in range(count_versions(table)):
        yield _read(data, settings.model_copy(update={"imputation": number + 1}))


def _pooled(
    cases: Cases,
    model: IRLSLogisticRegression,
    versions: Sequence[Cases],
    settings: LogisticSettings,
    progress: bool,
) -> LogisticAnalysis:
    estimations = [_fit(model, versions[0])]
    estimations += [_fit(clone(model), version, model.knots_) for version in versions[1:]]
    check_poolable(estimations)
    rule = replace(problem_of(cases.dataset), impute="regression").learn_coding().rule
    estimations = model.pool(made_alike(estimations, firth=model.firth), rule)
    first = _analysis(cases, model, Inference(estimations[0], "wald", is_pooled=True), settings, progress)
    result = Pool(estimations).tables(first)
    spss = result.spss and Pool([fit.as_independent() for fit in estimations]).tables(result.spss)
    others = (finding for finding in result.findings if finding.code != "single_imputation")
    findings = (*pooled_findings(cases, settings, result.coefficients, len(versions)), *others)
    return replace(result, spss=spss, n_pooled=len(versions), findings=findings)


def _read(data: Data, settings: LogisticSettings) -> tuple[Cases, IRLSLogisticRegression]:
    """The cases, and the model that is to be fitted to them."""
    cases = read_cases(data, settings)
    levels = _reference_levels(cases.dataset, settings.reference_levels or {})
    if not cases.dataset.is_binary:
        classes = cases.dataset.classes
        first = levels.pop(cases.dataset.target, classes[0 if settings.reference == "first" else -1])
        cases = cases.with_first_class(classes.index(first))
    dataset = cases.dataset
    return cases, IRLSLogisticRegression(
        selection=settings.selection,
        removal=settings.removal,
        p_enter=settings.p_enter,
        p_remove=settings.p_remove,
        keep=_terms(settings.keep, dataset),
        interactions=_terms(settings.interactions, dataset),
        splines=_splines(settings.splines, dataset),
        n_knots=settings.n_knots,
        reference=settings.reference,
        reference_levels=levels,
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
    _check_estimable(cases, estimation.solution)
    model.hidden_levels_ = dataset.hidden
    return estimation


def _analysis(
    cases: Cases,
    model: IRLSLogisticRegression,
    inference: Inference,
    settings: LogisticSettings,
    progress: bool,
) -> LogisticAnalysis:
    estimation = inference.estimation
    dataset, threshold, tables = cases.dataset, settings.threshold, ModelTables(estimation)
    fitted, label = model.predict_proba(dataset.X), Labels.from_design(dataset, estimation.solution.design)
    scored = None
    if settings.new_cases is not None:
        terms = (estimation.solution.design.formula.terms[term] for term in estimation.solution.terms)
        used = dataset.X.iloc[:, sorted(set().union(*terms))]
        imputes = bool(dataset.X.isna().any(axis=None))
        scored = scored_cases(
            model, dataset, used, settings.new_cases, threshold, allow=settings.allow, imputes=imputes
        )

    casewise = model_tables.casewise(dataset, fitted, threshold)
    if cases.counted_in is not None:
        casewise.insert(1, "cases", cases.weights)
    if dataset.is_binary:
        casewise = casewise.join(model_tables.influence(estimation))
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
        model=model,
        label=label,
        basis=inference.basis,
        threshold=threshold,
        spss=spss,
        summary=tables.summary(),
        steps=tables.steps(threshold),
        iterations=tables.iterations(column_names(tests.coefficients)) if has_history else None,
        collinearity=collinearity,
        apparent=Classification(apparent, dataset.classes, threshold),
        cross_validation=folds,
        fitted=fitted,
        casewise=casewise,
        new_cases=scored,
        findings=tuple(caveats(cases, inference, collinearity, label, folds)),
    )


def _terms(names: Sequence[Any] | None, dataset: Dataset) -> list[str]:
    """Predictors, or products such as `age*sex`, spelt as in the table."""
    known = list(dataset.X)
    return [
        find(name, known)
        or "*".join(match("predictor", part.strip(), known) for part in str(name).split("*"))
        for name in listed(names)
    ]


def _splines(names: Sequence[Any] | None, dataset: Dataset) -> list[str]:
    splines = list(dict.fromkeys(match_all("predictor", listed(names), list(dataset.X))))
    for name in splines:
        if dataset.X[name].dtype.kind == "f" and (count := dataset.X[name].nunique()) < MIN_VALUES:
            raise InputError(
                f"{name!r} has {count} distinct values, and a spline needs {MIN_VALUES}. "
                "Name it in `categorical` instead."
            )
    return splines


def _reference_levels(dataset: Dataset, chosen: Mapping[Any, Any]) -> dict[str, str]:
    """The codebook's and then the user's, under the names that they have in the data set."""
    known = {name: real_levels(dataset, name) for name in map(str, dataset.X.select_dtypes("category"))}
    if not dataset.is_binary:
        known[dataset.target] = list(dataset.class_of)
    levels = {}
    for name, level in {**dataset.codebook.reference_levels, **chosen}.items():
        column = match("column", name, list(dataset.table))
        if column not in known:
            remedy = "Name the event with `positive`" if column == dataset.target else "See `categorical`"
            raise InputError(f"{column!r} is not a categorical predictor, so it has no reference. {remedy}.")
        codes = dataset.source.codes.get(column)
        levels[column] = shown_level(
            dataset, column, match_all(f"{column} level", [level], known[column], codes)[0]
        )
    return levels


def _check_estimable(cases: Cases, solution: Solution) -> None:
    n_coefficients = len(solution.beta)
    if solution.too_wide:
        raise InputError(
            f"{n_coefficients:,} coefficients are too many: there are {cases.weights.sum():,.0f} cases, and "
            f"the limit on any table is {MAX_COEFFICIENTS:,}. Choose fewer `predictors`, or merge levels."
        )
    if cases.dependence.n_groups == 1:
        raise InputError("All rows form one cluster, so nothing can be tested. Check `groups`.")
