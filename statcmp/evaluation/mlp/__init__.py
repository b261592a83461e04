"""SPSS's multilayer perceptron procedure."""

from statcmp.evaluation.mlp.analysis import MLPAnalysis, analyse_mlp

__all__ = ["MLPAnalysis", "analyse_mlp"]
