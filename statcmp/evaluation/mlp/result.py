"""What `analyse_mlp` returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.mlp.partition import SAMPLES, Partition
from statcmp.evaluation.mlp.sensitivity import Sensitivity
from statcmp.evaluation.new_cases import prediction_columns
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.spss_mlp import SPSSMLPClassifier


@dataclass(frozen=True, repr=False)
class MLPAnalysis(Reportable):
    """A fitted network and its tables. The model's classes are positions in `dataset.classes`."""

    presenter = "mlp"

    dataset: Dataset  # the complete rows
    partition: Partition
    model: SPSSMLPClassifier
    probabilities: np.ndarray  # rows by classes; NaN where a level is absent from training
    case_processing: pd.DataFrame  # n, and share of the valid cases
    summary: pd.DataFrame  # by sample: error, incorrect (a share), auc
    classification: pd.DataFrame  # counts: (sample, observed) by predicted
    holdout: pd.DataFrame | None  # by metric: estimate, low, high
    importance: pd.DataFrame
    sensitivity: Sensitivity | None
    new_cases: pd.DataFrame | None
    findings: tuple[Finding, ...]

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per case, numbered as in the table read."""
        known = {
            "row": self.dataset.rows,
            "sample": np.array([*SAMPLES, "Excluded"])[self.partition.samples],
            "observed": np.array(self.dataset.classes)[self.dataset.y],
        }
        predicted = prediction_columns(self.probabilities, self.dataset.classes, self.model.threshold)
        return pd.DataFrame(known).join(predicted)
