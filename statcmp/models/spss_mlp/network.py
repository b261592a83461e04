"""The error of a stack of networks, with its gradient and curvature.

Weights are NumPy float64 vectors, one row per network, so the optimisers keep their precision whatever
the dtype of the layers. Narrower networks are padded with inputs and tanh units whose weights are all
zero. Those have no gradient either, so a network in a stack learns what it would learn alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from statcmp.models import stacked
from statcmp.models.devices import add_product, product, to_device, to_host
from statcmp.models.stacked import Inputs, SplitInputs

HiddenActivation = Literal["tanh", "sigmoid"]
OutputActivation = Literal["softmax", "sigmoid"]
Net = tuple[np.ndarray, ...]  # a matrix per layer: its units by the bias, then the units below
Shapes = tuple[tuple[int, int], ...]
_LAYER_ACTIVATIONS: dict[str, stacked.Activation] = {
    "tanh": "tanh",
    "sigmoid": "logistic",
    "softmax": "identity",  # the error function applies it
}


@dataclass(frozen=True)
class CaseTensors:
    """Inputs (nets, 1 + features, rows) and one-of-c targets (nets, classes, rows), padded with zeros."""

    inputs: Inputs
    targets: Tensor
    counts: np.ndarray  # each net's real rows

    @property
    def plain(self) -> Tensor:
        """The inputs that are multiplied, not looked up."""
        return self.inputs.plain if isinstance(self.inputs, SplitInputs) else self.inputs

    @property
    def present(self) -> Tensor:
        """1 in real rows, 0 in padding."""
        return self.plain[:, :1]

    def take(self, nets: np.ndarray) -> Self:
        if np.array_equal(nets, np.arange(len(self.counts))):
            return self
        index, inputs = torch.from_numpy(nets).to(self.targets.device), self.inputs
        inputs = inputs.of_nets(index) if isinstance(inputs, SplitInputs) else inputs.index_select(0, index)
        return type(self)(inputs, self.targets.index_select(0, index), self.counts[nets])

    def take_rows(self, rows: np.ndarray) -> Self:
        """Each net's own choice of rows, where -1 pads."""
        index = torch.from_numpy(rows[:, None]).to(self.targets.device)
        real, index = index >= 0, index.clamp(min=0)

        def chosen(tensor: Tensor) -> Tensor:
            return torch.take_along_dim(tensor, index, dim=2) * real

        plain = chosen(self.plain)
        inputs: Inputs = plain
        if isinstance(self.inputs, SplitInputs):
            inputs = self.inputs._replace(plain=plain, set_features=chosen(self.inputs.set_features))
        return type(self)(inputs, chosen(self.targets), (rows >= 0).sum(axis=1))


@dataclass(frozen=True)
class StackCases:
    """Each net's cases, with the training error of always predicting the class shares."""

    training: CaseTensors
    testing: CaseTensors
    null_error: np.ndarray
    n_inputs: int  # of the widest net

    def take(self, nets: np.ndarray) -> Self:
        return type(self)(
            self.training.take(nets), self.testing.take(nets), self.null_error[nets], self.n_inputs
        )


@dataclass(frozen=True)
class Activations:
    """Softmax outputs go with cross-entropy, sigmoid outputs with half the sum of squares."""

    hidden: HiddenActivation = "tanh"
    output: OutputActivation = "softmax"


@dataclass(frozen=True)
class PaddedArchitecture:
    """The architecture that every member of a stack is padded to."""

    shapes: Shapes
    activations: Activations

    @classmethod
    def holding(cls, nets: Sequence[Net], n_inputs: int, activations: Activations) -> Self:
        units = (max(layer.shape[-2] for layer in layers) for layers in zip(*nets, strict=True))
        return cls(tuple((above, below + 1) for below, above in pairwise((n_inputs, *units))), activations)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(pairwise(np.cumsum([0, *(rows * columns for rows, columns in self.shapes)]).tolist()))

    @property
    def n_weights(self) -> int:
        return self._spans[-1][1]

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of a stack's weights, each (nets, units, 1 + units below)."""
        spans = zip(self._spans, self.shapes, strict=True)
        return [weights[:, start:stop].reshape(-1, *shape) for (start, stop), shape in spans]

    def pack(self, nets: Sequence[Net], counts: Sequence[int]) -> np.ndarray:
        """Rows of weights. A net whose layers have a leading axis of candidates fills `count` rows."""
        weights = np.zeros((sum(counts), self.n_weights))
        stacks, start = self.layers(weights), 0
        for net, count in zip(nets, counts, strict=True):
            for stack, layer in zip(stacks, net, strict=True):
                stack[start : start + count, : layer.shape[-2], : layer.shape[-1]] = layer
            start += count
        return weights

    def tensors(self, weights: np.ndarray, like: Tensor) -> list[Tensor]:
        return [to_device(layer, like) for layer in self.layers(weights)]

    def layer_activations(self) -> list[stacked.Activation]:
        names = [self.activations.hidden] * (len(self.shapes) - 1) + [self.activations.output]
        return [_LAYER_ACTIVATIONS[name] for name in names]


class ForwardPass:
    """A stack of networks at given weights, run on given cases."""

    def __init__(self, network: PaddedArchitecture, weights: np.ndarray, cases: CaseTensors) -> None:
        self._network, self._cases = network, cases
        self._is_softmax = network.activations.output == "softmax"
        self._weights = network.tensors(weights, cases.targets)
        self._layers = [stacked.StackedDense(activation) for activation in network.layer_activations()]
        self._outputs = [self._layers[0].forward(cases.inputs, self._weights[0])]
        for layer, matrix in zip(self._layers[1:], self._weights[1:], strict=True):
            self._outputs.append(layer.forward(self._outputs[-1], matrix[..., 1:], matrix[..., :1]))

    @cached_property
    def error(self) -> np.ndarray:
        """Summed over cases, without a penalty."""
        error = stacked.cross_entropy if self._is_softmax else stacked.squared_error
        return to_host(error(self._outputs[-1], self._cases.targets, self._cases.present))

    @property
    def gradient(self) -> np.ndarray:
        return self._backward[0]

    @cached_property
    def _final(self) -> Tensor:
        return self._outputs[-1].softmax(dim=1) if self._is_softmax else self._outputs[-1]

    @cached_property
    def _backward(self) -> tuple[np.ndarray, list[Tensor]]:
        """The gradient, and each layer's delta: the slope of the error at its weighted sums."""
        # Cross-entropy at the logits, and squared error at the outputs, have slopes of this one form.
        deltas = [stacked.squared_error_slope(self._final, self._cases.targets, self._cases.present)]
        gradients: list[Tensor] = []
        for layer in reversed(self._layers):
            matrix, bias = layer.backward(deltas[0])
            gradients.insert(0, (matrix if bias is None else torch.cat([bias, matrix], dim=2)).flatten(1))
            if layer is not self._layers[0]:
                deltas.insert(0, layer.input_slope())
        return to_host(torch.cat(gradients, dim=1)), deltas

    def curvature(self, direction: np.ndarray) -> np.ndarray:
        """pᵀHp, the second derivative of the error along `direction`, in one forward pass.

        Møller estimates it from a step of 5e-5, which in float32 is mostly rounding. Exactly, with z′ and
        a′ the rates at which a layer's sums and outputs change and V its part of p, each layer adds
        Σ delta · (z′² γ″/γ′ + 2 V a′_below), and the error function adds its own quadratic term.
        """
        targets = self._cases.targets
        steps, deltas = self._network.tensors(direction, targets), self._backward[1]
        rate = stacked.weighted_sums(steps[0], self._cases.inputs)
        total = targets.new_zeros(len(targets))
        for depth, (layer, outputs, delta) in enumerate(
            zip(self._layers, self._outputs, deltas, strict=True)
        ):
            if depth:
                step, matrix = steps[depth], self._weights[depth]
                total.add_(_total(product(step[..., 1:], rate).mul_(delta)), alpha=2)
                direct = product(step[..., 1:], self._outputs[depth - 1], plus=step[..., :1])
                rate = add_product(direct, matrix[..., 1:], rate)
            if layer.activation != "identity":
                # γ″/γ′ is -2a for tanh and -2(a - ½) for the sigmoid.
                centred = outputs if layer.activation == "tanh" else outputs - 0.5
                total.add_(_total((rate * rate).mul_(centred).mul_(delta)), alpha=-2)
                stacked.through_activation(layer.activation, rate, outputs)
        if self._is_softmax:
            rate -= (self._final * rate).sum(dim=1, keepdim=True)
            rate.square_().mul_(self._final)
        else:
            rate.square_()
        return to_host(total.add_(_total(rate.mul_(self._cases.present))))

    def outputs(self) -> np.ndarray:
        """The output units' values, (nets, classes, rows)."""
        return to_host(self._final)


@dataclass(frozen=True)
class Objective:
    """What an optimiser minimises: each network's error on its own sample."""

    network: PaddedArchitecture
    samples: StackCases
    n_weights: np.ndarray  # of each network, without padding

    @property
    def null_error(self) -> np.ndarray:
        return self.samples.null_error

    @property
    def has_testing(self) -> np.ndarray:
        return self.samples.testing.counts > 0

    def at(self, weights: np.ndarray) -> ForwardPass:
        return ForwardPass(self.network, weights, self.samples.training)

    def testing_error(self, weights: np.ndarray) -> np.ndarray:
        """Without testing cases it is 0."""
        return ForwardPass(self.network, weights, self.samples.testing).error

    def on_rows(self, rows: np.ndarray) -> Self:
        """The same, on each network's own choice of training rows."""
        return replace(self, samples=replace(self.samples, training=self.samples.training.take_rows(rows)))

    def take(self, nets: np.ndarray) -> Self:
        return replace(self, samples=self.samples.take(nets), n_weights=self.n_weights[nets])


def _total(terms: Tensor) -> Tensor:
    return terms.sum(dim=(1, 2))
