"""SPSS's training methods and stopping rules, applied to a stack of networks at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from statcmp.models.spss_mlp.network import ForwardPass, Objective

GUARD = 1e-10  # SPSS adds it to denominators
FLAT_GRADIENT = 1e-6
INITIAL_DAMPING = 5e-7
MAX_DAMPING = 1e100
MIN_RATE = 1e-100
LARGEST_AUTOMATIC_BATCH = 1000


class Stop(IntEnum):
    """Why training ended. When several reasons hold, the first is given."""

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


class Ending(NamedTuple):
    """How each network of a stack ended."""

    weights: np.ndarray
    training_error: list[float]
    testing_error: list[float]
    error_ratio: list[float]
    steps: list[int]
    stop: list[Stop]


_MOMENT = np.dtype([("step", np.intp), ("training", float), ("testing", float)])


class _Lowest:
    """For each network, the step at which one of its errors was lowest."""

    def __init__(self, error: str, moments: np.ndarray, weights: np.ndarray) -> None:
        self.error, self.moments, self.weights = error, moments.copy(), weights.copy()

    def update(self, nets: np.ndarray, moments: np.ndarray, weights: np.ndarray) -> None:
        lower = np.flatnonzero(moments[self.error] < self.moments[self.error][nets])
        self.moments[nets[lower]] = moments[lower]
        self.weights[nets[lower]] = weights[lower]


class Monitor:
    """Follows a stack through training: says which networks go on, and keeps the best weights of each.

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
        self._watches_decrease = objective.has_testing | (not batch)
        self._watches_training = ~objective.has_testing | batch
        self._last = self._moments(objective, weights, error, 0)
        self._training = _Lowest("training", self._last, weights)
        self._testing = _Lowest("testing", self._last, weights)

    def goes_on(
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
        now = self._moments(objective, weights, error, last["step"] + stepped)
        self._last[nets] = now
        self._training.update(nets, now, weights)
        self._testing.update(nets, now, weights)

        steps, watches_training = now["step"], self._watches_training[nets]
        is_lowest = error <= self._training.moments["training"][nets]
        change = np.abs(error - last["training"]) / ((error + last["training"]) / 2 + GUARD)
        holds = np.zeros((len(Stop), len(nets)), dtype=bool)
        holds[Stop.NO_DECREASE] = steps - self._testing.moments["step"][nets] >= rules.patience
        holds[Stop.NO_DECREASE] &= self._watches_decrease[nets]
        holds[Stop.TIME] = time.monotonic() >= self._deadline
        holds[Stop.MAX_STEPS] = steps >= self._max_steps[nets]
        holds[Stop.ERROR_CHANGE] = watches_training & is_lowest & (change < rules.error_change)
        holds[Stop.ERROR_RATIO] = watches_training & (self._ratio(error, nets) < rules.error_ratio)
        holds &= stepped
        holds[Stop.CONVERGED] = converged

        stops = self._stops[nets] = holds.argmax(axis=0)
        running = stops == 0
        self._running = nets[running]
        return running

    def outcome(self) -> Ending:
        training_first = self._training.moments["step"] <= self._testing.moments["step"]
        weights = np.where(training_first[:, None], self._training.weights, self._testing.weights)
        moments = np.where(training_first, self._training.moments, self._testing.moments)
        return Ending(
            weights,
            moments["training"].tolist(),
            moments["testing"].tolist(),
            self._ratio(moments["training"], slice(None)).tolist(),
            self._last["step"].tolist(),
            [Stop(stop) for stop in self._stops.tolist()],
        )

    def _ratio(self, error: np.ndarray, nets: np.ndarray | slice) -> np.ndarray:
        return error / (self._null_error[nets] + GUARD)

    @staticmethod
    def _moments(
        objective: Objective, weights: np.ndarray, error: np.ndarray, steps: np.ndarray | int
    ) -> np.ndarray:
        """Without testing cases, the training error stands in for theirs."""
        moments = np.empty(len(weights), dtype=_MOMENT)
        moments["step"], moments["training"] = steps, error
        moments["testing"] = np.where(objective.has_testing, objective.testing_error(weights), error)
        return moments


@dataclass
class _Conjugate:
    """Møller's variables, one row per network."""

    weights: np.ndarray
    error: np.ndarray
    downhill: np.ndarray  # r
    direction: np.ndarray  # p
    curvature: np.ndarray  # pᵀHp
    damping: np.ndarray  # λ
    accepted: np.ndarray


@dataclass
class _Momentum:
    weights: np.ndarray
    change: np.ndarray  # the last one accepted
    rate: np.ndarray
    position: np.ndarray  # in the stack as it started


_State = TypeVar("_State", _Conjugate, _Momentum)


def scaled_conjugate_gradient(objective: Objective, weights: np.ndarray, rules: StoppingRules) -> Ending:
    """Møller (1993), "A scaled conjugate gradient algorithm for fast supervised learning".

    Each step goes to the minimum of a quadratic along a conjugate direction. The damping λ shortens it, and
    rises or falls as the quadratic predicts the error badly or well.
    """
    point = objective.at(weights)
    downhill = -point.gradient
    state = _Conjugate(
        weights=weights.copy(),
        error=point.error,
        downhill=downhill,
        direction=downhill.copy(),
        curvature=point.curvature(downhill),
        damping=np.full(len(weights), INITIAL_DAMPING),
        accepted=np.zeros(len(weights), dtype=np.intp),
    )
    monitor = Monitor(objective, weights, state.error, rules, batch=True)
    while len(state.weights):
        with np.errstate(all="ignore"):
            stepped = _conjugate_step(objective, state)
        converged = (_norm(state.downhill) < FLAT_GRADIENT) | ~(state.damping < MAX_DAMPING)
        running = monitor.goes_on(objective, state.weights, state.error, stepped, converged)
        objective, state = _keep(running, objective, state)
    return monitor.outcome()


def _conjugate_step(objective: Objective, state: _Conjugate) -> np.ndarray:
    """Try one step in every network, and mark those that took it."""
    length2, descent = np.vecdot(state.direction, state.direction), np.vecdot(state.direction, state.downhill)
    damped = state.curvature + state.damping * length2
    # Møller's correction of an indefinite Hessian; his λ̄ only tracks the damping already added.
    state.damping = np.where(damped <= 0, -2 * state.curvature / length2, state.damping)
    damped = np.where(damped <= 0, -state.curvature, damped)

    weights = state.weights + (descent / damped)[:, None] * state.direction
    trial = objective.at(weights)
    quality = 2 * damped * (state.error - trial.error) / descent**2
    quality[~np.isfinite(quality)] = -1
    stepped = quality >= 0
    state.damping[quality >= 0.75] /= 4
    state.damping += np.where(quality < 0.25, damped * (1 - quality) / length2, 0)

    downhill = -trial.gradient
    state.accepted += stepped
    memory = np.vecdot(downhill, downhill - state.downhill) / descent
    memory[state.accepted % objective.n_weights == 0] = 0
    direction = downhill + memory[:, None] * state.direction
    for vectors, moved in (state.weights, weights), (state.downhill, downhill), (state.direction, direction):
        np.copyto(vectors, moved, where=stepped[:, None])
    state.error = np.where(stepped, trial.error, state.error)
    state.curvature = np.where(stepped, trial.curvature(direction), state.curvature)
    return stepped


@dataclass(frozen=True)
class Descent:
    """Settings of gradient descent. The last two apply to mini-batch and online training only."""

    initial_rate: float = 0.4
    momentum: float = 0.9
    lowest_rate: float = 0.001
    decay_epochs: int = 10


def batch_descent(
    objective: Objective, weights: np.ndarray, rules: StoppingRules, descent: Descent
) -> Ending:
    """Gradient descent with momentum on all cases. A step that does not help halves the rate instead."""
    state = _at_rest(weights, descent)
    monitor = Monitor(objective, weights, objective.at(weights).error, rules, batch=True)
    while len(state.weights):
        point = objective.at(state.weights)
        stepped, error = _momentum_step(objective, point, state, descent.momentum)
        state.rate[~stepped] /= 2
        converged = (_norm(point.gradient) < FLAT_GRADIENT) | (state.rate < MIN_RATE)
        running = monitor.goes_on(objective, state.weights, error, stepped, converged)
        objective, state = _keep(running, objective, state)
    return monitor.outcome()


def mini_batch_descent(
    objective: Objective,
    weights: np.ndarray,
    rules: StoppingRules,
    descent: Descent,
    batch_size: int | None,
    rngs: Sequence[np.random.Generator],
) -> Ending:
    """Cycle through groups of shuffled cases, as the rate falls exponentially to its lowest value.

    A `batch_size` of 1 is online training; None is a tenth of the cases, between 2 and 1,000.
    """
    groups = _shuffled_groups(objective.samples.training.counts, batch_size, rngs)
    n_groups = (groups[:, :, 0] >= 0).sum(axis=1)
    decay = (descent.lowest_rate / descent.initial_rate) ** (1 / (descent.decay_epochs * n_groups))
    state = _at_rest(weights, descent)
    monitor = Monitor(objective, weights, objective.at(weights).error, rules, batch=False)
    while len(state.weights):
        for rows in groups[state.position].swapaxes(0, 1):
            group = objective.on_rows(rows)
            _momentum_step(group, group.at(state.weights), state, descent.momentum)
            decayed = np.maximum(state.rate * decay[state.position], descent.lowest_rate)
            state.rate = np.where(rows[:, 0] >= 0, decayed, state.rate)
        running = monitor.goes_on(objective, state.weights, objective.at(state.weights).error)
        objective, state = _keep(running, objective, state)
    return monitor.outcome()


def _at_rest(weights: np.ndarray, descent: Descent) -> _Momentum:
    rate = np.full(len(weights), float(descent.initial_rate))
    return _Momentum(weights.copy(), np.zeros_like(weights), rate, np.arange(len(weights)))


def _momentum_step(
    objective: Objective, point: ForwardPass, state: _Momentum, momentum: float
) -> tuple[np.ndarray, np.ndarray]:
    """Step where that lowers the error. Returns which networks did, and every network's error."""
    push, speed = state.rate * _norm(point.gradient), _norm(state.change)
    # Momentum is cut back so that it cannot outweigh the gradient.
    carried = np.divide(0.9 * push, speed, out=np.full_like(push, momentum), where=push < momentum * speed)
    change = carried[:, None] * state.change - state.rate[:, None] * point.gradient
    error = objective.at(state.weights + change).error
    stepped = error < point.error
    np.copyto(state.change, change, where=stepped[:, None])
    np.add(state.weights, change, out=state.weights, where=stepped[:, None])
    return stepped, np.where(stepped, error, point.error)


def _shuffled_groups(counts: np.ndarray, size: int | None, rngs: Sequence[np.random.Generator]) -> np.ndarray:
    """Row numbers as (nets, groups, cases), padded with -1."""
    sizes = np.clip(counts // 10, 2, LARGEST_AUTOMATIC_BATCH) if size is None else np.minimum(size, counts)
    n_batches = int(np.ceil(counts / sizes).max())
    groups = np.full((len(counts), n_batches, sizes.max()), -1)
    for own, count, own_size, rng in zip(groups, counts, sizes, rngs, strict=True):
        own[np.divmod(np.arange(count), own_size)] = rng.permutation(count)
    return groups


def _keep(running: np.ndarray, objective: Objective, state: _State) -> tuple[Objective, _State]:
    if running.all():
        return objective, state
    nets = np.flatnonzero(running)
    return objective.take(nets), type(state)(*(getattr(state, field.name)[nets] for field in fields(state)))


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))
