"""From stored predictions or scores to a result. Nothing is fitted here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from statcmp import stats
from statcmp.data.dataset import Dataset
from statcmp.evaluation.clinical import Assessment, added_value, intervals_of, subgroup_table, threshold_table
from statcmp.evaluation.comparison import caveats
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.verdicts import (
    finding_few_events,
    pairs_of,
    site_differences,
    site_scores,
    verdict_table,
)
from statcmp.evaluation.designs.base import Design, Evidence, Pair
from statcmp.evaluation.designs.cross_validation import FoldScores
from statcmp.evaluation.designs.holdout import OneTestSet
from statcmp.evaluation.designs.sites import BySite
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.engine.fitted import Fitted
from statcmp.evaluation.engine.predictions import Predictions

MCNEMAR_COUNTS = ("both_correct", "only_a_correct", "only_b_correct", "both_wrong")


def judge_models(evidence: Evidence, plan: Design, models: Sequence[str], criteria: Criteria) -> Verdicts:
    """Draw the scores and the verdicts from the evidence, with the findings that follow from them alone."""
    metrics = list(criteria.metrics)
    intervals = intervals_of(evidence, models, metrics)
    scores = intervals["estimate"].unstack(sort=False).reindex(index=models, columns=metrics)
    metric, pairs = criteria.metric or _default_metric(scores), pairs_of(models, criteria.reference)
    differences = verdict_table(
        {pair: evidence.difference(*pair, metric) for pair in pairs},
        criteria.metrics[metric],
        criteria.margin,
        evidence.deviations(pairs, metric),
        plan.size,
        {model: evidence.estimate(model, metric) for model in models},
    )
    by_fold = {m: np.array([evidence.by_fold(model, m) for model in models]) for m in metrics}
    in_main = {"repeat": plan.n_repeats, "fold": plan.n_folds}
    half_scores = None
    if isinstance(plan, SplitHalf) and plan.n_halvings:
        in_halves = {"repeat": plan.n_halvings, "half": 2, "fold": plan.n_half_folds}
        half_scores = _fold_scores(by_fold, slice(plan.n_main, None), models, in_halves)
    verdicts = Verdicts(
        scores=scores.rename_axis(columns=None),
        intervals=intervals,
        differences=differences,
        other_tests=_other_tests(evidence, pairs, metric, criteria) if plan.gives_verdicts and pairs else {},
        fold_scores=_fold_scores(by_fold, slice(plan.n_main), models, in_main),
        half_scores=half_scores,
        metric=metric,
        paired_test=evidence.test_for(metric),
        criteria=criteria,
        plan=plan,
    )
    return replace(verdicts, findings=(*plan.findings, *caveats.verdict_findings(verdicts)))


def judge(
    dataset: Dataset,
    plan: Design,
    predictions: Predictions,
    criteria: Criteria,
    *,
    development: Dataset | None = None,
    fitted: Fitted | None = None,
    cutoffs: Mapping[str, np.ndarray] | None = None,
) -> Comparison:
    """Turn the predictions of all the plan's folds into a `Comparison`.

    The predictions are given the weights and clusters of `dataset` here, and everything else reads those from
    them. `cutoffs` are each model's thresholds for the wanted sensitivity, one for each fold.
    """
    predictions = predictions.with_weights_and_clusters(dataset)
    evidence, fitted = plan.evidence(predictions, criteria.scoring), fitted or Fitted()
    verdicts = judge_models(evidence, plan, list(predictions.models), criteria)
    main = predictions.where(predictions.folds < plan.n_main)
    findings = (
        *(development.findings if development else ()),
        *dataset.findings,
        *verdicts.findings,
        *caveats.prediction_findings(verdicts, dataset, main),
        *fitted.findings,
    )
    assessment, cutoffs = Assessment(dataset, plan, predictions, criteria.scoring), cutoffs or {}
    result = Comparison(
        **vars(replace(verdicts, findings=tuple(dict.fromkeys(findings)), fitted=fitted)),
        dataset=dataset,
        predictions=main,
        development=development,
        subgroups=subgroup_table(assessment.with_cutoffs(cutoffs), criteria.subgroups, verdicts.metric),
        thresholds=threshold_table(assessment, criteria.thresholds, cutoffs),
        added_value=added_value(assessment, criteria.reference, criteria.thresholds or [criteria.threshold]),
    )
    if isinstance(evidence, BySite):
        by_pair = site_differences(evidence, pairs_of(list(main.models), criteria.reference), result.metric)
        result = replace(result, sites=site_scores(evidence, result.metric), site_differences=by_pair)
    return replace(result, findings=(*result.findings, *caveats.left_out_findings(result)))


def _default_metric(scores: pd.DataFrame) -> str:
    if scores["auc"].notna().all():
        return "auc"
    # Accuracy would reward a model that never predicts the event.
    return "balanced_accuracy" if finding_few_events(scores) else "accuracy"


def _fold_scores(
    by_fold: Mapping[str, np.ndarray], folds: slice, models: Sequence[str], sizes: Mapping[str, int]
) -> pd.DataFrame:
    """Tabulate the scores of some folds. `by_fold` holds an array of models by folds for each metric."""
    levels: list[Sequence] = [models, *(range(1, size + 1) for size in sizes.values())]
    columns = {metric: scores[:, folds].ravel() for metric, scores in by_fold.items()}
    # `from_product` would sort the models' names, and pandas would then warn at each lookup.
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.DataFrame(columns, pd.MultiIndex(levels, list(codes), names=["model", *sizes]))


def _other_tests(
    evidence: Evidence, pairs: list[Pair], metric: str, criteria: Criteria
) -> dict[str, pd.DataFrame]:
    if isinstance(evidence, OneTestSet):
        has_labels = all(output.has_labels for output in evidence.predictions.models.values())
        return _tests_of_accuracy(evidence, pairs) if has_labels else {}
    if not (isinstance(evidence, FoldScores) and evidence.plan.shows_corrected_t):
        return {}
    measure, plan = criteria.metrics[metric], evidence.plan
    by_fold = [evidence.differences(*pair, metric) for pair in pairs]
    results = dict(zip(pairs, map(plan.corrected_t, by_fold), strict=True))
    chances = [
        asdict(stats.probabilities(result, criteria.margin or 0, higher_is_better=measure.higher_is_better))
        for result in results.values()
    ]
    deviations = np.column_stack(list(map(plan.about_the_mean, by_fold)))
    table = verdict_table(results, measure, criteria.margin, deviations, plan.size)
    return {"corrected_t": table.join(pd.DataFrame(chances).add_prefix("probability_"))}


def _tests_of_accuracy(evidence: OneTestSet, pairs: list[Pair]) -> dict[str, pd.DataFrame]:
    results = {pair: evidence.difference(*pair, "accuracy") for pair in pairs}
    counts = [[getattr(result, name) for name in MCNEMAR_COUNTS] for result in results.values()]
    table = verdict_table(results, "accuracy", None).join(pd.DataFrame(counts, columns=MCNEMAR_COUNTS))
    if len(evidence.predictions.models) == 2:
        return {"mcnemar": table}
    cochran = pd.DataFrame([asdict(evidence.cochran_q())])[["statistic", "df", "pvalue"]]
    return {"mcnemar": table, "cochran_q": cochran}
