"""The shape of a net: dense layers, of which one may have variable weights or biases."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from statcmp.models.nets.layers import PREDICTORS, initial_bound
from statcmp.models.stacked import Activation

Kind = Literal["dense", "weights", "bias"]
# One dictionary per layer, keyed by the paper's letters.
Parameters = list[dict[str, np.ndarray]]

BIASES = ("b", "c")


class Layer(NamedTuple):
    """`source` says where a variable layer takes p from: 0 is the net's input, k its kth hidden layer."""

    n_outputs: int
    activation: Activation
    kind: Kind = "dense"
    source: int = 0
    g: Activation = "identity"


@dataclass(frozen=True)
class Architecture:
    """The layers in order, ending in logits. The input's width is left open: it differs between folds."""

    layers: tuple[Layer, ...]

    @property
    def n_logits(self) -> int:
        return self.layers[-1].n_outputs

    @property
    def only_weighs_inputs(self) -> bool:
        """Whether the inputs feed a dense layer and nothing else."""
        return self.layers[0].kind == "dense" and all(
            own.kind == "dense" or own.source for own in self.layers
        )

    def shapes(self, width: int) -> list[dict[str, tuple[int, ...]]]:
        sizes = self._sizes(width)
        return [_shapes(layer, n, sizes[layer.source]) for layer, n in zip(self.layers, sizes, strict=False)]

    def n_parameters(self, width: int) -> int:
        return sum(math.prod(shape) for layer in self.shapes(width) for shape in layer.values())

    def values_per_row(self, width: int) -> int:
        """How many numbers a forward pass holds for one row."""
        return sum(self._sizes(width)) + sum(math.prod(layer.get("a", (0,))) for layer in self.shapes(width))

    def initial_parameters(self, width: int, rng: np.random.Generator) -> Parameters:
        """Drawn as the public layers draw theirs."""
        parameters = []
        for layer, n, shapes in zip(self.layers, self._sizes(width), self.shapes(width), strict=False):
            bounds = {name: initial_bound(name, shapes[name], n, layer.n_outputs) for name in shapes}
            parameters.append(
                {name: rng.uniform(-bounds[name], bounds[name], shapes[name]) for name in shapes}
            )
        return parameters

    def _sizes(self, width: int) -> list[int]:
        return [width, *(layer.n_outputs for layer in self.layers)]


def penalty_factor(name: str, shape: tuple[int, ...]) -> float:
    """The multiple of `alpha` that a parameter array bears.

    A predicted weight sums one entry of A for each feature of p. Penalising A by their number gives it
    the same prior spread as an ordinary weight; without that, variable weights overfit small tables.
    """
    return shape[0] if name in PREDICTORS else float(name not in BIASES)


def _shapes(layer: Layer, n: int, p: int) -> dict[str, tuple[int, ...]]:
    m = layer.n_outputs
    if layer.kind == "weights":
        return {"A": (p, n, m), "a": (n, m), "b": (m,)}
    if layer.kind == "bias":
        return {"W": (n, m), "U": (p, m), "c": (m,)}
    return {"W": (n, m), "b": (m,)}
