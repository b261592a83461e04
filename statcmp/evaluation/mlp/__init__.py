"""SPSS's multilayer perceptron procedure."""

from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.evaluation.mlp.result import MLPAnalysis

__all__ = ["MLPAnalysis", "analyse_mlp"]
