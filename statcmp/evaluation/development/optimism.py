"""A model's apparent performance, its optimism, and the instability of its risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical import ICI, INTERCEPT, RATIO, SLOPE
from statcmp.evaluation.single_model import SCORES
from statcmp.models.folds import Fold
from statcmp.stats.arrays import weighted_quantiles
from statcmp.stats.bootstrap import MAX_UNDEFINED
from statcmp.stats.calibration import slopes_and_intercepts
from statcmp.stats.inputs import row_weights
from statcmp.stats.metrics import METRICS
from statcmp.stats.risk_curves import integrated_calibration_index
from statcmp.stats.samples import Folds, Predicted, ratio
from statcmp.stats.scoring import checked_predictions

RANGES = {name: METRICS[name].range for name in SCORES} | dict.fromkeys((SLOPE, INTERCEPT), (-np.inf, np.inf))
RANGES[RATIO] = (0, np.inf)
RISKS_AT_ONCE, MAX_AT_ONCE = 2**14, 50
# In AUC, and as a share of the pairs in the wrong order. Beyond them, simulated bias passed 0.01.
MAX_OPTIMISM, MAX_SHARE_OF_ERRORS = 0.04, 0.3
MAX_BINS, MIN_IN_BIN = 20, 15  # a bin describes no single patient
SHARES = {"low": 0.025, "lower_quartile": 0.25, "upper_quartile": 0.75, "high": 0.975}


def apparent_performance(
    y: np.ndarray, risk: np.ndarray, weights: np.ndarray | None = None, clusters: np.ndarray | None = None
) -> pd.Series:
    """Score a model's risks for the rows that it was fitted to."""
    [scores] = _performance(y, risk[None], weights, np.ones((1, len(y)), np.intp))
    ici = integrated_calibration_index(y, risk, clusters=clusters, weights=weights)
    return pd.Series([*scores[0], ici], pd.Index([*RANGES, ICI], name="metric"))


def optimisms(
    y: np.ndarray, risks: np.ndarray, folds: Sequence[Fold], weights: np.ndarray | None = None
) -> pd.DataFrame:
    """Tabulate the optimism of each resample's model: its score on that resample, less that on the table.

    `risks` is resamples by rows of the table.
    """
    size, gaps = min(max(RISKS_AT_ONCE // len(y), 1), MAX_AT_ONCE), []
    for start in range(0, len(folds), size):
        counts = np.array([np.bincount(fold.train, minlength=len(y)) for fold in folds[start : start + size]])
        on_resample, on_table = _performance(
            y, risks[start : start + size], weights, counts, np.ones_like(counts)
        )
        gaps.append(on_resample - on_table)
    return pd.DataFrame(np.vstack(gaps), columns=list(RANGES))


def mean_optimism(gaps: pd.DataFrame) -> pd.Series:
    """Average the optimisms; NaN if too many resamples lack a metric, as separated ones lack a slope."""
    return gaps.mean().mask(gaps.isna().mean() > MAX_UNDEFINED)


def can_be_trusted(apparent: pd.Series, gaps: pd.DataFrame) -> bool:
    """Tell whether the optimism is small enough for the bootstrap to find all of it.

    A resample shares two thirds of its units with the table, which hides part of a large optimism.
    """
    optimism = mean_optimism(gaps)
    left_to_gain = 1 - (apparent["auc"] - optimism["auc"])
    is_small = optimism["auc"] <= min(MAX_OPTIMISM, MAX_SHARE_OF_ERRORS * left_to_gain)
    return bool(is_small and (apparent[optimism.index] - optimism).notna().all())


def correct_for_optimism(
    apparent: pd.Series, gaps: pd.DataFrame, cross_validated: pd.DataFrame
) -> pd.DataFrame:
    """Move the cross-validated intervals to the optimism-corrected estimates.

    The spread over resamples would be too narrow, since their models separate the rows better than is true.
    The ICI stays cross-validated: it is a distance, which subtracting an optimism could make negative.
    """
    shift = (apparent - mean_optimism(gaps) - cross_validated["estimate"])[list(RANGES)]
    least, most = pd.DataFrame(RANGES).to_numpy()
    corrected = cross_validated.loc[shift.index].add(shift, axis=0).clip(least, most, axis=0)
    return pd.concat([corrected, cross_validated.loc[[ICI]]])


def _performance(
    y: np.ndarray, risks: np.ndarray, weights: np.ndarray | None, *countings: np.ndarray
) -> list[np.ndarray]:
    """Return a table of samples by metrics for each way of counting the rows, ranking the risks only once.

    `risks` and each of `countings` are samples by rows.
    """
    n_samples = len(risks)
    classes, probabilities = checked_predictions(np.tile(y, n_samples), risks.ravel())
    folds, tiled = (
        np.arange(n_samples).repeat(len(y)),
        None if weights is None else np.tile(weights, n_samples),
    )
    predicted = Predicted(classes, probabilities, classes, folds=folds, weights=tiled)
    tables = []
    for counts in countings:
        samples = Folds(predicted, 0.5, n_samples, counts.ravel())
        scores = [METRICS[name].compute(samples) for name in SCORES]
        drawn = counts * row_weights(weights, len(y))
        lines = slopes_and_intercepts(y == 1, risks, drawn)
        tables.append(np.column_stack([*scores, *lines, ratio(drawn @ y, np.vecdot(drawn, risks))]))
    return tables


@dataclass(frozen=True, repr=False)
class Instability:
    """How far the risks of models fitted to resamples lie from the final model's.

    Attributes
    ----------
    mean_absolute_difference : float
        The weighted mean over all rows and resamples.
    reclassified : float
        How often a resample's model puts a row on the other side of `threshold`.
    bands : pandas.DataFrame
        For bins of rows by their final risk: the mean of that `risk`, and the ranges that hold 95% (low,
        high) and 50% of the resamples' risks.
    """

    mean_absolute_difference: float
    reclassified: float
    threshold: float
    bands: pd.DataFrame

    @classmethod
    def from_risks(
        cls, risk: np.ndarray, resampled: np.ndarray, threshold: float, weights: np.ndarray | None = None
    ) -> Self:
        """Compare the final model's `risk` with `resampled`, which is resamples by rows."""
        n_bins, weights = min(max(len(risk) // MIN_IN_BIN, 1), MAX_BINS), row_weights(weights, len(risk))
        bands, total = [], 0.0
        for rows in np.array_split(np.argsort(risk, kind="stable"), n_bins):
            # Differences, so that the spread of the final risks within a bin does not widen its band.
            differences = resampled[:, rows] - risk[rows]
            centre, tiled = (
                np.average(risk[rows], weights=weights[rows]),
                np.tile(weights[rows], len(resampled)),
            )
            limits = centre + weighted_quantiles(differences.ravel(), list(SHARES.values()), tiled)
            bands.append((centre, *limits.clip(0, 1), len(rows)))
            total += np.abs(differences).sum(axis=0) @ weights[rows]
        reclassified = np.mean((resampled >= threshold) != (risk >= threshold), axis=0) @ weights / len(risk)
        table = pd.DataFrame(bands, columns=["risk", *SHARES, "rows"])
        return cls(total / resampled.size, float(reclassified), threshold, table)

    def __repr__(self) -> str:
        return (
            f"Instability(mean_absolute_difference={self.mean_absolute_difference:.3f}, "
            f"reclassified={self.reclassified:.3f})"
        )
