"""The result of developing a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.evaluation import curves
from statcmp.evaluation.development.optimism import Instability
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.enough_rows import StudySize
from statcmp.evaluation.single_model import ValidatedModel
from statcmp.models.stored.nomogram import Nomogram, nomogram
from statcmp.models.stored.schema import ModelFile


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Development(ValidatedModel):
    """The result of `develop`: the final model, and how well it will do on new rows.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    dataset : Dataset
        The rows learnt from.
    model : FinalModel
        The model fitted to all rows. It predicts from a raw table.
    held_out : Comparison
        The comparison of this model alone, whose predictions give the curves and the tables of thresholds,
        subgroups and sites.
    complete_cases : Comparison or None
        The same on the complete rows, if values were missing and enough rows were not.
    threshold_rule : {"given", "sensitivity", "model", "prevalence"}
        Where the model's threshold came from.
    findings : tuple of Finding
        What the reader must know, each with `code`, `message` and `remedy`.
    performance : pandas.DataFrame
        A row per metric: apparent, validated, and the low and high (95%) of the latter.
    risks : numpy.ndarray
        The model's risks for the rows learnt from.
    validation : {"bootstrap", "cross_validation", "site", "time", "external"}
        What the validated performance rests on.
    n_resamples : int
        The number of resamples to which the model was refitted.
    optimism : pandas.DataFrame or None
        For a regression, a row per bootstrap sample and a column per metric [1]_.
    trusts_bootstrap : bool
        Whether that optimism is small enough for the bootstrap to find all of it.
    effects : pandas.DataFrame or None
        By predictor, the risk at each `value` or `level`. For a regression, low and high hold 95% of the
        bootstrap models.
    odds_ratios : pandas.DataFrame or None
        For a regression, that of each level against the reference, and of a number's upper quartile against
        its lower, with low and high as in `effects`. They are NaN where not estimable.
    selected : pandas.Series or None
        For a stepwise regression, the share of bootstrap samples that kept each term.
    importance : pandas.DataFrame or None
        By predictor, the fall in held-out AUC when it is shuffled: estimate, low and high.
    instability : Instability
        How far the risks of models fitted to resamples lie from the final model's [2]_.
    sample_size : StudySize
        Riley's minimum sample size, beside the number of independent units at hand.

    References
    ----------
    .. [1] Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models,
       evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med 1996;15:361–87.
    .. [2] Riley RD, Collins GS. Stability of clinical prediction models developed using statistical or
       machine learning methods. Biom J 2023;65:e2200302.
    """

    risks: np.ndarray
    validation: str
    n_resamples: int
    optimism: pd.DataFrame | None
    trusts_bootstrap: bool
    effects: pd.DataFrame | None
    odds_ratios: pd.DataFrame | None
    selected: pd.Series | None
    importance: pd.DataFrame | None
    instability: Instability
    sample_size: StudySize

    @property
    def is_regression(self) -> bool:
        return self.optimism is not None

    @property
    def update(self) -> str | None:
        """The way in which an existing model was updated, if that is what the model is."""
        [spec] = self.held_out.fitted.specs.values()
        return spec.model.update

    @cached_property
    def nomogram(self) -> Nomogram | None:
        """For a regression, the points of each predictor's values and the risk of their total."""
        return nomogram(self.model.about) if isinstance(self.model.about, ModelFile) else None

    @property
    def records(self) -> tuple[Predictions, Predictions]:
        """The apparent and the held-out predictions."""
        dataset, probabilities = self.dataset, np.column_stack([1 - self.risks, self.risks])
        apparent = curves.record_from_probabilities(
            dataset.y, probabilities, weights=dataset.weights, clusters=dataset.clusters
        )
        return apparent, self.record

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The "apparent" and the "held_out" curve: predicted, observed, low and high."""
        apparent, held_out = self.records
        both = {
            "apparent": curves.smoothed_calibration(apparent),
            "held_out": curves.smoothed_calibration(held_out, self.held_out.plan),
        }
        return pd.concat(both, names=["curve"]).droplevel(1)

    @cached_property
    def decision_curve(self) -> pd.DataFrame:
        """Net benefit by threshold: apparent, held_out with its low and high, and treat_all."""
        curve = super().decision_curve
        apparent = curves.decision_curve(self.records[0], curve.index.to_numpy())["net_benefit"]
        return pd.concat([apparent.rename("apparent"), curve], axis=1)
