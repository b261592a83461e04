"""Scoring new cases as SPSS does: one with a missing value or an unseen level gets no prediction."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.new_cases import align
from statcmp.data.reading import typed_table
from statcmp.models.base import TableClassifier
from statcmp.stats.metrics import predicted_classes


def scored_cases(
    model: TableClassifier,
    dataset: Dataset,
    training: pd.DataFrame,
    new_cases: pd.DataFrame | str | Path,
    threshold: float,
) -> pd.DataFrame:
    """The second table with its predictions and, last, the column `not_scored`, which gives the reason."""
    table, _ = typed_table(new_cases)
    probabilities, reasons = known_probabilities(model, align(dataset, new_cases), training)
    added = prediction_columns(probabilities, dataset.classes, threshold).assign(not_scored=reasons)
    return pd.concat([table.reset_index(drop=True), added], axis=1)


def known_probabilities(
    model: TableClassifier, X: pd.DataFrame, training: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities, NaN where a column of `training` is missing or has an unseen level; and the reasons."""
    used = X[training.columns]
    faults = [used.isna().any(axis=1), unseen_levels(used, training).any(axis=1)]
    reasons = np.select(faults, ["a predictor is missing", "level absent from training"], "")
    return np.where((reasons == "")[:, None], model.predict_proba(X), np.nan), reasons


def unseen_levels(X: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """For each factor, the rows of `X` whose level no training row has."""
    factors = X.select_dtypes("category").items()
    unseen = {name: column.notna() & ~column.isin(training[name].unique()) for name, column in factors}
    return pd.DataFrame(unseen, index=X.index, dtype=bool)


def prediction_columns(probabilities: np.ndarray, classes: Sequence[str], threshold: float) -> pd.DataFrame:
    columns = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in classes])
    positions = np.where(np.isnan(probabilities[:, 0]), -1, predicted_classes(probabilities, threshold))
    columns.insert(0, "predicted", pd.Categorical.from_codes(positions, classes))
    return columns
