"""A multilayer perceptron that sizes and trains itself as SPSS's does."""

from statcmp.slow_imports import loading

with loading():  # torch
    from statcmp.models.spss_mlp.estimator import SPSSMLPClassifier

__all__ = ["SPSSMLPClassifier"]
