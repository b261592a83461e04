"""Scoring new cases. As in SPSS, a gap or an unseen level leaves a blank, unless the analysis imputed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.description import describe
from statcmp.data.external.later_table import as_identified, read_later_table, with_added
from statcmp.data.prepare import blank_rows
from statcmp.data.reading import typed_table
from statcmp.models.base import TableClassifier
from statcmp.stats.scoring import predicted_classes


def score_new_cases(
    model: TableClassifier,
    dataset: Dataset,
    training: pd.DataFrame,
    new_cases: pd.DataFrame | str | Path,
    threshold: float,
    *,
    allow: object,
    imputes: bool = False,
) -> pd.DataFrame:
    """Return a second table with its predictions. It needs only the columns of `training`.

    If the model `imputes`, it scores cases with gaps too, and `imputed` marks them.
    `extrapolated` marks a case with a number outside the training range, and `not_scored` gives the reason
    for a blank. A column of the table that has one of the added names gains the prefix `earlier_`.
    """
    descriptions = describe(replace(dataset, X=training), training)
    later = read_later_table(descriptions, new_cases, allow=allow, others=list(dataset.table))
    X = later.X.reindex(columns=dataset.X.columns)
    probabilities, reasons = known_probabilities(model, X, training)
    marks = {}
    if imputes:
        marks = {"imputed": (reasons != "") & (later.reasons == "")}
        uses_all = training.shape[1] == dataset.X.shape[1]
        is_blank = uses_all & blank_rows(later.X, dataset.source.substitutions)
        probabilities, reasons = model.predict_proba(X), np.where(is_blank, "no predictor", "")
    reasons = np.where(later.reasons == "", reasons, later.reasons)
    probabilities[reasons != ""] = np.nan
    seen = training.select_dtypes("number")
    is_outside = X[seen.columns].lt(seen.min()) | X[seen.columns].gt(seen.max())
    added = prediction_columns(probabilities, dataset.classes, threshold).assign(
        extrapolated=is_outside.any(axis=1).to_numpy() & (reasons == ""), not_scored=reasons, **marks
    )
    return with_added(as_identified(*typed_table(new_cases)), added)


def known_probabilities(
    model: TableClassifier, X: pd.DataFrame, training: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities, which are NaN for a row with a gap or an unseen level, and those reasons."""
    used = X[training.columns]
    faults = [used.isna().any(axis=1), unseen_levels(used, training).any(axis=1)]
    reasons = np.select(faults, ["a predictor is missing", "level absent from training"], "")
    return np.where((reasons == "")[:, None], model.predict_proba(X), np.nan), reasons


def unseen_levels(X: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Mark, for each categorical column, the rows of `X` whose level no training row has."""
    factors = X.select_dtypes("category").items()
    unseen = {name: column.notna() & ~column.isin(training[name].unique()) for name, column in factors}
    return pd.DataFrame(unseen, index=X.index, dtype=bool)


def prediction_columns(probabilities: np.ndarray, classes: Sequence[str], threshold: float) -> pd.DataFrame:
    columns = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in classes])
    positions = np.where(np.isnan(probabilities[:, 0]), -1, predicted_classes(probabilities, threshold))
    columns.insert(0, "predicted", pd.Categorical.from_codes(positions, classes))
    return columns
