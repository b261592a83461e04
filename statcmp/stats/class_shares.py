"""How much a score varies because another study would hold other shares of the classes."""

import numpy as np

from statcmp.stats.bootstrap import Reweighted
from statcmp.stats.metrics import Metric
from statcmp.stats.results import welch_df
from statcmp.stats.samples import Predicted

COPIES = 4  # every row counts so often; each class in turn then counts once more, and once less
SHARE_FREE = ("auc", "balanced_accuracy")


def variance_from_class_shares(
    metric: Metric, predicted: Predicted, threshold: float, units_per_class: np.ndarray
) -> float:
    """The delta method's variance, with each class's count of independent units as a Poisson count."""
    if metric.name in SHARE_FREE:
        return 0.0
    shift = np.eye(len(units_per_class))
    counts = COPIES + np.hstack([shift, -shift])
    more, fewer = metric.of(Reweighted(predicted, threshold, predicted.y, counts, {})).reshape(2, -1)
    slopes = np.nan_to_num(more - fewer) * COPIES / 2
    return float(np.sum(slopes**2 / np.maximum(units_per_class, 1)))


def class_df(units_per_class: np.ndarray) -> float:
    """Welch's degrees of freedom for a contrast of the classes: near the rarest one's count if it is rare."""
    counts = np.maximum(units_per_class, 2)
    return welch_df(1 / counts, counts - 1)
