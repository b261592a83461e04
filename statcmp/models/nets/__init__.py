"""The dense, variable-weight and variable-bias nets."""

from statcmp.slow_imports import loading

with loading():  # torch
    from statcmp.models.nets.estimator import (
        DenseClassifier,
        VariableBiasClassifier,
        VariableWeightClassifier,
    )

__all__ = ["DenseClassifier", "VariableBiasClassifier", "VariableWeightClassifier"]
