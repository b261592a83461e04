"""Dense layers and losses for a stack of nets, with gradients in closed form.

A tensor's first axis is the net. Data lie features first, as (nets, features, rows), so that a layer is
one batched product `W @ X` and elementwise work runs along the rows, the long axis. As in PyTorch,
`grad_output` is the gradient of the loss with respect to a layer's outputs.

Smaller folds are padded with zeros. A padded row has row weight 0, and a padded feature is 0 in every
row, so neither reaches a gradient: a net in a stack learns what it would learn alone.

A predictor of many levels is stored as the position of its active indicator. The first layer then looks its
weights up, as an embedding does, instead of multiplying them by hundreds of zeros. The sums are the same.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from statcmp.data.coding import Coding, Columns
from statcmp.models.devices import add_product, product, tanh_in_place

MANY_LEVELS = 40  # below this, multiplying is as quick
Activation = Literal["identity", "relu", "tanh", "logistic"]
VALUES_CODED_AT_ONCE = 2**18  # bounds the memory that coding in float64 takes


def row_blocks(n_rows: int, max_rows: int) -> Iterator[slice]:
    """Cut the rows into consecutive slices of at most `max_rows`, or of one row if that is below 1."""
    step = max(max_rows, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def stored_width(columns: Columns) -> int:
    """Estimate how many numbers a row takes when each predictor of many levels is stored as one."""
    return sum(
        1 if levels is None or len(levels) >= MANY_LEVELS else len(levels) for levels in columns.levels
    )


@dataclass(frozen=True)
class SplitCoding:
    """A coding split into the dense columns, which are multiplied, and the predictors that are looked up."""

    whole: Coding
    dense: Coding
    dense_columns: np.ndarray  # their positions in the whole design
    looked_up: np.ndarray  # positions among the categorical predictors

    @classmethod
    def from_codings(cls, codings: Sequence[Coding], *, look_up: bool) -> list[Self]:
        """Split the codings of a stack, so that the same predictors are looked up for every net."""
        columns = codings[0].columns
        many = columns.categorical[:0]
        if look_up and stored_width(columns) < columns.most_coded:
            counts = [np.bincount(coding.sources, minlength=len(columns.names)) for coding in codings]
            many = np.flatnonzero(np.min(counts, axis=0) >= MANY_LEVELS)
        return [cls._split(coding, many) for coding in codings]

    @classmethod
    def _split(cls, coding: Coding, many: np.ndarray) -> Self:
        if not len(many):
            return cls(coding, coding, np.arange(coding.width), many)
        is_dense = ~np.isin(coding.sources, many)
        kept = np.flatnonzero(is_dense)
        renumbered = np.full(coding.width + 1, len(kept))
        renumbered[kept] = np.arange(len(kept))
        dense = replace(
            coding,
            indicator_slots=coding.indicator_slots[is_dense[len(coding.numeric) :]],
            slot_targets=renumbered[coding.slot_targets],
        )
        return cls(coding, dense, kept, np.searchsorted(coding.columns.categorical, many))

    def active_columns(self, values: np.ndarray) -> np.ndarray:
        """Return, for each row and looked-up predictor, the column of the whole design that is 1."""
        whole = self.whole
        completed = values if whole.rule is None else whole.rule.completed(values)
        return whole.slot_targets[whole.columns.slots(completed)[:, self.looked_up]]


class SplitInputs(NamedTuple):
    """Inputs of shape (nets, features, rows), stored sparsely. Padding names feature 0, with no gradient."""

    dense: Tensor  # nets, dense features, rows
    dense_features: Tensor  # nets, 1, dense features: which feature each is
    active_features: Tensor  # nets, looked-up predictors, rows: the feature that is 1

    def weighted_sums(self, weights: Tensor, out: Tensor | None, bias: Tensor | None) -> Tensor:
        """Return `weights @ inputs + bias`, for weights of shape (nets, outputs, features)."""
        dense_weights = weights.gather(2, self.dense_features.expand(-1, weights.shape[1], -1))
        sums = product(dense_weights, self.dense, out, plus=bias)
        for features in self.active_features.split(1, dim=1):
            sums.add_(weights.gather(2, features.expand_as(sums)))
        return sums

    def weight_gradient(self, delta: Tensor, out: Tensor) -> Tensor:
        """Write `delta @ inputs.mT` to `out`."""
        dense = product(delta, self.dense.mT)
        out.zero_().scatter_add_(2, self.dense_features.expand_as(dense), dense)
        for features in self.active_features.split(1, dim=1):
            out.scatter_add_(2, features.expand_as(delta), delta)
        return out

    def take(self, nets: Tensor) -> SplitInputs:
        return SplitInputs(*(part.index_select(0, nets) for part in self))


Inputs = Tensor | SplitInputs


def stack_padded(blocks: Sequence[np.ndarray], dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """Stack arrays of unequal shapes into one tensor, with zeros at the end of each axis."""
    stack = torch.zeros((len(blocks), *np.max([block.shape for block in blocks], axis=0)), dtype=dtype)
    for slot, block in zip(stack.numpy(), blocks, strict=True):
        slot[tuple(map(slice, block.shape))] = block
    return stack.to(device)


def stack_inputs(designs: Sequence[np.ndarray], dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """Stack design matrices (rows by width) as (nets, 1 + width, rows).

    Feature 0 is 1 in real rows and 0 in padding. It carries the first layer's bias.
    """
    n_rows, width = map(int, np.max([design.shape for design in designs], axis=0))
    stack = torch.zeros((len(designs), 1 + width, n_rows), dtype=dtype)
    for slot, design in zip(stack.numpy(), designs, strict=True):
        slot[0, : len(design)] = 1
        slot[1 : 1 + design.shape[1], : len(design)] = design.T
    return stack.to(device)


def stack_targets(
    outcomes: Sequence[np.ndarray], n_outputs: int, dtype: torch.dtype, device: torch.device | str
) -> Tensor:
    """Stack class numbers as indicators, (nets, n_outputs, rows). A single output stands for class 1."""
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
        """Return the outputs, (nets, outputs, rows). Give no bias where the inputs hold a feature of ones."""
        self._inputs, self._weights, self._has_bias = inputs, weights, bias is not None
        n_rows = (inputs.dense if isinstance(inputs, SplitInputs) else inputs).shape[2]
        self._outputs = self._buffer("outputs", (*weights.shape[:2], n_rows))
        return activate(self.activation, weighted_sums(weights, inputs, self._outputs, bias))

    def backward(
        self, grad_output: Tensor, weights_out: Tensor | None = None, bias_out: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the gradients of the weights and the bias.

        `grad_output` is overwritten with delta, the gradient with respect to the weighted sums.
        """
        delta = self._delta = activation_backward(self.activation, grad_output, self._outputs)
        gradient = delta.new_empty(self._weights.shape) if weights_out is None else weights_out
        if isinstance(self._inputs, SplitInputs):
            self._inputs.weight_gradient(delta, gradient)
        elif gradient.stride(1) == 1 and gradient.shape[1] > 1:
            # Weights stored as (nets, inputs, outputs), the faster way for a multiple of 16 outputs.
            product(self._inputs, delta.mT, gradient.mT)
        else:
            product(delta, self._inputs.mT, gradient)
        return gradient, torch.sum(delta, 2, keepdim=True, out=bias_out) if self._has_bias else None

    def input_gradient(self) -> Tensor:
        """Return the gradient with respect to the inputs, after `backward`."""
        n_nets, n_outputs, n_inputs = self._weights.shape
        out = self._buffer("input gradient", (n_nets, n_inputs, self._delta.shape[2]))
        multiply = torch.mul if n_outputs == 1 else product
        return multiply(self._weights.mT, self._delta, out=out)

    def add_input_gradient(self, total: Tensor) -> None:
        """Add `input_gradient` to `total`, the gradient from another layer that reads the same inputs."""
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


def activation_backward(activation: Activation, gradient: Tensor, outputs: Tensor) -> Tensor:
    """Multiply a gradient, in place, by the derivative of the activation that gave `outputs`."""
    if activation == "relu":
        return gradient.mul_(outputs.sign())
    if activation == "tanh":
        return gradient.mul_(torch.addcmul(outputs.new_ones(()), outputs, outputs, value=-1))
    if activation == "logistic":
        return gradient.mul_(1 - outputs).mul_(outputs)
    return gradient


def cross_entropy(logits: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Return each net's -Σ w ln(probability of the true class). Row weights w are (nets, 1, rows)."""
    if logits.shape[1] == 1:
        log_likelihood = torch.nn.functional.logsigmoid(logits * (2 * targets - 1))
    else:
        log_likelihood = logits.log_softmax(dim=1).mul_(targets)
    return log_likelihood.mul_(row_weights).sum(dim=(1, 2)).neg_()


def cross_entropy_gradient(logits: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Return the gradient of `cross_entropy` with respect to the logits: w (probability - target)."""
    probabilities = logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)
    return probabilities.sub_(targets).mul_(row_weights)


def squared_error(outputs: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Return each net's ½ Σ w (output - target)²."""
    return (outputs - targets).square_().mul_(row_weights).sum(dim=(1, 2)).div_(2)


def squared_error_gradient(outputs: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
    """Return the gradient of `squared_error` with respect to the outputs."""
    return (outputs - targets).mul_(row_weights)
