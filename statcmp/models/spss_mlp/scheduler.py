"""Runs the searches of many samples at once, by serving their pending requests as stacks."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from statcmp.models.devices import room_on
from statcmp.models.spss_mlp.network import Activations, Net, Network, Objective, Point
from statcmp.models.spss_mlp.optimisers import scaled_conjugate_gradient
from statcmp.models.spss_mlp.samples import Samples
from statcmp.models.spss_mlp.stopping import Ending, Stop, StoppingRules

NUMBERS_PER_STACK = 4_000_000  # bounds memory; larger stacks only fall out of the processor's cache

Result = TypeVar("Result")
Optimiser = Callable[[Objective, np.ndarray], Ending]


@dataclass(frozen=True, slots=True)
class Train:
    """Train by conjugate gradient under the default stopping rules. The answer is a `Trained`."""

    net: Net


@dataclass(frozen=True, slots=True)
class Evaluate:
    """The answer is each candidate's error. Layers have a leading axis of candidates, or are shared."""

    cases: Literal["training", "testing"]
    net: Net


@dataclass(frozen=True, slots=True)
class Together:
    """Run independent tasks side by side. The answer is the list of their results."""

    tasks: Sequence["Task[Any]"]


Task = Generator[Train | Evaluate | Together, Any, Result]


class Trained(NamedTuple):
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


class _Pending(NamedTuple):
    sample: int
    net: Net
    resume: Callable[[Any], None]


def run(tasks: Sequence[Task[Result]], samples: Samples, activations: Activations) -> list[Result]:
    """Run each task to its end, on the sample at its own position."""
    queues: dict[str, list[_Pending]] = {"training": [], "testing": [], "train": []}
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
                answers = _evaluate(nets, samples, owners, kind, activations)
            for job, answer in zip(stack, answers, strict=True):
                job.resume(answer)
    return [results[sample] for sample in range(len(tasks))]


def train(
    nets: Sequence[Net], samples: Samples, activations: Activations, optimiser: Optimiser
) -> list[Trained]:
    """Train each network on the sample at its own position."""
    network = Network.holding(nets, samples.n_inputs, activations)
    n_weights = np.array([sum(layer.size for layer in net) for net in nets])
    weights, *facts = optimiser(Objective(network, samples, n_weights), network.pack(nets, [1] * len(nets)))
    trained = map(_unpadded, zip(*network.layers(weights), strict=True), nets)
    return [Trained._make(fields) for fields in zip(trained, *facts, strict=True)]


def _unpadded(padded: Net, like: Net) -> Net:
    return tuple(wide[: len(layer), : layer.shape[1]] for wide, layer in zip(padded, like, strict=True))


def _evaluate(
    nets: Sequence[Net], samples: Samples, owners: np.ndarray, part: str, activations: Activations
) -> list[np.ndarray]:
    network = Network.holding(nets, samples.n_inputs, activations)
    counts = [len(net[-1]) for net in nets]
    errors = Point(
        network, network.pack(nets, counts), getattr(samples, part).take(owners.repeat(counts))
    ).error
    return [errors[start:stop] for start, stop in pairwise(np.cumsum([0, *counts]).tolist())]


def _stacks(queue: list[_Pending], samples: Samples, kind: str) -> Iterator[list[_Pending]]:
    """Cut a queue into stacks of bounded size whose networks need little padding."""
    queue.sort(key=lambda job: job.net[0].shape[-2])
    largest = queue[-1].net
    plain, units = samples.training.plain, [layer.shape[-2] for layer in largest]
    n_rows = plain.shape[2] + samples.testing.plain.shape[2]
    n_candidates = 1 if kind == "train" else len(largest[-1])
    size = n_candidates * numbers_held(n_rows, plain.shape[1] - 1, samples.n_inputs, units)
    n_stacks = min(math.ceil(len(queue) * size / (NUMBERS_PER_STACK * room_on(plain.device))), len(queue))
    for start, stop in pairwise(len(queue) * part // n_stacks for part in range(n_stacks + 1)):
        yield queue[start:stop]


def numbers_held(n_rows: int, held_width: int, n_inputs: int, units: Sequence[int]) -> int:
    """Roughly how many numbers it takes to train one network."""
    return n_rows * (held_width + 4 * sum(units)) + 20 * n_inputs * units[0]


def _advance(
    queues: dict[str, list[_Pending]],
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
    if isinstance(request, Together):
        collect = partial(_collect, {}, len(request.tasks), resume)
        for position, subtask in enumerate(request.tasks):
            _advance(queues, sample, subtask, partial(collect, position), None)
    else:
        kind = "train" if isinstance(request, Train) else request.cases
        queues[kind].append(_Pending(sample, request.net, resume))


def _collect(
    results: dict[int, Any], count: int, resume: Callable[[Any], None], position: int, result: Any
) -> None:
    results[position] = result
    if len(results) == count:
        resume([results[at] for at in range(count)])
