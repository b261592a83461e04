"""SPSS's training methods and stopping rules, applied to a stack of networks at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from statcmp.models.spss_mlp.network import ForwardPass, Objective

EPSILON = 1e-10  # SPSS adds it to denominators
GRADIENT_TOLERANCE = 1e-6
INITIAL_DAMPING = 5e-7
MAX_DAMPING = 1e100
MIN_RATE = 1e-100
LARGEST_AUTOMATIC_BATCH = 1000


class Stop(IntEnum):
    """Why training ended. When several reasons hold, the lowest-numbered is reported."""

    NOT_YET = 0
    NO_DECREASE = 1
    TIME = 2
    MAX_STEPS = 3
    ERROR_CHANGE = 4
    ERROR_RATIO = 5
    CONVERGED = 6


@dataclass(frozen=True)
class StoppingRules:
    """The Options tab of SPSS's dialog. A step is an iteration in batch training, else a data pass."""

    patience: int = 1
    max_minutes: float | None = None
    max_steps: int | None = None  # None: twice the number of weights plus one, and at least 100
    error_change: float = 1e-4
    error_ratio: float = 1e-3


class TrainingResult(NamedTuple):
    """The final weights of each network in a stack, with its errors, its steps and why it stopped."""

    weights: np.ndarray
    training_error: list[float]
    testing_error: list[float]
    error_ratio: list[float]
    steps: list[int]
    stop: list[Stop]


_STEP = np.dtype([("step", np.intp), ("training", float), ("testing", float)])


class _BestStep:
    """For each network, the step at which one of its errors was lowest."""

    def __init__(self, error: str, records: np.ndarray, weights: np.ndarray) -> None:
        self.error, self.records, self.weights = error, records.copy(), weights.copy()

    def update(self, nets: np.ndarray, records: np.ndarray, weights: np.ndarray) -> None:
        lower = np.flatnonzero(records[self.error] < self.records[self.error][nets])
        self.records[nets[lower]] = records[lower]
        self.weights[nets[lower]] = weights[lower]


class Monitor:
    """Applies the stopping rules to a stack in training, and keeps the best weights of each network.

    The starting weights are step 0. The weights returned are those of the lowest training error or of
    the lowest testing error, whichever came first.
    """

    def __init__(
        self, objective: Objective, weights: np.ndarray, error: np.ndarray, rules: StoppingRules, batch: bool
    ) -> None:
        self._null_error, self._rules = objective.null_error, rules
        self._deadline = time.monotonic() + 60 * (rules.max_minutes or np.inf)
        self._running = np.arange(len(weights))
        self._stops = np.zeros(len(weights), dtype=np.intp)
        self._max_steps = np.maximum(2 * objective.n_weights + 1, 100)
        if rules.max_steps is not None:
            self._max_steps[:] = rules.max_steps
        # SPSS skips the rule of no decrease in batch training without a testing sample, and the two rules
        # on the training error in mini-batch training with one.
        self._watches_decrease = objective.has_testing | (not batch)
        self._watches_training = ~objective.has_testing | batch
        self._last = self._record(objective, weights, error, 0)
        self._training = _BestStep("training", self._last, weights)
        self._testing = _BestStep("testing", self._last, weights)

    def record_step(
        self,
        objective: Objective,
        weights: np.ndarray,
        error: np.ndarray,
        stepped: np.ndarray | bool = True,
        converged: np.ndarray | bool = False,
    ) -> np.ndarray:
        """Record the running networks after an attempted step, and mark those that must continue."""
        nets, rules = self._running, self._rules
        last = self._last[nets]
        now = self._record(objective, weights, error, last["step"] + stepped)
        self._last[nets] = now
        self._training.update(nets, now, weights)
        self._testing.update(nets, now, weights)

        steps, watches_training = now["step"], self._watches_training[nets]
        is_lowest = error <= self._training.records["training"][nets]
        change = np.abs(error - last["training"]) / ((error + last["training"]) / 2 + EPSILON)
        holds = np.zeros((len(Stop), len(nets)), dtype=bool)
        holds[Stop.NO_DECREASE] = steps - self._testing.records["step"][nets] >= rules.patience
        holds[Stop.NO_DECREASE] &= self._watches_decrease[nets]
        holds[Stop.TIME] = time.monotonic() >= self._deadline
        holds[Stop.MAX_STEPS] = steps >= self._max_steps[nets]
        holds[Stop.ERROR_CHANGE] = watches_training & is_lowest & (change < rules.error_change)
        holds[Stop.ERROR_RATIO] = watches_training & (self._ratio(error, nets) < rules.error_ratio)
        holds &= stepped
        holds[Stop.CONVERGED] = converged

        stops = self._stops[nets] = holds.argmax(axis=0)  # the first rule that holds, or NOT_YET
        running = stops == 0
        self._running = nets[running]
        return running

    def result(self) -> TrainingResult:
        training_first = self._training.records["step"] <= self._testing.records["step"]
        weights = np.where(training_first[:, None], self._training.weights, self._testing.weights)
        records = np.where(training_first, self._training.records, self._testing.records)
        return TrainingResult(
            weights,
            records["training"].tolist(),
            records["testing"].tolist(),
            self._ratio(records["training"], slice(None)).tolist(),
            self._last["step"].tolist(),
            [Stop(stop) for stop in self._stops.tolist()],
        )

    def _ratio(self, error: np.ndarray, nets: np.ndarray | slice) -> np.ndarray:
        return error / (self._null_error[nets] + EPSILON)

    @staticmethod
    def _record(
        objective: Objective, weights: np.ndarray, error: np.ndarray, steps: np.ndarray | int
    ) -> np.ndarray:
        """Record each network's step and errors. Without testing cases, the training error is used twice."""
        records = np.empty(len(weights), dtype=_STEP)
        records["step"], records["training"] = steps, error
        records["testing"] = np.where(objective.has_testing, objective.testing_error(weights), error)
        return records


@dataclass
class _ConjugateState:
    """The state of scaled conjugate gradient, a row per network, with Møller's letters."""

    weights: np.ndarray
    error: np.ndarray
    residual: np.ndarray  # r, the negative gradient
    direction: np.ndarray  # p
    curvature: np.ndarray  # pᵀHp
    damping: np.ndarray  # λ
    n_accepted: np.ndarray


@dataclass
class _MomentumState:
    """The state of gradient descent with momentum, a row per network."""

    weights: np.ndarray
    change: np.ndarray  # the last one accepted
    rate: np.ndarray
    position: np.ndarray  # in the stack as it started


def scaled_conjugate_gradient(
    objective: Objective, weights: np.ndarray, rules: StoppingRules
) -> TrainingResult:
    """Train by Møller (1993), "A scaled conjugate gradient algorithm for fast supervised learning".

    Each step goes to the minimum of a quadratic along a conjugate direction. The damping λ shortens it, and
    rises or falls as the quadratic predicts the error badly or well.
    """
    point = objective.at(weights)
    residual = -point.gradient
    state = _ConjugateState(
        weights=weights.copy(),
        error=point.error,
        residual=residual,
        direction=residual.copy(),
        curvature=point.curvature(residual),
        damping=np.full(len(weights), INITIAL_DAMPING),
        n_accepted=np.zeros(len(weights), dtype=np.intp),
    )
    monitor = Monitor(objective, weights, state.error, rules, batch=True)
    while len(state.weights):
        with np.errstate(all="ignore"):
            stepped = _conjugate_step(objective, state)
        is_stuck = ~(state.damping < MAX_DAMPING)  # also true for NaN
        converged = (_norm(state.residual) < GRADIENT_TOLERANCE) | is_stuck
        running = monitor.record_step(objective, state.weights, state.error, stepped, converged)
        objective, state = _drop_stopped(running, objective, state)
    return monitor.result()


def _conjugate_step(objective: Objective, state: _ConjugateState) -> np.ndarray:
    """Try one step in every network, and mark those that took it."""
    squared_length = np.vecdot(state.direction, state.direction)  # Møller's |p|²
    slope = np.vecdot(state.direction, state.residual)  # μ
    damped = state.curvature + state.damping * squared_length  # δ
    # Møller's correction of an indefinite Hessian; his λ̄ only tracks the damping already added.
    state.damping = np.where(damped <= 0, -2 * state.curvature / squared_length, state.damping)
    damped = np.where(damped <= 0, -state.curvature, damped)

    weights = state.weights + (slope / damped)[:, None] * state.direction
    trial = objective.at(weights)
    quality = 2 * damped * (state.error - trial.error) / slope**2  # Δ
    quality[~np.isfinite(quality)] = -1
    stepped = quality >= 0
    state.damping[quality >= 0.75] /= 4
    state.damping += np.where(quality < 0.25, damped * (1 - quality) / squared_length, 0)

    residual = -trial.gradient
    state.n_accepted += stepped
    beta = np.vecdot(residual, residual - state.residual) / slope
    beta[state.n_accepted % objective.n_weights == 0] = 0
    direction = residual + beta[:, None] * state.direction
    for vectors, moved in (state.weights, weights), (state.residual, residual), (state.direction, direction):
        np.copyto(vectors, moved, where=stepped[:, None])
    state.error = np.where(stepped, trial.error, state.error)
    state.curvature = np.where(stepped, trial.curvature(direction), state.curvature)
    return stepped


@dataclass(frozen=True)
class GradientDescentSettings:
    """Settings of gradient descent. The last two apply to mini-batch and online training only."""

    initial_rate: float = 0.4
    momentum: float = 0.9
    lowest_rate: float = 0.001
    decay_epochs: int = 10


def batch_descent(
    objective: Objective, weights: np.ndarray, rules: StoppingRules, descent: GradientDescentSettings
) -> TrainingResult:
    """Train by gradient descent with momentum on all cases. A step that fails halves the rate instead."""
    state = _initial_state(weights, descent)
    monitor = Monitor(objective, weights, objective.at(weights).error, rules, batch=True)
    while len(state.weights):
        point = objective.at(state.weights)
        stepped, error = _momentum_step(objective, point, state, descent.momentum)
        state.rate[~stepped] /= 2
        converged = (_norm(point.gradient) < GRADIENT_TOLERANCE) | (state.rate < MIN_RATE)
        running = monitor.record_step(objective, state.weights, error, stepped, converged)
        objective, state = _drop_stopped(running, objective, state)
    return monitor.result()


def mini_batch_descent(
    objective: Objective,
    weights: np.ndarray,
    rules: StoppingRules,
    descent: GradientDescentSettings,
    batch_size: int | None,
    rngs: Sequence[np.random.Generator],
) -> TrainingResult:
    """Train on batches of shuffled cases in turn, as the rate falls exponentially to its lowest value.

    A `batch_size` of 1 is online training; None is a tenth of the cases, between 2 and 1,000.
    """
    batches = _shuffled_batches(objective.samples.training.counts, batch_size, rngs)
    n_batches = (batches[:, :, 0] >= 0).sum(axis=1)
    decay = (descent.lowest_rate / descent.initial_rate) ** (1 / (descent.decay_epochs * n_batches))
    state = _initial_state(weights, descent)
    monitor = Monitor(objective, weights, objective.at(weights).error, rules, batch=False)
    while len(state.weights):
        for rows in batches[state.position].swapaxes(0, 1):
            batch = objective.on_rows(rows)
            _momentum_step(batch, batch.at(state.weights), state, descent.momentum)
            decayed = np.maximum(state.rate * decay[state.position], descent.lowest_rate)
            state.rate = np.where(rows[:, 0] >= 0, decayed, state.rate)
        running = monitor.record_step(objective, state.weights, objective.at(state.weights).error)
        objective, state = _drop_stopped(running, objective, state)
    return monitor.result()


def _initial_state(weights: np.ndarray, descent: GradientDescentSettings) -> _MomentumState:
    rate = np.full(len(weights), float(descent.initial_rate))
    return _MomentumState(weights.copy(), np.zeros_like(weights), rate, np.arange(len(weights)))


def _momentum_step(
    objective: Objective, point: ForwardPass, state: _MomentumState, momentum: float
) -> tuple[np.ndarray, np.ndarray]:
    """Take a step wherever it lowers the error. Return which networks did, and every network's error."""
    gradient_step_norm, last_step_norm = state.rate * _norm(point.gradient), _norm(state.change)
    # Momentum is cut back so that it cannot outweigh the gradient. The 0.9 is SPSS's, whatever `momentum` is.
    capped_momentum = np.divide(
        0.9 * gradient_step_norm,
        last_step_norm,
        out=np.full_like(gradient_step_norm, momentum),
        where=gradient_step_norm < momentum * last_step_norm,
    )
    change = capped_momentum[:, None] * state.change - state.rate[:, None] * point.gradient
    error = objective.at(state.weights + change).error
    stepped = error < point.error
    np.copyto(state.change, change, where=stepped[:, None])
    np.add(state.weights, change, out=state.weights, where=stepped[:, None])
    return stepped, np.where(stepped, error, point.error)


def _shuffled_batches(
    counts: np.ndarray, size: int | None, rngs: Sequence[np.random.Generator]
) -> np.ndarray:
    """Return row numbers as (nets, batches, cases), padded with -1."""
    sizes = np.clip(counts // 10, 2, LARGEST_AUTOMATIC_BATCH) if size is None else np.minimum(size, counts)
    n_batches = int(np.ceil(counts / sizes).max())
    batches = np.full((len(counts), n_batches, sizes.max()), -1)
    for net_batches, count, batch_size, rng in zip(batches, counts, sizes, rngs, strict=True):
        net_batches[np.divmod(np.arange(count), batch_size)] = rng.permutation(count)
    return batches


def _drop_stopped[State: (_ConjugateState, _MomentumState)](
    running: np.ndarray, objective: Objective, state: State
) -> tuple[Objective, State]:
    if running.all():
        return objective, state
    nets = np.flatnonzero(running)
    return objective.take(nets), type(state)(*(getattr(state, field.name)[nets] for field in fields(state)))


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))
