"""Adam on a stack of nets, with mini-batches, weight decay and early stopping."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from statcmp.errors import FitError
from statcmp.models.devices import to_device
from statcmp.models.nets.architecture import Architecture
from statcmp.models.nets.rows import Batch, RowStack
from statcmp.models.nets.stack import NetStack
from statcmp.models.stacked import cross_entropy, cross_entropy_slope

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
VALUES_AT_ONCE = 2**22  # per net, in one forward pass
# A dead unit's numbers decay towards the subnormal range, where arithmetic is many times slower.
NEGLIGIBLE, SMALLEST_SQUARE, STEPS_BETWEEN_FLUSHES = 1e-12, 1e-30, 64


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
