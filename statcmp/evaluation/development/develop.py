"""`develop`: one model, fitted to all rows and validated."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.errors import FitError, InputError
from statcmp.evaluation.comparison.compare import Experiment, prepare_table
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.effects import Contrasts
from statcmp.evaluation.development.optimism import (
    Instability,
    apparent_performance,
    can_be_trusted,
    correct_for_optimism,
)
from statcmp.evaluation.development.parameters import DevelopSettings
from statcmp.evaluation.development.refitting import (
    LONG_RUN_HINT,
    MAX_PREDICTORS,
    Refitter,
    candidate_parameters,
    is_own_regression,
    is_regression,
)
from statcmp.evaluation.development.resampling import Refits, permutation_importance
from statcmp.evaluation.development.result import Development
from statcmp.evaluation.engine.cutoffs import cutoffs_for
from statcmp.evaluation.engine.existing import load_existing
from statcmp.evaluation.engine.fitted import THRESHOLD_WRAPPERS
from statcmp.evaluation.engine.predictions import Plan
from statcmp.evaluation.engine.specification import ModelSpec
from statcmp.evaluation.enough_rows import StudySize, nagelkerke
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.single_model import (
    check_outcome,
    complete_rows,
    held_out_performance,
    model_findings,
    own_threshold,
    with_thresholds,
)
from statcmp.findings import Finding, Severity
from statcmp.models.catalog import parse_models
from statcmp.models.folds import Fold, FoldFit
from statcmp.stats.study_size import sample_size
lazy from statcmp.models.foreign.outputs import output_of
lazy from statcmp.models.foreign.parts import parts_of

OPTIMISTIC_BOOTSTRAP = Finding(
    "flattering_bootstrap",
    "The regression fits its own rows so closely that the bootstrap removes too little of its optimism.",
    "Leave `validation` out, so that it is cross-validated.",
)
SAME_RISK = Finding(
    "same_risk",
    "The final model kept no predictor, so it gives every case the same risk and should not be used.",
    severity=Severity.CRITICAL,
)


@analysis("develop", DevelopSettings)
def develop(data: Any, *, settings: DevelopSettings, progress: bool = True) -> Development:
    """Fit one model of risk to all rows of a table, and tell how well it will do on new ones.

    Imputing, selection and tuning are repeated in every resample and fold.

    Parameters
    ----------
    data : pandas.DataFrame, array, polars.DataFrame or path
        The table, with a row for each case, or a file that `read_table` reads.
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    Development
        The final `model`, its apparent and validated `performance`, its `effects` and the `sample_size`
        that it needs. Its `save` writes the report and model.json.

    Raises
    ------
    InputError
        If a parameter or the table cannot be used as it is, as with an outcome of more than two classes.
    FitError
        If a fit fails. The message names the fold or resample, and the cause.

    See Also
    --------
    compare : Choose among several models first.

    References
    ----------
    .. [1] Harrell FE, Lee KL, Mark DB (1996). Multivariable prognostic models: issues in developing models,
       evaluating assumptions and adequacy, and measuring and reducing errors. Statistics in Medicine 15,
       361-387.
    .. [2] Riley RD et al. (2019). Minimum sample size for developing a multivariable prediction model:
       PART II - binary and time-to-event outcomes. Statistics in Medicine 38, 1276-1296.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> table = breast_cancer()[["mean texture", "mean smoothness", "diagnosis"]]
    >>> study = develop(table, target="diagnosis", model="logistic", n_jobs=1)
    >>> study.validation, round(float(study.performance.loc["auc", "validated"]), 2)
    ('bootstrap', 0.83)
    """
    comparison = settings.as_comparison()
    dataset = prepare_table(data, comparison)
    check_outcome(dataset)
    # An R² that this prevalence does not allow is refused before the fits.
    sample_size(parameters=1, prevalence=dataset.y.mean(), cox_snell=settings.cox_snell)
    comparison, threshold_rule = _with_threshold(comparison, dataset, settings)
    experiment = Experiment.from_dataset(data, dataset, comparison, settings.n_imputations)
    [(name, spec)] = experiment.specs.items()
    _check_model(spec, settings)
    held_out = experiment.run(progress, LONG_RUN_HINT)
    refitter = Refitter(spec, settings.n_jobs, settings.cache, progress)
    model = held_out.refit(name)
    if settings.sensitivity is not None:
        model = model.with_threshold(_cutoff(settings.sensitivity, refitter, dataset, settings.seed))
    contrasts = Contrasts.from_estimator(dataset, spec.predictors, model.estimator_, is_regression(spec))
    refits = Refits.fit(refitter, dataset, contrasts, settings.resamples, settings.seed)
    apparent = apparent_performance(dataset.y, refits.risks, dataset.weights, dataset.clusters)
    is_trusted = refits.optimism is not None and can_be_trusted(apparent, refits.optimism)
    validation, validated = _validation(settings, held_out, is_trusted), held_out_performance(held_out)
    if validation == "bootstrap":
        validated = correct_for_optimism(apparent, refits.optimism, validated)
    size = StudySize.by_riley(
        candidate_parameters(model.estimator_, dataset, spec.predictors),
        float(dataset.y.mean()),
        len(Units.from_outcome(dataset.y, dataset.clusters).strata),
        nagelkerke(validated["estimate"]["log_loss"], held_out.predictions.y, held_out.predictions.weights),
        settings.cox_snell,
    )
    is_narrow = len(spec.predictors) <= MAX_PREDICTORS
    findings = [*model_findings(held_out), *size.findings(), *contrasts.findings(dataset)]
    if validation == "bootstrap" and not is_trusted:
        findings.append(OPTIMISTIC_BOOTSTRAP)
    if not np.ptp(refits.risks):
        findings.insert(0, SAME_RISK)
    return Development(
        dataset=dataset,
        model=model,
        risks=refits.risks,
        performance=pd.concat({"apparent": apparent}, axis=1).join(
            validated.rename(columns={"estimate": "validated"})
        ),
        validation=validation,
        held_out=held_out,
        complete_cases=_on_complete_rows(data, experiment, progress),
        threshold_rule=threshold_rule,
        n_resamples=len(refits.resampled),
        optimism=refits.optimism,
        trusts_bootstrap=is_trusted,
        effects=refits.effects,
        odds_ratios=refits.odds_ratios,
        selected=refits.selected,
        importance=permutation_importance(refitter, held_out, settings.seed) if is_narrow else None,
        instability=Instability.from_risks(
            refits.risks,
            refits.resampled,
            comparison.threshold if np.isnan(model.threshold) else model.threshold,
            dataset.weights,
        ),
        sample_size=size,
        findings=tuple(findings),
    )


def _with_threshold(
    comparison: CompareSettings, dataset: Dataset, settings: DevelopSettings
) -> tuple[CompareSettings, str]:
    """Choose the one threshold, and say by which rule. A model that brings its own keeps it."""
    [model], own = parse_models(settings.model).values(), None
    if model.is_existing:
        own = own_threshold(load_existing(model).file)
    elif settings.threshold is None and (model.settings or not model.is_named):
        for part in parts_of([model.build()]):
            has_threshold = hasattr(part, "predict") and getattr(part, "threshold", 0.5) not in (0.5, None)
            if type(part).__name__ in THRESHOLD_WRAPPERS or has_threshold:
                listed = with_thresholds(comparison, dataset, None).thresholds
                rule = "sensitivity" if settings.sensitivity else "model"
                return comparison.model_copy(update={"thresholds": listed}), rule
    rules = {
        "given": settings.threshold,
        "sensitivity": settings.sensitivity,
        "model": own,
        "prevalence": True,
    }
    return with_thresholds(comparison, dataset, settings.threshold or own), next(filter(rules.get, rules))


def _on_complete_rows(data: Any, experiment: Experiment, progress: bool) -> Comparison | None:
    """Repeat the validation without the rows that lack a predictor, if some do and enough others remain."""
    [spec], dataset = experiment.specs.values(), experiment.dataset
    if dataset.X.filter(spec.predictors).isna().any(axis=None):
        with suppress(InputError, FitError):
            complete = complete_rows(dataset, spec.predictors)
            check_outcome(complete)
            return Experiment.from_dataset(data, complete, experiment.settings.for_scores()).run(progress, "")
    return None


def _cutoff(sensitivity: float, refitter: Refitter, dataset: Dataset, seed: int) -> float:
    """Choose the threshold for a sensitivity on all rows, as it was chosen in each training set."""
    spec, rows = refitter.spec, np.arange(len(dataset.y))

    def fit(plan: Plan) -> dict[str, list[FoldFit]]:
        return {spec.name: refitter.fits(plan, spec.problem)}

    return float(cutoffs_for(sensitivity, [Fold(rows, rows[:0], seed)], dataset, fit)[spec.name][0])


def _check_model(spec: ModelSpec, settings: DevelopSettings) -> None:
    if not spec.predictors:
        raise InputError("The model has no predictors. Name some with `predictors`.")
    if spec.model.is_existing and not spec.model.update:
        raise InputError("An existing model needs an `update` to be developed. `validate` tests it as it is.")
    if spec.model.is_existing and settings.impute != "mean":
        raise InputError("An existing model fills gaps in its own way. Leave `impute` out.")
    if spec.estimator is not None and any(output_of(own, 2) != "probabilities" for own in spec.candidates()):
        raise InputError(
            "`develop` needs predicted risks, and this model has no `predict_proba`. "
            "Wrap it in scikit-learn's CalibratedClassifierCV."
        )
    if settings.impute == "multiple" and not is_own_regression(spec):
        raise InputError(
            "`impute` 'multiple' pools coefficients, so it needs a regression: logistic, ridge, lasso or "
            "splines. Use 'regression' for this model."
        )
    if settings.validation == "bootstrap" and not is_regression(spec):
        raise InputError(
            "The bootstrap flatters a model that can memorise its rows, so it validates regressions only. "
            "Leave `validation` out."
        )


def _validation(settings: DevelopSettings, held_out: Comparison, trusts_bootstrap: bool) -> str:
    if not settings.is_internal:
        return held_out.plan.name
    if settings.validation != "auto":
        return settings.validation
    return "bootstrap" if trusts_bootstrap else "cross_validation"
