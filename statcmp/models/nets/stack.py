"""The architecture of a net, and the logits and gradients of a stack of such nets in closed form.

Tensors are laid out as in `statcmp.models.stacked`. In the letters of "Variable Weights Neural Network For
Diabetes Classification", a dense layer is f(xW + b), a variable-bias layer f(xW + g(pU + c)) and a
variable-weight layer f(x·g(pA + a) + b). The part that reads p is the layer's `hypernetwork`.

Call `forward(x, p)`, `backward(grad_output)` and `x_gradient()` once each, in that order. `backward` writes
the parameters' gradients and overwrites `grad_output` with the pre-activation gradient, which is read again
later. `x_gradient` destroys the predicted weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from statcmp.models.devices import to_device
from statcmp.models.nets.layers import HYPERNETWORK_WEIGHTS, initial_bound
from statcmp.models.stacked import (
    Activation,
    Inputs,
    StackedDense,
    activate,
    activation_backward,
    stack_padded,
)

Kind = Literal["dense", "weights", "bias"]
# One dictionary per layer, keyed by the paper's letters.
Parameters = list[dict[str, np.ndarray]]
BIASES = ("b", "c")
Tensors = dict[str, Tensor]


class LayerShape(NamedTuple):
    """A layer's size and kind. A variable layer takes p from `source`: the input if 0, else that layer."""

    n_outputs: int
    activation: Activation
    kind: Kind = "dense"
    source: int = 0
    g: Activation = "identity"


@dataclass(frozen=True)
class Architecture:
    """A net's layers in order, ending in logits. The input's width is left open: folds differ in it."""

    layers: tuple[LayerShape, ...]

    @property
    def n_logits(self) -> int:
        return self.layers[-1].n_outputs

    @property
    def has_dense_input_layer(self) -> bool:
        """Whether the inputs feed a dense layer and nothing else."""
        return self.layers[0].kind == "dense" and all(
            layer.kind == "dense" or layer.source for layer in self.layers
        )

    def shapes(self, width: int) -> list[dict[str, tuple[int, ...]]]:
        sizes = self._sizes(width)
        return [_shapes(layer, n, sizes[layer.source]) for layer, n in zip(self.layers, sizes, strict=False)]

    def n_parameters(self, width: int) -> int:
        return sum(math.prod(shape) for layer in self.shapes(width) for shape in layer.values())

    def values_per_row(self, width: int) -> int:
        """Count the numbers that a forward pass holds for one row."""
        return sum(self._sizes(width)) + sum(math.prod(layer.get("a", (0,))) for layer in self.shapes(width))

    def initial_parameters(self, width: int, rng: np.random.Generator) -> Parameters:
        """Draw starting parameters from the distributions that the public layers use."""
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
    """Return the multiple of `alpha` by which a parameter array is penalised.

    A predicted weight sums one entry of A for each feature of p. Penalising A by their number gives it
    the same prior spread as an ordinary weight; without that, variable weights overfit small tables.
    """
    if name in BIASES:
        return 0.0
    return shape[0] if name in HYPERNETWORK_WEIGHTS else 1.0


def _shapes(layer: LayerShape, n: int, p: int) -> dict[str, tuple[int, ...]]:
    m = layer.n_outputs
    if layer.kind == "weights":
        return {"A": (p, n, m), "a": (n, m), "b": (m,)}
    if layer.kind == "bias":
        return {"W": (n, m), "U": (p, m), "c": (m,)}
    return {"W": (n, m), "b": (m,)}


class NetStack:
    """Nets of one architecture, with all their weights in the flat tensor `weights`, and its `gradient`."""

    def __init__(
        self, architecture: Architecture, nets: Sequence[Parameters], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.architecture = architecture
        self._unpadded_shapes = [
            [{name: a.shape for name, a in layer.items()} for layer in net] for net in nets
        ]
        blocks = [
            {name: stack_padded([net[depth][name] for net in nets], dtype, device) for name in layer}
            for depth, layer in enumerate(nets[0])
        ]
        self._shapes = [{name: block.shape for name, block in layer.items()} for layer in blocks]
        self.weights = torch.cat([block.flatten() for layer in blocks for block in layer.values()])
        self.gradient = torch.zeros_like(self.weights)
        views = zip(architecture.layers, self._split(self.weights), self._split(self.gradient), strict=True)
        self._layers = [
            _layer_class(layer, depth)(layer, weights, gradients)
            for depth, (layer, weights, gradients) in enumerate(views)
        ]
        self._hypernetworks = [
            (layer.source, stacked.hypernetwork)
            for layer, stacked in zip(architecture.layers, self._layers, strict=True)
            if not isinstance(stacked, _Dense)
        ]

    def forward(self, inputs: Inputs) -> Tensor:
        """Return the logits, (nets, logits, rows), valid until the next call."""
        activations: list[Any] = [inputs]
        for layer, stacked in zip(self.architecture.layers, self._layers, strict=True):
            activations.append(stacked.forward(activations[-1], activations[layer.source]))
        return activations[-1]

    def backward(self, grad_output: Tensor) -> None:
        """Fill `gradient`, given the gradient with respect to the logits of the last `forward`."""
        for depth in reversed(range(len(self._layers))):
            self._layers[depth].backward(grad_output)
            if depth:
                grad_output = self._layers[depth].x_gradient()
                for source, hypernetwork in self._hypernetworks:
                    if source == depth:
                        hypernetwork.add_input_gradient(grad_output)

    def parameters(self) -> list[Parameters]:
        """Return a copy of each net's parameters, without padding."""
        layers = [{name: b.numpy() for name, b in layer.items()} for layer in self._split(self.weights.cpu())]
        return [
            [
                {name: layer[name][net][tuple(map(slice, shape))].copy() for name, shape in shapes.items()}
                for layer, shapes in zip(layers, net_shapes, strict=True)
            ]
            for net, net_shapes in enumerate(self._unpadded_shapes)
        ]

    def penalties(self, alphas: Sequence[float]) -> Tensor:
        """Return the L2 penalty on each entry of `weights`, given each net's `alpha`."""
        penalties = torch.empty_like(self.weights)
        for depth, layer in enumerate(self._split(penalties)):
            for name, block in layer.items():
                factors = [penalty_factor(name, shapes[depth][name]) for shapes in self._unpadded_shapes]
                block.flatten(1).copy_(to_device(np.multiply(factors, alphas), block).unsqueeze(1))
        return penalties

    def copy_nets(self, chosen: Tensor, target: Tensor) -> None:
        """Copy the weights of the chosen nets into a tensor shaped like `weights`."""
        for layer, target_layer in zip(self._split(self.weights), self._split(target), strict=True):
            for block, kept in zip(layer.values(), target_layer.values(), strict=True):
                torch.where(chosen.view(-1, *[1] * (block.ndim - 1)), block, kept, out=kept)

    def _split(self, flat: Tensor) -> list[Tensors]:
        parts = iter(flat.split([shape.numel() for layer in self._shapes for shape in layer.values()]))
        return [{name: next(parts).view(shape) for name, shape in layer.items()} for layer in self._shapes]


def _affine(tensors: Tensors, matrix: str, bias: str) -> tuple[Tensor, Tensor]:
    """Return views of a matrix and its bias as `StackedDense` takes them."""
    return tensors[matrix].flatten(2).mT, tensors[bias].flatten(1).unsqueeze(2)


class _Dense:
    bias = "b"

    def __init__(self, layer: LayerShape, weights: Tensors, gradients: Tensors) -> None:
        self._dense = StackedDense(layer.activation)
        self._weights, self._gradients = _affine(weights, "W", self.bias), _affine(gradients, "W", self.bias)

    def forward(self, x: Tensor, p: Tensor) -> Tensor:
        return self._dense.forward(x, *self._weights)

    def backward(self, grad_output: Tensor) -> None:
        self._dense.backward(grad_output, *self._gradients)

    def x_gradient(self) -> Tensor:
        return self._dense.input_gradient()


class _LinearVariableBias(_Dense):
    """A variable-bias layer with p = x and g linear: x(W + U) + c, so W and U have the same gradient."""

    bias = "c"

    def __init__(self, layer: LayerShape, weights: Tensors, gradients: Tensors) -> None:
        super().__init__(layer, weights, gradients)
        self._u, self._u_gradient = weights["U"].mT, gradients["U"].mT

    def forward(self, x: Tensor, p: Tensor) -> Tensor:
        w, c = self._weights
        return self._dense.forward(x, w + self._u, c)

    def backward(self, grad_output: Tensor) -> None:
        super().backward(grad_output)
        self._u_gradient.copy_(self._gradients[0])


class _VariableBias:
    def __init__(self, layer: LayerShape, weights: Tensors, gradients: Tensors) -> None:
        self._dense, self.hypernetwork = StackedDense(layer.activation), StackedDense(layer.g)
        self._w, self._w_gradient = weights["W"].mT, gradients["W"].mT
        self._u_c, self._u_c_gradients = _affine(weights, "U", "c"), _affine(gradients, "U", "c")

    def forward(self, x: Tensor, p: Tensor) -> Tensor:
        return self._dense.forward(x, self._w, self.hypernetwork.forward(p, *self._u_c))

    def backward(self, grad_output: Tensor) -> None:
        self._dense.backward(grad_output, self._w_gradient)
        self.hypernetwork.backward(grad_output.clone(), *self._u_c_gradients)

    def x_gradient(self) -> Tensor:
        return self._dense.input_gradient()


class _VariableWeights:
    """A variable-weight layer, which holds every row's weights V as (nets, inputs, outputs, rows)."""

    def __init__(self, layer: LayerShape, weights: Tensors, gradients: Tensors) -> None:
        self._activation, self.hypernetwork = layer.activation, StackedDense(layer.g)
        self._a, self._a_gradients = _affine(weights, "A", "a"), _affine(gradients, "A", "a")
        self._b, self._b_gradient = weights["b"].unsqueeze(2), gradients["b"]
        self._scratch = self._b.new_empty(0)

    def forward(self, x: Tensor, p: Tensor) -> Tensor:
        self._x = x.contiguous().unsqueeze(2)
        shape = (len(x), x.shape[1], self._b.shape[1], x.shape[2])
        self._v = self.hypernetwork.forward(p, *self._a).view(shape)
        if self._scratch.shape != shape:
            self._scratch = x.new_empty(shape)
        terms = torch.mul(self._v, self._x, out=self._scratch)
        self._outputs = activate(self._activation, terms.sum(1).add_(self._b))
        return self._outputs

    def backward(self, grad_output: Tensor) -> None:
        torch.sum(activation_backward(self._activation, grad_output, self._outputs), 2, out=self._b_gradient)
        self._delta = grad_output.unsqueeze(1)
        v_gradient = torch.mul(self._x, self._delta, out=self._scratch)
        self.hypernetwork.backward(v_gradient.flatten(1, 2), *self._a_gradients)

    def x_gradient(self) -> Tensor:
        terms = self._v.mul_(self._delta)
        return terms.squeeze(2) if terms.shape[2] == 1 else terms.sum(2)


def _layer_class(layer: LayerShape, depth: int) -> type[_Dense | _VariableBias | _VariableWeights]:
    if layer.kind == "bias":
        return _LinearVariableBias if layer.g == "identity" and layer.source == depth else _VariableBias
    return _VariableWeights if layer.kind == "weights" else _Dense
