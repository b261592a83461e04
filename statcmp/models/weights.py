"""Row weights in a fit: scikit-learn's `sample_weight` and `class_weight`, applied to a `Problem`."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError, quoted, require
from statcmp.models.folds import Problem

type ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


def check_sample_weight(sample_weight: ArrayLike | None, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the weights as floats, or ones for None. `y` holds positions in `classes`."""
    wrong = InputError(f"sample_weight must hold {len(y):,} numbers, none negative or missing.")
    try:
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    except TypeError, ValueError:
        raise wrong from None
    if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise wrong
    if not (totals := np.bincount(y, weights)).all():
        raise InputError(f"Every weight of class {str(classes[totals.argmin()])!r} is zero. Leave it out.")
    return weights


def weights_or_ones(problem: Problem) -> np.ndarray:
    """Return the weight of each of the problem's rows, which is 1 if it has no weights."""
    return np.ones(len(problem.y)) if problem.weights is None else problem.weights


def class_factors(
    class_weight: ClassWeight, y: np.ndarray, weights: np.ndarray, classes: np.ndarray | None = None
) -> np.ndarray:
    """Return the weight of each class. "balanced" gives the classes equal totals of `weights`.

    The keys of a mapping are among `classes`, or are class numbers if those are not given.
    """
    check_class_weight(class_weight)
    totals = np.bincount(y, weights)
    if not isinstance(class_weight, Mapping):
        return totals.mean() / totals if class_weight else np.ones(len(totals))
    labels = list(range(len(totals))) if classes is None else classes.tolist()
    unknown = [key for key in class_weight if key not in labels]
    # As in scikit-learn, a key may name a class that this training set lacks, if no class is left out.
    if unknown and not all(label in class_weight for label in labels):
        raise InputError(f"`class_weight` names {quoted(unknown)}, but the classes are {quoted(labels)}.")
    return np.array([class_weight.get(label, 1) for label in labels], dtype=float)


def with_class_weight(
    problem: Problem, class_weight: ClassWeight, train: np.ndarray, classes: np.ndarray | None = None
) -> Problem:
    """Return the problem with each row's weight multiplied by that of its class in the rows `train`."""
    if class_weight is None:
        return problem
    weights = weights_or_ones(problem)
    factors = class_factors(class_weight, problem.y[train], weights[train], classes)
    return replace(problem, weights=weights * factors[problem.y])


def check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, Mapping):
        is_valid = all(
            isinstance(weight, Real) and 0 < float(weight) < np.inf for weight in class_weight.values()
        )
    else:
        is_valid = class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced")
    require(is_valid, "class_weight", class_weight, "None, 'balanced' or a dict of positive weights by class")


def describe_class_weight(class_weight: ClassWeight) -> str:
    """Return the words that follow a model's name in a methods paragraph; none without class weights."""
    if isinstance(class_weight, Mapping):
        return f" (class weights {dict(class_weight)})"
    return " (balanced class weights)" if class_weight else ""


def unless_all_ones(weights: np.ndarray) -> np.ndarray | None:
    """Return None for weights that are all 1.

    Given any weights, even ones, scikit-learn's forests draw other bootstrap samples from the same seed.
    """
    return None if (weights == 1).all() else weights
