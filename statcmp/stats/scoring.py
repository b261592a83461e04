"""From arrays of probabilities to labels and scores. Workers import this module, so it needs NumPy alone."""

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError, require
from statcmp.stats.arrays import check_row_order, check_sums, floats
from statcmp.stats.metrics import Metrics, metrics_of
from statcmp.stats.samples import Folds, Predicted


def score_folds(
    y: ArrayLike,
    probabilities: ArrayLike,
    fold_of_row: ArrayLike,
    *,
    threshold: float = 0.5,
    weights: ArrayLike | None = None,
    metrics: Metrics = None,
) -> dict[str, np.ndarray]:
    """Compute each metric in each fold, from the concatenated predictions of all folds.

    With more than two classes, the most probable class is predicted, metrics are macro averages of one class
    against the rest, and the Brier score sums over classes.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The observed classes, numbered from 0. Of two classes, 1 is the event.
    probabilities : array_like of shape (n_rows, n_classes) or (n_rows,)
        Each class's predicted probability, or the event's alone.
    fold_of_row : array_like of shape (n_rows,)
        Each row's fold, numbered from 0. The rows may come in any order.
    threshold : float, default 0.5
        With two classes, the probability from which a row is classed an event.
    weights : array_like of shape (n_rows,), optional
        Weights of zero or more, as scikit-learn's `sample_weight`.
    metrics : str or iterable of str or Metric, optional
        The metrics to compute; by default all of `METRICS`.

    Returns
    -------
    dict of str to numpy.ndarray
        By metric, a value for each fold; NaN where a fold cannot give one.

    Examples
    --------
    >>> risk = np.array([0.1, 0.6, 0.4, 0.3])
    >>> score_folds([0, 1, 0, 1], np.c_[1 - risk, risk], [0, 0, 1, 1])["auc"]
    array([1., 0.])
    """
    chosen = metrics_of(metrics)
    check_row_order(y, probabilities, fold_of_row, weights)
    y, probabilities = checked_predictions(y, probabilities)
    if any(metric.needs == "probabilities" for metric in chosen):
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
    labels = predicted_classes(probabilities, threshold)
    samples = Folds(
        Predicted(y, probabilities, labels, folds=folds, weights=weights), threshold, folds.max() + 1
    )
    return {metric.name: metric.compute(samples) for metric in chosen}


def checked_predictions(y: ArrayLike, probabilities: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return class numbers and a rows-by-classes array. A single column is the event's probability."""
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


def predicted_classes(probabilities: ArrayLike, threshold: float = 0.5) -> np.ndarray:
    """Classify rows from their predicted probabilities.

    Parameters
    ----------
    probabilities : array_like of shape (n_rows, n_classes) or (n_rows,)
        Each class's predicted probability, or the event's alone.
    threshold : float, default 0.5
        With two classes, the probability from which a row is classed an event.

    Returns
    -------
    numpy.ndarray
        Each row's class number. With more than two classes it is that of the most probable class.
    """
    require(0 <= threshold <= 1, "threshold", threshold, "between 0 and 1")
    probabilities = _by_class(probabilities)
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(np.intp)
    return probabilities.argmax(axis=1)


def confusion_counts(
    y: np.ndarray, predicted: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the confusion matrix, observed by predicted, of classes that are numbered from 0."""
    return np.bincount(y * n_classes + predicted, weights, n_classes**2).reshape(n_classes, n_classes)
