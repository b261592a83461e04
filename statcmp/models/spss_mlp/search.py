"""SPSS's weight initialisation and choice of hidden units, run for many samples at once.

A sample is one fold's training and testing data, not a row.

Each procedure is a generator that yields requests and is sent their answers, so it reads as the
algorithm does while the scheduler serves many samples at once. Restarts and repeated searches have
their own random streams and run side by side; those that SPSS would not have reached are discarded.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from statcmp.models.devices import stack_multiplier
from statcmp.models.spss_mlp.network import (
    Activations,
    ForwardPass,
    Net,
    Objective,
    PaddedArchitecture,
    StackCases,
)
from statcmp.models.spss_mlp.optimisers import Stop, StoppingRules, TrainingResult, scaled_conjugate_gradient

NUMBERS_PER_STACK = 4_000_000  # bounds memory; larger stacks only fall out of the processor's cache
Optimiser = Callable[[Objective, np.ndarray], TrainingResult]
SPREAD = 0.5  # random weights are uniform on ±SPREAD
ANNEALING_ROUNDS = 4
CANDIDATES_PER_DRAW = 4
MAX_RESTARTS = 3
MAX_SEARCHES = 5
MAX_STARTING_UNITS = 20
# Each procedure stops once the error ratio (training error over the null model's) is no higher than this.
RATIO_TO_STOP_RESTARTING = 0.1
RATIO_TO_STOP_ANNEALING = 0.05
RATIO_TO_STOP_GROWING = 0.01
Sizes = tuple[int, ...]  # units in each layer, from the inputs to the outputs


@dataclass(frozen=True, slots=True)
class Train:
    """A request to train by conjugate gradient under the default rules, answered by `TrainedWeights`."""

    net: Net


@dataclass(frozen=True, slots=True)
class Evaluate:
    """A request for the errors of candidate nets. A layer has a leading axis of candidates, or is shared."""

    cases: Literal["training", "testing"]
    net: Net


@dataclass(frozen=True, slots=True)
class Gather:
    """A request to run independent tasks side by side, answered by the list of their results."""

    tasks: Sequence[Task[Any]]


type Task[Result] = Generator[Train | Evaluate | Gather, Any, Result]


class TrainedWeights(NamedTuple):
    """The weights that a training run returned, and their errors."""

    net: Net
    training_error: float
    testing_error: float
    error_ratio: float
    steps: int
    stop: Stop

    @property
    def hidden_units(self) -> int:
        return len(self.net[0])


class _PendingNet(NamedTuple):
    sample: int
    net: Net
    resume: Callable[[Any], None]


def run[Result](tasks: Sequence[Task[Result]], samples: StackCases, activations: Activations) -> list[Result]:
    """Run each task to its end, on the sample at its own position."""
    queues: dict[str, list[_PendingNet]] = {"evaluate_training": [], "evaluate_testing": [], "train": []}
    results: dict[int, Result] = {}
    for sample, task in enumerate(tasks):
        _advance(queues, sample, task, partial(results.__setitem__, sample), None)
    # Evaluations go first, so that as many tasks as possible share each round of training.
    while kind := next((kind for kind, queue in queues.items() if queue), None):
        queue, queues[kind] = queues[kind], []
        for stack in _stacks(queue, samples, kind):
            nets, owners = [job.net for job in stack], np.array([job.sample for job in stack])
            answers: Sequence[Any]
            if kind == "train":
                optimiser = partial(scaled_conjugate_gradient, rules=StoppingRules())
                answers = train(nets, samples.take(owners), activations, optimiser)
            else:
                answers = _evaluate(nets, samples, owners, kind.removeprefix("evaluate_"), activations)
            for job, answer in zip(stack, answers, strict=True):
                job.resume(answer)
    return [results[sample] for sample in range(len(tasks))]


def train(
    nets: Sequence[Net], samples: StackCases, activations: Activations, optimiser: Optimiser
) -> list[TrainedWeights]:
    """Train each network on the sample at its own position."""
    network = PaddedArchitecture.from_nets(nets, samples.n_inputs, activations)
    n_weights = np.array([sum(layer.size for layer in net) for net in nets])
    result = optimiser(Objective(network, samples, n_weights), network.pack(nets, [1] * len(nets)))
    trained = map(_remove_padding, zip(*network.layers(result.weights), strict=True), nets, strict=True)
    facts = {name: values for name, values in result._asdict().items() if name != "weights"}
    return [
        TrainedWeights(net, **{name: values[position] for name, values in facts.items()})
        for position, net in enumerate(trained)
    ]


def _remove_padding(padded: Net, like: Net) -> Net:
    return tuple(wide[: len(layer), : layer.shape[1]] for wide, layer in zip(padded, like, strict=True))


def _evaluate(
    nets: Sequence[Net], samples: StackCases, owners: np.ndarray, part: str, activations: Activations
) -> list[np.ndarray]:
    network = PaddedArchitecture.from_nets(nets, samples.n_inputs, activations)
    counts = [len(net[-1]) for net in nets]
    errors = ForwardPass(
        network, network.pack(nets, counts), getattr(samples, part).take(owners.repeat(counts))
    ).error
    return [errors[start:stop] for start, stop in pairwise(np.cumsum([0, *counts]).tolist())]


def _stacks(queue: list[_PendingNet], samples: StackCases, kind: str) -> Iterator[list[_PendingNet]]:
    """Cut a queue into stacks of bounded size whose networks need little padding."""
    queue.sort(key=lambda job: job.net[0].shape[-2])
    largest = queue[-1].net
    dense, units = samples.training.dense, [layer.shape[-2] for layer in largest]
    n_rows = dense.shape[2] + samples.testing.dense.shape[2]
    n_candidates = 1 if kind == "train" else len(largest[-1])
    size = n_candidates * training_memory(n_rows, dense.shape[1] - 1, samples.n_inputs, units)
    n_stacks = min(
        math.ceil(len(queue) * size / (NUMBERS_PER_STACK * stack_multiplier(dense.device))), len(queue)
    )
    for start, stop in pairwise(len(queue) * part // n_stacks for part in range(n_stacks + 1)):
        yield queue[start:stop]


def training_memory(n_rows: int, stored_width: int, n_inputs: int, units: Sequence[int]) -> int:
    """Estimate how many numbers are in memory while one network trains."""
    # A unit holds about 4 numbers for each row, and the optimiser about 20 copies of the first layer.
    return n_rows * (stored_width + 4 * sum(units)) + 20 * n_inputs * units[0]


def _advance(
    queues: dict[str, list[_PendingNet]],
    sample: int,
    task: Task[Any],
    finish: Callable[[Any], None],
    answer: Any,
) -> None:
    """Send a task its answer, then queue its next request or pass on its result."""
    try:
        request = task.send(answer)
    except StopIteration as end:
        finish(end.value)
        return
    resume = partial(_advance, queues, sample, task, finish)
    if isinstance(request, Gather):
        results: dict[int, Any] = {}

        def collect(position: int, result: Any) -> None:
            results[position] = result
            if len(results) == len(request.tasks):
                resume([results[position] for position in sorted(results)])

        for position, subtask in enumerate(request.tasks):
            _advance(queues, sample, subtask, partial(collect, position), None)
    else:
        kind = "train" if isinstance(request, Train) else f"evaluate_{request.cases}"
        queues[kind].append(_PendingNet(sample, request.net, resume))


@dataclass(frozen=True)
class SearchStep:
    """A network that a search trained, and the move that led to it."""

    move: Literal["start", "prune", "grow"]
    trained: TrainedWeights


def starting_units(n_inputs: int, n_outputs: int, n_training: int) -> int:
    """Return the number of hidden units from which SPSS starts its search: min(g, 20, h).

    g grows with the numbers of inputs and outputs, and h keeps the weights fewer than the cases.
    """
    width = n_inputs + n_outputs
    g = 4.5 + width**0.5 if n_outputs < 5 and n_inputs >= 8 else 0.5 + 0.5 * width
    h = (n_training - n_outputs) // (width + 1)
    return min(int(g), MAX_STARTING_UNITS, h)


def best_network(visits: Sequence[SearchStep]) -> TrainedWeights:
    """Return the network with the lowest testing error. A tie goes to fewer units."""
    return min((visit.trained for visit in visits), key=attrgetter("testing_error", "hidden_units"))


def search_repeatedly(
    start: Sizes, min_units: int, max_units: int, rng: np.random.Generator
) -> Task[list[list[SearchStep]]]:
    """Search up to five times, until one search ends with a small error ratio."""
    searches = yield Gather(
        [search(start, min_units, max_units, stream) for stream in rng.spawn(MAX_SEARCHES)]
    )
    return searches[: _attempts_needed([best_network(visits) for visits in searches])]


def search(start: Sizes, min_units: int, max_units: int, rng: np.random.Generator) -> Task[list[SearchStep]]:
    """Prune while the testing error falls; if the first pruning does not help, grow instead."""
    first = current = yield from train_from_random_starts(start, rng)
    visits = [SearchStep("start", first)]
    while current.hidden_units > min_units:
        pruned = yield from without_weakest_unit(current.net)
        smaller = yield from refine(pruned, rng)
        visits.append(SearchStep("prune", smaller))
        if not smaller.testing_error < current.testing_error:
            break
        current = smaller
    if current is not first:
        return visits
    while current.hidden_units < max_units and current.error_ratio > RATIO_TO_STOP_GROWING:
        larger = yield from refine(with_random_unit(current.net, rng), rng)
        visits.append(SearchStep("grow", larger))
        if not (
            larger.testing_error < current.testing_error and larger.training_error < current.training_error
        ):
            break
        current = larger
    return visits


def train_from_random_starts(sizes: Sizes, rng: np.random.Generator) -> Task[TrainedWeights]:
    """Train from up to three random starts, and return the network with the lowest testing error."""
    restarts = yield Gather([_refine_random_start(sizes, stream) for stream in rng.spawn(MAX_RESTARTS)])
    return min(restarts[: _attempts_needed(restarts)], key=attrgetter("testing_error"))


def refine(net: Net, rng: np.random.Generator) -> Task[TrainedWeights]:
    """Alternate training with "annealing": ever smaller random jumps, taken only if they lower the error."""
    trained = yield Train(net)
    for round_ in range(1, ANNEALING_ROUNDS):
        if trained.error_ratio <= RATIO_TO_STOP_ANNEALING:
            break
        jumps = [_candidates(layer.shape, SPREAD / 2**round_, rng) + layer for layer in trained.net]
        net, error = yield from _lowest(Evaluate("training", tuple(jumps)))
        if not error < trained.training_error:
            break
        trained = yield Train(net)
    return trained


def without_weakest_unit(net: Net) -> Task[Net]:
    """Delete the hidden unit whose loss leaves the lowest testing error."""
    hidden, output = net
    # A unit with no outgoing weights is as good as deleted. Column 0 is the bias.
    # Candidate i has unit i's outgoing weights set to 0.
    silenced = output * (1 - np.eye(len(hidden), len(hidden) + 1, k=1)[:, None])
    errors = yield Evaluate("testing", (hidden, silenced))
    weakest = errors.argmin()
    return np.delete(hidden, weakest, axis=0), np.delete(output, weakest + 1, axis=1)


def with_random_unit(net: Net, rng: np.random.Generator) -> Net:
    hidden, output = net
    incoming = rng.uniform(-SPREAD, SPREAD, (1, hidden.shape[1]))
    outgoing = rng.uniform(-SPREAD, SPREAD, (len(output), 1))
    return np.concatenate([hidden, incoming]), np.concatenate([output, outgoing], axis=1)


def _refine_random_start(sizes: Sizes, rng: np.random.Generator) -> Task[TrainedWeights]:
    draws = [_candidates((units, below + 1), SPREAD, rng) for below, units in pairwise(sizes)]
    net, _ = yield from _lowest(Evaluate("training", tuple(draws)))
    return (yield from refine(net, rng))


def _candidates(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(-spread, spread, (CANDIDATES_PER_DRAW, *shape))


def _lowest(request: Evaluate) -> Task[tuple[Net, float]]:
    errors = yield request
    best = errors.argmin()
    return tuple(layer[best] for layer in request.net), errors[best]


def _attempts_needed(attempts: Sequence[TrainedWeights]) -> int:
    """Count the attempts that SPSS would make, since it stops at the first with a small error ratio."""
    small = (count for count, one in enumerate(attempts, 1) if one.error_ratio <= RATIO_TO_STOP_RESTARTING)
    return next(small, len(attempts))
