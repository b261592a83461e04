"""The estimators' `sample_weight` and `class_weight`, which mean what they do in scikit-learn."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from statcmp.errors import InputError, require
from statcmp.models.base import as_number

ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


def check_sample_weight(sample_weight: ArrayLike | None, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a weight for each row. `y` holds positions in `classes`, each of which needs some weight."""
    if sample_weight is None:
        return np.ones(len(y))
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must hold {len(y):,} numbers, none negative or missing.")
    if not (totals := np.bincount(y, weights)).all():
        raise InputError(f"Every weight of class {str(classes[totals.argmin()])!r} is zero. Leave it out.")
    return weights


def class_weight_by_row(
    class_weight: ClassWeight, y: np.ndarray, weights: np.ndarray, classes: np.ndarray | None = None
) -> np.ndarray:
    """Return the weight of each row's class. "balanced" gives all classes the same total of `weights`.

    A mapping's keys are among `classes`, which in a fold are the classes' numbers.
    """
    if class_weight is None:
        return np.ones(len(y))
    is_valid = class_weight == "balanced" or (
        isinstance(class_weight, Mapping) and all(as_number(own) > 0 for own in class_weight.values())
    )
    require(is_valid, "class_weight", class_weight, "'balanced' or a dict of class to positive number")
    classes = np.arange(y.max() + 1) if classes is None else classes
    given = dict(class_weight) if isinstance(class_weight, Mapping) else class_weight
    try:
        return compute_class_weight(given, classes=classes, y=classes[y], sample_weight=weights)[y]
    except ValueError:
        raise InputError(
            f"class_weight names {list(given)}, but the classes are {classes.tolist()}."
        ) from None


def describe_class_weight(class_weight: ClassWeight) -> str:
    """Return the words that follow "logistic regression" in a methods paragraph."""
    if class_weight is None:
        return ""
    return (
        " (classes weighted to balance)" if class_weight == "balanced" else f" (class weights {class_weight})"
    )
