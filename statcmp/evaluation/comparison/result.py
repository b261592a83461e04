"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.provenance import Source
from statcmp.evaluation.clinical import calibration_table
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.verdicts import FLATTERING, NO_VERDICT, finding_few_events, rank, recommend
from statcmp.evaluation.designs.base import Design, PairedTest
from statcmp.evaluation.engine.fitted import Fitted
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.reportable import Reportable
from statcmp.evaluation.saved.own_scores import saved_scores
from statcmp.findings import Finding
from statcmp.stats import Metric


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Verdicts(Reportable):
    """The scores and verdicts of a comparison, whether it starts from a table, predictions or scores.

    `Comparison` describes the fields.
    """

    scores: pd.DataFrame
    intervals: pd.DataFrame
    differences: pd.DataFrame
    other_tests: Mapping[str, pd.DataFrame]
    fold_scores: pd.DataFrame
    half_scores: pd.DataFrame | None = None
    metric: str  # the one that decides
    paired_test: PairedTest  # the test behind `differences`
    criteria: Criteria
    plan: Design
    findings: tuple[Finding, ...] = ()
    fitted: Fitted = field(default_factory=Fitted)

    @property
    def test(self) -> str:
        return self.paired_test.name

    @property
    def measure(self) -> Metric:
        """The metric that decides."""
        return self.criteria.metrics[self.metric]

    @property
    def ranking(self) -> pd.DataFrame:
        """A row per model, best first: estimate, low, high, unbeaten, beaten_by, most_behind and lead.

        `lead` is how far the model is ahead of the best of the others, within `lead_low` and `lead_high`
        with 95% confidence. `most_behind` is minus `lead_low`: the most by which another may be better.
        """
        own = self.intervals.xs(self.metric, level="metric")
        return rank(own, self.differences, self.measure)

    @property
    def best(self) -> list[str]:
        """The models that no other was shown to beat, in the order of the ranking."""
        ranking = self.ranking
        return list(ranking.index[ranking["unbeaten"]])

    @property
    def has_verdicts(self) -> bool:
        return bool((self.differences["verdict"] != NO_VERDICT).any())

    @property
    def compares_all_pairs(self) -> bool:
        return self.criteria.reference is None or len(self.scores) <= 2

    @cached_property
    def at_chance(self) -> list[str]:
        """The models that were not shown to beat chance: in AUC or, lacking one, in MCC."""
        lows = self.intervals["low"].fillna(self.intervals["estimate"]).unstack()
        lows = lows.reindex(index=self.scores.index, columns=["auc", "mcc"])
        return list(lows.index[(lows["auc"] - 0.5).fillna(lows["mcc"]) <= 0])

    @property
    def flattered(self) -> list[str]:
        """The models that the metric flatters, since they predict almost no events."""
        return finding_few_events(self.scores) if self.metric in FLATTERING else []

    @cached_property
    def candidates(self) -> list[str]:
        """The unbeaten models that beat chance and are not flattered; none without a verdict."""
        is_judged = self.has_verdicts if len(self.scores) > 1 else self.plan.gives_verdicts
        return [model for model in self.best if is_judged and model not in (*self.at_chance, *self.flattered)]

    @property
    def advice_metric(self) -> Metric:
        """The metric behind `recommended`: the user's, else log loss if all the candidates give risks."""
        has_risks = "log_loss" in self.scores and self.scores["log_loss"][self.candidates].notna().all()
        return self.criteria.metrics["log_loss"] if has_risks and not self.criteria.metric else self.measure

    @property
    def recommended(self) -> str | None:
        """The model to use: the simplest of `candidates` whose loss is within 2% of their lowest.

        It is a decision, not a test, and None if there is no candidate.
        """
        if not self.candidates:
            return None
        scores, metric = self.scores.loc[self.candidates], self.advice_metric
        if "log_loss" in scores:  # which then breaks a tie
            scores = scores.sort_values("log_loss", kind="stable")
        return recommend(scores[metric.name], metric, self.fitted.kinds, self.fitted.n_predictors)

    def scores_table(self) -> pd.DataFrame:
        """Tabulate the scores of all folds, in the form that `compare_scores` reads.

        Returns
        -------
        pandas.DataFrame
            The `fold_scores` and `half_scores`, with what is needed to repeat their test.
        """
        return saved_scores(self.plan, self.fold_scores, self.half_scores, self.measure)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Verdicts):
    """The result of `compare` or `compare_predictions`: scores, verdicts, and the rows behind them.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    scores : pandas.DataFrame
        A row per model and a column per metric, the mean over folds; NaN if unavailable.
    intervals : pandas.DataFrame
        Estimate, low and high (95%) by model and metric.
    differences : pandas.DataFrame
        A row per pair, in `metric`: model_a, model_b, difference (a - b), low, high, pvalue, pvalue_adjusted,
        verdict (of a against b), confidence_level (at which all the intervals hold together), adjustment
        ("max_t" or "bonferroni"), detectable (the difference that these data would find with 80% power),
        size_needed (about how many rows, or sites, would settle the pair), ratio, ratio_low and ratio_high
        (of a's loss to b's) and non_inferior (a to b, within `margin`).
    other_tests : mapping of str to pandas.DataFrame
        The tests shown beside the verdicts: "corrected_t", "mcnemar" or "cochran_q".
    fold_scores : pandas.DataFrame
        Every score, by model, repeat and fold.
    half_scores : pandas.DataFrame or None
        The split-half test's further scores, by model, halving (as repeat), half and fold.
    metric : str
        The name of the metric that decides.
    paired_test : PairedTest
        The test behind `differences`.
    criteria : Criteria
        The metrics, thresholds, margin and reference model by which the models were judged.
    plan : Design
        The folds that all models shared.
    findings : tuple of Finding
        What the reader must know, each with `code`, `message` and `remedy`.
    fitted : Fitted
        What is known of the models' fits; empty for saved predictions.
    dataset : Dataset
        The rows that were scored.
    predictions : Predictions
        The held-out predictions with their outcomes, weights and clusters, without those made in halves.
    development : Dataset or None
        The rows learnt from, if `dataset` is an external test set.
    subgroups : pandas.DataFrame or None
        Estimate, low and high by subgroup, model and metric, if `subgroup` names columns.
    thresholds : pandas.DataFrame or None
        The same by model, rule, threshold and metric, with `thresholds` or `sensitivity`.
    added_value : pandas.DataFrame or None
        With `reference`, each model less that one in AUC, Brier score and net benefit.
    sites, site_differences : pandas.DataFrame or None
        With `site`, each model's `metric` and each pair's difference: at each site, pooled, and as predicted
        for a new site.
    """

    dataset: Dataset
    predictions: Predictions
    development: Dataset | None = None
    subgroups: pd.DataFrame | None = None
    thresholds: pd.DataFrame | None = None
    added_value: pd.DataFrame | None = None
    sites: pd.DataFrame | None = None
    site_differences: pd.DataFrame | None = None

    @property
    def chosen(self) -> pd.DataFrame:
        """Every tuned setting, by model, repeat and fold."""
        return self.fitted.chosen

    @property
    def fit_times(self) -> pd.DataFrame:
        """The seconds that each model's fits took."""
        return self.fitted.fit_times

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Estimate, low and high of the slope, intercept and observed over expected, by model and class."""
        unfitted = [name for name, account in self.fitted.accounts.items() if account.is_frozen]
        return calibration_table(self.plan, self.predictions, self.dataset, unfitted)

    def refit(self, model: str) -> Any:
        """Fit one of the models to all rows.

        Parameters
        ----------
        model : str
            The model's name in this comparison.

        Returns
        -------
        FinalModel
            The fitted model. It predicts from a raw table, in the outcome's own labels.
        """
        return self.fitted.refit(model)

    def predictions_table(self) -> pd.DataFrame:
        """Tabulate the out-of-fold predictions, in the form that `compare_predictions` reads.

        Returns
        -------
        pandas.DataFrame
            A row per prediction, with each model's risk of the event, or a column for each class. A model
            without risks has its scores there. Labels by a rule of its own are in NAME_label.
        """
        stored, dataset, classes = self.predictions, self.dataset, self.dataset.classes
        repeat, fold = np.divmod(stored.folds, self.plan.n_folds)
        columns: list[tuple[str, Any]] = [("row", dataset.rows[stored.rows])]
        if self.plan.is_cross_validation:
            columns += [("repeat", repeat + 1), ("fold", fold + 1)]
        if stored.clusters is not None:
            columns.append(("cluster", stored.clusters + 1))
        if stored.weights is not None:
            columns.append(("weight", stored.weights))
        columns += [(name, by_fold[stored.folds]) for name, by_fold in self.plan.saved_columns().items()]
        columns.append((dataset.target, pd.Categorical.from_codes(stored.y, classes)))
        own_rules = stored.with_own_rule(self.criteria.threshold)
        taken = {"row", "repeat", "fold", "cluster", *(name for name, _ in columns)}
        for model, output in stored.models.items():
            name = f"{model} (model)" if model in taken else model
            labels = pd.Categorical.from_codes(output.labels, classes)
            if output.kind == "labels":
                columns.append((name, labels))
                continue
            values = (
                output.decisions
                if output.kind == "scores" and output.decisions is not None
                else output.values
            )
            if dataset.is_binary:
                columns.append((name, values[:, 1] if values.ndim == 2 else values))
            else:
                columns += [(f"{name}_{label}", values[:, at]) for at, label in enumerate(classes)]
            if model in own_rules or np.isin(values, (0, 1)).all():  # such risks would pass for labels
                columns.append((f"{name}_label", labels))
        return pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)

    def _source(self) -> Source:
        return (self.development or self.dataset).source
