"""Training a stack of nets by Adam, on mini-batches of their folds' rows, and predicting from them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.errors import FitError, InputError
from statcmp.models.devices import is_cpu, stack_multiplier, storage_of, to_device
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets.layers import check_parameter_count
from statcmp.models.nets.stack import Architecture, NetStack, Parameters
from statcmp.models.stacked import (
    VALUES_CODED_AT_ONCE,
    Inputs,
    SplitCoding,
    SplitInputs,
    cross_entropy,
    cross_entropy_gradient,
    row_blocks,
    stack_padded,
    stored_width,
)
from statcmp.models.weights import weights_or_ones

AUTO_PENALTY = 4.0  # per epoch
MAX_NETS = 50
VALUES_PER_STEP = 2**20  # of a stack, so that it stays in the processor's cache
VALUES_PER_STACK = 2**24
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
VALUES_AT_ONCE = 2**22  # per net, in one forward pass
# A dead unit's numbers decay towards the subnormal range, where arithmetic is many times slower.
NEGLIGIBLE, SMALLEST_SQUARE, STEPS_BETWEEN_FLUSHES = 1e-12, 1e-30, 64
PREDICTION_STORAGE = (torch.float64, torch.device("cpu"))
LARGEST_INPUT = 1e15  # in standard deviations; a wilder value could overflow
# A product's last bits depend on the row's position. Dropping them lets equal rows tie, as AUC needs.
LOGIT_DECIMALS = 10


class NetTask(NamedTuple):
    """One net to fit. A search makes many with different penalties from one fold's coding."""

    fold: Fold
    coding: Coding
    weights: np.ndarray  # of the fold's training rows
    alpha: float | str

    @classmethod
    def from_fold(cls, problem: Problem, fold: Fold, alpha: float | str = "auto") -> Self:
        weights = weights_or_ones(problem)[fold.train]
        return cls(fold, problem.learn_coding(fold.train, weights=weights), weights, alpha)


class CodedRows(NamedTuple):
    """Some rows of a table, with their weights and the coding that one net gives them."""

    coding: Coding
    rows: np.ndarray
    weights: np.ndarray


class Batch(NamedTuple):
    """A batch of rows for each net, as (nets, features, rows). Padding has row weight 0."""

    row_weights: Tensor
    targets: Tensor
    inputs: Inputs


class RowStack:
    """Each net's rows, stored rows first so that a shuffled batch is gathered by copying whole rows.

    With `look_up`, predictors of many levels are served as `SplitInputs`.
    """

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
        codings = SplitCoding.from_codings([sample.coding for sample in samples], look_up=look_up)
        self.counts = [len(sample.rows) for sample in samples]
        self.total_weights = np.array([sample.weights.sum() for sample in samples])
        self.width = max(coding.dense.width for coding in codings)
        n_looked_up = len(codings[0].looked_up)
        self._columns = (1, n_logits, self.width, n_looked_up)
        self._dense_features = None
        if n_looked_up:
            self._dense_features = stack_padded([c.dense_columns[None] for c in codings], torch.int64, device)
        # Every net ends in a row of zeros, which pads its batches.
        table = torch.zeros((len(samples), max(self.counts) + 1, sum(self._columns)), dtype=dtype)
        classes = np.arange(n_logits) if n_logits > 1 else 1
        for slot, coding, (_, rows, weights) in zip(table.numpy(), codings, samples, strict=True):
            slot[: len(rows), 0] = weights
            slot[: len(rows), 1 : 1 + n_logits] = y[rows, None] == classes
            design = slot[: len(rows), 1 + n_logits : 1 + n_logits + coding.dense.width]
            for block in row_blocks(len(rows), VALUES_CODED_AT_ONCE // max(self.width, 1)):
                design[block] = coding.dense.transform(values[rows[block]])
                if n_looked_up:
                    slot[block, -n_looked_up:] = coding.active_columns(values[rows[block]])
        self._table = table.to(device)

    def in_order(self, max_rows: int) -> Iterator[Batch]:
        for block in row_blocks(max(self.counts), max_rows):
            yield self._batch(self._table[:, block].mT.contiguous())

    def shuffled(self, n_batches: int, n_pieces: int, rngs: Sequence[np.random.Generator]) -> Iterator[Batch]:
        """Shuffle each net's rows into batches, by its own generator, and yield each batch in pieces.

        Each piece overwrites the one before it.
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
            yield batch if self._dense_features is None else self._batch(features_first)

    def _batch(self, features_first: Tensor) -> Batch:
        weights, targets, inputs, active_features = features_first.split_with_sizes(self._columns, dim=1)
        if self._dense_features is None:
            return Batch(weights, targets, inputs)
        return Batch(weights, targets, SplitInputs(inputs, self._dense_features, active_features.long()))


@dataclass(frozen=True)
class Schedule:
    """A net's batches, epochs and learning rates. Only nets with equal schedules can share a stack."""

    n_batches: int
    n_epochs: int
    learning_rate: float
    linear_decay: bool
    patience: int
    tolerance: float

    def rate(self, step: int) -> float:
        share_done = step / (self.n_batches * self.n_epochs)
        return self.learning_rate * (1 - share_done if self.linear_decay else 1)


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
    max_rows = rows_at_once(stack.architecture, training.width)
    # A batch too large for memory is taken in pieces, whose gradients add up.
    n_pieces = math.ceil(max(training.counts) / schedule.n_batches / max_rows)
    full_batch = list(training.in_order(max_rows)) if schedule.n_batches == 1 else None
    adam = _Adam(stack, schedule, alphas)
    stopping = None if validation is None else _EarlyStopping(stack, schedule, validation)
    for _ in range(schedule.n_epochs):
        pieces = iter(full_batch or training.shuffled(schedule.n_batches, n_pieces, rngs))
        for _ in range(schedule.n_batches):
            fill_gradient(stack, islice(pieces, n_pieces))
            adam.step()
        if stopping is not None and stopping.all_stop():
            break
    return np.full(len(rngs), schedule.n_epochs) if stopping is None else stopping.restore_best()


def fill_gradient(stack: NetStack, pieces: Iterable[Batch]) -> None:
    """Set `stack.gradient` to that of the weighted cross-entropy, summed over the pieces of one batch."""
    for position, (weights, targets, inputs) in enumerate(pieces):
        earlier = stack.gradient.clone() if position else None
        stack.backward(cross_entropy_gradient(stack.forward(inputs), targets, weights))
        if earlier is not None:
            stack.gradient.add_(earlier)


def _divergence_error() -> FitError:
    return FitError("Training diverged: the net's numbers are no longer finite. Lower `learning_rate_init`.")


class _Adam:
    """Adam, as in section 2 of Kingma and Ba (2015). Importing torch.optim for it would take seconds."""

    def __init__(self, stack: NetStack, schedule: Schedule, alphas: Sequence[float]) -> None:
        self._weights, self._gradient, self._schedule = stack.weights, stack.gradient, schedule
        self._penalties = stack.penalties(alphas)
        self._mean, self._square = torch.zeros_like(stack.weights), torch.zeros_like(stack.weights)
        # A Python number would be turned into a tensor at every step.
        self._epsilon, self._floor = to_device(np.array([EPSILON, SMALLEST_SQUARE]), stack.weights)
        self._steps = 0

    def step(self) -> None:
        """Update the weights. The gradient is overwritten."""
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
    """Early stopping on the weighted mean log loss of validation rows, which keeps each net's best epoch.

    A net that has stopped is trained on until the others stop, but its later epochs are ignored.
    """

    def __init__(self, stack: NetStack, schedule: Schedule, validation: RowStack) -> None:
        self._stack, self._schedule, self._totals = stack, schedule, validation.total_weights
        self._batches = list(validation.in_order(rows_at_once(stack.architecture, validation.width)))
        self._best_weights = stack.weights.clone()
        self._best_loss = np.full(len(self._totals), np.inf)
        self._epochs = np.zeros(len(self._totals), dtype=int)
        self._stale_epochs = np.zeros_like(self._epochs)
        self._running = np.ones(len(self._totals), dtype=bool)

    def all_stop(self) -> bool:
        """Score an epoch, and say whether it was the last for every net."""
        loss = self._validation_loss()
        if not np.isfinite(loss[self._running]).all():
            raise _divergence_error()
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
        return torch.stack(sums).sum(0).cpu().numpy() / self._totals


@dataclass(frozen=True)
class TrainedNet:
    """All that is needed to predict from one net, given its architecture."""

    coding: Coding
    parameters: Parameters
    n_epochs: int


@torch.inference_mode()
def predict(
    architecture: Architecture, nets: Sequence[TrainedNet], values: np.ndarray, rows: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return, for each net, the probabilities of its own `rows` of the encoded table."""
    stack, n_rows = (
        NetStack(architecture, [net.parameters for net in nets], *PREDICTION_STORAGE),
        max(map(len, rows)),
    )
    max_rows = rows_at_once(architecture, max(net.coding.width for net in nets)) // len(nets)
    # A single logit is the second class's, the first's being 0.
    logits = np.zeros((len(nets), n_rows, max(architecture.n_logits, 2)))
    for block in row_blocks(n_rows, max_rows):
        designs = [net.coding.transform(values[own[block]]) for net, own in zip(nets, rows, strict=True)]
        inputs = stack_padded(designs, *PREDICTION_STORAGE).clamp_(-LARGEST_INPUT, LARGEST_INPUT)
        logits[:, block, -architecture.n_logits :] = stack.forward(inputs.mT).mT.numpy()
    if not np.isfinite(logits).all():
        raise _divergence_error()
    probabilities = softmax(logits.round(LOGIT_DECIMALS), axis=2)
    return [padded[: len(own)] for padded, own in zip(probabilities, rows, strict=True)]


class _NetSetup(NamedTuple):
    """One net before training. Nothing here depends on the other nets of its stack."""

    training: CodedRows
    validation: CodedRows
    alpha: float
    rng: np.random.Generator


@dataclass(frozen=True)
class Trainer:
    """Trains nets that share a classifier's settings, as many at once as fit in a stack."""

    architecture: Architecture
    schedule_for: Callable[[int], Schedule]  # given the number of training rows
    validation_share: float | None  # None without early stopping
    dtype: str
    device: str | torch.device

    @property
    def looks_up(self) -> bool:
        """Whether the weights of a predictor of many levels are looked up, not multiplied.

        A GPU multiplies zeros quickly, and would add looked-up gradients in no fixed order.
        """
        return is_cpu(self.device) and self.architecture.has_dense_input_layer

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """Return how many nets with `n_train` training rows to train at once."""
        architecture, width = self.architecture, problem.columns.most_coded
        stored = stored_width(problem.columns) if self.looks_up else width
        batch_rows = n_train / self.schedule_for(n_train).n_batches
        per_step = batch_rows * architecture.values_per_row(stored) + architecture.n_parameters(width)
        per_net = n_train * (stored + problem.n_classes)
        on_cpu = min(MAX_NETS, VALUES_PER_STEP / per_step, VALUES_PER_STACK / per_net)
        return max(int(on_cpu * stack_multiplier(self.device)), 1)

    def fit_predict(self, problem: Problem, tasks: Sequence[NetTask]) -> list[FoldFit]:
        """Train a net for each task, and predict the test rows of the task's fold."""
        size = self.stack_size(problem, max((len(task.fold.train) for task in tasks), default=1))
        fits = []
        for block in row_blocks(len(tasks), size):
            nets, test_rows = self.fit(problem, tasks[block]), [task.fold.test for task in tasks[block]]
            predictions = predict(self.architecture, nets, problem.values, test_rows)
            for net, probabilities in zip(nets, predictions, strict=True):
                n_parameters = self.architecture.n_parameters(net.coding.width)
                fits.append(FoldFit(probabilities, {"parameters": n_parameters, "epochs": net.n_epochs}))
        return fits

    def fit(self, problem: Problem, tasks: Sequence[NetTask]) -> list[TrainedNet]:
        """Train a net for each task. Those that have equal schedules train as one stack."""
        by_schedule: dict[Schedule, dict[int, _NetSetup]] = defaultdict(dict)
        for position, (fold, coding, weights, alpha) in enumerate(tasks):
            rng = np.random.default_rng(fold.seed)
            held = self._validation_mask(problem, fold.train, rng)
            training, validation = (CodedRows(coding, fold.train[own], weights[own]) for own in (~held, held))
            schedule = self.schedule_for(len(training.rows))
            per_batch = AUTO_PENALTY / schedule.n_batches if alpha == "auto" else float(alpha)
            by_schedule[schedule][position] = _NetSetup(training, validation, per_batch, rng)
        trained: dict[int, TrainedNet] = {}
        for schedule, setups in by_schedule.items():
            nets = self._train_stack(problem, list(setups.values()), schedule)
            trained.update(zip(setups, nets, strict=True))
        return [trained[position] for position in range(len(tasks))]

    def _validation_mask(self, problem: Problem, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.validation_share is None:
            return np.zeros(len(rows), dtype=bool)
        units = Units.among(rows, problem.y, problem.clusters)
        held = units.hold_out(self.validation_share, rng.spawn(1)[0])
        if not held.any():
            raise InputError(
                f"{len(units.strata)} independent cases are too few to validate on. "
                "Raise `validation_fraction`, or turn `early_stopping` off."
            )
        return held

    @torch.inference_mode()
    def _train_stack(
        self, problem: Problem, setups: Sequence[_NetSetup], schedule: Schedule
    ) -> list[TrainedNet]:
        architecture, storage = self.architecture, storage_of(self.dtype, self.device)
        training, validation, alphas, rngs = zip(*setups, strict=True)
        codings = [rows.coding for rows in training]
        check_parameter_count(architecture.n_parameters(max(coding.width for coding in codings)))

        def stack_rows(samples: Sequence[CodedRows]) -> RowStack:
            table = (problem.values, problem.y, architecture.n_logits)
            return RowStack(samples, *table, *storage, look_up=self.looks_up)

        initial = [architecture.initial_parameters(net.training.coding.width, net.rng) for net in setups]
        stack = NetStack(architecture, initial, *storage)
        del initial  # a second copy of every weight
        held_out = None if self.validation_share is None else stack_rows(validation)
        epochs = train(stack, schedule, alphas, stack_rows(training), held_out, rngs)
        if not stack.weights.isfinite().all():
            raise _divergence_error()
        return [TrainedNet(*net) for net in zip(codings, stack.parameters(), epochs.tolist(), strict=True)]
