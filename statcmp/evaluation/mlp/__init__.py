"""SPSS's multilayer perceptron procedure."""

import lazy_loader

# The analysis loads on first use, so that the command can read its parameters quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"analysis": ["analyse_mlp"]})
