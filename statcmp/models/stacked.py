"""Dense layers and output errors for a stack of nets, with gradients in closed form.

A layer then looks its weights up, instead of multiplying them by hundreds of zeros. The sums are the same.

A tensor's first axis is the net. Data lie features first, as (nets, features, rows), so that a layer is
one batched product `W @ X` and elementwise work runs along the rows, the long axis. A *slope* is the
derivative of the error by a tensor of activations.

Smaller folds are padded with zeros. A padded row has row weight 0, and a padded feature is 0 in every
row, so neither reaches a gradient: a net in a stack learns what it would learn alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from statcmp.data.coding import Coding, Columns
from statcmp.models.devices import add_product, product, tanh_in_place

MANY_LEVELS = 40  # below this, multiplying is as quick
Activation = Literal["identity", "relu", "tanh", "logistic"]
_aten = torch.ops.aten


def held_width(columns: Columns) -> int:
    """About how many numbers a row takes when it is held so."""
    return sum(
        1 if levels is None or len(levels) >= MANY_LEVELS else len(levels) for levels in columns.levels
    )


@dataclass(frozen=True)
class SplitCoding:
    """A coding's design in two parts: the columns that are multiplied, and those that are looked up."""

    whole: Coding
    plain: Coding
    plain_columns: np.ndarray  # their positions in the whole design
    looked_up: np.ndarray  # positions among the categorical predictors

    @classmethod
    def of_stack(cls, codings: Sequence[Coding], *, look_up: bool) -> list[Self]:
        """The same predictors are looked up for every net."""
        columns = codings[0].columns
        many = columns.categorical[:0]
        if look_up and held_width(columns) < columns.most_coded:
            counts = [np.bincount(coding.sources, minlength=len(columns.names)) for coding in codings]
            many = np.flatnonzero(np.min(counts, axis=0) >= MANY_LEVELS)
        return [cls._of(coding, many) for coding in codings]

    @classmethod
    def _of(cls, coding: Coding, many: np.ndarray) -> Self:
        if not len(many):
            return cls(coding, coding, np.arange(coding.width), many)
        is_plain = ~np.isin(coding.sources, many)
        kept = np.flatnonzero(is_plain)
        renumbered = np.full(coding.width + 1, len(kept))
        renumbered[kept] = np.arange(len(kept))
        plain = replace(
            coding,
            indicator_slots=coding.indicator_slots[is_plain[len(coding.numeric) :]],
            slot_targets=renumbered[coding.slot_targets],
        )
        return cls(coding, plain, kept, np.searchsorted(coding.columns.categorical, many))

    def set_columns(self, values: np.ndarray) -> np.ndarray:
        """Rows by looked-up predictors: the column of the whole design that is 1."""
        whole = self.whole
        completed = values if whole.rule is None else whole.rule.completed(values)
        return whole.slot_targets[whole.columns.slots(completed)[:, self.looked_up]]


class SplitInputs(NamedTuple):
    """Stands for inputs of shape (nets, features, rows). Padding names feature 0, and has no slope."""

    plain: Tensor  # nets, plain features, rows
    plain_features: Tensor  # nets, 1, plain features: which feature each is
    set_features: Tensor  # nets, looked-up predictors, rows: the feature that is 1

    def weighted_sums(self, weights: Tensor, out: Tensor | None, bias: Tensor | None) -> Tensor:
        """`weights @ inputs + bias`, for weights of shape (nets, outputs, features)."""
        plain_weights = weights.gather(2, self.plain_features.expand(-1, weights.shape[1], -1))
        sums = product(plain_weights, self.plain, out, plus=bias)
        for features in self.set_features.split(1, dim=1):
            sums.add_(weights.gather(2, features.expand_as(sums)))
        return sums

    def weight_gradient(self, slope: Tensor, out: Tensor) -> Tensor:
        """`slope @ inputs.mT`."""
        plain = product(slope, self.plain.mT)
        out.zero_().scatter_add_(2, self.plain_features.expand_as(plain), plain)
        for features in self.set_features.split(1, dim=1):
            out.scatter_add_(2, features.expand_as(slope), slope)
        return out

    def of_nets(self, nets: Tensor) -> "SplitInputs":
        return SplitInputs(*(part.index_select(0, nets) for part in self))


Inputs = Tensor | SplitInputs


def stack_padded(blocks: Sequence[np.ndarray], dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """Arrays of unequal shapes as one tensor, with zeros at the end of each axis."""
    stack = torch.zeros((len(blocks), *np.max([block.shape for block in blocks], axis=0)), dtype=dtype)
    for slot, block in zip(stack.numpy(), blocks, strict=True):
        slot[tuple(map(slice, block.shape))] = block
    return stack.to(device)


def stack_inputs(designs: Sequence[np.ndarray], dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """Design matrices (rows by width) as (nets, 1 + width, rows).

    Feature 0 is 1 in real rows and 0 in padding. It carries the first layer's bias, and `inputs[:, :1]`
    serves as the row weights of a summed error.
    """
    n_rows, width = np.max([design.shape for design in designs], axis=0)
    stack = torch.zeros((len(designs), 1 + width, n_rows), dtype=dtype)
    for slot, design in zip(stack.numpy(), designs, strict=True):
        slot[0, : len(design)] = 1
        slot[1 : 1 + design.shape[1], : len(design)] = design.T
    return stack.to(device)


def stack_targets(
    outcomes: Sequence[np.ndarray], n_outputs: int, dtype: torch.dtype, device: torch.device | str
) -> Tensor:
    """Class numbers as indicators, (nets, n_outputs, rows). A single output stands for class 1."""
    classes = np.arange(n_outputs)[:, None] if n_outputs > 1 else np.array([[1]])
    return stack_padded([y == classes for y in outcomes], dtype, device)


def weighted_sums(
    weights: Tensor, inputs: Inputs, out: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    if isinstance(inputs, SplitInputs):
        return inputs.weighted_sums(weights, out, bias)
    return product(weights, inputs, out, plus=bias)


class StackedDense:
    """One dense layer of every net in a stack: `activation(weights @ inputs + bias)`.

    The weights, (nets, outputs, inputs), and the bias, (nets, outputs, 1), belong to the caller and may be
    views of a flat vector. The layer keeps what `backward` needs and reuses its buffers, so a result
    lasts until the same method is called again.
    """

    def __init__(self, activation: Activation = "identity") -> None:
        self.activation = activation
        self._buffers: dict[str, Tensor] = {}

    def forward(self, inputs: Inputs, weights: Tensor, bias: Tensor | None = None) -> Tensor:
        """The outputs, (nets, outputs, rows). Give no bias where the inputs hold a feature of ones."""
        self._inputs, self._weights, self._has_bias = inputs, weights, bias is not None
        n_rows = (inputs.plain if isinstance(inputs, SplitInputs) else inputs).shape[2]
        self._outputs = self._buffer("outputs", (*weights.shape[:2], n_rows))
        return activate(self.activation, weighted_sums(weights, inputs, self._outputs, bias))

    def backward(
        self, slope: Tensor, weights_out: Tensor | None = None, bias_out: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The gradients of the weights and the bias, from the slope at the outputs, which is overwritten."""
        self._delta = through_activation(self.activation, slope, self._outputs)
        gradient = slope.new_empty(self._weights.shape) if weights_out is None else weights_out
        if isinstance(self._inputs, SplitInputs):
            self._inputs.weight_gradient(slope, gradient)
        elif gradient.stride(1) == 1 and gradient.shape[1] > 1:
            # Weights stored as (nets, inputs, outputs), the faster way for a multiple of 16 outputs.
            product(self._inputs, slope.mT, gradient.mT)
        else:
            product(slope, self._inputs.mT, gradient)
        return gradient, torch.sum(slope, 2, keepdim=True, out=bias_out) if self._has_bias else None

    def input_slope(self) -> Tensor:
        """The slope at the inputs, after `backward`."""
        n_nets, n_outputs, n_inputs = self._weights.shape
        out = self._buffer("input slope", (n_nets, n_inputs, self._delta.shape[2]))
        multiply = torch.mul if n_outputs == 1 else product
        return multiply(self._weights.mT, self._delta, out=out)

    def add_input_slope(self, total: Tensor) -> None:
        """Add the slope at the inputs to that from another layer which reads them."""
        add_product(total, self._weights.mT, self._delta)

    def _buffer(self, name: str, shape: tuple[int, ...]) -> Tensor:
        buffer = self._buffers.get(name)
        if buffer is None or buffer.shape != shape:
            buffer = self._buffers[name] = self._weights.new_empty(shape)
        return buffer


def activate(activation: Activation, sums: Tensor) -> Tensor:
    """Apply an activation in place."""
    if activation == "tanh":
        return tanh_in_place(sums)
    if activation == "logistic":
        return sums.sigmoid_()
    return sums.relu_() if activation == "relu" else sums


def through_activation(activation: Activation, slope: Tensor, outputs: Tensor) -> Tensor:
    """Multiply a slope, in place, by the derivative of the activation that gave `outputs`."""
    if activation == "relu":
        _aten.threshold_backward.grad_input(slope, outputs, 0, grad_input=slope)
    elif activation == "tanh":
        _aten.tanh_backward.grad_input(slope, outputs, grad_input=slope)
    elif activation == "logistic":
        _aten.sigmoid_backward.grad_input(slope, outputs, grad_input=slope)
    return slope


def cross_entropy(logits: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Each net's -Σ w ln(probability of the true class). Row weights w are (nets, 1, rows)."""
    if logits.shape[1] == 1:
        log_likelihood = torch.nn.functional.logsigmoid(logits * (2 * targets - 1))
    else:
        log_likelihood = logits.log_softmax(dim=1).mul_(targets)
    return log_likelihood.mul_(row_weights).sum(dim=(1, 2)).neg_()


def cross_entropy_slope(logits: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """The slope of `cross_entropy` at the logits: w (probability - target)."""
    probabilities = logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)
    return probabilities.sub_(targets).mul_(row_weights)


def squared_error(outputs: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Each net's ½ Σ w (output - target)²."""
    return (outputs - targets).square_().mul_(row_weights).sum(dim=(1, 2)).div_(2)


def squared_error_slope(outputs: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """The slope of `squared_error` at the outputs."""
    return (outputs - targets).mul_(row_weights)
