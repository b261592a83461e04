"""From folds to trained nets: setting rows aside, forming stacks and training them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.models.devices import is_cpu, storage_of
from statcmp.models.folds import Fold, Problem
from statcmp.models.nets.architecture import Architecture
from statcmp.models.nets.layers import check_parameter_count
from statcmp.models.nets.prediction import TrainedNet
from statcmp.models.nets.rows import RowStack, Sample
from statcmp.models.nets.stack import NetStack
from statcmp.models.nets.training import Schedule, diverged, train

AUTO_PENALTY = 4.0  # per epoch


class Order(NamedTuple):
    """One net to fit. A search gives its own penalties, and learns a fold's coding once for all of them."""

    fold: Fold
    coding: Coding
    alpha: float | str


@dataclass(frozen=True)
class _Trainee:
    """One net before training. Nothing here depends on the other nets of its stack."""

    training: Sample
    validation: Sample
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
        training, validation = Sample(coding, rows[~held]), Sample(coding, rows[held])
        schedule = self.schedule_for(len(training.rows))
        per_batch = AUTO_PENALTY / schedule.n_batches if alpha == "auto" else float(alpha)
        return _Trainee(training, validation, schedule, per_batch, rng)

    @torch.inference_mode()
    def _train_stack(self, problem: Problem, trainees: Sequence[_Trainee]) -> list[TrainedNet]:
        architecture, storage = self.architecture, storage_of(self.dtype, self.device)
        codings = [trainee.training.coding for trainee in trainees]
        check_parameter_count(architecture.n_parameters(max(coding.width for coding in codings)))

        def rows_of(samples: list[Sample]) -> RowStack:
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
