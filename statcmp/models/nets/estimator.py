"""What the dense, variable-weight and variable-bias classifiers share: settings, fitting and predicting."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.errors import InputError, require, require_choice
from statcmp.models.base import TableClassifier, TableLike, as_number, is_count, seed_of
from statcmp.models.devices import is_cpu, room_on, storage_of
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets.layers import check_parameter_count
from statcmp.models.nets.stack import Architecture, LayerShape, NetStack
from statcmp.models.nets.training import (
    CodedRows,
    RowStack,
    Schedule,
    TrainedNet,
    diverged,
    predict,
    row_blocks,
    train,
)
from statcmp.models.stacked import Activation, held_width
from statcmp.printout import Printout

AUTO_PENALTY = 4.0  # per epoch
AUTO_BATCH_ROWS = 512
AUTO_STEPS = 100
MAX_NETS = 50
VALUES_PER_STEP = 2**20  # of a stack, so that it stays in the processor's cache
VALUES_PER_STACK = 2**24


class Order(NamedTuple):
    """One net to fit. A search gives its own penalties, and learns a fold's coding once for all of them."""

    fold: Fold
    coding: Coding
    alpha: float | str


@dataclass(frozen=True)
class _Trainee:
    """One net before training. Nothing here depends on the other nets of its stack."""

    training: CodedRows
    validation: CodedRows
    schedule: Schedule
    alpha: float
    rng: np.random.Generator


@dataclass(frozen=True)
class Trainer:
    """What all the nets of one classifier have in common."""

    architecture: Architecture
    schedule_for: Callable[[int], Schedule]  # given the number of training rows
    validation_share: float | None  # None without early stopping
    dtype: str
    device: str | torch.device

    @property
    def looks_up(self) -> bool:
        """Whether the weights of a predictor of many levels are looked up, not multiplied.

        An accelerator multiplies zeros quickly, and would add looked-up gradients in no fixed order.
        """
        return is_cpu(self.device) and self.architecture.only_weighs_inputs

    def train(self, problem: Problem, orders: Sequence[Order]) -> list[TrainedNet]:
        """The nets that have equal schedules train as one stack."""
        trainees = [self._trainee(problem, *order) for order in orders]
        by_schedule = defaultdict(list)
        for position, trainee in enumerate(trainees):
            by_schedule[trainee.schedule].append(position)
        trained: dict[int, TrainedNet] = {}
        for positions in by_schedule.values():
            nets = self._train_stack(problem, [trainees[position] for position in positions])
            trained.update(zip(positions, nets, strict=True))
        return [trained[position] for position in range(len(orders))]

    def _trainee(self, problem: Problem, fold: Fold, coding: Coding, alpha: float | str) -> _Trainee:
        rng, rows = np.random.default_rng(fold.seed), fold.train
        held = np.zeros(len(rows), dtype=bool)
        if self.validation_share is not None:
            units = Units.among(rows, problem.y, problem.clusters)
            held = units.hold_out(self.validation_share, rng.spawn(1)[0])
            if not held.any():
                raise InputError(
                    f"{len(units.strata)} independent cases are too few to validate on. "
                    "Raise `validation_fraction`, or turn `early_stopping` off."
                )
        training, validation = CodedRows(coding, rows[~held]), CodedRows(coding, rows[held])
        schedule = self.schedule_for(len(training.rows))
        per_batch = AUTO_PENALTY / schedule.n_batches if alpha == "auto" else float(alpha)
        return _Trainee(training, validation, schedule, per_batch, rng)

    @torch.inference_mode()
    def _train_stack(self, problem: Problem, trainees: Sequence[_Trainee]) -> list[TrainedNet]:
        architecture, storage = self.architecture, storage_of(self.dtype, self.device)
        codings = [trainee.training.coding for trainee in trainees]
        check_parameter_count(architecture.n_parameters(max(coding.width for coding in codings)))

        def rows_of(samples: list[CodedRows]) -> RowStack:
            table = (problem.values, problem.y, architecture.n_logits)
            return RowStack(samples, *table, *storage, look_up=self.looks_up)

        initial = [architecture.initial_parameters(t.training.coding.width, t.rng) for t in trainees]
        stack = NetStack(architecture, initial, *storage)
        del initial  # a second copy of every weight
        training = rows_of([t.training for t in trainees])
        validation = None if self.validation_share is None else rows_of([t.validation for t in trainees])
        alphas, rngs = [t.alpha for t in trainees], [t.rng for t in trainees]
        epochs = train(stack, trainees[0].schedule, alphas, training, validation, rngs)
        if not stack.weights.isfinite().all():
            raise diverged()
        return [TrainedNet(*net) for net in zip(codings, stack.parameters(), epochs.tolist(), strict=True)]


class NetClassifier(TableClassifier):
    """Base of the classifiers in `nets`, which documents the settings."""

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (32,),
        activation: Activation = "relu",
        *,
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: str = "linear",
        learning_rate_init: float = 0.03,
        max_iter: int | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        random_state: Any = None,
        device: str | torch.device = "cpu",
        dtype: str = "float32",
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.device = device
        self.dtype = dtype

    def fit(self, X: TableLike, y: Any, groups: ArrayLike | None = None) -> Self:
        """Train on a table. Rows of one group stay on one side of early stopping's split."""
        self._check_settings()
        problem = self._learn_problem(X, y, groups)
        rows = np.arange(len(problem.y))
        trainer = self._trainer(problem.n_classes)
        self.architecture_ = trainer.architecture
        fold = Fold(rows, rows[:0], seed_of(self.random_state))
        [net] = trainer.train(problem, [Order(fold, problem.learn_coding(rows), self.alpha)])
        self.coding_, self.parameters_, self.n_iter_ = net.coding, net.parameters, net.n_epochs
        self.n_parameters_ = self.architecture_.n_parameters(net.coding.width)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's class probabilities, in the order of `classes_`."""
        values = self._encode(X)
        net = TrainedNet(self.coding_, self.parameters_, self.n_iter_)
        return predict(self.architecture_, [net], values, [np.arange(len(values))])[0]

    def count_parameters(self, width: int, n_classes: int = 2) -> int:
        """What `n_parameters_` would be for `width` coded inputs, without fitting."""
        return self._architecture(n_classes).n_parameters(width)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        self._check_settings()
        trainer = self._trainer(problem.n_classes)
        architecture, width = trainer.architecture, problem.columns.most_coded
        held = held_width(problem.columns) if trainer.looks_up else width
        batch_rows = n_train / self.schedule(n_train).n_batches
        per_step = batch_rows * architecture.values_per_row(held) + architecture.n_parameters(width)
        per_net = n_train * (held + problem.n_classes)
        on_processor = min(MAX_NETS, VALUES_PER_STEP / per_step, VALUES_PER_STACK / per_net)
        return max(int(on_processor * room_on(self.device)), 1)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        orders = [Order(fold, problem.learn_coding(fold.train), self.alpha) for fold in folds]
        return self.predict_orders(problem, orders)

    def predict_orders(self, problem: Problem, orders: Sequence[Order]) -> list[FoldFit]:
        trainer = self._trainer(problem.n_classes)
        architecture = trainer.architecture
        size = self.stack_size(problem, max((len(order.fold.train) for order in orders), default=1))
        fits = []
        for block in row_blocks(len(orders), size):
            nets = trainer.train(problem, orders[block])
            predictions = predict(architecture, nets, problem.values, [o.fold.test for o in orders[block]])
            for net, probabilities in zip(nets, predictions, strict=True):
                details = {"parameters": architecture.n_parameters(net.coding.width), "epochs": net.n_epochs}
                fits.append(FoldFit(probabilities, details))
        return fits

    def describe(self) -> str:
        self._check_settings()
        penalty = f"{AUTO_PENALTY:g} per epoch" if self.alpha == "auto" else f"{self.alpha:g} per batch"
        return self.describe_with_penalty(penalty)

    def describe_with_penalty(self, penalty: str) -> str:
        self._check_settings()
        sizes = self._hidden_sizes()
        units = {"relu": "ReLU", "identity": "linear"}.get(self.activation, self.activation)
        layers = "one hidden layer" if len(sizes) == 1 else "hidden layers"
        hidden = f"{layers} of {', '.join(map(str, sizes))} {units} units" if sizes else "no hidden layer"
        return f"{self._describe_net(hidden)}, {self._describe_training(penalty)}"

    def _printout(self) -> Printout:
        kinds = {"dense": "dense", "weights": "variable weights", "bias": "variable bias"}
        rows = [
            (kinds[layer.kind], layer.n_outputs, layer.activation, sum(array.size for array in own.values()))
            for layer, own in zip(self.architecture_.layers, self.parameters_, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["LayerShape", "Units", "Activation", "Parameters"])
        note = f"Coded inputs: {self.coding_.width:,}. Epochs: {self.n_iter_:,}. The last layer gives logits."
        return Printout(self._title(), table, [note])

    def _describe_net(self, hidden: str) -> str:
        return f"a dense network with {hidden}"

    def _describe_training(self, penalty: str) -> str:
        rows = AUTO_BATCH_ROWS if self.batch_size == "auto" else self.batch_size
        epochs = f"{AUTO_STEPS}/√B epochs of B" if self.max_iter == "auto" else f"{self.max_iter} epochs in"
        falling = " falling linearly to 0" if self.learning_rate == "linear" else ""
        stopping = f", stopping early on {self.validation_fraction:.0%} of the training data"
        return (
            f"trained by Adam (learning rate {self.learning_rate_init:g}{falling}, L2 penalty {penalty}) "
            f"for {epochs} batches of at most {rows:,} rows{stopping if self.early_stopping else ''}"
        )

    def _hidden_sizes(self) -> tuple[int, ...]:
        sizes: Any = self.hidden_layer_sizes
        sizes = tuple(sizes) if np.iterable(sizes) else (sizes,)
        require(
            all(map(is_count, sizes)), "hidden_layer_sizes", self.hidden_layer_sizes, "counts of 1 or more"
        )
        return tuple(map(int, sizes))

    def _architecture(self, n_classes: int) -> Architecture:
        hidden = (LayerShape(size, self.activation) for size in self._hidden_sizes())
        return Architecture((*hidden, LayerShape(n_classes if n_classes > 2 else 1, "identity")))

    def _check_settings(self) -> None:
        require_choice("activation", self.activation, get_args(Activation))
        require_choice("learning_rate", self.learning_rate, ("linear", "constant"))
        for name, holds, expected in (
            ("alpha", self.alpha == "auto" or as_number(self.alpha) >= 0, "'auto', or 0 or more"),
            (
                "batch_size",
                self.batch_size == "auto" or is_count(self.batch_size),
                "'auto' or a count of rows",
            ),
            ("max_iter", self.max_iter == "auto" or is_count(self.max_iter), "'auto' or a count of epochs"),
            ("learning_rate_init", as_number(self.learning_rate_init) > 0, "a positive number"),
            ("early_stopping", isinstance(self.early_stopping, bool | np.bool_), "True or False"),
            ("validation_fraction", 0 < as_number(self.validation_fraction) < 1, "between 0 and 1"),
            ("n_iter_no_change", is_count(self.n_iter_no_change), "a count of epochs"),
            ("tol", as_number(self.tol) >= 0, "0 or more"),
        ):
            require(holds, name, getattr(self, name), expected)

    def schedule(self, n_rows: int) -> Schedule:
        """How the net would train on this many rows, with every "auto" worked out."""
        batch_rows = AUTO_BATCH_ROWS if self.batch_size == "auto" else int(self.batch_size)
        n_batches = math.ceil(n_rows / batch_rows)
        auto_epochs = math.ceil(AUTO_STEPS / math.sqrt(n_batches))
        return Schedule(
            n_batches=n_batches,
            n_epochs=auto_epochs if self.max_iter == "auto" else int(self.max_iter),
            learning_rate=float(self.learning_rate_init),
            rate_falls=self.learning_rate == "linear",
            patience=self.n_iter_no_change,
            tolerance=self.tol,
        )

    def _trainer(self, n_classes: int) -> Trainer:
        share = self.validation_fraction if self.early_stopping else None
        return Trainer(self._architecture(n_classes), self.schedule, share, self.dtype, self.device)
