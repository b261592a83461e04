"""Training a stack of nets by Adam, on mini-batches of their folds' rows, and predicting from them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from statcmp.data.coding import Coding
from statcmp.errors import FitError
from statcmp.models.devices import to_device
from statcmp.models.nets.stack import Architecture, NetStack, Parameters
from statcmp.models.stacked import (
    Inputs,
    SplitCoding,
    SplitInputs,
    cross_entropy,
    cross_entropy_slope,
    stack_padded,
)

VALUES_CODED_AT_ONCE = 2**18
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
VALUES_AT_ONCE = 2**22  # per net, in one forward pass
# A dead unit's numbers decay towards the subnormal range, where arithmetic is many times slower.
NEGLIGIBLE, SMALLEST_SQUARE, STEPS_BETWEEN_FLUSHES = 1e-12, 1e-30, 64
STORAGE = (torch.float64, torch.device("cpu"))
LARGEST_INPUT = 1e15  # in standard deviations; a wilder value could overflow
# A product's last bits depend on the row's position. Dropping them lets equal rows tie, as AUC needs.
LOGIT_DECIMALS = 10


class CodedRows(NamedTuple):
    """Some rows of a table, and how one net codes them."""

    coding: Coding
    rows: np.ndarray


class Batch(NamedTuple):
    """Features first. `row_weights` is 1 in real rows and 0 in padding."""

    row_weights: Tensor
    targets: Tensor
    inputs: Inputs


class RowStack:
    """Each net's rows, stored rows first so that a shuffled batch is gathered by copying whole rows."""

    def __init__(
        self,
        samples: Sequence[CodedRows],
        values: np.ndarray,
        y: np.ndarray,
        n_logits: int,
        dtype: torch.dtype,
        device: torch.device,
        *,
        look_up: bool = False,
    ) -> None:
        """With `look_up`, predictors of many levels are served as `SplitInputs`."""
        codings = SplitCoding.of_stack([sample.coding for sample in samples], look_up=look_up)
        self.counts = [len(sample.rows) for sample in samples]
        self.width = max(coding.plain.width for coding in codings)
        n_looked_up = len(codings[0].looked_up)
        self._columns = (1, n_logits, self.width, n_looked_up)
        self._plain_features = None
        if n_looked_up:
            self._plain_features = stack_padded([c.plain_columns[None] for c in codings], torch.int64, device)
        # Every net ends in a row of zeros, which pads its batches.
        table = torch.zeros((len(samples), max(self.counts) + 1, sum(self._columns)), dtype=dtype)
        classes = np.arange(n_logits) if n_logits > 1 else 1
        for slot, coding, (_, rows) in zip(table.numpy(), codings, samples, strict=True):
            slot[: len(rows), 0] = 1
            slot[: len(rows), 1 : 1 + n_logits] = y[rows, None] == classes
            design = slot[: len(rows), 1 + n_logits : 1 + n_logits + coding.plain.width]
            for block in row_blocks(len(rows), VALUES_CODED_AT_ONCE // max(self.width, 1)):
                design[block] = coding.plain.transform(values[rows[block]])
                if n_looked_up:
                    slot[block, -n_looked_up:] = coding.set_columns(values[rows[block]])
        self._table = table.to(device)

    def in_order(self, most_rows: int) -> Iterator[Batch]:
        for block in row_blocks(max(self.counts), most_rows):
            yield self._batch(self._table[:, block].mT.contiguous())

    def shuffled(self, n_batches: int, n_pieces: int, rngs: Sequence[np.random.Generator]) -> Iterator[Batch]:
        """Deal each net's rows round the batches, by its own generator, and yield each batch in pieces.

        A piece overwrites the one before it.
        """
        n_nets, stride, n_columns = self._table.shape
        n_rows = math.ceil(max(self.counts) / (n_batches * n_pieces))
        order = np.full((n_nets, n_rows * n_pieces * n_batches), stride - 1)
        for net, (count, rng) in enumerate(zip(self.counts, rngs, strict=True)):
            order[net, :count] = rng.permutation(count) + net * stride
        by_piece = order.reshape(-1, n_pieces, n_batches).T.copy().reshape(-1, n_nets * n_rows)
        positions = torch.from_numpy(by_piece).to(self._table.device)
        all_rows, gathered = self._table.flatten(0, 1), self._table.new_empty((n_nets * n_rows, n_columns))
        features_first = gathered.view(n_nets, n_rows, n_columns).mT
        batch = self._batch(features_first)
        for piece_positions in positions:
            torch.index_select(all_rows, 0, piece_positions, out=gathered)
            # Only looked-up features are a copy, not a view.
            yield batch if self._plain_features is None else self._batch(features_first)

    def _batch(self, features_first: Tensor) -> Batch:
        row_weights, targets, inputs, set_features = features_first.split_with_sizes(self._columns, dim=1)
        if self._plain_features is None:
            return Batch(row_weights, targets, inputs)
        return Batch(row_weights, targets, SplitInputs(inputs, self._plain_features, set_features.long()))


def row_blocks(n_rows: int, most_rows: int) -> Iterator[slice]:
    step = max(most_rows, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@dataclass(frozen=True)
class Schedule:
    """How a net trains. Nets can share a stack only if their schedules are equal."""

    n_batches: int
    n_epochs: int
    learning_rate: float
    rate_falls: bool
    patience: int
    tolerance: float

    def rate(self, step: int) -> float:
        share_done = step / (self.n_batches * self.n_epochs)
        return self.learning_rate * (1 - share_done if self.rate_falls else 1)


def rows_at_once(architecture: Architecture, width: int) -> int:
    return max(VALUES_AT_ONCE // architecture.values_per_row(width), 1)


def train(
    stack: NetStack,
    schedule: Schedule,
    alphas: Sequence[float],
    training: RowStack,
    validation: RowStack | None,
    rngs: Sequence[np.random.Generator],
) -> np.ndarray:
    """Train the nets in place, each under its own penalty, and return how many epochs each one ran."""
    most_rows = rows_at_once(stack.architecture, training.width)
    # A batch too large for memory is taken in pieces, whose gradients add up.
    n_pieces = math.ceil(max(training.counts) / schedule.n_batches / most_rows)
    whole = list(training.in_order(most_rows)) if schedule.n_batches == 1 else None
    adam = _Adam(stack, schedule, alphas)
    stopping = None if validation is None else _EarlyStopping(stack, schedule, validation)
    for _ in range(schedule.n_epochs):
        pieces = iter(whole or training.shuffled(schedule.n_batches, n_pieces, rngs))
        for _ in range(schedule.n_batches):
            fill_gradient(stack, islice(pieces, n_pieces))
            adam.step()
        if stopping is not None and stopping.all_stop():
            break
    return np.full(len(rngs), schedule.n_epochs) if stopping is None else stopping.restore_best()


def fill_gradient(stack: NetStack, pieces: Iterable[Batch]) -> None:
    """Set `stack.gradient` to that of the cross-entropy summed over the pieces of one batch."""
    for position, (row_weights, targets, inputs) in enumerate(pieces):
        earlier = stack.gradient.clone() if position else None
        stack.backward(cross_entropy_slope(stack.forward(inputs), targets, row_weights))
        if earlier is not None:
            stack.gradient.add_(earlier)


def diverged() -> FitError:
    return FitError("Training diverged: the net's numbers are no longer finite. Lower `learning_rate_init`.")


class _Adam:
    """Kingma and Ba (2015), section 2. Written out because importing torch.optim takes seconds."""

    def __init__(self, stack: NetStack, schedule: Schedule, alphas: Sequence[float]) -> None:
        self._weights, self._gradient, self._schedule = stack.weights, stack.gradient, schedule
        self._penalties = stack.penalties(alphas)
        self._mean, self._square = torch.zeros_like(stack.weights), torch.zeros_like(stack.weights)
        # A Python number would be turned into a tensor at every step.
        self._epsilon, self._floor = to_device(np.array([EPSILON, SMALLEST_SQUARE]), stack.weights)
        self._steps = 0

    def step(self) -> None:
        """Update the weights, using up the gradient."""
        rate = self._schedule.rate(self._steps)
        self._steps += 1
        gradient = self._gradient.addcmul_(self._weights, self._penalties)
        self._mean.lerp_(gradient, 1 - BETA_1)
        self._square.lerp_(torch.addcmul(self._floor, gradient, gradient, out=gradient), 1 - BETA_2)
        spread = torch.sqrt(self._square, out=gradient).add_(self._epsilon)
        bias_correction = math.sqrt(1 - BETA_2**self._steps) / (1 - BETA_1**self._steps)
        self._weights.addcdiv_(self._mean, spread, value=-rate * bias_correction)
        if self._steps % STEPS_BETWEEN_FLUSHES == 0:
            for decaying in (self._weights, self._mean):
                decaying.masked_fill_(decaying.abs() < NEGLIGIBLE, 0)


class _EarlyStopping:
    """Keeps each net's weights from its best epoch. A net that has stopped idles until the others do."""

    def __init__(self, stack: NetStack, schedule: Schedule, validation: RowStack) -> None:
        self._stack, self._schedule, self._counts = stack, schedule, np.array(validation.counts)
        self._batches = list(validation.in_order(rows_at_once(stack.architecture, validation.width)))
        self._best_weights = stack.weights.clone()
        self._best_loss = np.full(len(self._counts), np.inf)
        self._epochs = np.zeros(len(self._counts), dtype=int)
        self._stale_epochs = np.zeros_like(self._epochs)
        self._running = np.ones(len(self._counts), dtype=bool)

    def all_stop(self) -> bool:
        """Score an epoch, and say whether it was the last for every net."""
        loss = self._validation_loss()
        if not np.isfinite(loss[self._running]).all():
            raise diverged()
        is_best = self._running & (loss < self._best_loss)
        gains = loss < self._best_loss - self._schedule.tolerance
        self._stale_epochs = np.where(gains, 0, self._stale_epochs + 1)
        self._best_loss[is_best] = loss[is_best]
        if is_best.any():
            self._stack.copy_nets(torch.from_numpy(is_best).to(self._best_weights.device), self._best_weights)
        self._epochs += self._running
        self._running &= self._stale_epochs < self._schedule.patience
        return not self._running.any()

    def restore_best(self) -> np.ndarray:
        self._stack.weights.copy_(self._best_weights)
        return self._epochs

    def _validation_loss(self) -> np.ndarray:
        sums = [cross_entropy(self._stack.forward(b.inputs), b.targets, b.row_weights) for b in self._batches]
        return torch.stack(sums).sum(0).cpu().numpy() / self._counts


@dataclass(frozen=True)
class TrainedNet:
    coding: Coding
    parameters: Parameters
    n_epochs: int


@torch.inference_mode()
def predict(
    architecture: Architecture, nets: Sequence[TrainedNet], values: np.ndarray, rows: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each net, the probabilities of its own `rows` of the encoded table."""
    stack, n_rows = NetStack(architecture, [net.parameters for net in nets], *STORAGE), max(map(len, rows))
    most_rows = rows_at_once(architecture, max(net.coding.width for net in nets)) // len(nets)
    # A single logit is the second class's, the first's being 0.
    logits = np.zeros((len(nets), n_rows, max(architecture.n_logits, 2)))
    for block in row_blocks(n_rows, most_rows):
        designs = [net.coding.transform(values[own[block]]) for net, own in zip(nets, rows, strict=True)]
        inputs = stack_padded(designs, *STORAGE).clamp_(-LARGEST_INPUT, LARGEST_INPUT)
        logits[:, block, -architecture.n_logits :] = stack.forward(inputs.mT).mT.numpy()
    if not np.isfinite(logits).all():
        raise diverged()
    probabilities = softmax(logits.round(LOGIT_DECIMALS), axis=2)
    return [padded[: len(own)] for padded, own in zip(probabilities, rows, strict=True)]
