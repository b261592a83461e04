"""`analyse_logistic`: every table of SPSS's logistic regression, from one table of cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import find, listed, match, match_all
from statcmp.data.privacy import real_levels, shown_level
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.errors import InputError
from statcmp.evaluation.logistic import diagnostics
from statcmp.evaluation.logistic.cases import Cases, read_cases
from statcmp.evaluation.logistic.caveats import caveats
from statcmp.evaluation.logistic.classification import Classification, cross_validate
from statcmp.evaluation.logistic.coefficients import Inference
from statcmp.evaluation.logistic.labels import Labels
from statcmp.evaluation.logistic.model_tables import ModelTables
from statcmp.evaluation.logistic.pooled import check_poolable, count_versions, pooled_finding, pooled_tables
from statcmp.evaluation.logistic.result import LogisticAnalysis, column_names
from statcmp.evaluation.logistic.significance_tables import SignificanceTables
from statcmp.evaluation.new_cases import scored_cases
from statcmp.evaluation.parameters.logistic import LogisticSettings
from statcmp.evaluation.reportable import analysis
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.solution import MOST_COEFFICIENTS, Solution

Data: TypeAlias = pd.DataFrame | str | Path


@analysis("logistic", LogisticSettings)
def analyse_logistic(data: Data, *, settings: LogisticSettings, progress: bool = True) -> LogisticAnalysis:
    """Fit a binary or multinomial logistic regression to the complete rows of a table.

    Examples
    --------
    >>> table = pd.DataFrame({"exposed": ["no", "yes"], "ill": [5, 15], "n": [20, 20]})
    >>> result = analyse_logistic(table, target="ill", trials="n", reference="first")
    >>> result.coefficients["odds_ratio"].round(2).tolist()
    [0.33, 9.0]
    """
    if not settings.pool:
        return _analysis(*_fit(data, settings), settings, progress)
    table, source = typed_table(data)
    versions = (
        settings.model_copy(update={"imputation": number + 1}) for number in range(count_versions(table))
    )
    data = with_source(table, source) if isinstance(data, str | Path) else data  # read a file once
    first, *others = (_fit(data, version) for version in versions)
    estimations = [estimation for *_, estimation in (first, *others)]
    check_poolable(estimations)
    return _pooled(_analysis(*first, settings, progress), estimations)


def _pooled(first: LogisticAnalysis, estimations: list[Estimation]) -> LogisticAnalysis:
    spss = first.spss and pooled_tables(
        first.spss, [estimation.as_independent() for estimation in estimations]
    )
    others = (finding for finding in first.findings if finding.code != "single_imputation")
    findings = (pooled_finding(len(estimations)), *others)
    return replace(pooled_tables(first, estimations), spss=spss, n_pooled=len(estimations), findings=findings)


def _fit(data: Data, settings: LogisticSettings) -> tuple[Cases, IRLSLogisticRegression, Estimation]:
    cases = read_cases(data, settings)
    levels = _reference_levels(cases.dataset, settings.reference_levels or {})
    if not cases.dataset.is_binary:
        classes = cases.dataset.classes
        first = levels.pop(cases.dataset.target, classes[0 if settings.reference == "first" else -1])
        cases = cases.with_first_class(classes.index(first))
    dataset = cases.dataset
    model = IRLSLogisticRegression(
        selection=settings.selection,
        removal=settings.removal,
        p_enter=settings.p_enter,
        p_remove=settings.p_remove,
        keep=_terms(settings.keep, dataset),
        interactions=_terms(settings.interactions, dataset),
        reference=settings.reference,
        reference_levels=levels,
        firth=settings.firth,
    )
    estimation = model.fit_in_detail(
        dataset.X,
        pd.Series(dataset.y, name=dataset.target),
        cases.weights,
        cases.dependence.groups,
        copies=cases.dependence.copies,
        class_names=dataset.classes,
    )
    _check_estimable(cases, estimation.solution)
    model.hidden_levels_ = dataset.hidden
    return cases, model, estimation


def _analysis(
    cases: Cases,
    model: IRLSLogisticRegression,
    estimation: Estimation,
    settings: LogisticSettings,
    progress: bool,
) -> LogisticAnalysis:
    dataset, threshold, tables = cases.dataset, settings.threshold, ModelTables(estimation)
    fitted, label = model.predict_proba(dataset.X), Labels.of(dataset, estimation.solution.design)
    scored = None
    if settings.new_cases is not None:
        terms = (estimation.solution.design.formula.terms[term] for term in estimation.solution.terms)
        used = dataset.X.iloc[:, sorted(set().union(*terms))]
        scored = scored_cases(model, dataset, used, settings.new_cases, threshold)

    casewise = diagnostics.casewise(dataset, fitted, threshold)
    if cases.counted_in is not None:
        casewise.insert(1, "cases", cases.weights)
    if dataset.is_binary:
        casewise = casewise.join(diagnostics.influence(estimation))
    inference, spss = Inference(estimation, settings.intervals), None
    tests = SignificanceTables.of(inference, cases, model, fitted, progress)
    if cases.dependence.copies is not None:
        spss = SignificanceTables.of(
            Inference(estimation.as_independent(), settings.intervals), cases, model, fitted, progress
        )
    collinearity, has_history = diagnostics.collinearity(estimation), model.method_ == "maximum_likelihood"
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
        apparent=Classification.apparent(cases, fitted, threshold),
        cross_validation=cross_validate(
            model, cases, threshold=threshold, seed=settings.seed, n_jobs=settings.n_jobs, progress=progress
        ),
        fitted=fitted,
        casewise=casewise,
        new_cases=scored,
        findings=tuple(caveats(cases, inference, collinearity, label)),
    )


def _terms(names: Sequence[Any] | None, dataset: Dataset) -> list[str]:
    """Predictors, or products such as `age*sex`, spelt as in the table."""
    known = list(dataset.X)
    return [
        find(name, known)
        or "*".join(match("predictor", part.strip(), known) for part in str(name).split("*"))
        for name in listed(names)
    ]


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
            f"the limit on any table is {MOST_COEFFICIENTS:,}. Choose fewer `predictors`, or merge levels."
        )
    if cases.dependence.n_groups == 1:
        raise InputError("All rows form one cluster, so nothing can be tested. Check `groups`.")
