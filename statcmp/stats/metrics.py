"""The ten metrics, for all folds at once. Workers import this module, so it needs NumPy alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError, require, unknown_name
from statcmp.stats.arrays import check_row_order, check_sums, floats

SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps log loss finite, as in scikit-learn
TIE_TOLERANCE = 1e-12  # relative to the distance from 0 or 1, so that extreme risks keep their order


@dataclass(frozen=True)
class Metric:
    """A measure of performance."""

    name: str
    label: str
    higher_is_better: bool
    needs_probabilities: bool
    range: tuple[float, float]


METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", "AUC", True, True, (0, 1)),
        Metric("brier", "Brier score", False, True, (0, 2)),  # at most 1 with two classes
        Metric("log_loss", "Log loss", False, True, (0, np.inf)),
        Metric("accuracy", "Accuracy", True, False, (0, 1)),
        Metric("balanced_accuracy", "Balanced accuracy", True, False, (0, 1)),
        Metric("sensitivity", "Sensitivity", True, False, (0, 1)),
        Metric("specificity", "Specificity", True, False, (0, 1)),
        Metric("ppv", "PPV", True, False, (0, 1)),
        Metric("npv", "NPV", True, False, (0, 1)),
        Metric("mcc", "MCC", True, False, (-1, 1)),
    )
}


def score_folds(
    y: ArrayLike,
    probabilities: ArrayLike,
    fold_of_row: ArrayLike,
    *,
    threshold: float = 0.5,
    weights: ArrayLike | None = None,
    metrics: Iterable[str] | None = None,
) -> dict[str, np.ndarray]:
    """Each metric's value in each fold; NaN where a fold cannot give it.

    The rows of all folds come concatenated, in any order. `y` and `fold_of_row` count from 0, and
    `probabilities` is rows by classes. With two classes, class 1 is the event, predicted when its
    probability is at least `threshold`. With more, the most probable class is predicted, metrics are
    macro averages of one class against the rest, and the Brier score sums over classes.

    >>> risk = np.array([0.1, 0.6, 0.4, 0.3])
    >>> score_folds([0, 1, 0, 1], np.c_[1 - risk, risk], [0, 0, 1, 1])["auc"]
    array([1., 0.])
    """
    names = metric_names(metrics)
    check_row_order(y, probabilities, fold_of_row, weights)
    y, probabilities = checked_predictions(y, probabilities)
    if ROW_LOSSES.keys() & names:
        check_sums(probabilities)
    folds = np.asarray(fold_of_row)
    weights = np.ones(len(y)) if weights is None else floats(weights, "weights")
    if not y.shape == folds.shape == weights.shape:
        raise InputError(f"fold_of_row and weights must each hold one value for each of {len(y):,} rows.")
    if not _counts_from_zero(folds):
        raise InputError("fold_of_row must hold whole numbers, counted from 0.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("weights must be zero or more, and none may be missing.")
    folds = folds.astype(np.intp, copy=False)
    n_folds, n_classes = folds.max() + 1, probabilities.shape[1]

    def tally(classes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(folds * n_classes + classes, amounts, n_folds * n_classes).reshape(n_folds, -1)

    scores: dict[str, np.ndarray] = {}
    if not all(METRICS[name].needs_probabilities for name in names):
        predicted = predicted_classes(probabilities, threshold)
        hits = tally(y, weights * (predicted == y))
        scores |= label_metrics(tally(y, weights), tally(predicted, weights), hits)
    for name in ROW_LOSSES.keys() & names:
        losses = ROW_LOSSES[name](y, probabilities)
        scores[name] = ratio(np.bincount(folds, weights * losses), np.bincount(folds, weights))
    if "auc" in names:
        aucs = [_fold_aucs(y == c, probabilities[:, c], folds, weights) for c in event_classes(n_classes)]
        scores["auc"] = np.mean(aucs, axis=0)
    return {name: scores[name] for name in names}


def metric_names(metrics: Iterable[str] | None) -> list[str]:
    """The names asked for, or all of them."""
    names = [metrics] if isinstance(metrics, str) else list(METRICS if metrics is None else metrics)
    for name in names:
        if name not in METRICS:
            raise unknown_name("metric", name, METRICS)
    return names


def checked_predictions(y: ArrayLike, probabilities: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Class numbers and a rows-by-classes array. A single column is taken as the event's probability."""
    y, probabilities = np.asarray(y), _by_class(probabilities)
    if probabilities.ndim != 2 or y.shape != probabilities.shape[:1] or not y.size:
        raise InputError(f"y has shape {y.shape} and probabilities {probabilities.shape}; rows must match.")
    if not (probabilities.min() >= -1e-6 and probabilities.max() <= 1 + 1e-6):
        raise InputError("Probabilities must lie between 0 and 1, and none may be missing.")
    last = probabilities.shape[1] - 1
    if not _counts_from_zero(y) or y.max() > last:
        raise InputError(f"y must hold class numbers from 0 to {last}, in the order of the probabilities.")
    return y.astype(np.intp, copy=False), probabilities


def _by_class(probabilities: ArrayLike) -> np.ndarray:
    values = floats(probabilities, "probabilities")
    return np.column_stack([1 - values, values]) if values.shape[1:] in ((), (1,)) else values


def _counts_from_zero(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    is_whole = kind in "biu" or (kind == "f" and (np.isfinite(values) & (values == values.round())).all())
    return bool(is_whole and values.min() >= 0)


def event_classes(n_classes: int) -> range:
    """The classes that are each set against the rest."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def predicted_classes(probabilities: ArrayLike, threshold: float = 0.5) -> np.ndarray:
    """Class 1 from `threshold` upwards if there are two classes, otherwise the most probable class."""
    require(0 <= threshold <= 1, "threshold", threshold, "between 0 and 1")
    probabilities = _by_class(probabilities)
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(np.intp)
    return probabilities.argmax(axis=1)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """A quotient that is NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def label_metrics(actual: np.ndarray, predicted: np.ndarray, hits: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics of confusion matrices, from their margins and diagonals (each samples by classes)."""
    total = actual.sum(axis=1)
    # Summing the other classes, not subtracting from the total, leaves an empty margin exactly zero.
    others = 1 - np.eye(actual.shape[1])
    not_actual, not_predicted = actual @ others, predicted @ others
    true_negatives = not_actual - (predicted - hits)
    recall = ratio(hits, actual)
    events = event_classes(actual.shape[1])
    covariance = hits.sum(axis=1) * total - (actual * predicted).sum(axis=1)
    spread = np.sqrt((actual * not_actual).sum(axis=1) * (predicted * not_predicted).sum(axis=1))
    return {
        "accuracy": ratio(hits.sum(axis=1), total),
        "balanced_accuracy": recall.mean(axis=1),
        "sensitivity": recall[:, events].mean(axis=1),
        "specificity": ratio(true_negatives, not_actual)[:, events].mean(axis=1),
        "ppv": ratio(hits, predicted)[:, events].mean(axis=1),
        "npv": ratio(true_negatives, not_predicted)[:, events].mean(axis=1),
        "mcc": ratio(covariance, spread),
    }


def _squared_errors(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] - y) ** 2
    return ((probabilities - (y[:, None] == np.arange(probabilities.shape[1]))) ** 2).sum(axis=1)


def _log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(probabilities[np.arange(len(y)), y].clip(SMALLEST_PROBABILITY, 1))


ROW_LOSSES = {"brier": _squared_errors, "log_loss": _log_losses}


def dense_ranks(scores: np.ndarray) -> np.ndarray:
    """Each score's position among the distinct scores."""
    distinct, position = np.unique(scores, return_inverse=True)
    return np.concatenate([[0], np.cumsum(_rises(distinct))])[position]


def _rises(ordered: np.ndarray) -> np.ndarray:
    """Where a score is above the one before it by more than rounding.

    A matrix product gives identical rows results that differ in their last bits, depending on their
    position. In a table sorted by outcome, ranking those would turn ties into a spurious AUC.
    """
    below = ordered[:-1]
    return ordered[1:] > below + TIE_TOLERANCE * np.minimum(np.abs(below), np.abs(1 - below)).clip(max=1)


def _fold_aucs(event: np.ndarray, scores: np.ndarray, folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of each fold's (event, non-event) pairs that are in order, ties counting half."""
    order = np.argsort(scores)
    # NumPy sorts small integers by radix, which is several times faster than lexsort.
    order = order[np.argsort(folds.astype(np.min_scalar_type(folds.max()))[order], kind="stable")]
    event, scores, folds, weights = event[order], scores[order], folds[order], weights[order]
    starts_tie = np.concatenate([[True], _rises(scores) | (folds[1:] != folds[:-1])])
    tie_of_row, fold_of_tie = np.cumsum(starts_tie) - 1, folds[starts_tie]
    events, others = np.bincount(tie_of_row, weights * event), np.bincount(tie_of_row, weights * ~event)
    fold_events, fold_others = np.bincount(fold_of_tie, events), np.bincount(fold_of_tie, others)
    in_earlier_folds = np.cumsum(fold_others) - fold_others
    outranked = np.cumsum(others) - others / 2 - in_earlier_folds[fold_of_tie]
    return ratio(np.bincount(fold_of_tie, events * outranked), fold_events * fold_others)
