"""The study's nets, and the settings among which each one chooses inside a training fold."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from statcmp.errors import InputError
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets import DenseClassifier, VariableBiasClassifier, VariableWeightClassifier
from statcmp.models.nets.estimator import NetClassifier
from statcmp.models.search import Searched

INNER_FOLDS = 3
FOLDS_AT_ONCE = 10
# At the estimators' default rate, the smaller nets are still far from their least training loss.
LEARNING_RATE = 0.1


class SquaredError:
    """The Brier score, summed so that every training row counts alike."""

    label = "the Brier score"

    def losses(self, problem: Problem, folds: Sequence[Fold], fits: Sequence[FoldFit]) -> np.ndarray:
        truths = (np.eye(problem.n_classes)[problem.y[fold.test]] for fold in folds)
        errors = (fit.probabilities - truth for fit, truth in zip(fits, truths, strict=True))
        return np.array([np.square(error).sum() for error in errors])


def searched_nets(
    width: int, hidden_units: Sequence[int], penalties: Sequence[float], **training: Any
) -> dict[str, Searched]:
    """The five nets, each with one candidate for every size and penalty."""
    training["learning_rate_init"] = LEARNING_RATE

    def search(kind: type[NetClassifier], sizes: Sequence[int], **settings: Any) -> Searched:
        pairs = list(product(sizes, penalties))
        nets = tuple(kind(units, alpha=alpha, **settings, **training) for units, alpha in pairs)
        grid = tuple({"hidden_layer_sizes": units, "alpha": alpha} for units, alpha in pairs)
        return Searched(nets, grid, SquaredError(), INNER_FOLDS, FOLDS_AT_ONCE)

    nets = {"dense": search(DenseClassifier, hidden_units)}
    for placement in ("output", "hidden"):
        sizes = [half_size_units(units, width, placement) for units in hidden_units]
        nets[f"vb_{placement}"] = search(VariableBiasClassifier, sizes, placement=placement)
    for placement in ("output", "hidden"):
        nets[f"vw_{placement}"] = search(VariableWeightClassifier, hidden_units, placement=placement)
    return nets


def half_size_units(dense_units: int, width: int, placement: str) -> int:
    """The most units that a variable-bias net can have on half the parameters of the dense net."""
    budget = DenseClassifier(dense_units).count_parameters(width) / 2
    units = 0
    while VariableBiasClassifier(units + 1, placement=placement).count_parameters(width) <= budget:
        units += 1
    if not units:
        raise InputError(f"No net has half the parameters of {dense_units} units. Raise `hidden_units`.")
    return units
