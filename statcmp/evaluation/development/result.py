"""The result of developing a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation import curves
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.validation import Instability
from statcmp.evaluation.engine.fitted import Account
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.enough_rows import StudySize
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.stored.model import FinalModel


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Development(Reportable):
    """The result of `develop`: the final model, and how well it will do on new rows.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    dataset : Dataset
        The rows learnt from.
    model : FinalModel
        The model fitted to all rows. It predicts from a raw table.
    risks : numpy.ndarray
        Its risks for those rows.
    performance : pandas.DataFrame
        A row per metric: apparent, validated, and the low and high (95%) of the latter.
    validation : {"bootstrap", "cross_validation", "site", "time", "external"}
        What the validated performance rests on.
    held_out : Comparison
        The comparison of this model alone, whose predictions give the curves and the tables of thresholds,
        subgroups and sites.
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
    findings : tuple of Finding
        What the reader must know, each with `code`, `message` and `remedy`.

    References
    ----------
    .. [1] Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models,
       evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med 1996;15:361–87.
    .. [2] Riley RD, Collins GS. Stability of clinical prediction models developed using statistical or
       machine learning methods. Biom J 2023;65:e2200302.
    """

    dataset: Dataset
    model: FinalModel
    risks: np.ndarray
    performance: pd.DataFrame
    validation: str
    held_out: Comparison
    n_resamples: int
    optimism: pd.DataFrame | None
    trusts_bootstrap: bool
    effects: pd.DataFrame | None
    odds_ratios: pd.DataFrame | None
    selected: pd.Series | None
    importance: pd.DataFrame | None
    instability: Instability
    sample_size: StudySize
    findings: tuple[Finding, ...]

    @property
    def account(self) -> Account:
        [account] = self.held_out.fitted.accounts.values()
        return account

    @property
    def is_regression(self) -> bool:
        return self.optimism is not None

    @property
    def thresholds(self) -> pd.DataFrame | None:
        """Held-out sensitivity, specificity, predictive values and net benefit at several risks."""
        table = self.held_out.thresholds
        return None if table is None else table.droplevel("model")

    @property
    def subgroups(self) -> pd.DataFrame | None:
        table = self.held_out.subgroups
        return None if table is None else table.droplevel("model")

    @property
    def records(self) -> tuple[Predictions, Predictions]:
        """The apparent and the held-out predictions."""
        dataset, probabilities = self.dataset, np.column_stack([1 - self.risks, self.risks])
        apparent = curves.record_from_probabilities(
            dataset.y, probabilities, weights=dataset.weights, clusters=dataset.clusters
        )
        [held_out] = curves.records_by_model(self.held_out.predictions).values()
        return apparent, held_out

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
        apparent, held_out = self.records
        thresholds = curves.decision_thresholds(held_out)
        curve = curves.decision_curve(held_out, thresholds, with_band=True)
        curve.insert(0, "apparent", curves.decision_curve(apparent, thresholds)["net_benefit"])
        return curve.rename(columns={"net_benefit": "held_out"})
