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
    """A sample of cases for each net of a stack, padded with zeros."""

    inputs: Inputs  # nets, 1 + features, rows
    targets: Tensor  # nets, classes, rows: one-of-c
    row_weights: Tensor  # nets, 1, rows
    counts: np.ndarray  # each net's real rows

    @property
    def dense(self) -> Tensor:
        """The inputs that are multiplied, not looked up."""
        return self.inputs.dense if isinstance(self.inputs, SplitInputs) else self.inputs

    def take(self, nets: np.ndarray) -> Self:
        if np.array_equal(nets, np.arange(len(self.counts))):
            return self
        index, inputs = torch.from_numpy(nets).to(self.targets.device), self.inputs
        inputs = inputs.take(index) if isinstance(inputs, SplitInputs) else inputs.index_select(0, index)
        targets, row_weights = self.targets.index_select(0, index), self.row_weights.index_select(0, index)
        return type(self)(inputs, targets, row_weights, self.counts[nets])

    def take_rows(self, rows: np.ndarray) -> Self:
        """Select rows for each net, given as (nets, rows) and padded with -1."""
        index = torch.from_numpy(rows[:, None]).to(self.targets.device)
        real, index = index >= 0, index.clamp(min=0)

        def chosen(tensor: Tensor) -> Tensor:
            return torch.take_along_dim(tensor, index, dim=2) * real

        dense = chosen(self.dense)
        inputs: Inputs = dense
        if isinstance(self.inputs, SplitInputs):
            inputs = self.inputs._replace(dense=dense, active_features=chosen(self.inputs.active_features))
        return type(self)(inputs, chosen(self.targets), chosen(self.row_weights), (rows >= 0).sum(axis=1))


@dataclass(frozen=True)
class StackCases:
    """Each net's training and testing cases, with the training error of the null model."""

    training: CaseTensors
    testing: CaseTensors
    null_error: np.ndarray  # of always predicting the class shares
    n_inputs: int  # of the widest net

    def take(self, nets: np.ndarray) -> Self:
        return type(self)(
            self.training.take(nets), self.testing.take(nets), self.null_error[nets], self.n_inputs
        )


@dataclass(frozen=True)
class Activations:
    """A network's activations. Softmax goes with cross-entropy, sigmoid with half the sum of squares."""

    hidden: HiddenActivation = "tanh"
    output: OutputActivation = "softmax"


@dataclass(frozen=True)
class PaddedArchitecture:
    """The architecture that every member of a stack is padded to."""

    shapes: Shapes
    activations: Activations

    @classmethod
    def from_nets(cls, nets: Sequence[Net], n_inputs: int, activations: Activations) -> Self:
        units = (max(layer.shape[-2] for layer in layers) for layers in zip(*nets, strict=True))
        return cls(tuple((above, below + 1) for below, above in pairwise((n_inputs, *units))), activations)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(pairwise(np.cumsum([0, *(rows * columns for rows, columns in self.shapes)]).tolist()))

    @property
    def n_weights(self) -> int:
        return self._spans[-1][1]

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return views of a stack's weights, each (nets, units, 1 + units below)."""
        spans = zip(self._spans, self.shapes, strict=True)
        return [weights[:, start:stop].reshape(-1, *shape) for (start, stop), shape in spans]

    def pack(self, nets: Sequence[Net], counts: Sequence[int]) -> np.ndarray:
        """Flatten each net into a row of weights, or into `count` rows if its layers hold candidates."""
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
        """Each net's weighted sum of errors over its cases. There is no penalty."""
        error = stacked.cross_entropy if self._is_softmax else stacked.squared_error
        return to_host(error(self._outputs[-1], self._cases.targets, self._cases.row_weights))

    @property
    def gradient(self) -> np.ndarray:
        return self._backward[0]

    @cached_property
    def _final(self) -> Tensor:
        return self._outputs[-1].softmax(dim=1) if self._is_softmax else self._outputs[-1]

    @cached_property
    def _backward(self) -> tuple[np.ndarray, list[Tensor]]:
        """The gradient, and each layer's delta: the gradient with respect to its weighted sums."""
        # Cross-entropy at the logits, and squared error at the outputs, have gradients of the same form.
        deltas = [stacked.squared_error_gradient(self._final, self._cases.targets, self._cases.row_weights)]
        gradients: list[Tensor] = []
        for layer in reversed(self._layers):
            matrix, bias = layer.backward(deltas[0])
            gradients.insert(0, (matrix if bias is None else torch.cat([bias, matrix], dim=2)).flatten(1))
            if layer is not self._layers[0]:
                deltas.insert(0, layer.input_gradient())
        return to_host(torch.cat(gradients, dim=1)), deltas

    def curvature(self, direction: np.ndarray) -> np.ndarray:
        """Return pᵀHp, the second derivative of the error along the `direction` p, by one forward pass.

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
                stacked.activation_backward(layer.activation, rate, outputs)
        if self._is_softmax:
            rate -= (self._final * rate).sum(dim=1, keepdim=True)
            rate.square_().mul_(self._final)
        else:
            rate.square_()
        return to_host(total.add_(_total(rate.mul_(self._cases.row_weights))))

    def outputs(self) -> np.ndarray:
        """Return the output units' values, (nets, classes, rows)."""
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
        """Return each network's error on its testing cases, which is 0 if it has none."""
        return ForwardPass(self.network, weights, self.samples.testing).error

    def on_rows(self, rows: np.ndarray) -> Self:
        """Return the objective on a mini-batch of each network's training rows."""
        return replace(self, samples=replace(self.samples, training=self.samples.training.take_rows(rows)))

    def take(self, nets: np.ndarray) -> Self:
        return replace(self, samples=self.samples.take(nets), n_weights=self.n_weights[nets])


def _total(terms: Tensor) -> Tensor:
    return terms.sum(dim=(1, 2))
